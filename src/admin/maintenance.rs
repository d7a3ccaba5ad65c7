//! `maintain`: all the background work of one board, or of every board in a realm.

use std::collections::BTreeSet;
use std::sync::Arc;

use futures_util::future::{join, join3};

use super::boards;
use crate::admin::side_by_side::{ONLY_LOOKING, on_each};
use crate::board::name::Name;
use crate::board::realm::Realm;
use crate::error::{Code, Result};
use crate::features::maintenance::do_what_is_due;
use crate::features::profiles::sharing;
use crate::features::profiles::stored_profiles::SharedProfiles;
use crate::features::requests;
use crate::features::snapshots::overview::Urgency;
use crate::store::agreement::current_board::with_board;
use crate::store::agreement::from_root::Intent;
use crate::store::agreement::{catalogue, listed_names, recovery};
use crate::store::board::Board;
use crate::store::context::Context;

/// Returns how many pieces of work it did.
pub async fn maintain(ctx: &Context, name: &Name) -> Result<u64> {
    let mut pieces = 0;
    maintain_board(ctx, name, &mut pieces).await.map(|_| pieces)
}

pub async fn maintain_realm(ctx: &Context, realm: &Realm) -> Result<u64> {
    listed_names::take_over_older(ctx).await?;
    let names = listed_names::in_realm(ctx, realm).await?;
    let maintain_listed = async |ctx: &Context, name: &Name| {
        let mut pieces = 0;
        match maintain_board(ctx, name, &mut pieces).await {
            Ok(board) if board.is_stored() => return Ok((pieces, board.profiles_realm.clone())),
            Err(error) if error.code != Code::BoardNotFound => return Err(error),
            _ => catalogue::forget_if_vacant(ctx, name).await?,
        }
        Ok((pieces, None))
    };
    let (pieces, sharing): (Vec<u64>, BTreeSet<Option<Realm>>) =
        on_each(ctx, &names, ONLY_LOOKING, maintain_listed).await?.into_iter().unzip();
    let mut maybe_unused = SharedProfiles::all_around(realm, &names);
    maybe_unused.retain(|shared| !sharing.contains(&Some(shared.realm.clone())));
    sharing::remove_unused(ctx, maybe_unused, None).await?;
    Ok(pieces.iter().sum())
}

/// Its looks share one round trip.
async fn maintain_board(ctx: &Context, name: &Name, pieces: &mut u64) -> Result<Arc<Board>> {
    let upkeep = with_board(ctx, name, Intent::Read, async |board| {
        board.check_clock_may_change_it(ctx)?;
        let due = do_what_is_due(ctx, board, Urgency::Background, pieces);
        let (requests, due, profiles) =
            join3(requests::forget_lapsed(ctx, board), due, sharing::hand_over(ctx, board)).await;
        requests.and(due).and(profiles).map(|_| board.clone())
    });
    // A process that died in the middle of a change may have left a copy of the players.
    let (tidied, upkeep) = join(recovery::tidy(ctx, name), upkeep).await;
    let board = upkeep?;
    tidied?;
    if board.lacks_times_of_teams() && board.seal.is_none() {
        boards::migrate(ctx, name).await?;
    }
    Ok(board)
}
