//! Takes replies apart. One of the wrong shape means that a key was damaged.

use redis::Value;

use crate::error::{Error, Result};

fn unexpected() -> Error {
    Error::damaged("Redis gave a reply of an unexpected form")
}

/// What a script that writes has replied. Its frame gives nil if the caller's definition is outdated.
pub fn unless_outdated(value: Value) -> Result<Value> {
    if value == Value::Nil { Err(Error::outdated()) } else { Ok(value) }
}

pub fn list(value: Value) -> Result<Vec<Value>> {
    match value {
        Value::Array(items) => Ok(items),
        _ => Err(unexpected()),
    }
}

pub fn tuple<const N: usize>(value: Value) -> Result<[Value; N]> {
    list(value)?.try_into().map_err(|_| unexpected())
}

pub fn integer(value: &Value) -> Result<i64> {
    match value {
        Value::Int(number) => Ok(*number),
        _ => Err(unexpected()),
    }
}

pub fn count(value: &Value) -> Result<u64> {
    integer(value)?.try_into().map_err(|_| unexpected())
}

pub fn sum(values: &[Value]) -> Result<u64> {
    values.iter().map(count).sum()
}

pub fn optional(value: Value) -> Result<Option<Vec<u8>>> {
    match value {
        Value::Nil => Ok(None),
        Value::BulkString(bytes) => Ok(Some(bytes)),
        _ => Err(unexpected()),
    }
}

#[inline]
pub fn bytes(value: Value) -> Result<Vec<u8>> {
    if let Value::BulkString(bytes) = value { Ok(bytes) } else { optional(value)?.ok_or_else(unexpected) }
}

pub fn strings(value: Value) -> Result<Vec<Vec<u8>>> {
    list(value)?.into_iter().map(bytes).collect()
}

/// A flat list of names and values.
pub fn pairs(value: Value) -> Result<Vec<(Vec<u8>, Vec<u8>)>> {
    let mut flat = strings(value)?.into_iter();
    Ok(std::iter::from_fn(|| Some((flat.next()?, flat.next()?))).collect())
}

pub fn parse<T: std::str::FromStr>(text: &[u8]) -> Result<T> {
    std::str::from_utf8(text).ok().and_then(|text| text.parse().ok()).ok_or_else(unexpected)
}

/// A player's version, which is stored as eight bytes.
pub fn version(stored: &[u8]) -> Result<i64> {
    stored.try_into().map(i64::from_be_bytes).map_err(|_| unexpected())
}

/// The reply to `TIME`.
pub fn microseconds(value: Value) -> Result<u64> {
    let (seconds, microseconds): (u64, u64) = redis::from_redis_value(value).map_err(|_| unexpected())?;
    Ok(seconds * 1_000_000 + microseconds)
}
