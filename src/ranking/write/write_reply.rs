//! What the write scripts say of their rows.

use redis::Value;
use smallvec::{SmallVec, smallvec};

use crate::error::{Error, Result};
use crate::exec::reply;

/// `status.lua` has the letters.
#[derive(Clone, Copy, Default, PartialEq)]
pub enum RowStatus {
    #[default]
    Updated,
    Unchanged,
    Duplicate,
    Banned,
    Closed,
    NotOpen,
    Stale,
    NoAttempts,
    /// The field whose sum does not fit, from 1; or 0 when the player was new and the values alone do not fit.
    Overflow(usize),
    /// A member of a team would have something other than a whole number from 0 up.
    NotPoints,
    TeamOverflow,
    /// The caller named a league's group that is not the player's.
    OtherGroup,
    /// The player has left this team for the one that stands in place of their key.
    Moved,
    /// It must be sent again after this many milliseconds, when its period has begun by Redis's clock.
    Later(u64),
}

/// What the script says of a row. The default is what it says nothing about.
#[derive(Default)]
pub struct RowResult {
    pub status: RowStatus,
    /// The player's key. If it is empty, a row that was applied has the key that it gave.
    pub key: Vec<u8>,
    /// What the row's action reports besides.
    pub details: Vec<Value>,
    /// The scope of the player's group in a league.
    pub group: Option<Vec<u8>>,
    pub attempts_used: u64,
}

pub struct RanksInShard {
    /// Empty if the player is new.
    pub old_key: Vec<u8>,
    /// How many entries are placed before the player, and how many ranks lie above theirs.
    pub before: (u64, u64),
    /// `None` if the write has left the player short of `qualifying`.
    pub after: Option<(u64, u64)>,
}

impl RanksInShard {
    /// Takes them off the details of a ranked write. `None` if the player has no rank.
    pub fn take(details: &mut impl Iterator<Item = Value>) -> Result<Option<RanksInShard>> {
        let Some(old_key) = details.next() else { return Ok(None) };
        let mut standing = || -> Result<Option<(u64, u64)>> {
            details
                .next()
                .zip(details.next())
                .map(|(index, above)| Ok((reply::count(&index)?, reply::count(&above)?)))
                .transpose()
        };
        let (before, after) = (standing()?.unwrap_or_default(), standing()?);
        Ok(Some(RanksInShard { old_key: reply::bytes(old_key)?, before, after }))
    }
}

pub struct Applied {
    /// The oldest ranking of the partition, when this one is new to it.
    pub oldest_ranking: Option<Vec<u8>>,
    /// In order, each with its place in the chunk.
    pub results: SmallVec<[(usize, RowResult); 1]>,
}

impl Applied {
    pub fn parse(value: Value) -> Result<Applied> {
        let mut values = match value {
            Value::Nil => return Err(Error::outdated()),
            Value::Array(values) => values.into_iter(),
            only => return Ok(Applied { oldest_ranking: None, results: smallvec![(0, RowResult::parse(only)?)] }),
        };
        let oldest_ranking = Some(reply::bytes(values.next().unwrap_or_default())?).filter(|name| !name.is_empty());
        let (mut results, mut place) = (SmallVec::with_capacity(values.len()), 0);
        for value in values {
            if let Value::Int(row_number) = value {
                place = row_number as usize - 1;
                continue;
            }
            results.push((place, RowResult::parse(value)?));
            place += 1;
        }
        Ok(Applied { oldest_ranking, results })
    }
}

impl RowResult {
    fn parse(value: Value) -> Result<RowResult> {
        if let Value::Array(mut values) = value {
            if let [Value::BulkString(head), result] = &mut values[..]
                && let Some(scope) = head.strip_prefix(b"g")
            {
                return Ok(RowResult { group: Some(scope.to_vec()), ..RowResult::parse(std::mem::take(result))? });
            }
            let status = if values.is_empty() { Value::Nil } else { values.remove(0) };
            return Ok(RowResult { details: values, ..RowResult::parse(status)? });
        }
        let mut key = reply::bytes(value)?;
        let status = match key.first() {
            Some(b'u') => RowStatus::Updated,
            Some(b'n') => RowStatus::Unchanged,
            Some(b'd') => RowStatus::Duplicate,
            Some(b'b') => RowStatus::Banned,
            Some(b'c') => RowStatus::Closed,
            Some(b's') => RowStatus::Stale,
            Some(b'p') => RowStatus::NotPoints,
            Some(b't') => RowStatus::TeamOverflow,
            Some(b'w') => RowStatus::OtherGroup,
            Some(b'm') => RowStatus::Moved,
            Some(b'l') => RowStatus::Later(reply::parse(&key[1..])?),
            Some(b'e') => RowStatus::NotOpen,
            Some(b'x') => RowStatus::NoAttempts,
            Some(b'a') => {
                let colon = key.iter().position(|&byte| byte == b':').unwrap_or(0);
                let attempts_used = reply::parse(key.get(1..colon).unwrap_or_default())?;
                return Ok(RowResult {
                    attempts_used,
                    ..RowResult::parse(Value::BulkString(key.split_off(colon + 1)))?
                });
            }
            Some(b'o') => RowStatus::Overflow(reply::parse(&key[1..])?),
            _ => return Err(Error::internal("the write script gave an unknown status")),
        };
        key.remove(0);
        Ok(RowResult { status, key, details: Vec::new(), group: None, attempts_used: 0 })
    }
}
