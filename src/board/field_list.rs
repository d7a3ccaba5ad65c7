//! Reads a definition's `fields`, and says whether they fit a packed score.

use serde_json::Value;

use super::field::{Demands, Field, Kind, Number, Order};
use crate::error::{Error, Result, quote};
use crate::features::ratings::rating_rules::SumRules;
use crate::limits;
use crate::settings::Settings;

/// The bits of a plain field after the first in a packed score, as in Shield.
pub const SHIELD_BITS: u32 = 16;
const SCORE_BITS: u32 = 53;

pub fn parse_fields(settings: &Settings) -> Result<Option<Vec<Field>>> {
    let listed = settings.list("fields")?.unwrap_or_default();
    if listed.len() > limits::FIELDS {
        return Err(settings.refuse("fields", format!("has {} fields; the limit is {}", listed.len(), limits::FIELDS)));
    }
    let mut fields: Vec<Field> = Vec::new();
    for (index, value) in listed.iter().enumerate() {
        let path = format!("definition.fields[{}]", index + 1);
        let field = parse_field(value, &path)?;
        if !(1..=limits::FIELD_NAME_BYTES).contains(&field.name.len()) || field.name.contains(char::is_control) {
            let limit = limits::FIELD_NAME_BYTES;
            return Err(Error::invalid(format!("{path} needs a name of 1 to {limit} bytes of printable text")));
        }
        if fields.iter().any(|earlier| earlier.name == field.name) {
            return Err(Error::invalid(format!("{path} repeats the name {}", quote(&field.name))));
        }
        fields.push(field);
    }
    Ok((!fields.is_empty()).then_some(fields))
}

fn parse_field(value: &Value, path: &str) -> Result<Field> {
    if let Some(name) = value.as_str() {
        return Ok(Field::plain(name, Order::Descending));
    }
    let settings = Settings::new(
        value,
        path,
        &[
            "name", "order", "dir", "type", "bits", "operator", "min", "max", "required", "rounds", "start", "floor",
            "ceiling", "carry",
        ],
    )?;
    let order = match (settings.word("order")?, settings.word("dir")?) {
        (Some(order), Some(dir)) if order != dir => return Err(settings.refuse("dir", "contradicts order; give one")),
        (order, dir) => order.or(dir).unwrap_or(Order::Descending),
    };
    let declared = match (settings.word("type")?, settings.integer("bits", 1..=63)?) {
        (Some(_), Some(_)) => return Err(settings.refuse("bits", "cannot be combined with type; give one")),
        (kind, bits) => kind.or(bits.map(Kind::Unsigned)),
    };
    let rounds = settings.flag("rounds")?.unwrap_or(false);
    if rounds && declared.is_some_and(|kind| kind != Kind::Number) {
        return Err(settings.refuse("rounds", "is only for type = \"number\""));
    }
    let demands = Demands {
        min: Number::read(&settings, "min")?,
        max: Number::read(&settings, "max")?,
        is_required: settings.flag("required")?.unwrap_or(false),
    };
    if demands.min.zip(demands.max).is_some_and(|(min, max)| min.compare(max).is_gt()) {
        return Err(settings.refuse("max", "must not be less than min"));
    }
    let declared = declared.or(rounds.then_some(Kind::Number));
    Ok(Field {
        declared,
        operator: settings.word("operator")?,
        rounds,
        demands,
        sum: SumRules::parse(&settings)?,
        ..Field::plain(settings.required_text("name")?, order)
    })
}

/// What each field holds in a packed score, if together they fit a double exactly.
pub fn packed_kinds(fields: &[Field]) -> Option<Vec<Kind>> {
    let (first, later) = fields.split_first()?;
    let later_bits = later.iter().map(|field| match field.declared {
        None => Some(SHIELD_BITS),
        Some(Kind::Unsigned(bits)) => Some(bits),
        Some(_) => None,
    });
    let later_bits: Vec<u32> = later_bits.collect::<Option<_>>()?;
    let rest = SCORE_BITS.checked_sub(later_bits.iter().sum())?;
    let first = match first.declared {
        None | Some(Kind::Number) if later.is_empty() => Kind::Number,
        // A plain field is never narrower than Shield's.
        None if rest >= SHIELD_BITS => Kind::Signed(rest),
        Some(Kind::Unsigned(bits)) if bits <= rest => Kind::Unsigned(bits),
        _ => return None,
    };
    Some([first].into_iter().chain(later_bits.into_iter().map(Kind::Unsigned)).collect())
}
