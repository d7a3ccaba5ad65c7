//! A check that is repeated on a thread of its own, so that only the calls that need its result wait for it.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::{Arc, Condvar, Mutex, MutexGuard};
use std::time::{Duration, Instant};

use crate::threads::{self, lock};

/// A result this old is not relied on: calls wait for the next.
const STALE_AFTER: Duration = Duration::from_millis(600);
/// How much longer than usual a check may take, before calls go ahead without it.
const ALLOWED_DELAY: Duration = Duration::from_millis(250);

pub struct BackgroundCheck {
    state: Mutex<CheckState>,
    ended: Condvar,
}

struct CheckState {
    running_since: Option<Instant>,
    ended_at: Instant,
    /// How long the last run took. `None` if it failed; nobody then waits for the next.
    took: Option<Duration>,
}

impl BackgroundCheck {
    pub fn new() -> Arc<BackgroundCheck> {
        let state = CheckState { running_since: None, ended_at: Instant::now(), took: Some(Duration::ZERO) };
        Arc::new(BackgroundCheck { state: Mutex::new(state), ended: Condvar::new() })
    }

    /// Starts the work, unless it is running or ended less than `interval` ago. It returns whether it succeeded.
    pub fn start_if_due<W>(self: &Arc<Self>, interval: Duration, prepare: impl FnOnce() -> W)
    where
        W: FnOnce() -> bool + Send + 'static,
    {
        let mut state = lock(&self.state);
        if state.running_since.is_some() || state.ended_at.elapsed() < interval {
            return;
        }
        let started = Instant::now();
        state.running_since = Some(started);
        drop(state);
        let (check, work) = (self.clone(), prepare());
        let run = move || {
            let has_succeeded = catch_unwind(AssertUnwindSafe(work)).unwrap_or(false);
            check.end(has_succeeded.then(|| started.elapsed()));
        };
        if threads::spawn("slb-discovery", run).is_err() {
            self.end(None);
        }
    }

    /// Records a run that a caller made on its own thread.
    pub fn note_success(&self, took: Duration) {
        let mut state = lock(&self.state);
        (state.ended_at, state.took) = (Instant::now(), Some(took));
    }

    /// Waits for the run in progress, if there is one.
    pub fn wait(&self, deadline: Instant) {
        let state = lock(&self.state);
        if state.took.is_some() {
            self.wait_until(state, deadline);
        }
    }

    /// Waits for the run in progress, unless it is unusually slow. False if there was nothing to wait for.
    pub fn wait_briefly(&self, deadline: Instant) -> bool {
        let state = lock(&self.state);
        let (Some(started), Some(took)) = (state.running_since, state.took) else { return false };
        // Half of the time is kept for the call itself.
        let halfway = Instant::now() + deadline.saturating_duration_since(Instant::now()) / 2;
        self.wait_until(state, halfway.min(started + took * 2 + ALLOWED_DELAY));
        true
    }

    /// Whether the run in progress follows a pause in the calls, so that the last result is too old.
    pub fn is_catching_up(&self) -> bool {
        let state = lock(&self.state);
        state.running_since.is_some_and(|started| started > state.ended_at + STALE_AFTER)
    }

    fn wait_until(&self, state: MutexGuard<CheckState>, deadline: Instant) {
        let (run, left) = (state.running_since, deadline.saturating_duration_since(Instant::now()));
        drop(self.ended.wait_timeout_while(state, left, |state| run.is_some() && state.running_since == run));
    }

    fn end(&self, took: Option<Duration>) {
        *lock(&self.state) = CheckState { running_since: None, ended_at: Instant::now(), took };
        self.ended.notify_all();
    }
}
