//! Which Redis a connection has reached, and how 5.0 and 6.0 get the few commands that came with 6.2.

use std::collections::HashMap;
use std::fmt;
use std::sync::LazyLock;

use redis::{Cmd, Value, from_redis_value};

use crate::command::{Command, Script};

pub const OLDEST: Version = Version([5, 0, 0]);
const HAS_EVERY_COMMAND: Version = Version([6, 2, 0]);
/// Those that are also sent outside of scripts.
const NEWER_READS: [&[u8]; 2] = [b"ZMSCORE", b"SMISMEMBER"];

static NEWER_READ: LazyLock<Script> =
    LazyLock::new(|| Script::new("return redis.call(ARGV[1], KEYS[1], unpack(ARGV, 2))\n".into()));

#[derive(Clone, Copy, Debug, PartialEq, PartialOrd)]
pub struct Version([u32; 3]);

impl Version {
    /// Takes the reply to `HELLO`, or to `INFO`, which is all that Redis 5 has.
    pub fn parse(reply: Value) -> Option<Version> {
        let text = match reply {
            Value::BulkString(info) => {
                String::from_utf8(info).ok()?.lines().find_map(|line| line.strip_prefix("redis_version:"))?.to_owned()
            }
            hello => {
                from_redis_value(from_redis_value::<HashMap<String, Value>>(hello).ok()?.remove("version")?).ok()?
            }
        };
        let mut numbers = text.split('.').map(|part| part.parse().ok());
        Some(Version([numbers.next()??, numbers.next()??, numbers.next().flatten().unwrap_or(0)]))
    }
}

impl fmt::Display for Version {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        write!(out, "{}.{}.{}", self.0[0], self.0[1], self.0[2])
    }
}

/// They work on any server, so one that does not tell its version gets them too.
pub fn needs_stand_ins(version: Option<Version>) -> bool {
    version.is_none_or(|version| version < HAS_EVERY_COMMAND)
}

/// The script and the words that such a server gets in place of the command's own. `None` if those will do.
pub fn with_stand_ins(command: &Command) -> Option<(&'static Script, Cmd)> {
    let (given, mut words) = (Vec::from_iter(command.each_word()), redis::cmd("EVALSHA"));
    let script = match command.script {
        Some(script) => {
            words.arg(&script.hash_with_stand_ins).arg(&given[2..]);
            script
        }
        None if NEWER_READS.contains(&given[0]) => {
            words.arg(&NEWER_READ.hash_with_stand_ins).arg(1).arg(given[1]).arg(given[0]).arg(&given[2..]);
            &*NEWER_READ
        }
        None => return None,
    };
    Some((script, words))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_version_is_read_from_either_reply() {
        let text = |text: &str| Value::BulkString(text.into());
        let info = Version::parse(text("# Server\r\nredis_version:4.0.14\r\nos:Linux\r\n")).unwrap();
        assert!(info < OLDEST && info.to_string() == "4.0.14");
        let hello =
            |version| Version::parse(Value::Array(vec![text("version"), text(version), text("id"), Value::Int(3)]));
        assert_eq!(["6.0.20", "6.2.0", "10.0.1", "cloud"].map(hello).map(needs_stand_ins), [true, false, false, true]);
    }
}
