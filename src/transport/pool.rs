//! The pool of one node's connections.
//!
//! r2d2 connects on threads of its own, with no deadline, and keeps only the text of a failure. So each entry that it
//! lends starts empty, and whoever takes an empty one connects.

use std::convert::Infallible;
use std::io;
use std::panic::catch_unwind;
use std::sync::{Arc, LazyLock, Mutex, Weak, mpsc};
use std::time::Duration;

use arc_swap::ArcSwap;
use r2d2::{ManageConnection, Pool, PooledConnection};
use scheduled_thread_pool::ScheduledThreadPool;

use super::connection::Connection;
use crate::process_id::process_id;
use crate::system;
use crate::threads::{self, lock};

pub type PoolEntry = PooledConnection<EmptyEntries>;

pub struct EmptyEntries;

impl ManageConnection for EmptyEntries {
    type Connection = Option<Connection>;
    type Error = Infallible;

    fn connect(&self) -> Result<Option<Connection>, Infallible> {
        Ok(None)
    }

    fn is_valid(&self, _: &mut Option<Connection>) -> Result<(), Infallible> {
        Ok(())
    }

    fn has_broken(&self, _: &mut Option<Connection>) -> bool {
        false
    }
}

pub struct ConnectionPool {
    pub pool: Pool<EmptyEntries>,
    _thread: Arc<PoolThread>,
}

impl ConnectionPool {
    /// Fails if the system will not start r2d2's thread.
    pub fn new(size: u32) -> io::Result<ConnectionPool> {
        let thread = PoolThread::shared()?;
        Ok(ConnectionPool { pool: thread.make(size), _thread: thread })
    }
}

/// The one thread that all pools share, needed only while one is filled. It ends with the last of them.
struct PoolThread {
    thread: Arc<ScheduledThreadPool>,
    /// Dropping this lets the thread out of its rest.
    resting: Mutex<Option<mpsc::Sender<()>>>,
}

impl PoolThread {
    fn shared() -> io::Result<Arc<PoolThread>> {
        static SHARED: LazyLock<ArcSwap<(u32, Weak<PoolThread>)>> = LazyLock::new(ArcSwap::default);
        let (pid, shared) = &**SHARED.load();
        if *pid == process_id()
            && let Some(thread) = shared.upgrade()
        {
            return Ok(thread);
        }
        let thread = Arc::new(PoolThread { thread: start_thread()?.into(), resting: Mutex::default() });
        SHARED.store((process_id(), Arc::downgrade(&thread)).into());
        Ok(thread)
    }

    fn make(&self, size: u32) -> Pool<EmptyEntries> {
        let mut resting = lock(&self.resting);
        *resting = None;
        let pool = Pool::builder()
            .max_size(size)
            .thread_pool(self.thread.clone())
            .test_on_check_out(false)
            .max_lifetime(None)
            .idle_timeout(None)
            .build_unchecked(EmptyEntries);
        // Entries are lent newest first. One that arrived late would be connected while an open one sat idle.
        while pool.state().connections < size {
            std::thread::sleep(Duration::from_micros(20));
        }
        // Left idle, the thread would wait in parking_lot's global table, which points into its stack. A forked
        // child keeps the table and reuses the stack, and crashes. So it is given a job: to wait somewhere else.
        let ((wake, rest), (has_begun, begun)) = (mpsc::channel(), mpsc::channel());
        self.thread.execute(move || {
            has_begun.send(()).ok();
            rest.recv().ok();
        });
        begun.recv().ok();
        *resting = Some(wake);
        pool
    }
}

/// The builder panics if it gets no thread. A trial first gives the cause, and keeps the panic out of the host's log.
fn start_thread() -> io::Result<ScheduledThreadPool> {
    threads::spawn("slb-pool", || ())?.join().ok();
    let build = || ScheduledThreadPool::builder().num_threads(1).thread_name_pattern("slb-pool").build();
    system::without_signals(|| catch_unwind(build)).map_err(|_| io::Error::other("the system has none to spare"))
}
