//! A board to a JSON Lines file and back, a page at a time.

mod change_line;
pub mod entry_line;
pub mod export;
pub mod format;
pub mod import;
mod member_lines;
mod places;
mod raw_members;
pub mod reader;
pub mod text;
mod writer;
