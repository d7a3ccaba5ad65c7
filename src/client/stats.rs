//! An instance's counters.

use std::collections::BTreeMap;
use std::sync::Mutex;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use super::instance::Runtime;
use crate::error::{Error, Result};
use crate::lock;
use crate::ops::response::Response;

#[derive(Default)]
pub struct Stats {
    calls: AtomicU64,
    round_trips: AtomicU64,
    errors: Mutex<BTreeMap<&'static str, u64>>,
}

impl Stats {
    pub fn count_call(&self) {
        self.calls.fetch_add(1, Relaxed);
    }

    pub fn count_round_trip(&self) {
        self.round_trips.fetch_add(1, Relaxed);
    }

    pub fn count_error(&self, error: &Error) {
        *lock(&self.errors).entry(error.code.as_str()).or_default() += 1;
    }

    pub fn count_outcome(&self, outcome: &Result<Response>) {
        match outcome {
            Ok(Response::Outcomes(outcomes)) => outcomes.iter().for_each(|outcome| self.count_outcome(outcome)),
            Ok(_) => {}
            Err(error) => self.count_error(error),
        }
    }
}

impl Runtime {
    pub fn report(&self) -> Response {
        let (stats, cache, config) = (&self.stats, &self.memory.cache, self.config());
        let read = |counter: &AtomicU64| Response::count(counter.load(Relaxed));
        let (open, in_use) = self.open_transport().map_or((0, 0), |transport| transport.usage());
        let pool = [("size", config.pool_size as usize), ("open", open), ("in_use", in_use)];
        let errors = lock(&stats.errors).iter().map(|(&code, &count)| (code, Response::count(count))).collect();
        Response::Record(vec![
            ("calls", read(&stats.calls)),
            ("errors", Response::Record(errors)),
            ("round_trips", read(&stats.round_trips)),
            ("pool", Response::Record(pool.map(|(name, count)| (name, Response::count(count))).into())),
            ("queue_depth", Response::count(self.queue.depth())),
            ("unwatched_failures", Response::count(self.queue.unwatched_failures())),
            ("cache_hits", read(&cache.hits)),
            ("cache_refreshes", read(&cache.refreshes)),
        ])
    }
}
