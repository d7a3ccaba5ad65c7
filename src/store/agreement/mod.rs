//! How all processes agree on a board's definition: the root, how a call stays on the stored one, and how it changes.

pub mod adoption;
pub mod catalogue;
pub mod change_log;
mod checked;
pub mod current_board;
pub mod current_ranking;
pub mod current_sources;
pub mod first_definition;
pub mod from_root;
pub mod listed_names;
pub mod merges;
mod opening;
pub mod realm_bans;
pub mod realm_seals;
pub mod recovery;
pub mod replication;
pub mod root;
mod root_script;
pub mod transition;
pub mod verdicts;
