//! The background work that is due on a board, whichever features it has.

use std::sync::Arc;

use futures_util::future::{join3, try_join};

use super::idleness;
use super::journal::trimming;
use super::leagues::fixing::FixingDue;
use super::snapshots::overview::Urgency;
use super::snapshots::stored_list::SnapshotList;
use super::snapshots::upkeep::catch_up;
use crate::error::Result;
use crate::store::board::Board;
use crate::store::context::Context;

/// Adds the pieces of work to `pieces`, and returns the snapshots as they last stood.
pub async fn do_what_is_due(
    ctx: &Context,
    board: &Board,
    urgency: Urgency<'_>,
    pieces: &mut u64,
) -> Result<Arc<SnapshotList>> {
    if !board.is_stored() || board.seal.is_some() {
        return Ok(Arc::default());
    }
    let definition = &board.definition;
    // All look first, in one round trip.
    let snapshots = async {
        if definition.snapshots.is_some() { catch_up(ctx, board, urgency, pieces).await } else { Ok(Arc::default()) }
    };
    let league = async {
        if definition.format.seats_players() { FixingDue::read(ctx, board).await.map(Some) } else { Ok(None) }
    };
    let removals = async {
        // Whoever waits has come to read the board, and must not lose anything by that.
        if urgency != Urgency::Background {
            return Ok(None);
        }
        try_join(trimming::TrimmingDue::read(ctx, board), idleness::IdlenessDue::read(ctx, board)).await.map(Some)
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
