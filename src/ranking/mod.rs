//! Reading and writing entries, across shards.

pub mod periods;
pub mod read;
pub mod write;
