//! What a cell holds.
//!
//! Text is written as it is, with two exceptions. Text that a spreadsheet would run, or that would be read back as
//! something else, gets an apostrophe before it. Text that a cell cannot keep is written as JSON.

use std::borrow::Cow;

use serde_json::{Value as Json, json};

use crate::admin::backup::text::Text;
use crate::board::field::{Field, Given};
use crate::board::name::check_length;
use crate::error::{Error, Result, quote};
use crate::limits::{EXACT, ID_BYTES};

/// What decides how a cell that is not plain text is read.
#[derive(Clone, Copy)]
pub enum Content {
    ColumnName,
    Id,
    Data,
}

/// What people and spreadsheets call a row of totals. Read as a player, that row would win.
const TOTAL_LABELS: [&str; 10] =
    ["total", "totals", "subtotal", "grand total", "sum", "合计", "总计", "小计", "合計", "總計"];

pub fn is_formula(text: &str) -> bool {
    text.trim_start().starts_with(['=', '+', '-', '@', '＝', '＋', '－', '＠'])
}

impl Content {
    fn would_be_misread(self, text: &str) -> bool {
        match self {
            Content::ColumnName => as_json_name(text).is_some(),
            Content::Id => as_json_name(text).is_some() || is_reformatted_number(text) || is_total_label(text),
            Content::Data => as_json_data(text).is_some(),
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

pub fn read_id(cell: &str) -> Result<Vec<u8>> {
    if is_reformatted_number(cell) {
        return Err(Error::invalid(format!(
            "the id {} is a number that a spreadsheet has rounded or reformatted; make that column text, and fill it again",
            quote(cell)
        )));
    }
    if cell.contains('\n') {
        return Err(Error::invalid(format!("the id {} has a line break; is a quote missing?", quote(cell))));
    }
    if is_total_label(cell) {
        return Err(Error::invalid(format!(
            "{} looks like a row of totals; remove the row, or write '{cell} if that is a player's id",
            quote(cell)
        )));
    }
    let id = read_name(Content::Id, cell);
    check_length("the id", &id, ID_BYTES).map(|()| id)
}

pub fn write_data(value: &Json) -> Cow<'_, str> {
    value.as_str().map_or_else(|| value.to_string().into(), |text| Content::Data.write_text(text))
}

pub fn read_data(cell: &str) -> Json {
    match Content::Data.unescaped(cell) {
        Some(text) => text.into(),
        None => as_json_data(cell).unwrap_or_else(|| cell.into()),
    }
}

/// With `may_have_decimal_comma`, a point may as well part thousands.
pub fn read_value(field: &Field, cell: &str, may_have_decimal_comma: bool) -> Result<Given> {
    if let Ok(whole) = without_zero_fraction(cell).filter(|_| !may_have_decimal_comma).unwrap_or(cell).parse() {
        return Ok(Given::Int(whole));
    }
    if let Some(flag) = as_flag(cell) {
        return Ok(Given::Int(flag.into()));
    }
    let (name, unsigned) = (quote(&field.name), cell.trim_start_matches(['-', '+']));
    let fault = match cell.parse::<f64>().ok().filter(|float| float.is_finite()) {
        None if cell.contains(',') => {
            "is not a plain number; write it with a decimal point, and no separator of thousands"
        }
        None => "is not a number",
        Some(_) if may_have_decimal_comma && unsigned.matches('.').count() == 1 && is_in_groups(unsigned, '.') => {
            "may be a fraction or have a separator of thousands; add a 0 to a fraction, or take the separator out"
        }
        Some(float) if has_lost_digits(cell, float) && !field.rounds => {
            "is a number that a spreadsheet has rounded; give that column a format that shows every digit"
        }
        Some(_) if is_digits(unsigned) && !field.rounds => return Err(field.out_of_range(quote(cell))),
        Some(float) => return Ok(Given::Float(float)),
    };
    Err(Error::invalid(format!("{} in field {name} {fault}", quote(cell))))
}

fn read_name(content: Content, cell: &str) -> Vec<u8> {
    match content.unescaped(cell) {
        Some(text) => text.into(),
        None => as_json_name(cell).unwrap_or_else(|| cell.into()),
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
        _ => as_flag(cell).map(Json::Bool),
    }
}

fn as_flag(cell: &str) -> Option<bool> {
    [("true", true), ("false", false)].iter().find(|(word, _)| word.eq_ignore_ascii_case(cell)).map(|(_, flag)| *flag)
}

fn is_total_label(cell: &str) -> bool {
    let label = cell.trim_end_matches([':', '：']);
    TOTAL_LABELS.iter().any(|known| known.eq_ignore_ascii_case(label))
}

/// As in `7.65612E+16`, `42.0` or `1,234,567`.
fn is_reformatted_number(cell: &str) -> bool {
    let cell = cell.strip_prefix('-').unwrap_or(cell);
    if !cell.starts_with(|c: char| c.is_ascii_digit()) {
        return false;
    }
    let is_decimal = |text: &str| text.splitn(2, ['.', ',']).all(is_digits);
    let has_exponent = |mark| cell.split_once(mark).is_some_and(|(lead, power)| is_decimal(lead) && is_digits(power));
    // Without a point, `12E34` may well be hexadecimal.
    let has_bare_exponent = cell.contains('.') && has_exponent("E");
    let has_zero_fraction = without_zero_fraction(cell).is_some_and(is_digits);
    has_exponent("E+") || has_exponent("e+") || has_bare_exponent || has_zero_fraction || is_in_groups(cell, ',')
}

/// The `42` of `42.0`.
fn without_zero_fraction(cell: &str) -> Option<&str> {
    let (whole, fraction) = cell.split_once('.')?;
    (!fraction.is_empty() && fraction.bytes().all(|digit| digit == b'0')).then_some(whole)
}

/// As in `1.23457E+12`, but not in `4.725E+01`. The export itself writes a float that is beyond 2^53 as `1e+21`.
fn has_lost_digits(cell: &str, value: f64) -> bool {
    let lowercase = cell.split_once("e+").filter(|_| value.abs() <= EXACT as f64);
    let Some((lead, power)) = cell.split_once('E').or(lowercase) else { return false };
    power.parse().is_ok_and(|power: usize| lead.split_once('.').map_or(0, |(_, fraction)| fraction.len()) < power)
}

fn is_in_groups(text: &str, separator: char) -> bool {
    text.split_once(separator).is_some_and(|(first, later)| {
        let is_lead = is_digits(first) && first.len() <= 3 && !first.starts_with('0');
        is_lead && later.split(separator).all(|group| group.len() == 3 && is_digits(group))
    })
}

fn is_digits(text: &str) -> bool {
    !text.is_empty() && text.bytes().all(|byte| byte.is_ascii_digit())
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    const TRICKY: &str = r#"['"= {}\[\]+\-.,01E\t艾]{0,6}|'?(true|FALSE|Total:?|1\.5E\+3|1,000|\{"hex":"61"\})"#;

    proptest! {
        #![proptest_config(crate::seeded::seeded(5000))]

        #[test]
        fn any_text_comes_back_and_never_runs(text in TRICKY) {
            let data = json!(text);
            let (name_cell, id_cell, data_cell) = (write_column_name(&text), write_id(text.as_bytes()), write_data(&data));
            prop_assert!(!is_formula(&name_cell) && !is_formula(&id_cell) && !is_formula(&data_cell));
            for cell in [&name_cell[..], Content::ColumnName.without_formula_guard(&name_cell)] {
                prop_assert_eq!(&read_column_name(cell.trim()), &text);
            }
            for cell in [&id_cell[..], Content::Id.without_formula_guard(&id_cell)] {
                prop_assert_eq!(read_id(cell.trim()).unwrap_or_default(), text.as_bytes());
            }
            for cell in [&data_cell[..], Content::Data.without_formula_guard(&data_cell)] {
                prop_assert_eq!(&read_data(cell.trim()), &data);
            }
        }
    }
}
