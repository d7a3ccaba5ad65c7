//! One server: its pool of connections, and pipelines on them.

use std::io::{self, ErrorKind};
use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};
use std::time::{Duration, Instant};

use redis::Value;

use super::address::Address;
use super::connection::{Connection, ConnectionRole, Dialer, describe};
use super::pool::{ConnectionPool, PoolEntry};
use super::refusal::Refusal;
use crate::command::{Answered, Cause, Command, Failure};
use crate::error::{Code, Error};
use crate::threads::no_thread;

pub struct Node {
    pub address: Address,
    dialer: Dialer,
    size: u32,
    /// Made by the first call, since that needs a thread and so can fail.
    connections: OnceLock<ConnectionPool>,
    open: AtomicUsize,
    /// How often the server has turned out to be a replica. Its name may lead to the new master by now, so the
    /// connections from before are not used again.
    demotions: AtomicUsize,
    /// It has not answered since it last failed, so another node may have taken its place.
    is_suspect: AtomicBool,
}

/// Commands that were sent to a node, or could not be.
pub struct SentCommands<'a> {
    node: &'a Node,
    commands: Vec<Command>,
    /// The connection goes back to the pool only once every reply is read, so a late reply reaches no one.
    lent: Result<(PoolEntry, Connection), Failure>,
}

impl Node {
    pub fn new(address: Address, dialer: Dialer, size: u32) -> Node {
        Node {
            address,
            dialer,
            size,
            connections: OnceLock::new(),
            open: AtomicUsize::new(0),
            demotions: AtomicUsize::new(0),
            is_suspect: AtomicBool::new(false),
        }
    }

    pub fn is_replica(&self) -> bool {
        matches!(self.dialer.role, ConnectionRole::Replica { .. })
    }

    pub fn is_suspect(&self) -> bool {
        self.is_suspect.load(Relaxed)
    }

    pub fn set_suspect(&self, is_suspect: bool) {
        self.is_suspect.store(is_suspect, Relaxed);
    }

    /// How many connections are open, and how many of them are lent.
    pub fn usage(&self) -> (usize, usize) {
        let Some(connections) = self.connections.get() else { return (0, 0) };
        let state = connections.pool.state();
        (self.open.load(Relaxed), (state.connections - state.idle_connections) as usize)
    }

    pub fn send(&self, commands: Vec<Command>, deadline: Instant) -> SentCommands<'_> {
        let lent = self.connect(deadline).map_err(|error| Failure { cause: Cause::Unreachable, error });
        let lent = lent.and_then(|(entry, mut connection)| match connection.send(&commands, deadline) {
            Ok(()) => Ok((entry, connection)),
            Err(cause) => Err(self.lose_connection(&cause)),
        });
        SentCommands { node: self, commands, lent }
    }

    fn connect(&self, deadline: Instant) -> Result<(PoolEntry, Connection), Error> {
        let mut entry =
            self.connections()?.pool.get_timeout(deadline.saturating_duration_since(Instant::now())).map_err(|_| {
                let (size, address) = (self.size, &self.address);
                Code::ConnectionFailed
                    .error(format!("all {size} connections to Redis at {address} stayed busy; raise pool_size"))
            })?;
        let demotions = self.demotions.load(Relaxed);
        if let Some(mut connection) = entry.take() {
            if connection.demotions_seen == demotions && connection.is_alive() {
                connection.is_reused = true;
                return Ok((entry, connection));
            }
            self.open.fetch_sub(1, Relaxed);
        }
        let mut connection = Connection::open(&self.address, &self.dialer, deadline)?;
        connection.demotions_seen = demotions;
        self.open.fetch_add(1, Relaxed);
        Ok((entry, connection))
    }

    fn connections(&self) -> Result<&ConnectionPool, Error> {
        if let Some(connections) = self.connections.get() {
            return Ok(connections);
        }
        let connections = ConnectionPool::new(self.size).map_err(|cause| no_thread(Code::ConnectionFailed, &cause))?;
        Ok(self.connections.get_or_init(|| connections))
    }

    fn lose_connection(&self, cause: &io::Error) -> Failure {
        self.open.fetch_sub(1, Relaxed);
        match cause.kind() {
            ErrorKind::TimedOut => timed_out(&self.address),
            _ => unanswered(format!("Redis at {} did not answer: {}", self.address, describe(cause))),
        }
    }
}

impl SentCommands<'_> {
    /// `observe` sees each refusal, and may correct what is made of it.
    pub fn receive(
        self,
        deadline: Instant,
        mut observe: impl FnMut(&mut Command, &Refusal, &mut Failure),
    ) -> Vec<Answered> {
        let SentCommands { node, commands, mut lent } = self;
        // Another node may have used up the time while this one's replies lay waiting.
        let deadline = deadline.max(Instant::now() + Duration::from_millis(2));
        let is_reused = lent.as_ref().is_ok_and(|(_, connection)| connection.is_reused);
        let mut is_demoted = false;
        let answer = |mut command: Command| {
            command.ask = None;
            let reply = match lent.as_mut().map(|(_, connection)| connection.receive(deadline)) {
                Ok(Ok(Value::ServerError(error))) => {
                    let refusal = Refusal::of(&error);
                    let mut failure = refusal.failure(&command, &node.address);
                    is_demoted |= refusal.is_demotion();
                    if refusal.is_demotion() && is_reused {
                        // A new connection may reach the new master.
                        failure.cause = Cause::Redirected;
                    }
                    observe(&mut command, &refusal, &mut failure);
                    Err(failure)
                }
                Ok(Ok(value)) => Ok(value),
                Ok(Err(cause)) => {
                    let failure = node.lose_connection(&cause);
                    lent = Err(failure.clone());
                    Err(failure)
                }
                Err(failure) => Err(failure.clone()),
            };
            (command, reply)
        };
        let answers = commands.into_iter().map(answer).collect();
        match lent {
            Ok(_) if is_demoted => {
                node.demotions.fetch_add(1, Relaxed);
                node.open.fetch_sub(1, Relaxed);
            }
            Ok((mut entry, connection)) => *entry = Some(connection),
            Err(_) => {}
        }
        answers
    }
}

pub fn timed_out(address: &Address) -> Failure {
    unanswered(format!("Redis at {address} timed out: no answer within command_timeout_ms"))
}

fn unanswered(message: String) -> Failure {
    Failure { cause: Cause::Unanswered, error: Code::QueryFailed.error(message).retryable(true) }
}
