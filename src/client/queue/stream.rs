//! One caller of the queue, such as a Lua state. Its calls keep their order.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, AtomicUsize, Ordering::SeqCst};
use std::time::{Duration, Instant};

use super::bell::Bell;

pub struct Stream {
    pub pid: u32,
    pub outstanding: AtomicUsize,
    /// The longest `command_timeout_ms` among the instances that it has queued on.
    pub timeout_ms: AtomicU64,
    pub bell: Bell,
}

impl Stream {
    pub fn new() -> Arc<Stream> {
        let (outstanding, timeout_ms, bell) = Default::default();
        Arc::new(Stream { pid: std::process::id(), outstanding, timeout_ms, bell })
    }

    /// Waits for this caller's calls, for at most `command_timeout_ms`.
    pub fn drain(&self) {
        let deadline = Instant::now() + Duration::from_millis(self.timeout_ms.load(SeqCst));
        wait_until(deadline, || self.outstanding.load(SeqCst) == 0);
        self.bell.close();
    }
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
