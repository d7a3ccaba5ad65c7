//! Paying out finished rankings.

mod backlog;
mod delivery;
pub mod owed;
pub mod settle;
pub mod unsettled;
