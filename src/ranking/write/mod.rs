//! Every write of an entry, one or many, takes this path: check, group by shard, send in waves.

pub mod apply;
mod attempt;
pub mod bulk;
pub mod change;
pub mod move_entry;
mod move_script;
mod outcome;
mod overtaken;
pub mod plan;
mod waves;
pub mod write_reply;
pub mod write_row;
pub mod write_script;
