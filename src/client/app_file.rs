//! Finds this package's instances and bindings in a document shaped like Shield's `app.yaml`.

use std::collections::HashMap;
use std::io::Read;
use std::path::Path;

use serde::Deserialize;
use serde_json::{Value, json};

use crate::error::{Code, Error, Result, quote};
use crate::settings::Settings;
use crate::transport::config::Config;

pub const PACKAGE: &str = "leaderboard.redis";
const LARGEST_FILE: u64 = 16 << 20;

#[derive(Default)]
pub struct App {
    pub instances: HashMap<String, Config>,
    /// From a binding's name to an instance's id.
    pub bindings: HashMap<String, String>,
}

impl App {
    /// Reads YAML, of which JSON is a part.
    pub fn load(path: &Path) -> Result<App> {
        #[derive(Deserialize)]
        struct Document {
            plugins: Option<Value>,
        }
        // A URL or a file's text that was passed by mistake may hold a password.
        let shown = Some(format!("{path:?}")).filter(|shown| !shown.contains([':', '@', '=']));
        let refuse = |cause: String| Code::InvalidConfig.error(cause).at(shown.as_deref().unwrap_or("the file"));
        let mut text = String::new();
        let read = std::fs::File::open(path).and_then(|file| file.take(LARGEST_FILE + 1).read_to_string(&mut text));
        if read.map_err(|cause| refuse(format!("cannot be read: {cause}")))? as u64 > LARGEST_FILE {
            return Err(refuse(format!("is larger than {LARGEST_FILE} bytes")));
        }
        // A snippet of the file could show a password.
        let options = serde_saphyr::options! { with_snippet: false, strict_booleans: true };
        let document: Document = serde_saphyr::from_str_with_options(&text, options)
            .map_err(|cause| refuse(format!("is not a YAML or JSON mapping: {cause}")))?;
        App::parse(&json!({ "plugins": document.plugins })).map_err(|error| refuse(error.message))
    }

    pub fn parse(document: &Value) -> Result<App> {
        App::read(&document["plugins"]).map_err(|error| error.with_code(Code::InvalidConfig))
    }

    fn read(plugins: &Value) -> Result<App> {
        let plugins = Settings::open(plugins, "plugins")?;
        let (mut app, mut all_ids) = (App::default(), Vec::new());
        for (index, listed) in plugins.list("instances")?.unwrap_or_default().iter().enumerate() {
            let instance = Settings::open(listed, format!("plugins.instances[{}]", index + 1))?;
            all_ids.extend(listed["id"].as_str());
            if instance.required_text("package")? != PACKAGE {
                continue;
            }
            // A setting that slipped out of `config` would otherwise be dropped, and the default used.
            if let Some(key) = instance.keys().find(|key| Config::KEYS.contains(key)) {
                return Err(instance.refuse(key, "belongs under config; check the indentation"));
            }
            let id = instance.required_text("id")?;
            let config = Config::parse(instance.get("config").unwrap_or(&json!({})), &instance.name("config"))?;
            if app.instances.insert(id.to_owned(), config).is_some() {
                return Err(instance.refuse("id", format!("repeats {}", quote(id))));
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
            } else if name.starts_with("leaderboard") && !all_ids.contains(&id) {
                return Err(bindings.refuse(name, format!("names {}, which is not in plugins.instances", quote(id))));
            }
        }
        Ok(app)
    }
}
