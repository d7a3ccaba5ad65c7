//! Reads the rows of a file.

use std::io::{self, BufRead};
use std::sync::Arc;

use csv::StringRecord;
use encoding_rs::Encoding;
use serde_json::{Map, Value as Json};

use super::cells;
use super::columns::{self, Column};
use super::decoder::{Decoder, END_MARK};
use crate::admin::backup::entry_line::checked_data;
use crate::board::field::Field;
use crate::board::values::Named;
use crate::error::{Code, Error, Result, quote};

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
    parser: csv::Reader<Decoder<R>>,
    pub record: StringRecord,
    /// Where `record` starts.
    line: u64,
    fields: Arc<[Field]>,
    columns: Vec<Column>,
    may_have_decimal_comma: bool,
}

impl<R: BufRead> CsvReader<R> {
    pub fn open(source: R, dialect: &Dialect, fields: Arc<[Field]>) -> Result<CsvReader<R>> {
        let mut options = csv::ReaderBuilder::new();
        options.delimiter(dialect.delimiter).has_headers(false).flexible(true);
        let mut reader = CsvReader {
            parser: options.from_reader(Decoder::new(source, dialect.encoding, dialect.delimiter)),
            record: StringRecord::new(),
            line: 1,
            fields,
            columns: Vec::new(),
            may_have_decimal_comma: dialect.delimiter == b';',
        };
        reader.read_header(dialect).map_err(|error| reader.locate(error))?;
        Ok(reader)
    }

    /// `None` at the end, after which it must not be called again.
    pub fn next_row(&mut self) -> Result<Option<CsvRow>> {
        let row = self.read_record().and_then(|is_row| is_row.then(|| self.parse_row()).transpose());
        row.map_err(|error| self.locate(error))
    }

    /// Puts the line of the last row before the message.
    pub fn locate(&self, error: Error) -> Error {
        let code = if error.code == Code::InvalidArgs { Code::IoFailed } else { error.code };
        error.with_code(code).at(format!("line {}", self.line))
    }

    fn read_header(&mut self, dialect: &Dialect) -> Result<()> {
        // Excel reads a first line such as `sep=;`, so some programs write one.
        while self.record.get(0).is_none_or(|first| first == "sep=") {
            if !self.read_record()? {
                return Err(Error::invalid("the file is empty; its first line must name the columns"));
            }
        }
        let cells: Vec<&str> = self.record.iter().map(str::trim).collect();
        self.columns = columns::parse(&cells, &self.fields, &dialect.id_column)?;
        Ok(())
    }

    /// Passes over empty rows. False at the end.
    fn read_record(&mut self) -> Result<bool> {
        loop {
            self.line = self.parser.position().line();
            let outcome = self.parser.read_record(&mut self.record);
            self.parser.get_mut().bytes_since_row = 0;
            let next_line = self.parser.position().line();
            if let Err(cause) = outcome {
                let is_undecodable =
                    matches!(cause.kind(), csv::ErrorKind::Io(cause) if cause.kind() == io::ErrorKind::InvalidData);
                self.line = if is_undecodable { next_line } else { self.line };
                return Err(Error::invalid(cause.to_string()));
            }
            if self.parser.is_done() {
                return Err(Error::invalid("the file could not be read to its end"));
            }
            // The parser passes over blank lines unseen, so the start is counted back from the end.
            let text = self.record.as_slice();
            self.line = next_line - text.bytes().filter(|&byte| byte == b'\n').count() as u64;
            if text != END_MARK && text.contains(END_MARK) {
                return Err(Error::invalid("a quote is opened here and never closed"));
            }
            self.line -= 1;
            if !text.trim().is_empty() {
                return Ok(text != END_MARK);
            }
        }
    }

    fn parse_row(&self) -> Result<CsvRow> {
        let named = self.columns.iter().rposition(|column| *column != Column::Unnamed).map_or(0, |last| last + 1);
        if self.record.len() < named {
            let found = self.record.len();
            return Err(Error::invalid(format!("the row has {found} cells, and the first line names {named} columns")));
        }
        let (mut id, mut values, mut whole_data, mut keys) = ("", Named::new(), None, Map::new());
        for (at, cell) in self.record.iter().map(str::trim).enumerate().filter(|(_, cell)| !cell.is_empty()) {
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
        Ok(CsvRow { line: self.line, player, values, data: data.map(|data| checked_data("data", &data)).transpose()? })
    }
}
