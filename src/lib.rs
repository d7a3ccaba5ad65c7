//! Leaderboards on Redis for Lua game servers. `docs/architecture.md` gives the layers and the reasons for them, and
//! `core/tests/layers.rs` keeps them.

pub mod admin;
pub mod api;
pub mod board;
pub mod client;
pub mod codec;
pub mod command;
mod digits;
pub mod error;
pub mod exec;
pub mod features;
#[cfg(any(test, fuzzing))]
pub mod fuzzing;
pub mod limits;
pub mod process_id;
pub mod ranking;
pub mod script;
#[cfg(test)]
mod seeded;
pub mod settings;
mod slot;
pub mod store;
pub mod threads;
pub mod transport;
