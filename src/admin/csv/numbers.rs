//! Numbers as people write them. Each column has one way, and a cell that reads two ways waits for the others to show which.

use std::borrow::Cow;

use crate::board::field::{Field, Given, Number};
use crate::error::{Error, Result, quote};
use crate::limits::EXACT;
use crate::settings::Word;

/// Whichever of the two is not the decimal mark may part thousands, and so may these.
const GROUP_MARKS: [char; 6] = [' ', '\u{a0}', '\u{202f}', '\u{2009}', '\'', '’'];

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Decimal {
    Point,
    Comma,
}

impl Word for Decimal {
    const WORDS: &'static [(&'static str, Decimal)] = &[(".", Decimal::Point), (",", Decimal::Comma)];
}

#[derive(Clone, Default)]
pub struct NumberColumn {
    pub decimal: Option<Decimal>,
    /// The line that has shown it, unless the caller has said it.
    shown_at: Option<u64>,
    /// The first cell that reads two ways, with its line.
    undecided: Option<(u64, String)>,
}

impl NumberColumn {
    pub fn new(decimal: Option<Decimal>) -> NumberColumn {
        NumberColumn { decimal, ..NumberColumn::default() }
    }

    /// `None` if the cell reads two ways, and the column has not shown its way yet.
    pub fn read(&mut self, field: &Field, cell: &str, line: u64) -> Result<Option<Given>> {
        let cell = quoted_text(cell).unwrap_or(cell);
        if let Some(whole) = cell.parse().ok().or_else(|| as_flag(cell).map(i64::from)) {
            return Ok(Some(Given::Int(whole)));
        }
        let refuse = |fault: &str| Error::invalid(format!("{} in field {} {fault}", quote(cell), quote(&field.name)));
        let [by_point, by_comma] = match exact_number(cell) {
            Some(number) => [(); 2].map(|()| Some(number.to_string())),
            None => [Decimal::Point, Decimal::Comma].map(|decimal| plain(&in_ascii(cell), decimal)),
        };
        let text = match (self.decimal, by_point, by_comma) {
            (_, None, None) => return Err(refuse("is not a number")),
            (Some(Decimal::Point), Some(text), _) | (Some(Decimal::Comma), _, Some(text)) => text,
            (Some(decimal), ..) => {
                let source = self.shown_at.map_or("the option decimal says".into(), |line| format!("line {line} has"));
                return Err(refuse(&format!(
                    "is not written with {:?} as the decimal mark, as {source}",
                    decimal.word()
                )));
            }
            (None, Some(one), Some(other)) if one == other => one,
            (None, Some(_), Some(_)) => {
                self.undecided.get_or_insert_with(|| (line, cell.into()));
                return Ok(None);
            }
            (None, Some(text), None) => self.settle(Decimal::Point, line, text),
            (None, None, Some(text)) => self.settle(Decimal::Comma, line, text),
        };
        if let Ok(whole) = without_zero_fraction(&text).unwrap_or(&text).parse() {
            return Ok(Some(Given::Int(whole)));
        }
        match text.parse::<f64>().ok().filter(|float| float.is_finite()) {
            None => Err(refuse("is not a number")),
            Some(float) if has_lost_digits(&text, float) && !field.rounds => Err(refuse(
                "is a number that a spreadsheet has rounded; give that column a format that shows every digit",
            )),
            Some(_) if is_digits(text.trim_start_matches('-')) && !field.rounds => Err(field.out_of_range(quote(cell))),
            Some(float) => Ok(Some(Given::Float(float))),
        }
    }

    fn settle(&mut self, decimal: Decimal, line: u64, text: String) -> String {
        (self.decimal, self.shown_at) = (Some(decimal), Some(line));
        text
    }

    /// For the end of the file. True if some cell was passed over, and can now be read. An error comes with its line.
    pub fn finish(&mut self, field: &Field) -> Result<bool, (u64, Error)> {
        match self.undecided.take() {
            Some((line, cell)) if self.decimal.is_none() => Err((
                line,
                Error::invalid(format!(
                    "{} in field {} may be a fraction or have a separator of thousands; pass the option decimal = \".\" or \",\"",
                    quote(cell),
                    quote(&field.name)
                )),
            )),
            undecided => Ok(undecided.is_some()),
        }
    }
}

/// With the full-width signs of a Chinese keyboard as plain ones, and an accountant's brackets or last minus as a first.
fn in_ascii(cell: &str) -> String {
    let narrow = |c: char| match c {
        '！'..='～' => char::from((c as u32 - '！' as u32) as u8 + b'!'),
        '−' | '–' => '-',
        _ => c,
    };
    let text: String = cell.chars().map(narrow).collect();
    let loss = text.strip_prefix('(').and_then(|rest| rest.strip_suffix(')')).or(text.strip_suffix('-'));
    loss.map_or(text.clone(), |loss| format!("-{loss}"))
}

/// The number as Rust reads it, if it is one with this decimal mark.
fn plain(cell: &str, decimal: Decimal) -> Option<String> {
    let (mark, other) = if decimal == Decimal::Point { ('.', ',') } else { (',', '.') };
    let (sign, unsigned) =
        cell.strip_prefix('-').map_or(("", cell.strip_prefix('+').unwrap_or(cell)), |rest| ("-", rest));
    let (mantissa, exponent) = unsigned.split_at(unsigned.find(['e', 'E']).unwrap_or(unsigned.len()));
    let (whole, fraction) = mantissa.split_once(mark).unwrap_or((mantissa, ""));
    let is_grouped =
        exponent.is_empty() && GROUP_MARKS.into_iter().chain([other]).any(|mark| is_in_groups(whole, mark));
    let whole: Cow<str> =
        if is_grouped { whole.replace(|c: char| !c.is_ascii_digit(), "").into() } else { whole.into() };
    let point = if fraction.is_empty() { "" } else { "." };
    is_digits(&[&whole[..], fraction].concat()).then(|| [sign, &whole, point, fraction, exponent].concat())
}

/// A value as the export writes it. A fraction that would read two ways gets a last 0.
pub fn write(value: Number) -> String {
    let text = value.to_string();
    if is_in_groups(text.trim_start_matches('-'), '.') { text + "0" } else { text }
}

/// The `42` of `42.0`.
pub fn without_zero_fraction(cell: &str) -> Option<&str> {
    let (whole, fraction) = cell.split_once(['.', ','])?;
    (!fraction.is_empty() && fraction.bytes().all(|digit| digit == b'0')).then_some(whole)
}

/// As in `1.23457E+12`, but not in `4.725E+01`. The export itself writes a float that is beyond 2^53 as `1e21`.
fn has_lost_digits(cell: &str, value: f64) -> bool {
    let lowercase = cell.split_once("e+").filter(|_| value.abs() <= EXACT as f64);
    let Some((lead, power)) = cell.split_once('E').or(lowercase) else { return false };
    power.parse().is_ok_and(|power: usize| lead.split_once('.').map_or(0, |(_, fraction)| fraction.len()) < power)
}

/// In threes, or as in India in twos before the last three.
pub fn is_in_groups(text: &str, separator: char) -> bool {
    let Some((first, later)) = text.split_once(separator) else { return false };
    let (mut groups, has_size) = (later.rsplit(separator), |group: &str, size| group.len() == size && is_digits(group));
    is_digits(first)
        && first.len() <= 3
        && !first.starts_with('0')
        && groups.next().is_some_and(|last| has_size(last, 3))
        && [3, 2].into_iter().any(|size| first.len() <= size && groups.clone().all(|group| has_size(group, size)))
}

/// Whether a spreadsheet with a decimal comma may have put thousands apart.
pub fn is_grouped_for_a_comma(text: &str) -> bool {
    GROUP_MARKS.into_iter().chain(['.']).any(|mark| is_in_groups(text, mark))
}

pub fn is_digits(text: &str) -> bool {
    !text.is_empty() && text.bytes().all(|byte| byte.is_ascii_digit())
}

/// The `007` of `="007"`, with which programs keep a spreadsheet from making a number of it.
pub fn quoted_text(cell: &str) -> Option<&str> {
    cell.strip_prefix("=\"")?.strip_suffix('"').filter(|text| !text.contains('"'))
}

/// The number of `=1.234`, which reads the same in every language. A workbook's fractions come so.
pub fn exact_number(cell: &str) -> Option<serde_json::Number> {
    cell.strip_prefix('=')?.parse().ok()
}

pub fn as_flag(cell: &str) -> Option<bool> {
    [("true", true), ("false", false)].iter().find(|(word, _)| word.eq_ignore_ascii_case(cell)).map(|(_, flag)| *flag)
}
