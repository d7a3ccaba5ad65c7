//! The tops of rankings that an instance keeps for `cached` reads, and who is refreshing which.

use std::collections::HashMap;
use std::collections::hash_map::Entry::{Occupied, Vacant};
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Mutex, OnceLock};

use quick_cache::Weighter;
use quick_cache::unsync::Cache;

use crate::board::name::Name;
use crate::board::selector::RankingId;
use crate::board::sources::Sources;
use crate::exec::response::Entries;
use crate::threads::lock;

const CAPACITY_BYTES: u64 = 32 << 20;

#[derive(Clone, PartialEq, Eq, Hash)]
pub struct CacheKey {
    pub board: Name,
    pub sources: Option<Arc<Sources>>,
    /// Of each source, since they may have calendars of their own.
    pub rankings: Vec<RankingId>,
    pub is_of_teams: bool,
}

impl CacheKey {
    fn rests_on(&self, is_meant: impl Fn(&Name) -> bool) -> bool {
        is_meant(&self.board)
            || self.sources.iter().flat_map(|sources| &sources.list).any(|source| is_meant(&source.board))
    }
}

pub struct CachedTop {
    pub entries: Entries,
    /// By source and player.
    pub ranks: HashMap<(u16, Vec<u8>), u64>,
    /// How many entries were asked for; `usize::MAX` if these are all there are.
    pub depth: usize,
    pub taken_at_ms: i64,
    pub bytes: usize,
}

#[derive(Clone)]
struct BySize;

impl Weighter<CacheKey, Arc<CachedTop>> for BySize {
    fn weight(&self, key: &CacheKey, top: &Arc<CachedTop>) -> u64 {
        let of_source = |id: &RankingId| 160 + key.board.as_ref().len() + id.scope.len();
        (160 + key.rankings.iter().map(of_source).sum::<usize>() + top.bytes) as u64
    }
}

struct CachedTops {
    tops: Cache<CacheKey, Arc<CachedTop>, BySize>,
    refreshing: HashMap<CacheKey, Refresh>,
}

#[derive(Default)]
struct Refresh {
    /// For those who wait, since the cache may not keep it.
    result: Awaited,
    /// The result is already known to be out of date.
    is_outdated: bool,
}

pub struct TopCache {
    state: Mutex<CachedTops>,
    pub hits: AtomicU64,
    pub refreshes: AtomicU64,
    /// How often the instance has changed what was read earlier, as by a ban. A payout then drops what it has read ahead.
    pub invalidations: AtomicU64,
}

impl Default for TopCache {
    fn default() -> TopCache {
        let tops = Cache::with_weighter(256, CAPACITY_BYTES, BySize);
        let state = Mutex::new(CachedTops { tops, refreshing: HashMap::new() });
        TopCache { state, hits: AtomicU64::new(0), refreshes: AtomicU64::new(0), invalidations: AtomicU64::new(0) }
    }
}

impl TopCache {
    pub fn forget(&self, name: &Name) {
        self.forget_if(|board| board == name);
    }

    /// Drops these boards' tops, those being taken included.
    pub fn forget_if(&self, is_outdated: impl Fn(&Name) -> bool) {
        self.invalidations.fetch_add(1, Relaxed);
        let state = &mut *lock(&self.state);
        state.tops.retain(|key, _| !key.rests_on(&is_outdated));
        for (key, refresh) in &mut state.refreshing {
            refresh.is_outdated |= key.rests_on(&is_outdated);
        }
    }

    /// `awaited` is what an earlier look said to wait for.
    pub fn look<'a>(
        &'a self,
        key: &'a CacheKey,
        awaited: Option<&Awaited>,
        mut suits: impl FnMut(&CachedTop) -> bool,
    ) -> Look<'a> {
        let state = &mut *lock(&self.state);
        let handed_over = awaited.and_then(|result| result.get());
        if let Some(top) = state.tops.get(key).or(handed_over).filter(|top| suits(top)) {
            self.hits.fetch_add(1, Relaxed);
            return Look::Found(top.clone());
        }
        match state.refreshing.entry(key.clone()) {
            Occupied(refresh) => Look::Wait(refresh.get().result.clone()),
            Vacant(free) => {
                free.insert(Refresh::default());
                self.refreshes.fetch_add(1, Relaxed);
                Look::Refresh(RefreshTurn(self, key))
            }
        }
    }
}

/// The right to refresh one top, given up however the refresh ends.
pub struct RefreshTurn<'a>(&'a TopCache, &'a CacheKey);

impl Drop for RefreshTurn<'_> {
    fn drop(&mut self) {
        lock(&self.0.state).refreshing.remove(self.1);
    }
}

impl RefreshTurn<'_> {
    pub fn publish(self, top: &Arc<CachedTop>) {
        let mut state = lock(&self.0.state);
        if let Some(refresh) = state.refreshing.get(self.1).filter(|refresh| !refresh.is_outdated) {
            refresh.result.get_or_init(|| top.clone());
            state.tops.insert(self.1.clone(), top.clone());
        }
    }
}

pub type Awaited = Arc<OnceLock<Arc<CachedTop>>>;

pub enum Look<'a> {
    Found(Arc<CachedTop>),
    /// Another caller is refreshing it.
    Wait(Awaited),
    Refresh(RefreshTurn<'a>),
}
