//! Rankings to a CSV file and back. `docs/spreadsheets.md` describes the file.

pub mod cells;
pub(crate) mod checking;
pub mod columns;
pub(crate) mod export;
pub mod header;
pub(crate) mod import;
pub mod numbers;
mod old_data;
mod pages;
mod records;
pub mod renamings;
pub(crate) mod rows;
mod writer;

/// Without it, Excel reads a file in the system's own encoding.
const BYTE_ORDER_MARK: &str = "\u{feff}";
