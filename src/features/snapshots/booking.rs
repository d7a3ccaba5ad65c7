//! Books a snapshot for a time to come.
//!
//! It is listed first, and the partitions follow the list. So upkeep finishes a booking whose caller has died.

use super::overview::{Overview, Urgency};
use super::stored_list::{Snapshot, SnapshotList};
use super::stored_snapshots::store_list;
use super::upkeep::{catch_up, tell};
use super::wanted::Wanted;
use crate::board::name::Name;
use crate::error::{Code, Error, Result, quote};
use crate::limits;
use crate::store::agreement::current_board::with_board;
use crate::store::agreement::from_root::Intent;
use crate::store::agreement::replication;
use crate::store::context::Context;
use crate::store::guarded::Guarded;

/// False if it had been booked before.
pub async fn book(ctx: &Context, name: &Name, wanted: &Wanted, at: i64) -> Result<bool> {
    let mut has_booked = false;
    with_board(ctx, name, Intent::Write, async |board| {
        wanted.check_suits(board)?;
        board.check_clock_may_change_it(ctx)?;
        let mut is_replicated = !replication::spans_nodes(ctx, &board.partitions);
        loop {
            ctx.next_page();
            let seen = Overview::read(ctx, board).await?;
            wanted.check_is_a_repeat(&seen.list)?;
            if !seen.list.has_id(&wanted.id) {
                has_booked |= add_to_list(ctx, &seen, wanted, at).await?;
                continue;
            }
            let Some(booked) = seen.list.booked().find(|one| one.id == wanted.id) else { return Ok(has_booked) };
            let (request, untold) = (booked.request(), seen.untold());
            if !untold.is_empty() {
                tell(ctx, &seen, &untold).await?;
            } else if !seen.shards.iter().all(|shard| shard.owed.requested.contains(&request)) {
                // Either a shard has heard of it too late, and this drops it, or it has just been built.
                catch_up(ctx, board, Urgency::Waiting, &mut 0).await?;
            } else if !is_replicated {
                let partitions = Vec::from_iter(&board.partitions);
                replication::await_replicas(ctx, name, &partitions, async || Ok(())).await?;
                is_replicated = true;
            } else {
                return Ok(has_booked);
            }
        }
    })
    .await
}

/// False if the list has changed since it was seen.
async fn add_to_list(ctx: &Context, seen: &Overview<'_>, wanted: &Wanted, at: i64) -> Result<bool> {
    let snapshot = wanted.as_snapshot(seen, seen.free_moment(at * 1000), at * 1000 - 1)?;
    if !seen.is_waiting(&snapshot) {
        return Err(Error::invalid(format!(
            "at = {at} has passed, and the board has no snapshot with this id; a snapshot can be booked only ahead"
        )));
    }
    if seen.list.booked().count() >= limits::BOOKED_SNAPSHOTS {
        let (name, most) = (quote(&seen.board.name), limits::BOOKED_SNAPSHOTS);
        return Err(Error::invalid(format!(
            "board {name} has the limit of {most} booked snapshots; cancel one, or let maintain build those that are due"
        )));
    }
    let mut list = SnapshotList::clone(&seen.list);
    let request = snapshot.request();
    list.add_unfinished(snapshot);
    Guarded::send(ctx, vec![seen.shards[0].owed.request(store_list(seen.board, &list)?, &[request])]).await
}

/// False if no snapshot has the id.
pub async fn cancel(ctx: &Context, name: &Name, id: &str) -> Result<bool> {
    let mut has_cancelled = false;
    with_board(ctx, name, Intent::Write, async |board| {
        board.snapshot_rules()?;
        board.check_is_stored().and(board.check_clock_may_change_it(ctx))?;
        while !has_cancelled {
            let seen = Overview::read(ctx, board).await?;
            let Some(Snapshot { moment, .. }) = seen.list.booked().find(|one| one.id == id && seen.is_waiting(one))
            else {
                let too_late = format!("snapshot {} is taken already, so it cannot be cancelled", quote(id));
                return if seen.list.has_id(id) { Err(Code::PeriodClosed.error(too_late)) } else { Ok(false) };
            };
            let mut list = SnapshotList::clone(&seen.list);
            list.drop_at(*moment);
            has_cancelled = Guarded::send(ctx, vec![store_list(board, &list)?.even_when_full()]).await?;
        }
        catch_up(ctx, board, Urgency::Background, &mut 0).await.map(|_| true)
    })
    .await
}
