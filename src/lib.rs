//! Leaderboards on Redis for Lua game servers. `docs/architecture.md` gives the reasons for this shape.
//!
//! ```text
//! plugin  ->  bindings  ->  client  ->  ops        ->  codec  ->  board
//!                                   ->  transport
//! ```
//!
//! `ops` and `transport` meet only in `command`. Only `bindings` and `plugin` know Lua.

#[cfg(feature = "bindings")]
mod bindings;
pub mod board;
pub mod client;
pub mod codec;
pub mod command;
pub mod error;
pub mod limits;
pub mod ops;
#[cfg(feature = "plugin")]
mod plugin;
pub mod settings;
mod slot;
mod threads;
pub mod transport;

use std::sync::{Mutex, MutexGuard, PoisonError};

/// A panic in one call must not fail every later one.
fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Property tests try the same cases on every run.
#[cfg(test)]
fn seeded(cases: u32) -> proptest::test_runner::Config {
    use proptest::test_runner::{Config, RngSeed};
    Config { cases, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() }
}
