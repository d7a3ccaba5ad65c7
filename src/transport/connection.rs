//! One logged-in connection to one server.

use std::io::{self, BufReader, ErrorKind, Read, Write};
use std::sync::Arc;
use std::time::{Duration, Instant};

use redis::{Cmd, ServerError, Value, cmd};
use rustls::ClientConnection;
use smallvec::{SmallVec, smallvec};

use super::address::Address;
use super::config::Login;
use super::refusal::Refusal;
use super::resp::read_reply;
use super::socket::Socket;
use super::tls::{TlsClient, explain};
use super::versions::{self, OLDEST, Version};
use crate::command::{Command, STAND_INS, Script};
use crate::error::{Code, Error, Result};

const BUFFER_BYTES: usize = 16 << 10;

/// What it takes to open a connection, apart from the address.
#[derive(Clone)]
pub struct Dialer {
    pub login: Login,
    pub tls: Option<Arc<TlsClient>>,
    pub timeout: Duration,
    pub role: ConnectionRole,
}

/// What the server is taken for.
#[derive(Clone, Copy, PartialEq)]
pub enum ConnectionRole {
    Any,
    /// A demoted master still accepts connections, so under Sentinel each one asks for its role.
    ConfirmedMaster,
    /// In a Cluster it serves reads only when it is told to.
    Replica {
        is_in_cluster: bool,
    },
}

/// A socket, with TLS on it if that is configured.
struct Stream {
    socket: Socket,
    tls: Option<Box<ClientConnection>>,
}

impl Read for Stream {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        match &mut self.tls {
            Some(tls) => rustls::Stream::new(&mut **tls, &mut self.socket).read(buffer),
            None => self.socket.read(buffer),
        }
    }
}

pub struct Connection {
    stream: BufReader<Stream>,
    spare_buffer: Vec<u8>,
    loaded: Vec<&'static Script>,
    /// For each command in flight, how many replies to helper commands come before its own.
    preludes: smallvec::IntoIter<[u8; 16]>,
    /// It was taken from the pool, not opened for the commands in flight.
    pub is_reused: bool,
    /// Its node's count of demotions when it was opened.
    pub demotions_seen: usize,
    /// `None` if the server does not tell.
    pub version: Option<Version>,
}

impl Connection {
    pub fn open(address: &Address, dialer: &Dialer, deadline: Instant) -> Result<Connection> {
        let unreachable = |cause| cannot_connect(address, &cause);
        let socket = Socket::connect(address, deadline.min(Instant::now() + dialer.timeout)).map_err(unreachable)?;
        let tls = dialer.tls.as_ref().map(|tls| tls.start(address)).transpose().map_err(unreachable)?;
        let mut connection = Connection {
            stream: BufReader::with_capacity(BUFFER_BYTES, Stream { socket, tls }),
            spare_buffer: Vec::new(),
            loaded: Vec::new(),
            preludes: SmallVec::new().into_iter(),
            is_reused: false,
            demotions_seen: 0,
            version: None,
        };
        let unanswered = |cause: io::Error| match cause.kind() {
            ErrorKind::TimedOut if dialer.tls.is_some() => {
                unreachable(io::Error::other("timed out, as it would on a port that does not speak TLS"))
            }
            _ => unreachable(cause),
        };
        for step in login_steps(dialer) {
            match connection.ask(&step).map_err(unanswered)? {
                Value::ServerError(refusal) => return Err(refused_connection(address, &dialer.login, &refusal)),
                Value::Array(role) if role.first() != Some(&Value::BulkString(b"master".into())) => {
                    return Err(unreachable(io::Error::other("it is no longer the master")));
                }
                _ => {}
            }
        }
        // Asked even without a login, so that a server which turns the client away does not do so at a write.
        connection.version = match connection.ask_for_version().map_err(unanswered)? {
            Value::ServerError(refusal) if Refusal::of(&refusal).turns_client_away() => {
                return Err(refused_connection(address, &dialer.login, &refusal));
            }
            facts => Version::parse(facts),
        };
        if let Some(version) = connection.version.filter(|version| *version < OLDEST) {
            let message = format!("Redis at {address} is version {version}; upgrade it to {OLDEST} or later");
            return Err(Code::ConnectionFailed.error(message).retryable(false));
        }
        Ok(connection)
    }

    /// `HELLO` needs no right from 6.2 on, unlike `INFO`. Redis 5 lacks it.
    fn ask_for_version(&mut self) -> io::Result<Value> {
        match self.ask(cmd("HELLO").arg(2))? {
            Value::ServerError(refusal) if without_arguments(&refusal).starts_with("unknown") => {
                self.ask(cmd("INFO").arg("server"))
            }
            facts => Ok(facts),
        }
    }

    pub fn is_alive(&self) -> bool {
        self.stream.get_ref().socket.is_quiet()
    }

    pub fn set_deadline(&mut self, deadline: Instant) {
        self.stream.get_mut().socket.deadline = deadline;
    }

    /// One command and its reply, within the deadline that the connection was last given.
    pub fn ask(&mut self, words: &Cmd) -> io::Result<Value> {
        let reply = self.write(&words.get_packed_command()).and_then(|()| self.read());
        reply.map_err(|cause| self.tls_failure(&cause).map_or(cause, io::Error::other))
    }

    /// A server that refuses a certificate says why and hangs up, so a
    /// write can fail while the reason lies unread.
    fn tls_failure(&mut self, cause: &io::Error) -> Option<rustls::Error> {
        let Stream { socket, tls } = self.stream.get_mut();
        let tls = tls.as_mut()?;
        if matches!(cause.kind(), ErrorKind::BrokenPipe | ErrorKind::ConnectionReset) {
            tls.read_tls(socket).ok();
        }
        tls.process_new_packets().err()
    }

    /// Sends a pipeline. A script is loaded ahead of its first use, which saves a round trip and keeps the order.
    pub fn send(&mut self, commands: &[Command], deadline: Instant) -> io::Result<()> {
        self.set_deadline(deadline);
        let mut bytes = std::mem::take(&mut self.spare_buffer);
        bytes.reserve(256 * commands.len());
        let mut preludes: SmallVec<[u8; 16]> = smallvec![0; commands.len()];
        let is_older = versions::needs_stand_ins(self.version);
        for (command, prelude) in commands.iter().zip(&mut preludes) {
            let replaced = if is_older { versions::with_stand_ins(command) } else { None };
            let (script, words) =
                replaced.as_ref().map_or((command.script, &command.words), |(script, words)| (Some(script), words));
            if let Some(script) = script.filter(|&new| !self.loaded.iter().any(|&old| std::ptr::eq(old, new))) {
                let start = if is_older { STAND_INS } else { "" };
                cmd("SCRIPT").arg("LOAD").arg([start, &script.source].concat()).write_packed_command(&mut bytes);
                self.loaded.push(script);
                *prelude += 1;
            }
            if command.ask.is_some() {
                cmd("ASKING").write_packed_command(&mut bytes);
                *prelude += 1;
            }
            words.write_packed_command(&mut bytes);
        }
        self.preludes = preludes.into_iter();
        let written = self.write(&bytes);
        if bytes.capacity() <= BUFFER_BYTES {
            bytes.clear();
            self.spare_buffer = bytes;
        }
        written
    }

    /// The reply to the next command of the pipeline.
    pub fn receive(&mut self, deadline: Instant) -> io::Result<Value> {
        self.set_deadline(deadline);
        let mut failed_prelude = None;
        for _ in 0..self.preludes.next().unwrap_or(0) {
            failed_prelude =
                Some(self.read()?).filter(|reply| matches!(reply, Value::ServerError(_))).or(failed_prelude);
        }
        match self.read()? {
            Value::ServerError(refusal) if refusal.code() == "NOSCRIPT" => {
                self.loaded.clear();
                Ok(failed_prelude.unwrap_or(Value::ServerError(refusal)))
            }
            reply => Ok(reply),
        }
    }

    fn write(&mut self, bytes: &[u8]) -> io::Result<()> {
        let Stream { socket, tls } = self.stream.get_mut();
        let Some(tls) = tls else { return socket.write_all(bytes) };
        let mut stream = rustls::Stream::new(&mut **tls, socket);
        stream.write_all(bytes).and_then(|()| stream.flush())
    }

    fn read(&mut self) -> io::Result<Value> {
        read_reply(&mut self.stream)
    }
}

pub fn describe(cause: &io::Error) -> String {
    match cause.kind() {
        ErrorKind::UnexpectedEof | ErrorKind::ConnectionReset => "the connection was closed".into(),
        _ => cause.to_string(),
    }
}

fn cannot_connect(address: &Address, cause: &io::Error) -> Error {
    let tls_error = cause.get_ref().and_then(|inner| inner.downcast_ref::<rustls::Error>());
    let reason = match tls_error {
        Some(error) => explain::handshake(error),
        None => format!("{}; check that it is running and reachable", describe(cause)),
    };
    Code::ConnectionFailed
        .error(format!("cannot connect to Redis at {address}: {reason}"))
        .retryable(tls_error.is_none())
}

fn login_steps(dialer: &Dialer) -> Vec<Cmd> {
    let Login { username, password, db } = &dialer.login;
    let mut steps = Vec::new();
    if username.is_some() || password.is_some() {
        steps.push(cmd("AUTH").arg(username).arg(password.as_deref().unwrap_or("")).take());
    }
    if *db != 0 {
        steps.push(cmd("SELECT").arg(db).take());
    }
    match dialer.role {
        ConnectionRole::ConfirmedMaster => steps.push(cmd("ROLE")),
        ConnectionRole::Replica { is_in_cluster: true } => steps.push(cmd("READONLY")),
        ConnectionRole::Any | ConnectionRole::Replica { .. } => {}
    }
    steps
}

/// Redis echoes the arguments of a command that it does not know, and they may be secret.
pub fn without_arguments(refusal: &ServerError) -> &str {
    refusal.details().unwrap_or_default().split(", with args").next().unwrap_or_default()
}

fn refused_connection(address: &Address, login: &Login, refusal: &ServerError) -> Error {
    let details = without_arguments(refusal);
    let details =
        login.password.as_ref().map_or_else(|| details.to_owned(), |password| details.replace(password, "***"));
    let refusal = Refusal::of(refusal);
    let (what, advice) = if refusal.turns_client_away() || refusal.will_pass() {
        ("connection", "")
    } else if login.username.is_some() && details.contains("wrong number of arguments") {
        ("login", "; a username needs Redis 6.0")
    } else {
        ("login", "; check username, password and db")
    };
    let message = format!("Redis at {address} refused the {what}: {} {details}{advice}", refusal.code);
    Code::ConnectionFailed.error(message).retryable(refusal.will_pass())
}
