//! The second reading of a file: its rows in pages, each of one scope.

use std::fs::File;

use csv::StringRecord;
use foldhash::HashSet;

use super::records::Records;
use super::rows::{CsvRow, RowParser};
use crate::admin::copy::sorter::{Sorted, Sorter};
use crate::error::{Code, Error, Result};
use crate::store::jobs::scan::PAGE;
use crate::store::prefixed::put_text;

pub struct RowPages {
    records: Records<File>,
    parser: RowParser,
    /// With scopes, the file's records by scope and line.
    sorted: Option<Sorted>,
    rows_left: u64,
    next: Option<CsvRow>,
}

fn changed() -> Error {
    Code::IoFailed.error("the file has changed during the import")
}

impl RowPages {
    pub fn new(records: Records<File>, parser: RowParser, rows: u64, has_scopes: bool) -> Result<RowPages> {
        let mut pages = RowPages { records, parser, sorted: None, rows_left: rows, next: None };
        if has_scopes {
            let mut sorter = Sorter::new(std::env::temp_dir(), false);
            for _ in 0..rows {
                let (row, mut key) = (pages.read_row()?, Vec::new());
                put_text(&mut key, &row.scope);
                key.extend(row.line.to_be_bytes());
                // No cell has a NUL.
                let cells = Vec::from_iter(&pages.records.record).join("\0");
                sorter.push(&key, cells.as_bytes())?;
            }
            pages.sorted = Some(sorter.finish()?);
        }
        Ok(pages)
    }

    /// Empty at the end. A row that adds keys to a player's data starts a page if it must first see what their last row did.
    pub fn next_page(&mut self) -> Result<Vec<CsvRow>> {
        let mut page = Vec::from_iter(self.next.take());
        let has_data = |row: &&CsvRow| row.whole_data.is_some() || !row.data_keys.is_empty();
        let mut with_data: HashSet<Vec<u8>> = page.iter().filter(has_data).map(|row| row.player.clone()).collect();
        while page.len() < PAGE && self.rows_left > 0 {
            let row = self.read_row()?;
            self.rows_left -= 1;
            let follows_own_data =
                has_data(&&row) && !with_data.insert(row.player.clone()) && !row.data_keys.is_empty();
            if follows_own_data || page.first().is_some_and(|first| first.scope != row.scope) {
                self.next = Some(row);
                break;
            }
            page.push(row);
        }
        Ok(page)
    }

    fn read_row(&mut self) -> Result<CsvRow> {
        let row = match &mut self.sorted {
            Some(sorted) => {
                let (key, cells) = sorted.next_record()?.ok_or_else(changed)?;
                let line = key.last_chunk().copied().map_or(0, u64::from_be_bytes);
                self.parser.parse(&StringRecord::from_iter(String::from_utf8_lossy(cells).split('\0')), line)?
            }
            None if self.records.advance()? => self.parser.parse(&self.records.record, self.records.line)?,
            None => None,
        };
        row.ok_or_else(changed)
    }
}
