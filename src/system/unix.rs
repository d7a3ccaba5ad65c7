//! Linux and macOS.

use std::ffi::{CStr, OsString, c_int, c_void};
use std::fs::{Metadata, Permissions};
use std::io;
use std::mem::MaybeUninit;
use std::ops::RangeInclusive;
use std::os::unix::ffi::OsStringExt;
use std::os::unix::fs::{MetadataExt, PermissionsExt, fchown};
use std::path::{Path, PathBuf};

use libc::{SIG_BLOCK, SIG_SETMASK, pthread_sigmask, sigdelset, sigfillset, sigset_t};
use tempfile::NamedTempFile;

/// A host that has not masked SIGPIPE would die of a closed connection.
pub const SEND_FLAGS: c_int = libc::MSG_NOSIGNAL;
/// In sixteenths of the time that is left. The kernel may fire a long timeout an eighth late, so it is set short and renewed.
pub const SOCKET_TIMEOUTS: RangeInclusive<u32> = 8..=14;

/// A thread raises these at itself, and the host's crash handler must see them.
const FAULTS: [c_int; 5] = [libc::SIGSEGV, libc::SIGBUS, libc::SIGFPE, libc::SIGILL, libc::SIGABRT];

/// Looks for a byte without taking it. `WouldBlock` if there is none.
pub fn peek_without_waiting(socket: &socket2::Socket) -> io::Result<usize> {
    socket.recv_with_flags(&mut [MaybeUninit::uninit()], libc::MSG_PEEK | libc::MSG_DONTWAIT)
}

/// `None` if the system has no such path.
pub fn path_from_bytes(bytes: Vec<u8>) -> Option<PathBuf> {
    Some(OsString::from_vec(bytes).into())
}

/// It has the rights of the file that it is to replace.
pub fn create_file_in(folder: &Path, prefix: &str, replaced: Option<Metadata>) -> io::Result<NamedTempFile> {
    // Private at first, since whoever opens a file keeps it open when its mode changes.
    let mode = if replaced.is_some() { 0o600 } else { 0o666 };
    let file = tempfile::Builder::new().prefix(prefix).permissions(Permissions::from_mode(mode)).tempfile_in(folder)?;
    if let Some(replaced) = replaced {
        let mut mode = replaced.mode() & 0o777;
        if fchown(&file, None, Some(replaced.gid())).is_err() {
            // The group's rights were meant for another group.
            mode &= !0o070;
        }
        // A file system without modes may refuse this, and only root may give a file away.
        file.as_file().set_permissions(Permissions::from_mode(mode)).ok();
        fchown(&file, Some(replaced.uid()), None).ok();
    }
    Ok(file)
}

/// Null if the host does not export it.
pub fn find_symbol(name: &CStr) -> *mut c_void {
    // SAFETY: the name is a C string.
    unsafe { libc::dlsym(libc::RTLD_DEFAULT, name.as_ptr()) }
}

/// Keeps `lua_close` from unloading the library. Here `build.rs` does that, with a flag for the linker.
pub fn stay_loaded() {}

/// The handler runs when the process exits, while the other threads still do.
pub fn at_exit(handler: extern "C" fn()) {
    // SAFETY: the library is never unloaded, so the function outlives its registration.
    unsafe { libc::atexit(handler) };
}

/// Whether the process is ending, and has only this thread left.
pub fn has_ended_other_threads() -> bool {
    false
}

/// The handler may do only what a signal handler may.
pub fn in_each_forked_child(handler: extern "C" fn()) {
    // SAFETY: the library is never unloaded.
    unsafe { libc::pthread_atfork(None, None, Some(handler)) };
}

/// When this thread wakes on a busy core, it waits for its turn. So it does not interrupt the host for each call, and
/// finds several to send at once. Its share of the core stays the same.
pub fn let_the_host_finish() {
    #[cfg(target_os = "linux")]
    // SAFETY: all zeros is a valid `sched_param`. If the system refuses, the thread is merely slower.
    unsafe {
        libc::pthread_setschedparam(libc::pthread_self(), libc::SCHED_BATCH, &std::mem::zeroed());
    }
}

/// The system gives a signal to any thread that does not block it. A host that waits for one on its own thread, as
/// nginx's master does, would never wake if one of ours took it. Threads that `start` makes inherit the mask, so there is
/// no instant at which they could.
pub fn without_signals<T>(start: impl FnOnce() -> T) -> T {
    // SAFETY: all zeros is a valid `sigset_t`, and each pointer is to a live one.
    let _restore = unsafe {
        let (mut blocked, mut before): (sigset_t, sigset_t) = std::mem::zeroed();
        sigfillset(&mut blocked);
        for fault in FAULTS {
            sigdelset(&mut blocked, fault);
        }
        pthread_sigmask(SIG_BLOCK, &blocked, &mut before);
        Restore(before)
    };
    start()
}

struct Restore(sigset_t);

impl Drop for Restore {
    fn drop(&mut self) {
        // SAFETY: the set is one that the system filled in.
        unsafe { pthread_sigmask(SIG_SETMASK, &self.0, std::ptr::null_mut()) };
    }
}
