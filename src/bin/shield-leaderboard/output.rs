//! Tables, JSON and CSV, in none of which a player's text can become an escape sequence or a formula.

use std::collections::BTreeSet;
use std::io::{self, Write};

use jiff::Timestamp;
use leaderboard::admin::csv::cells::is_formula;
use leaderboard::exec::response::{Entries, Entry, Response};
use serde_json::{Map, Value};
use unicode_width::UnicodeWidthStr;

use super::json::{self, plain, text};
use crate::arguments::Format;

pub enum Cell {
    Number(String),
    Text(Vec<u8>),
}

impl Cell {
    /// A string as it is, and anything else as JSON.
    fn of(value: &Value) -> Cell {
        match value {
            Value::Null => Cell::Text(Vec::new()),
            Value::Number(number) => Cell::Number(number.to_string()),
            Value::String(text) => Cell::Text(text.clone().into()),
            _ => Cell::Text(value.to_string().into()),
        }
    }

    fn shown(&self) -> String {
        match self {
            Cell::Number(digits) => digits.clone(),
            Cell::Text(bytes) => printable(bytes),
        }
    }
}

pub struct Report {
    header: Vec<String>,
    rows: Vec<Vec<Cell>>,
    json: Value,
    /// The command has done its work, and found something wrong.
    pub has_problems: bool,
}

impl Report {
    pub fn names(title: &str, names: Vec<Vec<u8>>) -> Report {
        let json = names.iter().map(|name| text(name)).collect();
        Report {
            header: vec![title.into()],
            rows: names.into_iter().map(|name| vec![Cell::Text(name)]).collect(),
            json,
            has_problems: false,
        }
    }

    pub fn fact(key: &str, value: Value) -> Report {
        Report::facts(vec![(key.into(), value)])
    }

    /// JSON has each record whole. A table also has a column for each key of the records' profiles.
    pub fn records(columns: &[&str], mut records: Vec<Value>) -> Report {
        let cell = |record: &Value, column: &str| match column {
            "fields" | "before" | "after" => Cell::Text(fields_text(&record[column]).into()),
            "at" | "taken_at" | "expires_at" => Cell::Text(time_text(&record[column]).into()),
            _ => Cell::of(&record[column]),
        };
        for record in records.iter_mut().filter_map(Value::as_object_mut) {
            for &column in columns {
                record.entry(column).or_insert(Value::Null);
            }
        }
        let report = Report {
            header: columns.iter().map(|&column| column.into()).collect(),
            rows: records.iter().map(|record| columns.iter().map(|column| cell(record, column)).collect()).collect(),
            json: records.into(),
            has_problems: false,
        };
        report.with_profiles()
    }

    /// For a report whose JSON has a record for each row.
    fn with_profiles(mut self) -> Report {
        let profiles: Vec<&Value> =
            self.json.as_array().into_iter().flatten().map(|record| &record["profile"]).collect();
        let keys: BTreeSet<&String> =
            profiles.iter().filter_map(|profile| profile.as_object()).flat_map(Map::keys).collect();
        self.header.extend(keys.iter().map(|key| format!("profile.{key}")));
        for (row, profile) in self.rows.iter_mut().zip(profiles) {
            row.extend(keys.iter().map(|key| Cell::of(&profile[key])));
        }
        self
    }

    pub fn facts(facts: Vec<(String, Value)>) -> Report {
        let rows = facts.iter().map(|(key, value)| vec![Cell::Text(key.clone().into()), Cell::of(value)]).collect();
        Report {
            header: vec!["key".into(), "value".into()],
            rows,
            json: Value::Object(facts.into_iter().collect()),
            has_problems: false,
        }
    }

    pub fn entries(entries: &Entries) -> Report {
        let has_data = entries.as_slice().iter().any(|entry| entry.data.is_some());
        let names = entries.fields.iter().map(|field| field.name.as_str());
        let row = |entry: &Entry| {
            let values = entry.values.iter().map(|value| Cell::Number(value.to_string()));
            let data = has_data.then(|| Cell::of(entry.data.as_ref().unwrap_or(&Value::Null)));
            [Cell::Number(entry.rank.to_string()), Cell::Text(entry.player.clone())]
                .into_iter()
                .chain(values)
                .chain(data)
                .collect()
        };
        let document = |entry: &Entry| {
            let mut document = json::entry(&entries.fields, entry);
            document["data"] = entry.data.clone().unwrap_or_default();
            document
        };
        Report {
            json: entries.as_slice().iter().map(document).collect(),
            header: ["rank", "player_id"]
                .into_iter()
                .chain(names)
                .chain(has_data.then_some("data"))
                .map(str::to_owned)
                .collect(),
            rows: entries.as_slice().iter().map(row).collect(),
            has_problems: false,
        }
        .with_profiles()
    }

    pub fn write(self, format: Format, out: &mut impl Write) -> io::Result<()> {
        let header = self.header.into_iter().map(|title| Cell::Text(title.into())).collect();
        let rows: Vec<Vec<Cell>> = [header].into_iter().chain(self.rows).collect();
        match format {
            Format::Table => write_table(&rows, out),
            Format::Csv => write_csv(&rows, out),
            Format::Json => writeln!(out, "{}", json_text(&self.json)),
        }
    }
}

/// On one line. serde_json escapes only the controls below the space.
pub fn json_text(value: &Value) -> String {
    let mut line = String::new();
    for c in value.to_string().chars() {
        if is_unsafe(c) { line += &format!("\\u{:04x}", c as u32) } else { line.push(c) }
    }
    line
}

/// Controls, line separators, and the marks that reorder the text around them.
fn is_unsafe(c: char) -> bool {
    c.is_control()
        || matches!(c, '\u{61c}' | '\u{200e}' | '\u{200f}' | '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
}

pub fn printable(bytes: &[u8]) -> String {
    let mut shown = String::new();
    for chunk in bytes.utf8_chunks() {
        chunk.valid().chars().for_each(|c| if is_unsafe(c) { shown.extend(c.escape_default()) } else { shown.push(c) });
        shown.extend(chunk.invalid().escape_ascii().map(char::from));
    }
    shown
}

fn write_table(rows: &[Vec<Cell>], out: &mut impl Write) -> io::Result<()> {
    let columns: Vec<(usize, bool)> = (0..rows[0].len())
        .map(|at| {
            let width = rows.iter().map(|row| row[at].shown().width()).max().unwrap_or(0);
            (width, rows[1..].iter().all(|row| matches!(row[at], Cell::Number(_))))
        })
        .collect();
    for row in rows {
        let pad = |(cell, &(width, is_numeric)): (&Cell, &(usize, bool))| {
            let shown = cell.shown();
            let padding = " ".repeat(width - shown.width());
            if is_numeric { padding + &shown } else { shown + &padding }
        };
        writeln!(out, "{}", row.iter().zip(&columns).map(pad).collect::<Vec<_>>().join("  ").trim_end())?;
    }
    Ok(())
}

fn write_csv(rows: &[Vec<Cell>], out: &mut impl Write) -> io::Result<()> {
    // Quoted, so that a spreadsheet that splits at semicolons cannot find a formula inside a cell.
    let mut csv = csv::WriterBuilder::new().quote_style(csv::QuoteStyle::NonNumeric).from_writer(out);
    for row in rows {
        csv.write_record(row.iter().map(|cell| match (cell, cell.shown()) {
            (Cell::Text(_), shown) if is_formula(&shown) => format!("'{shown}"),
            (_, shown) => shown,
        }))?;
    }
    csv.flush()
}

pub fn texts(response: Response) -> Vec<Vec<u8>> {
    let Response::List(items) = response else { return Vec::new() };
    items.into_iter().filter_map(|item| if let Response::Text(text) = item { Some(text) } else { None }).collect()
}

pub fn records(response: Response) -> Vec<Value> {
    if let Response::List(items) = response { items.into_iter().map(plain).collect() } else { Vec::new() }
}

/// As in `kills=3 score=500`.
pub fn fields_text(fields: &Value) -> String {
    let pairs = fields.as_object().into_iter().flatten().map(|(name, value)| format!("{name}={value}"));
    pairs.collect::<Vec<_>>().join(" ")
}

/// Unix seconds, in UTC.
pub fn time_text(seconds: &Value) -> String {
    let time = seconds.as_f64().and_then(|seconds| Timestamp::from_millisecond((seconds * 1000.0).round() as i64).ok());
    time.map(|time| time.to_string()).unwrap_or_default()
}
