//! The wide layout: eight order-preserving bytes for each field, at the start of the ZSET member.

use super::position::{Position, TieBounds, is_inverted};
use crate::board::field::{Field, Kind, Number, Values};
use crate::limits::EXACT;

pub const CELL: usize = 8;
const SIGN: u64 = 1 << 63;

pub fn cell(fields: &[Field], index: usize, value: Number) -> [u8; CELL] {
    let sortable = match fields[index].kind {
        Kind::Number if value.as_f64() < 0.0 => !value.as_f64().to_bits(),
        Kind::Number => value.as_f64().to_bits() | SIGN,
        _ => value.as_i64() as u64 ^ SIGN,
    };
    (if is_inverted(fields, index) { !sortable } else { sortable }).to_be_bytes()
}

pub fn encode(fields: &[Field], values: &[Number]) -> Vec<u8> {
    let mut key = Vec::with_capacity(values.len() * CELL);
    for (index, &value) in values.iter().enumerate() {
        key.extend(cell(fields, index, value));
    }
    key
}

pub fn decode(fields: &[Field], key: &[u8]) -> Option<Values> {
    let value = |(index, cell): (usize, &[u8; CELL])| {
        let stored = u64::from_be_bytes(*cell);
        let sortable = if is_inverted(fields, index) { !stored } else { stored };
        match fields[index].kind.integer_range() {
            Some((min, max)) => Some((sortable ^ SIGN) as i64).filter(|v| (min..=max).contains(v)).map(Number::Int),
            None => {
                let float = f64::from_bits(if sortable & SIGN == 0 { !sortable } else { sortable ^ SIGN });
                float.is_finite().then(|| Number::from_f64(float))
            }
        }
    };
    key.as_chunks().0.get(..fields.len())?.iter().enumerate().map(value).collect()
}

/// The write script stores a stamp as a positive double, whose bytes sort as it does.
pub fn decode_stamp(cell: &[u8], sign: i8) -> Option<u64> {
    let stored = f64::from_be_bytes(cell.try_into().ok()?);
    Some(if sign < 0 { EXACT as f64 - stored } else { stored } as u64)
}

pub fn encode_stamp(stamp: u64, sign: i8) -> [u8; CELL] {
    (if sign < 0 { EXACT as f64 - stamp as f64 } else { stamp as f64 }).to_be_bytes()
}

pub fn starting_with(prefix: &[u8]) -> TieBounds {
    let (from, below) = (bound(b'[', prefix), bound(b'(', prefix));
    // The least bytes that sort after every member with this prefix.
    match prefix.iter().rposition(|&byte| byte != u8::MAX) {
        Some(last) => {
            let next = [&prefix[..last], &[prefix[last] + 1]].concat();
            TieBounds { from, below, above: bound(b'[', &next), through: bound(b'(', &next) }
        }
        None => TieBounds { from, below, above: b"+".into(), through: b"+".into() },
    }
}

pub fn single(position: &Position) -> TieBounds {
    let member = position.member();
    let (inclusive, exclusive) = (bound(b'[', &member), bound(b'(', &member));
    TieBounds { from: inclusive.clone(), through: inclusive, above: exclusive.clone(), below: exclusive }
}

fn bound(bracket: u8, bytes: &[u8]) -> Vec<u8> {
    [&[bracket], bytes].concat()
}
