//! Shield's layout: the fields joined, most significant first, in one ZSET score.

use smallvec::smallvec;

use super::position::{TieBounds, is_inverted};
use crate::board::field::{Field, Kind, Number, Values};
use crate::digits::parse_digits;
use crate::limits::EXACT;

fn bits(field: &Field) -> u32 {
    match field.kind {
        Kind::Unsigned(bits) | Kind::Signed(bits) => bits,
        Kind::Number => 0,
    }
}

fn stored(fields: &[Field], index: usize, value: i64) -> i64 {
    if is_inverted(fields, index) { (1 << bits(&fields[index])) - 1 - value } else { value }
}

pub fn cell(fields: &[Field], index: usize, value: Number) -> f64 {
    if index == 0 { value.as_f64() } else { stored(fields, index, value.as_i64()) as f64 }
}

/// The lowest and the highest score of an entry that starts with these values.
fn scores(fields: &[Field], leading: &[Number]) -> (Number, Number) {
    if fields.len() == 1 {
        return (leading[0], leading[0]);
    }
    let join = |score: i64, (index, value): (usize, &Number)| {
        (score << bits(&fields[index])) + stored(fields, index, value.as_i64())
    };
    let open_bits: u32 = fields[leading.len()..].iter().map(bits).sum();
    let lowest = leading.iter().enumerate().fold(0, join) << open_bits;
    (Number::Int(lowest), Number::Int(lowest + (1 << open_bits) - 1))
}

pub fn encode(fields: &[Field], values: &[Number]) -> Vec<u8> {
    match scores(fields, values).0 {
        Number::Int(whole) => itoa::Buffer::new().format(whole).into(),
        fraction => fraction.to_string().into_bytes(),
    }
}

pub fn decode(fields: &[Field], key: &[u8]) -> Option<Values> {
    let score = match parse_digits(key).and_then(|whole| i64::try_from(whole).ok()) {
        Some(whole @ ..=EXACT) => Number::Int(whole),
        _ => Number::from_f64(std::str::from_utf8(key).ok()?.parse().ok()?),
    };
    let mut values: Values = smallvec![score; fields.len()];
    let Some((min, max)) = fields[0].kind.integer_range() else {
        return score.as_f64().is_finite().then_some(values);
    };
    let Number::Int(mut rest) = score else { return None };
    for index in (1..fields.len()).rev() {
        let bits = bits(&fields[index]);
        values[index] = Number::Int(stored(fields, index, rest & ((1 << bits) - 1)));
        rest >>= bits;
    }
    values[0] = Number::Int(rest);
    (min..=max).contains(&rest).then_some(values)
}

/// For values from a wide board that no entry here can have: the lowest score that sorts above them.
fn next_score(fields: &[Field], leading: &[Number]) -> Option<i64> {
    let index = (0..leading.len()).find(|&index| !fields[index].holds(leading[index]))?;
    let ((min, max), value) = (fields[index].kind.integer_range()?, leading[index].as_f64());
    let cell =
        (if is_inverted(fields, index) { max as f64 - value.floor() } else { value.ceil() } as i64).clamp(min, max + 1);
    let lowest = if index == 0 { 0 } else { scores(fields, &leading[..index]).0.as_i64() };
    Some(lowest + (cell << fields[index + 1..].iter().map(bits).sum::<u32>()))
}

pub fn group(fields: &[Field], leading: &[Number]) -> TieBounds {
    if let Some(next) = next_score(fields, leading) {
        let [from, below] = [format!("{next}"), format!("({next}")].map(String::into_bytes);
        return TieBounds { above: from.clone(), through: below.clone(), from, below };
    }
    let (lowest, highest) = scores(fields, leading);
    TieBounds {
        from: format!("{lowest}").into(),
        above: format!("({highest}").into(),
        below: format!("({lowest}").into(),
        through: format!("{highest}").into(),
    }
}
