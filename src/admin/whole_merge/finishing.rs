//! The last steps of a merge, once every board is merged.

use std::collections::BTreeSet;

use futures_util::future::{try_join, try_join_all};

use super::pairing::{self, PAIRINGS_AT_ONCE, Pairing, Source};
use super::run::{Counts, Run};
use crate::board::name::Name;
use crate::error::{Code, Result, quote};
use crate::store::agreement::merges::Merges;
use crate::store::agreement::root::Root;
use crate::store::context::Context;
use crate::store::jobs::scan::PAGE;
use crate::store::jobs::steps::lost_writes;

/// A board that was being created when its realm was sealed may have got in after the last look.
pub async fn check_has_all_boards(run: &Run<'_>, pairings: &[Pairing]) -> Result<()> {
    let merged: BTreeSet<&Name> = sources(pairings).map(|source| &source.board.name).collect();
    let listed = pairing::list(run.ctx, run.request).await?;
    match listed.values().flat_map(|(_, sources)| sources).find(|(_, name)| !merged.contains(name)) {
        Some((_, name)) => {
            Err(Code::BoardBusy.error(format!("board {} was created during the merge; merge again", quote(name))))
        }
        None => Ok(()),
    }
}

/// From here on the targets pay again, and the sources may be deleted.
pub async fn release(ctx: &Context, pairings: &[Pairing]) -> Result<()> {
    let release = async |pairing: &Pairing| {
        let cease_to_await = |merges: &mut Merges| {
            for source in &pairing.sources {
                if merges.find(&source.mark).is_some() {
                    merges.cease_to_await(&source.board.name);
                }
            }
        };
        Root::load(ctx, &pairing.target.name).await?.change_merges(ctx, cease_to_await).await
    };
    for pairings in pairings.chunks(PAIRINGS_AT_ONCE) {
        ctx.next_page();
        try_join_all(pairings.iter().map(release)).await?;
    }
    Ok(())
}

/// Each pairing's counts. It fails unless Redis still has all that the merge has done.
pub async fn confirm(ctx: &Context, pairings: &[Pairing]) -> Result<Vec<Counts>> {
    let count = async |pairing: &Pairing| {
        let merges = Root::load(ctx, &pairing.target.name).await?.record.merges;
        let find = |source: &Source| merges.find(&source.mark).filter(|_| !merges.awaits(&source.board.name));
        pairing.sources.iter().map(|source| find(source).map(Counts::from).ok_or_else(lost_writes)).sum()
    };
    Ok(try_join(try_join_all(pairings.iter().map(count)), check_seals(ctx, pairings)).await?.0)
}

async fn check_seals(ctx: &Context, pairings: &[Pairing]) -> Result<()> {
    for sources in Vec::from_iter(sources(pairings)).chunks(PAGE) {
        ctx.next_page();
        let roots = try_join_all(sources.iter().map(|source| Root::load(ctx, &source.board.name))).await?;
        if roots.iter().any(|root| root.record.merges.seal.is_none()) {
            return Err(lost_writes());
        }
    }
    Ok(())
}

fn sources(pairings: &[Pairing]) -> impl Iterator<Item = &Source> {
    pairings.iter().flat_map(|pairing| &pairing.sources)
}
