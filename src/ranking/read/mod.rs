//! Reading entries.

pub mod approximate;
pub mod cache;
pub mod compare;
pub mod data;
pub mod locate;
pub mod locate_script;
pub mod lookup;
pub mod numberer;
pub mod page;
pub mod sample;
mod shards;
pub mod tally;
pub mod ties;
pub mod window;
pub mod window_script;
