//! A board to a JSON Lines file and back, a page at a time.

mod change_line;
pub(crate) mod entry_line;
pub(crate) mod export;
mod format;
pub(crate) mod import;
mod member_lines;
mod places;
mod raw_members;
pub(crate) mod reader;
pub mod text;
mod writer;
