//! A score of a ranking's `written`, as `idleness.lua` stores it.

use crate::error::Result;
use crate::exec::reply;

const PAUSED: i64 = 1 << 52;

#[derive(Clone, Copy)]
pub enum IdleTime {
    /// The millisecond of the last write.
    Since(i64),
    /// The entry is hidden, and had been idle for this many milliseconds.
    Paused(i64),
}

impl IdleTime {
    pub fn parse(score: &[u8]) -> Result<IdleTime> {
        let score = reply::parse::<f64>(score)? as i64;
        Ok(if score < PAUSED { IdleTime::Since(score) } else { IdleTime::Paused(score - PAUSED) })
    }

    pub fn score(self) -> i64 {
        match self {
            IdleTime::Since(time_ms) => time_ms,
            IdleTime::Paused(idle_ms) => PAUSED + idle_ms,
        }
    }
}
