//! The order of one caller's calls on one board.
//!
//! One group is out at a time. But when part of a group is stuck on a Cluster node that does not answer, the group
//! counts as stalled, and later writes go ahead unless they are for a player whose write is stuck.

use std::collections::{HashSet, VecDeque};
use std::rc::Rc;
use std::time::{Duration, Instant};

use super::call::{QueuedCall, never_sent};
use crate::api::grouping::group_length;
use crate::store::caches::memory::Memory;

const LARGEST_GROUP: usize = 2048;
/// The calls of a group share its deadline, so theirs must be close.
const DEADLINE_SPREAD: Duration = Duration::from_millis(100);
pub const REVIEW_INTERVAL: Duration = Duration::from_millis(100);

#[derive(Default)]
pub struct BoardQueue {
    waiting: VecDeque<QueuedCall>,
    has_group_out: bool,
    stalled: Vec<Rc<[QueuedCall]>>,
    /// The calls that must wait for a stalled group.
    blocked: Vec<QueuedCall>,
    stuck_players: HashSet<Vec<u8>>,
    /// The first unfinished write that is not in `waiting`. A later read must see it.
    first_stuck: Option<u64>,
    /// A blocked call concerns any player, so nothing may pass it.
    blocks_all: bool,
    reviewed_at: Option<Instant>,
    /// When a group last gave up on a Redis that kept it waiting.
    hung_at: Option<Instant>,
    /// That group went to several nodes, so a write may be for one that answers.
    spares_writes: bool,
}

impl BoardQueue {
    pub fn push(&mut self, call: QueuedCall) {
        let follows_stuck = self.first_stuck.is_some_and(|first| first < call.state.id);
        let write = call.request.as_one_players_write();
        let must_wait =
            self.blocks_all || write.map_or(follows_stuck, |write| self.stuck_players.contains(&write.player));
        if !must_wait {
            return self.waiting.push_back(call);
        }
        self.blocks_all |= call.request.writes && write.is_none();
        self.note_stuck(&call);
        self.blocked.push(call);
    }

    pub fn take_group(&mut self, memory: &Memory) -> Option<Rc<[QueuedCall]>> {
        let now = Instant::now();
        if self.reviewed_at.is_some_and(|at| self.stalled.is_empty() || now > at + REVIEW_INTERVAL) {
            self.review(now);
        }
        // An overdue call still gets its one attempt, but not if each such attempt would take the whole timeout.
        let is_hopeless =
            |call: &QueuedCall| Some(call.deadline) <= self.hung_at && !(self.spares_writes && call.request.writes);
        for call in self.waiting.drain(..self.waiting.iter().take_while(|call| is_hopeless(call)).count()) {
            call.finish(Err(never_sent()));
        }
        let first = self.waiting.front().filter(|_| !self.has_group_out)?;
        let latest = first.deadline.max(now) + DEADLINE_SPREAD;
        let candidates = self.waiting.iter().take(LARGEST_GROUP).take_while(|call| call.deadline <= latest);
        let length = group_length(memory, candidates.map(|call| &call.request));
        self.has_group_out = true;
        Some(self.waiting.drain(..length).collect())
    }

    pub fn note_hang(&mut self, spans_nodes: bool) {
        (self.hung_at, self.spares_writes) = (Some(Instant::now()), spans_nodes);
    }

    pub fn mark_stalled(&mut self, group: &Rc<[QueuedCall]>) {
        self.has_group_out = false;
        self.reviewed_at.get_or_insert_with(Instant::now);
        self.stalled.push(group.clone());
        group.iter().for_each(|call| self.note_stuck(call));
        std::mem::take(&mut self.waiting).into_iter().for_each(|call| self.push(call));
    }

    pub fn end_group(&mut self, group: &Rc<[QueuedCall]>) {
        match self.stalled.iter().position(|stalled| Rc::ptr_eq(stalled, group)) {
            Some(at) => {
                self.stalled.remove(at);
            }
            None => self.has_group_out = false,
        }
    }

    pub fn has_stalled(&self) -> bool {
        !self.stalled.is_empty()
    }

    pub fn is_idle(&self) -> bool {
        !self.has_group_out && !self.has_stalled() && self.waiting.is_empty() && self.blocked.is_empty()
    }

    fn note_stuck(&mut self, call: &QueuedCall) {
        if let Some(write) = call.request.as_write()
            && !call.state.is_done()
        {
            self.stuck_players.insert(write.player.clone());
            self.first_stuck = Some(self.first_stuck.map_or(call.state.id, |first| first.min(call.state.id)));
        }
    }

    /// Sorts every call anew, now that some stuck writes may have ended.
    fn review(&mut self, now: Instant) {
        let mut calls: Vec<QueuedCall> = self.blocked.drain(..).chain(self.waiting.drain(..)).collect();
        calls.sort_by_key(|call| call.state.id);
        self.stuck_players.clear();
        self.first_stuck = None;
        self.blocks_all = false;
        self.reviewed_at = self.has_stalled().then_some(now);
        self.stalled.clone().iter().flat_map(|group| group.iter()).for_each(|call| self.note_stuck(call));
        calls.into_iter().for_each(|call| self.push(call));
    }
}

#[cfg(test)]
mod tests {
    use std::sync::{Arc, Mutex};

    use super::*;
    use crate::api::grouping::tests::request;
    use crate::client::config::Config;
    use crate::client::queue::call::{Accounts, CallState};
    use crate::client::queue::caller::Caller;
    use crate::client::resources::Resources;
    use crate::exec::response::Response;

    /// The calls get the ids 0, 1, 2 and so on, and deadlines this many seconds apart.
    fn queue_of(calls: &str, spacing_s: u64) -> BoardQueue {
        let resources = Resources::new(Config::from_url("unix:///unused").unwrap().into(), Memory::default());
        let (accounts, mut queue) = (
            Arc::new(Accounts { resources, ledger: Mutex::default(), queued_writes: 0.into() }),
            BoardQueue::default(),
        );
        for (call, id) in calls.split(' ').zip(0..) {
            let deadline = Instant::now() + Duration::from_secs(60 + id * spacing_s);
            let state = CallState::new(id, accounts.clone(), Caller::new(), false, true, 0);
            queue.push(QueuedCall { request: request(call), state, deadline, weight: 0 });
        }
        queue
    }

    fn ids(group: &[QueuedCall]) -> Vec<u64> {
        group.iter().map(|call| call.state.id).collect()
    }

    #[test]
    fn a_group_starts_when_the_one_before_has_ended() {
        let (memory, mut queue) = (Memory::default(), queue_of("w1 w2 r1", 0));
        let first = queue.take_group(&memory).unwrap();
        assert_eq!(ids(&first), [0, 1]);
        assert!(queue.take_group(&memory).is_none());
        queue.end_group(&first);
        assert_eq!(ids(&queue.take_group(&memory).unwrap()), [2]);
    }

    #[test]
    fn calls_whose_deadlines_are_far_apart_do_not_share_one() {
        assert_eq!(ids(&queue_of("w1 w2", 10).take_group(&Memory::default()).unwrap()), [0]);
    }

    #[test]
    fn only_writes_for_other_players_pass_a_stalled_write() {
        let (memory, mut queue) = (Memory::default(), queue_of("w1 w2 r3 w1 w2 w3 d4 w5", 0));
        let stalled = queue.take_group(&memory).unwrap();
        stalled[1].finish(Ok(Response::Done));
        queue.mark_stalled(&stalled);
        let passing = queue.take_group(&memory).unwrap();
        assert_eq!(ids(&passing), [4, 5]);
        queue.end_group(&passing);
        assert!(queue.take_group(&memory).is_none());
        queue.end_group(&stalled);
        assert_eq!(ids(&queue.take_group(&memory).unwrap()), [2]);
    }
}
