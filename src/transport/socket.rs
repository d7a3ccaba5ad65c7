//! A socket on which every read and write ends by one deadline.

use std::io::{self, ErrorKind, Read, Write};
use std::net::{IpAddr, SocketAddr, ToSocketAddrs};
use std::sync::mpsc;
use std::time::{Duration, Instant};

use socket2::{SockAddr, TcpKeepalive, Type};

use super::address::Address;
use crate::system;

pub struct Socket {
    inner: socket2::Socket,
    pub deadline: Instant,
    timeout: Duration,
}

impl Socket {
    pub fn connect(address: &Address, deadline: Instant) -> io::Result<Socket> {
        let targets = match address {
            Address::Tcp(host, port) => resolve(host, *port, deadline)?.into_iter().map(SockAddr::from).collect(),
            Address::Unix(path) => vec![SockAddr::unix(path)?],
        };
        let mut failure = io::Error::other("the host has no address");
        for (tried, target) in targets.iter().enumerate() {
            // One silent address must not use up the time of the others.
            match dial(target, time_left(deadline)? / (targets.len() - tried) as u32) {
                Ok(inner) => return Ok(Socket { inner, deadline, timeout: Duration::MAX }),
                Err(error) => failure = error,
            }
        }
        Err(failure)
    }

    /// An idle connection that is readable was closed by the other end.
    pub fn is_quiet(&self) -> bool {
        system::peek_without_waiting(&self.inner).is_err_and(|error| error.kind() == ErrorKind::WouldBlock)
    }

    fn until_deadline(&mut self, mut io: impl FnMut(&socket2::Socket) -> io::Result<usize>) -> io::Result<usize> {
        loop {
            // A busy connection always finds its timeout in range, and saves the system calls.
            let sixteenth = time_left(self.deadline)? / 16;
            let [shortest, longest] =
                [system::SOCKET_TIMEOUTS.start(), system::SOCKET_TIMEOUTS.end()].map(|share| sixteenth * *share);
            if !(shortest..=longest).contains(&self.timeout) {
                self.timeout = ((shortest + longest) / 2).max(Duration::from_millis(1));
                self.inner.set_read_timeout(Some(self.timeout))?;
                self.inner.set_write_timeout(Some(self.timeout))?;
            }
            match io(&self.inner) {
                Err(error) if matches!(error.kind(), ErrorKind::WouldBlock | ErrorKind::Interrupted) => {}
                done => return done,
            }
        }
    }
}

impl Read for Socket {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.until_deadline(|mut socket| socket.read(buffer))
    }
}

impl Write for Socket {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.until_deadline(|socket| socket.send_with_flags(bytes, system::SEND_FLAGS))
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

fn time_left(deadline: Instant) -> io::Result<Duration> {
    deadline.checked_duration_since(Instant::now()).ok_or_else(|| ErrorKind::TimedOut.into())
}

fn dial(target: &SockAddr, timeout: Duration) -> io::Result<socket2::Socket> {
    let socket = socket2::Socket::new(target.domain(), Type::STREAM, None)?;
    socket.connect_timeout(target, timeout)?;
    if !target.is_unix() {
        socket.set_tcp_nodelay(true)?;
        socket.set_tcp_keepalive(&TcpKeepalive::new().with_time(Duration::from_secs(60)))?;
    }
    Ok(socket)
}

/// The system's resolver takes no timeout, so it gets a thread that can be left behind.
fn resolve(host: &str, port: u16, deadline: Instant) -> io::Result<Vec<SocketAddr>> {
    if let Ok(ip) = host.parse::<IpAddr>() {
        return Ok(vec![SocketAddr::new(ip, port)]);
    }
    let (sender, receiver) = mpsc::channel();
    let target = (host.to_owned(), port);
    crate::threads::spawn("slb-resolver", move || drop(sender.send(target.to_socket_addrs())))?;
    let found =
        receiver.recv_timeout(time_left(deadline)?).map_err(|_| io::Error::other("looking up the host timed out"));
    Ok(found??.collect())
}
