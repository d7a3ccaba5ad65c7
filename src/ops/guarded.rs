//! Commands that one partition runs together, provided that its state is as expected.

use redis::Value;

use super::context::Context;
use super::{reply, scripts};
use crate::board::keys::{Key, Partition};
use crate::command::Command;
use crate::error::{Error, Result};

pub struct Guarded {
    slot: u16,
    keys: Vec<Key>,
    checks: Vec<Vec<u8>>,
    words: Vec<Vec<u8>>,
}

impl Guarded {
    pub fn new(partition: &Partition) -> Guarded {
        Guarded { slot: partition.slot, keys: vec![partition.state.clone()], checks: Vec::new(), words: Vec::new() }
    }

    /// Past `maxmemory`, Redis lets a script write once it has tried to delete something.
    pub fn even_when_full(partition: &Partition) -> Guarded {
        Guarded::new(partition).run("HDEL", &partition.state, &[b""])
    }

    pub fn expect(mut self, field: &[u8], value: &[u8]) -> Guarded {
        self.checks.extend([field.to_vec(), value.to_vec()]);
        self
    }

    pub fn run(mut self, name: &str, key: &[u8], args: &[&[u8]]) -> Guarded {
        if !self.keys.iter().any(|known| known == key) {
            self.keys.push(key.to_vec());
        }
        self.words.extend([(args.len() + 2).to_string().into(), name.into(), key.to_vec()]);
        self.words.extend(args.iter().map(|arg| arg.to_vec()));
        self
    }

    pub fn into_command(self) -> Command {
        let command = Command::writing_script(self.slot, &scripts::GUARDED, &self.keys);
        command.arg(self.checks.len() / 2).args(&self.checks).args(&self.words)
    }

    /// False if some further expectation was not met.
    pub async fn send(ctx: &Context, changes: Vec<Guarded>) -> Result<bool> {
        let replies = ctx.all(changes.into_iter().map(Guarded::into_command).collect()).await?;
        if replies.contains(&Value::Int(1)) {
            return Err(Error::outdated());
        }
        Ok(reply::sum(&replies)? == 0)
    }
}
