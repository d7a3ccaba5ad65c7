//! Writes one ranking to a file, best first.
//!
//! The columns are known only after the last entry's data. So the rows go to a temporary file first.

use std::collections::HashMap;
use std::fs::File;
use std::io::{self, BufWriter, Seek, Write};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use serde_json::Value as Json;
use tempfile::NamedTempFile;

use super::BYTE_ORDER_MARK;
use super::cells::{write_column_name, write_data, write_id};
use super::columns::{CsvHeader, MOST_COLUMNS};
use crate::admin::copy::entry_sorter::{Direction, EntrySorter, SortedEntries};
use crate::admin::copy::gather::{Extent, gather};
use crate::admin::copy::item::Progress;
use crate::admin::copy::stored::Pages;
use crate::admin::files::{self, Aside, io_failed};
use crate::board::field::Field;
use crate::board::selector::Selector;
use crate::board::sources::Sources;
use crate::error::Result;
use crate::exec::response::Entry;
use crate::features::leagues::league_rules::GroupResult;
use crate::features::leagues::stored_seats;
use crate::ranking::periods;
use crate::ranking::read::numberer::{self, Numberer};
use crate::ranking::read::ties;
use crate::ranking::read::window_script::Row;
use crate::store::agreement::current_ranking::with_ranking;
use crate::store::agreement::from_root::{Intent, not_found};
use crate::store::context::Context;
use crate::store::rankings::ranking::Ranking;
use crate::store::rankings::restore_script::{Restored, take_attachment};
use crate::store::schema::Part;

/// Returns how many rows were written.
pub async fn export(ctx: &Context, selector: &Selector, path: &Path, reports: bool) -> Result<u64> {
    let (writer, rows) = with_ranking(ctx, selector, Intent::Read, async |selected| {
        if selected.board.is_absent() {
            return Err(not_found(&selector.name));
        }
        let ranking = stored_seats::choose(ctx, selected, selector, None).await?;
        let written = write_rows(ctx, &ties::kept_whole(ctx, &ranking).await?, path, reports).await?;
        for source in ranking.sources().iter().filter(|source| written.1 == 0 && source.id.scope.is_empty()) {
            periods::refuse_if_all_have_scopes(ctx, source, selector).await?;
        }
        Ok(written)
    })
    .await?;
    let path = path.to_owned();
    writer.finish(ctx, move |writer| writer.finish().map_err(|cause| io_failed(&path, "write", cause))).await?;
    Ok(rows)
}

/// The ranks go by the values that were read, so the file agrees with itself whatever was written meanwhile.
async fn write_rows(
    ctx: &Context,
    ranking: &Ranking<'_>,
    path: &Path,
    reports: bool,
) -> Result<(Aside<CsvWriter>, u64)> {
    let (board, own_path) = (ranking.board, path.to_owned());
    let (fields, sources) =
        (board.definition.shown_fields(), board.joined.as_ref().map(|joined| joined.sources.clone()));
    let create =
        move || CsvWriter::create(&own_path, &fields, sources).map_err(|cause| io_failed(&own_path, "write", cause));
    let writer = ctx.aside(create).await?;
    let (folder, mut writer) = (files::folder_of(&writer.unfinished), Aside::new(writer));
    if ranking.is_expired() {
        return Ok((writer, 0));
    }
    let mut progress = Progress { total: ranking.shard_sizes(ctx).await?.iter().sum(), ..Progress::new(reports) };
    let by_rank = match board.joined {
        Some(_) => sources_by_rank(ctx, ranking, &folder, &mut progress).await?,
        None => by_rank(ctx, ranking, &folder, &mut progress).await?,
    };
    let mut by_rank = Aside::new(by_rank);
    let mut numberer = Numberer::new(board, 0, 0);
    while numberer.place < ranking.cap()
        && let Some(pages) = by_rank.with(ctx, SortedEntries::next_page).await?
    {
        let room = usize::try_from(ranking.cap() - numberer.place).unwrap_or(usize::MAX);
        let ranked = pages.into_iter().flat_map(|(_, page)| page).take(room);
        let entries = ranked.map(|entry| numbered(ranking, &mut numberer, entry)).collect::<Result<Vec<_>>>()?;
        let write = move |writer: &mut CsvWriter| {
            entries
                .iter()
                .try_for_each(|entry| writer.add(entry))
                .map_err(|cause| io_failed(&writer.path, "write", cause))
        };
        writer.with(ctx, write).await?;
    }
    Ok((writer, numberer.place))
}

async fn by_rank(
    ctx: &Context,
    ranking: &Ranking<'_>,
    folder: &Path,
    progress: &mut Progress,
) -> Result<SortedEntries> {
    let report = async |pages: &mut Pages| progress.advance(ctx, pages.iter().map(|(_, page)| page.len()).sum()).await;
    let by_id = gather(ctx, ranking.board, Extent::RanksOf(&ranking.id), folder, report).await?;
    let codec = ranking.board.codec.clone();
    Ok(ctx.aside(move || by_id.by_rank(&codec, Direction::BestFirst)).await?.0)
}

/// Each source is cut at its own cap.
async fn sources_by_rank(
    ctx: &Context,
    ranking: &Ranking<'_>,
    folder: &Path,
    progress: &mut Progress,
) -> Result<SortedEntries> {
    let mut all = Aside::new(EntrySorter::best_first(folder, &ranking.board.codec));
    for (source, own) in ranking.of_sources.iter().enumerate().filter(|(_, own)| own.board.is_stored() && own.exists())
    {
        let mut entries = Aside::new(by_rank(ctx, own, folder, progress).await?);
        let mut room = usize::try_from(own.cap()).unwrap_or(usize::MAX);
        while room > 0
            && let Some(pages) = entries.with(ctx, SortedEntries::next_page).await?
        {
            let widen =
                |entry: Restored| Ok(Restored { position: ranking.position_from(source, entry.position)?, ..entry });
            let page =
                pages.into_iter().flat_map(|(_, page)| page).take(room).map(widen).collect::<Result<Vec<_>>>()?;
            room -= page.len();
            all.with(ctx, move |sorter| sorter.add_by_key(&page)).await?;
        }
    }
    all.finish(ctx, EntrySorter::finish).await
}

fn numbered(
    ranking: &Ranking,
    numberer: &mut Numberer,
    Restored { position, mut attachments }: Restored,
) -> Result<Entry> {
    let mut take = |part| take_attachment(&mut attachments, part);
    let mut entry = numberer::entry(ranking.board, Row { position, data: take(Part::DATA), profile: None })?;
    entry.rank = numberer.next(&entry.values);
    if let Some(result) = take(Part::RESULT) {
        entry.rank = GroupResult::parse(&result)?.0;
    }
    Ok(entry)
}

struct CsvWriter {
    path: PathBuf,
    unfinished: NamedTempFile,
    rows: csv::Writer<File>,
    header: CsvHeader,
    sources: Option<Arc<Sources>>,
    /// For each key of the data, its place after the fields. `None` is for data that has no keys.
    places: HashMap<Option<String>, usize>,
}

impl CsvWriter {
    fn create(path: &Path, fields: &[Field], sources: Option<Arc<Sources>>) -> io::Result<CsvWriter> {
        let (path, unfinished) = files::create_unfinished(path)?;
        let rows = tempfile::tempfile_in(files::folder_of(&unfinished))?;
        let rows = csv::WriterBuilder::new().flexible(true).from_writer(rows);
        let header = CsvHeader::new(sources.as_ref().map(|sources| sources.kind.word()), fields);
        Ok(CsvWriter { path, unfinished, rows, header, sources, places: HashMap::new() })
    }

    fn add(&mut self, entry: &Entry) -> io::Result<()> {
        let parts = match &entry.data {
            Some(Json::Object(keys)) if !keys.is_empty() => {
                keys.iter().map(|(key, value)| (Some(key), value)).collect()
            }
            whole => whole.iter().map(|data| (None, data)).collect::<Vec<_>>(),
        };
        let mut data_cells = Vec::new();
        for (key, value) in parts.into_iter().filter(|(_, value)| !value.is_null()) {
            let place = self.place_of(key)?;
            data_cells.resize(data_cells.len().max(place + 1), "".into());
            data_cells[place] = write_data(value);
        }
        let first_cells = [entry.rank.to_string().into(), write_id(&entry.player)];
        let values = entry.values.iter().map(|value| value.to_string().into());
        let source = self.sources.as_ref().map(|sources| write_id(&sources.list[usize::from(entry.source)].label));
        for cell in first_cells.into_iter().chain(source).chain(values).chain(data_cells) {
            self.rows.write_field(cell.as_bytes())?;
        }
        Ok(self.rows.write_record(None::<&[u8]>)?)
    }

    fn place_of(&mut self, key: Option<&String>) -> io::Result<usize> {
        let (key, next) = (key.cloned(), self.places.len());
        if !self.places.contains_key(&key) {
            self.header.add_data(key.as_deref());
        }
        if self.header.names.len() > MOST_COLUMNS {
            return Err(io::Error::other(format!(
                "the keys of the data need over {MOST_COLUMNS} columns; use export_board"
            )));
        }
        Ok(*self.places.entry(key).or_insert(next))
    }

    fn finish(self) -> io::Result<()> {
        let mut rows = self.rows.into_inner().map_err(|cause| cause.into_error())?;
        rows.rewind()?;
        let mut file = BufWriter::new(self.unfinished);
        file.write_all(BYTE_ORDER_MARK.as_bytes())?;
        // Quoted, so that a spreadsheet that splits at semicolons cannot find a formula inside a cell.
        let mut out = csv::WriterBuilder::new().quote_style(csv::QuoteStyle::NonNumeric).from_writer(file);
        out.write_record(self.header.names.iter().map(|name| write_column_name(name).into_owned()))?;
        let mut rows = csv::ReaderBuilder::new().has_headers(false).flexible(true).from_reader(rows);
        let mut row = csv::ByteRecord::new();
        while rows.read_byte_record(&mut row)? {
            (row.len()..self.header.names.len()).for_each(|_| row.push_field(b""));
            out.write_byte_record(&row)?;
        }
        files::finish(out.into_inner().map_err(|cause| cause.into_error())?, &self.path)
    }
}
