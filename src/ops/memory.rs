//! What one instance remembers between calls.

use std::collections::HashMap;
use std::sync::atomic::{AtomicI64, AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, Mutex};

use super::board::Board;
use super::read::cache::TopCache;
use crate::board::field::Field;
use crate::board::selector::Name;
use crate::lock;

/// The process's clock, as `set_time` has moved it.
#[derive(Default)]
pub struct Clock {
    offset_ms: AtomicI64,
}

impl Clock {
    pub fn now_ms(&self) -> i64 {
        jiff::Timestamp::now().as_millisecond() + self.offset_ms.load(Relaxed)
    }

    pub fn now_s(&self) -> i64 {
        self.now_ms().div_euclid(1000)
    }

    pub fn set(&self, now_ms: Option<i64>) {
        self.offset_ms.store(now_ms.map_or(0, |now| now - jiff::Timestamp::now().as_millisecond()), Relaxed);
    }
}

#[derive(Default)]
pub struct Memory {
    pub clock: Clock,
    pub cache: TopCache,
    pub shield_boards: Mutex<HashMap<Name, Arc<[Field]>>>,
    boards: Mutex<HashMap<Name, Arc<Board>>>,
    idle_writers: Mutex<Vec<String>>,
    last_sequence: AtomicU64,
}

impl Memory {
    /// For a forked child. A lock that another thread held at the fork is never released, so none is waited for.
    pub fn inherited(&self) -> Memory {
        fn copy<T: Clone + Default>(from: &Mutex<T>) -> Mutex<T> {
            Mutex::new(from.try_lock().map(|held| held.clone()).unwrap_or_default())
        }
        Memory {
            clock: Clock { offset_ms: self.clock.offset_ms.load(Relaxed).into() },
            shield_boards: copy(&self.shield_boards),
            boards: copy(&self.boards),
            ..Memory::default()
        }
    }

    pub fn board(&self, name: &Name) -> Option<Arc<Board>> {
        lock(&self.boards).get(name).cloned()
    }

    pub fn remember(&self, board: Board) -> Arc<Board> {
        let board = Arc::new(board);
        if lock(&self.boards).insert(board.name.clone(), board.clone()).is_some() {
            self.cache.forget(&board.name);
        }
        board
    }

    pub fn forget(&self, name: &Name) {
        lock(&self.boards).remove(name);
        self.cache.forget(name);
    }

    pub fn writer(&self) -> Writer<'_> {
        let id = lock(&self.idle_writers).pop().unwrap_or_else(super::token);
        Writer { memory: self, id, sequence: self.last_sequence.fetch_add(1, Relaxed) + 1 }
    }
}

/// Marks one script so that Redis runs it once however often it is sent. Redis keeps one reply for each writer,
/// so ids are reused, but never by two scripts at once.
pub struct Writer<'a> {
    memory: &'a Memory,
    pub id: String,
    pub sequence: u64,
}

impl Drop for Writer<'_> {
    fn drop(&mut self) {
        lock(&self.memory.idle_writers).push(std::mem::take(&mut self.id));
    }
}
