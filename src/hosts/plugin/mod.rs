//! The library as a plugin of the Shield host: its entry point, and the life of an instance.
//!
//! The `unsafe` blocks rely on the host's ABI: its pointers are NULL or valid, and `ctx` lives until `shutdown`.

mod c;
mod embedded;
mod interface;

use std::cell::RefCell;
use std::ffi::{CStr, CString, c_int, c_void};
use std::mem::MaybeUninit;
use std::ptr::null;
use std::sync::Mutex;

use leaderboard::client::config::Config;
use leaderboard::client::redis_driver;
use leaderboard::client::registry::{self, Binding, User};
use leaderboard::error::{Code, Error, Result};
use leaderboard::system;
use leaderboard::threads::lock;
use mlua::ffi::lua_State;

use self::c::{Str, guard, required};

const PACKAGE: &CStr = c"leaderboard.redis";

type Report<'a> = Option<&'a mut MaybeUninit<HostError>>;

#[repr(C)]
pub struct Abi {
    abi_version: u32,
    struct_size: u32,
    package_id: Str,
    package_version: Str,
    create: unsafe extern "C" fn(Option<&CreateArgs>, Option<&mut MaybeUninit<*mut Instance>>, Report) -> c_int,
}

// SAFETY: its pointers are to constants.
unsafe impl Sync for Abi {}

#[repr(C)]
struct CreateArgs {
    host_api: *const HostApi,
    ctx: *mut c_void,
    instance_id: Str,
    config_json: Str,
}

/// Up to the last function that is used.
#[repr(C)]
struct HostApi {
    _log: *const c_void,
    _report_error: *const c_void,
    _config_get: *const c_void,
    _dependency: *const c_void,
    _lua_state: *const c_void,
    _lua_add_path: *const c_void,
    binding_instance_id: Option<Resolve>,
}

type Resolve = unsafe extern "C" fn(*mut c_void, Str) -> Str;

#[repr(C)]
struct HostError {
    code: Str,
    message: Str,
    hint: Str,
    package_id: Str,
    instance_id: Str,
    phase: Str,
}

#[repr(C)]
struct Instance {
    struct_size: u32,
    instance_id: Str,
    get_interface: unsafe extern "C" fn(*mut Instance, Str, Report) -> *const c_void,
    start: unsafe extern "C" fn(Option<&Instance>, Report) -> c_int,
    shutdown: extern "C" fn(Option<Box<Instance>>),
    register_lua: unsafe extern "C" fn(*mut Instance, *mut lua_State, Report) -> c_int,
    // The host sees only the members above.
    id: CString,
    has_address: bool,
    _user: User,
}

/// What resolving a binding needs of a live instance.
struct Live {
    /// The address of the instance's id, which also tells instances apart.
    id: usize,
    config: Config,
    resolve: Option<Resolve>,
    ctx: usize,
}

static LIVE: Mutex<Vec<Live>> = Mutex::new(Vec::new());

#[unsafe(no_mangle)]
pub extern "C" fn shield_plugin_get_v1() -> &'static Abi {
    static ABI: Abi = Abi {
        abi_version: 1,
        struct_size: size_of::<Abi>() as u32,
        package_id: PACKAGE.as_ptr(),
        package_version: c::VERSION,
        create,
    };
    system::stay_loaded();
    &ABI
}

fn config_of(binding: &str) -> Option<Config> {
    let (binding, live) = (CString::new(binding).ok()?, lock(&LIVE));
    // SAFETY: `ctx` is that of an instance which is live while the lock is held.
    let asked = live.iter().find_map(|one| Some(unsafe { one.resolve?(one.ctx as *mut c_void, binding.as_ptr()) }))?;
    // SAFETY: the host answers with NULL or a C string.
    let id = unsafe { c::bytes(asked) }?;
    // SAFETY: each id is a live instance's C string.
    live.iter().find(|one| unsafe { c::bytes(one.id as Str) } == Some(id)).map(|one| one.config.clone())
}

/// The host copies the strings before its next call on this thread.
fn status(outcome: Result<()>, code: &'static CStr, phase: &'static CStr, report: Report) -> c_int {
    thread_local!(static MESSAGE: RefCell<CString> = RefCell::default());
    let Err(error) = outcome else { return 0 };
    MESSAGE.set(CString::new(error.to_string()).unwrap_or_default());
    let message = MESSAGE.with_borrow(|message| message.as_ptr());
    let (code, package_id, phase) = (code.as_ptr(), PACKAGE.as_ptr(), phase.as_ptr());
    if let Some(report) = report {
        report.write(HostError { code, message, hint: null(), package_id, instance_id: null(), phase });
    }
    1
}

/// # Safety
/// The strings of `args` are NULL or C strings, and its `host_api` is NULL or outlives the instance.
unsafe extern "C" fn create(
    args: Option<&CreateArgs>,
    out: Option<&mut MaybeUninit<*mut Instance>>,
    report: Report,
) -> c_int {
    let created = guard(|| {
        let (args, out) = (required("args", args)?, required("out", out)?);
        // SAFETY: the caller vouches for the strings.
        let settings =
            unsafe { c::text("config_json", args.config_json) }?.filter(|&text| text != "null").unwrap_or("{}");
        let settings =
            serde_json::from_str(settings).map_err(|_| Code::InvalidConfig.error("config_json is not JSON"))?;
        let config = Config::parse(&settings, "config")?;
        Binding::with_config(config.clone())?;
        registry::set_host(config_of)?;

        // SAFETY: the caller vouches for the strings.
        let id = CString::new(unsafe { c::bytes(args.instance_id) }.unwrap_or_default()).unwrap_or_default();
        // SAFETY: the caller vouches for the host's table.
        let resolve = unsafe { args.host_api.as_ref() }.and_then(|api| api.binding_instance_id);
        lock(&LIVE).push(Live { id: id.as_ptr() as usize, config, resolve, ctx: args.ctx as usize });
        let (struct_size, instance_id) = (std::mem::offset_of!(Instance, id) as u32, id.as_ptr());
        let instance = Instance {
            struct_size,
            instance_id,
            get_interface,
            start,
            shutdown,
            register_lua,
            id,
            has_address: redis_driver::has_own_address(&settings),
            _user: User::arrive(),
        };
        out.write(Box::into_raw(Box::new(instance)));
        Ok(())
    });
    status(created, c"plugin.create.failed", c"create", report)
}

/// # Safety
/// `name` is NULL or a C string.
unsafe extern "C" fn get_interface(_: *mut Instance, name: Str, report: Report) -> *const c_void {
    // SAFETY: as above.
    if unsafe { c::bytes(name) } == Some(interface::NAME.to_bytes()) {
        return (&raw const interface::INTERFACE).cast();
    }
    let refusal = Error::invalid(format!("this package provides only {:?}", interface::NAME));
    status(Err(refusal), c"plugin.interface.not_found", c"get_interface", report);
    null()
}

/// Connections are opened on demand, so a server can start while Redis is down.
///
/// # Safety
/// `instance` is NULL, or came from `create` and has not been shut down.
unsafe extern "C" fn start(instance: Option<&Instance>, report: Report) -> c_int {
    let started = guard(|| check_address(required("the instance", instance)?));
    status(started, c"plugin.init.failed", c"start", report)
}

/// A driver does not tell where its Redis is, and a newer host does not even say whether one is wired. `create` is too
/// early to refuse, since an instance that is never started may still serve the C interface's `connect`.
fn check_address(instance: &Instance) -> Result<()> {
    if instance.has_address {
        return Ok(());
    }
    Err(Code::InvalidConfig.error(
        "config has no address; set host and port there. This plugin opens its own connections, and cannot use those \
         of a redis.driver: copy the driver's host, port, password and db",
    ))
}

extern "C" fn shutdown(instance: Option<Box<Instance>>) {
    let stop = || {
        let instance = required("the instance", instance)?;
        lock(&LIVE).retain(|one| one.id != instance.id.as_ptr() as usize);
        Ok(())
    };
    guard(stop).ok();
}

/// # Safety
/// `state` is NULL, or a live Lua state that no other thread is using.
unsafe extern "C" fn register_lua(_: *mut Instance, state: *mut lua_State, report: Report) -> c_int {
    // SAFETY: as above.
    let installed = guard(|| unsafe {
        embedded::install(required("the Lua state", Some(state).filter(|state| !state.is_null()))?)
    });
    status(installed, c"plugin.lua_register.failed", c"register_lua", report)
}
