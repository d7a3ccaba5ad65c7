//! Places in a ZSET, and what both layouts have in common.

use crate::board::field::Field;

/// A player's place, as stored.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Position {
    pub key: Vec<u8>,
    pub player: Vec<u8>,
}

impl Position {
    /// The ZSET member, on a wide board.
    pub fn member(&self) -> Vec<u8> {
        [&self.key[..], &self.player].concat()
    }
}

/// A `min` and a `max` for `ZCOUNT` or `ZLEXCOUNT`.
#[derive(Clone, Debug, PartialEq)]
pub struct Span {
    pub min: Vec<u8>,
    pub max: Vec<u8>,
}

/// The bounds of the entries that share some leading fields, each spelled to include and to exclude them.
pub struct TieBounds {
    pub from: Vec<u8>,
    pub above: Vec<u8>,
    pub below: Vec<u8>,
    pub through: Vec<u8>,
}

/// A field that runs against the first is stored upside down, so that one comparison serves all.
pub fn is_inverted(fields: &[Field], index: usize) -> bool {
    fields[index].order != fields[0].order
}
