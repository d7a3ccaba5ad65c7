//! Turns an exported CSV file into an Excel workbook, so that the two have the same columns and cells.

use std::io::{self, BufWriter};
use std::ops::RangeInclusive;
use std::path::Path;

use leaderboard::admin::csv::cells::Content;
use leaderboard::admin::csv::numbers;
use leaderboard::admin::files::{create_unfinished, finish};
use leaderboard::board::field::Number;
use rust_xlsxwriter::{Format, Workbook, Worksheet, XlsxError};

/// With the header.
pub const MOST_ROWS: u32 = 1 << 20;
/// A spreadsheet keeps 15 digits. Without a format it shows, and saves as CSV, only 11 characters.
pub const LONGEST_WHOLE: usize = 15;
const LONGEST_FRACTION: usize = 11;

struct Formats {
    header: Format,
    /// So that a cell stays text when somebody edits it.
    text: Format,
    whole: Format,
}

/// `id_columns` are those that hold players' ids or scopes.
pub fn convert(csv_file: &Path, path: &Path, id_columns: RangeInclusive<u16>) -> io::Result<()> {
    let (path, unfinished) = create_unfinished(path)?;
    let mut workbook = Workbook::new();
    // The system's own folder for such files may be small, or in memory.
    workbook.set_tempdir(unfinished.path().parent().unwrap_or(&path)).map_err(io::Error::other)?;
    let sheet = workbook.add_worksheet_with_constant_memory().map_err(io::Error::other)?;
    sheet.set_freeze_panes(1, 0).map_err(io::Error::other)?;
    let text = Format::new().set_num_format("@");
    let formats = Formats { header: text.clone().set_bold(), text, whole: Format::new().set_num_format("0") };
    for (row, cells) in (0..).zip(csv::ReaderBuilder::new().has_headers(false).from_path(csv_file)?.records()) {
        if row == MOST_ROWS {
            return Err(io::Error::other(format!("a sheet holds only {} entries; export to .csv", MOST_ROWS - 1)));
        }
        for (column, cell) in (0..).zip(&cells?).filter(|(_, cell)| !cell.is_empty()) {
            write_cell(sheet, &formats, (row, column), cell, id_columns.contains(&column)).map_err(io::Error::other)?;
        }
    }
    let mut file = BufWriter::new(unfinished);
    workbook.save_to_writer(&mut file).map_err(io::Error::other)?;
    finish(file, &path)
}

fn write_cell(
    sheet: &mut Worksheet,
    formats: &Formats,
    (row, column): (u32, u16),
    cell: &str,
    is_id: bool,
) -> Result<(), XlsxError> {
    let is_spelt_so = |number: &f64| {
        number.to_string() == cell || numbers::write(Number::Float(*number)) == cell && number.fract() != 0.0
    };
    let number = cell.parse::<f64>().ok().filter(|number| number.is_finite() && is_spelt_so(number));
    match number {
        _ if row == 0 => {
            sheet.set_column_width(column, if column == 0 { 9 } else { 22 })?;
            sheet.write_string_with_format(
                row,
                column,
                Content::ColumnName.without_formula_guard(cell),
                &formats.header,
            )
        }
        _ if is_id => {
            sheet.write_string_with_format(row, column, Content::Id.without_formula_guard(cell), &formats.text)
        }
        Some(whole) if whole.fract() == 0.0 && cell.len() <= LONGEST_WHOLE => {
            sheet.write_number_with_format(row, column, whole, &formats.whole)
        }
        Some(fraction) if cell.len() <= LONGEST_FRACTION && fraction.abs() >= 1e-4 => {
            sheet.write_number(row, column, fraction)
        }
        _ => sheet.write_string_with_format(row, column, Content::Data.without_formula_guard(cell), &formats.text),
    }
    .map(drop)
}
