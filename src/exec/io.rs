//! An operation's only way to the world. It says what it needs and is suspended until an executor provides it.

use std::cell::Cell;
use std::rc::Rc;
use std::time::{Duration, Instant};

use futures_channel::oneshot;
use redis::Value;

use super::callback::{Answer, Callback, Question};
use super::executor::{Executor, Need, Round};
use super::response::Response;
use crate::command::{Answered, Cause, Command, Failure, ReplicaChoice};
use crate::error::{Code, Error, Result};

/// A replica that hangs holds up a call for no longer than this.
const REPLICA_TIMEOUT: Duration = Duration::from_millis(500);

pub struct Io {
    executor: Rc<dyn Executor>,
    timeout: Duration,
    deadline: Cell<Instant>,
    /// Until when a queued write waits out faults.
    retry_until: Option<Instant>,
    rounds: Cell<u32>,
    replicas: Option<ReplicaChoice>,
    caller: Option<Box<dyn Fn(Question)>>,
    /// What is left of it. `None` inside once it has been overstepped.
    ration: Option<Cell<Option<Ration>>>,
}

/// How much an operation may send while many others share its round trips.
#[derive(Clone, Copy)]
pub struct Ration {
    pub bytes: usize,
    pub allows_writes: bool,
}

impl Io {
    pub fn new(executor: Rc<dyn Executor>, timeout: Duration) -> Io {
        let deadline = Cell::new(Instant::now() + timeout);
        Io {
            executor,
            timeout,
            deadline,
            retry_until: None,
            rounds: Cell::new(0),
            replicas: None,
            caller: None,
            ration: None,
        }
    }

    pub fn until(self, deadline: Instant) -> Io {
        Io { deadline: Cell::new(deadline), ..self }
    }

    /// However long the call has been queued, its first attempt gets the whole timeout.
    pub fn retrying_until(self, moment: Instant) -> Io {
        Io { deadline: Cell::new(self.deadline.get().max(moment)), retry_until: Some(moment), ..self }
    }

    pub fn with_caller(self, caller: impl Fn(Question) + 'static) -> Io {
        Io { caller: Some(Box::new(caller)), ..self }
    }

    /// A round that would overstep it is not sent, and fails as all later ones do.
    pub fn rationed(self, ration: Ration) -> Io {
        Io { ration: Some(Cell::new(Some(ration))), ..self }
    }

    pub fn has_overstepped_ration(&self) -> bool {
        self.ration.as_ref().is_some_and(|left| left.get().is_none())
    }

    fn draw_on_ration(&self, commands: &[Command]) {
        let Some(left) = &self.ration else { return };
        left.set(left.get().and_then(|ration| {
            let bytes = ration.bytes.checked_sub(commands.iter().map(Command::bytes).sum())?;
            (ration.allows_writes || commands.iter().all(|command| !command.writes))
                .then_some(Ration { bytes, ..ration })
        }));
    }

    /// For one of several calls that run together. A queued read does not wait out faults, and gets one timeout.
    pub fn branch(&self, writes: bool) -> Io {
        let branch = Io::new(self.executor.clone(), self.timeout);
        if self.is_queued() && !writes {
            return branch;
        }
        Io { retry_until: self.retry_until, ..branch.until(self.deadline.get()) }
    }

    /// For a read that the master will be asked for if anything fails. So nothing is sent twice, and time is left.
    pub fn on_replicas(&self) -> Option<Io> {
        let replicas = Some(self.executor.choose_replicas()?);
        Some(Io { replicas, ..Io::new(self.executor.clone(), REPLICA_TIMEOUT.min(self.time_left() / 2)) })
    }

    pub fn is_on_replicas(&self) -> bool {
        self.replicas.is_some()
    }

    pub fn is_on_replicas_of_a_cluster(&self) -> bool {
        self.replicas.is_some_and(|choice| choice.is_in_cluster)
    }

    /// Whether writes may be sent again, and so must be marked to run once.
    pub fn is_queued(&self) -> bool {
        self.retry_until.is_some()
    }

    /// How long Redis is to keep such a mark: past the last attempt, for copies that were delayed on their way.
    pub fn marker_ttl_ms(&self) -> u64 {
        self.time_left().as_millis() as u64 + 60_000
    }

    pub fn waits_out_faults(&self) -> bool {
        self.retry_until.is_some_and(|until| Instant::now() < until)
    }

    pub fn rounds(&self) -> u32 {
        self.rounds.get()
    }

    pub fn timeout(&self) -> Duration {
        self.timeout
    }

    pub fn time_left(&self) -> Duration {
        self.deadline.get().saturating_duration_since(Instant::now())
    }

    /// Work that grows with the board gets the whole timeout for each of its pages.
    pub fn next_page(&self) {
        self.deadline.set(self.deadline.get().max(Instant::now() + self.timeout));
    }

    pub fn node_id(&self, slot: u16) -> usize {
        self.executor.node_id(slot)
    }

    pub async fn one(&self, command: Command) -> Result<Value> {
        self.each(vec![command]).await.remove(0)
    }

    /// Sends the commands together, and fails if any does.
    pub async fn all(&self, commands: Vec<Command>) -> Result<Vec<Value>> {
        let replies = self.each(commands).await;
        let maybe_applied = replies.iter().any(|reply| reply.as_ref().is_err_and(|error| error.maybe_applied));
        replies.into_iter().map(|reply| reply.map_err(|error| Error { maybe_applied, ..error })).collect()
    }

    /// Sends the commands together, and again those that it is safe and worthwhile to.
    pub async fn each(&self, commands: Vec<Command>) -> Vec<Result<Value>> {
        let count = commands.len();
        if count == 0 {
            return Vec::new();
        }
        self.draw_on_ration(&commands);
        if self.has_overstepped_ration() {
            return vec![Err(Error::internal("the operation has overstepped its ration")); count];
        }
        let Some(answers) = self.round(commands).await else {
            let late = Code::QueryFailed.error("the call timed out: command_timeout_ms is over").retryable(true);
            return vec![Err(late); count];
        };
        if answers.iter().all(|(_, reply)| reply.is_ok()) {
            // `collect` would shrink the answers' buffer in place, which costs several times a new one.
            let mut results = Vec::with_capacity(count);
            results.extend(answers.into_iter().map(|(_, reply)| reply.map_err(|failure| failure.error)));
            return results;
        }
        Box::pin(self.retry(answers)).await
    }

    async fn retry(&self, mut answers: Vec<Answered>) -> Vec<Result<Value>> {
        // A read is checked by the commands behind it, so reads are repeated together or not at all.
        let go_together = answers.iter().all(|(command, _)| !command.writes);
        let mut results: Vec<Result<Value>> = vec![Ok(Value::Nil); answers.len()];
        let mut places: Vec<usize> = (0..answers.len()).collect();
        for attempt in 0.. {
            let is_wanted = |(command, reply): &Answered| {
                reply.as_ref().is_err_and(|failure| self.may_repeat(command, failure, attempt))
            };
            let repeats_all = go_together && answers.iter().any(is_wanted);
            let mut commands = Vec::new();
            for (place, answer) in std::mem::take(&mut places).into_iter().zip(answers) {
                let is_repeated = repeats_all || is_wanted(&answer);
                let (command, reply) = answer;
                let was_unanswered = results[place].as_ref().is_err_and(|error| error.maybe_applied);
                results[place] = reply.map_err(|Failure { cause, error }| Error {
                    // `connection_failed` says that nothing was sent.
                    code: if was_unanswered && error.code == Code::ConnectionFailed {
                        Code::QueryFailed
                    } else {
                        error.code
                    },
                    maybe_applied: error.maybe_applied
                        || was_unanswered
                        || command.writes && cause == Cause::Unanswered,
                    ..error
                });
                if is_repeated {
                    places.push(place);
                    commands.push(command);
                }
            }
            if commands.is_empty() || !self.back_off(attempt).await {
                break;
            }
            let Some(next) = self.round(commands).await else { break };
            answers = next;
        }
        results
    }

    fn may_repeat(&self, command: &Command, failure: &Failure, attempt: u32) -> bool {
        match failure.cause {
            _ if self.is_on_replicas() => false,
            Cause::Refused => false,
            Cause::Redirected | Cause::Unready => true,
            Cause::Unreachable => self.waits_out_faults() && failure.error.retryable,
            Cause::Unanswered => self.waits_out_faults() || !command.writes && attempt == 0,
        }
    }

    /// `None` if the deadline has passed, and nothing was sent.
    async fn round(&self, mut commands: Vec<Command>) -> Option<Vec<Answered>> {
        let now = Instant::now();
        let deadline = Some(self.deadline.get().min(now + self.timeout)).filter(|&deadline| deadline > now)?;
        self.rounds.set(self.rounds.get() + 1);
        if self.is_on_replicas() {
            commands.iter_mut().for_each(|command| command.replicas = self.replicas);
        }
        let (answers, answered) = oneshot::channel();
        self.executor.provide(Need::Round(Round {
            commands,
            deadline,
            is_last_chance: deadline == self.deadline.get(),
            answers,
        }));
        answered.await.ok()
    }

    /// Waits a little longer after each attempt, the first aside. False if there is no time for another.
    pub async fn back_off(&self, attempt: u32) -> bool {
        let longest = if self.waits_out_faults() { (10 * u64::from(attempt)).min(500) } else { 20 };
        self.pause(Duration::from_millis(((1u64 << attempt.min(10)) / 2).min(longest))).await
    }

    /// An attempt with no time to be answered would only turn a clear refusal into `maybe_applied`.
    pub fn has_time_after(&self, pause: Duration) -> bool {
        pause + (self.timeout / 10).min(Duration::from_millis(20)) < self.time_left()
    }

    /// False, at once, if the deadline would pass meanwhile.
    pub async fn pause(&self, length: Duration) -> bool {
        if !self.has_time_after(length) {
            return false;
        }
        let (over, paused) = oneshot::channel();
        self.executor.provide(Need::Pause { until: Instant::now() + length, over });
        paused.await.is_ok()
    }

    /// Runs work on a file.
    pub async fn aside<T: Send + 'static>(&self, work: impl FnOnce() -> Result<T> + Send + 'static) -> Result<T> {
        let (done, outcome) = oneshot::channel();
        self.executor.provide(Need::Aside(Box::new(move || drop(done.send(work())))));
        let outcome = outcome.await.unwrap_or_else(|_| Err(Code::IoFailed.error("no thread could work on the file")));
        self.next_page();
        outcome
    }

    pub async fn ask(&self, function: Callback, arguments: Vec<Response>) -> Answer {
        let (answer, answered) = oneshot::channel();
        if let Some(caller) = &self.caller {
            caller(Question { function, arguments, answer });
        }
        let answer = answered.await.unwrap_or_else(|_| Err(Code::HandlerFailed.error("the caller has gone")));
        self.next_page();
        answer
    }
}

#[cfg(test)]
mod tests;
