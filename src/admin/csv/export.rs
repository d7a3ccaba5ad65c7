//! Writes one ranking to a file, or each scope of a period, best first.

use std::path::{Path, PathBuf};

use futures_util::future::try_join_all;

use super::columns::SCOPE;
use super::writer::CsvWriter;
use crate::admin::copy::entry_sorter::{Direction, EntrySorter, SortedEntries};
use crate::admin::copy::gather::{Extent, gather};
use crate::admin::copy::progress::Progress;
use crate::admin::copy::stored::Pages;
use crate::admin::files::Aside;
use crate::board::selector::{Scope, Selector};
use crate::error::Result;
use crate::features::leagues::league_rules::GroupResult;
use crate::features::leagues::stored_seats;
use crate::ranking::periods;
use crate::ranking::read::numberer::{self, Numberer};
use crate::ranking::read::window_script::Row;
use crate::ranking::read::{data, ties};
use crate::store::agreement::current_ranking::with_ranking;
use crate::store::agreement::from_root::{Intent, not_found};
use crate::store::board::Board;
use crate::store::context::Context;
use crate::store::jobs::scan::PAGE;
use crate::store::rankings::ranking::Ranking;
use crate::store::rankings::restore_script::{Restored, take_attachment};
use crate::store::schema::Part;

pub struct Export {
    pub from: Selector,
    pub path: PathBuf,
    pub has_scopes: bool,
    pub reports: bool,
}

/// Returns how many rows were written.
pub async fn export(ctx: &Context, export: &Export) -> Result<u64> {
    let selector = &export.from;
    let (writer, rows) = with_ranking(ctx, selector, Intent::Read, async |selected| {
        if selected.board.is_absent() {
            return Err(not_found(&selector.name));
        }
        let rankings = if export.has_scopes {
            periods::scopes(ctx, selected).await?.into_iter().map(|scope| selected.of_scope(scope)).collect()
        } else {
            vec![stored_seats::choose(ctx, selected, selector, None).await?]
        };
        let written = write_rankings(ctx, export, selected.board, &rankings).await?;
        for source in selected
            .sources()
            .iter()
            .filter(|_| written.1 == 0 && !export.has_scopes && rankings[0].id.scope.is_empty())
        {
            periods::refuse_if_all_have_scopes(ctx, source, selector).await?;
        }
        Ok(written)
    })
    .await?;
    writer.finish(ctx, CsvWriter::finish).await.map(|()| rows)
}

async fn write_rankings(
    ctx: &Context,
    export: &Export,
    board: &Board,
    rankings: &[Ranking<'_>],
) -> Result<(Aside<CsvWriter>, u64)> {
    let (path, fields) = (export.path.clone(), board.definition.shown_fields());
    let source = board.joined.as_ref().map(|joined| joined.sources.kind.word()).or(export.has_scopes.then_some(SCOPE));
    let writer = ctx.aside(move || CsvWriter::create(&path, &fields, source)).await?;
    let (folder, mut writer) = (writer.folder(), Aside::new(writer));
    let (mut progress, mut rows) = (Progress::new(export.reports), 0);
    for rankings in rankings.chunks(PAGE).filter(|_| export.reports) {
        ctx.next_page();
        progress.total +=
            try_join_all(rankings.iter().map(|one| one.shard_sizes(ctx))).await?.iter().flatten().sum::<u64>();
    }
    for ranking in rankings.iter().filter(|ranking| !ranking.is_expired()) {
        ctx.next_page();
        let ranking = &ties::kept_whole(ctx, ranking).await?;
        let entries = match ranking.board.joined {
            Some(_) => sources_by_rank(ctx, ranking, &folder, &mut progress).await?,
            None => by_rank(ctx, ranking, &folder, &mut progress).await?,
        };
        rows += write_rows(ctx, ranking, entries, &mut writer).await?;
    }
    Ok((writer, rows))
}

/// The ranks go by the values that were read, so the file agrees with itself whatever was written meanwhile.
async fn write_rows(
    ctx: &Context,
    ranking: &Ranking<'_>,
    entries: SortedEntries,
    writer: &mut Aside<CsvWriter>,
) -> Result<u64> {
    let (board, mut entries) = (ranking.board, Aside::new(entries));
    let mut numberer = Numberer::new(board, 0, 0);
    while numberer.place < ranking.cap()
        && let Some(pages) = entries.with(ctx, SortedEntries::next_page).await?
    {
        let room = usize::try_from(ranking.cap() - numberer.place).unwrap_or(usize::MAX);
        let as_row = |Restored { position, mut attachments }| {
            let data = take_attachment(&mut attachments, Part::DATA);
            (Row { position, data, profile: None }, take_attachment(&mut attachments, Part::RESULT))
        };
        let (mut rows, results): (Vec<Row>, Vec<_>) =
            pages.into_iter().flat_map(|(_, page)| page).take(room).map(as_row).unzip();
        ctx.next_page();
        data::fill_profiles(ctx, ranking, &mut rows).await?;
        let mut page = Vec::new();
        for (row, result) in rows.into_iter().zip(results) {
            let mut entry = numberer::entry(board, row)?;
            entry.rank = numberer.next(&entry.values);
            if let Some(result) = result {
                entry.rank = GroupResult::parse(&result)?.0;
            }
            let source = board.joined.as_ref().map(|joined| &joined.sources.list[usize::from(entry.source)].label[..]);
            page.push((Scope::from(source.unwrap_or(&ranking.id.scope)), entry));
        }
        writer.with(ctx, move |writer| page.iter().try_for_each(|(source, entry)| writer.add(source, entry))).await?;
    }
    Ok(numberer.place)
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
