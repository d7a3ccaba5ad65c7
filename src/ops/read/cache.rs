//! Snapshots of the top, shared by the process.

use std::collections::HashMap;
use std::collections::hash_map::Entry::{Occupied, Vacant};
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, Mutex, OnceLock};
use std::time::Duration;

use quick_cache::Weighter;
use quick_cache::unsync::Cache;

use super::window::{Anchor, window};
use crate::board::selector::{Name, RankingId};
use crate::error::{Code, Result};
use crate::lock;
use crate::ops::context::Context;
use crate::ops::ranking::Ranking;
use crate::ops::response::{Entries, Entry};

const CAPACITY_BYTES: u64 = 32 << 20;
/// A snapshot holds at least this many entries, so that one serves every common `n`.
const LEAST_DEPTH: usize = 100;
/// Parsed JSON takes several times the room of its text.
const DATA_OVERHEAD: usize = 8;

type Key = (Name, RankingId);

pub struct Snapshot {
    pub entries: Entries,
    pub ranks: HashMap<Vec<u8>, u64>,
    /// How many entries were asked for; `usize::MAX` if these are all there are.
    depth: usize,
    taken_at_ms: i64,
    bytes: usize,
}

#[derive(Clone)]
struct BySize;

impl Weighter<Key, Arc<Snapshot>> for BySize {
    fn weight(&self, (name, id): &Key, snapshot: &Arc<Snapshot>) -> u64 {
        (256 + name.as_ref().len() + id.scope.len() + snapshot.bytes) as u64
    }
}

struct State {
    snapshots: Cache<Key, Arc<Snapshot>, BySize>,
    refreshing: HashMap<Key, Refresh>,
}

#[derive(Default)]
struct Refresh {
    /// For those who wait, since the cache may not keep it.
    result: Arc<OnceLock<Arc<Snapshot>>>,
    /// The result is already known to be out of date.
    is_spoiled: bool,
}

pub struct TopCache {
    state: Mutex<State>,
    pub hits: AtomicU64,
    pub refreshes: AtomicU64,
}

impl Default for TopCache {
    fn default() -> TopCache {
        let snapshots = Cache::with_weighter(256, CAPACITY_BYTES, BySize);
        let state = Mutex::new(State { snapshots, refreshing: HashMap::new() });
        TopCache { state, hits: AtomicU64::new(0), refreshes: AtomicU64::new(0) }
    }
}

impl TopCache {
    pub fn forget(&self, name: &Name) {
        self.forget_if(|board| board == name);
    }

    /// Drops these boards' snapshots, those being taken included.
    pub fn forget_if(&self, is_outdated: impl Fn(&Name) -> bool) {
        let state = &mut *lock(&self.state);
        state.snapshots.retain(|(board, _), _| !is_outdated(board));
        state.refreshing.iter_mut().for_each(|((board, _), refresh)| refresh.is_spoiled |= is_outdated(board));
    }
}

/// The right to refresh one snapshot, given up however the refresh ends.
struct Turn<'a>(&'a TopCache, &'a Key);

impl Drop for Turn<'_> {
    fn drop(&mut self) {
        lock(&self.0.state).refreshing.remove(self.1);
    }
}

/// A snapshot of at least the top `depth`, at most `cache_ms` old when it was asked for.
pub async fn top(ctx: &Context, ranking: &Ranking<'_>, depth: usize) -> Result<Arc<Snapshot>> {
    let (cache, clock) = (&ctx.memory.cache, &ctx.memory.clock);
    let key = (ranking.board.name.clone(), ranking.id.clone());
    let oldest_ms = clock.now_ms() - ranking.board.definition.cache_ms as i64;
    let (mut depth, mut awaited) = (depth, None::<Arc<OnceLock<Arc<Snapshot>>>>);
    let _turn = loop {
        {
            let state = &mut *lock(&cache.state);
            let handed_over = awaited.as_ref().and_then(|result| result.get());
            if let Some(snapshot) = state.snapshots.get(&key).or(handed_over).filter(|_| !ranking.is_expired()) {
                if snapshot.depth >= depth && (oldest_ms + 1..=clock.now_ms()).contains(&snapshot.taken_at_ms) {
                    cache.hits.fetch_add(1, Relaxed);
                    return Ok(snapshot.clone());
                }
                depth = depth.max(snapshot.entries.as_slice().len());
            }
            match state.refreshing.entry(key.clone()) {
                Occupied(refresh) => awaited = Some(refresh.get().result.clone()),
                Vacant(free) => {
                    free.insert(Refresh::default());
                    break Turn(cache, &key);
                }
            }
        }
        if !ctx.pause(Duration::from_micros(500)).await {
            return Err(Code::QueryFailed
                .error("timed out waiting for another caller to refresh the cached top")
                .retryable(true));
        }
    };
    cache.refreshes.fetch_add(1, Relaxed);
    let snapshot = Arc::new(take(ctx, ranking, depth.max(LEAST_DEPTH)).await?);
    let mut state = lock(&cache.state);
    if let Some(refresh) = state.refreshing.get(&key).filter(|refresh| !refresh.is_spoiled) {
        refresh.result.get_or_init(|| snapshot.clone());
        state.snapshots.insert(key.clone(), snapshot.clone());
    }
    drop(state);
    Ok(snapshot)
}

async fn take(ctx: &Context, ranking: &Ranking<'_>, depth: usize) -> Result<Snapshot> {
    let taken_at_ms = ctx.memory.clock.now_ms();
    let found = window(ctx, ranking, &Anchor::Index(0), depth).await?;
    let row_bytes = |row: &super::window::Row| {
        let data_bytes = row.data.as_ref().map_or(0, |data| 640 + data.len() * DATA_OVERHEAD);
        size_of::<Entry>() + 64 + 2 * (row.position.player.len() + row.position.key.len()) + data_bytes
    };
    let bytes = found.rows.iter().map(row_bytes).sum();
    let entries = found.into_entries(ranking.board)?;
    Ok(Snapshot {
        ranks: entries.iter().map(|entry| (entry.player.clone(), entry.rank)).collect(),
        depth: if entries.len() < depth { usize::MAX } else { depth },
        entries: Entries::new(&ranking.board.definition.fields, entries),
        taken_at_ms,
        bytes,
    })
}
