//! Arguments as JSON. What JSON cannot hold is refused by its path, never dropped.

use serde_json::{Map, Number, Value as Json};

use super::check;
use super::value::{Table, Value};
use crate::error::{Error, Result, quote};
use crate::limits::{DATA_BYTES, DATA_DEPTH};

const SETTINGS_BYTES: usize = 1 << 20;

/// A player's `data`, as text.
pub fn data(value: Value) -> Result<Vec<u8>> {
    let text = serde_json::to_vec(&convert("data", value, DATA_BYTES)?).expect("a JSON value always has a text");
    if text.len() > DATA_BYTES { Err(too_large("data", DATA_BYTES)) } else { Ok(text) }
}

pub fn profile(value: Value) -> Result<Map<String, Json>> {
    match convert("the profile", value, DATA_BYTES)? {
        Json::Object(values) => Ok(values),
        _ => Err(Error::invalid("a profile must be a table of named keys, such as { name = \"Ada\" }")),
    }
}

/// A definition or a configuration.
pub fn settings(what: &str, value: Value) -> Result<Json> {
    convert(what, value, SETTINGS_BYTES)
}

fn convert(what: &str, value: Value, limit: usize) -> Result<Json> {
    let mut converter = Converter { room: limit, ancestors: Vec::new() };
    converter.value(value).map_err(|fault| match fault {
        Fault::TooLarge => too_large(what, limit),
        Fault::At(path, reason) => Error::invalid(format!("{what}{path} {reason}")),
    })
}

fn too_large(what: &str, limit: usize) -> Error {
    Error::invalid(format!("{what} is larger than the limit of {limit} bytes as JSON"))
}

enum Fault {
    TooLarge,
    At(String, String),
}

impl Fault {
    fn here(reason: impl Into<String>) -> Fault {
        Fault::At(String::new(), reason.into())
    }

    fn under(self, step: String) -> Fault {
        match self {
            Fault::At(path, reason) => Fault::At(step + &path, reason),
            Fault::TooLarge => self,
        }
    }
}

struct Converter {
    /// What is left of the limit. A value spends no more than its text takes, so a table that holds another many times over
    /// is refused early.
    room: usize,
    ancestors: Vec<usize>,
}

impl Converter {
    fn spend(&mut self, bytes: usize) -> Result<(), Fault> {
        self.room = self.room.checked_sub(bytes).ok_or(Fault::TooLarge)?;
        Ok(())
    }

    fn value(&mut self, value: Value) -> Result<Json, Fault> {
        self.spend(1)?;
        match value {
            Value::Nil | Value::Null => Ok(Json::Null),
            Value::Boolean(flag) => Ok(flag.into()),
            Value::Integer(whole) => Ok(whole.into()),
            Value::LargeInteger(_) => Err(Fault::here(format!("is above {}; store its digits as a string", i64::MAX))),
            Value::Float(float) => Number::from_f64(float)
                .map(Json::Number)
                .ok_or_else(|| Fault::here(format!("is {float}, which JSON cannot hold"))),
            Value::Text(text) => self.text(text, "is").map(Json::String),
            Value::Table(_) => {
                let table = check::table("", value).map_err(|error| Fault::here(error.message.trim_start()))?;
                if self.ancestors.contains(&table.identity()) {
                    return Err(Fault::here("is a cycle: the table contains itself"));
                }
                if self.ancestors.len() == DATA_DEPTH {
                    return Err(Fault::here(format!("is nested deeper than the limit of {DATA_DEPTH} levels")));
                }
                self.ancestors.push(table.identity());
                let converted = self.table(table);
                self.ancestors.pop();
                converted
            }
            Value::Function | Value::Other(_) => {
                Err(Fault::here(format!("is {}, which JSON cannot hold", value.type_name())))
            }
        }
    }

    fn text(&mut self, bytes: &[u8], subject: &str) -> Result<String, Fault> {
        self.spend(bytes.len())?;
        String::from_utf8(bytes.to_vec())
            .map_err(|_| Fault::here(format!("{subject} not UTF-8; encode such bytes as text")))
    }

    fn table(&mut self, table: Table) -> Result<Json, Fault> {
        let (mut named, mut listed, mut fault) = (Map::new(), Vec::new(), None);
        let walked = table.each(|key, item| {
            fault = self.pair(key, item, &mut named, &mut listed).err();
            if fault.is_some() { Err(Error::invalid("")) } else { Ok(()) }
        });
        if let Err(error) = walked {
            return Err(fault.unwrap_or_else(|| Fault::here(error.message)));
        }
        if listed.is_empty() && !matches!(table, Table::List(_)) {
            return Ok(Json::Object(named));
        }
        if !named.is_empty() {
            return Err(Fault::here("has mixed keys: both names and list positions"));
        }
        listed.sort_unstable_by_key(|(place, _)| *place);
        if listed.iter().zip(1..).any(|((place, _), expected)| *place != expected) {
            return Err(Fault::here(
                "has numbers as keys but is not a list from 1 without holes; make the keys strings",
            ));
        }
        Ok(listed.into_iter().map(|(_, item)| item).collect())
    }

    fn pair(
        &mut self,
        key: Value,
        item: Value,
        named: &mut Map<String, Json>,
        listed: &mut Vec<(i64, Json)>,
    ) -> Result<(), Fault> {
        if let Some(place) = check::integer(key) {
            listed.push((place, self.value(item).map_err(|fault| fault.under(format!("[{place}]")))?));
            return Ok(());
        }
        let unusable = || Fault::here(format!("has {} as a key; use names, or a list", key.type_name()));
        let name = self.text(key.as_text().ok_or_else(unusable)?, "has a key that is")?;
        let item = self.value(item).map_err(|fault| fault.under(format!(".{}", quote(&name).trim_matches('"'))))?;
        named.insert(name, item);
        Ok(())
    }
}
