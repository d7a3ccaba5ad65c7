//! The background work that is due on a board, whichever features it has.

use std::sync::Arc;

use futures_util::future::{join, join3, try_join};

use super::journal::trimming;
use super::leagues::fixing::Due;
use super::snapshots::overview::Urgency;
use super::snapshots::upkeep::catch_up;
use super::{idleness, requests};
use crate::board::selector::Name;
use crate::error::Result;
use crate::store::board::Board;
use crate::store::context::Context;
use crate::store::learning::Intent;
use crate::store::snapshot_list::SnapshotList;
use crate::store::tracker::with_board;
use crate::store::{catalogue, recovery};

/// On one board or on all. Returns how many pieces of work it did.
pub async fn maintain(ctx: &Context, name: Option<&Name>) -> Result<u64> {
    let mut pieces = 0;
    match name {
        Some(name) => maintain_board(ctx, name, &mut pieces).await?,
        None => {
            let roots = catalogue::roots(ctx).await?;
            let maintain_one = async |name: &Name| {
                if roots[name] {
                    maintain_board(ctx, name, &mut pieces).await
                } else {
                    catalogue::forget_if_vacant(ctx, name).await
                }
            };
            catalogue::on_each(ctx, &roots.keys().cloned().collect::<Vec<_>>(), maintain_one).await?;
        }
    }
    Ok(pieces)
}

/// Its looks share one round trip.
async fn maintain_board(ctx: &Context, name: &Name, pieces: &mut u64) -> Result<()> {
    let upkeep = with_board(ctx, name, Intent::Read, async |board| {
        board.check_clock_may_change_it(ctx)?;
        let due = do_what_is_due(ctx, board, Urgency::Background, pieces);
        let (requests, due) = join(requests::forget_lapsed(ctx, board), due).await;
        requests.and(due).map(drop)
    });
    // A process that died in the middle of a change may have left a copy of the players.
    let (tidied, upkeep) = join(recovery::tidy(ctx, name), upkeep).await;
    upkeep.and(tidied)
}

/// Adds the pieces of work to `pieces`, and returns the snapshots as they last stood.
pub async fn do_what_is_due(
    ctx: &Context,
    board: &Board,
    urgency: Urgency<'_>,
    pieces: &mut u64,
) -> Result<Arc<SnapshotList>> {
    if !board.is_stored() {
        return Ok(Arc::default());
    }
    let definition = &board.definition;
    // All look first, in one round trip.
    let snapshots = async {
        if definition.snapshots.is_some() { catch_up(ctx, board, urgency, pieces).await } else { Ok(Arc::default()) }
    };
    let league = async { if definition.league.is_some() { Due::read(ctx, board).await.map(Some) } else { Ok(None) } };
    let removals = async {
        // Whoever waits has come to read the board, and must not lose anything by that.
        if urgency != Urgency::Background {
            return Ok(None);
        }
        try_join(trimming::Due::read(ctx, board), idleness::Due::read(ctx, board)).await.map(Some)
    };
    let (list, due, removals) = Box::pin(join3(snapshots, league, removals)).await;
    // Before any failure of the snapshots, which may be for lack of the memory that these free.
    if let Some((old_lines, idle)) = removals? {
        old_lines.run(ctx, board, pieces).await?;
        idle.run(ctx, board, pieces).await?;
    }
    if let Some(due) = due? {
        due.run(ctx, board, urgency != Urgency::Background, pieces).await?;
    }
    list
}
