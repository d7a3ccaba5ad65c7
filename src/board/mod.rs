//! What a board is: its definition, its calendar, and how a call names one of its rankings. Nothing here does I/O.

pub(crate) mod alteration;
pub(crate) mod calendar;
mod combinations;
mod comparing;
pub mod definition;
pub mod field;
pub(crate) mod field_list;
pub(crate) mod format;
mod keys;
pub mod name;
pub(crate) mod number;
mod ordering;
pub mod realm;
pub mod selector;
pub mod sources;
pub mod values;
