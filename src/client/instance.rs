//! One configured way to Redis, with all that this process keeps for it.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use arc_swap::ArcSwap;

use super::config::Config;
use super::queue::Queue;
use super::resources::Resources;
use crate::exec::response::Response;
use crate::store::caches::memory::Memory;

pub struct Instance(ArcSwap<Runtime>);

/// An instance as one process has it. A forked child gets a new one.
pub struct Runtime {
    pub resources: Arc<Resources>,
    pub queue: Queue,
}

impl Instance {
    pub fn new(config: Config) -> Arc<Instance> {
        Arc::new(Instance(ArcSwap::new(Runtime::new(config.into(), Memory::default()))))
    }

    pub fn runtime(&self) -> Arc<Runtime> {
        let current = self.0.load_full();
        let resources = &current.resources;
        if !resources.is_inherited() {
            return current;
        }
        self.0.compare_and_swap(&current, Runtime::new(resources.config(), resources.memory.inherited()));
        // Dropping it would wait on locks and threads that stayed in the parent.
        std::mem::forget(current);
        self.0.load_full()
    }
}

impl Runtime {
    fn new(config: Arc<Config>, memory: Memory) -> Arc<Runtime> {
        let resources = Resources::new(config, memory);
        Arc::new(Runtime { queue: Queue::new(resources.clone()), resources })
    }

    /// Ends the threads and closes the sockets, unless calls are still queued. The next call starts them again.
    pub fn release(&self) {
        if self.queue.stop_if_idle() {
            self.resources.close_transport();
        }
    }

    pub fn report(&self) -> Response {
        let (resources, cache) = (&self.resources, &self.resources.memory.cache);
        let (open, in_use) = resources.pool_usage();
        let pool = [("size", resources.config().transport.pool_size as usize), ("open", open), ("in_use", in_use)];
        let mut report = Vec::from(resources.stats.counters());
        report.extend([
            ("pool", Response::Record(pool.map(|(name, count)| (name, Response::count(count))).into())),
            ("queue_depth", Response::count(self.queue.depth())),
            ("unwatched_failures", Response::count(self.queue.unwatched_failures())),
            ("cache_hits", Response::count(cache.hits.load(Relaxed))),
            ("cache_refreshes", Response::count(cache.refreshes.load(Relaxed))),
        ]);
        Response::Record(report)
    }
}
