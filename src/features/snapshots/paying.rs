//! The start and the end of a snapshot's payout.
//!
//! If Redis goes back to before a snapshot was whole, its rankings read as empty, and would be recorded as paid. So the
//! payout first stores a random witness beside the listed snapshot, and records nothing once that has gone.

use super::stored_list::{Moment, Payout, SnapshotList};
use super::stored_snapshots::{if_list_is, paying_field, read_list, store_list};
use crate::command::Command;
use crate::error::{Error, Result};
use crate::exec::reply;
use crate::store::board::Board;
use crate::store::context::Context;
use crate::store::guarded::Guarded;
use crate::store::jobs::job::Witness;
use crate::store::token::token;

/// `None` if the snapshot is no longer due.
pub async fn begin(ctx: &Context, board: &Board, moment: Moment) -> Result<Option<Witness>> {
    let (partition, field) = (&board.partitions[0], paying_field(moment));
    loop {
        let list = read_list(ctx, board).await?;
        if list.at(moment).is_none_or(|snapshot| snapshot.payout != Payout::Due) {
            return Ok(None);
        }
        let store = if_list_is(board, &list)?.run("HSETNX", &partition.state, &[&field, token().as_bytes()]);
        Guarded::send(ctx, vec![store]).await?;
        let read = Command::read(partition.slot, "HGET").arg(&partition.state).arg(&field);
        if let Some(value) = reply::optional(board.read_one(ctx, 0, read).await?)? {
            return Ok(Some(Witness { field, value }));
        }
    }
}

pub async fn finish(ctx: &Context, board: &Board, moment: Moment, witness: &Witness) -> Result<()> {
    loop {
        let mut list = SnapshotList::clone(&*read_list(ctx, board).await?);
        let Some(snapshot) = list.whole.iter_mut().find(|snapshot| snapshot.moment == moment) else { return Ok(()) };
        snapshot.payout = Payout::Paid;
        if Guarded::send(ctx, vec![witness.require(store_list(board, &list)?)]).await? {
            return Ok(());
        }
        if !Guarded::send(ctx, vec![witness.require(board.change(0)?)]).await? {
            return Err(Error::outdated());
        }
    }
}
