//! Reads arguments where they lie on the Lua stack.
//!
//! mlua's safe API takes a reference to every string and table that it meets, which would cost a write more than all
//! the rest. Nothing here allocates in Lua, so nothing raises and no garbage is collected. A string that is borrowed
//! from an argument therefore lasts as long as the call.

use std::cell::Cell;
use std::ffi::c_int;

use mlua::ffi::{self, lua_State};

use leaderboard::api::value::{Choose, HostTables, Table, Value, Visit};
use leaderboard::error::{Error, Result};
use leaderboard::limits::EXACT;

/// Whether this Lua has 64-bit integers beside its doubles.
pub const HAS_INTEGERS: bool = cfg!(any(feature = "lua53", feature = "lua54", feature = "lua55"));
/// LuaJIT's type for what its FFI makes.
const CDATA: c_int = 10;
/// What one step of a walk may push.
const SPARE_SLOTS: c_int = 8;

/// The stack of a running C function. A table's handle is its absolute index there.
pub struct LuaArguments {
    state: *mut lua_State,
    count: c_int,
    /// Printing a cdata can run the script's own code, which can change a table in the middle of a walk.
    has_run_lua: Cell<bool>,
}

impl LuaArguments {
    /// # Safety
    /// `state` is running a C function, which does not return while this lives.
    pub unsafe fn new(state: *mut lua_State) -> LuaArguments {
        // SAFETY: the state is live.
        LuaArguments { state, count: unsafe { ffi::lua_gettop(state) }, has_run_lua: Cell::new(false) }
    }

    /// The argument at this position, from 1.
    pub fn get(&self, position: c_int) -> Value<'_> {
        if position > self.count { Value::Nil } else { self.value_at(position) }
    }

    fn value_at(&self, index: c_int) -> Value<'_> {
        let state = self.state;
        // SAFETY: `index` is a slot in use, and each accessor is used on its own type, so none converts or allocates.
        unsafe {
            match ffi::lua_type(state, index) {
                ffi::LUA_TNIL | ffi::LUA_TNONE => Value::Nil,
                ffi::LUA_TBOOLEAN => Value::Boolean(ffi::lua_toboolean(state, index) != 0),
                ffi::LUA_TNUMBER if !HAS_INTEGERS => whole_if_exact(ffi::lua_tonumber(state, index)),
                ffi::LUA_TNUMBER if ffi::lua_isinteger(state, index) != 0 => {
                    Value::Integer(ffi::lua_tointeger(state, index))
                }
                ffi::LUA_TNUMBER => Value::Float(ffi::lua_tonumber(state, index)),
                ffi::LUA_TSTRING => {
                    let mut length = 0;
                    let bytes = ffi::lua_tolstring(state, index, &mut length);
                    Value::Text(std::slice::from_raw_parts(bytes.cast(), length))
                }
                ffi::LUA_TTABLE => Value::Table(Table::Host(self, index)),
                ffi::LUA_TFUNCTION => Value::Function,
                ffi::LUA_TTHREAD => Value::Other("a coroutine"),
                ffi::LUA_TLIGHTUSERDATA if ffi::lua_touserdata(state, index).is_null() => Value::Null,
                CDATA => self.boxed_integer(index).unwrap_or(Value::Other("a cdata")),
                _ => Value::Other("a userdata"),
            }
        }
    }

    /// LuaJIT's `int64_t` or `uint64_t`. Its C API cannot read one, but prints it exactly, as `-5LL` or `5ULL`.
    ///
    /// This is the one place that runs Lua. What has been borrowed so far is on the stack, and so is not collected.
    #[cold]
    fn boxed_integer(&self, index: c_int) -> Option<Value<'static>> {
        /// # Safety
        /// Lua calls it with one argument.
        unsafe extern "C-unwind" fn print(state: *mut lua_State) -> c_int {
            // SAFETY: the call is protected, and a C function has room for its result.
            unsafe { ffi::luaL_tolstring(state, 1, std::ptr::null_mut()) };
            1
        }
        self.has_run_lua.set(true);
        let top = self.make_room(2).ok()?;
        // SAFETY: there is room for the function and its argument, and the call is protected.
        let is_printed = unsafe {
            ffi::lua_pushcfunction(self.state, print);
            ffi::lua_pushvalue(self.state, index);
            ffi::lua_pcall(self.state, 1, 1, 0) == ffi::LUA_OK
        };
        let printed = is_printed.then(|| self.value_at(top + 1).as_text()).flatten();
        let digits = printed.and_then(|text| text.strip_suffix(b"ULL").or(text.strip_suffix(b"LL")));
        let digits = str::from_utf8(digits.unwrap_or_default()).unwrap_or_default();
        let whole = digits.parse().map(Value::Integer).or(digits.parse().map(Value::LargeInteger)).ok();
        self.truncate(top);
        whole
    }

    /// Returns the top of the stack.
    fn make_room(&self, slots: usize) -> Result<c_int> {
        // SAFETY: the state is live, and `lua_checkstack` reports a failure by its result.
        unsafe {
            if ffi::lua_checkstack(self.state, slots as c_int + SPARE_SLOTS) == 0 {
                return Err(Error::invalid("cannot read the arguments: the Lua stack is full"));
            }
            Ok(ffi::lua_gettop(self.state))
        }
    }

    fn truncate(&self, top: c_int) {
        // SAFETY: `make_room` has vouched for this many slots, and none of them is to be closed.
        unsafe { ffi::lua_settop(self.state, top) }
    }

    /// Calls `step` with the index of each key. Its value is in the slot above.
    fn walk(&self, table: c_int, mut step: impl FnMut(c_int) -> Result<()>) -> Result<()> {
        let key = self.make_room(2)? + 1;
        self.truncate(key);
        // SAFETY: the top is nil or a key that the table still has, so `lua_next` does not raise.
        while unsafe { ffi::lua_next(self.state, table) } != 0 {
            let stepped = step(key).and_then(|()| self.check_key_remains(table, key));
            if stepped.is_err() {
                self.truncate(key - 1);
                return stepped;
            }
            self.truncate(key);
        }
        Ok(())
    }

    fn check_key_remains(&self, table: c_int, key: c_int) -> Result<()> {
        if !self.has_run_lua.get() {
            return Ok(());
        }
        self.truncate(key);
        // SAFETY: the slot of the walk's value is free again, and a raw read cannot raise.
        let found = unsafe {
            ffi::lua_pushvalue(self.state, key);
            ffi::lua_rawget(self.state, table)
        };
        if found == ffi::LUA_TNIL { Err(Error::invalid("a table was changed while it was being read")) } else { Ok(()) }
    }
}

impl HostTables for LuaArguments {
    fn length(&self, table: c_int) -> usize {
        // SAFETY: the handle is the index of a table.
        unsafe { ffi::lua_rawlen(self.state, table) }
    }

    fn identity(&self, table: c_int) -> usize {
        // SAFETY: the handle is the index of a table.
        unsafe { ffi::lua_topointer(self.state, table) }.addr()
    }

    fn metatable_if_empty(&self, table: c_int) -> Result<Option<Table<'_>>> {
        // SAFETY: the handle is the index of a table, and whoever gave it out left spare slots.
        let index = unsafe {
            if ffi::lua_getmetatable(self.state, table) == 0 {
                return Ok(None);
            }
            ffi::lua_gettop(self.state)
        };
        self.make_room(0)?;
        Ok(Table::Host(self, table).is_empty().then_some(Table::Host(self, index)))
    }

    fn item(&self, table: c_int, place: usize) -> Result<Value<'_>> {
        let top = self.make_room(1)?;
        // SAFETY: there is room for the item, and a raw read cannot raise.
        unsafe { ffi::lua_rawgeti(self.state, table, place as ffi::lua_Integer) };
        Ok(self.value_at(top + 1))
    }

    fn each(&self, table: c_int, visit: Visit) -> Result<()> {
        self.walk(table, |key| visit(self.value_at(key), self.value_at(key + 1)))
    }

    fn pick<'a>(&'a self, table: c_int, choose: Choose, picked: &mut [Value<'a>]) -> Result<()> {
        let first = self.make_room(picked.len())? + 1;
        self.truncate(first - 1 + picked.len() as c_int);
        self.walk(table, |key| {
            if let Some(place) = choose(self.value_at(key))?.filter(|&place| place < picked.len()) {
                // SAFETY: the value is on top, and goes to one of the slots that were reserved above.
                unsafe { ffi::lua_replace(self.state, first + place as c_int) };
                picked[place] = self.value_at(first + place as c_int);
            }
            Ok(())
        })
    }
}

/// In a Lua without integers, a double stands for one as far as it holds them all.
fn whole_if_exact(number: f64) -> Value<'static> {
    let whole = number as i64;
    let is_exact = (whole as f64).to_bits() == number.to_bits() && whole.unsigned_abs() <= EXACT as u64;
    if is_exact { Value::Integer(whole) } else { Value::Float(number) }
}
