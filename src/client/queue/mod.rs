//! The background queue: calls from every Lua state of the process, sharing round trips.

mod board_queue;
mod call;
pub mod caller;
mod driver;
mod inbox;
mod ledger;
mod node_threads;
mod precedence;
pub mod ticket;
mod unrouted;
mod wake_socket;

use std::sync::atomic::Ordering::SeqCst;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use self::call::{Accounts, CallState, QueuedCall};
use self::caller::Caller;
use self::inbox::{Event, Inbox};
use self::ledger::WriteSource;
use self::precedence::EarlierWrites;
use self::ticket::Ticket;
use super::resources::Resources;
use crate::api::request::{Action, Request};
use crate::board::name::Name;
use crate::error::Result;
use crate::store::agreement::from_root::declare;
use crate::threads::{self, lock, wait_until};

pub struct Queue {
    accounts: Arc<Accounts>,
    inbox: Arc<Inbox>,
}

impl Queue {
    pub fn new(resources: Arc<Resources>) -> Queue {
        Queue {
            accounts: Arc::new(Accounts { resources, ledger: Mutex::default(), queued_writes: 0.into() }),
            inbox: Arc::default(),
        }
    }

    /// Queues a call. One that `is_awaited` behaves as the plain method does; any other waits out faults.
    pub fn submit(&self, caller: Arc<Caller>, request: Request, is_awaited: bool) -> Result<Ticket> {
        let (resources, config) = (&self.accounts.resources, self.accounts.resources.config());
        let weight = match &request.action {
            Action::WriteRows(rows) => rows.len().clamp(1, config.queue_limit),
            _ if request.calls_back => 0,
            _ => 1,
        };
        let board = request.board.as_ref().filter(|_| request.writes && !is_awaited);
        let source =
            board.map(|name| WriteSource { caller: Arc::as_ptr(&caller).addr(), board: precedence::hash_of(name) });
        let id = lock(&self.accounts.ledger).admit(weight, config.queue_limit, source)?;
        let queued_rows = if source.is_some() { weight } else { 0 };
        self.accounts.queued_writes.fetch_add(queued_rows, SeqCst);
        // So that whichever write gets to a new board first stores this definition.
        if let Action::Create(name, alteration) = &request.action {
            declare(&resources.memory, name, &alteration.definition);
        }
        caller.outstanding.fetch_add(weight, SeqCst);
        caller.timeout_ms.fetch_max(config.command_timeout().as_millis() as u64, SeqCst);
        let state = CallState::new(id, self.accounts.clone(), caller, is_awaited, request.writes, queued_rows);
        let ticket = Ticket::new(state.clone(), request.calls_back.then(|| self.inbox.clone()));
        let waits_out_faults = !is_awaited && request.board.is_some();
        let deadline = Instant::now() + if waits_out_faults { config.queue_retry } else { config.command_timeout() };
        self.post(Event::Call(QueuedCall { request, state, deadline, weight }));
        Ok(ticket)
    }

    /// A ticket that is done when every call queued so far is, and then reports the failures that nobody waited for.
    pub fn flush(&self, caller: Arc<Caller>, timeout: Duration) -> Ticket {
        let id = lock(&self.accounts.ledger).next_id();
        let state = CallState::new(id, self.accounts.clone(), caller, true, false, 0);
        if self.is_done_before(id) {
            state.finish(lock(&self.accounts.ledger).report_failures());
        } else {
            self.post(Event::Flush(state.clone(), Instant::now() + timeout));
        }
        Ticket::new(state, None).giving_up_at(Instant::now() + timeout + Duration::from_millis(20))
    }

    /// Waits for the calls queued so far. Returns how many writes and rows Redis has not taken, with nobody told.
    pub fn drain(&self, deadline: Instant) -> usize {
        let last = lock(&self.accounts.ledger).next_id();
        wait_until(deadline, || self.is_done_before(last));
        let ledger = lock(&self.accounts.ledger);
        ledger.unreported_lost_rows() + self.queued_writes()
    }

    pub fn queued_writes(&self) -> usize {
        self.accounts.queued_writes.load(SeqCst)
    }

    /// Makes the request wait for the writes that are queued now: those of one caller or of all, to these boards or to all.
    pub fn behind_writes(&self, request: Request, caller: Option<&Arc<Caller>>, boards: Option<&[Name]>) -> Request {
        EarlierWrites::new(&self.accounts, caller, boards).put_ahead_of(request)
    }

    pub fn depth(&self) -> usize {
        lock(&self.accounts.ledger).depth
    }

    pub fn unwatched_failures(&self) -> u64 {
        lock(&self.accounts.ledger).unwatched_failures
    }

    /// Ends the threads and returns true, unless they have work.
    pub fn stop_if_idle(&self) -> bool {
        self.depth() == 0 && self.inbox.stop_if_idle()
    }

    fn is_done_before(&self, id: u64) -> bool {
        lock(&self.accounts.ledger).is_done_before(id)
    }

    fn post(&self, event: Event) {
        self.inbox.post_or_start(event, || {
            let (accounts, inbox) = (self.accounts.clone(), self.inbox.clone());
            threads::spawn("slb-queue", move || driver::run(&accounts, &inbox)).map(drop)
        });
    }
}
