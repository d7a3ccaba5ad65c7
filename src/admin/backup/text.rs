//! Any bytes as JSON.

use serde::{Deserialize, Serialize};

use crate::board::name::check_length;
use crate::error::{Error, Result};

/// JSON strings hold only Unicode, and ids may be any bytes.
#[derive(Serialize, Deserialize)]
#[serde(untagged, expecting = "expected a string, or {\"hex\": digits}")]
pub enum Text {
    Plain(String),
    Hex { hex: String },
}

impl Text {
    pub fn new(bytes: Vec<u8>) -> Text {
        String::from_utf8(bytes).map_or_else(|other| Text::Hex { hex: hex::encode(other.as_bytes()) }, Text::Plain)
    }

    pub fn decode(self, what: &str) -> Result<Vec<u8>> {
        match self {
            Text::Plain(text) => Ok(text.into_bytes()),
            Text::Hex { hex } => hex::decode(hex).map_err(|cause| Error::invalid(format!("{what}: {cause}"))),
        }
    }

    pub fn into_bytes(self, what: &str, limit: usize) -> Result<Vec<u8>> {
        let bytes = self.decode(what)?;
        check_length(what, &bytes, limit).map(|()| bytes)
    }
}
