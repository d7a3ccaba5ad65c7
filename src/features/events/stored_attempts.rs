//! How many attempts a player has used, as `conditions.lua` stores it.

use crate::error::Result;
use crate::exec::reply;

#[derive(Clone, Copy, Default)]
pub struct UsedAttempts {
    pub count: u64,
    /// If they come back, the Unix time from which they were counted.
    pub since: Option<i64>,
}

impl UsedAttempts {
    pub fn parse(text: &[u8]) -> Result<UsedAttempts> {
        let mut numbers = text.splitn(2, |&byte| byte == b' ');
        let count = reply::parse(numbers.next().unwrap_or_default())?;
        Ok(UsedAttempts { count, since: numbers.next().map(reply::parse).transpose()? })
    }

    pub fn to_bytes(self) -> Vec<u8> {
        self.since.map_or_else(|| self.count.to_string(), |since| format!("{} {since}", self.count)).into()
    }

    /// How many of them count, if attempts last came back then.
    pub fn count_from(self, renewed_at: Option<i64>) -> u64 {
        if self.since >= renewed_at { self.count } else { 0 }
    }

    pub fn plus(self, other: UsedAttempts) -> UsedAttempts {
        let since = self.since.max(other.since);
        UsedAttempts { count: self.count_from(since) + other.count_from(since), since }
    }
}
