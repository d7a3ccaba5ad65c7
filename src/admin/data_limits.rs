//! The limits of `data`, for what comes from a file.

use serde_json::Value;

use crate::board::name::check_length;
use crate::error::{Error, Result};
use crate::limits;

pub fn checked_json(what: &str, text: &str) -> Result<Vec<u8>> {
    checked_data(what, &serde_json::from_str(text).map_err(|cause| Error::invalid(format!("{what}: {cause}")))?)
}

/// Holds it to the limits of `data`, and gives it as it is stored.
pub fn checked_data(what: &str, data: &Value) -> Result<Vec<u8>> {
    fn depth(value: &Value) -> usize {
        match value {
            Value::Array(items) => 1 + items.iter().map(depth).max().unwrap_or(0),
            Value::Object(map) => 1 + map.values().map(depth).max().unwrap_or(0),
            _ => 0,
        }
    }
    if depth(data) > limits::DATA_DEPTH {
        return Err(Error::invalid(format!("{what} is nested deeper than {} levels", limits::DATA_DEPTH)));
    }
    let text = serde_json::to_vec(data).expect("a JSON value always has a text");
    check_length(what, &text, limits::DATA_BYTES).map(|()| text)
}
