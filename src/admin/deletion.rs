//! Deleting a board.

use crate::board::name::Name;
use crate::board::realm::Realm;
use crate::error::Result;
use crate::features::payouts::owed;
use crate::features::profiles::sharing;
use crate::features::profiles::stored_profiles::SharedProfiles;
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
    let (deleted_epoch, may_have_shared) = with_board(ctx, name, Intent::Redefine, async |board| {
        if !matches!(board.origin, Origin::Unstored { has_remains: false, zset_at_name: false, .. }) {
            let check = async || if drops_unpaid { Ok(()) } else { owed::refuse_if_any(ctx, board).await };
            // First without freezing, so that a call which is refused does not disturb the writers.
            check().await?;
            transition::change(ctx, board, Goal::Delete, async |_, _| check().await).await?;
        }
        // If it is gone already, this may be a second try.
        Ok((board.stored_epoch().map(str::to_owned), !board.is_stored() || board.profiles_realm.is_some()))
    })
    .await?;
    ctx.memory.forget(name);
    // While the name is listed, so that `maintain` finds the realm if this process dies.
    if may_have_shared {
        let around = Realm::of_board(name).with_outer().map(|realm| SharedProfiles::of(&realm));
        sharing::remove_unused(ctx, around.collect(), Some(name)).await?;
    }
    let mut root = Root::load(ctx, name).await?;
    catalogue::unregister(ctx, &mut root).await?;
    if deleted_epoch.is_some() && root.epoch() == deleted_epoch.as_deref() {
        return Err(lost_writes());
    }
    recovery::sweep(ctx, &mut root, ALL_PAGES).await
}
