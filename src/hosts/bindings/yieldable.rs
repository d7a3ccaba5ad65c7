//! `coroutine.isyieldable` for the adapters, since nginx replaces the `coroutine` table with one that lacks it.

use std::ffi::{c_int, c_void};

use leaderboard::system;
use mlua::ffi::{self, lua_State};
use mlua::{Function, Lua};

/// Nil on a Lua that cannot tell. The symbol is looked up, not linked, so that the module still loads there.
pub fn function(lua: &Lua) -> mlua::Result<Option<Function>> {
    let symbol = system::find_symbol(c"lua_isyieldable");
    if symbol.is_null() {
        return Ok(None);
    }
    // SAFETY: `exec_raw` gives a live state with room for one value, which becomes the closure's upvalue.
    unsafe {
        lua.exec_raw((), |state| {
            ffi::lua_pushlightuserdata(state, symbol);
            ffi::lua_pushcclosure(state, is_yieldable, 1);
        })
    }
}

/// # Safety
/// Lua calls it as a closure whose upvalue is the address of `lua_isyieldable`.
unsafe extern "C-unwind" fn is_yieldable(state: *mut lua_State) -> c_int {
    type Ask = unsafe extern "C" fn(*mut lua_State) -> c_int;
    // SAFETY: that function has this type in every Lua, and a C function has room for its result.
    unsafe {
        let ask = std::mem::transmute::<*mut c_void, Ask>(ffi::lua_touserdata(state, ffi::lua_upvalueindex(1)));
        ffi::lua_pushboolean(state, ask(state));
    }
    1
}
