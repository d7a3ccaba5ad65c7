//! A job's own count of its steps in each partition. `steps.rs` says what it is for.

use std::cell::RefCell;
use std::collections::BTreeMap;

use crate::store::keys::{Partition, RedisKey};
use crate::store::token::token;

pub struct StepCounter {
    /// The field that a script increments.
    pub field: Vec<u8>,
    /// By the slot and the state of each partition.
    pub(super) counts: RefCell<BTreeMap<(u16, RedisKey), u64>>,
}

impl Default for StepCounter {
    fn default() -> StepCounter {
        StepCounter { field: format!("steps:{}", token()).into(), counts: RefCell::default() }
    }
}

impl StepCounter {
    pub fn is_empty(&self) -> bool {
        self.counts.borrow().is_empty()
    }

    /// Whether every step so far was in one of these.
    pub fn are_all_in(&self, partitions: &[Partition]) -> bool {
        self.counts.borrow().keys().all(|(_, state)| partitions.iter().any(|partition| partition.state == *state))
    }

    /// Records that a script has incremented the field.
    pub fn count(&self, partition: &Partition) {
        self.add((partition.slot, partition.state.clone()));
    }

    pub(super) fn add(&self, partition: (u16, RedisKey)) {
        *self.counts.borrow_mut().entry(partition).or_default() += 1;
    }
}
