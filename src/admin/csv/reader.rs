//! Reads the rows of a file.

use std::io::BufRead;
use std::sync::Arc;

use encoding_rs::Encoding;
use serde_json::{Map, Value as Json};

use super::cells;
use super::columns::{self, Column};
use super::records::Records;
use crate::admin::backup::entry_line::checked_data;
use crate::board::field::Field;
use crate::board::values::Named;
use crate::error::{Error, Result, quote};

#[derive(Clone)]
pub struct Dialect {
    pub delimiter: u8,
    pub encoding: &'static Encoding,
    pub id_column: String,
}

impl Default for Dialect {
    fn default() -> Dialect {
        Dialect { delimiter: b',', encoding: encoding_rs::UTF_8, id_column: columns::PLAYER_ID.into() }
    }
}

pub struct CsvRow {
    pub line: u64,
    pub player: Vec<u8>,
    pub values: Named,
    pub data: Option<Vec<u8>>,
}

pub struct CsvReader<R> {
    pub records: Records<R>,
    fields: Arc<[Field]>,
    columns: Vec<Column>,
    may_have_decimal_comma: bool,
}

impl<R: BufRead> CsvReader<R> {
    pub fn open(source: R, dialect: &Dialect, fields: Arc<[Field]>) -> Result<CsvReader<R>> {
        let mut reader = CsvReader {
            records: Records::new(source, dialect.encoding, dialect.delimiter),
            fields,
            columns: Vec::new(),
            may_have_decimal_comma: dialect.delimiter == b';',
        };
        reader.read_header(dialect).map_err(|error| reader.records.locate(error))?;
        Ok(reader)
    }

    /// `None` at the end, after which it must not be called again.
    pub fn next_row(&mut self) -> Result<Option<CsvRow>> {
        let row = self.records.advance().and_then(|is_row| is_row.then(|| self.parse_row()).transpose());
        row.map_err(|error| self.records.locate(error))
    }

    fn read_header(&mut self, dialect: &Dialect) -> Result<()> {
        // Excel reads a first line such as `sep=;`, so some programs write one.
        while self.records.record.get(0).is_none_or(|first| first == "sep=") {
            if !self.records.advance()? {
                return Err(Error::invalid("the file is empty; its first line must name the columns"));
            }
        }
        let cells: Vec<&str> = self.records.record.iter().map(str::trim).collect();
        self.columns = columns::parse(&cells, &self.fields, &dialect.id_column)?;
        Ok(())
    }

    fn parse_row(&self) -> Result<CsvRow> {
        let named = self.columns.iter().rposition(|column| *column != Column::Unnamed).map_or(0, |last| last + 1);
        if self.records.record.len() < named {
            let found = self.records.record.len();
            return Err(Error::invalid(format!("the row has {found} cells, and the first line names {named} columns")));
        }
        let (mut id, mut values, mut whole_data, mut keys) = ("", Named::new(), None, Map::new());
        for (at, cell) in self.records.record.iter().map(str::trim).enumerate().filter(|(_, cell)| !cell.is_empty()) {
            match self.columns.get(at).unwrap_or(&Column::Unnamed) {
                Column::Rank => {}
                Column::Id => id = cell,
                Column::Field(index) => {
                    let field = &self.fields[*index];
                    let value = cells::read_value(field, cell, self.may_have_decimal_comma)?;
                    values.push((field.name.as_bytes().into(), value));
                }
                Column::Data(None) => whole_data = Some(cells::read_data(cell)),
                Column::Data(Some(key)) => drop(keys.insert(key.clone(), cells::read_data(cell))),
                Column::Unnamed => {
                    return Err(Error::invalid(format!(
                        "{} is in column {}, which has no name; does a cell with the delimiter lack its quotes?",
                        quote(cell),
                        at + 1
                    )));
                }
            }
        }
        let player = cells::read_id(id)?;
        if values.is_empty() {
            return Err(Error::invalid(format!("player {} has no value in any field", quote(player))));
        }
        let data = match whole_data {
            whole if keys.is_empty() => whole,
            None => Some(Json::Object(keys)),
            Some(Json::Object(whole)) => Some(Json::Object(whole.into_iter().chain(keys).collect())),
            Some(_) => {
                return Err(Error::invalid("column data holds no table, so the other columns cannot go into it"));
            }
        };
        Ok(CsvRow {
            line: self.records.line,
            player,
            values,
            data: data.map(|data| checked_data("data", &data)).transpose()?,
        })
    }
}
