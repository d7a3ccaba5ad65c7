//! The checks of one Redis node.

use std::collections::BTreeSet;
use std::io;
use std::time::Instant;

use jiff::Timestamp;
use leaderboard::exec::reply;
use leaderboard::transport::Transport;
use leaderboard::transport::address::Address;
use leaderboard::transport::connection::{Connection, describe, without_arguments};
use redis::{Cmd, Value, from_redis_value};

use super::finding::Finding;
use super::rights;

const MOST_SKEW_MS: i64 = 1000;
/// It uses the libraries that the real scripts do.
const SCRIPT: &str = "return struct.unpack('>H', cmsgpack.unpack(cmsgpack.pack(struct.pack('>H', 7))))";

/// The outer error is the connection's, and the inner one Redis's refusal.
type Answer = io::Result<Result<Value, String>>;

struct Node<'a> {
    transport: &'a Transport,
    connection: Connection,
}

pub fn examine(transport: &Transport, address: &Address) -> Vec<Finding> {
    const REMEDY: &str = "start or upgrade the node, or mend the address, the login or the firewall";
    let mut node = match transport.connect(address, Instant::now() + transport.config.connect_timeout) {
        Ok(connection) => Node { transport, connection },
        Err(error) => return vec![Finding::problem("connection", error.message, REMEDY)],
    };
    let checks =
        [Node::version, Node::scripts, Node::rights, Node::eviction, Node::expiry, Node::persistence, Node::clock];
    let findings = checks.iter().map(|check| check(&mut node)).collect::<io::Result<_>>();
    findings.unwrap_or_else(|cause| vec![Finding::problem("connection", describe(&cause), REMEDY)])
}

impl Node<'_> {
    fn ask(&mut self, words: &[&str]) -> Answer {
        self.connection.set_deadline(Instant::now() + self.transport.config.command_timeout);
        Ok(match self.connection.ask(Cmd::new().arg(words))? {
            Value::ServerError(refusal) => Err(format!("{} {}", refusal.code(), without_arguments(&refusal))),
            value => Ok(value),
        })
    }

    /// `None` if Redis will not say.
    fn setting(&mut self, name: &str) -> io::Result<Option<String>> {
        let found =
            self.ask(&["CONFIG", "GET", name])?.ok().and_then(|found| from_redis_value::<[String; 2]>(found).ok());
        Ok(found.map(|[_, value]| value))
    }

    /// One that is too old has been refused with the connection.
    fn version(&mut self) -> io::Result<Finding> {
        Ok(match self.connection.version {
            Some(version) => Finding::ok("version", version.to_string()),
            None => Finding::unknown("version", "the server does not tell", "make sure that it is Redis 5.0 or later"),
        })
    }

    fn scripts(&mut self) -> io::Result<Finding> {
        let answer = match self.ask(&["SCRIPT", "LOAD", SCRIPT])? {
            Ok(hash) => self.ask(&["EVALSHA", &from_redis_value::<String>(hash).unwrap_or_default(), "0"])?,
            refused => refused,
        };
        Ok(match answer {
            Ok(Value::Int(7)) => Finding::ok("scripts", "they run"),
            other => {
                let found = other.err().unwrap_or("a script gave a wrong result".into());
                Finding::problem(
                    "scripts",
                    found,
                    "allow SCRIPT LOAD and EVALSHA, on a server that has Redis's own Lua",
                )
            }
        })
    }

    fn rights(&mut self) -> io::Result<Finding> {
        let mut missing = BTreeSet::new();
        for (right, commands) in rights::probes(&self.transport.config) {
            for words in commands {
                if let Err(refusal) = self.ask(&words)?
                    && refusal.starts_with("NOPERM")
                {
                    missing.insert(if refusal.contains("access") { "~__slb:*" } else { right });
                }
            }
        }
        let missing = Vec::from_iter(missing).join(" ");
        let (found, remedy) = (format!("the user lacks {missing}"), format!("ACL SETUSER <user> {missing}"));
        Ok(match missing.as_str() {
            "" => Finding::ok("rights", "none is missing"),
            "+wait" => Finding::warning("rights", found, remedy),
            _ => Finding::problem("rights", found, remedy),
        })
    }

    fn eviction(&mut self) -> io::Result<Finding> {
        const REMEDY: &str = "set maxmemory-policy to noeviction";
        let Some(policy) = self.setting("maxmemory-policy")? else { return Ok(unreadable("eviction", REMEDY)) };
        let found = format!("maxmemory-policy is {policy}");
        Ok(match policy.as_str() {
            "noeviction" => Finding::ok("eviction", found),
            _ if self.setting("maxmemory")?.is_some_and(|limit| limit == "0") => {
                Finding::warning("eviction", found + ", which would drop scores once maxmemory is set", REMEDY)
            }
            _ => Finding::problem("eviction", found + ", so a full Redis drops scores", REMEDY),
        })
    }

    fn expiry(&mut self) -> io::Result<Finding> {
        const REMEDY: &str = "set lazyfree-lazy-expire to yes";
        Ok(match self.setting("lazyfree-lazy-expire")?.as_deref() {
            None => unreadable("expiry", REMEDY),
            Some("yes") => Finding::ok("expiry", "lazyfree-lazy-expire is yes"),
            Some(_) => Finding::warning("expiry", "Redis stalls while it frees a large period that expires", REMEDY),
        })
    }

    fn persistence(&mut self) -> io::Result<Finding> {
        const REMEDY: &str = "set appendonly to yes";
        Ok(match (self.setting("appendonly")?.as_deref(), self.setting("save")?.as_deref()) {
            (None, _) => unreadable("persistence", REMEDY),
            (Some("yes"), _) => Finding::ok("persistence", "appendonly is yes"),
            (_, Some("")) => {
                Finding::warning("persistence", "nothing is saved, so a restart loses every board", REMEDY)
            }
            _ => Finding::warning("persistence", "a crash loses the scores and payouts since the last save", REMEDY),
        })
    }

    fn clock(&mut self) -> io::Result<Finding> {
        let before_ms = Timestamp::now().as_millisecond();
        let time = self.ask(&["TIME"])?.and_then(|time| reply::microseconds(time).map_err(|error| error.message));
        let own_ms = before_ms.midpoint(Timestamp::now().as_millisecond());
        let lead_ms = match time {
            Ok(time_us) => own_ms - time_us as i64 / 1000,
            Err(refusal) => return Ok(Finding::unknown("clock", refusal, "allow TIME")),
        };
        let side = if lead_ms < 0 { "behind" } else { "ahead" };
        let found = format!("this machine is {:.3} s {side}", lead_ms.abs() as f64 / 1000.0);
        Ok(if lead_ms.abs() > MOST_SKEW_MS {
            Finding::warning("clock", found, "run NTP on both, since each server's own clock picks the period")
        } else {
            Finding::ok("clock", found)
        })
    }
}

fn unreadable(check: &'static str, remedy: &str) -> Finding {
    Finding::unknown(
        check,
        "CONFIG GET is not allowed",
        format!("in the server's or the provider's settings, {remedy}"),
    )
}
