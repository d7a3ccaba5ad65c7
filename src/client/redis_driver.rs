//! Shield's `redis.driver` package, which an instance may name as its way to Redis in place of an address.

use serde_json::{Map, Value};

use super::config::Config;
use crate::error::Result;
use crate::settings::Settings;

pub const PACKAGE: &str = "redis.driver";

/// The driver's settings that mean the same here.
pub const SHARED_KEYS: [&str; 7] =
    ["host", "port", "password", "db", "pool_size", "connect_timeout_ms", "command_timeout_ms"];

/// Whether `merge` looks at this setting of the driver's.
pub fn is_read(key: &str) -> bool {
    SHARED_KEYS.contains(&key) || key == "mode" || key == "tls"
}

/// Whether an instance's `config` says where Redis is. Then its driver has no say.
pub fn has_own_address(config: &Value) -> bool {
    ["host", "port", "url", "cluster", "sentinel"].into_iter().any(|key| !config[key].is_null())
}

/// The instance's own settings, with the driver's for those that it lacks.
pub fn merge(own: &Settings, driver: &Settings) -> Result<Value> {
    // The driver accepts these and then ignores them, so they do not tell which Redis is meant.
    const ADVICE: &str = "is not taken from a redis.driver; give the leaderboard instance its own address";
    if driver.text("mode")?.is_some_and(|mode| mode != "single") {
        return Err(driver.refuse("mode", ADVICE));
    }
    if driver.get("tls").is_some_and(|tls| *tls != false && tls["enabled"] != false) {
        return Err(driver.refuse("tls", ADVICE));
    }
    own.refuse_empty_values(Config::KEYS)?;
    driver.refuse_empty_values(&SHARED_KEYS)?;
    let mut merged = Map::new();
    for key in SHARED_KEYS {
        merged.extend(driver.get(key).map(|value| (key.to_owned(), value.clone())));
    }
    // Checked alone first, so that an error names the driver's section.
    Config::parse(&merged.clone().into(), driver.path())?;
    for key in own.keys() {
        merged.extend(own.get(key).map(|value| (key.to_owned(), value.clone())));
    }
    Ok(merged.into())
}
