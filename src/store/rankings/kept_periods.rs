//! Periods that must outlast `keep`: those that are unpaid, those that are owed a snapshot, and those of a league whose
//! results are not fixed. The oldest of them holds up the expiry of all that follow.

use std::collections::BTreeMap;
use std::sync::atomic::Ordering::Relaxed;

use super::index::{self, Status};
use crate::board::definition::Definition;
use crate::board::selector::is_snapshot;
use crate::error::Result;
use crate::features::leagues::stored_league;
use crate::features::snapshots::stored_snapshots;
use crate::store::agreement::root::Root;
use crate::store::board::Board;
use crate::store::context::Context;
use crate::store::rankings::walk::Walk;

/// Shows that the call has looked which periods are owed something. Whatever drops periods, copies them or finds a
/// board empty takes one, since `keep` alone could lose some.
#[derive(Clone, Copy)]
pub struct KeptPeriods {
    /// If some are owed something, a time at which `keep` lets none of those go.
    pub as_at_ms: Option<i64>,
}

impl KeptPeriods {
    /// Until this call ends, none that is owed something counts as expired.
    pub async fn read(ctx: &Context, board: &Board) -> Result<KeptPeriods> {
        board.consult_redis_clock(ctx).await?;
        keep_owed_periods(ctx, board).await
    }

    /// The same, for a board that is copied to a definition with another `keep`.
    pub async fn read_for_copy(ctx: &Context, old: &Board, new: &Board) -> Result<KeptPeriods> {
        new.consult_redis_clock(ctx).await?;
        let kept = KeptPeriods::read(ctx, old).await?;
        if let Some(time_ms) = last_safe_ms(ctx, old, &new.definition).await? {
            ctx.stop_expiry_by(&old.name, time_ms);
        }
        Ok(kept)
    }

    pub fn oldest(self, ctx: &Context, board: &Board) -> Option<String> {
        index::oldest_kept(ctx, board)
    }

    /// Through them all, and every snapshot.
    pub fn walk<'a>(self, ctx: &Context, board: &'a Board) -> Walk<'a> {
        Walk::starting_at(board, self.oldest(ctx, board).as_deref())
    }
}

/// `KeptPeriods::read` by the instance's clock alone, for a call that only looks.
pub async fn keep_owed_periods(ctx: &Context, board: &Board) -> Result<KeptPeriods> {
    let as_at_ms = last_safe_ms(ctx, board, &board.definition).await?;
    if board.definition.has_keep() {
        ctx.stop_expiry_at(&board.name, as_at_ms.unwrap_or(i64::MAX));
    }
    Ok(KeptPeriods { as_at_ms })
}

/// The last millisecond at which the `keep` of `definition` would let none of them go.
async fn last_safe_ms(ctx: &Context, board: &Board, definition: &Definition) -> Result<Option<i64>> {
    let mut needed_ms = Vec::new();
    if !definition.has_keep() || !board.is_stored() {
        return Ok(None);
    }
    if board.definition.snapshots.is_some() {
        for owed in stored_snapshots::read_owed(ctx, board).await? {
            let cuts = owed.requested.iter().map(|request| request.cut);
            needed_ms.extend(cuts.chain(owed.next_scheduled(board)).map(|moment| moment.0));
        }
    }
    if board.definition.format.seats_players() {
        for unfixed in board.read_each(ctx, stored_league::read_unfixed).await? {
            let expiry_ms = |(id, _): (String, i64)| {
                let calendar = definition.calendar.as_ref()?;
                Some(calendar.expires_at(&calendar.named(&id).ok()?)? * 1000)
            };
            needed_ms.extend(stored_league::parse_unfixed(unfixed)?.into_iter().filter_map(expiry_ms));
        }
    }
    // Another process may only just have begun to pay.
    if board.pays_periods.load(Relaxed) || Root::load(ctx, &board.name).await?.record.pays_periods() {
        board.pays_periods.store(true, Relaxed);
        needed_ms.extend(first_unpaid_expiry_ms(ctx, definition, &index::periods(ctx, board, Status::Closed).await?));
    }
    Ok(needed_ms.into_iter().min().map(|earliest| earliest - 1))
}

/// For a call that may meet an unpaid period past `keep`, which is there as any other is.
pub async fn keep_unpaid_periods(ctx: &Context, board: &Board) -> Result<()> {
    if board.keeps_unpaid_periods() {
        keep_these_unpaid(ctx, board, &index::periods(ctx, board, Status::Closed).await?);
    }
    Ok(())
}

/// The same, with the periods that are not settled at hand.
pub fn keep_these_unpaid(ctx: &Context, board: &Board, unsettled: &BTreeMap<String, Status>) {
    if board.keeps_unpaid_periods()
        && let Some(expiry_ms) = first_unpaid_expiry_ms(ctx, &board.definition, unsettled)
    {
        ctx.stop_expiry_by(&board.name, expiry_ms - 1);
    }
}

/// The current period counts as unpaid, since it may get its first entry at any moment.
fn first_unpaid_expiry_ms(ctx: &Context, definition: &Definition, unsettled: &BTreeMap<String, Status>) -> Option<i64> {
    let calendar = definition.calendar.as_ref()?;
    let listed = unsettled.keys().filter(|id| !is_snapshot(id)).filter_map(|id| calendar.named(id).ok());
    let mut owed = listed.filter(|period| !definition.is_unplayed(period));
    let expiries =
        owed.next().into_iter().chain(calendar.at(ctx.now_s()).ok()).filter_map(|period| calendar.expires_at(&period));
    expiries.min().map(|seconds| seconds * 1000)
}
