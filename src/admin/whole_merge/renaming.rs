//! Tells whether a run gives a source the ids that an earlier one gave it, though nothing is kept for each player.

use std::sync::Arc;

use super::pairing::Source;
use super::run::Run;
use crate::admin::copy::entries;
use crate::admin::copy::sources::{self, Holdings};
use crate::admin::copy::stored::Pages;
use crate::error::Result;
use crate::store::agreement::merges::Renaming;
use crate::store::board::Board;
use crate::store::prefixed::put_text;
use crate::store::rankings::kept_periods::KeptPeriods;
use crate::store::schema::Part;

const SAMPLES: usize = 8;

#[derive(Clone, Copy, PartialEq)]
pub enum Likeness {
    Same,
    Other,
    /// No entry is left to tell by.
    Unknown,
}

pub async fn compare(run: &Run<'_>, source: &Source, given: &Renaming) -> Result<Likeness> {
    if !run.request.maps_ids && !run.request.maps_scopes {
        return Ok(if given.changes == 0 { Likeness::Same } else { Likeness::Other });
    }
    let Some(since) = &given.since else { return Ok(Likeness::Unknown) };
    let now = read(run, source, since).await?;
    let is_there = |(old, _): &&(u32, u32)| now.samples.iter().any(|(found, _)| found == old);
    let samples: Vec<_> = given.samples.iter().filter(is_there).collect();
    let is_same = match &samples[..] {
        _ if now.before == given.before => now.changes == given.changes,
        [] => return Ok(Likeness::Unknown),
        samples => samples.iter().all(|sample| now.samples.contains(sample)),
    };
    Ok(if is_same { Likeness::Same } else { Likeness::Other })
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
            let before = crc32fast::hash(&names);
            new.iter().flatten().for_each(|name| put_text(&mut names, name));
            let with_new = crc32fast::hash(&names);
            renaming.before = renaming.before.wrapping_add(before);
            if new != Some(old) {
                renaming.changes = renaming.changes.wrapping_add(with_new);
            }
            // The least, so that every run takes the same.
            if renaming.samples.len() < SAMPLES || renaming.samples.last() > Some(&(before, with_new)) {
                renaming.samples.insert((before, with_new));
            }
            if renaming.samples.len() > SAMPLES {
                renaming.samples.pop_last();
            }
        }
    }
    Ok(())
}
