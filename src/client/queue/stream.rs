//! One caller of the queue, such as a Lua state. Its calls keep their order.

use std::io::{self, Write};
use std::net::{Ipv4Addr, TcpListener, TcpStream};
use std::sync::atomic::{AtomicBool, AtomicU64, AtomicUsize, Ordering::SeqCst};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use crate::lock;

pub struct Stream {
    pub pid: u32,
    pub outstanding: AtomicUsize,
    /// The longest `command_timeout_ms` among the instances that it has queued on.
    pub timeout_ms: AtomicU64,
    bell: Mutex<Bell>,
    has_rung: AtomicBool,
}

/// A host's event loop cannot wait on a ticket, but it can on a socket of its own. It connects to a loopback port
/// that takes one connection, and is sent a byte whenever a ticket is ready. Each side closes only its own end.
#[derive(Default)]
struct Bell {
    listener: Option<TcpListener>,
    line: Option<TcpStream>,
}

impl Stream {
    pub fn new() -> Arc<Stream> {
        let (outstanding, timeout_ms, bell, has_rung) = Default::default();
        Arc::new(Stream { pid: std::process::id(), outstanding, timeout_ms, bell, has_rung })
    }

    /// Waits for this caller's calls, for at most `command_timeout_ms`.
    pub fn drain(&self) {
        let deadline = Instant::now() + Duration::from_millis(self.timeout_ms.load(SeqCst));
        wait_until(deadline, || self.outstanding.load(SeqCst) == 0);
        self.close_bell();
    }

    pub fn close_bell(&self) {
        *lock(&self.bell) = Bell::default();
    }

    /// Returns the port for the host to connect to.
    pub fn open_bell(&self) -> io::Result<u16> {
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0))?;
        listener.set_nonblocking(true)?;
        let port = listener.local_addr()?.port();
        *lock(&self.bell) = Bell { listener: Some(listener), line: None };
        Ok(port)
    }

    /// Takes the host's connection, and stops listening.
    pub fn connect_bell(&self) -> io::Result<()> {
        let mut bell = lock(&self.bell);
        let (line, _) = bell.listener.take().ok_or(io::ErrorKind::NotConnected)?.accept()?;
        line.set_nonblocking(true)?;
        line.set_nodelay(true)?;
        bell.line = Some(line);
        self.rearm_bell();
        Ok(())
    }

    /// The host calls this after it hears the bell and before it looks at its tickets.
    pub fn rearm_bell(&self) {
        self.has_rung.store(false, SeqCst);
    }

    pub fn ring(&self) {
        if !self.has_rung.swap(true, SeqCst)
            && let Some(line) = &mut lock(&self.bell).line
        {
            // If the host has hung up, it has also stopped waiting on this line.
            line.write_all(b"!").ok();
        }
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
