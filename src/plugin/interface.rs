//! The `shield.leaderboard.v1` function table. `plugin/shield_leaderboard.h` is its contract, and says what each
//! `unsafe` block here relies on. A pointer that may be NULL arrives as an `Option`.

use std::ffi::{c_char, c_int};
use std::mem::MaybeUninit;
use std::ptr::{null, null_mut};
use std::sync::Arc;

use serde_json::{Map, Value, json};

use super::c::{self, Str, guard, required};
use crate::board::definition::Definition;
use crate::board::field::{Field, Given, Order};
use crate::board::selector::{Name, Selector, check_length};
use crate::client::blocking;
use crate::client::instance::Runtime;
use crate::client::registry::{Binding, User};
use crate::error::{Code, Error, Result};
use crate::limits;
use crate::ops::read::Read;
use crate::ops::read::window::Anchor;
use crate::ops::request::Request;
use crate::ops::response::Response;
use crate::ops::shield::{self, Call};
use crate::ops::write::{Change, Update, Write};
use crate::settings::Word;
use crate::transport::config::Config;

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

/// One call on one board, which is Shield's own under `compat`.
struct Target {
    runtime: Arc<Runtime>,
    ranking: Selector,
}

impl Target {
    unsafe fn new(conn: Conn, board: Str) -> Result<Target> {
        let runtime = required("the connection", conn)?.binding.runtime()?;
        let name = Name::new(required("the board's name", unsafe { c::bytes(board) })?)?;
        Ok(Target { ranking: Selector::current(name, runtime.memory.clock.now_s()), runtime })
    }

    fn run(self, shields: impl FnOnce() -> Call, ours: impl FnOnce(Selector) -> Result<Request>) -> Result<Response> {
        let request = match self.runtime.config().compat {
            Some(_) => Request::Shield(self.ranking.name, shields()),
            None => ours(self.ranking)?,
        };
        self.runtime.stats.count_call();
        blocking::call(&self.runtime, &request)
    }
}

unsafe fn player(id: Str) -> Result<Vec<u8>> {
    required("player_id", unsafe { c::bytes(id) }).map(<[u8]>::to_vec)
}

fn checked(player: &[u8]) -> Result<Vec<u8>> {
    check_length("player_id", player, limits::ID_BYTES).map(|()| player.to_vec())
}

fn status<T>(outcome: Result<T>) -> c_int {
    if outcome.is_ok() { 0 } else { -1 }
}

unsafe fn config(args: &ConnectArgs) -> Result<Config> {
    let mut settings = Map::new();
    for (key, text) in [("host", args.host), ("password", args.password)] {
        settings.extend(unsafe { c::text(key, text) }?.map(|text| (key.to_owned(), text.into())));
    }
    let numbers = [args.port, args.db, args.connect_timeout_ms, args.command_timeout_ms];
    for (key, number) in ["port", "db", "connect_timeout_ms", "command_timeout_ms"].into_iter().zip(numbers) {
        settings.extend((number != 0).then(|| (key.to_owned(), number.into())));
    }
    if let Some(extra) = unsafe { c::text("extra_json", args.extra_json) }? {
        let Ok(Value::Object(extra)) = serde_json::from_str(extra) else {
            return Err(Code::InvalidConfig.error("extra_json is not a JSON object"));
        };
        settings.extend(extra);
    }
    Config::parse(&settings.into(), "config")
}

unsafe extern "C" fn connect(args: Option<&ConnectArgs>, err: *mut c_char, err_size: c_int) -> Option<Box<Connection>> {
    let connected = guard(|| {
        let binding = Binding::with_config(unsafe { config(required("args", args)?) }?)?;
        let connection = Connection { binding, _user: User::arrive() };
        blocking::call(&connection.binding.runtime()?, &Request::Ping).map(|_| Box::new(connection))
    });
    connected.inspect_err(|error| unsafe { c::report(error, err, err_size) }).ok()
}

extern "C" fn disconnect(conn: Option<Box<Connection>>) {
    guard(|| {
        drop(conn);
        Ok(())
    })
    .ok();
}

unsafe extern "C" fn create_board(
    conn: Conn,
    config: Option<&BoardConfig>,
    err: *mut c_char,
    err_size: c_int,
) -> c_int {
    let created = guard(|| {
        let config = required("config", config)?;
        let field = |def: &FieldDef| {
            let order =
                usize::try_from(def.dir).ok().and_then(|dir| [Order::Descending, Order::Ascending].get(dir).copied());
            let order = order.ok_or_else(|| Error::invalid("a field's dir must be 0 or 1"))?;
            Ok(Field::plain(required("a field's name", unsafe { c::text("a field's name", def.name) }?)?, order))
        };
        let fields = unsafe { c::slice("field_defs", config.field_defs, config.field_count) }?.iter().map(field);
        let fields: Arc<[Field]> = fields.collect::<Result<_>>()?;
        let described: Value =
            fields.iter().map(|field| json!({ "name": field.name, "order": field.order.word() })).collect();
        unsafe { Target::new(conn, config.name) }?.run(
            || Call::Create(if fields.is_empty() { Definition::default().fields } else { fields }),
            |ranking| Ok(Request::Create(ranking.name, Definition::parse(&json!({ "fields": described }))?.into())),
        )
    });
    status(created.inspect_err(|error| unsafe { c::report(error, err, err_size) }))
}

unsafe extern "C" fn delete_board(conn: Conn, board: Str) -> c_int {
    status(guard(|| {
        unsafe { Target::new(conn, board) }?.run(|| Call::Delete, |ranking| Ok(Request::Delete(ranking.name)))
    }))
}

unsafe extern "C" fn set_entry(
    conn: Conn,
    board: Str,
    id: Str,
    names: *const Str,
    values: *const f64,
    count: c_int,
) -> c_int {
    status(guard(|| {
        let (names, values) =
            unsafe { (c::slice("field_names", names, count)?, c::slice("field_values", values, count)?) };
        let named =
            names.iter().zip(values).map(|(&name, &value)| Ok((required("a name", unsafe { c::bytes(name) })?, value)));
        let (named, id) = (named.collect::<Result<Vec<_>>>()?, unsafe { player(id) }?);
        unsafe { Target::new(conn, board) }?.run(
            // The plugin's C function truncates, where its Lua method rounds.
            || Call::Set {
                player: id.clone(),
                values: named.iter().map(|&(name, v)| (name.into(), shield::whole(v))).collect(),
            },
            |ranking| {
                let values = named.iter().map(|&(name, value)| (name.into(), Given::Float(value))).collect();
                let change = Change::Update(Update { values, ..Update::default() });
                Ok(Request::Write(Write { ranking, player: checked(&id)?, change }))
            },
        )
    }))
}

unsafe extern "C" fn remove_entry(conn: Conn, board: Str, id: Str) -> c_int {
    status(guard(|| {
        let id = unsafe { player(id) }?;
        let ours = |ranking| Ok(Request::Write(Write { ranking, player: checked(&id)?, change: Change::Remove }));
        unsafe { Target::new(conn, board) }?.run(|| Call::Remove(id.clone()), ours)
    }))
}

unsafe extern "C" fn get_entry(conn: Conn, board: Str, id: Str, out: Out<Entry>) -> c_int {
    let Some(out) = out.map(|out| out.write(NO_ENTRY)) else { return -1 };
    let found = guard(|| {
        let id = unsafe { player(id) }?;
        let ours = |ranking| Ok(Request::Read(ranking, Read::Entry(checked(&id)?)));
        if let Response::Entry(fields, entry) =
            unsafe { Target::new(conn, board) }?.run(|| Call::Entry(id.clone()), ours)?
        {
            *out = Entry {
                player_id: c::string(&entry.player),
                field_names: c::array(fields.iter().map(|field| c::string(&field.name)).collect()),
                field_values: c::array(entry.values.iter().map(|value| value.as_f64()).collect()),
                field_count: fields.len() as c_int,
                rank: entry.rank as i64,
            };
        }
        Ok(())
    });
    if found.is_ok() && !out.player_id.is_null() { 0 } else { -1 }
}

unsafe extern "C" fn get_rank(conn: Conn, board: Str, id: Str, out: Out<i64>) -> c_int {
    let Some(out) = out else { return -1 };
    let found = guard(|| {
        let id = unsafe { player(id) }?;
        let ours = |ranking| Ok(Request::Read(ranking, Read::Rank { player: checked(&id)?, cached: false }));
        unsafe { Target::new(conn, board) }?.run(|| Call::Rank(id.clone()), ours)
    });
    if *out.write(if let Ok(Response::Integer(rank)) = found { rank } else { 0 }) > 0 { 0 } else { -1 }
}

unsafe extern "C" fn top_n(conn: Conn, board: Str, n: c_int, out: Out<Top>) -> c_int {
    let Some(out) = out else { return -1 };
    let top = guard(|| {
        let refusal = || Error::invalid(format!("n must be from 1 to {}, not {n}", limits::ROWS));
        let n = usize::try_from(n).ok().filter(|&n| n > 0).ok_or_else(refusal)?;
        let ours = |ranking| {
            (n <= limits::ROWS).then(|| Request::Read(ranking, Read::Window(Anchor::Index(0), n))).ok_or_else(refusal)
        };
        let found = unsafe { Target::new(conn, board) }?.run(|| Call::Top(n as u64), ours)?;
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
    out.write(top.unwrap_or_else(failed)).success - 1
}

unsafe extern "C" fn free_result(top: Option<&mut Top>) {
    let Some(top) = top.map(|top| std::mem::replace(top, NO_TOP)) else { return };
    unsafe {
        (0..top.entry_count.max(0) as usize).for_each(|at| free_entry(top.entries.add(at).as_mut()));
        c::free(top.entries);
        if top.success == 0 {
            c::free(top.error_msg);
        }
    }
}

unsafe extern "C" fn free_entry(entry: Option<&mut Entry>) {
    let Some(entry) = entry.map(|entry| std::mem::replace(entry, NO_ENTRY)) else { return };
    unsafe {
        c::slice("", entry.field_names, entry.field_count).unwrap_or_default().iter().for_each(|&name| c::free(name));
        c::free(entry.field_names);
        c::free(entry.field_values);
        c::free(entry.player_id);
    }
}
