//! Paying out finished rankings.

mod backlog;
mod delivery;
pub mod grants;
mod lasting;
pub mod owed;
pub mod settle;
pub mod unsettled;
