//! A background call, as the queue and the caller's ticket share it.

use std::sync::atomic::{AtomicBool, AtomicU64, AtomicUsize, Ordering::Acquire, Ordering::Relaxed, Ordering::SeqCst};
use std::sync::{Arc, Condvar, Mutex};
use std::time::Instant;

use super::caller::Caller;
use super::ledger::CallLedger;
use crate::api::request::Request;
use crate::client::resources::Resources;
use crate::error::{Code, Error, Result, quote};
use crate::exec::callback::Question;
use crate::exec::response::Response;
use crate::threads::lock;

/// What every call of one queue reports to.
pub struct Accounts {
    pub resources: Arc<Resources>,
    pub ledger: Mutex<CallLedger>,
    /// The sum of its calls' `queued_rows`. Every other change looks at it, so it takes no lock.
    pub queued_writes: AtomicUsize,
}

#[derive(Default)]
pub struct Exchanged {
    pub outcome: Option<Result<Response>>,
    pub question: Option<Question>,
    /// Set once the caller can no longer answer questions.
    pub is_abandoned: bool,
    pub has_sleeper: bool,
}

pub struct CallState {
    pub id: u64,
    pub accounts: Arc<Accounts>,
    pub caller: Arc<Caller>,
    /// A coroutine is waiting for it, so it is neither retried like a queued call nor left to `flush` to report.
    pub is_awaited: bool,
    pub writes: bool,
    /// How many writes or rows it has, unless it is awaited.
    pub queued_rows: usize,
    /// Which of the ledger's reports is to tell of its failure; 0 for none.
    pub due_in_report: AtomicU64,
    pub exchanged: Mutex<Exchanged>,
    pub changed: Condvar,
    done: AtomicBool,
}

impl CallState {
    pub fn new(
        id: u64,
        accounts: Arc<Accounts>,
        caller: Arc<Caller>,
        is_awaited: bool,
        writes: bool,
        queued_rows: usize,
    ) -> Arc<CallState> {
        Arc::new(CallState {
            id,
            accounts,
            caller,
            is_awaited,
            writes,
            queued_rows,
            due_in_report: AtomicU64::new(0),
            exchanged: Mutex::default(),
            changed: Condvar::new(),
            done: AtomicBool::new(false),
        })
    }

    pub fn is_done(&self) -> bool {
        self.done.load(Acquire)
    }

    pub fn finish(&self, outcome: Result<Response>) {
        let mut exchanged = lock(&self.exchanged);
        exchanged.outcome = Some(outcome);
        self.done.store(true, SeqCst);
        if exchanged.has_sleeper {
            self.changed.notify_all();
        }
        drop(exchanged);
        if self.is_awaited {
            self.caller.wake_socket.wake();
        }
    }

    pub fn ask(&self, question: Question) {
        let mut exchanged = lock(&self.exchanged);
        exchanged.question = (!exchanged.is_abandoned).then_some(question);
        drop(exchanged);
        self.caller.wake_socket.wake();
    }
}

/// The queue's end of a call. Dropping it fails the call.
pub struct QueuedCall {
    pub request: Request,
    pub state: Arc<CallState>,
    /// For a queued write, until when it waits out faults.
    pub deadline: Instant,
    /// What it counts against `queue_limit`; 0 if neither the limit nor `flush` concerns it.
    pub weight: usize,
}

impl QueuedCall {
    pub fn finish(&self, outcome: Result<Response>) {
        let (state, accounts) = (&self.state, &self.state.accounts);
        accounts.resources.stats.count_end(self.request.timing, &outcome);
        // Under one lock, so that the ticket, the depth and `flush` always agree.
        let mut ledger = lock(&accounts.ledger);
        if let Err(error) = &outcome
            && !state.is_awaited
        {
            state
                .due_in_report
                .store(ledger.note_failure(state.id, error.clone().at(self.subject()), state.queued_rows), Relaxed);
        }
        ledger.retire(state.id, self.weight);
        accounts.queued_writes.fetch_sub(state.queued_rows, SeqCst);
        state.finish(outcome);
        drop(ledger);
        state.caller.outstanding.fetch_sub(self.weight, SeqCst);
    }

    /// Whose score was lost, which a dropped ticket can no longer say.
    fn subject(&self) -> String {
        let board = self.request.board.as_ref().map_or("ping".into(), |name| format!("board {}", quote(name)));
        match self.request.as_write() {
            Some(write) => format!("{board}, player {}", quote(&write.player)),
            None => board,
        }
    }
}

impl Drop for QueuedCall {
    fn drop(&mut self) {
        if !self.state.is_done() {
            let error = Error::internal("the call was lost in the background queue");
            self.finish(Err(Error { maybe_applied: self.state.writes, ..error }));
        }
    }
}

pub fn never_sent() -> Error {
    Code::QueryFailed.error("the call timed out behind earlier ones that Redis has not answered").retryable(true)
}
