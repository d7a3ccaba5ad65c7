//! Writes entries as a file. The columns are known only after the last entry's data, so the rows go to a temporary file first.

use std::collections::HashMap;
use std::fs::File;
use std::io::{self, BufWriter, Seek, Write};
use std::path::{Path, PathBuf};

use serde_json::Value as Json;
use tempfile::NamedTempFile;

use super::cells::{write_column_name, write_data, write_id};
use super::columns::{Column, CsvHeader, MOST_COLUMNS};
use super::{BYTE_ORDER_MARK, numbers};
use crate::admin::files::{self, io_failed};
use crate::board::field::Field;
use crate::error::Result;
use crate::exec::response::Entry;

pub struct CsvWriter {
    path: PathBuf,
    unfinished: NamedTempFile,
    rows: csv::Writer<File>,
    header: CsvHeader,
    has_source: bool,
    /// For each column of the data and the profiles, its place after the fields.
    places: HashMap<Column, usize>,
}

impl CsvWriter {
    /// `source` names the column that says which ranking an entry is from, if there is to be one.
    pub fn create(path: &Path, fields: &[Field], source: Option<&str>) -> Result<CsvWriter> {
        let failed = |cause| io_failed(path, "write", cause);
        let (path, unfinished) = files::create_unfinished(path).map_err(failed)?;
        let rows = tempfile::tempfile_in(files::folder_of(&unfinished)).map_err(failed)?;
        let (rows, header) =
            (csv::WriterBuilder::new().flexible(true).from_writer(rows), CsvHeader::new(source, fields));
        Ok(CsvWriter { path, unfinished, rows, header, has_source: source.is_some(), places: HashMap::new() })
    }

    pub fn folder(&self) -> PathBuf {
        files::folder_of(&self.unfinished)
    }

    pub fn add(&mut self, source: &[u8], entry: &Entry) -> Result<()> {
        self.write_row(source, entry).map_err(|cause| io_failed(&self.path, "write", cause))
    }

    pub fn finish(self) -> Result<()> {
        let path = self.path.clone();
        self.write_file().map_err(|cause| io_failed(&path, "write", cause))
    }

    fn write_row(&mut self, source: &[u8], entry: &Entry) -> io::Result<()> {
        let profile = entry.profile().and_then(Json::as_object).into_iter().flatten();
        let mut parts: Vec<_> = profile.map(|(key, value)| (Column::Profile(key.clone()), value)).collect();
        match &entry.data {
            Some(Json::Object(keys)) if !keys.is_empty() => {
                parts.extend(keys.iter().map(|(key, value)| (Column::Data(Some(key.clone())), value)))
            }
            whole => parts.extend(whole.iter().map(|data| (Column::Data(None), data))),
        }
        let mut last_cells = Vec::new();
        for (column, value) in parts.into_iter().filter(|(_, value)| !value.is_null()) {
            let place = self.place_of(column)?;
            last_cells.resize(last_cells.len().max(place + 1), "".into());
            last_cells[place] = write_data(value);
        }
        let first_cells = [entry.rank.to_string().into(), write_id(&entry.player)];
        let source = self.has_source.then(|| if source.is_empty() { "".into() } else { write_id(source) });
        let values = entry.values.iter().map(|&value| numbers::write(value).into());
        for cell in first_cells.into_iter().chain(source).chain(values).chain(last_cells) {
            self.rows.write_field(cell.as_bytes())?;
        }
        Ok(self.rows.write_record(None::<&[u8]>)?)
    }

    fn place_of(&mut self, column: Column) -> io::Result<usize> {
        let next = self.places.len();
        if !self.places.contains_key(&column) {
            self.header.add(&column);
        }
        if self.header.names.len() > MOST_COLUMNS {
            return Err(io::Error::other(format!(
                "the keys of the data and the profiles need over {MOST_COLUMNS} columns; use export_board"
            )));
        }
        Ok(*self.places.entry(column).or_insert(next))
    }

    fn write_file(self) -> io::Result<()> {
        let mut rows = self.rows.into_inner().map_err(|cause| cause.into_error())?;
        rows.rewind()?;
        let mut file = BufWriter::new(self.unfinished);
        file.write_all(BYTE_ORDER_MARK.as_bytes())?;
        // Quoted, so that a spreadsheet that splits at semicolons cannot find a formula inside a cell.
        let mut out = csv::WriterBuilder::new().quote_style(csv::QuoteStyle::NonNumeric).from_writer(file);
        out.write_record(self.header.names.iter().map(|name| write_column_name(name).into_owned()))?;
        let mut rows = csv::ReaderBuilder::new().has_headers(false).flexible(true).from_reader(rows);
        let mut row = csv::ByteRecord::new();
        while rows.read_byte_record(&mut row)? {
            (row.len()..self.header.names.len()).for_each(|_| row.push_field(b""));
            out.write_byte_record(&row)?;
        }
        files::finish(out.into_inner().map_err(|cause| cause.into_error())?, &self.path)
    }
}
