//! One caller of the queue, such as a Lua state. Its calls keep their order.

use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicU64, AtomicUsize};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use super::wake_socket::WakeSocket;
use crate::board::name::Name;
use crate::process_id::process_id;
use crate::threads::wait_until;

pub struct Caller {
    pub pid: u32,
    pub outstanding: AtomicUsize,
    /// The longest `command_timeout_ms` among the instances that it has queued on.
    pub timeout_ms: AtomicU64,
    /// Through which it has last changed a shared profile.
    pub last_profile_board: Mutex<Option<Name>>,
    pub wake_socket: WakeSocket,
}

impl Caller {
    pub fn new() -> Arc<Caller> {
        Arc::new(Caller {
            pid: process_id(),
            outstanding: AtomicUsize::new(0),
            timeout_ms: AtomicU64::new(0),
            last_profile_board: Mutex::default(),
            wake_socket: WakeSocket::default(),
        })
    }

    /// Waits for this caller's calls, for at most `command_timeout_ms`.
    pub fn drain(&self) {
        let deadline = Instant::now() + Duration::from_millis(self.timeout_ms.load(SeqCst));
        wait_until(deadline, || self.outstanding.load(SeqCst) == 0);
        self.wake_socket.close();
    }
}
