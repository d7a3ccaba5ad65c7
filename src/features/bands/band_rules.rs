//! Reward bands: which of them an entry is in.

use std::cmp::Ordering;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::board::field::{Field, Number, Order};
use crate::error::{Error, Result, quote};
use crate::limits::{self, EXACT};
use crate::settings::Settings;

/// A percentage is kept in millionths, so that 7% of 100 is exactly 7.
const PARTS_PER_PERCENT: f64 = 1e6;

/// An entry meets it if all the rules that it has hold.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(into = "Value", try_from = "Value")]
pub struct Band {
    pub name: String,
    top: Option<u64>,
    pub percent_millionths: Option<u64>,
    pub value: Option<Number>,
}

impl Band {
    /// The worst rank that meets the band in a ranking of this size. `None` if it goes by value alone.
    pub fn last_rank(&self, count: u64) -> Option<u64> {
        let share = |millionths: u64| {
            (u128::from(count) * u128::from(millionths)).div_ceil(100 * PARTS_PER_PERCENT as u128) as u64
        };
        self.percent_millionths.map(share).into_iter().chain(self.top).min()
    }

    pub fn to_json(&self) -> Value {
        let percent = self.percent_millionths.map(|parts| Number::from_f64(parts as f64 / PARTS_PER_PERCENT));
        let keys = [
            ("name", Some(self.name.as_str().into())),
            ("top", self.top.map(Value::from)),
            ("percent", percent.map(Number::to_json)),
            ("value", self.value.map(Number::to_json)),
        ];
        keys.into_iter().filter_map(|(key, value)| Some((key, value?))).collect()
    }

    fn parse(value: &Value, path: String) -> Result<Band> {
        let settings = Settings::new(value, path, &["name", "top", "percent", "value"])?;
        let name = settings.required_text("name")?;
        if name.len() > limits::FIELD_NAME_BYTES {
            return Err(settings.refuse("name", format!("must be 1 to {} bytes long", limits::FIELD_NAME_BYTES)));
        }
        let in_millionths = |percent: f64| {
            let millionths = (percent * PARTS_PER_PERCENT).round();
            if (millionths - percent * PARTS_PER_PERCENT).abs() > 1e-3 {
                return Err(settings.refuse("percent", format!("must have at most 6 decimals, not {percent}")));
            }
            Ok(millionths as u64)
        };
        let percent = settings.number("percent", 1.0 / PARTS_PER_PERCENT..=100.0)?;
        let band = Band {
            name: name.into(),
            top: settings.integer("top", 1..=EXACT as u64)?,
            percent_millionths: percent.map(in_millionths).transpose()?,
            value: Number::read(&settings, "value")?,
        };
        if band.last_rank(0).is_none() && band.value.is_none() {
            let path = settings.path();
            return Err(Error::invalid(format!(
                "{path} needs top, percent or value, as in {{ name = \"gold\", top = 10 }}"
            )));
        }
        Ok(band)
    }
}

impl From<Band> for Value {
    fn from(band: Band) -> Value {
        band.to_json()
    }
}

impl TryFrom<Value> for Band {
    type Error = String;

    fn try_from(value: Value) -> Result<Band, String> {
        Band::parse(&value, "a band".into()).map_err(|error| error.message)
    }
}

pub fn go_by_percent(bands: &[Band]) -> bool {
    bands.iter().any(|band| band.percent_millionths.is_some())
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
        self.list.iter().position(|band| {
            band.last_rank(self.count).is_none_or(|last| rank <= last) && self.has_value(band, values.first().copied())
        })
    }

    /// Whether this first field is good enough for the band.
    pub fn has_value(&self, band: &Band, value: Option<Number>) -> bool {
        band.value.is_none_or(|wanted| value.is_some_and(|value| self.is_as_good(value, wanted)))
    }

    /// Whether all who meet the band at this place are in an earlier one.
    pub fn is_covered(&self, place: usize) -> bool {
        let (band, last_rank) = (&self.list[place], |band: &Band| band.last_rank(self.count).unwrap_or(u64::MAX));
        self.list[..place]
            .iter()
            .any(|earlier| last_rank(earlier) >= last_rank(band) && self.has_value(earlier, band.value))
    }

    pub fn is_as_good(&self, value: Number, wanted: Number) -> bool {
        let worse = if self.first_field.order == Order::Descending { Ordering::Less } else { Ordering::Greater };
        value.compare(wanted) != worse
    }
}

/// Reads the key `bands`.
pub fn parse(settings: &Settings) -> Result<Vec<Band>> {
    let listed = settings.list("bands")?.unwrap_or_default();
    if listed.len() > limits::BANDS {
        return Err(settings.refuse("bands", format!("has {} bands; the limit is {}", listed.len(), limits::BANDS)));
    }
    let mut bands: Vec<Band> = Vec::new();
    for (number, value) in (1..).zip(listed) {
        let band = Band::parse(value, settings.name(&format!("bands[{number}]")))?;
        if bands.iter().any(|earlier| earlier.name == band.name) {
            let reason = format!("repeats {}; give each band its own", quote(&band.name));
            return Err(settings.refuse(&format!("bands[{number}].name"), reason));
        }
        bands.push(band);
    }
    Ok(bands)
}
