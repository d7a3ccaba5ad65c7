//! Reading entries.

pub mod approximate;
mod bare_range;
pub mod cache;
pub mod compare;
pub mod data;
mod gaps;
pub mod locate;
pub mod locate_script;
pub mod lookup;
mod merge;
pub mod numberer;
pub mod page;
pub mod sample;
mod shards;
pub mod tally;
pub mod ties;
pub mod unranked;
pub mod window;
pub mod window_script;
