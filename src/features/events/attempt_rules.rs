//! A definition's `max_attempts`: how many writes a player has, and when they come back.

use serde_json::Value;

use crate::board::calendar::{Calendar, Period};
use crate::board::definition::Definition;
use crate::board::selector::{Selector, When};
use crate::error::Result;
use crate::limits::ATTEMPTS;
use crate::settings::Settings;

#[derive(Clone, Debug)]
pub struct Attempts {
    pub most: u64,
    renewal: Option<Calendar>,
}

impl Attempts {
    pub fn parse(given: &Settings, key: &str, period: Option<&Calendar>) -> Result<Option<Attempts>> {
        let Some(table @ Value::Object(_)) = given.get(key) else {
            return Ok(given.integer(key, 1..=ATTEMPTS)?.map(|most| Attempts { most, renewal: None }));
        };
        let settings = Settings::new(table, given.name(key), &["n", "every", "time_zone", "reset_at"])?;
        let most = settings.integer("n", 1..=ATTEMPTS)?.ok_or_else(|| settings.refuse("n", "is missing"))?;
        Ok(Some(Attempts { most, renewal: Some(Calendar::parse_renewal(&settings, period)?) }))
    }

    pub fn to_json(&self) -> Value {
        let Some(renewal) = &self.renewal else { return self.most.into() };
        let mut described = renewal.to_json();
        described["n"] = self.most.into();
        described
    }

    /// Whether what was used under these rules means anything under the others.
    pub fn count_under(old: &Option<Attempts>, new: &Option<Attempts>) -> bool {
        old.as_ref().is_none_or(|old| new.as_ref().is_some_and(|new| old.renewal.is_none() || new.renewal.is_some()))
    }

    /// If they come back, when they last did for this call.
    pub fn renewed_at(&self, selector: &Selector, period: Option<&Period>) -> Result<Option<i64>> {
        let Some(renewal) = &self.renewal else { return Ok(None) };
        let asked = if let When::At(time) = selector.when { time } else { i64::MAX };
        let time = selector.called_at_s.min(asked).min(period.map_or(i64::MAX, |period| period.ends_at - 1));
        Ok(Some(renewal.at(time)?.starts_at.max(0)))
    }
}

impl Definition {
    pub fn renews_attempts(&self) -> bool {
        self.max_attempts.as_ref().is_some_and(|attempts| attempts.renewal.is_some())
    }

    pub fn keeps_attempts_of(&self, old: &Definition) -> bool {
        Attempts::count_under(&old.max_attempts, &self.max_attempts)
    }
}
