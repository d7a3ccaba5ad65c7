//! One instance's settings.

use std::sync::Arc;
use std::time::Duration;

use serde_json::{Value, json};

use crate::board::realm::Realm;
use crate::error::{Code, Result};
use crate::settings::{Settings, Word};
use crate::transport::config::TransportConfig;

#[derive(Clone, Copy, PartialEq)]
pub enum Compat {
    Shield,
}

impl Word for Compat {
    const WORDS: &'static [(&'static str, Compat)] = &[("shield", Compat::Shield)];
}

#[derive(Clone, PartialEq)]
pub struct Config {
    pub transport: Arc<TransportConfig>,
    pub queue_limit: usize,
    pub queue_retry: Duration,
    pub strict: bool,
    /// A moved clock may change any board.
    pub testing: bool,
    pub compat: Option<Compat>,
    /// Every proxy on the instance is within it.
    pub realm: Realm,
}

impl Config {
    #[rustfmt::skip]
    pub const KEYS: &[&str] = &[
        "host", "port", "db", "password", "username", "connect_timeout_ms", "command_timeout_ms", "url",
        "pool_size", "tls", "cluster", "sentinel", "queue_limit", "queue_retry_ms", "strict", "compat",
        "read_from", "replicas", "testing", "realm",
    ];

    /// `path` names the table in errors.
    pub fn parse(value: &Value, path: &str) -> Result<Config> {
        Config::read(value, path).map_err(|error| error.with_code(Code::InvalidConfig))
    }

    pub fn from_url(url: &str) -> Result<Config> {
        Config::parse(&json!({ "url": url }), "config")
    }

    pub fn command_timeout(&self) -> Duration {
        self.transport.command_timeout
    }

    /// How long it may take until all that is queued now has ended.
    pub fn flush_timeout(&self) -> Duration {
        self.queue_retry + self.command_timeout()
    }

    fn read(value: &Value, path: &str) -> Result<Config> {
        let settings = Settings::new(value, path, Config::KEYS)?;
        settings.refuse_empty_values(Config::KEYS)?;
        Ok(Config {
            transport: TransportConfig::read(&settings)?.into(),
            queue_limit: settings.integer("queue_limit", 1..=100_000_000)?.unwrap_or(100_000),
            queue_retry: Duration::from_millis(settings.integer("queue_retry_ms", 0..=86_400_000)?.unwrap_or(30_000)),
            strict: settings.flag("strict")?.unwrap_or(false),
            testing: settings.flag("testing")?.unwrap_or(false),
            compat: settings.word("compat")?,
            realm: read_realm(&settings)?,
        })
    }
}

fn read_realm(settings: &Settings) -> Result<Realm> {
    let name = match settings.get("realm") {
        None => return Ok(Realm::default()),
        // It would be in every key and message.
        Some(Value::String(name)) if name.contains(|c: char| c.is_whitespace() || "@=/".contains(c)) => {
            return Err(settings.refuse("realm", "must have no space, @, = or /; is the next line indented too far?"));
        }
        Some(Value::String(name)) => name.clone(),
        Some(number) if number.is_i64() => number.to_string(),
        Some(_) => return Err(settings.refuse("realm", "must be a name such as \"s17\", or a whole number")),
    };
    Realm::default()
        .inner(name.as_bytes())
        .map_err(|error| settings.refuse("realm", format!("cannot be used: {}", error.message)))
}
