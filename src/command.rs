//! What operations and the transport say to each other: commands, and what became of them.

use redis::{Arg, Cmd, ToRedisArgs, Value};

use crate::error::Error;

/// What each script starts with on a server that is older than Redis 6.2, or does not tell its version.
pub const STAND_INS: &str = include_str!("../core/redis-5.lua");

/// A Lua script that runs inside Redis.
#[derive(Debug)]
pub struct Script {
    pub source: String,
    pub hash: String,
    /// Only an older Redis needs it. To work it out on demand would take a lock, which a fork could leave held.
    pub hash_with_stand_ins: String,
}

impl Script {
    pub fn new(source: String) -> Script {
        let hash = |text: &str| redis::Script::new(text).get_hash().to_owned();
        Script { hash: hash(&source), hash_with_stand_ins: hash(&(STAND_INS.to_owned() + &source)), source }
    }
}

/// One way of giving each master a replica to stand in for it. All the commands of a call use the same.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct ReplicaChoice {
    /// Of the list of usable replicas that it was made from.
    pub list_number: u16,
    pub turn: u16,
    pub is_in_cluster: bool,
}

pub struct Command {
    pub slot: u16,
    pub words: Cmd,
    pub script: Option<&'static Script>,
    pub writes: bool,
    /// The node that an `ASK` redirection named, for the next attempt only.
    pub ask: Option<String>,
    pub replicas: Option<ReplicaChoice>,
}

impl Command {
    pub fn read(slot: u16, name: &str) -> Command {
        let mut words = Cmd::with_capacity(8, 192);
        words.arg(name);
        Command { slot, words, script: None, writes: false, ask: None, replicas: None }
    }

    pub fn write(slot: u16, name: &str) -> Command {
        Command { writes: true, ..Command::read(slot, name) }
    }

    /// It counts as a read.
    pub fn script(slot: u16, script: &'static Script, keys: &[Vec<u8>], argument: &[u8]) -> Command {
        let bytes = 64 + keys.iter().map(Vec::len).sum::<usize>() + argument.len();
        let mut words = Cmd::with_capacity(4 + keys.len(), bytes);
        words.arg("EVALSHA").arg(&script.hash).arg(keys.len());
        Command { slot, words, script: Some(script), writes: false, ask: None, replicas: None }.args(keys).arg(argument)
    }

    pub fn each_word(&self) -> impl Iterator<Item = &[u8]> {
        self.words.args_iter().filter_map(|word| if let Arg::Simple(bytes) = word { Some(bytes) } else { None })
    }

    /// Those that a read names.
    pub fn keys(&self) -> impl Iterator<Item = &[u8]> {
        let words = || self.each_word();
        let (first, past) = match words().next() {
            _ if self.script.is_some() => (3, words().count() - 1),
            Some(b"EXISTS") => (1, usize::MAX),
            _ => (1, 2),
        };
        words().take(past).skip(first)
    }

    pub fn arg(mut self, arg: impl ToRedisArgs) -> Command {
        self.words.arg(arg);
        self
    }

    pub fn bytes(&self) -> usize {
        self.each_word().map(<[u8]>::len).sum()
    }

    pub fn args(self, args: impl IntoIterator<Item: AsRef<[u8]>>) -> Command {
        args.into_iter().fold(self, |command, arg| command.arg(arg.as_ref()))
    }
}

/// Why a command has no answer, which decides whether it may be sent again.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Cause {
    /// Redis said no, and would again. If a script had begun to write, the error says `maybe_applied`.
    Refused,
    /// It did not run, and another node or a reloaded script will take it at once.
    Redirected,
    /// It did not run, because Redis is loading, failing over or moving the slot.
    Unready,
    /// It was not sent, or the node cannot serve it.
    Unreachable,
    /// It was sent, and may have run.
    Unanswered,
}

#[derive(Clone, Debug)]
pub struct Failure {
    pub cause: Cause,
    pub error: Error,
}

impl Failure {
    pub fn answer_all(self, commands: Vec<Command>) -> Vec<Answered> {
        commands.into_iter().map(|command| (command, Err(self.clone()))).collect()
    }
}

pub type Reply = Result<Value, Failure>;

/// A command comes back with its reply, so that it can be sent again.
pub type Answered = (Command, Reply);
