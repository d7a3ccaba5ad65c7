//! A board's name.

use std::sync::Arc;

use crate::error::{Error, Result};
use crate::limits;

/// What the library's own keys start with.
pub const PREFIX: &str = "__slb:";

/// A board's name, already checked.
#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Name(Arc<[u8]>);

impl Name {
    pub fn new(name: &[u8]) -> Result<Name> {
        check_length("a board name", name, limits::NAME_BYTES)?;
        if name.starts_with(PREFIX.as_bytes()) {
            return Err(Error::invalid(format!(
                "a board name cannot start with {PREFIX:?}, which the library's keys use"
            )));
        }
        Ok(Name(name.into()))
    }
}

impl AsRef<[u8]> for Name {
    fn as_ref(&self) -> &[u8] {
        &self.0
    }
}

pub fn check_length(what: &str, text: &[u8], limit: usize) -> Result<()> {
    if (1..=limit).contains(&text.len()) {
        return Ok(());
    }
    Err(Error::invalid(format!("{what} must be 1 to {limit} bytes long, not {}", text.len())))
}
