//! The `shield.leaderboard.v1` function table. `plugin/shield_leaderboard.h` is its contract.
//! A pointer that may be NULL arrives as an `Option`.

use std::ffi::{c_char, c_int};
use std::mem::MaybeUninit;
use std::ptr::{null, null_mut};

use leaderboard::api::table::method_named;
use leaderboard::api::value::Value;
use leaderboard::board::realm::Realm;
use leaderboard::client::blocking;
use leaderboard::client::compat::methods::shield_method;
use leaderboard::client::config::Config;
use leaderboard::client::registry::{Binding, User};
use leaderboard::error::{Code, Error, Result};
use leaderboard::exec::response::Response;
use serde_json::Map;

use super::c::{self, Str, guard, required};

pub const NAME: &std::ffi::CStr = c"shield.leaderboard.v1";

#[repr(C)]
struct ConnectArgs {
    host: Str,
    port: c_int,
    password: Str,
    db: c_int,
    connect_timeout_ms: c_int,
    command_timeout_ms: c_int,
    extra_json: Str,
}

#[repr(C)]
struct FieldDef {
    name: Str,
    dir: c_int,
}

/// Only the leading members, since the rest are ignored.
#[repr(C)]
struct BoardConfig {
    name: Str,
    field_defs: *const FieldDef,
    field_count: c_int,
}

#[repr(C)]
struct Entry {
    player_id: Str,
    field_names: *const Str,
    field_values: *const f64,
    field_count: c_int,
    rank: i64,
}

const NO_ENTRY: Entry = Entry { player_id: null(), field_names: null(), field_values: null(), field_count: 0, rank: 0 };

#[repr(C)]
struct Top {
    success: c_int,
    error_code: Str,
    error_msg: Str,
    entries: *mut Entry,
    entry_count: c_int,
}

const EMPTY: Str = c"".as_ptr();
const NO_TOP: Top = Top { success: 0, error_code: EMPTY, error_msg: null(), entries: null_mut(), entry_count: 0 };

type Conn<'a> = Option<&'a Connection>;
type Out<'a, T> = Option<&'a mut MaybeUninit<T>>;

#[repr(C)]
pub struct Interface {
    struct_size: u32,
    interface_name: Str,
    name: Str,
    version: Str,
    connect: unsafe extern "C" fn(Option<&ConnectArgs>, *mut c_char, c_int) -> Option<Box<Connection>>,
    disconnect: extern "C" fn(Option<Box<Connection>>),
    create_board: unsafe extern "C" fn(Conn, Option<&BoardConfig>, *mut c_char, c_int) -> c_int,
    delete_board: unsafe extern "C" fn(Conn, Str) -> c_int,
    set_entry: unsafe extern "C" fn(Conn, Str, Str, *const Str, *const f64, c_int) -> c_int,
    remove_entry: unsafe extern "C" fn(Conn, Str, Str) -> c_int,
    get_entry: unsafe extern "C" fn(Conn, Str, Str, Out<Entry>) -> c_int,
    get_rank: unsafe extern "C" fn(Conn, Str, Str, Out<i64>) -> c_int,
    top_n: unsafe extern "C" fn(Conn, Str, c_int, Out<Top>) -> c_int,
    free_result: unsafe extern "C" fn(Option<&mut Top>),
    free_entry: unsafe extern "C" fn(Option<&mut Entry>),
}

// SAFETY: its pointers are to constants.
unsafe impl Sync for Interface {}

pub static INTERFACE: Interface = Interface {
    struct_size: size_of::<Interface>() as u32,
    interface_name: NAME.as_ptr(),
    name: c"redis".as_ptr(),
    version: c::VERSION,
    connect,
    disconnect,
    create_board,
    delete_board,
    set_entry,
    remove_entry,
    get_entry,
    get_rank,
    top_n,
    free_result,
    free_entry,
};

struct Connection {
    binding: Binding,
    _user: User,
}

impl Connection {
    fn is_compat(&self) -> Result<bool> {
        Ok(self.binding.runtime()?.resources.config().compat.is_some())
    }

    /// Calls a method, which is Shield's own under `compat`.
    fn call(&self, name: &str, arguments: &[Value]) -> Result<Response> {
        let runtime = self.binding.runtime()?;
        let method = if self.is_compat()? { shield_method(name)? } else { method_named(name) };
        blocking::call(&runtime.resources, &runtime.request(method, arguments, &Realm::default())?)
    }
}

/// # Safety
/// `text` is NULL, or a C string that outlives `'a`.
unsafe fn argument<'a>(what: &str, text: Str) -> Result<Value<'a>> {
    // SAFETY: as above.
    required(what, unsafe { c::bytes(text) }).map(Value::Text)
}

/// Calls a method whose arguments are a board and a player.
///
/// # Safety
/// Each string is NULL or a C string.
unsafe fn call_for_player(conn: Conn, method: &str, board: Str, id: Str) -> Result<Response> {
    // SAFETY: as above.
    let arguments = unsafe { [argument("the board's name", board)?, argument("player_id", id)?] };
    required("the connection", conn)?.call(method, &arguments)
}

fn status<T>(outcome: Result<T>) -> c_int {
    if outcome.is_ok() { 0 } else { -1 }
}

/// # Safety
/// Each string of `args` is NULL or a C string.
unsafe fn config(args: &ConnectArgs) -> Result<Config> {
    // SAFETY: as above.
    let text = |key, text| unsafe { c::text(key, text) };
    let mut settings = Map::new();
    for (key, given) in [("host", args.host), ("password", args.password)] {
        if let Some(given) = text(key, given)? {
            settings.insert(key.into(), given.into());
        }
    }
    let numbers = [args.port, args.db, args.connect_timeout_ms, args.command_timeout_ms];
    for (key, number) in ["port", "db", "connect_timeout_ms", "command_timeout_ms"].into_iter().zip(numbers) {
        if number != 0 {
            settings.insert(key.into(), number.into());
        }
    }
    if let Some(extra) = text("extra_json", args.extra_json)? {
        let Ok(serde_json::Value::Object(extra)) = serde_json::from_str(extra) else {
            return Err(Code::InvalidConfig.error("extra_json is not a JSON object"));
        };
        settings.extend(extra);
    }
    Config::parse(&settings.into(), "config")
}

/// # Safety
/// Each string of `args` is NULL or a C string. `err` is NULL, or has room for `err_size` bytes.
unsafe extern "C" fn connect(args: Option<&ConnectArgs>, err: *mut c_char, err_size: c_int) -> Option<Box<Connection>> {
    let connected = guard(|| {
        // SAFETY: the caller vouches for the strings.
        let config = unsafe { config(required("args", args)?) }?;
        let connection = Connection { binding: Binding::with_config(config)?, _user: User::arrive() };
        let runtime = connection.binding.runtime()?;
        blocking::call(&runtime.resources, &runtime.request(method_named("ping"), &[], &Realm::default())?)?;
        Ok(Box::new(connection))
    });
    if let Err(error) = &connected {
        // SAFETY: the caller vouches for the buffer.
        unsafe { c::report(error, err, err_size) };
    }
    connected.ok()
}

extern "C" fn disconnect(conn: Option<Box<Connection>>) {
    guard(|| {
        drop(conn);
        Ok(())
    })
    .ok();
}

/// # Safety
/// `config` has `field_count` fields, whose strings are NULL or C strings. `err` is as for `connect`.
unsafe extern "C" fn create_board(
    conn: Conn,
    config: Option<&BoardConfig>,
    err: *mut c_char,
    err_size: c_int,
) -> c_int {
    let created = guard(|| {
        let config = required("config", config)?;
        // SAFETY: the caller vouches for the name and the array.
        let (name, defs) = unsafe {
            (argument("the board's name", config.name)?, c::slice("field_defs", config.field_defs, config.field_count)?)
        };
        let mut fields = Vec::new();
        for def in defs {
            let order = match def.dir {
                0 => "desc",
                1 => "asc",
                _ => return Err(Error::invalid("a field's dir must be 0 or 1")),
            };
            // SAFETY: the caller vouches for each field's name.
            let name = required("a field's name", unsafe { c::text("a field's name", def.name) }?)?;
            fields.push([(Value::text("name"), Value::text(name)), (Value::text("order"), Value::text(order))]);
        }
        let fields: Vec<_> = fields.iter().map(|field| Value::pairs(field)).collect();
        let definition = [(Value::text("fields"), Value::list(&fields))];
        required("the connection", conn)?.call("create_board", &[name, Value::pairs(&definition)])
    });
    if let Err(error) = &created {
        // SAFETY: the caller vouches for the buffer.
        unsafe { c::report(error, err, err_size) };
    }
    status(created)
}

/// # Safety
/// `board` is NULL or a C string.
unsafe extern "C" fn delete_board(conn: Conn, board: Str) -> c_int {
    // SAFETY: as above.
    let name = unsafe { argument("the board's name", board) };
    status(guard(|| required("the connection", conn)?.call("delete_board", &[name?])))
}

/// # Safety
/// Each string is NULL or a C string. `names` and `values` are NULL, or have `count` items.
unsafe extern "C" fn set_entry(
    conn: Conn,
    board: Str,
    id: Str,
    names: *const Str,
    values: *const f64,
    count: c_int,
) -> c_int {
    status(guard(|| {
        let conn = required("the connection", conn)?;
        // SAFETY: the caller vouches for the arrays.
        let (names, values) =
            unsafe { (c::slice("field_names", names, count)?, c::slice("field_values", values, count)?) };
        // SAFETY: the caller vouches for every string.
        let text = |what, text| unsafe { argument(what, text) };
        // Shield's C function truncates, where its Lua method rounds.
        let truncates = conn.is_compat()?;
        let mut fields = Vec::with_capacity(names.len());
        for (&name, &value) in names.iter().zip(values) {
            fields.push((text("a name", name)?, Value::Float(if truncates { value.trunc() } else { value })));
        }
        conn.call("set_entry", &[text("the board's name", board)?, text("player_id", id)?, Value::pairs(&fields)])
    }))
}

/// # Safety
/// Each string is NULL or a C string.
unsafe extern "C" fn remove_entry(conn: Conn, board: Str, id: Str) -> c_int {
    // SAFETY: as above.
    status(guard(|| unsafe { call_for_player(conn, "remove_entry", board, id) }))
}

/// # Safety
/// Each string is NULL or a C string.
unsafe extern "C" fn get_entry(conn: Conn, board: Str, id: Str, out: Out<Entry>) -> c_int {
    let Some(out) = out else { return -1 };
    let out = out.write(NO_ENTRY);
    status(guard(|| {
        // SAFETY: as above.
        let found = unsafe { call_for_player(conn, "get_entry", board, id) }?;
        let Response::Entry(fields, entry) = found else { return Err(Error::invalid("the player has no entry")) };
        *out = Entry {
            player_id: c::string(&entry.player),
            field_names: c::array(fields.iter().map(|field| c::string(&field.name)).collect()),
            field_values: c::array(entry.values.iter().map(|value| value.as_f64()).collect()),
            field_count: fields.len() as c_int,
            rank: entry.rank as i64,
        };
        Ok(())
    }))
}

/// # Safety
/// Each string is NULL or a C string.
unsafe extern "C" fn get_rank(conn: Conn, board: Str, id: Str, out: Out<i64>) -> c_int {
    let Some(out) = out else { return -1 };
    // SAFETY: as above.
    let found = guard(|| unsafe { call_for_player(conn, "get_rank", board, id) });
    let rank = if let Ok(Response::Integer(rank)) = found { rank } else { 0 };
    out.write(rank);
    if rank > 0 { 0 } else { -1 }
}

/// # Safety
/// `board` is NULL or a C string.
unsafe extern "C" fn top_n(conn: Conn, board: Str, n: c_int, out: Out<Top>) -> c_int {
    let Some(out) = out else { return -1 };
    let top = guard(|| {
        // SAFETY: as above.
        let name = unsafe { argument("the board's name", board) }?;
        let found = required("the connection", conn)?.call("top_n", &[name, Value::Integer(n.into())])?;
        let found = if let Response::Entries(entries) = &found { entries.as_slice() } else { &[] };
        let entries =
            found.iter().map(|one| Entry { player_id: c::string(&one.player), rank: one.rank as i64, ..NO_ENTRY });
        Ok(Top {
            success: 1,
            error_msg: EMPTY,
            entries: c::array(entries.collect()),
            entry_count: found.len() as c_int,
            ..NO_TOP
        })
    });
    let failed = |error: Error| {
        let code = if error.code == Code::InvalidArgs { c"invalid_args" } else { c"lb_query_failed" };
        Top { error_code: code.as_ptr(), error_msg: c::string(error.message), ..NO_TOP }
    };
    let status = if top.is_ok() { 0 } else { -1 };
    out.write(top.unwrap_or_else(failed));
    status
}

/// # Safety
/// `top` is NULL, or as `top_n` or this function left it.
unsafe extern "C" fn free_result(top: Option<&mut Top>) {
    let Some(top) = top else { return };
    let top = std::mem::replace(top, NO_TOP);
    // SAFETY: `top_n` allocated the entries, and the message only of a failure. The caller's copy is now empty.
    unsafe {
        for at in 0..top.entry_count.max(0) as usize {
            free_entry(top.entries.add(at).as_mut());
        }
        c::free(top.entries);
        if top.success == 0 {
            c::free(top.error_msg);
        }
    }
}

/// # Safety
/// `entry` is NULL, or as `get_entry`, `top_n` or this function left it.
unsafe extern "C" fn free_entry(entry: Option<&mut Entry>) {
    let Some(entry) = entry else { return };
    let entry = std::mem::replace(entry, NO_ENTRY);
    // SAFETY: each pointer is NULL or was allocated here, and the caller's copy is now empty.
    unsafe {
        for &name in c::slice("", entry.field_names, entry.field_count).unwrap_or_default() {
            c::free(name);
        }
        c::free(entry.field_names);
        c::free(entry.field_values);
        c::free(entry.player_id);
    }
}
