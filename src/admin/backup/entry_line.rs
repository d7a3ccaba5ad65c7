//! An entry in a backup file. Each attachment is a key beside `fields`, named as it is in Redis.

use std::collections::BTreeMap;
use std::fmt;

use serde::de::{self, MapAccess, Visitor};
use serde::ser::SerializeMap;
use serde::{Deserialize, Deserializer, Serialize, Serializer};
use serde_json::value::RawValue;
use serde_json::{Value, json};
use smallvec::SmallVec;

use super::text::Text;
use crate::admin::copy::stored::Stored;
use crate::admin::data_limits::checked_json;
use crate::board::definition::{Definition, Tiebreak};
use crate::board::field::{Given, Kind, Number};
use crate::board::values::accepted;
use crate::error::{Error, Result, quote};
use crate::features::leagues::league_rules::GroupResult;
use crate::limits::{self, EXACT};
use crate::store::schema::{Part, Role};

pub struct EntryLine {
    player_id: Text,
    fields: Fields,
    stamp: Option<u64>,
    attachments: Vec<(&'static Part, Box<RawValue>)>,
}

/// A JSON object. A map for each of a million entries would be slow to make.
struct Fields(SmallVec<[(String, Value); 2]>);

impl Serialize for Fields {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_map(self.0.iter().map(|(name, value)| (name, value)))
    }
}

impl EntryLine {
    pub fn new(definition: &Definition, stored: Stored) -> Result<EntryLine> {
        let fields = definition.fields.iter().zip(stored.values).map(|(field, value)| {
            let value = match value {
                Number::Int(whole) if whole.unsigned_abs() <= EXACT as u64 => json!(whole),
                // Most JSON tools would round it.
                Number::Int(whole) if field.kind != Kind::Number => json!(whole.to_string()),
                _ => json!(value.as_f64()),
            };
            (field.name.clone(), value)
        });
        let mut attachments = Vec::new();
        for (part, text) in stored.attachments {
            let damaged =
                |_| Error::damaged(format!("the {} of player {} is not JSON", part.name, quote(&stored.player)));
            attachments.push((part, serde_json::from_slice(&text).map_err(damaged)?));
        }
        Ok(EntryLine {
            fields: Fields(fields.collect()),
            stamp: stored.stamp,
            attachments,
            player_id: Text::new(stored.player),
        })
    }

    /// Holds the entry to the same limits as a write.
    pub fn into_stored(self, definition: &Definition) -> Result<Stored> {
        let named = self.fields.0.iter().map(|(name, value)| {
            let given = match value {
                Value::String(digits) => digits.parse().ok().map(Given::Digits),
                Value::Number(number) if number.is_f64() => number.as_f64().map(Given::Float),
                _ => value.as_i64().map(Given::Int),
            };
            Ok((
                name.as_bytes().into(),
                given.ok_or_else(|| Error::invalid(format!("field {} is not a number", quote(name))))?,
            ))
        });
        let values = accepted(definition, &named.collect::<Result<_>>()?)?;
        if !definition.format.has_scores() && !(1.0..=EXACT as f64 / 2.0).contains(&values[0].as_f64()) {
            return Err(Error::invalid("place is not one that a ladder gives out"));
        }
        // A backup in format 1 may give an entry of another board a stamp that means nothing.
        let stamp = self.stamp.filter(|_| definition.tiebreak != Tiebreak::PlayerId);
        if stamp.is_some_and(|stamp| !(1..EXACT as u64).contains(&stamp)) {
            return Err(Error::invalid("stamp is not a time in microseconds"));
        }
        for (part, json) in &self.attachments {
            if *part == Part::RESULT
                && (!definition.format.seats_players() || GroupResult::parse(json.get().as_bytes()).is_err())
            {
                return Err(Error::invalid("result is for a league's entries, as [rank, zone]"));
            }
        }
        let checked = |(part, json): (&'static Part, Box<RawValue>)| Ok((part, checked_json(part.name, json.get())?));
        Ok(Stored {
            player: self.player_id.into_bytes("player_id", limits::ID_BYTES)?,
            values,
            stamp,
            attachments: self.attachments.into_iter().map(checked).collect::<Result<_>>()?,
        })
    }
}

impl Serialize for EntryLine {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let mut map = serializer.serialize_map(None)?;
        map.serialize_entry("player_id", &self.player_id)?;
        map.serialize_entry("fields", &self.fields)?;
        if let Some(stamp) = self.stamp {
            map.serialize_entry("stamp", &stamp)?;
        }
        for (part, json) in &self.attachments {
            map.serialize_entry(part.name, json)?;
        }
        map.end()
    }
}

// By hand, since serde cannot flatten raw JSON.
impl<'de> Deserialize<'de> for EntryLine {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<EntryLine, D::Error> {
        deserializer.deserialize_map(EntryVisitor)
    }
}

struct EntryVisitor;

impl<'de> Visitor<'de> for EntryVisitor {
    type Value = EntryLine;

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("an entry")
    }

    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<EntryLine, A::Error> {
        let (mut player_id, mut fields, mut stamp, mut attachments) = (None, None, None, Vec::new());
        let mut seen = Vec::new();
        while let Some(key) = map.next_key::<String>()? {
            if seen.contains(&key) {
                return Err(de::Error::custom(format!("duplicate field `{key}`")));
            }
            let parts = || Part::all().filter(|part| part.role == Role::Attachment);
            match (key.as_str(), parts().find(|part| part.name == key)) {
                ("player_id", _) => player_id = Some(map.next_value()?),
                ("fields", _) => fields = Some(Fields(map.next_value::<BTreeMap<_, _>>()?.into_iter().collect())),
                ("stamp", _) => stamp = map.next_value()?,
                (_, Some(part)) => attachments.extend(map.next_value::<Option<_>>()?.map(|json| (part, json))),
                (_, None) => {
                    let known = ["player_id", "fields", "stamp"].into_iter().chain(parts().map(|part| part.name));
                    let known = known.collect::<Vec<_>>().join("`, `");
                    return Err(de::Error::custom(format!("unknown field `{key}`, expected one of `{known}`")));
                }
            }
            seen.push(key);
        }
        let player_id = player_id.ok_or_else(|| de::Error::missing_field("player_id"))?;
        Ok(EntryLine {
            player_id,
            fields: fields.ok_or_else(|| de::Error::missing_field("fields"))?,
            stamp,
            attachments,
        })
    }
}
