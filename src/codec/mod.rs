//! Fields to and from what Redis sorts by. Nothing here does I/O.
//!
//! A player's *key* is the text of a score on a packed board, and the bytes before the id on a wide one. In both,
//! Redis's ascending order is the order of the first field, and a descending board is read in reverse.

mod packed;
pub mod position;
mod wide;

use std::cmp::Ordering;
use std::sync::Arc;

use self::position::{Position, Span, TieBounds, is_inverted};
use crate::board::definition::{Definition, Layout, Tiebreak};
use crate::board::field::{Field, Number, Order, Values};
use crate::error::{Error, Result, quote};
use crate::limits::{EXACT, ID_BYTES, SOURCES};
use crate::spare_buffers;

/// Stamps up to this one only keep the order of entries that were merged from a board with no times.
pub const STAMPS_WITHOUT_TIME: u64 = (SOURCES as u64) << 32;

#[derive(Clone, Debug)]
pub struct Codec {
    pub layout: Layout,
    pub descending: bool,
    fields: Arc<[Field]>,
    /// 0 without a time tiebreak, 1 when later times are stored higher, -1 when lower.
    pub stamp_sign: i8,
    /// Where several rankings are read as one, a key ends in its source's number. No such key is stored.
    source_bytes: usize,
}

impl Codec {
    pub fn new(definition: &Definition) -> Codec {
        let descending = definition.fields[0].order == Order::Descending;
        let stamp_sign = match definition.tiebreak {
            Tiebreak::PlayerId => 0,
            tiebreak if (tiebreak == Tiebreak::Latest) == descending => 1,
            _ => -1,
        };
        Codec { layout: definition.layout, descending, fields: definition.fields.clone(), stamp_sign, source_bytes: 0 }
    }

    /// Takes what `joined_definition` gives.
    pub fn of_joined(definition: &Definition) -> Codec {
        Codec { source_bytes: size_of::<u16>(), ..Codec::new(definition) }
    }

    /// A source's position among those of all the sources.
    pub fn widen(&self, own: &Codec, source: usize, Position { mut key, player }: Position) -> Result<Position> {
        if own.layout == Layout::Packed {
            key = wide::encode(&self.fields, &own.decode(&key, &player)?);
        }
        key.extend(if self.descending { !(source as u16) } else { source as u16 }.to_be_bytes());
        Ok(Position { key, player })
    }

    /// The source of a key that `widen` has made, and the key without it. Any other has the source 0.
    pub fn split_source<'a>(&self, key: &'a [u8]) -> (usize, &'a [u8]) {
        let Some((key, &bytes)) = key.split_last_chunk().filter(|_| self.source_bytes > 0) else { return (0, key) };
        (if self.descending { !u16::from_be_bytes(bytes) } else { u16::from_be_bytes(bytes) }.into(), key)
    }

    /// Whether an entry can have these values.
    pub fn holds(&self, values: &[Number]) -> bool {
        self.fields.iter().zip(values).all(|(field, &value)| field.holds(value))
    }

    /// The key of these accepted values, less the time stamp that Redis adds.
    pub fn encode(&self, values: &[Number]) -> Vec<u8> {
        match self.layout {
            Layout::Packed => packed::encode(&self.fields, values),
            Layout::Wide => wide::encode(&self.fields, values),
        }
    }

    /// The whole key of an entry whose fields last changed at `stamp`.
    pub fn encode_stamped(&self, values: &[Number], stamp: u64) -> Vec<u8> {
        let mut key = self.encode(values);
        if self.stamp_sign != 0 {
            key.extend(wide::encode_stamp(stamp, self.stamp_sign));
        }
        key
    }

    pub fn decode(&self, key: &[u8], player: &[u8]) -> Result<Values> {
        let values = match self.layout {
            Layout::Packed => packed::decode(&self.fields, key),
            Layout::Wide => wide::decode(&self.fields, key).filter(|_| key.len() == self.key_bytes()),
        };
        values.ok_or_else(|| {
            Error::damaged(format!(
                "player {} is stored as {}, which is no value of this board",
                quote(player),
                quote(key)
            ))
        })
    }

    /// The fields of one of a dense board's levels, whose key has no stamp.
    pub fn decode_level(&self, key: &[u8]) -> Result<Values> {
        let stamp = if self.stamp_sign == 0 { &[][..] } else { &[0; wide::CELL] };
        self.decode(&[key, stamp].concat(), b"")
    }

    /// When the fields last changed, in microseconds, on a board with a time tiebreak.
    pub fn stamp(&self, key: &[u8]) -> Option<u64> {
        wide::decode_stamp(
            self.split_source(key).1.get(self.field_bytes()..).filter(|_| self.stamp_sign != 0)?,
            self.stamp_sign,
        )
    }

    /// The same in seconds, unless the stamp is no time.
    pub fn reached_at(&self, key: &[u8]) -> Option<i64> {
        self.stamp(key).filter(|&stamp| stamp > STAMPS_WITHOUT_TIME).map(|stamp| (stamp / 1_000_000) as i64)
    }

    /// One before every entry with this first field or a worse one, and after all the others.
    pub fn position_before(&self, first: Number) -> Position {
        let best =
            |field: &Field| if field.order == Order::Descending { field.kind.range().1 } else { field.kind.range().0 };
        let values: Values = [first].into_iter().chain(self.fields[1..].iter().map(best)).collect();
        let mut key =
            self.encode_stamped(&values, if (self.stamp_sign > 0) == self.descending { EXACT as u64 } else { 0 });
        // Ids are shorter than this, and none is empty.
        let (byte, id_bytes) = if self.descending { (u8::MAX, ID_BYTES + 1) } else { (0, 0) };
        key.extend(vec![byte; self.source_bytes]);
        Position { key, player: vec![byte; id_bytes] }
    }

    pub fn field_bytes(&self) -> usize {
        self.fields.len() * wide::CELL
    }

    pub fn key_bytes(&self) -> usize {
        self.field_bytes() + self.source_bytes + if self.stamp_sign == 0 { 0 } else { wide::CELL }
    }

    /// Splits a wide board's ZSET member.
    pub fn position_of(&self, mut member: Vec<u8>) -> Position {
        let player = spare_buffers::copy_of(member.get(self.key_bytes()..).unwrap_or_default());
        member.truncate(self.key_bytes());
        Position { key: member, player }
    }

    /// Best first, for two positions on a wide board or with equal fields.
    pub fn order(&self, a: &Position, b: &Position) -> Ordering {
        let ascending = (&a.key, &a.player).cmp(&(&b.key, &b.player));
        if self.descending { ascending.reverse() } else { ascending }
    }

    /// Equal for two codecs under which a key means the same.
    pub fn signature(&self) -> Vec<u8> {
        let mut signature = vec![self.layout as u8, self.stamp_sign as u8];
        for field in self.fields.iter() {
            let (min, max) = field.kind.integer_range().unwrap_or_default();
            signature.push(field.order as u8);
            signature.extend([min, max].map(i64::to_be_bytes).as_flattened());
        }
        signature
    }

    pub fn ties_of_values(&self, leading: &[Number]) -> TieBounds {
        match self.layout {
            Layout::Packed => packed::group(&self.fields, leading),
            Layout::Wide => wide::starting_with(&wide::encode(&self.fields, leading)),
        }
    }

    /// Wide boards only, as is the next.
    pub fn ties_of_key(&self, key: &[u8]) -> TieBounds {
        wide::starting_with(key)
    }

    pub fn only(&self, position: &Position) -> TieBounds {
        wide::single(position)
    }

    /// The entries placed before the group, or with `or_equal`, up to its end.
    pub fn ahead(&self, group: TieBounds, or_equal: bool) -> Span {
        self.span(group, self.descending, or_equal)
    }

    /// The entries placed after the group, or with `or_equal`, from its start on.
    pub fn behind(&self, group: TieBounds, or_equal: bool) -> Span {
        self.span(group, !self.descending, or_equal)
    }

    fn span(&self, group: TieBounds, upward: bool, inclusive: bool) -> Span {
        let Span { min, max } = self.everything();
        if upward {
            Span { min: if inclusive { group.from } else { group.above }, max }
        } else {
            Span { min, max: if inclusive { group.through } else { group.below } }
        }
    }

    pub fn everything(&self) -> Span {
        match self.layout {
            Layout::Packed => Span { min: b"-inf".into(), max: b"+inf".into() },
            Layout::Wide => Span { min: b"-".into(), max: b"+".into() },
        }
    }

    /// One field's value as the scripts compare it.
    pub fn cell(&self, index: usize, value: Number) -> [u8; 8] {
        match self.layout {
            Layout::Packed => packed::cell(&self.fields, index, value).to_be_bytes(),
            Layout::Wide => wide::cell(&self.fields, index, value),
        }
    }

    /// An amount to add to a field, as the scripts read it.
    pub fn amount(&self, index: usize, amount: Number) -> [u8; 8] {
        match (self.layout, self.fields[index].kind.integer_range()) {
            (Layout::Wide, Some(_)) => amount.as_i64().to_be_bytes(),
            _ => amount.as_f64().to_be_bytes(),
        }
    }

    pub fn is_inverted(&self, index: usize) -> bool {
        is_inverted(&self.fields, index)
    }
}

#[cfg(test)]
mod tests;
