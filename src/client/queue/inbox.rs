//! How events reach the driver, and when its thread starts and ends.

use std::io;
use std::sync::{Arc, Condvar, Mutex, PoisonError};
use std::time::{Duration, Instant};

use futures_channel::oneshot;

use super::call::{CallState, QueuedCall};
use crate::command::Answered;
use crate::error::{Code, Error};
use crate::exec::callback::Answer;
use crate::threads::{lock, no_thread, wait_until};
use crate::transport::address::Address;

#[expect(clippy::large_enum_variant, reason = "calls are the common case, and a box would cost each an allocation")]
pub enum Event {
    Call(QueuedCall),
    Flush(Arc<CallState>, Instant),
    Answer(oneshot::Sender<Answer>, Answer),
    Replies(Address, Vec<Answered>),
    /// A node's thread panicked, and the commands that it had are lost.
    Panic,
    /// Work on another thread is done.
    WorkDone,
}

impl Event {
    fn fail(self, error: Error) {
        match self {
            Event::Call(call) => call.finish(Err(error)),
            Event::Flush(flush, _) => flush.finish(Err(error)),
            Event::Answer(..) | Event::Replies(..) | Event::Panic | Event::WorkDone => {}
        }
    }
}

/// The threads end after this long with nothing to do.
const IDLE_LIFE: Duration = Duration::from_secs(30);
/// While every node has a pipeline out, waking the driver for each call would only cost its caller. It looks after this long.
const LOOK_AGAIN_AFTER: Duration = Duration::from_millis(1);

#[derive(Clone, Copy, PartialEq)]
pub enum Load {
    Idle,
    Busy,
    /// Nothing can be sent until a node has answered.
    Full,
}

#[derive(Default)]
pub struct Inbox {
    state: Mutex<InboxState>,
    arrived: Condvar,
}

#[derive(Default)]
struct InboxState {
    events: Vec<Event>,
    has_driver: bool,
    is_asleep: bool,
    ignores_calls: bool,
    is_idle: bool,
    must_stop: bool,
}

impl Inbox {
    /// Hands the event to the driver, which `start` is asked for if there is none. If that fails, so does the event.
    pub fn post_or_start(&self, event: Event, start: impl FnOnce() -> io::Result<()>) {
        let mut state = lock(&self.state);
        if !state.has_driver
            && let Err(cause) = start()
        {
            drop(state);
            return event.fail(no_thread(Code::QueueFull, &cause));
        }
        state.has_driver = true;
        self.deliver(&mut state, event);
    }

    /// For events that only a running driver expects.
    pub fn post(&self, event: Event) {
        self.deliver(&mut lock(&self.state), event);
    }

    /// Drops what was sent by the threads of a driver that has failed.
    pub fn forget_replies(&self) {
        lock(&self.state).events.retain(|event| !matches!(event, Event::Replies(..) | Event::Panic));
    }

    /// True if the driver had nothing to do, and has ended.
    pub fn stop_if_idle(&self) -> bool {
        // A driver that has just finished its last call needs a moment to notice.
        wait_until(Instant::now() + Duration::from_millis(100), || {
            let mut state = lock(&self.state);
            state.must_stop = state.is_idle;
            self.arrived.notify_one();
            !state.has_driver
        })
    }

    /// Waits for events until `wake_at`. `None` tells the driver to end.
    pub fn next_events(&self, wake_at: Option<Instant>, load: Load) -> Option<Vec<Event>> {
        let (is_idle, mut may_ignore_calls) = (load == Load::Idle, load == Load::Full);
        let wake_at = wake_at.filter(|_| !is_idle).unwrap_or_else(|| Instant::now() + IDLE_LIFE);
        let mut state = lock(&self.state);
        while state.events.is_empty() {
            let left = wake_at.saturating_duration_since(Instant::now());
            if is_idle && (state.must_stop || left.is_zero()) {
                *state = InboxState::default();
                return None;
            }
            if left.is_zero() {
                break;
            }
            (state.is_asleep, state.is_idle, state.ignores_calls) =
                (true, is_idle, std::mem::take(&mut may_ignore_calls));
            let left = if state.ignores_calls { left.min(LOOK_AGAIN_AFTER) } else { left };
            state = self.arrived.wait_timeout(state, left).unwrap_or_else(PoisonError::into_inner).0;
        }
        state.is_asleep = false;
        Some(std::mem::take(&mut state.events))
    }

    fn deliver(&self, state: &mut InboxState, event: Event) {
        let can_wait = state.ignores_calls && matches!(event, Event::Call(_));
        state.events.push(event);
        (state.is_idle, state.must_stop) = (false, false);
        if !can_wait && std::mem::take(&mut state.is_asleep) {
            self.arrived.notify_one();
        }
    }
}
