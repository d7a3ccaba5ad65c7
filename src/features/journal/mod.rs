//! The journal: what has changed a player's entries, and forgetting it after `journal_s`.

pub mod history;
pub mod revert;
mod trail;
pub mod trimming;
