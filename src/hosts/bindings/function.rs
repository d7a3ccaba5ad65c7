//! The frame around each of the module's functions that a call passes through.
//!
//! Lua raises by jumping over whatever frames are in the way, and a panic must not reach Lua at all. So a function's
//! body only reads and never raises, and what it returns is pushed afterwards, in a protected call of its own.

use std::ffi::{c_int, c_void};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::rc::Rc;

use leaderboard::board::realm::Realm;
use leaderboard::client::registry::Binding;
use leaderboard::client::start::Pending;
use leaderboard::error::{Error, Result};
use leaderboard::exec::response::Response;
use mlua::ffi::{self, lua_State};
use mlua::{Function, Lua};

use super::push::Stack;
use super::read::LuaArguments;
use super::state::State;
use super::userdata::UserdataKind;

pub static TARGET: UserdataKind<Target> = UserdataKind::new();
pub static PENDING: UserdataKind<Pending> = UserdataKind::new();
static STATE: UserdataKind<Rc<State>> = UserdataKind::new();

/// What a proxy's calls go to.
pub struct Target {
    pub binding: Binding,
    /// Within the instance's own.
    pub realm: Realm,
}

pub enum Returned {
    Nothing,
    /// `true` and the result, or `false` and the error.
    Outcome(Result<Response>),
    Values(Vec<Response>),
    /// `true` and the target.
    Target(Option<Target>),
    /// `nil` and the call.
    Pending(Option<Pending>),
}

/// A running function.
pub struct Frame {
    lua: *mut lua_State,
    pub arguments: LuaArguments,
}

impl Frame {
    /// Runs `action` on the userdata that is the first argument.
    pub fn with_first<T, R>(&self, kind: &'static UserdataKind<T>, action: impl FnOnce(&mut T) -> R) -> Result<R> {
        // SAFETY: a `Frame` exists only while its C function runs, and reading arguments leaves spare slots.
        unsafe { kind.with(self.lua, 1, action) }
            .ok_or_else(|| Error::invalid("this call is not one that is under way"))
    }

    pub fn state(&self) -> Result<Rc<State>> {
        // SAFETY: as above; `create` has made the upvalue.
        let state = unsafe { STATE.with(self.lua, ffi::lua_upvalueindex(3), |state| state.clone()) };
        state.ok_or_else(|| Error::internal("the Lua state is being closed"))
    }
}

pub type Body = fn(&Frame) -> Result<Returned>;

/// Makes a Lua function of `body`.
pub fn create(lua: &Lua, state: &Rc<State>, body: &'static Body) -> mlua::Result<Function> {
    let mut state = Some(state.clone());
    // SAFETY: `exec_raw` gives a live state in a protected call, with room for the three upvalues that `enter` expects.
    unsafe {
        lua.exec_raw((), |lua| {
            ffi::lua_pushlightuserdata(lua, std::ptr::from_ref(body).cast_mut().cast::<c_void>());
            ffi::lua_pushcfunction(lua, push_returned);
            STATE.push(lua, &mut state);
            ffi::lua_pushcclosure(lua, enter, 3);
        })
    }
}

/// # Safety
/// Lua calls it as a closure that `create` has made.
unsafe extern "C-unwind" fn enter(lua: *mut lua_State) -> c_int {
    // SAFETY: the first upvalue points to a static `Body`, and the frame ends before this function does.
    let (body, frame) = unsafe {
        (
            *ffi::lua_touserdata(lua, ffi::lua_upvalueindex(1)).cast::<Body>(),
            Frame { lua, arguments: LuaArguments::new(lua) },
        )
    };
    let panicked = |_| Err(Error { maybe_applied: true, ..Error::internal("the library panicked") });
    let outcome = catch_unwind(AssertUnwindSafe(|| body(&frame))).unwrap_or_else(panicked);
    let mut returned = outcome.unwrap_or_else(|error| Returned::Outcome(Err(error)));
    // SAFETY: an emptied stack has room, and `returned` outlives the call. Nothing is left to drop when `lua_error` jumps.
    unsafe {
        ffi::lua_settop(lua, 0);
        ffi::lua_pushvalue(lua, ffi::lua_upvalueindex(2));
        ffi::lua_pushlightuserdata(lua, (&raw mut returned).cast());
        let status = ffi::lua_pcall(lua, 1, ffi::LUA_MULTRET, 0);
        drop(returned);
        if status != ffi::LUA_OK {
            ffi::lua_error(lua);
        }
        ffi::lua_gettop(lua)
    }
}

/// # Safety
/// `enter` calls it, protected, with a pointer to a `Returned`.
unsafe extern "C-unwind" fn push_returned(lua: *mut lua_State) -> c_int {
    // SAFETY: as above. A C function starts with room for twenty values, and this frame only borrows.
    unsafe {
        let stack = Stack::new(lua);
        match &mut *ffi::lua_touserdata(lua, 1).cast::<Returned>() {
            Returned::Nothing => {}
            Returned::Outcome(outcome) => stack.outcome(outcome),
            Returned::Values(values) => values.iter().for_each(|value| stack.response(value)),
            Returned::Target(target) => {
                stack.response(&Response::Bool(true));
                TARGET.push(lua, target);
            }
            Returned::Pending(pending) => {
                stack.response(&Response::Nil);
                PENDING.push(lua, pending);
            }
        }
        ffi::lua_gettop(lua) - 1
    }
}
