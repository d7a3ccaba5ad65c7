//! The background queue: calls from every Lua state of the process, sharing round trips.

mod driver;
mod lanes;
mod line;
pub mod stream;
pub mod ticket;

use std::collections::{BTreeMap, VecDeque};
use std::sync::atomic::Ordering::SeqCst;
use std::sync::{Arc, Condvar, Mutex, Once, PoisonError};
use std::time::{Duration, Instant};

use futures_channel::oneshot;

use self::stream::{Stream, wait_until};
use self::ticket::{Shared, Ticket};
use super::instance::Runtime;
use super::registry;
use crate::command::Answered;
use crate::error::{Code, Error, Result};
use crate::ops::context::Answer;
use crate::ops::request::Request;
use crate::ops::response::Response;
use crate::transport::config::Address;
use crate::{lock, transport};

/// The threads end after this long with nothing to do.
const IDLE_LIFE: Duration = Duration::from_secs(30);
/// Past this many unreported failures, further ones are only counted.
const FAILURES_KEPT: usize = 10_000;

#[expect(clippy::large_enum_variant, reason = "calls are the common case, and a box would cost each an allocation")]
enum Event {
    Call(Call),
    Flush(Arc<Shared>, Instant),
    Answer(oneshot::Sender<Answer>, Answer),
    Arrival(Address, Vec<Answered>),
}

struct Call {
    request: Request,
    ticket: Arc<Shared>,
    /// For a queued write, when its patience ends.
    deadline: Instant,
    /// What it counts against `queue_limit`; 0 if neither the limit nor `flush` concerns it.
    weight: usize,
}

impl Call {
    fn finish(&self, outcome: Result<Response>) {
        let (ticket, runtime) = (&self.ticket, &self.ticket.runtime);
        runtime.stats.count_outcome(&outcome);
        // Under one lock, so that the ticket, the depth and `flush` always agree.
        let mut ledger = lock(&runtime.queue.ledger);
        ledger.retire(self, outcome.as_ref().err().filter(|_| !ticket.is_awaited));
        ticket.finish(outcome);
        drop(ledger);
        ticket.stream.outstanding.fetch_sub(self.weight, SeqCst);
    }
}

impl Drop for Call {
    fn drop(&mut self) {
        if !self.ticket.is_done() {
            let error = Code::QueryFailed.error("internal error: the call was lost in the background queue");
            self.finish(Err(Error { maybe_applied: self.ticket.writes, ..error }));
        }
    }
}

#[derive(Default)]
struct Inbox {
    events: Vec<Event>,
    has_driver: bool,
    is_asleep: bool,
    is_idle: bool,
    must_stop: bool,
}

#[derive(Default)]
struct Ledger {
    depth: usize,
    /// Every call with a lower id has finished.
    first_open: u64,
    /// From `first_open` on, whether each call has.
    finished: VecDeque<bool>,
    /// Closing a Lua state has already waited its time for the calls below this id.
    given_up_below: u64,
    unreported: BTreeMap<u64, Error>,
    unkept: usize,
    unwatched: u64,
}

impl Ledger {
    fn next_id(&self) -> u64 {
        self.first_open + self.finished.len() as u64
    }

    fn retire(&mut self, call: &Call, failure: Option<&Error>) {
        if let Some(error) = failure {
            self.unwatched += 1;
            if self.unreported.len() < FAILURES_KEPT {
                self.unreported.insert(call.ticket.id, error.clone());
            } else {
                self.unkept += 1;
            }
        }
        if call.weight > 0 {
            self.depth -= call.weight;
            self.mark_finished(call.ticket.id);
        }
    }

    fn mark_finished(&mut self, id: u64) {
        self.finished[(id - self.first_open) as usize] = true;
        while self.finished.front() == Some(&true) {
            self.finished.pop_front();
            self.first_open += 1;
        }
    }
}

#[derive(Default)]
pub struct Queue {
    inbox: Mutex<Inbox>,
    arrived: Condvar,
    ledger: Mutex<Ledger>,
}

/// Queues a call. One that `is_awaited` behaves as the plain method does; any other waits out faults.
pub fn submit(runtime: &Arc<Runtime>, stream: &Arc<Stream>, request: Request, is_awaited: bool) -> Result<Ticket> {
    let (queue, config) = (&runtime.queue, runtime.config());
    let calls_back = request.calls_back();
    let weight = match &request {
        Request::SetEntries(_, rows) => rows.len().clamp(1, config.queue_limit),
        _ => usize::from(!calls_back),
    };
    let id = queue.admit(weight, config.queue_limit)?;
    stream.outstanding.fetch_add(weight, SeqCst);
    stream.timeout_ms.fetch_max(config.command_timeout.as_millis() as u64, SeqCst);
    let ticket = Shared::new(id, runtime, stream, is_awaited, request.writes());
    let is_patient = !is_awaited && request.board().is_some();
    let deadline = Instant::now() + if is_patient { config.queue_retry } else { config.command_timeout };
    start(runtime, Event::Call(Call { request, ticket: ticket.clone(), deadline, weight }));
    Ok(Ticket::new(ticket, calls_back))
}

/// A ticket that is done when every call queued so far is, and then reports the failures that nobody waited for.
pub fn flush(runtime: &Arc<Runtime>, stream: &Arc<Stream>, timeout: Duration) -> Ticket {
    let queue = &runtime.queue;
    let id = queue.admit(0, usize::MAX).unwrap_or_default();
    let ticket = Shared::new(id, runtime, stream, true, false);
    if queue.is_done_before(id) {
        ticket.finish(queue.report_failures());
    } else {
        start(runtime, Event::Flush(ticket.clone(), Instant::now() + timeout));
    }
    Ticket::new(ticket, false).giving_up_at(Instant::now() + timeout + Duration::from_millis(20))
}

/// Hands the event to the driver, which is started if it is not running.
fn start(runtime: &Arc<Runtime>, event: Event) {
    let mut inbox = lock(&runtime.queue.inbox);
    if !inbox.has_driver {
        let own = runtime.clone();
        match transport::spawn("slb-queue", move || driver::run(own)) {
            Ok(_) => inbox.has_driver = true,
            Err(cause) => {
                drop(inbox);
                return match event {
                    Event::Call(call) => call.finish(Err(no_thread(cause))),
                    Event::Flush(ticket, _) => ticket.finish(Err(no_thread(cause))),
                    Event::Answer(..) | Event::Arrival(..) => {}
                };
            }
        }
        static AT_EXIT: Once = Once::new();
        // SAFETY: the library is never unloaded, so the function outlives its registration.
        AT_EXIT.call_once(|| _ = unsafe { libc::atexit(drain_all) });
    }
    runtime.queue.deliver(&mut inbox, event);
}

/// `os.exit` and many hosts end the process without closing their Lua states.
extern "C" fn drain_all() {
    let started = Instant::now();
    for runtime in registry::runtimes() {
        let ledger = lock(&runtime.queue.ledger);
        let last = Some(ledger.next_id()).filter(|&last| last > ledger.given_up_below).unwrap_or(0);
        drop(ledger);
        wait_until(started + runtime.config().command_timeout, || runtime.queue.is_done_before(last));
    }
}

fn no_thread(cause: std::io::Error) -> Error {
    Code::QueueFull.error(format!("cannot start a background thread: {cause}"))
}

impl Queue {
    pub fn depth(&self) -> usize {
        lock(&self.ledger).depth
    }

    pub fn unwatched_failures(&self) -> u64 {
        lock(&self.ledger).unwatched
    }

    /// Ends the threads and returns true, unless they have work.
    pub fn stop_if_idle(&self) -> bool {
        let mut ledger = lock(&self.ledger);
        ledger.given_up_below = ledger.next_id();
        if ledger.depth > 0 {
            return false;
        }
        drop(ledger);
        // A driver that has just finished its last call needs a moment to notice.
        wait_until(Instant::now() + Duration::from_millis(100), || {
            let mut inbox = lock(&self.inbox);
            inbox.must_stop = inbox.is_idle;
            self.arrived.notify_one();
            !inbox.has_driver
        })
    }

    fn admit(&self, weight: usize, limit: usize) -> Result<u64> {
        let mut ledger = lock(&self.ledger);
        if ledger.depth + weight > limit {
            return Err(
                Code::QueueFull.error(format!("the background queue is at its queue_limit of {limit}; retry later"))
            );
        }
        let id = ledger.next_id();
        ledger.depth += weight;
        ledger.finished.push_back(false);
        if weight == 0 {
            ledger.mark_finished(id);
        }
        Ok(id)
    }

    fn is_done_before(&self, id: u64) -> bool {
        lock(&self.ledger).first_open >= id
    }

    fn claim_failure(&self, id: u64) {
        let mut ledger = lock(&self.ledger);
        ledger.unwatched -= u64::from(ledger.unreported.remove(&id).is_some());
    }

    fn report_failures(&self) -> Result<Response> {
        let mut ledger = lock(&self.ledger);
        let (failures, unkept) = (std::mem::take(&mut ledger.unreported), std::mem::take(&mut ledger.unkept));
        let first = failures.values().next().cloned().or((unkept > 0).then(|| Code::QueryFailed.error("not kept")));
        let Some(first) = first else { return Ok(Response::Done) };
        Err(Error {
            retryable: false,
            maybe_applied: unkept > 0 || failures.values().any(|error| error.maybe_applied),
            rows: Vec::new(),
            ..first.at(format!("{} queued calls failed and nobody waited for them; the first", failures.len() + unkept))
        })
    }

    /// For events that only a running driver expects.
    fn post(&self, event: Event) {
        self.deliver(&mut lock(&self.inbox), event);
    }

    fn deliver(&self, inbox: &mut Inbox, event: Event) {
        inbox.events.push(event);
        (inbox.is_idle, inbox.must_stop) = (false, false);
        if std::mem::take(&mut inbox.is_asleep) {
            self.arrived.notify_one();
        }
    }

    /// Waits for events until `wake_at`. `None` tells the driver to end.
    fn next_events(&self, wake_at: Option<Instant>, is_idle: bool) -> Option<Vec<Event>> {
        let wake_at = wake_at.filter(|_| !is_idle).unwrap_or_else(|| Instant::now() + IDLE_LIFE);
        let mut inbox = lock(&self.inbox);
        while inbox.events.is_empty() {
            let left = wake_at.saturating_duration_since(Instant::now());
            if is_idle && (inbox.must_stop || left.is_zero()) {
                *inbox = Inbox::default();
                return None;
            }
            if left.is_zero() {
                break;
            }
            (inbox.is_asleep, inbox.is_idle) = (true, is_idle);
            inbox = self.arrived.wait_timeout(inbox, left).unwrap_or_else(PoisonError::into_inner).0;
        }
        inbox.is_asleep = false;
        Some(std::mem::take(&mut inbox.events))
    }
}
