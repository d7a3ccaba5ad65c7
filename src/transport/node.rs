//! One server: its pool of connections, and pipelines on them.

use std::io::{self, ErrorKind};
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::time::{Duration, Instant};

use redis::{ServerError, Value};

use super::config::Address;
use super::connection::{Connection, Dialer, describe};
use super::seats::{Seat, Seats};
use crate::command::{Answered, Cause, Command, Failure};
use crate::error::{Code, Error};

pub struct Node {
    pub address: Address,
    dialer: Dialer,
    seats: Seats,
    open: AtomicUsize,
}

/// Commands that were sent to a node, or could not be.
pub struct InFlight<'a> {
    node: &'a Node,
    commands: Vec<Command>,
    /// The connection goes back to its seat only once every reply is read, so a late reply reaches no one.
    line: Result<(Seat, Connection), Failure>,
}

impl Node {
    pub fn new(address: Address, dialer: Dialer, size: u32) -> Node {
        Node { address, dialer, seats: Seats::new(size), open: AtomicUsize::new(0) }
    }

    /// How many connections are open, and how many of the pool's seats are lent.
    pub fn usage(&self) -> (usize, usize) {
        let state = self.seats.pool.state();
        (self.open.load(Relaxed), (state.connections - state.idle_connections) as usize)
    }

    pub fn send(&self, commands: Vec<Command>, deadline: Instant) -> InFlight<'_> {
        let line = self.connect(deadline).map_err(|error| Failure { cause: Cause::Unreachable, error });
        let line = line.and_then(|(seat, mut connection)| match connection.send(&commands, deadline) {
            Ok(()) => Ok((seat, connection)),
            Err(cause) => Err(self.lose_connection(&cause)),
        });
        InFlight { node: self, commands, line }
    }

    fn connect(&self, deadline: Instant) -> Result<(Seat, Connection), Error> {
        let mut seat =
            self.seats.pool.get_timeout(deadline.saturating_duration_since(Instant::now())).map_err(|_| {
                let (size, address) = (self.seats.pool.max_size(), &self.address);
                Code::ConnectionFailed
                    .error(format!("all {size} connections to Redis at {address} stayed busy; raise pool_size"))
            })?;
        if let Some(connection) = seat.take() {
            if connection.is_alive() {
                return Ok((seat, connection));
            }
            self.open.fetch_sub(1, Relaxed);
        }
        let connection = Connection::open(&self.address, &self.dialer, deadline)?;
        self.open.fetch_add(1, Relaxed);
        Ok((seat, connection))
    }

    fn lose_connection(&self, cause: &io::Error) -> Failure {
        self.open.fetch_sub(1, Relaxed);
        match cause.kind() {
            ErrorKind::TimedOut => timed_out(&self.address),
            _ => unanswered(format!("Redis at {} did not answer: {}", self.address, describe(cause))),
        }
    }

    fn classify(&self, refusal: &ServerError) -> Failure {
        let details = refusal.details().unwrap_or_default();
        let turned_away = refusal.code() == "NOAUTH" || details.contains("unauthenticated");
        let full = details.contains("max number of clients");
        let cause = match refusal.code() {
            "NOSCRIPT" | "MOVED" | "ASK" => Cause::Redirected,
            "LOADING" | "TRYAGAIN" => Cause::Unready,
            "CLUSTERDOWN" | "MASTERDOWN" | "READONLY" | "BUSY" | "NOREPLICAS" => Cause::Unreachable,
            _ if full => Cause::Unreachable,
            _ => Cause::Refused,
        };
        let remedy = match refusal.code() {
            _ if turned_away => "; set password",
            "WRONGTYPE" => "; something other than a leaderboard is stored under this name",
            _ => "",
        };
        let code = if turned_away || full { Code::ConnectionFailed } else { Code::QueryFailed };
        let message = format!("Redis at {} refused the command: {} {details}{remedy}", self.address, refusal.code());
        Failure { cause, error: code.error(message).retryable(cause != Cause::Refused) }
    }
}

impl InFlight<'_> {
    /// `observe` sees each refusal, and may correct what is made of it.
    pub fn receive(
        self,
        deadline: Instant,
        mut observe: impl FnMut(&mut Command, &ServerError, &mut Failure),
    ) -> Vec<Answered> {
        let InFlight { node, commands, mut line } = self;
        // Another node may have used up the time while this one's replies lay waiting.
        let deadline = deadline.max(Instant::now() + Duration::from_millis(2));
        let mut reusable = true;
        let answer = |mut command: Command| {
            command.ask = None;
            let reply = match line.as_mut().map(|(_, connection)| connection.receive(deadline)) {
                Ok(Ok(Value::ServerError(refusal))) => {
                    let mut failure = node.classify(&refusal);
                    // The name of a demoted master may lead to the new one on the next connection.
                    reusable &= refusal.code() != "READONLY";
                    observe(&mut command, &refusal, &mut failure);
                    Err(failure)
                }
                Ok(Ok(value)) => Ok(value),
                Ok(Err(cause)) => {
                    let failure = node.lose_connection(&cause);
                    line = Err(failure.clone());
                    Err(failure)
                }
                Err(failure) => Err(failure.clone()),
            };
            (command, reply)
        };
        let answers = commands.into_iter().map(answer).collect();
        match line {
            Ok((mut seat, connection)) if reusable => *seat = Some(connection),
            Ok(_) => drop(node.open.fetch_sub(1, Relaxed)),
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
