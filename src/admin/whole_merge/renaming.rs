//! Refuses a run that would give a source other ids than it was sealed with. Boards would else disagree on who is who, ids that
//! were never checked for a clash would count as checked, or the call would report a correction that it has not made.

use std::sync::Arc;

use super::pairing::{Pairing, Source};
use super::run::Run;
use crate::admin::copy::entries;
use crate::admin::copy::sources::{self, Holdings};
use crate::admin::copy::stored::Pages;
use crate::error::{Result, quote};
use crate::store::agreement::merges::{Renaming, Seal};
use crate::store::board::Board;
use crate::store::prefixed::put_text;
use crate::store::rankings::kept_periods::KeptPeriods;
use crate::store::schema::Part;

pub async fn check(run: &Run<'_>, pairing: &Pairing) -> Result<()> {
    for source in &pairing.sources {
        let Some(Seal { renaming: given, .. }) = source.board.seal.as_ref().filter(|_| source.is_resumed()) else {
            continue;
        };
        let differs = match &given.since {
            Some(since) if run.request.maps_ids || run.request.maps_scopes => {
                let now = read(run, source, since).await?;
                // After a straggler, an expiry or an erasure, the checksums say nothing.
                now.before == given.before && now.changes != given.changes
            }
            _ => given.changes != 0,
        };
        if differs {
            let name = quote(&source.board.name);
            let way_out = if run.has_merged_boards { "undo the merge" } else { "a new merge_id" };
            let advice = format!("give the same map_id and map_scope (--ids and --scope-ids) as then, or {way_out}");
            run.refuse(&pairing.label, format!("{name} went into this merge under other ids; {advice}"));
        }
    }
    Ok(())
}

async fn read(run: &Run<'_>, source: &Source, since: &str) -> Result<Renaming> {
    let (ctx, board, mut renaming) = (run.ctx, &*source.board, Renaming::default());
    let holdings = Holdings { periods: KeptPeriods::read(ctx, board).await?, snapshots: Arc::default() };
    for part in Part::entries_by_id(board.kind) {
        sources::each_page_of_addresses(ctx, board, part, &holdings, async |mut addresses| {
            addresses.retain(|address| *address.ranking.period >= *since);
            entries::scan(ctx, board, addresses, async |pages| {
                ctx.next_page();
                add(run, source.number, board, &pages, &mut renaming).await
            })
            .await
        })
        .await?;
    }
    Ok(renaming)
}

/// Takes entries of a source, in any order.
pub async fn add(run: &Run<'_>, source: usize, board: &Board, pages: &Pages, renaming: &mut Renaming) -> Result<()> {
    // A league's groups get their scopes from the merge.
    let is_mapped = |scope: &[u8]| !scope.is_empty() && board.definition.format.league().is_none();
    let (side, mut names) = (Some(source), Vec::new());
    let players = pages.iter().flat_map(|(_, page)| page).map(|entry| &entry.position.player[..]);
    run.look_up(&run.players, side, players).await?;
    run.look_up(&run.scopes, side, pages.iter().map(|(id, _)| &id.scope[..]).filter(|scope| is_mapped(scope))).await?;
    for (id, page) in pages.iter().filter(|(_, page)| !page.is_empty()) {
        if renaming.since.as_ref().is_none_or(|since| id.period < *since) {
            renaming.since = Some(id.period.clone());
        }
        let new_scope = if is_mapped(&id.scope) { run.scopes.rename(side, &id.scope) } else { Some(id.scope.to_vec()) };
        for player in page.iter().map(|entry| &entry.position.player[..]) {
            let (old, new_id) = ([&id.scope[..], player], run.players.rename(side, player));
            let new = new_scope.as_deref().zip(new_id.as_deref()).map(<[_; 2]>::from);
            names.clear();
            old.iter().for_each(|name| put_text(&mut names, name));
            renaming.before = renaming.before.wrapping_add(crc32fast::hash(&names));
            if new != Some(old) {
                new.iter().flatten().for_each(|name| put_text(&mut names, name));
                renaming.changes = renaming.changes.wrapping_add(crc32fast::hash(&names));
            }
        }
    }
    Ok(())
}
