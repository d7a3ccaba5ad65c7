//! Reads a YAML document as JSON. Most of an `app.yaml` belongs to other programs, so what JSON cannot hold is
//! approximated, not refused.

use std::fmt;

use serde::de::{Deserialize, Deserializer, MapAccess, SeqAccess, Visitor};
use serde_json::{Map, Value};
use serde_saphyr::{Error, NonFiniteFloatPolicy};

/// The error is the cause with its line, and has none of the document's text, which may be a password.
pub fn parse(text: &str) -> Result<Value, String> {
    let options = serde_saphyr::options! {
        with_snippet: false,
        strict_booleans: true,
        non_finite_float_policy: NonFiniteFloatPolicy::PassThrough,
        // Many uses of one anchor are ordinary. Other limits stop aliases that multiply.
        budget: serde_saphyr::budget! { enforce_alias_anchor_ratio: false },
    };
    match serde_saphyr::from_str_with_options(text, options) {
        Ok(YamlNode(document)) => Ok(document),
        Err(error) => Err(match error.original_error() {
            Error::DuplicateMappingKey { location, .. } => {
                format!("a key is repeated at line {}, column {}", location.line(), location.column())
            }
            _ => error.to_string(),
        }),
    }
}

struct YamlNode(Value);

impl<'de> Deserialize<'de> for YamlNode {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<YamlNode, D::Error> {
        deserializer.deserialize_any(AnyValue).map(YamlNode)
    }
}

struct AnyValue;

impl<'de> Visitor<'de> for AnyValue {
    type Value = Value;

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("a YAML value")
    }

    fn visit_unit<E>(self) -> Result<Value, E> {
        Ok(Value::Null)
    }

    fn visit_none<E>(self) -> Result<Value, E> {
        Ok(Value::Null)
    }

    fn visit_bool<E>(self, flag: bool) -> Result<Value, E> {
        Ok(flag.into())
    }

    fn visit_i64<E>(self, whole: i64) -> Result<Value, E> {
        Ok(whole.into())
    }

    fn visit_u64<E>(self, whole: u64) -> Result<Value, E> {
        Ok(whole.into())
    }

    fn visit_i128<E>(self, whole: i128) -> Result<Value, E> {
        Ok((whole as f64).into())
    }

    fn visit_u128<E>(self, whole: u128) -> Result<Value, E> {
        Ok((whole as f64).into())
    }

    /// `.inf` and `.nan` become a number that every setting refuses. As null they would pick its default.
    fn visit_f64<E>(self, number: f64) -> Result<Value, E> {
        Ok(if number.is_finite() { number } else { f64::MAX }.into())
    }

    fn visit_str<E>(self, text: &str) -> Result<Value, E> {
        Ok(text.into())
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut items: A) -> Result<Value, A::Error> {
        let mut list = Vec::new();
        while let Some(YamlNode(item)) = items.next_element()? {
            list.push(item);
        }
        Ok(list.into())
    }

    fn visit_map<A: MapAccess<'de>>(self, mut entries: A) -> Result<Value, A::Error> {
        let mut map = Map::new();
        while let Some((YamlNode(key), YamlNode(value))) = entries.next_entry()? {
            let key = match key {
                Value::String(text) => text,
                // Not their JSON, whose escapes would double with each level of keys inside keys.
                Value::Array(_) | Value::Object(_) => "?".to_owned(),
                scalar => scalar.to_string(),
            };
            map.insert(key, value);
        }
        Ok(map.into())
    }
}
