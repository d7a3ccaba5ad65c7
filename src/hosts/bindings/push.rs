//! Builds results on the Lua stack.
//!
//! mlua's safe API makes a protected call for every table and string, which would cost a top 100 more than Redis
//! does. So a whole result is built in one. A memory error leaves these frames without unwinding them, which is
//! sound because they only borrow.

use std::ffi::{CStr, c_int};
use std::io::Write;

use leaderboard::board::field::{Field, Kind, Number};
use leaderboard::error::{Error, FailedRanking, Result};
use leaderboard::exec::response::{Entry, Response};
use leaderboard::limits::EXACT;
use mlua::ffi::{self, lua_State};
use serde_json::Value as Json;

use super::read::HAS_INTEGERS;

/// Where the registry keeps the metatable of errors.
pub const ERROR_METATABLE: &CStr = c"shield.leaderboard.error";

/// Each method that is named for a value leaves exactly that value on top.
#[derive(Clone, Copy)]
pub struct Stack(*mut lua_State);

impl Stack {
    /// # Safety
    /// `state` is running a C function inside a protected call, for as long as this is used.
    pub unsafe fn new(state: *mut lua_State) -> Stack {
        Stack(state)
    }

    /// `true` and the result, or `false` and the error.
    pub fn outcome(self, outcome: &Result<Response>) {
        self.boolean(outcome.is_ok());
        match outcome {
            Ok(Response::Done) => {}
            Ok(Response::Two(both)) => both.iter().for_each(|response| self.response(response)),
            Ok(response) => self.response(response),
            Err(error) => self.error(error),
        }
    }

    fn make_room(self, slots: usize) {
        // SAFETY: the call is protected, so a full stack may raise.
        unsafe { ffi::luaL_checkstack(self.0, slots as c_int + 8, std::ptr::null()) }
    }

    fn nil(self) {
        // SAFETY: whoever made the enclosing table made room.
        unsafe { ffi::lua_pushnil(self.0) }
    }

    fn boolean(self, flag: bool) {
        // SAFETY: whoever made the enclosing table made room.
        unsafe { ffi::lua_pushboolean(self.0, flag.into()) }
    }

    fn float(self, number: f64) {
        // SAFETY: whoever made the enclosing table made room.
        unsafe { ffi::lua_pushnumber(self.0, number) }
    }

    fn text(self, bytes: impl AsRef<[u8]>) {
        // SAFETY: Lua copies the bytes, and the call is protected.
        unsafe { ffi::lua_pushlstring(self.0, bytes.as_ref().as_ptr().cast(), bytes.as_ref().len()) };
    }

    /// A Lua without integers gets one that it would round as a decimal string.
    fn integer(self, whole: i64) {
        if HAS_INTEGERS || whole.unsigned_abs() <= EXACT as u64 {
            // SAFETY: whoever made the enclosing table made room.
            unsafe { ffi::lua_pushinteger(self.0, whole) };
            return;
        }
        let mut digits = std::io::Cursor::new([0; 20]);
        write!(digits, "{whole}").ok();
        self.text(&digits.get_ref()[..digits.position() as usize]);
    }

    fn table(self, listed: usize, named: usize) {
        self.make_room(0);
        // SAFETY: there is room, and the call is protected.
        unsafe { ffi::lua_createtable(self.0, listed as c_int, named as c_int) }
    }

    /// For an entry, whose room `with_keys` has made.
    fn small_table(self, named: usize) {
        // SAFETY: there is room, and the call is protected.
        unsafe { ffi::lua_createtable(self.0, 0, named as c_int) }
    }

    /// Sets a key of the table on top.
    fn set(self, key: impl AsRef<[u8]>, value: impl FnOnce()) {
        self.text(key);
        value();
        // SAFETY: the table lies below the key and the value.
        unsafe { ffi::lua_rawset(self.0, -3) }
    }

    /// The same, with a key that is already on the stack.
    fn set_by_slot(self, key: c_int, value: impl FnOnce()) {
        // SAFETY: `with_keys` has filled that slot, and made room.
        unsafe { ffi::lua_pushvalue(self.0, key) };
        value();
        // SAFETY: the table lies below the key and the value.
        unsafe { ffi::lua_rawset(self.0, -3) }
    }

    fn list<T>(self, items: &[T], push: impl Fn(&T)) {
        self.table(items.len(), 0);
        for (item, place) in items.iter().zip(1..) {
            self.set_item(place, || push(item));
        }
    }

    fn set_item(self, place: ffi::lua_Integer, value: impl FnOnce()) {
        value();
        // SAFETY: the table lies below the value.
        unsafe { ffi::lua_rawseti(self.0, -2, place) }
    }

    pub fn response(self, response: &Response) {
        match response {
            Response::Done | Response::Nil => self.nil(),
            Response::Bool(flag) => self.boolean(*flag),
            Response::Integer(whole) => self.integer(*whole),
            Response::Float(number) => self.float(*number),
            Response::Word(word) => self.text(word),
            Response::Text(text) => self.text(text),
            Response::Json(json) => self.json(json),
            Response::List(items) => self.list(items, |item| self.response(item)),
            Response::Record(record) => {
                self.table(0, record.len());
                record.iter().for_each(|(key, value)| self.set(key, || self.response(value)));
            }
            Response::Fields(fields, values) => {
                self.table(0, fields.len());
                fields
                    .iter()
                    .zip(values)
                    .for_each(|(field, value)| self.set(&field.name, || self.value(field, *value)));
            }
            Response::ByField(fields, values) => {
                self.table(0, fields.len());
                fields.iter().zip(values).for_each(|(field, value)| self.set(&field.name, || self.response(value)));
            }
            Response::ByRow(values) => {
                self.table(0, values.len());
                values.iter().for_each(|(row, value)| self.set_item(*row as ffi::lua_Integer, || self.text(value)));
            }
            Response::Two(both) => self.response(&both[0]),
            Response::Entry(fields, entry) => self.with_keys(fields, |keys| self.entry(keys, fields, entry)),
            Response::Entries(entries) => self.with_keys(&entries.fields, |keys| {
                self.list(entries.as_slice(), |entry| self.entry(keys, &entries.fields, entry));
            }),
            Response::Outcomes(outcomes) => self.list(outcomes, |outcome| {
                self.table(2, 0);
                self.set_item(1, || self.boolean(outcome.is_ok()));
                self.set_item(2, || match outcome {
                    Ok(response) => self.response(response),
                    Err(error) => self.error(error),
                });
                if let Ok(Response::Two(both)) = outcome {
                    self.set_item(3, || self.response(&both[1]));
                }
            }),
        }
    }

    fn value(self, field: &Field, value: Number) {
        match value {
            Number::Int(whole) if HAS_INTEGERS || field.kind != Kind::Number => self.integer(whole),
            _ => self.float(value.as_f64()),
        }
    }

    /// Makes the keys of entries once, and gives `push` the slot of the first.
    fn with_keys(self, fields: &[Field], push: impl FnOnce(c_int)) {
        self.make_room(fields.len() + 9);
        // SAFETY: the state is live.
        let first = 1 + unsafe { ffi::lua_gettop(self.0) };
        ["player_id", "rank", "fields", "reached_at"]
            .into_iter()
            .chain(fields.iter().map(|field| &field.name[..]))
            .for_each(|key| self.text(key));
        push(first);
        // SAFETY: the keys lie between `first` and the value on top.
        unsafe {
            ffi::lua_replace(self.0, first);
            ffi::lua_settop(self.0, first);
        }
    }

    fn entry(self, keys: c_int, fields: &[Field], entry: &Entry) {
        self.small_table(
            3 + usize::from(entry.reached_at.is_some()) + usize::from(entry.data.is_some()) + entry.extra.len(),
        );
        self.set_by_slot(keys, || self.text(&entry.player));
        if entry.rank > 0 {
            self.set_by_slot(keys + 1, || self.integer(entry.rank as i64));
        }
        self.set_by_slot(keys + 2, || {
            self.small_table(fields.len());
            for ((field, value), key) in fields.iter().zip(&entry.values).zip(keys + 4..) {
                self.set_by_slot(key, || self.value(field, *value));
            }
        });
        if let Some(time) = entry.reached_at {
            self.set_by_slot(keys + 3, || self.integer(time));
        }
        if let Some(data) = &entry.data {
            self.set("data", || self.json(data));
        }
        for (key, value) in &entry.extra {
            self.set(key, || self.response(value));
        }
    }

    fn json(self, json: &Json) {
        match json {
            Json::Null => self.response(&Response::Nil),
            Json::Bool(flag) => self.boolean(*flag),
            Json::Number(number) => match number.as_i64() {
                Some(whole) => self.integer(whole),
                None => self.float(number.as_f64().unwrap_or(f64::NAN)),
            },
            Json::String(text) => self.text(text),
            Json::Array(items) => self.list(items, |item| self.json(item)),
            Json::Object(map) => {
                self.table(0, map.len());
                map.iter().for_each(|(key, value)| self.set(key, || self.json(value)));
            }
        }
    }

    fn failed_ranking(self, ranking: &FailedRanking) {
        self.table(0, 3);
        self.set("id", || self.text(&ranking.period));
        if !ranking.scope.is_empty() {
            self.set("scope", || self.text(&ranking.scope));
        }
        self.set("message", || self.text(&ranking.message));
    }

    fn error(self, error: &Error) {
        self.table(0, 4);
        self.set("code", || self.text(error.code.as_str()));
        self.set("message", || self.text(&error.message));
        self.set("retryable", || self.boolean(error.retryable));
        self.set("maybe_applied", || self.boolean(error.maybe_applied));
        if let Some(rows) = &error.rows {
            self.set("rows", || self.list(&rows.to_send_again, |&row| self.integer(row as i64)));
            self.set("maybe_applied_rows", || self.list(&rows.maybe_applied, |&row| self.integer(row as i64)));
        }
        if !error.rankings.is_empty() {
            self.set("rankings", || self.list(&error.rankings, |ranking| self.failed_ranking(ranking)));
        }
        // SAFETY: there is room, and the error is on top.
        unsafe {
            ffi::lua_getfield(self.0, ffi::LUA_REGISTRYINDEX, ERROR_METATABLE.as_ptr());
            ffi::lua_setmetatable(self.0, -2);
        }
    }
}
