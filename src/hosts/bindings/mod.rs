//! The native Lua module, `shield.leaderboard.native`: Lua values in and out, and nothing else. Scripts use it
//! through the layer in `lua/`.

mod allocator;
mod app_table;
#[cfg(feature = "module")]
mod entry;
mod function;
mod pending;
mod push;
mod read;
mod state;
mod userdata;
mod yieldable;

use std::rc::Rc;
use std::time::Instant;

use function::Target;
use leaderboard::api::table::METHODS;
use leaderboard::api::value::Value;
use leaderboard::api::{check, json};
use leaderboard::board::realm::Realm;
use leaderboard::client::app_file::DEFAULT_BINDING;
use leaderboard::client::compat::methods::shield_method;
use leaderboard::client::config::Config;
use leaderboard::client::registry::{self, Binding};
use leaderboard::client::start::{Manner, Started};
use leaderboard::error::{Code, Error, Result};
use leaderboard::exec::response::Response;
use leaderboard::system;
use mlua::{Lua, Table};

use self::function::{Body, Frame, Returned, TARGET};
use self::state::State;

static FUNCTIONS: [(&str, Body); 9] = [
    ("configure", configure),
    ("open", open),
    ("realm", realm),
    ("call", call),
    ("timeout_ms", timeout_ms),
    ("step", pending::step),
    ("answer", pending::answer),
    ("is_ready", pending::is_ready),
    ("wait", pending::wait),
];

pub fn module(lua: &Lua) -> mlua::Result<Table> {
    system::stay_loaded();
    registry::read_environment();
    let (module, state) = (lua.create_table()?, State::of(lua)?);
    let error_metatable = lua.create_table()?;
    lua.set_named_registry_value(&push::ERROR_METATABLE.to_string_lossy(), &error_metatable)?;
    module.set("error_metatable", error_metatable)?;
    module.set("version", env!("CARGO_PKG_VERSION"))?;
    module.set("methods", describe_methods(lua)?)?;
    for (name, body) in &FUNCTIONS {
        module.set(*name, function::create(lua, &state, body)?)?;
    }
    let loaded_at = Instant::now();
    module.set("elapsed_ms", lua.create_function(move |_, ()| Ok(loaded_at.elapsed().as_secs_f64() * 1000.0))?)?;
    module.set("is_yieldable", yieldable::function(lua)?)?;
    module.set("wake_socket", wake_socket(lua, &state)?)?;
    Ok(module)
}

/// By name: each method's number, and for one that calls back, which arguments are its handler and its options.
fn describe_methods(lua: &Lua) -> mlua::Result<Table> {
    let methods = lua.create_table()?;
    for (number, method) in METHODS.iter().enumerate() {
        let described = lua.create_table_from([("number", number)])?;
        if !method.callbacks.is_empty() {
            described.set("handler_at", method.place_of("handler").map(|place| place + 1))?;
            described.set("options_at", method.place_of("options").map(|place| place + 1))?;
        }
        methods.set(method.name, described)?;
    }
    Ok(methods)
}

fn wake_socket(lua: &Lua, state: &Rc<State>) -> mlua::Result<Table> {
    let [opens, connects, rearms, closes] = [(); 4].map(|()| state.clone());
    let rearm = move |_: &Lua, ()| {
        rearms.caller().wake_socket.rearm();
        Ok(())
    };
    let close = move |_: &Lua, ()| {
        closes.caller().wake_socket.close();
        Ok(())
    };
    lua.create_table_from([
        ("open", lua.create_function(move |_, ()| Ok(opens.caller().wake_socket.open().ok()))?),
        ("connect", lua.create_function(move |_, ()| Ok(connects.caller().wake_socket.connect().is_ok()))?),
        ("rearm", lua.create_function(rearm)?),
        ("close", lua.create_function(close)?),
    ])
}

fn configure(frame: &Frame) -> Result<Returned> {
    let as_config_error = |error: Error| error.with_code(Code::InvalidConfig);
    match frame.arguments.get(1) {
        path @ Value::Text(_) => {
            registry::configure_from_file(&check::path("the path", path).map_err(as_config_error)?)?
        }
        Value::Table(document) => registry::configure(&app_table::read(document).map_err(as_config_error)?)?,
        other => return Err(as_config_error(check::wrong("the configuration", "a file's path or a table", other))),
    }
    Ok(Returned::Outcome(Ok(Response::Done)))
}

fn open(frame: &Frame) -> Result<Returned> {
    let binding = match frame.arguments.get(1) {
        Value::Nil | Value::Null => Binding::open(DEFAULT_BINDING)?,
        Value::Text(text) => Binding::open(&String::from_utf8_lossy(text))?,
        table @ Value::Table(_) => {
            let config = json::settings("config", table).map_err(|error| error.with_code(Code::InvalidConfig))?;
            Binding::with_config(Config::parse(&config, "config")?)?
        }
        other => return Err(check::wrong("the binding", "a name, a URL or a table of settings", other)),
    };
    Ok(Returned::Target(Some(Target { binding, realm: Realm::default() })))
}

/// Takes a target, and the name of a realm within it.
fn realm(frame: &Frame) -> Result<Returned> {
    let (binding, outer) = frame.with_first(&TARGET, |target| (target.binding.clone(), target.realm.clone()))?;
    let realm = check::realm(&outer, frame.arguments.get(2))?;
    binding.runtime()?.full_realm(&realm)?;
    Ok(Returned::Target(Some(Target { binding, realm })))
}

/// Takes the target, the manner, the method's number and then its arguments.
fn call(frame: &Frame) -> Result<Returned> {
    let (given, state) = (&frame.arguments, frame.state()?);
    let (runtime, realm) = frame.with_first(&TARGET, |target| (target.binding.runtime(), target.realm.clone()))?;
    let runtime = runtime?;
    let number = |position| check::integer(given.get(position)).unwrap_or_default() as usize;
    let (manner, place) = ([Manner::Blocking, Manner::Queued, Manner::Yielding][number(2)], number(3));
    let method = &METHODS[place];
    let method = match runtime.resources.config().compat {
        Some(_) => shield_method(if manner == Manner::Queued { "async" } else { method.name }),
        None => Ok(method),
    };
    let arguments = [4, 5, 6, 7, 8].map(|position| given.get(position));
    Ok(match runtime.start(place, method, arguments, &realm, manner, || state.caller()) {
        Started::Finished(outcome) => Returned::Outcome(outcome),
        Started::Pending(pending) => Returned::Pending(Some(pending)),
    })
}

/// A timeout as a plain number, for a ticket that yields. Nothing for one that the ticket will refuse.
fn timeout_ms(frame: &Frame) -> Result<Returned> {
    let read = |given| check::within("timeout_ms", given, "milliseconds", f64::INFINITY).ok();
    let milliseconds = frame.arguments.get(1).present().map_or(Some(f64::INFINITY), read);
    Ok(Returned::Values(vec![milliseconds.map(Response::Float).into()]))
}
