//! Reads and changes of a board that count only if Redis still agrees on its definition.

use std::collections::BTreeSet;
use std::time::Duration;

use foldhash::HashSet;
use redis::Value;

use super::root::is_defined;
use crate::command::Command;
use crate::error::{Code, Error, Result, quote};
use crate::exec::reply;
use crate::script::kind::Flag;
use crate::store::board::{Board, Origin};
use crate::store::context::Context;
use crate::store::guarded::Guarded;
use crate::store::jobs::step_counter::StepCounter;
use crate::store::keys::{self, Partition, RedisKey};
use crate::store::state;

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
    pub fn one_per_node(&self, ctx: &Context, shards: &[usize]) -> Vec<usize> {
        self.checkpoints(ctx, shards).iter().map(|point| point.shard).collect()
    }

    /// Where a read of these shards is checked: of each board that it touches, one shard on each node.
    fn checkpoints(&self, ctx: &Context, shards: &[usize]) -> Vec<Checkpoint<'_>> {
        if !self.is_sharded() {
            return shards.iter().take(1).map(|&shard| Checkpoint { board: self, shard }).collect();
        }
        let (mut chosen, mut seen) = (Vec::new(), HashSet::default());
        for &shard in shards {
            let (source, shard) = self.joined.as_ref().map_or((0, shard), |joined| joined.locate(shard));
            let board = self.joined.as_ref().map_or(self, |joined| &joined.boards[source]);
            let node = if board.is_sharded() { ctx.node_id(board.partitions[shard].slot) } else { 0 };
            if seen.insert((std::ptr::from_ref(board), node)) {
                chosen.push(Checkpoint { board, shard });
            }
        }
        chosen
    }

    /// Sends reads, each for a shard, and behind them the checks that the definition still holds.
    pub async fn read(&self, ctx: &Context, reads: Vec<(usize, Command)>) -> Result<Vec<Value>> {
        let (shards, mut commands): (Vec<usize>, Vec<Command>) = reads.into_iter().unzip();
        let (checked, rounds_before) = (self.checkpoints(ctx, &shards), ctx.rounds());
        let replies = if ctx.has_strict_reads() {
            Box::pin(read_strictly(ctx, &checked, commands)).await
        } else {
            let missing = checked.iter().filter(|point| self.joined.is_some() && !point.board.is_stored());
            commands.extend(checked.iter().map(Checkpoint::command).chain(missing.map(Checkpoint::type_at_name)));
            let mut replies = ctx.each(commands).await;
            let mut checks = replies.drain(shards.len()..);
            checked.iter().zip(&mut checks).try_for_each(|(point, check)| point.confirm(check?))?;
            // Shield's plugin has begun to write a source that was missing.
            if checks.any(|found| matches!(found, Ok(Value::SimpleString(kind)) if kind == "zset")) {
                return Err(Error::outdated());
            }
            drop(checks);
            replies.into_iter().collect()
        };
        // If a slot moved meanwhile, some node may have gone unchecked.
        if ctx.rounds() > rounds_before + 1 && checked != self.checkpoints(ctx, &shards) {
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
        let point = Checkpoint { board: self, shard };
        if ctx.has_strict_reads() {
            return reply::tuple(Value::Array(Box::pin(read_strictly(ctx, &[point], reads.into())).await?));
        }
        let mut replies = ctx.each(reads.into_iter().chain([point.command()]).collect()).await;
        point.confirm(replies.remove(N)?)?;
        let mut values = [const { Value::Nil }; N];
        for (value, reply) in values.iter_mut().zip(replies) {
            *value = reply?;
        }
        Ok(values)
    }

    pub async fn read_each(&self, ctx: &Context, command: impl Fn(&Partition) -> Command) -> Result<Vec<Value>> {
        self.read(ctx, self.partitions.iter().map(command).enumerate().collect()).await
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

/// A shard that is asked whether its board's definition still holds.
struct Checkpoint<'a> {
    board: &'a Board,
    shard: usize,
}

impl PartialEq for Checkpoint<'_> {
    fn eq(&self, other: &Self) -> bool {
        std::ptr::eq(self.board, other.board) && self.shard == other.shard
    }
}

impl Checkpoint<'_> {
    fn partition(&self) -> &Partition {
        &self.board.partitions[self.shard]
    }

    fn command(&self) -> Command {
        let (board, partition) = (self.board, self.partition());
        match board.origin {
            Origin::Stored { .. } => Command::read(partition.slot, "HGET").arg(&partition.state).arg(state::EPOCH),
            Origin::Unstored { .. } => Command::read(board.partitions[0].slot, "GET").arg(keys::root(&board.name)),
        }
    }

    /// Takes the reply to `command`.
    fn confirm(&self, check: Value) -> Result<()> {
        let found = reply::optional(check)?;
        let agrees = match &self.board.origin {
            Origin::Stored { epoch, .. } => found.as_deref() == Some(epoch.as_bytes()),
            Origin::Unstored { .. } => !found.is_some_and(|root| is_defined(&self.board.name, &root)),
        };
        if agrees { Ok(()) } else { Err(Error::outdated()) }
    }

    fn type_at_name(&self) -> Command {
        Command::read(self.board.partitions[0].slot, "TYPE").arg(self.board.name.as_ref())
    }
}

async fn read_strictly(ctx: &Context, checked: &[Checkpoint<'_>], reads: Vec<Command>) -> Result<Vec<Value>> {
    let steps = ctx.read_steps.borrow().clone();
    match steps {
        Some(steps) => read_as_step(ctx, &steps, checked, reads).await,
        None => read_replicas(ctx, checked, reads).await,
    }
}

/// Each node's step follows its reads in one pipeline, so a node that keeps the step keeps what they saw.
async fn read_as_step(
    ctx: &Context,
    steps: &StepCounter,
    checked: &[Checkpoint<'_>],
    mut commands: Vec<Command>,
) -> Result<Vec<Value>> {
    let count = commands.len();
    for point in checked {
        let (partition, epoch) = (point.partition(), point.board.stored_epoch().ok_or_else(Error::outdated)?);
        let change = Guarded::new(partition).even_when_full().expect(state::EPOCH, epoch.as_bytes());
        commands.push(change.run("HINCRBY", &partition.state, &[&steps.field, b"1"]).into_command());
    }
    let mut replies = ctx.all(commands).await?;
    Guarded::outcome(&replies.split_off(count))?;
    checked.iter().for_each(|point| steps.count(point.partition()));
    Ok(replies)
}

/// A replica may still be in the middle of a change that is over on its master. So these shards must be open under
/// their definitions, before the reads as well as after them.
async fn read_replicas(ctx: &Context, checked: &[Checkpoint<'_>], reads: Vec<Command>) -> Result<Vec<Value>> {
    let check = |point: &Checkpoint| {
        let partition = point.partition();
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
    for (point, check) in checked.iter().cycle().zip(checks) {
        let [epoch, open] = reply::tuple(check)?;
        let is_logged = matches!(&open, Value::BulkString(mark) if state::is_log_mark(mark));
        point.confirm(if is_logged { epoch } else { open })?;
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
