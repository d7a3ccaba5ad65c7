//! A definition's `snapshots`: when they are taken, and how many are kept.

use serde_json::{Value, json};

use crate::board::calendar::Calendar;
use crate::error::{Error, Result, quote};
use crate::limits;
use crate::settings::Settings;

const DEFAULT_KEEP: usize = 7;
/// The keys that mean something only beside `every`.
const SCHEDULE_KEYS: [&str; 3] = ["at", "time_zone", "week_start"];

#[derive(Clone, Debug)]
pub struct SnapshotRules {
    pub schedule: Option<Calendar>,
    pub pay: bool,
    pub keep: usize,
    pub top: Option<u64>,
}

impl SnapshotRules {
    pub fn parse(value: &Value) -> Result<Option<SnapshotRules>> {
        if let Value::Bool(is_wanted) = value {
            return Ok(is_wanted.then_some(SnapshotRules {
                schedule: None,
                pay: false,
                keep: DEFAULT_KEEP,
                top: None,
            }));
        }
        let keys = ["every", "at", "time_zone", "week_start", "pay", "keep", "top"];
        let settings = Settings::new(value, "definition.snapshots", &keys)?;
        let rules = SnapshotRules {
            schedule: Calendar::parse_schedule(&settings)?,
            pay: settings.flag("pay")?.unwrap_or(false),
            keep: settings.integer("keep", 0..=limits::KEPT_SNAPSHOTS)?.unwrap_or(DEFAULT_KEEP),
            top: settings.integer("top", 1..=u32::MAX.into())?,
        };
        if rules.schedule.is_none() {
            let needs_schedule = SCHEDULE_KEYS.into_iter().find(|key| settings.get(key).is_some());
            if let Some(key) = needs_schedule.or(rules.pay.then_some("pay")) {
                return Err(settings.refuse(key, "is for scheduled snapshots; also set every, such as \"day\""));
            }
        }
        Ok(Some(rules))
    }

    pub fn to_json(&self) -> Value {
        let mut described = self.schedule.as_ref().map_or_else(|| json!({}), Calendar::to_json);
        if let Some(at) = described.as_object_mut().and_then(|keys| keys.remove("reset_at")) {
            described["at"] = at;
        }
        described["pay"] = self.pay.into();
        described["keep"] = self.keep.into();
        if let Some(top) = self.top {
            described["top"] = top.into();
        }
        described
    }

    /// The schedule's own spelling of the id, if it is one of its ids.
    pub fn scheduled_id(&self, id: &str) -> Option<String> {
        self.schedule.as_ref()?.named(id).ok().map(|period| period.id)
    }

    /// The scheduled moments on either side of a time, in milliseconds. The first may be that time.
    pub fn moments_around(&self, time_ms: i64) -> Option<(i64, i64)> {
        let period = self.schedule.as_ref()?.at(time_ms.div_euclid(1000)).ok()?;
        Some((period.starts_at * 1000, period.ends_at * 1000))
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum SnapshotChoice {
    Latest,
    Id(String),
}

impl SnapshotChoice {
    pub fn parse(what: &str, text: Vec<u8>) -> Result<SnapshotChoice> {
        match String::from_utf8(text) {
            Ok(id) if id.eq_ignore_ascii_case("latest") => Ok(SnapshotChoice::Latest),
            Ok(id) => Ok(SnapshotChoice::Id(id)),
            Err(other) => Err(Error::invalid(format!("{what} must be UTF-8 text, not {}", quote(other.as_bytes())))),
        }
    }
}
