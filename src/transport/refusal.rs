//! What an error from Redis means for the command that got it, whichever version of Redis worded it.

use redis::ServerError;

use super::address::Address;
use crate::command::{Cause, Command, Failure};
use crate::error::{Code, Error};

/// Redis gives these before a script's first write or not at all, so the script has changed nothing.
const BEFORE_ANY_WRITE: [&str; 6] = ["READONLY", "NOREPLICAS", "MASTERDOWN", "CLUSTERDOWN", "MISCONF", "OOM"];

#[derive(Debug, PartialEq)]
pub struct Refusal<'a> {
    pub code: &'a str,
    pub details: &'a str,
    /// A script raised it after it had begun, and Redis does not undo what came before.
    is_from_script: bool,
}

impl<'a> Refusal<'a> {
    pub fn of(error: &'a ServerError) -> Refusal<'a> {
        Refusal::read(error.code(), error.details().unwrap_or_default())
    }

    fn read(code: &'a str, details: &'a str) -> Refusal<'a> {
        let mut refusal = match unwrap_script_error(details) {
            Some((code, details)) => Refusal { code, details, is_from_script: true },
            None => Refusal { code, details, is_from_script: details.contains("@user_script:") },
        };
        if refusal.code == "ERR" && refusal.details.contains("while the cluster is down") {
            refusal.code = "CLUSTERDOWN";
        }
        refusal
    }

    /// Whether the server has become a replica.
    pub fn is_demotion(&self) -> bool {
        matches!(self.code, "READONLY" | "MASTERDOWN")
    }

    /// Whether the server takes no command at all from this client.
    pub fn turns_client_away(&self) -> bool {
        self.is_full() || self.code == "DENIED"
    }

    /// Whether a new connection may get further by itself.
    pub fn will_pass(&self) -> bool {
        self.is_full() || matches!(self.code, "LOADING" | "BUSY")
    }

    fn is_full(&self) -> bool {
        self.details.contains("max number of clients")
    }

    /// The node that a `MOVED` or an `ASK` names.
    pub fn target(&self) -> Option<Address> {
        // A node that should be known by its host name, and has none, is given as "?".
        self.details.rsplit(' ').next().filter(|target| !target.starts_with('?')).and_then(Address::parse)
    }

    pub fn failure(&self, command: &Command, address: &Address) -> Failure {
        let Refusal { code, details, .. } = *self;
        let needs_login = code == "NOAUTH" || details.contains("unauthenticated");
        let is_full = self.is_full();
        let may_have_written = command.writes && self.is_from_script && !BEFORE_ANY_WRITE.contains(&code);
        let cause = match code {
            _ if may_have_written => Cause::Refused,
            "NOSCRIPT" | "MOVED" | "ASK" => Cause::Redirected,
            "LOADING" | "TRYAGAIN" => Cause::Unready,
            "CLUSTERDOWN" | "MASTERDOWN" | "READONLY" | "BUSY" | "NOREPLICAS" => Cause::Unreachable,
            _ if details.contains("non local key") => Cause::Unready,
            _ if is_full => Cause::Unreachable,
            _ => Cause::Refused,
        };
        let mut message = format!("Redis at {address} refused the command: {code} {details}");
        if needs_login {
            message.push_str("; set password");
        }
        if code == "WRONGTYPE" {
            message.push_str("; something other than a leaderboard is stored under this name");
        }
        if may_have_written {
            message.push_str("; the script may have written something before that");
        }
        let code = if needs_login || is_full { Code::ConnectionFailed } else { Code::QueryFailed };
        let error = code.error(message).retryable(cause != Cause::Refused);
        Failure { cause, error: Error { maybe_applied: may_have_written, ..error } }
    }
}

/// Before Redis 7, the code and the details are inside
/// `Error running script (call to f_...): @user_script:1: @user_script: 1: -CODE ...`.
fn unwrap_script_error(details: &str) -> Option<(&str, &str)> {
    let (_, mut inner) = details.strip_prefix("Error running script")?.split_once("): ")?;
    while let Some((_line, rest)) = inner.strip_prefix("@user_script:").and_then(|rest| rest.split_once(": ")) {
        inner = rest;
    }
    let inner = inner.trim_start_matches('-').trim_end();
    match inner.split_once(' ') {
        Some((code, details)) if code.bytes().all(|byte| byte.is_ascii_uppercase()) => Some((code, details)),
        _ => Some(("ERR", inner)),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const BEFORE_REDIS_7: &str = "ERR Error running script (call to f_7fff): @user_script:1: @user_script: 1: ";

    fn outcome(text: &str, command: Command) -> (Cause, bool) {
        let (code, details) = text.split_once(' ').unwrap();
        let failure = Refusal::read(code, details).failure(&command, &Address::Tcp("host".into(), 1));
        (failure.cause, failure.error.maybe_applied)
    }

    #[test]
    fn a_script_that_was_refused_its_first_write_did_not_run() {
        for text in [
            format!("{BEFORE_REDIS_7}-READONLY You can't write against a read only replica.  "),
            format!("{BEFORE_REDIS_7}-NOREPLICAS Not enough good replicas to write."),
            format!("{BEFORE_REDIS_7}Lua script attempted to execute a command while the cluster is down"),
            "READONLY You can't write against a read only replica. script: 7fff, on @user_script:1.".into(),
        ] {
            assert_eq!(outcome(&text, Command::write(0, "EVALSHA")), (Cause::Unreachable, false), "{text}");
        }
    }

    #[test]
    fn a_script_that_lost_its_slot_halfway_is_repeated_only_if_it_reads() {
        for text in [
            format!("{BEFORE_REDIS_7}Lua script attempted to access a non local key in a cluster node"),
            "ERR Script attempted to access a non local key in a cluster node script: 1dbc, on @user_script:1.".into(),
            "ERR Attempted to access a non local key in a cluster node script: on @user_script:1.".into(),
            "TRYAGAIN Multiple keys request during rehashing of slot script: 1dbc, on @user_script:1.".into(),
        ] {
            assert_eq!(outcome(&text, Command::write(0, "EVALSHA")), (Cause::Refused, true), "{text}");
            assert_eq!(outcome(&text, Command::read(0, "EVALSHA")), (Cause::Unready, false), "{text}");
        }
    }
}
