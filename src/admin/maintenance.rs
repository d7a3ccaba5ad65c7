//! `maintain`: all the background work of one board, or of every board.

use futures_util::future::join;

use super::boards;
use crate::board::selector::Name;
use crate::error::Result;
use crate::features::maintenance::do_what_is_due;
use crate::features::requests;
use crate::features::snapshots::overview::Urgency;
use crate::store::agreement::current_board::with_board;
use crate::store::agreement::from_root::Intent;
use crate::store::agreement::{catalogue, recovery};
use crate::store::context::Context;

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
        requests.and(due).map(|_| board.lacks_times_of_teams())
    });
    // A process that died in the middle of a change may have left a copy of the players.
    let (tidied, upkeep) = join(recovery::tidy(ctx, name), upkeep).await;
    let needs_migration = upkeep?;
    tidied?;
    if needs_migration { boards::migrate(ctx, name).await } else { Ok(()) }
}
