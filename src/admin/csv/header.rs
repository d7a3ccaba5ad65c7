//! Finds a file's delimiter and its header.

use std::io::Read;

use encoding_rs::Encoding;

use super::columns::{Column, MOST_COLUMNS, Naming};
use super::numbers::Decimal;
use super::records::{Records, at_line};
use crate::board::definition::Definition;
use crate::board::field::Operator;
use crate::error::{Error, Result, quote};

pub const DELIMITERS: [u8; 4] = *b",;\t|";
/// The header is among this many rows that are not empty.
pub const FIRST_ROWS: usize = 20;

/// What the caller says of a file.
#[derive(Clone)]
pub struct Dialect {
    pub delimiter: Option<u8>,
    pub encoding: &'static Encoding,
    pub decimal: Option<Decimal>,
    pub naming: Naming,
}

impl Default for Dialect {
    fn default() -> Dialect {
        Dialect { delimiter: None, encoding: encoding_rs::UTF_8, decimal: None, naming: Naming::default() }
    }
}

#[derive(Clone)]
pub struct Header {
    pub delimiter: u8,
    pub line: u64,
    pub columns: Vec<Column>,
}

/// Why a delimiter gave no header.
enum Miss {
    NoId(Error),
    Unreadable(Error),
    NoField(Error),
}

impl Header {
    /// `open` gives the file from its start.
    pub fn find<R: Read>(open: impl Fn() -> Result<R>, dialect: &Dialect, board: &Definition) -> Result<Header> {
        let (mut found, mut misses) = (Vec::new(), Vec::new());
        for &delimiter in dialect.delimiter.as_ref().map_or(&DELIMITERS[..], std::slice::from_ref) {
            let mut records = Records::new(open()?, dialect.encoding, delimiter);
            match search(&mut records, &dialect.naming, board) {
                Ok(columns) => found.push((Header { delimiter, line: records.line, columns }, records.record)),
                Err(miss) => misses.push(miss),
            }
        }
        let Some((header, cells)) = found.into_iter().min_by_key(|(header, _)| header.line) else {
            // The one that got furthest tells most.
            let by_use = misses.into_iter().map(|miss| match miss {
                Miss::NoField(error) => (0, error),
                Miss::Unreadable(error) => (1, error),
                Miss::NoId(error) => (2, error),
            });
            return Err(by_use
                .min_by_key(|(order, _)| *order)
                .map_or_else(|| Error::internal("no delimiter"), |(_, error)| error));
        };
        let cells: Vec<&str> = cells.iter().map(str::trim).collect();
        dialect.naming.check(&cells, &header.columns).map_err(|error| at_line(header.line, error))?;
        Ok(header)
    }

    /// Refuses a file that would leave a field at 0 without anybody having meant that.
    pub fn check_has_fields(&self, naming: &Naming, board: &Definition, chosen: Option<Operator>) -> Result<()> {
        for (index, field) in
            board.fields.iter().enumerate().filter(|(index, _)| !self.columns.contains(&Column::Field(*index)))
        {
            let is_replaced = chosen.or(field.operator.is_none().then_some(board.operator));
            let is_mapped = |(in_file, _): &(String, _)| naming.column(in_file, board) == Column::Field(index);
            if matches!(is_replaced, Some(Operator::Set | Operator::Best)) || naming.renamed.iter().any(is_mapped) {
                let message = format!(
                    "field {} has no column; name one in the option columns, or keep its values with operator = \"update\"",
                    quote(&field.name)
                );
                return Err(at_line(self.line, Error::invalid(message)));
            }
        }
        Ok(())
    }

    /// The file's records, of which the header is the present one.
    pub fn records<R: Read>(&self, source: R, dialect: &Dialect) -> Result<Records<R>> {
        let mut records = Records::new(source, dialect.encoding, self.delimiter);
        while records.advance()? && records.line < self.line {}
        Ok(records)
    }
}

/// Goes on to the first row that names the id and a field.
fn search<R: Read>(records: &mut Records<R>, naming: &Naming, board: &Definition) -> Result<Vec<Column>, Miss> {
    let (mut first_line, mut only_id) = (None, None);
    for _ in 0..FIRST_ROWS {
        match records.advance() {
            Ok(true) => first_line.get_or_insert(records.line),
            Ok(false) => break,
            Err(error) => return Err(only_id.unwrap_or(Miss::Unreadable(error))),
        };
        let refuse = |message: String| at_line(records.line, Error::invalid(message));
        // A sheet whose rows were formatted to their ends is saved with thousands of empty cells.
        let width =
            records.record.len() - records.record.iter().rev().take_while(|cell| cell.trim().is_empty()).count();
        if width > MOST_COLUMNS {
            return Err(Miss::Unreadable(refuse(format!("there are more than the limit of {MOST_COLUMNS} columns"))));
        }
        let columns: Vec<Column> =
            records.record.iter().take(width).map(|cell| naming.column(cell.trim(), board)).collect();
        if columns.contains(&Column::Id) {
            if columns.iter().any(|column| matches!(column, Column::Field(_))) {
                return Ok(columns);
            }
            let wanted: Vec<String> = board.fields.iter().map(|field| quote(&field.name)).collect();
            only_id.get_or_insert(Miss::NoField(refuse(format!(
                "no column is named after a field of the board: {}; the option columns can say which is",
                wanted.join(", ")
            ))));
        }
    }
    let message = match first_line {
        None => "the file is empty; it needs a row that names the columns".into(),
        Some(_) => format!(
            "none of the first {FIRST_ROWS} rows names a column {}; the option columns can say which has the ids",
            quote(naming.id_column())
        ),
    };
    Err(only_id.unwrap_or(Miss::NoId(at_line(first_line.unwrap_or(1), Error::invalid(message)))))
}
