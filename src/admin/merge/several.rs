//! Looks at all the sources of a merge before the first is taken in.

use crate::admin::copy::entry_sorter::SortedEntries;
use crate::admin::copy::gather::{Extent, gather};
use crate::admin::copy::sorter::Sorter;
use crate::admin::files::{Aside, io_failed};
use crate::board::selector::Selector;
use crate::board::selector::When;
use crate::error::Code;
use crate::error::quote;
use crate::error::{Error, Result};
use crate::features::snapshots::snapshot_rules::SnapshotChoice;
use crate::store::agreement::current_ranking::with_ranking;
use crate::store::agreement::from_root::Intent;
use crate::store::agreement::from_root::not_found;
use crate::store::context::Context;
use crate::store::prefixed::{put_text, take_text};
use crate::store::rankings::ranking::Ranking;

/// Each source that exists, with its realm or scope, and how many entries they have. `check` may refuse one.
pub async fn choose(
    ctx: &Context,
    selector: &Selector,
    refuses_clashes: bool,
    check: impl Fn(&Ranking) -> Result<bool>,
) -> Result<(Vec<(Vec<u8>, Selector)>, u64)> {
    with_ranking(ctx, selector, Intent::Read, async |ranking| {
        let sources = selector.sources.as_ref().ok_or_else(|| Error::internal("the merge has one source"))?;
        let total = ranking.shard_sizes(ctx).await?.iter().sum();
        if ranking.board.is_absent() {
            return Err(not_found(&selector.name));
        }
        let mut chosen = Vec::new();
        for (source, own) in ranking.of_sources.iter().enumerate().filter(|(_, own)| own.board.is_stored()) {
            check(own)?;
            own.check_is_there()?;
            let mut from = selector.of_source(sources, source);
            // "latest" may become another.
            if let Some(snapshot) = own.board.snapshots.load().stored_as(&own.id.period) {
                from.when = When::Snapshot(SnapshotChoice::Id(snapshot.id.clone()));
            }
            chosen.push((sources.list[source].label.clone(), from));
        }
        if refuses_clashes && let Some((player, one, other)) = find_clash(ctx, ranking).await? {
            let (word, [one, other]) =
                (sources.kind.word(), [one, other].map(|source| quote(&sources.list[source].label)));
            return Err(Code::BoardConflict.error(format!(
                "player {} is in {word} {one} and in {other}, and would become one entry; tell them apart with map_id, \
                 or name an operator to combine them",
                quote(player)
            )));
        }
        Ok((chosen, total))
    })
    .await
}

/// An id that two sources have, and those two.
async fn find_clash(ctx: &Context, ranking: &Ranking<'_>) -> Result<Option<(Vec<u8>, usize, usize)>> {
    let failed = |cause| io_failed(&std::env::temp_dir(), "use a temporary file in", cause);
    let mut ids = Aside::new(Sorter::new(std::env::temp_dir(), false));
    for (source, own) in ranking.of_sources.iter().enumerate().filter(|(_, own)| own.board.is_stored()) {
        let mut entries =
            gather(ctx, own.board, Extent::Ranking(&own.id), &std::env::temp_dir(), async |_| Ok(())).await?;
        let add = move |sorter: &mut Sorter| {
            while let Some(pages) = SortedEntries::next_page(&mut entries)? {
                for entry in pages.iter().flat_map(|(_, page)| page) {
                    let mut key = Vec::new();
                    put_text(&mut key, &entry.position.player);
                    key.extend((source as u16).to_be_bytes());
                    sorter.push(&key, b"").map_err(failed)?;
                }
            }
            Ok(())
        };
        ids.with(ctx, add).await?;
    }
    ids.finish(ctx, move |sorter| {
        let (mut sorted, mut last) = (sorter.finish().map_err(failed)?, (Vec::new(), 0));
        while let Some((mut key, _)) = sorted.next_record().map_err(failed)? {
            let player = take_text(&mut key).unwrap_or_default();
            let source = usize::from(u16::from_be_bytes(key.try_into().unwrap_or_default()));
            if last.0 == player {
                return Ok(Some((last.0, last.1, source)));
            }
            last = (player.to_vec(), source);
        }
        Ok(None)
    })
    .await
}
