//! Windows, which has no forks and no signals. `unix.rs` says what each function is for.

use std::ffi::{CStr, c_char, c_int, c_void};
use std::fs::Metadata;
use std::io;
use std::mem::MaybeUninit;
use std::ops::RangeInclusive;
use std::path::{Path, PathBuf};

use tempfile::NamedTempFile;

pub const SEND_FLAGS: c_int = 0;
/// A socket cannot be used again after a timeout, so that must come near the deadline.
pub const SOCKET_TIMEOUTS: RangeInclusive<u32> = 14..=16;

#[link(name = "kernel32")]
unsafe extern "system" {
    fn GetModuleHandleA(name: *const c_char) -> *mut c_void;
    fn GetModuleHandleExA(flags: u32, name: *const c_char, module: *mut *mut c_void) -> i32;
    fn GetProcAddress(module: *mut c_void, name: *const c_char) -> *mut c_void;
}

#[link(name = "ntdll")]
unsafe extern "system" {
    fn RtlDllShutdownInProgress() -> u8;
}

pub fn peek_without_waiting(socket: &socket2::Socket) -> io::Result<usize> {
    socket.set_nonblocking(true)?;
    let peeked = socket.peek(&mut [MaybeUninit::uninit()]);
    socket.set_nonblocking(false).and(peeked)
}

pub fn path_from_bytes(bytes: Vec<u8>) -> Option<PathBuf> {
    String::from_utf8(bytes).ok().map(PathBuf::from)
}

/// It has the rights of its folder.
pub fn create_file_in(folder: &Path, prefix: &str, _replaced: Option<Metadata>) -> io::Result<NamedTempFile> {
    tempfile::Builder::new().prefix(prefix).tempfile_in(folder)
}

/// A symbol belongs to one library here, and not to the process.
pub fn find_symbol(_name: &CStr) -> *mut c_void {
    std::ptr::null_mut()
}

/// Configuration, pools and threads belong to the process, so `lua_close` must not unload them.
pub fn stay_loaded() {
    const PIN_BY_ADDRESS: u32 = 1 | 4;
    // SAFETY: with these flags the name is any address in the library.
    unsafe { GetModuleHandleExA(PIN_BY_ADDRESS, (stay_loaded as *const ()).cast(), &mut std::ptr::null_mut()) };
}

/// A library's own `atexit` would run it only after the other threads are gone. So it goes to each C runtime that the host
/// may be using.
pub fn at_exit(handler: extern "C" fn()) {
    type Register = unsafe extern "C" fn(extern "C" fn()) -> c_int;
    for (runtime, name) in [(c"msvcrt.dll", c"atexit"), (c"ucrtbase.dll", c"_crt_atexit")] {
        // SAFETY: the names are C strings, both functions have that type, and this library is never unloaded.
        unsafe {
            let module = GetModuleHandleA(runtime.as_ptr());
            let found = if module.is_null() { module } else { GetProcAddress(module, name.as_ptr()) };
            if let Some(register) = std::mem::transmute::<*mut c_void, Option<Register>>(found) {
                register(handler);
            }
        }
    }
}

pub fn has_ended_other_threads() -> bool {
    // SAFETY: it only reads a flag.
    unsafe { RtlDllShutdownInProgress() != 0 }
}

pub fn in_each_forked_child(_handler: extern "C" fn()) {}

pub fn let_the_host_finish() {}

pub fn without_signals<T>(start: impl FnOnce() -> T) -> T {
    start()
}
