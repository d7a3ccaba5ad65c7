//! A definition's `max_attempts`: how many writes a player has, and when they come back.

use serde_json::Value;

use crate::board::calendar::Calendar;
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

    pub fn come_back(&self) -> bool {
        self.renewal.is_some()
    }

    /// If they come back, when they last did at this time.
    pub fn renewed_at(&self, time: i64) -> Result<Option<i64>> {
        self.renewal.as_ref().map(|renewal| Ok(renewal.at(time)?.starts_at.max(0))).transpose()
    }
}
