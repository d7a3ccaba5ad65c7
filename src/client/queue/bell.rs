//! A host's event loop cannot wait on a ticket, but it can on a socket of its own. It connects to a loopback port
//! that takes one connection, and is sent a byte whenever a ticket is ready. Each side closes only its own end.

use std::io::{self, Write};
use std::net::{Ipv4Addr, TcpListener, TcpStream};
use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};

use crate::lock;

#[derive(Default)]
pub struct Bell {
    sockets: Mutex<Sockets>,
    has_rung: AtomicBool,
}

#[derive(Default)]
struct Sockets {
    listener: Option<TcpListener>,
    line: Option<TcpStream>,
}

impl Bell {
    /// Returns the port for the host to connect to.
    pub fn open(&self) -> io::Result<u16> {
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0))?;
        listener.set_nonblocking(true)?;
        let port = listener.local_addr()?.port();
        *lock(&self.sockets) = Sockets { listener: Some(listener), line: None };
        Ok(port)
    }

    /// Takes the host's connection, and stops listening.
    pub fn connect(&self) -> io::Result<()> {
        let mut sockets = lock(&self.sockets);
        let (line, _) = sockets.listener.take().ok_or(io::ErrorKind::NotConnected)?.accept()?;
        line.set_nonblocking(true)?;
        line.set_nodelay(true)?;
        sockets.line = Some(line);
        self.rearm();
        Ok(())
    }

    pub fn close(&self) {
        *lock(&self.sockets) = Sockets::default();
    }

    /// The host calls this after it hears the bell and before it looks at its tickets.
    pub fn rearm(&self) {
        self.has_rung.store(false, SeqCst);
    }

    pub fn ring(&self) {
        if !self.has_rung.swap(true, SeqCst)
            && let Some(line) = &mut lock(&self.sockets).line
        {
            // If the host has hung up, it has also stopped waiting on this line.
            line.write_all(b"!").ok();
        }
    }
}
