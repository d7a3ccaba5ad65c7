//! What a cell holds.
//!
//! Text is written as it is, with two exceptions. Text that a spreadsheet would run, or that would be read back as
//! something else, gets an apostrophe before it. Text that a cell cannot keep is written as JSON.

use std::borrow::Cow;

use serde_json::{Value as Json, json};

use super::numbers::{
    as_flag, exact_number, is_digits, is_grouped_for_a_comma, is_in_groups, quoted_text, without_zero_fraction,
};
use crate::admin::backup::text::Text;
use crate::error::{Error, Result, quote};

/// What decides how a cell that is not plain text is read.
#[derive(Clone, Copy)]
pub enum Content {
    ColumnName,
    Id,
    Data,
}

/// What people and spreadsheets call a row of totals. Read as a player, that row would win.
const TOTAL_LABELS: [&str; 20] = [
    "total",
    "totals",
    "subtotal",
    "sum",
    "ergebnis",
    "gesamt",
    "gesamtergebnis",
    "gesamtsumme",
    "summe",
    "итого",
    "合计",
    "总计",
    "小计",
    "汇总",
    "总和",
    "合計",
    "總計",
    "小計",
    "匯總",
    "集計",
];

pub fn is_formula(text: &str) -> bool {
    text.trim_start().starts_with(['=', '+', '-', '@', '＝', '＋', '－', '＠'])
}

impl Content {
    fn would_be_misread(self, text: &str) -> bool {
        match self {
            Content::ColumnName => as_json_name(text).is_some(),
            Content::Id => as_json_name(text).is_some() || quoted_text(text).is_some() || damage(text, true).is_some(),
            // A field's `1.2340` is a number in a workbook.
            Content::Data => {
                as_json_data(text).is_some()
                    || quoted_text(text).or(marked_date(text)).is_some()
                    || text.strip_suffix('0').is_some_and(|rest| is_in_groups(rest.trim_start_matches('-'), '.'))
            }
        }
    }

    fn needs_apostrophe(self, text: &str) -> bool {
        let rest = text.trim_start_matches('\'');
        is_formula(rest) || self.would_be_misread(rest)
    }

    fn write_text(self, text: &str) -> Cow<'_, str> {
        if text.is_empty() || text.trim() != text || text.contains(char::is_control) {
            json!(text).to_string().into()
        } else if self.needs_apostrophe(text) {
            format!("'{text}").into()
        } else {
            text.into()
        }
    }

    /// The text after an apostrophe that `write_text` would have put there.
    fn unescaped(self, cell: &str) -> Option<&str> {
        cell.strip_prefix('\'').filter(|text| self.needs_apostrophe(text))
    }

    /// The cell for a file in which text never runs, with an apostrophe only if reading it back needs one.
    pub fn without_formula_guard(self, cell: &str) -> &str {
        self.unescaped(cell).filter(|text| is_formula(text) && !self.would_be_misread(text)).unwrap_or(cell)
    }
}

pub fn write_column_name(name: &str) -> Cow<'_, str> {
    Content::ColumnName.write_text(name)
}

pub fn read_column_name(cell: &str) -> String {
    String::from_utf8_lossy(&read_name(Content::ColumnName, cell)).into()
}

pub fn write_id(id: &[u8]) -> Cow<'_, str> {
    match str::from_utf8(id) {
        Ok(text) => Content::Id.write_text(text),
        Err(_) => json!(Text::new(id.to_vec())).to_string().into(),
    }
}

/// A player's id or a scope. `may_have_decimal_comma` is for a file in which a point may part thousands.
pub fn read_id(cell: &str, may_have_decimal_comma: bool) -> Result<Vec<u8>> {
    match damage(cell, may_have_decimal_comma).filter(|_| Content::Id.unescaped(cell).is_none()) {
        None if cell.contains('\n') => {
            Err(Error::invalid(format!("{} has a line break; is a quote missing?", quote(cell))))
        }
        None => Ok(read_name(Content::Id, cell)),
        Some(damage) => {
            Err(Error::invalid(format!("the id {} {damage}, or put a ' before it if it is right", quote(cell))))
        }
    }
}

/// Why this cell is unlikely to be an id that somebody meant, and what to do.
fn damage(cell: &str, may_have_decimal_comma: bool) -> Option<&'static str> {
    if is_reformatted_number(cell) || may_have_decimal_comma && is_grouped_for_a_comma(cell) {
        Some("is a number that a spreadsheet has rounded or reformatted; make that column text and fill it again")
    } else if marked_date(cell).is_some() {
        Some("is a date, which a spreadsheet makes of such text as 1-2; make that column text and fill it again")
    } else if is_formula_error(cell) {
        Some("is the error of a formula; mend that cell")
    } else {
        is_total_label(cell).then_some("looks like a row of totals; remove the row")
    }
}

pub fn write_data(value: &Json) -> Cow<'_, str> {
    value.as_str().map_or_else(|| value.to_string().into(), |text| Content::Data.write_text(text))
}

pub fn read_data(cell: &str) -> Json {
    match Content::Data.unescaped(cell) {
        Some(text) => text.into(),
        None => as_json_data(cell).unwrap_or_else(|| quoted_text(cell).or(marked_date(cell)).unwrap_or(cell).into()),
    }
}

fn read_name(content: Content, cell: &str) -> Vec<u8> {
    match content.unescaped(cell) {
        Some(text) => text.into(),
        None => as_json_name(cell).unwrap_or_else(|| quoted_text(cell).unwrap_or(cell).into()),
    }
}

fn as_json_name(cell: &str) -> Option<Vec<u8>> {
    let text = cell.starts_with(['"', '{']).then(|| serde_json::from_str::<Text>(cell).ok())??;
    text.decode("").ok()
}

/// A number counts only if it is written as JSON would write it, so `007` stays text.
fn as_json_data(cell: &str) -> Option<Json> {
    match cell.bytes().next()? {
        b'"' | b'{' | b'[' => serde_json::from_str(cell).ok(),
        b'-' | b'0'..=b'9' => {
            cell.parse::<serde_json::Number>().ok().filter(|number| number.to_string() == cell).map(Json::Number)
        }
        b'=' => exact_number(cell).map(Json::Number),
        _ => as_flag(cell).map(Json::Bool),
    }
}

/// A workbook's dates come as `=2026-01-02`, perhaps with a time.
fn marked_date(cell: &str) -> Option<&str> {
    cell.strip_prefix('=').filter(|date| date.get(..10).is_some_and(|day| day.parse::<jiff::civil::Date>().is_ok()))
}

/// As in `Total:`, `合 计`, or the `guild 1 Total` of a subtotal.
fn is_total_label(cell: &str) -> bool {
    let label = cell.trim_end_matches([':', '：']);
    let is_known = |word: &str| TOTAL_LABELS.iter().any(|known| known.eq_ignore_ascii_case(word));
    match label.rsplit_once(char::is_whitespace) {
        None => is_known(label),
        Some((before, last)) => is_known(last) || !label.is_ascii() && is_known(&[before.trim_end(), last].concat()),
    }
}

/// As in `#N/A`, `#REF!`, `#NV` or `Err:502`, and the `#####` of a column that is too narrow.
fn is_formula_error(cell: &str) -> bool {
    let is_error = |name: &str| {
        name.ends_with(['!', '?']) && !name.contains(char::is_lowercase)
            || ["N/A", "NV"].contains(&name)
            || name.len() > 1 && name.bytes().all(|byte| byte == b'#')
    };
    cell.strip_prefix('#').is_some_and(is_error) || cell.strip_prefix("Err:").is_some_and(is_digits)
}

/// As in `7.65612E+16`, `42.0` or `1,234,567`.
fn is_reformatted_number(cell: &str) -> bool {
    if exact_number(cell).is_some() {
        return true;
    }
    let cell = cell.strip_prefix('-').unwrap_or(cell);
    if !cell.starts_with(|c: char| c.is_ascii_digit()) {
        return false;
    }
    let is_decimal = |text: &str| text.splitn(2, ['.', ',']).all(is_digits);
    let has_exponent = |mark| cell.split_once(mark).is_some_and(|(lead, power)| is_decimal(lead) && is_digits(power));
    // Without a point, `12E34` may well be hexadecimal.
    let has_bare_exponent = cell.contains('.') && has_exponent("E");
    let has_zero_fraction = without_zero_fraction(cell).is_some_and(is_digits);
    has_exponent("E+")
        || has_exponent("e+")
        || has_bare_exponent
        || has_zero_fraction
        || is_in_groups(cell, ',')
        || cell.split_once('.').is_some_and(|(whole, _)| is_in_groups(whole, ','))
}
