//! The commands that write or read a file.

use std::collections::BTreeMap;
use std::ffi::OsStr;
use std::path::Path;

use leaderboard::admin::csv::columns::{PLAYER_ID, fold};
use leaderboard::admin::files::{create_unfinished, io_failed};
use leaderboard::api::value::Value;
use leaderboard::error::{Code, Error};
use leaderboard::exec::response::Response;

use super::client::Pairs;
use super::sheet;
use crate::arguments::{CsvImport, Ranking};
use crate::client::{Client, option};
use crate::failure::{Failure, Result};
use crate::json::plain;
use crate::output::Report;
use crate::workbook;

pub const ON_PROGRESS: (Value, Value) = (Value::Text(b"on_progress"), Value::Function);

#[derive(PartialEq)]
pub enum FileKind {
    Backup,
    Csv,
    Workbook,
}

impl FileKind {
    pub fn of(file: &Path) -> FileKind {
        match file.extension() {
            Some(ending) if ending.eq_ignore_ascii_case("csv") => FileKind::Csv,
            Some(ending) if ending.eq_ignore_ascii_case("xlsx") => FileKind::Workbook,
            _ => FileKind::Backup,
        }
    }
}

fn path(file: &Path) -> Value<'_> {
    Value::Text(file.as_os_str().as_encoded_bytes())
}

pub fn export(client: &Client, ranking: &Ranking, file: &Path, has_scopes: bool) -> Result<Report> {
    let selector = client.selector(ranking)?;
    if file.exists() {
        client.confirm(format!("Replace {file:?}?"))?;
    }
    let options = [ON_PROGRESS, (Value::text("scopes"), Value::Boolean(true))];
    let options = Value::pairs(&options[..1 + usize::from(has_scopes)]);
    let write = |method, to: &Path| client.work(method, &[Value::pairs(&selector), path(to), options]);
    let count = match FileKind::of(file) {
        FileKind::Backup => write("export_board", file)?,
        FileKind::Csv => write("export_csv", file)?,
        FileKind::Workbook => {
            let (_, rows) = create_unfinished(file).map_err(|cause| io_failed(file, "write", cause))?;
            // Windows replaces no file that is open.
            let rows = rows.into_temp_path();
            let count = write("export_csv", &rows)?;
            workbook::convert(&rows, file, 1..=1 + u16::from(has_scopes))
                .map_err(|cause| io_failed(file, "write", cause))?;
            count
        }
    };
    let count = plain(count);
    if count == 0 && FileKind::of(file) != FileKind::Backup {
        eprintln!("that ranking is empty; --period, --scope and --teams pick another");
    }
    Ok(Report::fact("exported", count))
}

pub fn import_backup(client: &Client, file: &Path, name: Option<&OsStr>) -> Result<Report> {
    match client.work("import_board", &[path(file), Value::pairs(&[option("name", name), ON_PROGRESS])]) {
        Err(Failure::Library(error)) if error.code == Code::IoFailed && FileKind::of(file) != FileKind::Backup => {
            let message =
                format!("{}; without --board, the file is read as a backup and not as a spreadsheet", error.message);
            Err(Error { message, ..error }.into())
        }
        outcome => Ok(imported(outcome?)),
    }
}

pub fn import_csv(client: &Client, file: &Path, board: &OsStr, csv: &CsvImport) -> Result<Report> {
    let selector = client.place(board, csv.period.as_deref(), csv.scope.as_deref())?;
    let renamed: Vec<(&str, &str)> = csv.columns.iter().filter_map(|pair| pair.rsplit_once('=')).collect();
    let columns: Pairs = renamed
        .iter()
        .map(|&(in_file, name)| {
            (Value::text(in_file), if name.is_empty() { Value::Boolean(false) } else { Value::text(name) })
        })
        .collect();
    let mut options = vec![
        option("operator", csv.operator.as_deref()),
        option("id_column", csv.id_column.as_deref()),
        (Value::text("columns"), Value::pairs(&columns)),
        (Value::text("scopes"), csv.scopes.map_or(Value::Nil, Value::Boolean)),
        option("decimal", csv.decimal.as_deref()),
        option("import_id", csv.import_id.as_deref()),
        ON_PROGRESS,
    ];
    let import = |file, options: &Pairs| {
        client.work("import_csv", &[Value::pairs(&selector), path(file), Value::pairs(options)])
    };
    if FileKind::of(file) != FileKind::Workbook {
        options.extend([option("delimiter", csv.delimiter.as_deref()), option("encoding", csv.encoding.as_deref())]);
        return import(file, &options).map(imported);
    }

    let mapped_to_id = renamed.iter().filter(|(_, name)| fold(name) == fold(PLAYER_ID)).map(|(in_file, _)| *in_file);
    let id_column = csv.id_column.as_deref().and_then(OsStr::to_str).unwrap_or(PLAYER_ID);
    let id_columns: Vec<&str> = mapped_to_id.chain([id_column]).collect();
    let rows =
        sheet::to_csv(file, csv.sheet.as_deref(), &id_columns).map_err(|cause| io_failed(file, "read", cause))?;
    options.push(option("delimiter", Some(OsStr::new(","))));
    import(rows.path(), &options).map(imported).map_err(|failure| match failure {
        Failure::Library(error) => {
            let message = error.message.replace(&format!("{:?}", rows.path()), &format!("{file:?}"));
            Error { message, ..error }.into()
        }
        other => other,
    })
}

/// How many were read, and how many of them were left out for each reason.
fn imported(response: Response) -> Report {
    let Response::Two(both) = response else { return Report::fact("imported", plain(response)) };
    let ([count, left_out], mut counts) = (*both, BTreeMap::<_, u64>::new());
    let mut facts = vec![("imported".into(), plain(count))];
    match left_out {
        Response::Record(reasons) => {
            facts.extend(reasons.into_iter().map(|(reason, count)| (reason.into(), plain(count))))
        }
        Response::ByRow(lines) => {
            lines.iter().for_each(|(_, reason)| *counts.entry(*reason).or_default() += 1);
            facts.extend(counts.into_iter().map(|(reason, count)| (reason.into(), count.into())));
            // An import that is run again has every line as a duplicate.
            let lines = lines.into_iter().filter(|(_, reason)| *reason != "duplicate");
            let lines: Vec<_> = lines.map(|(line, reason)| (line.to_string(), reason)).collect();
            facts.extend((!lines.is_empty()).then(|| ("ignored_lines".into(), lines.into_iter().collect())));
        }
        _ => unreachable!("an import's second result goes by reason or by line"),
    }
    Report::facts(facts)
}
