//! What a board is: its definition, its calendar and the names of its keys. Nothing here does I/O.

pub mod calendar;
pub mod definition;
pub mod field;
pub mod keys;
pub mod selector;
