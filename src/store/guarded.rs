//! Commands that one partition runs together, provided that its state is as expected.

use redis::Value;

use super::board::Board;
use super::context::Context;
use super::keys::{Partition, RedisKey};
use super::schema::Part;
use super::script_args::pack_marker;
use super::state;
use crate::board::selector::RankingId;
use crate::command::Command;
use crate::error::{Error, Result};
use crate::exec::reply;
use crate::script::call::{ScriptCall, ScriptKey};
use crate::script::kind::{Flag, ScriptKind};
use crate::script::library::GUARDED;
use crate::script::packer::Packer;

enum ExpectedField {
    Value(Vec<u8>),
    Present,
    Absent,
}

pub struct Guarded {
    slot: u16,
    state: RedisKey,
    replays: RedisKey,
    change_log: Option<RedisKey>,
    other_keys: Vec<RedisKey>,
    checks: Vec<(Vec<u8>, ExpectedField)>,
    commands: Vec<Vec<Vec<u8>>>,
}

impl Guarded {
    pub fn new(partition: &Partition) -> Guarded {
        Guarded::on_state(partition.slot, partition.state.clone())
    }

    pub fn on_state(slot: u16, state: RedisKey) -> Guarded {
        Guarded {
            slot,
            state,
            replays: RedisKey::new(),
            change_log: None,
            other_keys: Vec::new(),
            checks: Vec::new(),
            commands: Vec::new(),
        }
    }

    /// For a change that frees memory, or that must not fail for lack of it. `maxmemory.lua` says how it works.
    pub fn even_when_full(mut self) -> Guarded {
        self.commands.insert(0, vec![b"HDEL".into(), self.state.clone(), Vec::new()]);
        self
    }

    /// Notes what it writes in the partition's change log.
    pub fn logged(self, partition: &Partition) -> Guarded {
        Guarded { change_log: Some(partition.own(Part::CHANGED)), ..self }
    }

    pub fn expect(self, field: &[u8], value: &[u8]) -> Guarded {
        self.check(field, ExpectedField::Value(value.to_vec()))
    }

    /// `None` for a field that was not there.
    pub fn expect_as_read(self, field: &[u8], value: Option<Vec<u8>>) -> Guarded {
        self.check(field, value.map_or(ExpectedField::Absent, ExpectedField::Value))
    }

    /// Sets a field of the state, or with `None` removes it.
    pub fn set_field(self, field: &[u8], value: Option<Vec<u8>>) -> Guarded {
        let state = self.state.clone();
        match value {
            Some(value) => self.run("HSET", &state, &[field, &value]),
            None => self.run("HDEL", &state, &[field]),
        }
    }

    /// From here on the partition ignores these players' writes.
    pub fn mark_banned<'a>(self, players: impl IntoIterator<Item = &'a [u8]>) -> Guarded {
        let (state, fields) = (self.state.clone(), players.into_iter().map(state::ban_field).collect::<Vec<_>>());
        let mut words: Vec<&[u8]> = vec![state::HAS_HAD_BANS, b"1"];
        words.extend(fields.iter().flat_map(|field| [field, state::BANNED]));
        self.run("HSET", &state, &words)
    }

    pub fn expire(self, key: &[u8], ttl_ms: Option<i64>) -> Guarded {
        match ttl_ms {
            Some(ttl_ms) => self.run("PEXPIRE", key, &[ttl_ms.to_string().as_bytes()]),
            None => self,
        }
    }

    /// So that the commands do not bring back the state of a generation that has been swept.
    pub fn expect_state(self) -> Guarded {
        self.check(state::OPEN, ExpectedField::Present)
    }

    /// A generation's state is the first of its keys to go. If Redis has it again, the generation may be live again.
    pub fn expect_no_state(self) -> Guarded {
        self.check(state::OPEN, ExpectedField::Absent)
    }

    fn check(mut self, field: &[u8], expected: ExpectedField) -> Guarded {
        self.checks.push((field.to_vec(), expected));
        self
    }

    pub fn slot(&self) -> u16 {
        self.slot
    }

    pub fn state(&self) -> &RedisKey {
        &self.state
    }

    /// At most a few thousand keys, which are not among those of the other commands.
    pub fn unlink(mut self, keys: Vec<RedisKey>) -> Guarded {
        self.commands.push([b"UNLINK".into()].into_iter().chain(keys.iter().cloned()).collect());
        self.other_keys.extend(keys);
        self
    }

    pub fn run(mut self, name: &str, key: &[u8], args: &[&[u8]]) -> Guarded {
        if key != self.state && !self.other_keys.iter().any(|known| known == key) {
            self.other_keys.push(key.to_vec());
        }
        self.commands.push([name.as_bytes(), key].iter().chain(args).map(|word| word.to_vec()).collect());
        self
    }

    pub fn into_command(self) -> Command {
        self.command(ScriptKind::default(), |call| call, |name, out| out.unknown(name))
    }

    /// For commands that empty a team, which then leaves the teams' ranking in the same step.
    pub fn into_command_disbanding(self, board: &Board, team: &RankingId) -> Command {
        let partition = &board.partitions[0];
        let add_keys =
            |call: ScriptCall| call.ranking(|part| partition.key(part, team)).declare([partition.never_stored()]);
        self.command(board.kind, add_keys, |name, out| out.unknown(name))
    }

    /// A queued call may be sent again, and must then not undo a later one.
    pub async fn send_once(self, ctx: &Context, partition: &Partition) -> Result<bool> {
        let writer = ctx.is_queued().then(|| ctx.memory.writer());
        let kind = ScriptKind::default().with(Flag::Replayable, writer.is_some());
        let command = Guarded { replays: partition.own(Part::REPLAYS), ..self }.command(
            kind,
            |call| call,
            |name, out| pack_marker(ctx, writer.as_ref(), name, out),
        );
        Guarded::outcome(&[ctx.one(command).await?])
    }

    fn command(
        self,
        kind: ScriptKind,
        add_keys: impl FnOnce(ScriptCall) -> ScriptCall,
        pack_other: impl Fn(&str, &mut Packer),
    ) -> Command {
        let pack_check = |out: &mut Packer, (field, expected): &(Vec<u8>, ExpectedField)| {
            out.begin_list(2);
            out.text(field);
            match expected {
                ExpectedField::Value(value) => out.text(value),
                ExpectedField::Present => out.flag(true),
                ExpectedField::Absent => out.flag(false),
            }
        };
        let key = |key: &ScriptKey| match key.name {
            "replays" => self.replays.clone(),
            "changed" => self.change_log.clone().unwrap_or_default(),
            _ => self.state.clone(),
        };
        let kind = kind.with(Flag::LogsChanges, self.change_log.is_some());
        let call = add_keys(ScriptCall::new(&GUARDED, kind, self.slot, key));
        call.declare(self.other_keys).write(|name, out| match name {
            "checks" => out.list(&self.checks, pack_check),
            "commands" => out.list(&self.commands, |out, words| out.list(words, Packer::text)),
            _ => pack_other(name, out),
        })
    }

    /// Fails as outdated if a first expectation was not met. False if some further one was not.
    pub async fn send(ctx: &Context, changes: Vec<Guarded>) -> Result<bool> {
        Guarded::outcome(&Guarded::replies(ctx, changes).await?)
    }

    /// What `send` makes of the replies.
    pub fn outcome(replies: &[Value]) -> Result<bool> {
        if replies.contains(&Value::Int(1)) {
            return Err(Error::outdated());
        }
        Ok(reply::sum(replies)? == 0)
    }

    /// Whether all of them ran.
    pub async fn try_each(ctx: &Context, changes: Vec<Guarded>) -> Result<bool> {
        Ok(reply::sum(&Guarded::replies(ctx, changes).await?)? == 0)
    }

    async fn replies(ctx: &Context, changes: Vec<Guarded>) -> Result<Vec<Value>> {
        ctx.all(changes.into_iter().map(Guarded::into_command).collect()).await
    }
}

/// Words as `Guarded::run` takes them.
pub fn slices(words: &[Vec<u8>]) -> Vec<&[u8]> {
    words.iter().map(Vec::as_slice).collect()
}
