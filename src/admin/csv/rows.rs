//! Makes a row of a file's cells.

use std::sync::Arc;

use csv::StringRecord;
use serde_json::{Map, Value as Json};

use super::cells;
use super::columns::Column;
use super::header::Header;
use super::numbers::{Decimal, NumberColumn, is_digits};
use super::records::at_line;
use crate::admin::data_limits::checked_data;
use crate::board::field::Field;
use crate::board::name::check_length;
use crate::board::selector::Scope;
use crate::board::values::Named;
use crate::error::{Error, Result, quote};
use crate::limits::{ID_BYTES, NAME_BYTES};

pub struct CsvRow {
    pub line: u64,
    pub player: Vec<u8>,
    pub scope: Scope,
    pub values: Named,
    /// In place of all the data that the entry has.
    pub whole_data: Option<Json>,
    pub data_keys: Map<String, Json>,
    pub profile: Map<String, Json>,
}

#[derive(Clone)]
pub struct RowParser {
    columns: Vec<Column>,
    fields: Arc<[Field]>,
    /// One for each field.
    numbers: Vec<NumberColumn>,
    may_have_decimal_comma: bool,
}

impl RowParser {
    pub fn new(header: &Header, fields: Arc<[Field]>, decimal: Option<Decimal>) -> RowParser {
        let may_have_decimal_comma = decimal.map_or(header.delimiter != b',', |decimal| decimal == Decimal::Comma);
        let numbers = vec![NumberColumn::new(decimal); fields.len()];
        RowParser { columns: header.columns.clone(), fields, numbers, may_have_decimal_comma }
    }

    /// `None` if a number reads two ways so far. An error has the line.
    pub fn parse(&mut self, record: &StringRecord, line: u64) -> Result<Option<CsvRow>> {
        self.parse_cells(record, line).map_err(|error| at_line(line, error))
    }

    /// For the end of the file. True if `parse` has passed over rows, which it can now read.
    pub fn finish(&mut self) -> Result<bool> {
        let columns = self.numbers.iter_mut().zip(self.fields.iter());
        let passed_over = columns.map(|(column, field)| column.finish(field)).collect::<Result<Vec<bool>, _>>();
        Ok(passed_over.map_err(|(line, error)| at_line(line, error))?.contains(&true))
    }

    /// The cell of a column, if the file has that.
    pub fn cell<'a>(&self, record: &'a StringRecord, column: &Column) -> Option<&'a str> {
        Some(record.get(self.columns.iter().position(|own| own == column)?).unwrap_or_default().trim())
    }

    fn parse_cells(&mut self, record: &StringRecord, line: u64) -> Result<Option<CsvRow>> {
        let (player, scope, values, whole_data, data_keys, profile) = Default::default();
        let (mut row, mut is_decided) = (CsvRow { line, player, scope, values, whole_data, data_keys, profile }, true);
        for (at, cell) in record.iter().map(str::trim).enumerate().filter(|(_, cell)| !cell.is_empty()) {
            match self.columns.get(at).unwrap_or(&Column::Unnamed) {
                Column::Rank | Column::Ignored => {}
                Column::Id => row.player = cells::read_id(cell, self.may_have_decimal_comma)?,
                Column::Scope => {
                    row.scope = cells::read_id(cell, self.may_have_decimal_comma)?.into();
                    check_length("the scope", &row.scope, NAME_BYTES)?;
                }
                &Column::Field(index) => match self.numbers[index].read(&self.fields[index], cell, line)? {
                    Some(value) => row.values.push((self.fields[index].name.as_bytes().into(), value)),
                    None => is_decided = false,
                },
                Column::Data(None) => row.whole_data = Some(self.read_data(cell)),
                Column::Data(Some(key)) => drop(row.data_keys.insert(key.clone(), self.read_data(cell))),
                Column::Profile(key) => drop(row.profile.insert(key.clone(), self.read_data(cell))),
                // Such as the numbers of the rows.
                Column::Unnamed if at == 0 => {}
                Column::Unnamed => {
                    return Err(Error::invalid(format!(
                        "{} is in column {}, which has no name; does a cell with the delimiter lack its quotes?",
                        quote(cell),
                        at + 1
                    )));
                }
            }
        }
        check_length("the id", &row.player, ID_BYTES)?;
        if row.values.is_empty() && is_decided {
            return Err(Error::invalid(format!("player {} has no value in any field", quote(row.player))));
        }
        Ok(is_decided.then_some(row))
    }

    /// Where the fields have a decimal comma, so has a fraction in the data.
    fn read_data(&self, cell: &str) -> Json {
        let is_fraction =
            |(whole, fraction): (&str, &str)| is_digits(whole.trim_start_matches('-')) && is_digits(fraction);
        if self.numbers.iter().any(|column| column.decimal == Some(Decimal::Comma))
            && cell.split_once(',').is_some_and(is_fraction)
            && let Ok(number) = cell.replace(',', ".").parse()
        {
            return Json::Number(number);
        }
        cells::read_data(cell)
    }
}

impl CsvRow {
    /// The text that the entry's data becomes. `old` is what it has, whose other keys stay.
    pub fn take_data(&mut self, old: Option<&[u8]>) -> Result<Option<Vec<u8>>> {
        let keys = std::mem::take(&mut self.data_keys);
        let base = self.whole_data.take().or_else(|| serde_json::from_slice(old.filter(|_| !keys.is_empty())?).ok());
        let data = match base {
            base if keys.is_empty() => base,
            None => Some(Json::Object(keys)),
            Some(Json::Object(base)) => Some(Json::Object(base.into_iter().chain(keys).collect())),
            Some(_) => {
                return Err(Error::invalid("the data is no table of keys, so the other columns cannot go into it"));
            }
        };
        data.map(|data| checked_data("data", &data)).transpose()
    }
}
