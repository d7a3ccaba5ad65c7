//! What both executors of an instance use: its settings, connections, memory and counters.

use std::rc::Rc;
use std::sync::Arc;

use arc_swap::{ArcSwap, ArcSwapOption};

use super::config::Config;
use super::stats::Stats;
use crate::command::ReplicaChoice;
use crate::error::Result;
use crate::exec::executor::Executor;
use crate::exec::io::Io;
use crate::process_id::process_id;
use crate::store::caches::memory::Memory;
use crate::store::context::Context;
use crate::transport::Transport;

/// A forked child may use none of its sockets, threads and locks.
pub struct Resources {
    pid: u32,
    config: ArcSwap<Config>,
    transport: ArcSwapOption<Transport>,
    pub memory: Arc<Memory>,
    pub stats: Stats,
}

impl Resources {
    pub fn new(config: Arc<Config>, memory: Memory) -> Arc<Resources> {
        Arc::new(Resources {
            pid: process_id(),
            config: ArcSwap::new(config),
            transport: ArcSwapOption::empty(),
            memory: memory.into(),
            stats: Stats::default(),
        })
    }

    /// Whether this is a forked child, looking at its parent's.
    pub fn is_inherited(&self) -> bool {
        self.pid != process_id()
    }

    pub fn config(&self) -> Arc<Config> {
        self.config.load_full()
    }

    /// Calls that are under way finish on the old connections.
    pub fn reconfigure(&self, config: Config) {
        let current = self.config();
        if *current != config || !current.transport.is_identical_to(&config.transport) {
            self.memory.clock.set_testing(config.testing);
            self.config.store(config.into());
            self.close_transport();
            self.memory.cache.forget_if(|_| true);
        }
    }

    pub fn transport(&self) -> Result<Arc<Transport>> {
        loop {
            let (current, config) = (self.transport.load_full(), self.config.load());
            match current {
                Some(transport) if Arc::ptr_eq(&transport.config, &config.transport) => return Ok(transport),
                _ => self.transport.compare_and_swap(&current, Some(Transport::new(config.transport.clone())?.into())),
            };
        }
    }

    /// Open connections and those in use, over all nodes.
    pub fn pool_usage(&self) -> (usize, usize) {
        self.transport.load().as_ref().map_or((0, 0), |transport| transport.usage())
    }

    pub fn close_transport(&self) {
        self.transport.store(None);
    }

    pub fn node_id(&self, slot: u16) -> usize {
        self.transport.load().as_ref().map_or(0, |transport| transport.node_id(slot))
    }

    pub fn choose_replicas(&self) -> Option<ReplicaChoice> {
        self.transport.load().as_ref()?.choose_replicas()
    }

    /// `adjust` may change the call's deadline, or give it a caller.
    pub fn context(&self, executor: Rc<dyn Executor>, adjust: impl FnOnce(Io) -> Io) -> Context {
        let config = self.config.load();
        Context::new(adjust(Io::new(executor, config.command_timeout())), self.memory.clone(), config.strict)
    }
}
