//! Work on whole boards and rankings: their lifecycle, copies, backups and moderation.

pub mod backup;
pub mod boards;
pub mod bulk_load;
pub mod copy;
pub mod csv;
pub mod deletion;
pub mod files;
pub mod find_player;
mod losses;
pub mod maintenance;
pub mod merge;
pub mod moderation;
pub mod rankings;
