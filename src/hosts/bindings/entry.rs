//! What `require` calls.

use std::ffi::c_int;

use mlua::Lua;
use mlua::ffi::lua_State;

/// # Safety
/// Lua calls it, as the loader of a module.
#[unsafe(no_mangle)]
unsafe extern "C-unwind" fn luaopen_shield_leaderboard_native(state: *mut lua_State) -> c_int {
    // SAFETY: the state is live, and nothing is left to drop if either raises.
    unsafe {
        #[cfg(any(feature = "lua54", feature = "lua55"))]
        raise_in_another_lua(state);
        Lua::entrypoint1(state, super::module)
    }
}

/// The system's loader turns away any other mismatch, for lack of a function. But 5.4 and 5.5 have the same ones, with
/// other constants. Those that are called here mean the same in both.
///
/// # Safety
/// `state` is running a C function.
#[cfg(any(feature = "lua54", feature = "lua55"))]
unsafe fn raise_in_another_lua(state: *mut lua_State) {
    use mlua::ffi;

    const BUILT_FOR: c_int = if cfg!(feature = "lua54") { 504 } else { 505 };
    // SAFETY: a C function has room for a value, and the format takes four integers.
    unsafe {
        let running = ffi::lua_version(state) as c_int;
        if running != BUILT_FOR {
            let message =
                c"shield-leaderboard was built for Lua %d.%d, and this is Lua %d.%d; take its build for this Lua";
            ffi::lua_pushfstring(
                state,
                message.as_ptr(),
                BUILT_FOR / 100,
                BUILT_FOR % 100,
                running / 100,
                running % 100,
            );
            ffi::lua_error(state);
        }
    }
}
