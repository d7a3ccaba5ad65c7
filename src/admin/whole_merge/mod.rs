//! Merging boards whole, and with them game servers.
//!
//! It first reads everything and writes nothing, to find each reason to refuse. Then it seals the sources, and checks again if they
//! have grown. Then each target gets a new generation with its own and its sources' contents, and the swap of its root records them
//! as taken in. So a board is merged once or not at all, and a second run does those that are left. The realms' bans come last.

mod combining;
mod earlier_runs;
mod finishing;
mod fold;
mod identities;
mod obstacles;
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
    earlier_runs::assess(run, &pairings).await?;
    let mut counts = check(run, &pairings).await?;
    if !request.previews {
        let outcome = carry_out(run, &mut pairings).await;
        if run.has_clashes() {
            sealing::note_clash(ctx, &pairings).await?;
        }
        counts = outcome.map_err(|mut error| {
            if run.has_reasons() {
                error.message += "\nthe sources take no more writes already; mend this, and merge again";
            }
            error
        })?;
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
    realm_bans::read(run, pairings).await?;
    let counts = until_one_fails(pairings, async |pairing| reading::check(run, pairing).await).await?;
    obstacles::check(run, pairings).await?;
    run.refuse_if_any_reason().map(|()| counts)
}

/// Leaves the boards as they are under their seals. If stragglers have added entries or boards, it checks all again, so that a
/// refusal comes before any is merged.
async fn seal(run: &Run<'_>, pairings: &mut Vec<Pairing>) -> Result<()> {
    loop {
        sealing::seal(run, pairings).await?;
        let checked = std::mem::replace(pairings, pairing::find(run.ctx, run.request).await?);
        if sealing::is_complete(&checked, pairings) {
            return Ok(());
        }
        check(run, pairings).await?;
    }
}

async fn carry_out(run: &Run<'_>, pairings: &mut Vec<Pairing>) -> Result<Vec<Counts>> {
    let ctx = run.ctx;
    seal(run, pairings).await?;
    let bans = realm_bans::read(run, pairings).await?;
    run.refuse_if_any_reason()?;
    until_one_fails(pairings, async |pairing| writing::write(run, pairing).await).await?;
    finishing::check_has_all_boards(run, pairings).await?;
    steps::counting(ctx, async |steps| {
        realm_bans::store(run, pairings, steps, bans).await?;
        finishing::release(ctx, pairings).await?;
        let (counts, has_bans) = try_join(finishing::confirm(ctx, pairings), steps.finish(ctx)).await?;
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
