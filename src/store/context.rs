//! All that an operation has: its way to the world, and what its instance remembers.

use std::cell::{Cell, RefCell};
use std::collections::BTreeMap;
use std::ops::Deref;
use std::rc::Rc;
use std::sync::Arc;

use futures_util::lock::Mutex;

use super::caches::memory::Memory;
use super::jobs::step_counter::StepCounter;
use super::keys::RedisKey;
use crate::board::name::Name;
use crate::command::Command;
use crate::error::{Error, Result};
use crate::exec::io::{Io, Ration};
use crate::exec::reply;
use crate::limits::BATCH_DATA_BYTES;

/// How much more `data` the reads of one batch may fetch.
pub struct DataAllowance {
    bytes_left: Cell<Option<usize>>,
    pub turn: Mutex<()>,
}

pub struct Context {
    io: Io,
    pub memory: Arc<Memory>,
    pub strict: bool,
    /// Writes go out right behind this read, and a second round would see them.
    pub precedes_writes: bool,
    /// It is in a batch or a pipeline that has writes, whose order with it must hold.
    pub goes_with_writes: bool,
    pub data_allowance: Option<Rc<DataAllowance>>,
    data_spent: Cell<usize>,
    /// While it is set, each read of a board is a step. So the job notices if Redis goes back on what it has read.
    pub read_steps: RefCell<Option<Rc<StepCounter>>>,
    /// The keys, each with its slot, that a replica of a Cluster has read as empty because it lacks them.
    pub missed_keys: RefCell<Vec<(u16, RedisKey)>>,
    /// How far the instance's clock was found to be ahead of Redis's.
    clock_lead_ms: Cell<i64>,
    /// The time goes no further than this.
    latest_ms: i64,
    /// Boards whose periods expire as if it were no later than this.
    expiry_stops: RefCell<BTreeMap<Name, i64>>,
}

impl Deref for Context {
    type Target = Io;

    fn deref(&self) -> &Io {
        &self.io
    }
}

impl Context {
    pub fn new(io: Io, memory: Arc<Memory>, strict: bool) -> Context {
        Context {
            io,
            memory,
            strict,
            precedes_writes: false,
            goes_with_writes: false,
            data_allowance: None,
            data_spent: Cell::new(0),
            read_steps: RefCell::new(None),
            missed_keys: RefCell::default(),
            clock_lead_ms: Cell::new(0),
            latest_ms: i64::MAX,
            expiry_stops: RefCell::default(),
        }
    }

    /// A context for one of several calls that run together.
    pub fn branch(&self, writes: bool) -> Context {
        let branch = Context::new(self.io.branch(writes), self.memory.clone(), self.strict);
        Context { data_allowance: self.data_allowance.clone(), goes_with_writes: self.goes_with_writes, ..branch }
    }

    /// A branch that fails once it has sent more than this.
    pub fn rationed(&self, ration: Ration) -> Context {
        Context { io: self.io.branch(true).rationed(ration), ..self.branch(true) }
    }

    /// A context for work that follows a call's answer. By then the caller may have moved the clock, and the work must
    /// not go by a time later than the call's.
    pub fn after_answer(&self, called_at_s: i64) -> Context {
        Context { latest_ms: called_at_s * 1000, ..self.branch(false) }
    }

    /// A context for one attempt at a read. `None` if there is no replica to try.
    pub fn on_replicas(&self) -> Option<Context> {
        let io = (!self.goes_with_writes).then(|| self.io.on_replicas())??;
        Some(Context {
            data_allowance: self.data_allowance.clone(),
            ..Context::new(io, self.memory.clone(), self.strict)
        })
    }

    /// Whether a read of a board takes more than the one check behind it.
    pub fn has_strict_reads(&self) -> bool {
        self.is_on_replicas() || self.read_steps.borrow().is_some()
    }

    /// A context for the calls of a batch.
    pub fn for_batch(&self, has_writes: bool) -> Context {
        let allowance = DataAllowance { bytes_left: Cell::new(Some(BATCH_DATA_BYTES)), turn: Mutex::new(()) };
        Context { data_allowance: Some(allowance.into()), goes_with_writes: has_writes, ..self.branch(true) }
    }

    /// For a read that is done again.
    pub fn refund_data(&self) {
        if let Some(DataAllowance { bytes_left, .. }) = self.data_allowance.as_deref() {
            bytes_left.set(bytes_left.get().map(|left| left + self.data_spent.take()));
        }
    }

    /// Fails from the moment that a batch has fetched more than its limit.
    pub fn spend_on_data(&self, bytes: usize) -> Result<()> {
        let Some(DataAllowance { bytes_left, .. }) = self.data_allowance.as_deref() else { return Ok(()) };
        self.data_spent.set(self.data_spent.get() + bytes);
        bytes_left.set(bytes_left.get().and_then(|left| left.checked_sub(bytes)));
        bytes_left.get().map(drop).ok_or_else(|| {
            let limit = BATCH_DATA_BYTES >> 20;
            Error::invalid(format!("the reads of this batch are past the limit of {limit} MiB of data; ask for less"))
        })
    }

    /// The instance's clock, or after `consult_redis_clock` the slower of that and Redis's.
    pub fn now_ms(&self) -> i64 {
        (self.memory.clock.now_ms() - self.clock_lead_ms.get()).min(self.latest_ms)
    }

    pub fn now_s(&self) -> i64 {
        self.now_ms().div_euclid(1000)
    }

    /// The time that upkeep goes by, given a shard's reply to TIME.
    pub fn shard_time_ms(&self, time: redis::Value) -> Result<i64> {
        Ok(self.memory.clock.set_time_ms().unwrap_or(reply::microseconds(time)? as i64 / 1000))
    }

    /// The time by which `keep` lets the board's periods go.
    pub fn expiry_time_ms(&self, name: &Name) -> i64 {
        self.now_ms().min(self.expiry_stops.borrow().get(name).copied().unwrap_or(i64::MAX))
    }

    /// `stop_expiry_at`, unless it is stopped earlier.
    pub fn stop_expiry_by(&self, name: &Name, time_ms: i64) {
        self.stop_expiry_at(name, self.expiry_time_ms(name).min(time_ms));
    }

    pub fn stop_expiry_at(&self, name: &Name, time_ms: i64) {
        self.expiry_stops.borrow_mut().insert(name.clone(), time_ms);
    }

    /// Call before paying, closing or dropping anything by the time, which one wrong clock must not bring about.
    pub async fn consult_redis_clock(&self, slot: u16) -> Result<()> {
        if !self.memory.clock.is_set() {
            let redis_ms = reply::microseconds(self.one(Command::read(slot, "TIME")).await?)? / 1000;
            self.clock_lead_ms.set((self.memory.clock.now_ms() - redis_ms as i64).max(0));
        }
        Ok(())
    }
}
