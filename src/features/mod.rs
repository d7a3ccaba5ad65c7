//! What a game builds on its boards, one folder each: its keys of a definition (`*_rules.rs`), what it stores
//! (`stored_*.rs`), its Lua with the wrappers (`*_script.rs`), its operations, and its methods (`*_methods.rs`).

pub mod bands;
pub mod corrections;
pub mod events;
pub mod idleness;
pub mod journal;
pub mod ladders;
pub mod leagues;
pub mod maintenance;
mod overdue;
pub mod payouts;
pub mod profiles;
pub mod requests;
pub mod snapshots;
pub mod teams;
