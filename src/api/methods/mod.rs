//! Each method is one function, which reads its arguments and says what is to be done. `table.rs` lists them.

pub mod backups;
pub mod batch;
pub mod boards;
pub mod csv;
pub mod instance;
pub mod merges;
pub mod moderation;
pub mod periods;
pub mod reads;
pub mod support;
pub mod writes;
