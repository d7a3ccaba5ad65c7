//! Deleting a board.

use crate::board::name::Name;
use crate::error::Result;
use crate::features::payouts::owed;
use crate::store::agreement::current_board::with_board;
use crate::store::agreement::from_root::Intent;
use crate::store::agreement::root::Root;
use crate::store::agreement::transition::{self, Goal};
use crate::store::agreement::{catalogue, recovery};
use crate::store::board::Origin;
use crate::store::context::Context;
use crate::store::jobs::steps::lost_writes;
use crate::store::rankings::removal::ALL_PAGES;

pub async fn delete(ctx: &Context, name: &Name, drops_unpaid: bool) -> Result<()> {
    let deleted_epoch = with_board(ctx, name, Intent::Redefine, async |board| {
        if !matches!(board.origin, Origin::Unstored { has_remains: false, zset_at_name: false, .. }) {
            let check = async || if drops_unpaid { Ok(()) } else { owed::refuse_if_any(ctx, board).await };
            // First without freezing, so that a call which is refused does not disturb the writers.
            check().await?;
            transition::change(ctx, board, Goal::Delete, async |_, _| check().await).await?;
        }
        Ok(board.stored_epoch().map(str::to_owned))
    })
    .await?;
    ctx.memory.forget(name);
    let mut root = Root::load(ctx, name).await?;
    catalogue::unregister(ctx, &mut root).await?;
    if deleted_epoch.is_some() && root.epoch() == deleted_epoch.as_deref() {
        return Err(lost_writes());
    }
    recovery::sweep(ctx, &mut root, ALL_PAGES).await
}
