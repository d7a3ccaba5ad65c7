//! One ranking to a CSV file and back. `docs/spreadsheets.md` describes the file.

pub mod cells;
mod columns;
mod decoder;
pub(crate) mod export;
pub(crate) mod import;
mod quotes;
pub(crate) mod reader;
mod records;
pub mod renamings;

/// Without it, Excel reads a file in the system's own encoding.
const BYTE_ORDER_MARK: &str = "\u{feff}";
