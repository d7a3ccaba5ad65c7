//! The journal: what has changed a player's entries, and forgetting it after `journal_s`.

mod history;
pub mod journal_methods;
mod journal_script;
pub mod revert;
pub mod stored_lines;
mod trail;
pub mod trimming;
