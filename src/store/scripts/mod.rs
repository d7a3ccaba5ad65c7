//! The scripts that run inside Redis, each with a typed wrapper. `linker.rs` says how they are written and composed.

pub mod amend;
pub mod board_args;
pub mod correct_script;
pub mod idle_script;
pub mod journal_script;
pub mod league_script;
pub mod locate_script;
pub mod move_script;
pub mod profile_script;
pub mod program;
pub mod requests_script;
pub mod restore;
pub mod root_script;
pub mod snapshot_script;
pub mod teams_script;
pub mod window_script;
pub mod write_reply;
pub mod write_row;
pub mod write_script;
