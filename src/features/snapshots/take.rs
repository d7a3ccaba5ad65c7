//! Takes a snapshot now.
//!
//! Every partition is asked to owe it, and only then is it listed. So whoever finds it listed can finish it. The shards
//! of a board cannot be told in one instant, so they are given a moment that lies a little ahead.

use std::time::{Duration, Instant};

use super::overview::{Overview, Urgency};
use super::stored_list::{Moment, Snapshot, SnapshotList};
use super::stored_snapshots::store_list;
use super::upkeep::catch_up;
use super::wanted::Wanted;
use crate::board::name::Name;
use crate::error::{Code, Result, quote};
use crate::features::snapshots::stored_list::SnapshotRequest;
use crate::store::agreement::current_board::with_board;
use crate::store::agreement::from_root::Intent;
use crate::store::board::Board;
use crate::store::context::Context;
use crate::store::guarded::Guarded;

const FIRST_LEAD: Duration = Duration::from_millis(10);
const LONGEST_LEAD: Duration = Duration::from_secs(5);

/// False if the id had been taken before.
pub async fn take(ctx: &Context, name: &Name, wanted: &Wanted) -> Result<bool> {
    let (id, mut has_taken) = (&wanted.id[..], false);
    with_board(ctx, name, Intent::Write, async |board| {
        wanted.check_suits(board)?;
        let mut lead = if board.is_sharded() { FIRST_LEAD } else { Duration::ZERO };
        loop {
            let overview = Overview::read(ctx, board).await?;
            let is_new = !overview.list.has_id(id);
            if is_new && !request(ctx, &overview, wanted, lead).await? {
                lead *= 2;
            } else {
                has_taken |= is_new;
                wanted.check_is_a_repeat(&overview.list)?;
                let list = catch_up(ctx, board, Urgency::Taking(id), &mut 0).await?;
                if list.named(id).is_some() || list.was_paid(id) {
                    return Ok(has_taken);
                }
            }
            if lead > LONGEST_LEAD {
                let message =
                    format!("the shards of board {} could not be reached in time for one moment", quote(name));
                return Err(Code::BoardBusy.error(message));
            }
        }
    })
    .await
}

/// False if it came too late for some shard, or crossed another request.
async fn request(ctx: &Context, seen: &Overview<'_>, wanted: &Wanted, lead: Duration) -> Result<bool> {
    let (board, read_at) = (seen.board, Instant::now());
    let time_ms = seen.shards.iter().map(|shard| shard.now_ms).max().unwrap_or_default() + lead.as_millis() as i64;
    let moment = unused_moment(seen, time_ms);
    let ask = |shard: usize| {
        Ok(seen.shards[shard].owed.request(board.change(shard)?, &[SnapshotRequest { cut: moment, moment }]))
    };
    let is_owed = Guarded::send(ctx, (0..seen.shards.len()).map(ask).collect::<Result<_>>()?).await?;

    let mut now = Overview::read(ctx, board).await?;
    let is_in_time = !board.is_sharded() || now.shards.iter().all(|shard| shard.now_ms < moment.0);
    if is_owed && is_in_time {
        while let Some(left) = lead.checked_sub(read_at.elapsed()) {
            ctx.next_page();
            ctx.pause(left.min(FIRST_LEAD)).await;
        }
        let snapshot = wanted.as_snapshot(seen, moment, time_ms)?;
        while !now.list.has_id(&wanted.id) && !now.list.moments().any(|listed| listed == moment) {
            let mut list = SnapshotList::clone(&now.list);
            list.add_unfinished(snapshot.clone());
            if Guarded::send(ctx, vec![store_list(board, &list)?]).await? {
                return Ok(true);
            }
            now = Overview::read(ctx, board).await?;
        }
    }
    withdraw(ctx, board, &now, moment).await.map(|()| false)
}

/// Past every moment that the board has seen, and never a whole second.
fn unused_moment(seen: &Overview, time_ms: i64) -> Moment {
    let requested = seen.shards.iter().flat_map(|shard| shard.owed.requested.iter().copied());
    let begun = requested.chain(seen.list.unfinished.iter().map(Snapshot::request)).filter(|one| !one.is_booked());
    let past = (begun.map(|request| request.moment))
        .chain(seen.list.whole.iter().map(|snapshot| snapshot.moment))
        .chain(seen.shards.iter().filter_map(|shard| shard.owed.reached));
    seen.free_moment(past.map(|used| used.0 + 1).fold(time_ms, i64::max))
}

/// Whatever this misses, upkeep finds abandoned later.
async fn withdraw(ctx: &Context, board: &Board, now: &Overview<'_>, moment: Moment) -> Result<()> {
    // Another server has chosen the same moment, and come first.
    if now.list.moments().any(|listed| listed == moment) {
        return Ok(());
    }
    let mut changes = Vec::new();
    let request = SnapshotRequest { cut: moment, moment };
    for (number, shard) in now.shards.iter().enumerate().filter(|(_, shard)| shard.owed.requested.contains(&request)) {
        changes.push(shard.owed.release(board.change(number)?, moment, moment));
    }
    Guarded::send(ctx, changes).await.map(drop)
}
