//! Arguments from JSON, and results as JSON, in the shapes that Lua has.

use bumpalo::Bump;
use leaderboard::admin::backup::text::Text;
use leaderboard::api::method::Method;
use leaderboard::api::table::METHODS;
use leaderboard::api::value::Value;
use leaderboard::board::field::{Field, Number};
use leaderboard::error::{Error, Result};
use leaderboard::exec::response::{Entry, Response};
use serde_json::{Map, Value as Json, json};

/// The arguments and keys that hold the game's own values. Elsewhere `{"hex": ...}` stands for bytes.
const GAMES_OWN: [&str; 3] = ["data", "values", "fields"];

pub fn arguments<'a>(room: &'a Bump, method: &Method, given: &'a [Json]) -> Vec<Value<'a>> {
    let names = method.arguments.iter().copied().chain(std::iter::repeat(""));
    names.zip(given).map(|(name, one)| argument(room, name, one)).collect()
}

/// `name` is the argument's in the table of methods, or the key's.
fn argument<'a>(room: &'a Bump, name: &str, given: &'a Json) -> Value<'a> {
    let is_games_own = GAMES_OWN.contains(&name);
    match given {
        Json::Null => Value::Null,
        Json::Bool(flag) => Value::Boolean(*flag),
        Json::Number(number) => (number.as_i64().map(Value::Integer).or(number.as_u64().map(Value::LargeInteger)))
            .unwrap_or(Value::Float(number.as_f64().unwrap_or(f64::NAN))),
        Json::String(text) => Value::text(text),
        Json::Array(items) => {
            let items = match METHODS.iter().find(|method| name == "calls" && given[0] == method.name) {
                Some(method) => [vec![Value::text(method.name)], arguments(room, method, &items[1..])].concat(),
                None => items.iter().map(|item| argument(room, name, item)).collect(),
            };
            Value::list(room.alloc_slice_copy(&items))
        }
        Json::Object(keys) => {
            let bytes = || serde_json::from_value::<Text>(given.clone()).ok()?.decode("").ok();
            if let Some(bytes) = (keys.len() == 1 && keys.contains_key("hex") && !is_games_own).then(bytes).flatten() {
                return Value::Text(room.alloc_slice_copy(&bytes));
            }
            let pair = |(key, item): (&'a String, _)| {
                (Value::text(key), argument(room, if is_games_own { name } else { key }, item))
            };
            Value::pairs(room.alloc_slice_fill_iter(keys.iter().map(pair)))
        }
    }
}

/// A list of all that the method returns.
pub fn outcome(outcome: Result<Response>) -> Json {
    match outcome {
        Ok(Response::Done) => json!([true]),
        Ok(Response::Two(both)) => [true.into()].into_iter().chain(both.map(plain)).collect(),
        Ok(response) => Json::Array(vec![true.into(), plain(response)]),
        Err(failure) => json!([false, error(&failure)]),
    }
}

fn error(error: &Error) -> Json {
    let Error { code, message, retryable, maybe_applied, .. } = error;
    let mut shown =
        json!({ "code": code.as_str(), "message": message, "retryable": retryable, "maybe_applied": maybe_applied });
    if let Some(rows) = &error.rows {
        (shown["rows"], shown["maybe_applied_rows"]) = (json!(rows.to_send_again), json!(rows.maybe_applied));
    }
    shown
}

pub fn plain(response: Response) -> Json {
    match response {
        Response::Done | Response::Nil => Json::Null,
        Response::Bool(flag) => flag.into(),
        Response::Integer(whole) => whole.into(),
        Response::Float(float) => float.into(),
        Response::Word(word) => word.into(),
        Response::Text(bytes) => text(&bytes),
        Response::Json(json) => json,
        Response::List(items) => items.into_iter().map(plain).collect(),
        Response::Record(keys) => record(keys).into(),
        Response::Fields(names, values) => fields(&names, &values),
        Response::ByField(names, values) => {
            names.iter().zip(values).map(|(field, value)| (&field.name[..], plain(value))).collect()
        }
        Response::ByRow(words) => words.into_iter().map(|(row, word)| (row.to_string(), word)).collect(),
        Response::Two(both) => plain(both[0].clone()),
        Response::Entry(names, one) => entry(&names, &one),
        Response::Entries(entries) => entries.as_slice().iter().map(|one| entry(&entries.fields, one)).collect(),
        Response::Outcomes(outcomes) => outcomes.into_iter().map(outcome).collect(),
    }
}

pub fn entry(names: &[Field], entry: &Entry) -> Json {
    let own = [
        ("player_id", Some(Response::text(&entry.player[..]))),
        ("rank", (entry.rank > 0).then(|| Response::count(entry.rank))),
        ("fields", Some(Response::Json(fields(names, &entry.values)))),
        ("reached_at", entry.reached_at.map(Response::Integer)),
        ("data", entry.data.clone().map(Response::Json)),
    ];
    record(own.map(|(key, value)| (key, value.into())).into_iter().chain(entry.extra.iter().cloned())).into()
}

pub fn text(bytes: &[u8]) -> Json {
    json!(Text::new(bytes.to_vec()))
}

fn record(keys: impl IntoIterator<Item = (&'static str, Response)>) -> Map<String, Json> {
    keys.into_iter().map(|(key, value)| (key.into(), plain(value))).filter(|(_, value)| !value.is_null()).collect()
}

fn fields(names: &[Field], values: &[Number]) -> Json {
    names.iter().zip(values).map(|(field, value)| (&field.name[..], value.to_json())).collect()
}
