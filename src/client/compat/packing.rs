//! The scores of Shield's C++ plugin, quirks and all, for `compat = "shield"`.

use crate::board::field::{Number, Values};
use crate::board::field_list::SHIELD_BITS;

const STORED_FIELDS: usize = 4;
const MASK: u64 = (1 << SHIELD_BITS) - 1;

/// Each value wraps to 16 bits, and four large ones lose their low bits to the double.
pub fn encode(values: &[i64]) -> f64 {
    values.iter().take(STORED_FIELDS).fold(0, |score, &value| score << SHIELD_BITS | value as u64 & MASK) as f64
}

/// The plugin returns floats, even for whole values.
pub fn decode(score: f64, field_count: usize) -> Values {
    // Through i128, so that a negative score and one rounded up to 2^64 wrap as they do in the plugin.
    let joined = score as i128 as u64;
    let stored = field_count.min(STORED_FIELDS);
    let value = |index: usize| match stored.checked_sub(index + 1) {
        Some(later) => Number::Float((joined >> (later as u32 * SHIELD_BITS) & MASK) as f64),
        None => Number::Float(0.0),
    };
    (0..field_count).map(value).collect()
}
