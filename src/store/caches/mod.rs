//! What an instance keeps in the process between calls.

pub mod definitions;
pub mod memory;
pub mod recent;
pub mod tops;
