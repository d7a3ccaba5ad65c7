//! Which calls are still in the queue, and which failed with nobody waiting.

use std::collections::{BTreeMap, VecDeque};

use crate::error::{Code, Error, Result};
use crate::exec::response::Response;

/// Past this many unreported failures, further ones are only counted.
const FAILURES_KEPT: usize = 10_000;

#[derive(Default)]
pub struct CallLedger {
    pub depth: usize,
    /// Every call with a lower id has finished.
    first_open: u64,
    /// From `first_open` on.
    calls: VecDeque<CallStatus>,
    pub unwatched_failures: u64,
    reports: u64,
    unreported: Failures,
}

#[derive(Clone, Copy, PartialEq)]
enum CallStatus {
    Finished,
    /// With the source of a write that nobody need be waiting for.
    Open(Option<WriteSource>),
}

/// Who has queued a write, and for which board.
#[derive(Clone, Copy, PartialEq)]
pub struct WriteSource {
    pub caller: usize,
    /// A hash of the name. Two that share one only wait for each other.
    pub board: u64,
}

#[derive(Default)]
struct Failures {
    count: usize,
    maybe_applied: usize,
    /// The writes and rows among them that Redis did not take in time.
    lost_rows: usize,
    kept: BTreeMap<u64, Error>,
}

impl CallLedger {
    pub fn next_id(&self) -> u64 {
        self.first_open + self.calls.len() as u64
    }

    pub fn is_done_before(&self, id: u64) -> bool {
        self.first_open >= id
    }

    /// Whether such a write with a lower id is still in the queue.
    pub fn has_write_before(&self, id: u64, is_meant: impl Fn(&WriteSource) -> bool) -> bool {
        let mut earlier = self.calls.iter().take(id.saturating_sub(self.first_open) as usize);
        earlier.any(|call| matches!(call, CallStatus::Open(Some(source)) if is_meant(source)))
    }

    /// Returns the call's id.
    pub fn admit(&mut self, weight: usize, limit: usize, source: Option<WriteSource>) -> Result<u64> {
        if self.depth + weight > limit {
            let message = format!("the background queue is at its queue_limit of {limit}; retry later");
            return Err(Code::QueueFull.error(message));
        }
        let id = self.next_id();
        self.depth += weight;
        self.calls.push_back(CallStatus::Open(source));
        if weight == 0 {
            self.mark_finished(id);
        }
        Ok(id)
    }

    pub fn retire(&mut self, id: u64, weight: usize) {
        if weight > 0 {
            self.depth -= weight;
            self.mark_finished(id);
        }
    }

    /// For a call that nobody is waiting for. Returns the number of the report that is to tell of it.
    pub fn note_failure(&mut self, id: u64, error: Error, rows: usize) -> u64 {
        self.unreported.lost_rows += if is_for_lack_of_time(&error) { rows } else { 0 };
        self.unwatched_failures += 1;
        self.unreported.count += 1;
        self.unreported.maybe_applied += usize::from(error.maybe_applied);
        if self.unreported.kept.len() < FAILURES_KEPT {
            self.unreported.kept.insert(id, error);
        }
        self.reports + 1
    }

    /// The ticket's holder has seen the failure, so `flush` need not tell of it.
    pub fn claim_failure(&mut self, id: u64, report: u64, error: &Error, rows: usize) {
        if report == self.reports + 1 {
            self.unwatched_failures -= 1;
            self.unreported.count -= 1;
            self.unreported.lost_rows -= if is_for_lack_of_time(error) { rows } else { 0 };
            self.unreported.maybe_applied -= usize::from(error.maybe_applied);
            self.unreported.kept.remove(&id);
        }
    }

    pub fn unreported_lost_rows(&self) -> usize {
        self.unreported.lost_rows
    }

    pub fn report_failures(&mut self) -> Result<Response> {
        self.reports += 1;
        let Failures { count, maybe_applied, kept, .. } = std::mem::take(&mut self.unreported);
        if count == 0 {
            return Ok(Response::Done);
        }
        let first = kept.into_values().next().unwrap_or_else(|| Code::QueryFailed.error("its error was not kept"));
        let first = first.at(format!("queued calls that nobody waited for have failed: {count}; the first"));
        Err(Error { retryable: false, maybe_applied: maybe_applied > 0, rows: None, ..first })
    }

    fn mark_finished(&mut self, id: u64) {
        self.calls[(id - self.first_open) as usize] = CallStatus::Finished;
        while self.calls.front() == Some(&CallStatus::Finished) {
            self.calls.pop_front();
            self.first_open += 1;
        }
    }
}

fn is_for_lack_of_time(error: &Error) -> bool {
    matches!(error.code, Code::ConnectionFailed | Code::QueryFailed | Code::BoardBusy)
}
