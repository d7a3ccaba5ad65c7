//! Merging boards whole, and with them game servers.
//!
//! It first reads everything and writes nothing, to find each reason to refuse. Then it seals the sources. Then each target
//! gets a new generation with its own and its sources' contents, and the swap of its root records them as taken in. So a board
//! is merged once or not at all, and a second run does those that are left.

mod combining;
mod fold;
mod identities;
mod pairing;
mod party;
mod periods;
mod reading;
mod realm_bans;
mod renaming;
pub mod request;
mod run;
mod scanning;
mod sealing;
mod spool;
mod writing;

use std::cell::Cell;
use std::collections::BTreeMap;

use futures_util::StreamExt;
use futures_util::future::try_join;

use self::pairing::Pairing;
use self::request::WholeMerge;
use self::run::{Counts, Run};
use crate::error::Result;
use crate::exec::response::Response;
use crate::store::context::Context;
use crate::store::jobs::steps::{self, lost_writes};

/// Each takes the memory of a sorter.
const BOARDS_AT_ONCE: usize = 4;

pub async fn merge(ctx: &Context, request: &WholeMerge) -> Result<Response> {
    let mut pairings = pairing::find(ctx, request).await?;
    let run = &Run::new(ctx, request, &pairings);
    until_one_fails(&pairings, async |pairing| renaming::check(run, pairing).await).await?;
    let mut counts = check(run, &pairings).await?;
    if !request.previews {
        pairings = seal(run, pairings).await?;
        counts = carry_out(run, &pairings).await?;
    }
    run.report_end().await?;
    let describe = |(pairing, Counts { entries, dropped }): (&Pairing, Counts)| {
        let counts = [("entries", entries), ("dropped", dropped)].map(|(name, count)| (name, Response::count(count)));
        Response::Record([("board", Response::text(&pairing.label[..]))].into_iter().chain(counts).collect())
    };
    let merged = pairings.iter().zip(counts).filter(|(pairing, _)| !pairing.sources.is_empty());
    Ok(Response::List(merged.map(describe).collect()))
}

/// Gives a preview's counts, or every reason to refuse.
async fn check(run: &Run<'_>, pairings: &[Pairing]) -> Result<Vec<Counts>> {
    let counts = until_one_fails(pairings, async |pairing| reading::check(run, pairing).await).await?;
    realm_bans::read(run, pairings).await?;
    sealing::check(run, pairings).await?;
    run.refuse_if_any_reason().map(|()| counts)
}

/// Gives the boards as they are under their seals. What stragglers have added until then is checked before any board is merged.
async fn seal(run: &Run<'_>, mut checked: Vec<Pairing>) -> Result<Vec<Pairing>> {
    loop {
        sealing::seal(run, &checked).await?;
        let found = pairing::find(run.ctx, run.request).await?;
        if sealing::is_complete(&checked, &found) {
            return Ok(found);
        }
        check(run, &found).await?;
        checked = found;
    }
}

async fn carry_out(run: &Run<'_>, pairings: &[Pairing]) -> Result<Vec<Counts>> {
    until_one_fails(pairings, async |pairing| writing::write(run, pairing).await).await?;
    let bans = realm_bans::read(run, pairings).await?;
    run.refuse_if_any_reason()?;
    steps::counting(run.ctx, async |steps| {
        realm_bans::store(run, pairings, steps, bans).await?;
        let (counts, has_bans) = try_join(sealing::confirm(run.ctx, pairings), steps.finish(run.ctx)).await?;
        if has_bans { Ok(counts) } else { Err(lost_writes()) }
    })
    .await
}

/// After a failure it begins no other board, and lets those that are under way end tidily.
async fn until_one_fails<T>(pairings: &[Pairing], work: impl AsyncFn(&Pairing) -> Result<T>) -> Result<Vec<T>> {
    let has_failed = Cell::new(false);
    let attempt = async |(at, pairing): (usize, &Pairing)| {
        let outcome = if has_failed.get() { None } else { Some(Box::pin(work(pairing)).await) };
        has_failed.set(!matches!(outcome, Some(Ok(_))) || has_failed.get());
        (at, outcome)
    };
    let attempts = futures_util::stream::iter(pairings.iter().enumerate()).map(attempt);
    let outcomes: BTreeMap<_, _> = attempts.buffer_unordered(BOARDS_AT_ONCE).collect().await;
    outcomes.into_values().flatten().collect()
}
