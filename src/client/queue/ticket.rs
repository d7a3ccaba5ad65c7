//! The caller's end of a background call.

use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, PoisonError};
use std::time::{Duration, Instant};

use futures_channel::oneshot;

use super::call::CallState;
use super::inbox::{Event, Inbox};
use crate::client::step::Step;
use crate::error::{Code, Error, Result};
use crate::exec::callback::{Answer, Question};
use crate::exec::response::Response;
use crate::threads::lock;

pub struct Ticket {
    state: Arc<CallState>,
    awaited: Option<oneshot::Sender<Answer>>,
    /// Where answers go, if the call may ask for any.
    inbox: Option<Arc<Inbox>>,
    /// When to stop waiting for the driver, which may be restarting.
    gives_up_at: Option<Instant>,
}

impl Ticket {
    pub fn new(state: Arc<CallState>, inbox: Option<Arc<Inbox>>) -> Ticket {
        Ticket { state, awaited: None, inbox, gives_up_at: None }
    }

    pub fn giving_up_at(mut self, moment: Instant) -> Ticket {
        self.gives_up_at = Some(moment);
        self
    }

    /// Whether `step` has something to say.
    pub fn is_ready(&self) -> bool {
        self.state.is_done()
            || self.is_inherited()
            || self.gives_up_at.is_some_and(|moment| moment <= Instant::now())
            || self.inbox.is_some() && lock(&self.state.exchanged).question.is_some()
    }

    fn is_inherited(&self) -> bool {
        self.state.accounts.resources.is_inherited()
    }

    /// Never blocks.
    pub fn step(&mut self) -> Step {
        if !self.is_ready() {
            return Step::Waiting;
        }
        if self.inbox.is_some()
            && !self.is_inherited()
            && let Some(Question { function, arguments, answer }) = lock(&self.state.exchanged).question.take()
        {
            self.awaited = Some(answer);
            return Step::Asking(function, arguments);
        }
        // Nobody asks again after the last step, so a result need not be copied.
        if !self.is_inherited()
            && let Some(result) = lock(&self.state.exchanged).outcome.take_if(|outcome| outcome.is_ok())
        {
            return Step::Done(result);
        }
        Step::Done(self.wait(Some(Duration::ZERO)))
    }

    pub fn answer(&mut self, answer: Answer) {
        if let Some(awaited) = self.awaited.take().filter(|_| !self.is_inherited())
            && let Some(inbox) = &self.inbox
        {
            inbox.post(Event::Answer(awaited, answer));
        }
    }

    pub fn wait(&self, timeout: Option<Duration>) -> Result<Response> {
        let state = &self.state;
        let unfinished = |error: Error| Error { maybe_applied: state.writes, ..error };
        if self.is_inherited() {
            return Err(unfinished(
                Code::Unsupported.error("the ticket belongs to the process that this one was forked from"),
            ));
        }
        let deadline = timeout.map(|timeout| Instant::now() + timeout).or(self.gives_up_at);
        let mut exchanged = lock(&state.exchanged);
        let outcome = loop {
            if let Some(outcome) = &exchanged.outcome {
                break outcome.clone();
            }
            let left = deadline.map_or(Duration::from_secs(3600), |at| at.saturating_duration_since(Instant::now()));
            if left.is_zero() {
                let error = Code::QueryFailed.error("timed out waiting, and the call is still queued; wait again");
                return Err(unfinished(error.retryable(!state.writes)));
            }
            exchanged.has_sleeper = true;
            exchanged = state.changed.wait_timeout(exchanged, left).unwrap_or_else(PoisonError::into_inner).0;
        };
        drop(exchanged);
        if let Err(error) = &outcome {
            lock(&state.accounts.ledger).claim_failure(
                state.id,
                state.due_in_report.swap(0, Relaxed),
                error,
                state.queued_rows,
            );
        }
        outcome
    }
}

impl Drop for Ticket {
    /// A call that waits for an answer from a coroutine that is gone must end, and give up its lease.
    fn drop(&mut self) {
        if self.inbox.is_some() && !self.is_inherited() {
            let mut exchanged = lock(&self.state.exchanged);
            exchanged.is_abandoned = true;
            self.awaited = self.awaited.take().or(exchanged.question.take().map(|question| question.answer));
            drop(exchanged);
            self.answer(Err(Code::HandlerFailed.error("the caller has gone")));
        }
    }
}
