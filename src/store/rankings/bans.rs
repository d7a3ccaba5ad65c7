//! Reads a board's bans, which are fields of each partition's state.

use std::collections::BTreeSet;

use crate::command::Command;
use crate::error::Result;
use crate::exec::reply;
use crate::store::agreement::realm_bans;
use crate::store::board::Board;
use crate::store::context::Context;
use crate::store::jobs::scan::Scan;
use crate::store::keys::Partition;
use crate::store::schema::Part;
use crate::store::state::{BAN_PREFIX, HAS_HAD_BANS, ban_field};

const FIELDS_PER_SCAN: usize = 512;

/// The shards in which anyone was ever banned.
pub async fn shards(ctx: &Context, board: &Board) -> Result<Vec<usize>> {
    let read = |partition: &Partition| Command::read(partition.slot, "HEXISTS").arg(&partition.state).arg(HAS_HAD_BANS);
    let mut shards = Vec::new();
    for (shard, has_had_bans) in board.read_each(ctx, read).await?.iter().enumerate() {
        if reply::count(has_had_bans)? > 0 {
            shards.push(shard);
        }
    }
    Ok(shards)
}

/// A scan of the shard's state, for `next` to take the bans from.
pub fn scan(board: &Board, shard: usize) -> Scan {
    let partition = &board.partitions[shard];
    Scan::may_repeat(partition.slot, partition.state.clone(), Part::STATE.shape, FIELDS_PER_SCAN)
}

pub async fn next(ctx: &Context, board: &Board, shard: usize, scan: &mut Scan) -> Result<Vec<Vec<u8>>> {
    let fields = scan.next(ctx, board, shard).await?;
    Ok(fields.iter().filter_map(|(field, _)| Some(field.strip_prefix(BAN_PREFIX)?.to_vec())).collect())
}

/// Hands out the banned players. One may come twice.
pub async fn each_page(
    ctx: &Context,
    board: &Board,
    mut sink: impl AsyncFnMut(Vec<Vec<u8>>) -> Result<()>,
) -> Result<()> {
    for shard in shards(ctx, board).await? {
        let mut scan = scan(board, shard);
        while !scan.is_finished() {
            sink(next(ctx, board, shard, &mut scan).await?).await?;
        }
    }
    Ok(())
}

pub async fn all(ctx: &Context, board: &Board) -> Result<BTreeSet<Vec<u8>>> {
    let mut banned = BTreeSet::new();
    let collect = async |players| {
        banned.extend(players);
        Ok(())
    };
    each_page(ctx, board, collect).await.map(|()| banned)
}

/// The player's field of the state.
pub async fn read(ctx: &Context, board: &Board, player: &[u8]) -> Result<Option<Vec<u8>>> {
    let shard = board.shard_of(player);
    let partition = &board.partitions[shard];
    let read = Command::read(partition.slot, "HGET").arg(&partition.state).arg(ban_field(player));
    reply::optional(board.read_one(ctx, shard, read).await?)
}

pub async fn has(ctx: &Context, board: &Board, player: &[u8]) -> Result<bool> {
    Ok(read(ctx, board, player).await?.is_some() || will_inherit(ctx, board, player).await?)
}

/// Whether a board that is still to come will get a ban from its realm.
pub async fn will_inherit(ctx: &Context, board: &Board, player: &[u8]) -> Result<bool> {
    Ok(!board.is_stored() && realm_bans::read(ctx, player).await?.bans_from_board(&board.name))
}
