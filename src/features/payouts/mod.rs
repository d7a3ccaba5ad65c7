//! Paying out finished rankings.

mod delivery;
pub(crate) mod grants;
pub mod lasting;
pub(crate) mod owed;
pub(crate) mod payout_methods;
mod settle;
pub(crate) mod stored_grants;
pub(crate) mod stored_progress;
mod unpaid_scopes;
pub mod unsettled;
