//! Reads and changes of a board that count only if Redis still agrees on its definition.

use std::collections::BTreeSet;
use std::time::Duration;

use redis::Value;

use super::root::is_defined;
use crate::board::sources::SourceKind;
use crate::command::Command;
use crate::error::{Code, Error, Result, quote};
use crate::exec::reply;
use crate::script::kind::Flag;
use crate::store::board::Joined;
use crate::store::board::{Board, Origin};
use crate::store::context::Context;
use crate::store::guarded::Guarded;
use crate::store::jobs::step_counter::StepCounter;
use crate::store::keys::{self, Partition, RedisKey};
use crate::store::state;
use futures_util::future::join_all;
use std::collections::BTreeMap;

impl Board {
    /// Redis's time, or the instance's if that was set.
    pub async fn upkeep_time_ms(&self, ctx: &Context) -> Result<i64> {
        ctx.shard_time_ms(ctx.one(Command::read(self.partitions[0].slot, "TIME")).await?)
    }

    /// See `Context::consult_redis_clock`. Only a board whose periods end by the time has a use for it.
    pub async fn consult_redis_clock(&self, ctx: &Context) -> Result<()> {
        if self.definition.calendar.is_some() || self.definition.closes_at.is_some() {
            ctx.consult_redis_clock(self.partitions[0].slot).await
        } else {
            Ok(())
        }
    }

    /// A moved clock would expire, pay and remove what a live game still needs.
    pub fn check_clock_may_change_it(&self, ctx: &Context) -> Result<()> {
        if !ctx.memory.clock.is_confined() || self.has_moved_clock || self.is_absent() {
            return Ok(());
        }
        Err(Code::Unsupported.error(format!(
            "board {} was created on the real clock, so it cannot be changed after set_time; call set_time before \
             create_board, or give the binding testing = true if no live game uses this Redis",
            quote(&self.name)
        )))
    }

    /// One shard from each node that serves any of these.
    pub fn one_per_node(&self, ctx: &Context, shards: impl IntoIterator<Item = usize>) -> Vec<usize> {
        let mut chosen: Vec<(usize, usize)> = Vec::new();
        for shard in shards {
            let node = if self.is_sharded() { ctx.node_id(self.partitions[shard].slot) } else { 0 };
            if chosen.iter().all(|&(seen, _)| seen != node) {
                chosen.push((node, shard));
            }
        }
        chosen.into_iter().map(|(_, shard)| shard).collect()
    }

    /// Sends reads, each for a shard, and behind them one check for each node that the definition still holds.
    pub async fn read(&self, ctx: &Context, reads: Vec<(usize, Command)>) -> Result<Vec<Value>> {
        match &self.joined {
            Some(joined) => Box::pin(read_sources(ctx, joined, reads)).await,
            None => self.read_own(ctx, reads).await,
        }
    }

    async fn read_own(&self, ctx: &Context, reads: Vec<(usize, Command)>) -> Result<Vec<Value>> {
        let (shards, mut commands): (Vec<usize>, Vec<Command>) = reads.into_iter().unzip();
        let checked = self.one_per_node(ctx, shards.iter().copied());
        let rounds_before = ctx.rounds();
        let replies = if ctx.has_strict_reads() {
            Box::pin(self.read_strictly(ctx, &checked, commands)).await
        } else {
            commands.extend(checked.iter().map(|&shard| self.check(shard)));
            let mut replies = ctx.each(commands).await;
            for check in replies.split_off(shards.len()) {
                self.confirm(check?)?;
            }
            replies.into_iter().collect()
        };
        // If a slot moved meanwhile, some node may have gone unchecked.
        if ctx.rounds() > rounds_before + 1 && checked != self.one_per_node(ctx, shards) {
            return Err(Error::outdated());
        }
        replies
    }

    pub async fn read_one(&self, ctx: &Context, shard: usize, command: Command) -> Result<Value> {
        let [reply] = self.read_shard(ctx, shard, [command]).await?;
        Ok(reply)
    }

    /// `read` for the common case, in which one node has everything.
    pub async fn read_shard<const N: usize>(
        &self,
        ctx: &Context,
        shard: usize,
        reads: [Command; N],
    ) -> Result<[Value; N]> {
        if ctx.has_strict_reads() {
            return reply::tuple(Value::Array(Box::pin(self.read_strictly(ctx, &[shard], reads.into())).await?));
        }
        let mut replies = ctx.each(reads.into_iter().chain([self.check(shard)]).collect()).await;
        self.confirm(replies.remove(N)?)?;
        let mut values = [const { Value::Nil }; N];
        for (value, reply) in values.iter_mut().zip(replies) {
            *value = reply?;
        }
        Ok(values)
    }

    async fn read_strictly(&self, ctx: &Context, checked: &[usize], reads: Vec<Command>) -> Result<Vec<Value>> {
        let steps = ctx.read_steps.borrow().clone();
        match steps {
            Some(steps) => self.read_as_step(ctx, &steps, checked, reads).await,
            None => self.read_replicas(ctx, checked, reads).await,
        }
    }

    /// Each node's step follows its reads in one pipeline, so a node that keeps the step keeps what they saw.
    async fn read_as_step(
        &self,
        ctx: &Context,
        steps: &StepCounter,
        checked: &[usize],
        mut commands: Vec<Command>,
    ) -> Result<Vec<Value>> {
        let (count, epoch) = (commands.len(), self.stored_epoch().ok_or_else(Error::outdated)?);
        let partitions = || checked.iter().map(|&shard| &self.partitions[shard]);
        let step = |partition: &Partition| {
            let change = Guarded::new(partition).even_when_full().expect(state::EPOCH, epoch.as_bytes());
            change.run("HINCRBY", &partition.state, &[&steps.field, b"1"]).into_command()
        };
        commands.extend(partitions().map(step));
        let mut replies = ctx.all(commands).await?;
        Guarded::outcome(&replies.split_off(count))?;
        partitions().for_each(|partition| steps.count(partition));
        Ok(replies)
    }

    /// A replica may still be in the middle of a change that is over on its master. So these shards must be open under
    /// this definition, before the reads as well as after them.
    async fn read_replicas(&self, ctx: &Context, checked: &[usize], reads: Vec<Command>) -> Result<Vec<Value>> {
        let check = |&shard: &usize| {
            let partition = &self.partitions[shard];
            Command::read(partition.slot, "HMGET").arg(&partition.state).arg(state::EPOCH).arg(state::OPEN)
        };
        let (count, keys) = (reads.len(), keys_to_look_for(ctx, &reads));
        let looks = keys.iter().map(|(slot, key)| Command::read(*slot, "EXISTS").arg(key));
        let commands = checked.iter().map(check).chain(reads).chain(checked.iter().map(check)).chain(looks);
        let mut checks = ctx.all(commands.collect()).await?;
        let found = checks.split_off(checks.len() - keys.len());
        let missed = keys.into_iter().zip(found).filter(|(_, found)| *found == Value::Int(0));
        ctx.missed_keys.borrow_mut().extend(missed.map(|(key, _)| key));
        let replies = checks.drain(checked.len()..checked.len() + count).collect();
        for check in checks {
            let [epoch, open] = reply::tuple(check)?;
            let is_logged = matches!(&open, Value::BulkString(mark) if state::is_log_mark(mark));
            self.confirm(if is_logged { epoch } else { open })?;
        }
        Ok(replies)
    }

    pub async fn read_each(&self, ctx: &Context, command: impl Fn(&Partition) -> Command) -> Result<Vec<Value>> {
        self.read(ctx, self.partitions.iter().map(command).enumerate().collect()).await
    }

    fn check(&self, shard: usize) -> Command {
        let partition = &self.partitions[shard];
        match self.origin {
            Origin::Stored { .. } => Command::read(partition.slot, "HGET").arg(&partition.state).arg(state::EPOCH),
            Origin::Unstored { .. } => Command::read(self.partitions[0].slot, "GET").arg(keys::root(&self.name)),
        }
    }

    /// Takes the reply to `check`.
    fn confirm(&self, check: Value) -> Result<()> {
        let found = reply::optional(check)?;
        let agrees = match &self.origin {
            Origin::Stored { epoch, .. } => found.as_deref() == Some(epoch.as_bytes()),
            Origin::Unstored { .. } => !found.is_some_and(|root| is_defined(&self.name, &root)),
        };
        if agrees { Ok(()) } else { Err(Error::outdated()) }
    }

    /// Starts a change to one partition that happens only while this definition is open to writes.
    pub fn change(&self, shard: usize) -> Result<Guarded> {
        let partition = &self.partitions[shard];
        let change = Guarded::new(partition).expect(state::OPEN, self.epoch_for_writes()?.as_bytes());
        Ok(if self.kind.has(Flag::LogsChanges) { change.logged(partition) } else { change })
    }

    pub async fn change_each(&self, ctx: &Context, build: impl Fn(Guarded, &Partition) -> Guarded) -> Result<()> {
        let change = |(shard, partition)| Ok(build(self.change(shard)?, partition));
        Guarded::send(ctx, self.partitions.iter().enumerate().map(change).collect::<Result<_>>()?).await.map(drop)
    }
}

/// Each board's reads have their own check.
async fn read_sources(ctx: &Context, joined: &Joined, reads: Vec<(usize, Command)>) -> Result<Vec<Value>> {
    let mut replies = vec![Value::Nil; reads.len()];
    let mut by_board: BTreeMap<usize, (Vec<_>, Vec<_>)> = BTreeMap::new();
    for (at, (shard, command)) in reads.into_iter().enumerate() {
        let (source, own_shard) = joined.locate(shard);
        let (places, reads) =
            by_board.entry(if joined.sources.kind == SourceKind::Scope { 0 } else { source }).or_default();
        places.push(at);
        reads.push((own_shard, command));
    }
    let read = async |(source, (places, mut reads)): (usize, (Vec<usize>, Vec<_>))| {
        let board = &joined.boards[source];
        if !board.is_stored() {
            reads.push((0, Command::read(board.partitions[0].slot, "TYPE").arg(board.name.as_ref())));
        }
        let mut found = board.read_own(ctx, reads).await?;
        // Shield's plugin has begun to write there.
        if !board.is_stored() && found.pop() == Some(Value::SimpleString("zset".into())) {
            return Err(Error::outdated());
        }
        Ok(places.into_iter().zip(found))
    };
    for found in join_all(by_board.into_iter().map(read)).await {
        found?.for_each(|(at, reply)| replies[at] = reply);
    }
    Ok(replies)
}

/// A replica knows nothing of a slot's migration, and reads a key that has been moved as empty. So each key must be
/// there, unless its master has just said that it does not exist. That is no older than a replica may be.
fn keys_to_look_for(ctx: &Context, reads: &[Command]) -> BTreeSet<(u16, RedisKey)> {
    const ABSENCE_HOLDS_FOR: Duration = Duration::from_secs(1);
    let reads = reads.iter().filter(|_| ctx.is_on_replicas_of_a_cluster());
    let keys = reads.flat_map(|read| read.keys().map(|key| (read.slot, key.to_vec())));
    keys.filter(|(_, key)| ctx.memory.absent_keys.get(key, ABSENCE_HOLDS_FOR).is_none()).collect()
}
