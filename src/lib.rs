//! Leaderboards on Redis for Lua game servers. `docs/architecture.md` gives the layers and the reasons for them, and
//! `core/tests/layers.rs` keeps them.

pub mod admin;
pub mod api;
pub mod board;
pub mod client;
mod codec;
mod command;
mod digits;
pub mod error;
pub mod exec;
pub mod features;
#[cfg(any(test, fuzzing))]
pub mod fuzzing;
pub mod limits;
pub mod process_id;
mod ranking;
mod script;
#[cfg(test)]
mod seeded;
pub mod settings;
mod slot;
mod spare_buffers;
mod store;
pub mod system;
pub mod threads;
pub mod transport;
