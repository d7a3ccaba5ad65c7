//! What a game builds on its boards, one folder each.

pub mod bands;
pub mod corrections;
pub mod idleness;
pub mod journal;
pub mod leagues;
pub mod maintenance;
mod overdue;
pub mod payouts;
pub mod profiles;
pub mod requests;
pub mod snapshots;
pub mod teams;
