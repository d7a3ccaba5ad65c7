//! What a game builds on its boards, one folder each: its keys of a definition (`*_rules.rs`), what it stores
//! (`stored_*.rs`), its Lua with the wrappers (`*_script.rs`), its operations, and its methods (`*_methods.rs`).

pub(crate) mod bands;
pub(crate) mod corrections;
pub(crate) mod events;
pub(crate) mod idleness;
pub(crate) mod journal;
pub(crate) mod ladders;
pub(crate) mod leagues;
pub(crate) mod maintenance;
mod overdue;
pub mod payouts;
pub(crate) mod profiles;
pub(crate) mod ratings;
pub(crate) mod requests;
pub(crate) mod snapshots;
pub mod teams;
