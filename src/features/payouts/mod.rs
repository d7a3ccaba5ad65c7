//! Paying out finished rankings.

mod delivery;
pub mod grants;
mod lasting;
pub mod owed;
pub mod payout_methods;
pub mod settle;
pub mod stored_grants;
pub mod stored_progress;
pub mod unpaid_scopes;
pub mod unsettled;
