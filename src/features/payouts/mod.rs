//! Paying out finished rankings.

mod backlog;
mod delivery;
mod lasting;
pub mod owed;
pub mod settle;
pub mod unsettled;
