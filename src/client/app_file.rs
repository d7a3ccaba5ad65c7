//! Finds this package's instances and bindings in a document shaped like Shield's `app.yaml`.

use std::collections::HashMap;
use std::io::Read;
use std::path::Path;

use serde_json::{Value, json};

use super::config::Config;
use super::{redis_driver, yaml};
use crate::error::{Code, Error, Result};
use crate::settings::{Settings, quote_unless_secret, unless_secret};

pub const DEFAULT_BINDING: &str = "leaderboard.default";
pub const PACKAGE: &str = "leaderboard.redis";
const LARGEST_FILE: u64 = 16 << 20;

#[derive(Default)]
pub struct App {
    pub instances: HashMap<String, Config>,
    /// From a binding's name to an instance's id.
    pub bindings: HashMap<String, String>,
}

impl App {
    /// One instance, behind the default binding.
    pub fn with_default(config: Config) -> App {
        let (id, name) = (String::new(), DEFAULT_BINDING.to_owned());
        App { instances: [(id.clone(), config)].into(), bindings: [(name, id)].into() }
    }

    /// Reads YAML, of which JSON is a part.
    pub fn load(path: &Path) -> Result<App> {
        // A URL or a file's text that was passed by mistake may hold a password.
        let shown = format!("{:?}", unless_secret(&path.to_string_lossy()));
        let refuse = |cause: String| Code::InvalidConfig.error(cause).at(&shown);
        let mut bytes = Vec::new();
        let read = std::fs::File::open(path).and_then(|file| file.take(LARGEST_FILE + 1).read_to_end(&mut bytes));
        if read.map_err(|cause| refuse(format!("cannot be read: {cause}")))? as u64 > LARGEST_FILE {
            return Err(refuse(format!("is larger than {LARGEST_FILE} bytes")));
        }
        let text = str::from_utf8(&bytes).map_err(|cause| {
            let line = 1 + bytes[..cause.valid_up_to()].iter().filter(|&&byte| byte == b'\n').count();
            refuse(format!("line {line}: the text is not UTF-8; save the file as UTF-8"))
        })?;
        let document = yaml::parse(text).map_err(|cause| refuse(format!("is not YAML or JSON: {cause}")))?;
        if !document.is_object() {
            return Err(refuse("is not a YAML or JSON mapping with a plugins section".to_owned()));
        }
        App::parse(&document).map_err(|error| refuse(error.message))
    }

    pub fn parse(document: &Value) -> Result<App> {
        App::read(&document["plugins"]).map_err(|error| error.with_code(Code::InvalidConfig))
    }

    fn read(plugins: &Value) -> Result<App> {
        let plugins = Settings::open(plugins, "plugins")?;
        let mut listed = Vec::new();
        for (index, instance) in plugins.list("instances")?.unwrap_or_default().iter().enumerate() {
            listed.push(Settings::open(instance, format!("plugins.instances[{}]", index + 1))?);
        }
        let mut app = App::default();
        for instance in &listed {
            if instance.required_text("package")? != PACKAGE {
                continue;
            }
            let config = read_config(instance, &listed)?;
            let id = instance.required_text("id")?;
            if app.instances.insert(id.to_owned(), config).is_some() {
                return Err(instance.refuse("id", format!("repeats {}", quote_unless_secret(id))));
            }
        }
        if app.instances.is_empty() {
            return Err(Error::invalid(format!("plugins.instances has no instance with package: {PACKAGE}")));
        }
        let Some(bindings) = plugins.get("bindings") else { return Ok(app) };
        let bindings = Settings::open(bindings, "plugins.bindings")?;
        for (name, id) in bindings.keys().filter_map(|name| Some((name, bindings.get(name)?.as_str()?))) {
            if app.instances.contains_key(id) {
                app.bindings.insert(name.to_owned(), id.to_owned());
            } else if name.starts_with("leaderboard") && find(&listed, id).is_none() {
                let id = quote_unless_secret(id);
                let reason =
                    format!("names {id}, which is not in plugins.instances; a URL goes in an instance's config.url");
                return Err(bindings.refuse(name, reason));
            }
        }
        Ok(app)
    }
}

fn find<'a>(listed: &'a [Settings<'a>], id: &str) -> Option<&'a Settings<'a>> {
    listed.iter().find(|instance| instance.get("id").is_some_and(|its_id| its_id == id))
}

fn read_config(instance: &Settings, listed: &[Settings]) -> Result<Config> {
    let (own, path) = (config_section(instance, Config::KEYS)?, instance.name("config"));
    if redis_driver::has_own_address(&own) {
        return Config::parse(&own, &path);
    }
    let Some(driver) = driver_of(instance, listed)? else {
        if instance.get("config").is_none() {
            return Err(
                instance.refuse("config", "is missing; check its spelling, or write config: { host: 127.0.0.1 }")
            );
        }
        return Config::parse(&own, &path);
    };
    let drivers = config_section(driver, &redis_driver::SHARED_KEYS)?;
    let merged = redis_driver::merge(
        &Settings::new(&own, &path, Config::KEYS)?,
        &Settings::open(&drivers, driver.name("config"))?,
    )?;
    Config::parse(&merged, &path)
}

fn config_section(instance: &Settings, settings: &[&str]) -> Result<Value> {
    // A setting that slipped out of `config` would otherwise be dropped, and the default used.
    if let Some(key) = instance.keys().find(|key| settings.contains(key)) {
        return Err(instance.refuse(key, "belongs under config; check the indentation"));
    }
    let holds_settings =
        |key: &&str| instance.get(key).is_some_and(|section| settings.iter().any(|one| section.get(one).is_some()));
    if let Some(key) = instance.keys().filter(|key| *key != "config").find(holds_settings) {
        let (path, key) = (instance.path(), quote_unless_secret(key));
        return Err(Error::invalid(format!("{path} has its settings under {key}; they belong under config")));
    }
    Ok(instance.get("config").cloned().unwrap_or_else(|| json!({})))
}

fn driver_of<'a>(instance: &Settings, listed: &'a [Settings<'a>]) -> Result<Option<&'a Settings<'a>>> {
    let Some(dependencies) = instance.get("dependencies").filter(|listed| **listed != json!([])) else {
        return Ok(None);
    };
    let dependencies = Settings::open(dependencies, instance.name("dependencies"))?;
    let Some(id) = dependencies.text("redis")? else { return Ok(None) };
    match find(listed, id) {
        Some(driver) if driver.required_text("package")? == redis_driver::PACKAGE => Ok(Some(driver)),
        _ => {
            let (id, package) = (quote_unless_secret(id), redis_driver::PACKAGE);
            Err(dependencies.refuse("redis", format!("names {id}, which is not an instance with package: {package}")))
        }
    }
}
