//! What one instance remembers between calls.

use std::collections::HashMap;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Mutex};

use foldhash::HashSet;

use super::definitions::DefinitionCache;
use super::recent::Recent;
use super::tops::TopCache;
use crate::board::field::Field;
use crate::board::name::Name;
use crate::board::sources::Sources;
use crate::exec::clock::Clock;
use crate::store::board::Board;
use crate::store::keys::RedisKey;
use crate::store::token::token;
use crate::threads::lock;

/// A ranking's key, a first place, and how many.
pub type Places = (RedisKey, u64, usize);

#[derive(Default)]
pub struct Memory {
    pub clock: Clock,
    pub cache: TopCache,
    pub shield_boards: Mutex<HashMap<Name, Arc<[Field]>>>,
    /// Those that a master has said it does not have.
    pub absent_keys: Recent<RedisKey, (), 8192>,
    /// Of rankings that are read with a tolerance, by their first key.
    pub shard_sizes: Recent<RedisKey, Arc<[u64]>, 1024>,
    /// Who was last seen there.
    pub last_listed: Recent<Places, Arc<HashSet<Vec<u8>>>, 512>,
    /// The flag says that they are the teams' rankings.
    pub joined_boards: Recent<(Arc<Sources>, bool), Arc<Board>, 1024>,
    boards: Mutex<DefinitionCache>,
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
            clock: self.clock.clone(),
            shield_boards: copy(&self.shield_boards),
            boards: copy(&self.boards),
            ..Memory::default()
        }
    }

    pub fn board(&self, name: &Name) -> Option<Arc<Board>> {
        lock(&self.boards).get(name)
    }

    pub fn remember(&self, board: Board) -> Arc<Board> {
        let board = Arc::new(board);
        if !lock(&self.boards).insert(board.clone()) {
            self.cache.forget(&board.name);
        }
        board
    }

    /// The script has defined this board, so its definition must never be forgotten for lack of room.
    pub fn keep(&self, name: &Name) {
        lock(&self.boards).keep(name);
    }

    pub fn is_kept(&self, name: &Name) -> bool {
        lock(&self.boards).is_kept(name)
    }

    pub fn forget(&self, name: &Name) {
        lock(&self.boards).remove(name);
        self.cache.forget(name);
    }

    pub fn writer(&self) -> QueueWriter<'_> {
        let id = lock(&self.idle_writers).pop().unwrap_or_else(token);
        QueueWriter { memory: self, id, sequence: self.last_sequence.fetch_add(1, Relaxed) + 1 }
    }
}

/// Marks one script so that Redis runs it once however often it is sent. Redis keeps one reply for each writer,
/// so ids are reused, but never by two scripts at once.
pub struct QueueWriter<'a> {
    memory: &'a Memory,
    pub id: String,
    pub sequence: u64,
}

impl Drop for QueueWriter<'_> {
    fn drop(&mut self) {
        lock(&self.memory.idle_writers).push(std::mem::take(&mut self.id));
    }
}
