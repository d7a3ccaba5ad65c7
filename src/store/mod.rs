//! What is in Redis and how it is reached: the table of keys, a board as a process knows it, and a folder for each
//! further subject.

pub mod agreement;
pub mod board;
pub mod caches;
pub mod context;
pub mod guarded;
pub mod jobs;
pub mod keys;
pub mod prefixed;
pub mod program;
pub mod rankings;
pub mod schema;
pub mod script_args;
pub mod state;
pub mod token;
