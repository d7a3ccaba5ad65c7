//! What an instance keeps in the process between calls.

mod definitions;
pub mod memory;
mod recent;
pub mod tops;
