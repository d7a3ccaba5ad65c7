//! Writes a file's rows to a ranking, or to each row's scope. The file is read twice: to check every row, and then to write them.

use std::collections::HashMap;
use std::fs::{self, File};
use std::hash::BuildHasher;
use std::io::{self, Seek};
use std::path::PathBuf;
use std::sync::Arc;

use foldhash::HashSet;
use foldhash::quality::FixedState;
use futures_util::future::{join_all, try_join3};

use super::checking::{Checked, FileCheck};
use super::header::Dialect;
use super::old_data;
use super::pages::RowPages;
use super::records::at_line;
use super::rows::CsvRow;
use crate::admin::bulk_load::{self, BulkLoad};
use crate::admin::copy::progress::Progress;
use crate::admin::copy::redis_time::tie_stamp;
use crate::admin::files::{Aside, io_failed};
use crate::board::definition::Tiebreak;
use crate::board::field::Operator;
use crate::board::selector::Selector;
use crate::board::values::Named;
use crate::error::{Code, Error, Result, quote};
use crate::exec::response::Response;
use crate::features::profiles;
use crate::features::profiles::profile_script::ProfileChange;
use crate::ranking::write::change::{Change, Update, Write};
use crate::ranking::write::plan;
use crate::store::agreement::current_board::CurrentBoard;
use crate::store::agreement::from_root::Intent;
use crate::store::board::Board;
use crate::store::context::Context;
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

/// The number of rows, and beside it why each line that did not count was left out.
pub async fn import(ctx: &Context, import: Arc<Import>) -> Result<Response> {
    let board = CurrentBoard::reload(ctx, &import.to.name, Intent::Read).await?.board;
    Ranking::select(ctx, &board, &import.to)?.check_can_change()?;
    import.check_suits(&board)?;
    let (own_import, own_board) = (import.clone(), board.clone());
    let (pages, Checked { rows, hash, .. }) = ctx.aside(move || own_import.read_file(&own_board)).await?;

    let uses_attempts = board.definition.max_attempts.is_some();
    let adds = uses_attempts || board.definition.operators(import.operator).any(|operator| operator == Operator::Add);
    let import_id = import.import_id.clone().unwrap_or(hash.into());
    let progress = Progress { total: rows, ..Progress::new(import.reports) };
    let mut loader = Loader {
        ctx,
        import: &import,
        board: &board,
        pages: Aside::new(pages),
        page: Vec::new(),
        progress,
        ignored: Vec::new(),
    };
    loader.turn_page().await?;
    while let Some(first) = loader.page.first() {
        let to = import.selector_of(first);
        let write = async |load: &BulkLoad| {
            let written = loader.write_scope(load, &to).await.map_err(|error| import.in_file(error));
            written.map_err(|error| if adds { with_advice(error, &import_id) } else { error })
        };
        bulk_load::run(ctx, &to, adds.then(|| LoadId::of_import(&import_id)), LoadKind::Import, write).await?;
    }
    loader.ignored.sort_unstable();
    Ok(Response::rows_written(rows, loader.ignored))
}

impl Import {
    fn has_scopes(&self) -> bool {
        self.dialect.naming.has_scopes == Some(true)
    }

    fn check_suits(&self, board: &Board) -> Result<()> {
        let definition = &board.definition;
        definition.check_has_scores("take an import")?;
        if self.has_scopes() && definition.format.seats_players() {
            return Err(
                Code::Unsupported.error("a league chooses each player's group, so an import cannot give scopes")
            );
        }
        let has_a_start = definition.carries() || definition.fields.iter().any(|field| field.sum.start.is_some());
        if has_a_start && self.operator.is_none() {
            return Err(Error::invalid(format!(
                "board {} has a start or a carry; pass the option operator: \"set\" if the file has totals, or \"add\" for amounts",
                quote(&board.name)
            )));
        }
        Ok(())
    }

    fn read_file(&self, board: &Board) -> Result<(RowPages, Checked)> {
        let unreadable = |cause| io_failed(&self.path, "read", cause);
        // A pipe could not be read twice, and opening one waits for its writer.
        let opened = fs::metadata(&self.path).and_then(|found| {
            if found.is_file() { File::open(&self.path) } else { Err(io::Error::other("it is not a regular file")) }
        });
        let file = opened.map_err(unreadable)?;
        let open = || (&file).rewind().and_then(|()| file.try_clone()).map_err(unreadable);
        let check_row = |row: CsvRow, data| {
            let (ranking, update) = (self.selector_of(&row), self.as_update(row.values, data, None));
            plan::row(board, &Write { ranking, player: row.player, change: Change::Update(update) }).map(drop)
        };
        let read = || {
            let (dialect, operator) = (&self.dialect, self.operator);
            let checked = FileCheck { open, dialect, board: &board.definition, operator }.run(check_row)?;
            let records = checked.header.records(open()?, dialect)?;
            Ok((RowPages::new(records, checked.parser.clone(), checked.rows, self.has_scopes())?, checked))
        };
        read().map_err(|error| self.in_file(error))
    }

    fn selector_of(&self, row: &CsvRow) -> Selector {
        let scope = if self.has_scopes() { &row.scope } else { &self.to.scope };
        Selector { scope: scope.clone(), ..self.to.clone() }
    }

    fn as_update(&self, values: Named, data: Option<Vec<u8>>, stamp: Option<u64>) -> Update {
        Update { values, operator: self.operator, data, stamp, ..Update::default() }
    }

    fn in_file(&self, error: Error) -> Error {
        error.at(format!("{:?}", self.path))
    }
}

struct Loader<'a> {
    ctx: &'a Context,
    import: &'a Import,
    board: &'a Board,
    pages: Aside<RowPages>,
    /// The rows that are next.
    page: Vec<CsvRow>,
    progress: Progress,
    ignored: Vec<(usize, &'static str)>,
}

impl Loader<'_> {
    /// Returns the rows that were next.
    async fn turn_page(&mut self) -> Result<Vec<CsvRow>> {
        let next = self.pages.with(self.ctx, RowPages::next_page).await?;
        Ok(std::mem::replace(&mut self.page, next))
    }

    async fn write_scope(&mut self, load: &BulkLoad<'_>, to: &Selector) -> Result<()> {
        let (ctx, import, total) = (self.ctx, self.import, self.progress.total);
        let (now_us, has_old_data, resumes) =
            try_join3(tie_stamp(ctx, self.board), old_data::may_exist(ctx, to), load.resumes()).await?;
        let mut repeats = Repeats::default();
        while self.page.first().is_some_and(|row| !import.has_scopes() || row.scope == to.scope) {
            let mut rows = self.turn_page().await?;
            let earlier_rows: Vec<u64> = rows.iter().map(|row| repeats.count(&row.player)).collect();
            let data = new_data(ctx, to, &mut rows, |at| has_old_data || earlier_rows[at] > 0).await?;
            let (lines, mut profiles): (Vec<u64>, Vec<_>) =
                rows.iter_mut().map(|row| (row.line, take_profile(row))).unzip();
            let to_load = |(at, (row, data)): (usize, (CsvRow, _))| {
                // Among ties, an earlier row ranks higher.
                let number = self.progress.done + at as u64;
                let age_us = if self.board.definition.tiebreak == Tiebreak::Latest { number } else { total - number };
                let update = import.as_update(row.values, data, Some(now_us.saturating_sub(age_us)));
                // Under the same id, another file may have the player in another row.
                bulk_load::LoadRow { player: row.player, which: earlier_rows[at].to_string().into(), update }
            };
            let rows = rows.into_iter().zip(data).enumerate().map(to_load).collect();
            let left_out = load.write(rows, |at, _| format!("line {}", lines[at])).await?;
            for (row, reason) in left_out {
                self.ignored.push((lines[row - 1] as usize, reason));
                // An earlier run may have stopped between a row and its profile.
                if !(resumes && reason == "duplicate") {
                    profiles[row - 1] = None;
                }
            }

            let set = async |(change, &line): (&Option<ProfileChange>, &u64)| match change {
                Some(change) => profiles::set(ctx, &to.name, change).await.map_err(|error| at_line(line, error)),
                None => Ok(()),
            };
            if profiles.iter().any(Option::is_some) {
                ctx.next_page();
                join_all(profiles.iter().zip(&lines).map(set)).await.into_iter().collect::<Result<()>>()?;
            }
            self.progress.advance(ctx, lines.len()).await?;
        }
        Ok(())
    }
}

fn take_profile(row: &mut CsvRow) -> Option<ProfileChange> {
    let values = std::mem::take(&mut row.profile);
    (!values.is_empty()).then(|| ProfileChange { player: row.player.clone(), values, replaces: false })
}

/// The text of each row's data. `may_have_data` takes a row's place.
async fn new_data(
    ctx: &Context,
    to: &Selector,
    rows: &mut [CsvRow],
    may_have_data: impl Fn(usize) -> bool,
) -> Result<Vec<Option<Vec<u8>>>> {
    let adds_keys = |&at: &usize| may_have_data(at) && !rows[at].data_keys.is_empty();
    let players: Vec<&[u8]> = (0..rows.len()).filter(adds_keys).map(|at| &rows[at].player[..]).collect();
    let mut old: HashMap<Vec<u8>, Option<Vec<u8>>> = HashMap::default();
    if !players.is_empty() {
        ctx.next_page();
        old.extend(players.iter().map(|player| player.to_vec()).zip(old_data::read(ctx, to, &players).await?));
    }
    let take = |row: &mut CsvRow| {
        row.take_data(old.get(&row.player).and_then(Option::as_deref)).map_err(|error| at_line(row.line, error))
    };
    rows.iter_mut().map(take).collect()
}

/// For an import that has written some of its rows.
fn with_advice(error: Error, import_id: &[u8]) -> Error {
    let (cause, id) = (&error.message, quote(import_id));
    let message = format!("{cause}; other rows may be written, so if you change the file, pass import_id = {id}");
    Error { message, ..error }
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
