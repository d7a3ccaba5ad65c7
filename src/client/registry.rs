//! The process's instances and the bindings that name them, shared by every Lua state.

use std::collections::HashMap;
use std::io::Write;
use std::path::Path;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicBool, AtomicUsize};
use std::sync::{Arc, LazyLock, Mutex, Once};
use std::time::Instant;

use arc_swap::ArcSwap;
use serde_json::Value;

use super::app_file::App;
use super::config::Config;
use super::environment;
use super::instance::{Instance, Runtime};
use crate::error::{Code, Error, Result};
use crate::settings::quote_unless_secret;
use crate::threads::lock;
use crate::{system, transport};

/// Where the names came from.
#[derive(Clone, Default, PartialEq)]
enum ConfigSource {
    #[default]
    Unread,
    /// The environment could not be used. A process that no longer has its variables must not take the defaults.
    Refused(Error),
    Environment,
    /// `configure`, or the plugin's host.
    Program,
}

#[derive(Clone, Default)]
struct Registry {
    source: ConfigSource,
    host: Option<Host>,
    by_id: HashMap<String, Arc<Instance>>,
    by_binding: HashMap<String, Arc<Instance>>,
    /// Those opened by URL or by table. Equal settings share one.
    unnamed: Vec<(Config, Arc<Instance>)>,
    /// Those that a new configuration has dropped while they had writes. The exit still waits for them.
    retired: Vec<Arc<Instance>>,
}

/// Calls read it without a lock, which a fork could leave held.
static REGISTRY: LazyLock<ArcSwap<Registry>> = LazyLock::new(ArcSwap::default);

fn update<T>(change: impl FnOnce(&mut Registry) -> Result<T>) -> Result<T> {
    static UPDATING: Mutex<()> = Mutex::new(());
    static AT_EXIT: Once = Once::new();
    let _alone = lock(&UPDATING);
    AT_EXIT.call_once(|| system::at_exit(drain_queues));
    let mut registry = Registry::clone(&REGISTRY.load());
    let result = change(&mut registry)?;
    REGISTRY.store(registry.into());
    Ok(result)
}

impl Registry {
    fn apply(&mut self, app: App) -> Result<()> {
        app.instances.values().try_for_each(|config| transport::check(&config.transport))?;
        self.retired.extend(self.by_id.extract_if(|id, _| !app.instances.contains_key(id)).map(|(_, gone)| gone));
        self.retired.retain(|gone| gone.runtime().queue.drain(Instant::now()) > 0);
        for (id, config) in app.instances {
            // One that has only got another id is taken up again, so that `flush` waits for its writes.
            let is_renamed = |gone: &mut Arc<Instance>| *gone.runtime().resources.config() == config;
            let instance = self.by_id.entry(id).or_insert_with(|| {
                self.retired.extract_if(.., is_renamed).next().unwrap_or_else(|| Instance::new(config.clone()))
            });
            instance.runtime().resources.reconfigure(config);
        }
        self.by_binding = app.bindings.into_iter().map(|(name, id)| (name, self.by_id[&id].clone())).collect();
        Ok(())
    }

    fn apply_environment(&mut self) -> Result<()> {
        let variable = environment::variable();
        match &self.source {
            ConfigSource::Environment | ConfigSource::Program => return Ok(()),
            ConfigSource::Refused(error) if variable.is_none() => return Err(error.clone()),
            ConfigSource::Refused(_) | ConfigSource::Unread => self.apply(environment::app(variable)?)?,
        }
        self.source = ConfigSource::Environment;
        Ok(())
    }
}

pub fn configure_from_file(path: &Path) -> Result<()> {
    configure_with(App::load(path)?)
}

pub fn configure(document: &Value) -> Result<()> {
    configure_with(App::parse(document)?)
}

fn configure_with(app: App) -> Result<()> {
    update(|registry| {
        registry.apply(app)?;
        registry.source = ConfigSource::Program;
        Ok(())
    })
}

/// Called when a Lua state loads the module. nginx clears the environment of its workers, so they must inherit what
/// the master read, and it reloads by making a new state.
pub fn read_environment() {
    let Some(variable) = environment::variable() else { return };
    let read = |registry: &mut Registry| {
        if registry.source != ConfigSource::Program {
            // Loading must not fail. Opening a binding reports the error.
            registry.source = match environment::app(Some(variable)).and_then(|app| registry.apply(app)) {
                Ok(()) => ConfigSource::Environment,
                Err(error) => ConfigSource::Refused(error),
            };
        }
        Ok(())
    };
    update(read).ok();
}

/// Every instance of this process.
fn runtimes() -> Vec<Arc<Runtime>> {
    let registry = REGISTRY.load();
    registry
        .by_id
        .values()
        .chain(&registry.retired)
        .chain(registry.unnamed.iter().map(|(_, instance)| instance))
        .map(|one| one.runtime())
        .collect()
}

/// `os.exit` and many hosts end the process without closing their Lua states.
extern "C" fn drain_queues() {
    static HAS_RUN: AtomicBool = AtomicBool::new(false);
    if HAS_RUN.swap(true, SeqCst) {
        return;
    }
    let started = Instant::now();
    let drain = |runtime: &Arc<Runtime>| {
        if system::has_ended_other_threads() {
            // One of them may have held a lock.
            return runtime.queue.queued_writes();
        }
        runtime.queue.drain(started + runtime.resources.config().flush_timeout())
    };
    let lost: usize = runtimes().iter().map(drain).sum();
    if lost > 0 {
        // Nobody is left to take an error. `eprintln!` would panic on a closed stream.
        let line =
            format!("shield-leaderboard: {lost} queued writes were lost, since Redis did not take them in time\n");
        std::io::stderr().write_all(line.as_bytes()).ok();
    }
}

/// A Lua state, a C connection or a plugin instance. When the last one goes, so do the threads and the sockets.
pub struct User(());

static USERS: AtomicUsize = AtomicUsize::new(0);

impl User {
    pub fn arrive() -> User {
        USERS.fetch_add(1, SeqCst);
        User(())
    }
}

impl Drop for User {
    fn drop(&mut self) {
        if USERS.fetch_sub(1, SeqCst) == 1 {
            runtimes().iter().for_each(|runtime| runtime.release());
        }
    }
}

/// Gives the settings behind a binding's name, if the host knows it.
pub type Host = fn(&str) -> Option<Config>;

/// From now on names are the host's to resolve, and the environment has no say.
pub fn set_host(host: Host) -> Result<()> {
    update(|registry| {
        registry.host = Some(host);
        registry.source = ConfigSource::Program;
        Ok(())
    })
}

/// What a proxy points at. A name is looked up on each call, so that proxies follow a new configuration.
#[derive(Clone)]
pub enum Binding {
    Named(String),
    Direct(Arc<Instance>),
}

impl Binding {
    /// Takes a binding's name or a URL.
    pub fn open(text: &str) -> Result<Binding> {
        if let Some(config) = REGISTRY.load().host.and_then(|host| host(text)) {
            return Binding::with_config(config);
        }
        let is_bound = REGISTRY.load().by_binding.contains_key(text);
        // Even a mistyped URL may hold a password, so it must not be echoed as an unknown name.
        if !is_bound && (text.contains(":/") || text.contains('@') || text.contains('=')) {
            return Binding::with_config(Config::from_url(text)?);
        }
        if matches!(REGISTRY.load().source, ConfigSource::Unread | ConfigSource::Refused(_)) {
            update(Registry::apply_environment)?;
        }
        let binding = Binding::Named(text.to_owned());
        binding.runtime().map(|_| binding)
    }

    pub fn with_config(config: Config) -> Result<Binding> {
        let find = |registry: &Registry| {
            registry.unnamed.iter().find(|(known, _)| *known == config).map(|(_, instance)| instance.clone())
        };
        if let Some(instance) = find(&REGISTRY.load()) {
            return Ok(Binding::Direct(instance));
        }
        transport::check(&config.transport)?;
        update(|registry| {
            Ok(Binding::Direct(find(registry).unwrap_or_else(|| {
                let instance = Instance::new(config.clone());
                registry.unnamed.push((config.clone(), instance.clone()));
                instance
            })))
        })
    }

    pub fn runtime(&self) -> Result<Arc<Runtime>> {
        let name = match self {
            Binding::Direct(instance) => return Ok(instance.runtime()),
            Binding::Named(name) => name,
        };
        let registry = REGISTRY.load();
        registry.by_binding.get(name).map(|instance| instance.runtime()).ok_or_else(|| {
            let mut known: Vec<_> = registry.by_binding.keys().map(quote_unless_secret).collect();
            known.sort();
            let (name, known) = (quote_unless_secret(name), known.join(", "));
            Code::ModuleUnavailable.error(format!(
                "unknown binding {name}; add it to plugins.bindings, which has [{known}], or pass a redis:// URL"
            ))
        })
    }
}
