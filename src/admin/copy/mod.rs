//! Moving what a board stores in bulk. A rebuild, a merge, an export and an import share one way to read and one to load.

mod catch_up;
pub mod changes;
pub mod conversion;
mod copier;
pub mod entries;
pub mod entry_sorter;
pub mod gather;
pub mod item;
pub mod load;
pub mod members;
mod pace;
pub mod progress;
pub mod rebuild;
pub mod redis_time;
pub mod sorter;
pub mod sources;
mod stale;
pub mod stored;
