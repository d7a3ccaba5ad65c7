//! Turns a workbook's sheet into a CSV file, line for row, so that the import reads both in one way.

use std::fs::File;
use std::io::{self, BufReader, Read, Write};
use std::path::Path;

use calamine::{DataRef, Reader, SheetType, SheetVisible, Xlsx};
use leaderboard::admin::csv::columns::{MOST_COLUMNS, fold};
use leaderboard::admin::csv::header::FIRST_ROWS;
use leaderboard::error::quote;
use tempfile::NamedTempFile;

use super::workbook::{LONGEST_WHOLE, MOST_ROWS};

/// The limit on all that a workbook unpacks to, and on the text of its sheet. A full sheet of six columns takes half.
const MOST_BYTES: u64 = 512 << 20;

type Workbook = Xlsx<BufReader<File>>;

/// Without `wanted` it takes the sheet that has one of `id_columns` among its first rows.
pub fn to_csv(path: &Path, wanted: Option<&str>, id_columns: &[&str]) -> io::Result<NamedTempFile> {
    if !std::fs::metadata(path)?.is_file() {
        return Err(io::Error::other("it is not a regular file"));
    }
    check_size(File::open(path)?)?;
    let mut workbook = Workbook::new(BufReader::new(File::open(path)?)).map_err(io::Error::other)?;
    let name = match wanted {
        Some(name) => name.to_owned(),
        None => choose_sheet(&mut workbook, id_columns)?,
    };
    let mut file = NamedTempFile::new()?;
    let mut out = csv::WriterBuilder::new().flexible(true).from_writer(&mut file);
    let (mut lines, mut bytes) = (0, 0);
    each_row(&mut workbook, &name, |row, cells| {
        bytes += cells.iter().map(|cell| cell.len() as u64 + 1).sum::<u64>();
        if bytes > MOST_BYTES {
            return Err(too_large());
        }
        (std::mem::replace(&mut lines, row + 1)..row).try_for_each(|_| out.write_record([""]))?;
        out.write_record(cells).map(|()| true).map_err(io::Error::from)
    })?;
    out.into_inner().map_err(|cause| cause.into_error())?.flush()?;
    Ok(file)
}

fn too_large() -> io::Error {
    io::Error::other(format!("it unpacks to more than the limit of {} MiB; save it as CSV", MOST_BYTES >> 20))
}

/// The sizes that an archive states may be untrue, so it is also unpacked once, into nothing.
fn check_size(file: File) -> io::Result<()> {
    let no_workbook =
        |_| io::Error::other("it is no .xlsx workbook, or it has a password; if it is CSV, end its name in .csv");
    let mut archive = zip::ZipArchive::new(BufReader::new(file)).map_err(no_workbook)?;
    let mut room = MOST_BYTES;
    for number in 0..archive.len() {
        let part = archive.by_index(number)?;
        let size = part.size();
        room = room.checked_sub(size).ok_or_else(too_large)?;
        if io::copy(&mut part.take(size + 1), &mut io::sink())? > size {
            return Err(io::Error::other("it unpacks to more than it says"));
        }
    }
    Ok(())
}

fn choose_sheet(workbook: &mut Workbook, id_columns: &[&str]) -> io::Result<String> {
    let shown = workbook.sheets_metadata().iter().filter(|sheet| sheet.visible == SheetVisible::Visible);
    let names: Vec<String> =
        shown.filter(|sheet| sheet.typ == SheetType::WorkSheet).map(|sheet| sheet.name.clone()).collect();
    let (id_columns, mut with_ids) = (Vec::from_iter(id_columns.iter().map(|name| fold(name))), Vec::new());
    for name in &names {
        let mut rows = 0;
        each_row(workbook, name, |_, cells| {
            let has_ids = cells.iter().any(|cell| id_columns.contains(&fold(cell)));
            with_ids.extend(has_ids.then_some(name));
            rows += 1;
            Ok(!has_ids && rows < FIRST_ROWS)
        })?;
    }
    match with_ids[..] {
        [] => names.first().cloned().ok_or_else(|| io::Error::other("it has no sheet")),
        [only] => Ok(only.clone()),
        [one, other, ..] => Err(io::Error::other(format!(
            "the sheets {} and {} both have players; pick one with --sheet",
            quote(one),
            quote(other)
        ))),
    }
}

/// Gives `take` each row that is not empty, with its number from 0, for as long as it returns true.
fn each_row(
    workbook: &mut Workbook,
    sheet: &str,
    mut take: impl FnMut(u32, &[String]) -> io::Result<bool>,
) -> io::Result<()> {
    let mut reader = workbook.worksheet_cells_reader(sheet).map_err(io::Error::other)?;
    let (mut row, mut cells) = (0, Vec::new());
    while let Some(cell) = reader.next_cell_with_formula_metadata().map_err(io::Error::other)? {
        let ((own_row, column), line) = (cell.pos, u64::from(cell.pos.0) + 1);
        if cell.formula.is_some() && cell.value == DataRef::Empty {
            return Err(io::Error::other(format!(
                "line {line}: a formula has no value; open the workbook in a spreadsheet, and save it"
            )));
        }
        let Some(text) = as_text(&cell.value) else { continue };
        if own_row < row || own_row >= MOST_ROWS || column as usize >= MOST_COLUMNS {
            return Err(io::Error::other(format!(
                "line {line}: a cell is out of order, or past the limit of {MOST_COLUMNS} columns"
            )));
        }
        if own_row > row && !cells.is_empty() && !take(row, &std::mem::take(&mut cells))? {
            return Ok(());
        }
        row = own_row;
        cells.resize(cells.len().max(column as usize + 1), String::new());
        cells[column as usize] = text;
    }
    if cells.is_empty() { Ok(()) } else { take(row, &cells).map(drop) }
}

/// As `cells.rs` of the import reads it. `None` for an empty cell.
fn as_text(value: &DataRef) -> Option<String> {
    let of_text = |text: &str| match text.trim() {
        "" => None,
        text if text.contains(char::is_control) => Some(serde_json::json!(text).to_string()),
        // Text never runs here, so it has no guard yet.
        text if text.starts_with('=') => Some(format!("'{text}")),
        // A longer number is text only so that it keeps its digits.
        text if text.len() <= LONGEST_WHOLE && text.bytes().all(|byte| byte.is_ascii_digit()) => {
            Some(format!("=\"{text}\""))
        }
        text => Some(text.into()),
    };
    match value {
        DataRef::Empty => None,
        DataRef::String(text) | DataRef::DurationIso(text) => of_text(text),
        DataRef::DateTimeIso(date) => Some(format!("={date}")),
        DataRef::SharedString(text) => of_text(text),
        DataRef::Bool(flag) => Some(flag.to_string()),
        DataRef::Int(whole) => Some(whole.to_string()),
        DataRef::Float(number) if number.fract() != 0.0 => Some(format!("={number:?}")),
        // The import refuses it in this form, since its last digits may be lost.
        DataRef::Float(number) if number.abs() >= 10f64.powi(LONGEST_WHOLE as i32) => Some(format!("{number:.14E}")),
        DataRef::Float(whole) => Some((*whole as i64).to_string()),
        DataRef::DateTime(time) if time.is_duration() => Some(format!("{:.3} s", time.as_f64() * 86_400.0)),
        DataRef::DateTime(time) => {
            let (year, month, day, hour, minute, second, _) = time.to_ymd_hms_milli();
            Some(
                format!("={year}-{month:02}-{day:02} {hour:02}:{minute:02}:{second:02}")
                    .trim_end_matches(" 00:00:00")
                    .into(),
            )
        }
        DataRef::Error(error) => Some(error.to_string()),
    }
}
