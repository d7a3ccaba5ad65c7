//! A board's rankings in Redis: their index, their expiry and removal, and what is kept beside their entries.

pub mod bans;
pub mod clearings;
pub mod contents;
pub mod index;
pub mod kept_periods;
pub mod ledger;
pub mod moves;
pub mod ranking;
pub mod removal;
pub mod replica_reads;
pub mod request_ids;
pub mod restore_script;
pub mod walk;
