//! A definition's `teams`: each scope is a team, and the teams are ranked by their members' first field.

use serde_json::{Value, json};

use crate::board::field::{Field, Number};
use crate::error::{Code, Error, Result, quote};
use crate::limits;
use crate::settings::Settings;

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Teams {
    /// How many of a team's best members count. `None` for all.
    pub top: Option<u64>,
}

impl Teams {
    pub fn parse(value: &Value) -> Result<Option<Teams>> {
        if let Value::Bool(is_wanted) = value {
            return Ok(is_wanted.then_some(Teams { top: None }));
        }
        let settings = Settings::new(value, "definition.teams", &["top"])?;
        Ok(Some(Teams { top: settings.integer("top", 1..=limits::TEAM_TOP)? }))
    }

    pub fn to_json(self) -> Value {
        self.top.map_or(true.into(), |top| json!({ "top": top }))
    }
}

/// A team's scope is an id in the teams' ranking.
pub fn check_scope(scope: &[u8]) -> Result<()> {
    match scope.len() {
        0 => Err(Error::invalid("on a board with teams, each entry needs its team as the scope")),
        1..=limits::ID_BYTES => Ok(()),
        length => Err(Error::invalid(format!("a team's scope has at most {} bytes, not {length}", limits::ID_BYTES))),
    }
}

/// Checks a member's first field, or an amount to add to it.
pub fn check_points(field: &Field, points: Number, is_amount: bool) -> Result<()> {
    match points {
        Number::Int(whole) if whole >= 0 || is_amount => Ok(()),
        _ => Err(not_points(field, points)),
    }
}

pub fn not_points(field: &Field, value: impl std::fmt::Display) -> Error {
    let (name, max) = (quote(&field.name), i64::MAX);
    Code::OutOfRange
        .error(format!("{value} does not fit field {name}: a team's members have whole numbers from 0 to {max}"))
}

pub fn sum_overflows(scope: &[u8]) -> Error {
    Code::OutOfRange.error(format!(
        "the members of team {}, hidden ones too, would sum to over {}",
        quote(scope),
        i64::MAX
    ))
}
