//! The first reading of a file, which finds all that is wrong with it.

use std::collections::HashSet;
use std::hash::BuildHasher;
use std::io::Read;

use csv::StringRecord;
use foldhash::fast::RandomState;
use serde_json::Value as Json;
use sha2::{Digest, Sha256};

use super::columns::{Column, PLAYER_ID};
use super::header::{Dialect, Header};
use super::records::{Records, at_line};
use super::rows::{CsvRow, RowParser};
use crate::admin::csv::columns::fold;
use crate::admin::data_limits::checked_data;
use crate::board::definition::Definition;
use crate::board::field::{Given, Operator};
use crate::error::{Error, Result, quote};
use crate::settings::Word;

/// With this many rows above it, a row is their sum by no accident.
const ROWS_THAT_SHOW_A_TOTAL: u64 = 5;

pub struct Checked {
    pub header: Header,
    /// It knows how each column writes its numbers.
    pub parser: RowParser,
    pub rows: u64,
    /// Of all that decides what the rows do.
    pub hash: String,
}

pub struct FileCheck<'a, O> {
    /// It gives the file from its start.
    pub open: O,
    pub dialect: &'a Dialect,
    pub board: &'a Definition,
    pub operator: Option<Operator>,
}

impl<R: Read, O: Fn() -> Result<R>> FileCheck<'_, O> {
    /// `check_row` sees each row, with the text of its data.
    pub fn run(&self, check_row: impl Fn(CsvRow, Option<Vec<u8>>) -> Result<()>) -> Result<Checked> {
        let header = Header::find(&self.open, self.dialect, self.board)?;
        header.check_has_fields(&self.dialect.naming, self.board, self.operator)?;
        let mut parser = RowParser::new(&header, self.board.fields.clone(), self.dialect.decimal);
        let width = header.columns.iter().rposition(|column| *column != Column::Unnamed).map_or(0, |last| last + 1);
        let replaces = self.board.operators(self.operator).all(|operator| operator == Operator::Set);
        loop {
            let mut records = header.records((self.open)()?, self.dialect)?;
            let (mut hash, mut totals) = (self.start_hash(&records.record, width), Totals::default());
            let (hasher, mut seen, mut repeats) =
                (RandomState::default(), HashSet::<u64, RandomState>::default(), None);
            while repeats.is_none() && records.advance()? {
                let line = records.line;
                hash_cells(&mut hash, &records.record, width);
                let Some(mut row) = parser.parse(&records.record, line)? else { continue };
                if replaces && !seen.insert(hasher.hash_one((&row.scope, &row.player))) {
                    repeats = Some((line, row.scope.clone(), row.player.clone()));
                }
                totals.add(self.board, &row, may_be_a_total(&parser, &records));
                let check = || {
                    checked_data("the profile", &Json::Object(std::mem::take(&mut row.profile)))?;
                    let data = row.take_data(None)?;
                    check_row(row, data)
                };
                check().map_err(|error| at_line(line, error))?;
            }
            if let Some((line, scope, player)) = repeats {
                // Two ids that only share a hash get other hashes in the next round.
                self.refuse_repeat(&header, parser.clone(), line, (&scope, &player))?;
            } else if !parser.finish()? {
                totals.refuse_last_row()?;
                return Ok(Checked { header, parser, rows: totals.rows, hash: hex::encode(&hash.finalize()[..12]) });
            }
        }
    }

    fn refuse_repeat(
        &self,
        header: &Header,
        mut parser: RowParser,
        line: u64,
        (scope, player): (&[u8], &[u8]),
    ) -> Result<()> {
        let mut records = header.records((self.open)()?, self.dialect)?;
        while records.advance()? && records.line < line {
            if parser
                .parse(&records.record, records.line)?
                .is_some_and(|row| row.player == player && *row.scope == *scope)
            {
                let (player, earlier) = (quote(player), records.line);
                let message =
                    format!("player {player} is on line {earlier} too, and only the last would count; remove one");
                return Err(at_line(line, Error::invalid(message)));
            }
        }
        Ok(())
    }

    /// An option that is not given adds nothing, so that a file's hash is the one under which it may be stored already.
    fn start_hash(&self, header: &StringRecord, width: usize) -> Sha256 {
        let (mut hash, naming) =
            (Sha256::new_with_prefix(self.operator.unwrap_or(self.board.operator).word()), &self.dialect.naming);
        let mut id_column = naming.id_column();
        for (in_file, meant) in header.iter().filter_map(|cell| naming.renaming(cell)) {
            match meant {
                Some(meant) if fold(meant) == fold(PLAYER_ID) => id_column = in_file,
                _ => hash.update(Sha256::digest(format!("{:?} {:?}", fold(in_file), meant.as_deref().map(fold)))),
            }
        }
        if id_column != PLAYER_ID {
            hash.update(Sha256::digest(id_column));
        }
        hash_cells(&mut hash, header, width);
        hash
    }
}

fn hash_cells(hash: &mut Sha256, record: &StringRecord, width: usize) {
    for cell in record.iter().take(width) {
        hash.update(cell.trim());
        hash.update("\0");
    }
}

/// A row of totals has no rank, and its label has no digit.
fn may_be_a_total<R>(parser: &RowParser, records: &Records<R>) -> bool {
    let cell = |column| parser.cell(&records.record, &column).unwrap_or_default();
    !cell(Column::Id).contains(|c: char| c.is_ascii_digit() || c == '\'' || c == '"') && cell(Column::Rank).is_empty()
}

/// Notices a last row that sums the others, whatever language its label is in.
#[derive(Default)]
struct Totals {
    rows: u64,
    /// For each field its sum so far, and how many rows have added something.
    sums: Vec<(f64, u64)>,
    has_id_without_digit: bool,
    /// The line and the id of the last row, if that sums the others.
    suspect: Option<(u64, Vec<u8>)>,
}

impl Totals {
    fn add(&mut self, board: &Definition, row: &CsvRow, may_be_a_total: bool) {
        self.sums.resize(board.fields.len(), (0.0, 0));
        let least = if self.has_id_without_digit { ROWS_THAT_SHOW_A_TOTAL } else { 2 };
        let mut is_total = false;
        for (name, value) in &row.values {
            let (value, index) = (Given::number(*value).as_f64(), board.field_index(name).unwrap_or_default());
            let (sum, count) = &mut self.sums[index];
            is_total |= *count >= least && value != 0.0 && (*sum - value).abs() <= value.abs() * 1e-9;
            (*sum, *count) = (*sum + value, *count + u64::from(value != 0.0));
        }
        self.suspect = (is_total && may_be_a_total).then(|| (row.line, row.player.clone()));
        self.has_id_without_digit |= !row.player.iter().any(u8::is_ascii_digit);
        self.rows += 1;
    }

    fn refuse_last_row(&self) -> Result<()> {
        let Some((line, id)) = &self.suspect else { return Ok(()) };
        let message =
            format!("{} sums the other rows; remove that row of totals, or move it up if it is a player's", quote(id));
        Err(at_line(*line, Error::invalid(message)))
    }
}
