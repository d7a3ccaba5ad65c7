//! Checks single arguments. `what` names the argument in an error.

use std::ops::RangeInclusive;
use std::path::PathBuf;
use std::time::Duration;

use smallvec::SmallVec;

use super::value::{Table, Value};
use crate::board::calendar::LATEST_TIME_S;
use crate::board::field::{Given, Number};
use crate::board::name::check_length;
use crate::board::realm::Realm;
use crate::board::values::Named;
use crate::error::{Code, Error, Result, quote, unknown};
use crate::features::snapshots::snapshot_rules::SnapshotChoice;
use crate::limits::{self, EXACT};
use crate::settings::Word;
use crate::system;

pub fn wrong(what: &str, expected: &str, value: Value) -> Error {
    let found = number(value).map_or_else(|| value.type_name().to_owned(), |given| given.number().to_string());
    Error::invalid(format!("{what} must be {expected}, not {found}"))
}

pub fn number(value: Value) -> Option<Given> {
    match value {
        Value::Integer(whole) => Some(Given::Int(whole)),
        Value::Float(float) => Some(Given::Float(float)),
        _ => None,
    }
}

/// A number that is known to be exactly this integer.
pub fn integer(value: Value) -> Option<i64> {
    match number(value)? {
        Given::Float(float) => (float.fract() == 0.0 && float.abs() <= EXACT as f64).then_some(float as i64),
        whole => Some(whole.number().as_i64()),
    }
}

pub fn whole(what: &str, value: Value, range: RangeInclusive<u64>) -> Result<u64> {
    let found = integer(value).and_then(|whole| u64::try_from(whole).ok()).filter(|whole| range.contains(whole));
    found.ok_or_else(|| wrong(what, &format!("a whole number from {} to {}", range.start(), range.end()), value))
}

/// How many entries a call asks for.
pub fn how_many(what: &str, value: Value) -> Result<usize> {
    whole(what, value, 1..=limits::ROWS as u64).map(|count| count as usize)
}

pub fn within(what: &str, value: Value, unit: &str, most: f64) -> Result<f64> {
    let found = number(value).map(|given| given.number().as_f64()).filter(|found| (0.0..=most).contains(found));
    found.ok_or_else(|| wrong(what, &format!("{unit} from 0 to {most}"), value))
}

pub fn unix_time(what: &str, value: Value) -> Result<f64> {
    within(what, value, "a Unix time in seconds", LATEST_TIME_S as f64)
}

pub fn flag(what: &str, value: Value) -> Result<bool> {
    if let Value::Boolean(flag) = value { Ok(flag) } else { Err(wrong(what, "true or false", value)) }
}

pub fn word<W: Word>(what: &str, value: Value) -> Result<W> {
    W::parse(what, string(what, value)?)
}

/// The Lua layer calls the function; the core only needs to know that there is one.
pub fn function(what: &str, value: Value) -> Result<()> {
    if let Value::Function = value { Ok(()) } else { Err(wrong(what, "a function", value)) }
}

/// Whether this option has a function.
pub fn has_function(what: &str, option: Option<Value>) -> Result<bool> {
    Ok(optional(option, |callback| function(what, callback))?.is_some())
}

pub fn string<'a>(what: &str, value: Value<'a>) -> Result<&'a [u8]> {
    value.as_text().ok_or_else(|| wrong(what, "a string", value))
}

pub fn text(what: &str, value: Value, limit: usize) -> Result<Vec<u8>> {
    let bytes = string(what, value)?;
    check_length(what, bytes, limit).map(|()| bytes.to_vec())
}

pub fn path(what: &str, value: Value) -> Result<PathBuf> {
    const LONGEST: usize = 4096;
    system::path_from_bytes(text(what, value, LONGEST)?).ok_or_else(|| Error::invalid(format!("{what} must be UTF-8")))
}

/// A string, or an integer that stands for its digits.
pub fn id(what: &str, value: Value, limit: usize) -> Result<Vec<u8>> {
    match (value, integer(value)) {
        (Value::Text(_), _) => text(what, value, limit),
        (Value::LargeInteger(whole), _) => Ok(whole.to_string().into_bytes()),
        (_, Some(whole)) => Ok(whole.to_string().into_bytes()),
        (_, None) => {
            // Turning a float into a string now would name another player.
            let expected = "a string or an exactly held integer (keep one beyond 2^53 as a string from the start)";
            Err(wrong(what, expected, value))
        }
    }
}

pub fn player(value: Value) -> Result<Vec<u8>> {
    id("player_id", value, limits::ID_BYTES)
}

pub fn players(what: &str, value: Value) -> Result<Vec<Vec<u8>>> {
    list(what, value, |at, id| player(id).map_err(|error| error.at(format!("{what}[{at}]"))))
}

/// A field's value. `what` is called only to describe a wrong one.
pub fn given(value: Value, what: impl Fn() -> String) -> Result<Given> {
    match value {
        Value::Boolean(flag) => Ok(Given::Int(flag.into())),
        Value::Text(text) => {
            let digits = text.strip_prefix(b"-").unwrap_or(text);
            if digits.is_empty() || !digits.iter().all(u8::is_ascii_digit) {
                return Err(Error::invalid(format!("{} must be a number, not the string {}", what(), quote(text))));
            }
            let digits = String::from_utf8_lossy(text);
            digits.parse().map(Given::Digits).map_err(|_| exceeds_int64(&quote(text), &what()))
        }
        Value::LargeInteger(whole) => Err(exceeds_int64(&whole.to_string(), &what())),
        _ => number(value).ok_or_else(|| wrong(&what(), "a number or a boolean", value)),
    }
}

fn exceeds_int64(shown: &str, what: &str) -> Error {
    let (min, max) = (i64::MIN, i64::MAX);
    Code::OutOfRange.error(format!("{shown} does not fit {what}: even an int64 holds only {min} to {max}"))
}

pub fn bound(what: &str, value: Value) -> Result<Number> {
    let bound = given(value, || what.to_owned())?.number();
    if bound.as_f64().is_nan() { Err(wrong(what, "a number", value)) } else { Ok(bound) }
}

pub fn table<'a>(what: &str, value: Value<'a>) -> Result<Table<'a>> {
    let table = value.as_table().ok_or_else(|| wrong(what, "a table", value))?;
    // Read raw, a read-only wrapper would look empty, and its score would be written as 0.
    if let Some(metatable) = table.metatable_if_empty()?
        && metatable.get(["__index", "__pairs"])?.iter().any(|method| !matches!(method, Value::Nil))
    {
        return Err(Error::invalid(format!("{what} gets its contents from a metatable; pass a plain table")));
    }
    Ok(table)
}

/// A list of at most `limits::ROWS` items, with no holes and no other keys.
pub fn list<T>(what: &str, value: Value, mut read: impl FnMut(usize, Value) -> Result<T>) -> Result<Vec<T>> {
    let table = table(what, value)?;
    let length = table.length();
    if length > limits::ROWS {
        return Err(Error::invalid(format!("{what} has {length} items; the limit is {} in one call", limits::ROWS)));
    }
    let not_a_list = || Error::invalid(format!("{what} must be a list, with no holes and no named keys"));
    let (mut places, mut items) = (Vec::with_capacity(length), Vec::with_capacity(length));
    table.each(|key, item| {
        let place = integer(key).filter(|&place| (1..=length as i64).contains(&place)).ok_or_else(not_a_list)? as usize;
        places.push(place);
        items.push(read(place, item)?);
        Ok(())
    })?;
    if items.len() != length {
        return Err(not_a_list());
    }
    if places.is_sorted() {
        return Ok(items);
    }
    let mut placed: Vec<(usize, T)> = places.into_iter().zip(items).collect();
    placed.sort_unstable_by_key(|(place, _)| *place);
    Ok(placed.into_iter().map(|(_, item)| item).collect())
}

/// The values of a table's keys, in the order of `names`. Any other key is refused, and a null is left out.
pub fn record<'a, const N: usize>(what: &str, value: Value<'a>, names: [&str; N]) -> Result<[Option<Value<'a>>; N]> {
    let values: [Value; N] = table(what, value)?.pick(|key| {
        let key = key.as_text().ok_or_else(|| wrong(&format!("each key of {what}"), "a name", key))?;
        let place = names.iter().position(|name| name.as_bytes() == key);
        place.map(Some).ok_or_else(|| unknown(&format!("key of {what}:"), key, names))
    })?;
    Ok(values.map(Value::present))
}

/// A `record` that may be left out.
pub fn options<'a, const N: usize>(value: Value<'a>, names: [&str; N]) -> Result<[Option<Value<'a>>; N]> {
    if value.is_absent() { Ok([None; N]) } else { record("options", value, names) }
}

pub fn optional<'a, T>(value: Option<Value<'a>>, read: impl FnOnce(Value<'a>) -> Result<T>) -> Result<Option<T>> {
    value.map(read).transpose()
}

/// Whether the options, which may have nothing else, have an `on_progress`.
pub fn reports_progress(chosen: Value) -> Result<bool> {
    let [on_progress] = options(chosen, ["on_progress"])?;
    has_function("on_progress", on_progress)
}

/// The realm of this name within `outer`. A server's number will do.
pub fn realm(outer: &Realm, name: Value) -> Result<Realm> {
    outer.inner(&id("a realm's name", name, limits::NAME_BYTES)?)
}

pub fn snapshot_choice(what: &str, value: Value) -> Result<SnapshotChoice> {
    if value.as_text().is_none() && integer(value).is_none() {
        return Err(wrong(what, "\"latest\" or an id such as \"2026-12-26\"", value));
    }
    SnapshotChoice::parse(what, id(what, value, limits::ID_BYTES)?)
}

pub fn fields(value: Value) -> Result<Named> {
    let mut named = Named::new();
    table("fields", value)?.each(|key, item| {
        let name = key.as_text().ok_or_else(|| wrong("each key of fields", "a field's name", key))?;
        if named.len() == limits::FIELDS {
            return Err(Error::invalid(format!("fields has more than the limit of {} fields", limits::FIELDS)));
        }
        if item.as_table().is_some() && name == b"data" {
            return Err(Error::invalid("data goes beside the fields, not among them: in the options, or in the row"));
        }
        // One byte more than any field's name is enough to match none.
        let name = &name[..name.len().min(limits::FIELD_NAME_BYTES + 1)];
        named.push((SmallVec::from_slice(name), given(item, || format!("field {}", quote(name)))?));
        Ok(())
    })?;
    Ok(named)
}

pub fn timeout(milliseconds: Value) -> Result<Option<Duration>> {
    let longest = limits::YEAR_S as f64 * 1000.0;
    let milliseconds = optional(milliseconds.present(), |given| within("timeout_ms", given, "milliseconds", longest))?;
    Ok(milliseconds.map(|milliseconds| Duration::from_secs_f64(milliseconds / 1000.0)))
}
