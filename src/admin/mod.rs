//! Work on whole boards and rankings: their lifecycle, copies, backups and moderation.

pub mod backup;
pub(crate) mod boards;
mod bulk_load;
pub(crate) mod copy;
pub mod csv;
mod data_limits;
pub(crate) mod deletion;
pub mod files;
pub(crate) mod find_player;
mod losses;
pub(crate) mod maintenance;
pub(crate) mod merge;
pub(crate) mod moderation;
pub(crate) mod rankings;
mod side_by_side;
pub(crate) mod whole_merge;
