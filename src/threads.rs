//! Background threads, which leave signals and the core to the host, and waiting for them.

use std::io;
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::thread::{Builder, JoinHandle};
use std::time::{Duration, Instant};

use crate::error::{Code, Error};
use crate::system::{let_the_host_finish, without_signals};

/// A panic in one call must not fail every later one.
pub fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

pub fn no_thread(code: Code, cause: &io::Error) -> Error {
    code.error(format!("cannot start a background thread: {cause}"))
}

/// False if the deadline came first.
pub fn wait_until(deadline: Instant, condition: impl Fn() -> bool) -> bool {
    while !condition() {
        if Instant::now() >= deadline {
            return false;
        }
        std::thread::sleep(Duration::from_micros(200));
    }
    true
}

/// Starts a named thread, or says why the system would not.
pub fn spawn(name: &str, work: impl FnOnce() + Send + 'static) -> io::Result<JoinHandle<()>> {
    let run = || {
        let_the_host_finish();
        work();
    };
    without_signals(|| Builder::new().name(name.into()).spawn(run))
}
