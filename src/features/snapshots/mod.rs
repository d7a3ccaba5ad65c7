//! Snapshots: every scope of one period, exactly as it stood at one moment.
//!
//! A snapshot is *owed* from its moment until it is copied. Meanwhile each write saves what it changes, as `saved.lua`
//! describes. The copy is stored as a closed period with a name of its own, so reads, bans, payouts and backups treat
//! it as they do any other.

mod booking;
mod copy;
pub mod overview;
pub mod paying;
pub mod snapshot_methods;
pub mod snapshot_rules;
mod snapshot_script;
pub mod stored_list;
pub mod stored_snapshots;
mod take;
pub mod upkeep;
mod wanted;

use self::stored_list::Snapshot;
use self::stored_snapshots::{parse_first_partition, read_first_partition};
use crate::board::name::Name;
use crate::error::Result;
use crate::exec::response::Response;
use crate::store::agreement::current_board::with_board;
use crate::store::agreement::from_root::Intent;
use crate::store::context::Context;

pub fn describe(snapshot: &Snapshot) -> Vec<(&'static str, Response)> {
    vec![("id", Response::text(snapshot.id.as_str())), ("taken_at", Response::Integer(snapshot.taken_at))]
}

/// Those that are whole, or with `is_pending` those that are booked.
pub async fn list(ctx: &Context, name: &Name, is_pending: bool) -> Result<Response> {
    with_board(ctx, name, Intent::Read, async |board| {
        let (_, list) = parse_first_partition(board, board.read_one(ctx, 0, read_first_partition(board)).await?)?;
        let listed: Vec<&Snapshot> = if is_pending { list.booked().collect() } else { list.whole.iter().collect() };
        Ok(Response::List(listed.into_iter().map(describe).map(Response::Record).collect()))
    })
    .await
}
