//! Reward bands: which of them an entry is in.

use std::cmp::Ordering;

use serde_json::{Value, json};

use crate::board::field::{Field, Number, Order};
use crate::error::{Error, Result, quote};
use crate::limits::{self, EXACT};
use crate::settings::Settings;

/// A percentage is kept in millionths, so that 7% of 100 is exactly 7.
const PARTS_PER_PERCENT: f64 = 1e6;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Rule {
    Top(u64),
    Percent { millionths: u64 },
    Value(Number),
}

#[derive(Clone, Debug)]
pub struct Band {
    pub name: String,
    pub rule: Rule,
}

impl Band {
    /// The worst rank that meets the band in a ranking of this size. `None` if it goes by value.
    pub fn last_rank(&self, count: u64) -> Option<u64> {
        match self.rule {
            Rule::Top(rank) => Some(rank),
            Rule::Percent { millionths } => {
                Some((u128::from(count) * u128::from(millionths)).div_ceil(100 * PARTS_PER_PERCENT as u128) as u64)
            }
            Rule::Value(_) => None,
        }
    }

    pub fn to_json(&self) -> Value {
        match self.rule {
            Rule::Top(rank) => json!({ "name": self.name, "top": rank }),
            Rule::Percent { millionths } => {
                json!({ "name": self.name, "percent": Number::from_f64(millionths as f64 / PARTS_PER_PERCENT).to_json() })
            }
            Rule::Value(value) => json!({ "name": self.name, "value": value.to_json() }),
        }
    }
}

/// A board's bands, on a ranking of one size.
pub struct Bands<'a> {
    pub list: &'a [Band],
    pub first_field: &'a Field,
    pub count: u64,
}

impl Bands<'_> {
    /// The place in the list of the first band that an entry meets.
    pub fn find(&self, rank: u64, values: &[Number]) -> Option<usize> {
        self.list.iter().position(|band| match band.rule {
            Rule::Value(wanted) => values.first().is_some_and(|&value| self.is_as_good(value, wanted)),
            _ => Some(rank) <= band.last_rank(self.count),
        })
    }

    pub fn is_as_good(&self, value: Number, wanted: Number) -> bool {
        let worse = if self.first_field.order == Order::Descending { Ordering::Less } else { Ordering::Greater };
        value.compare(wanted) != worse
    }
}

pub fn parse(settings: &Settings, first_field: &Field) -> Result<Vec<Band>> {
    let listed = settings.list("bands")?.unwrap_or_default();
    if listed.len() > limits::BANDS {
        return Err(settings.refuse("bands", format!("has {} bands; the limit is {}", listed.len(), limits::BANDS)));
    }
    let mut bands: Vec<Band> = Vec::new();
    for (index, value) in listed.iter().enumerate() {
        let path = format!("definition.bands[{}]", index + 1);
        let settings = Settings::new(value, path, &["name", "top", "percent", "value"])?;
        let name = settings.required_text("name")?;
        if name.len() > limits::FIELD_NAME_BYTES {
            return Err(settings.refuse("name", format!("must be 1 to {} bytes long", limits::FIELD_NAME_BYTES)));
        }
        if bands.iter().any(|earlier| earlier.name == name) {
            return Err(settings.refuse("name", format!("repeats {}; give each band its own", quote(name))));
        }
        bands.push(Band { name: name.into(), rule: parse_rule(&settings, first_field)? });
    }
    Ok(bands)
}

fn parse_rule(settings: &Settings, first_field: &Field) -> Result<Rule> {
    let top = settings.integer("top", 1..=EXACT as u64)?;
    match (top, settings.number("percent", 1.0 / PARTS_PER_PERCENT..=100.0)?, settings.get("value")) {
        (Some(rank), None, None) => Ok(Rule::Top(rank)),
        (None, Some(percent), None) => {
            let millionths = (percent * PARTS_PER_PERCENT).round();
            if (millionths - percent * PARTS_PER_PERCENT).abs() > 1e-3 {
                return Err(settings.refuse("percent", format!("must have at most 6 decimals, not {percent}")));
            }
            Ok(Rule::Percent { millionths: millionths as u64 })
        }
        (None, None, Some(value)) => {
            let value = Number::from_json(value).ok_or_else(|| settings.refuse("value", "must be a number"))?;
            let nearest = if first_field.order == Order::Descending { Field::ceiling } else { Field::floor };
            nearest(first_field, value).map(|_| Rule::Value(value)).ok_or_else(|| {
                settings.refuse("value", format!("must be one that field {} can reach", quote(&first_field.name)))
            })
        }
        _ => Err(Error::invalid(format!(
            "{} needs exactly one of top, percent and value, as in {{ name = \"gold\", top = 10 }}",
            settings.path()
        ))),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_percentage_is_exact_and_rounds_up() {
        let last_rank = |percent: f64, count| {
            let definition = json!({ "bands": [{ "name": "b", "percent": percent }] });
            let bands = parse(&Settings::open(&definition, "").unwrap(), &Field::plain("score", Order::Descending));
            bands.unwrap()[0].last_rank(count).unwrap()
        };
        for percent in 1..=100 {
            assert_eq!(last_rank(percent.into(), 100), percent as u64);
            assert_eq!(last_rank(f64::from(percent) / 10.0, 1000), percent as u64);
        }
        assert_eq!([last_rank(7.0, 101), last_rank(0.000001, 1), last_rank(50.0, 0)], [8, 1, 0]);
    }
}
