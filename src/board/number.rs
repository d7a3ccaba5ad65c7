//! The value of a field.

use std::cmp::Ordering;
use std::fmt;

use smallvec::SmallVec;

use crate::error::Result;
use crate::settings::Settings;

/// A field's value. A whole value within 64 bits is always an `Int`, so equal values compare equal.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Number {
    Int(i64),
    Float(f64),
}

/// One value for each field, in the definition's order.
pub type Values = SmallVec<[Number; 4]>;

impl Number {
    pub const ZERO: Number = Number::Int(0);

    pub fn from_f64(value: f64) -> Number {
        let whole = value as i64;
        // The cast saturates, and `i64::MAX` rounds to a double that it is not equal to.
        if whole as f64 == value && whole != i64::MAX { Number::Int(whole) } else { Number::Float(value) }
    }

    /// An integer may also be a string of digits, which is how a Lua without integers spells a large one.
    pub fn from_json(value: &serde_json::Value) -> Option<Number> {
        let whole = value.as_i64().or_else(|| value.as_str()?.parse().ok());
        whole.map(Number::Int).or_else(|| value.as_f64().map(Number::from_f64))
    }

    pub fn read(settings: &Settings, key: &str) -> Result<Option<Number>> {
        settings
            .get(key)
            .map(|value| Number::from_json(value).ok_or_else(|| settings.refuse(key, "must be a number")))
            .transpose()
    }

    pub fn to_json(self) -> serde_json::Value {
        match self {
            Number::Int(whole) => whole.into(),
            Number::Float(float) => float.into(),
        }
    }

    pub fn compare(self, other: Number) -> Ordering {
        match (self, other) {
            (Number::Int(own), Number::Int(other)) => own.cmp(&other),
            _ => self.as_f64().total_cmp(&other.as_f64()),
        }
    }

    pub fn as_f64(self) -> f64 {
        match self {
            Number::Int(value) => value as f64,
            Number::Float(value) => value,
        }
    }

    pub fn as_i64(self) -> i64 {
        match self {
            Number::Int(value) => value,
            Number::Float(value) => value as i64,
        }
    }
}

impl fmt::Display for Number {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Number::Int(value) => write!(f, "{value}"),
            Number::Float(value) => write!(f, "{value:?}"),
        }
    }
}
