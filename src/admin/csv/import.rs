//! Writes a file's rows to a ranking. The file is read twice: to check every row, and then to write them.

use std::collections::HashMap;
use std::fs::{self, File};
use std::hash::BuildHasher;
use std::io::{self, BufReader, Seek};
use std::path::PathBuf;
use std::sync::Arc;

use csv::StringRecord;
use foldhash::HashSet;
use foldhash::quality::FixedState;
use sha2::{Digest, Sha256};

use super::columns::PLAYER_ID;
use super::reader::{CsvReader, CsvRow, Dialect};
use crate::admin::bulk_load::{self, BulkLoad};
use crate::admin::copy::item::{Progress, tie_stamp};
use crate::admin::files::{Aside, io_failed};
use crate::board::definition::Tiebreak;
use crate::board::field::Operator;
use crate::board::selector::Selector;
use crate::error::{Code, Error, Result, quote};
use crate::exec::response::Response;
use crate::ranking::write::change::{Change, Update, Write};
use crate::ranking::write::plan;
use crate::settings::Word;
use crate::store::agreement::current_board::CurrentBoard;
use crate::store::agreement::from_root::Intent;
use crate::store::board::Board;
use crate::store::context::Context;
use crate::store::jobs::scan::PAGE;
use crate::store::rankings::ledger::{LoadId, LoadKind};
use crate::store::rankings::ranking::Ranking;

pub struct Import {
    pub to: Selector,
    pub path: PathBuf,
    pub dialect: Dialect,
    pub operator: Option<Operator>,
    pub import_id: Option<Vec<u8>>,
    pub reports: bool,
}

type FileReader = CsvReader<BufReader<File>>;

/// What the first reading has found.
struct Checked {
    file: File,
    rows: u64,
    /// The caller's, or else a hash of all that decides what the rows do.
    import_id: Vec<u8>,
}

/// The number of rows, and beside it why each line that did not count was left out.
pub async fn import(ctx: &Context, import: Arc<Import>) -> Result<Response> {
    let board = CurrentBoard::reload(ctx, &import.to.name, Intent::Read).await?.board;
    Ranking::select(ctx, &board, &import.to)?.check_can_change()?;
    board.definition.check_has_scores("take an import")?;
    let has_a_start =
        board.definition.carries() || board.definition.fields.iter().any(|field| field.sum.start.is_some());
    if has_a_start && import.operator.is_none() {
        return Err(Error::invalid(format!(
            "board {} has a start or a carry; pass operator = \"set\" if the file has totals, or \"add\" if it has amounts",
            quote(&board.name)
        )));
    }
    let (own_import, own_board) = (import.clone(), board.clone());
    let Checked { file, rows, import_id } = ctx.aside(move || own_import.check_file(&own_board)).await?;
    let uses_attempts = board.definition.max_attempts.is_some();
    let adds = uses_attempts || board.definition.operators(import.operator).any(|operator| operator == Operator::Add);
    let mut ignored = Vec::new();
    if rows > 0 {
        let write = async |load: &BulkLoad| {
            let written = import.write_rows(ctx, load, &board, &file, rows, &mut ignored).await;
            written.map_err(|error| if adds { with_advice(error, &import_id) } else { error })
        };
        bulk_load::run(ctx, &import.to, adds.then(|| LoadId::of_import(&import_id)), LoadKind::Import, write).await?;
    }
    Ok(Response::rows_written(rows, ignored))
}

impl Import {
    fn check_file(&self, board: &Board) -> Result<Checked> {
        // A pipe could not be read twice, and opening one waits for its writer.
        let opened = fs::metadata(&self.path).and_then(|found| {
            if found.is_file() { File::open(&self.path) } else { Err(io::Error::other("it is not a regular file")) }
        });
        let file = opened.map_err(|cause| io_failed(&self.path, "read", cause))?;
        let (mut reader, mut rows) = (self.read_from_start(&file, board)?, 0);
        let mut hash = Sha256::new_with_prefix(self.operator.unwrap_or(board.definition.operator).word());
        if self.dialect.id_column != PLAYER_ID {
            hash.update(Sha256::digest(&self.dialect.id_column));
        }
        hash_cells(&mut hash, &reader.records.record);
        while let Some(row) = reader.next_row().map_err(|error| self.in_file(error))? {
            let (player, update) = self.as_update(row, None);
            let write = Write { ranking: self.to.clone(), player, change: Change::Update(update) };
            plan::row(board, &write).map_err(|error| self.in_file(reader.records.locate(error)))?;
            hash_cells(&mut hash, &reader.records.record);
            rows += 1;
        }
        let import_id = self.import_id.clone().unwrap_or_else(|| hex::encode(&hash.finalize()[..12]).into());
        Ok(Checked { file, rows, import_id })
    }

    /// Adds the lines that are left out to `ignored`.
    async fn write_rows(
        &self,
        ctx: &Context,
        load: &BulkLoad<'_>,
        board: &Board,
        file: &File,
        total: u64,
        ignored: &mut Vec<(usize, &'static str)>,
    ) -> Result<()> {
        let mut progress = Progress { total, ..Progress::new(self.reports) };
        let (mut reader, mut repeats) = (Aside::new(self.read_from_start(file, board)?), Repeats::default());
        let now_us = tie_stamp(ctx, board).await?;
        while progress.done < total {
            let wanted = PAGE.min((total - progress.done) as usize);
            let rows =
                reader.with(ctx, move |reader| read_rows(reader, wanted)).await.map_err(|error| self.in_file(error))?;
            let lines: Vec<u64> = rows.iter().map(|row| row.line).collect();
            let to_load = |(row, number): (CsvRow, u64)| {
                // Under the same id, another file may have the player in another row.
                let which = repeats.count(&row.player).to_string().into();
                // Among ties, an earlier row ranks higher.
                let age_us = if board.definition.tiebreak == Tiebreak::Latest { number } else { total - number };
                let (player, update) = self.as_update(row, Some(now_us.saturating_sub(age_us)));
                bulk_load::LoadRow { player, which, update }
            };
            let rows = rows.into_iter().zip(progress.done..).map(to_load).collect();
            let left_out =
                load.write(rows, |at, _| format!("line {}", lines[at])).await.map_err(|error| self.in_file(error))?;
            ignored.extend(left_out.into_iter().map(|(row, reason)| (lines[row - 1] as usize, reason)));
            progress.advance(ctx, wanted).await?;
        }
        Ok(())
    }

    fn read_from_start(&self, mut file: &File, board: &Board) -> Result<FileReader> {
        let file =
            file.rewind().and_then(|()| file.try_clone()).map_err(|cause| io_failed(&self.path, "read", cause))?;
        let fields = board.definition.fields.clone();
        CsvReader::open(BufReader::new(file), &self.dialect, fields).map_err(|error| self.in_file(error))
    }

    fn as_update(&self, CsvRow { player, values, data, .. }: CsvRow, stamp: Option<u64>) -> (Vec<u8>, Update) {
        (player, Update { values, operator: self.operator, data, stamp, ..Update::default() })
    }

    fn in_file(&self, error: Error) -> Error {
        error.at(format!("{:?}", self.path))
    }
}

fn hash_cells(hash: &mut Sha256, record: &StringRecord) {
    for cell in record {
        hash.update(cell.trim());
        hash.update("\0");
    }
}

/// For an import that has written some of its rows.
fn with_advice(error: Error, import_id: &[u8]) -> Error {
    let (cause, id) = (&error.message, quote(import_id));
    let message = format!("{cause}; other rows may be written, so if you change the file, pass import_id = {id}");
    Error { message, ..error }
}

fn read_rows(reader: &mut FileReader, count: usize) -> Result<Vec<CsvRow>> {
    let shortened = || Code::IoFailed.error("the file has become shorter during the import");
    (0..count).map(|_| reader.next_row()?.ok_or_else(shortened)).collect()
}

/// Counts each player's rows, by a hash of their id. Two that share a hash are only counted together.
#[derive(Default)]
struct Repeats {
    seen: HashSet<u64>,
    further: HashMap<u64, u64>,
}

impl Repeats {
    /// How many came before this one.
    fn count(&mut self, player: &[u8]) -> u64 {
        let hash = FixedState::default().hash_one(player);
        if self.seen.insert(hash) { 0 } else { *self.further.entry(hash).and_modify(|count| *count += 1).or_insert(1) }
    }
}
