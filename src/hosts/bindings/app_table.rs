//! Takes what concerns this package out of a table shaped like Shield's `app.yaml`. The rest may hold anything,
//! functions too.

use serde_json::{Map, Value as Json, json};

use leaderboard::api::value::{Table, Value};
use leaderboard::api::{check, json};
use leaderboard::client::{app_file, redis_driver};
use leaderboard::error::{Error, Result};

pub fn read(document: Table) -> Result<Json> {
    let [plugins] = document.get(["plugins"])?;
    if plugins.is_absent() {
        return Err(Error::invalid(
            "the configuration has no plugins.instances; \
             for one server's settings, pass them to shield.leaderboard.redis itself",
        ));
    }
    let [listed, bindings] = check::table("plugins", plugins)?.get(["instances", "bindings"])?;
    let mut instances = Vec::new();
    if !listed.is_absent() {
        instances = check::list("plugins.instances", listed, |place, one| {
            instance(&format!("plugins.instances[{place}]"), one)
        })?;
    }
    let bindings = select("plugins.bindings", bindings, |_, id| id.as_text().is_some())?;
    Ok(json!({ "plugins": { "instances": instances, "bindings": bindings } }))
}

fn instance(path: &str, instance: Value) -> Result<Json> {
    let names = select(path, instance, |key, name| ["id", "package"].contains(&key) && name.as_text().is_some())?;
    if names["package"] == app_file::PACKAGE {
        return json::settings(path, instance);
    }
    if names["package"] != redis_driver::PACKAGE {
        return Ok(names);
    }
    let [config] = check::table(path, instance)?.get(["config"])?;
    let mut driver = select(path, instance, |key, _| key == "id" || key == "package" || redis_driver::is_read(key))?;
    driver["config"] = select(&format!("{path}.config"), config, |key, _| redis_driver::is_read(key))?;
    Ok(driver)
}

/// The named entries of a table that `is_wanted` picks. Null if there is no table.
fn select(path: &str, table: Value, is_wanted: impl Fn(&str, Value) -> bool) -> Result<Json> {
    if table.is_absent() {
        return Ok(Json::Null);
    }
    let mut selected = Map::new();
    check::table(path, table)?.each(|key, item| {
        let key = key.as_text().ok_or_else(|| check::wrong(&format!("each key of {path}"), "a name", key))?;
        let key = String::from_utf8_lossy(key).into_owned();
        if is_wanted(&key, item) {
            let item = json::settings(&format!("{path}.{key}"), item)?;
            selected.insert(key, item);
        }
        Ok(())
    })?;
    Ok(selected.into())
}
