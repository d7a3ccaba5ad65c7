//! Installs `shield.leaderboard.redis` in a host's Lua state, from the copy of the Lua layer in this library.

use std::ffi::c_int;

use mlua::{Function, Lua, Table, Value, ffi};

use super::c;
use crate::bindings;
use leaderboard::error::{Code, Result};

/// Each comes after those that it requires.
const MODULES: [(&str, &str); 4] = [
    ("errors", include_str!("../../../lua/shield/leaderboard/errors.lua")),
    ("pending", include_str!("../../../lua/shield/leaderboard/pending.lua")),
    ("proxy", include_str!("../../../lua/shield/leaderboard/proxy.lua")),
    ("redis", include_str!("../../../lua/shield/leaderboard/redis.lua")),
];

/// # Safety
/// `state` is a live Lua state that no other thread is using.
pub unsafe fn install(state: *mut ffi::lua_State) -> Result<()> {
    unsafe extern "C-unwind" fn protected(state: *mut ffi::lua_State) -> c_int {
        // SAFETY: Lua calls this with a live state.
        unsafe { Lua::entrypoint1(state, load) }
    }
    let failed =
        |cause: &str| Code::ModuleUnavailable.error(format!("cannot install shield.leaderboard.redis: {cause}"));
    // SAFETY: the state is ours for now. All that can raise is inside the protected call, and the stack is restored.
    unsafe {
        check_version(state).map_err(|cause| failed(&cause))?;
        if ffi::lua_checkstack(state, 3) == 0 {
            return Err(failed("the Lua stack is full"));
        }
        let top = ffi::lua_gettop(state);
        ffi::lua_pushcfunction(state, protected);
        let outcome = match ffi::lua_pcall(state, 0, 0, 0) {
            ffi::LUA_OK => Ok(()),
            _ => Err(failed(c::text("", ffi::lua_tostring(state, -1)).ok().flatten().unwrap_or("Lua raised an error"))),
        };
        ffi::lua_settop(state, top);
        outcome
    }
}

/// Every function of our copy of Lua would misread another version's state, and the host exports none of its own. So this
/// goes by two bytes that follow a state's header: `status`, which is 0, and `allowhook`, which is 1. Lua 5.5 swaps them.
///
/// # Safety
/// `state` is a live Lua state.
unsafe fn check_version(state: *mut ffi::lua_State) -> std::result::Result<(), String> {
    const BUILT_FOR: &str = if cfg!(feature = "lua54") { "5.4" } else { "5.5" };
    // SAFETY: in every version, a state is larger than this.
    let hosts = match unsafe { state.cast::<u8>().add(size_of::<usize>() + 2).cast::<[u8; 2]>().read() } {
        [0, 1] => "5.4",
        [1, 0] => "5.5",
        _ => return Err(format!("this plugin was built for Lua {BUILT_FOR}, and the host has neither 5.4 nor 5.5")),
    };
    if hosts == BUILT_FOR {
        return Ok(());
    }
    Err(format!(
        "this plugin was built for Lua {BUILT_FOR}, and the host has Lua {hosts}; run make plugin LUA_VERSION={hosts}"
    ))
}

/// The host calls this once for each instance, and may have no `require`, so the modules get one of their own.
fn load(lua: &Lua) -> mlua::Result<bool> {
    const INSTALLED: &str = "shield.leaderboard.installed";
    if lua.named_registry_value(INSTALLED)? {
        return Ok(true);
    }
    let loaded = lua.create_table_from([("shield.leaderboard.native", bindings::module(lua)?)])?;
    let require: Function =
        lua.load("local loaded = ... return function(name) return loaded[name] end").call(&loaded)?;
    for (name, source) in MODULES {
        let name = format!("shield.leaderboard.{name}");
        let module: Value =
            lua.load(format!("local require = ... {source}")).set_name(format!("={name}")).call(&require)?;
        loaded.set(name, module)?;
    }
    // So that a script that is shared with other hosts can keep its `require`.
    if let Some(hosts) = lua.named_registry_value::<Option<Table>>("_LOADED")? {
        hosts.set("shield.leaderboard.redis", loaded.get::<Value>("shield.leaderboard.redis")?)?;
    }
    lua.set_named_registry_value(INSTALLED, true).map(|()| true)
}
