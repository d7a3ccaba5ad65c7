//! What a process has lately learnt, and may go by for a short time.

use std::hash::Hash;
use std::sync::Mutex;
use std::time::{Duration, Instant};

use quick_cache::unsync::Cache;

use crate::threads::lock;

/// It keeps the `CAPACITY` most used.
pub struct Recent<K, V, const CAPACITY: usize>(Mutex<Cache<K, (Instant, V)>>);

impl<K: Eq + Hash, V: Clone, const CAPACITY: usize> Default for Recent<K, V, CAPACITY> {
    fn default() -> Self {
        Recent(Mutex::new(Cache::new(CAPACITY)))
    }
}

impl<K: Eq + Hash, V: Clone, const CAPACITY: usize> Recent<K, V, CAPACITY> {
    pub fn get(&self, key: &K, max_age: Duration) -> Option<V> {
        lock(&self.0).get(key).filter(|(learnt_at, _)| learnt_at.elapsed() < max_age).map(|(_, value)| value.clone())
    }

    pub fn insert(&self, key: K, value: V) {
        lock(&self.0).insert(key, (Instant::now(), value));
    }
}
