//! Brings the partitions in line with the root. Anyone may, at any time: it is how a change is finished, and how
//! a board mends after a process died in the middle of one.

use redis::Value;

use super::root::{Generation, Root, Zset};
use crate::board::keys::{Part, Partition};
use crate::board::selector::{Name, RankingId};
use crate::command::Command;
use crate::error::Result;
use crate::ops::board::{Board, Origin};
use crate::ops::context::Context;
use crate::ops::guarded::Guarded;
use crate::ops::{index, reply, token};

/// As much as a call that only came to write will sweep on its way.
pub const SOME_PAGES: usize = 8;

/// What a partition's `open` field holds while it takes no writes. Each hold is unique, so that whoever lifts one
/// lifts the one they saw.
pub fn new_hold() -> String {
    format!("hold:{}", token())
}

/// Ends the lease, and retires whatever was staged under it.
pub async fn abort(ctx: &Context, root: &mut Root) -> Result<bool> {
    let mut record = root.record.clone();
    record.retired.extend(record.lease.take().and_then(|lease| lease.staged));
    root.swap(ctx, record, Zset::Keep, None).await
}

/// Opens the board's partitions to writes, if it is the current board and no change is under way.
pub async fn reopen(ctx: &Context, board: &Board) -> Result<()> {
    let Origin::Stored { generation, epoch } = &board.origin else { return Ok(()) };
    // The holds are read before the root, so a change that begins in between has put others in their place.
    let hold = new_hold();
    let create = |p: &Partition| Guarded::even_when_full(p).run("HSETNX", &p.state, &[b"open", hold.as_bytes()]);
    Guarded::send(ctx, board.partitions.iter().map(create).collect()).await?;
    let read = |p: &Partition| Command::read(p.slot, "HGET").arg(&p.state).arg("open");
    let holds = ctx.all(board.partitions.iter().map(read).collect()).await?;

    let root = Root::load(ctx, &board.name).await?;
    if root.record.current.as_ref().is_none_or(|version| version.generation != *generation) {
        return unlink_states(ctx, &board.partitions).await;
    }
    if root.epoch() != Some(epoch) || root.record.lease.is_some() {
        return Ok(());
    }
    // Readers of the old generation must be turned away before the new one can differ from it.
    for retired in &root.record.retired {
        unlink_states(ctx, &retired.partitions(&board.name)).await?;
    }
    let epoch = epoch.as_bytes();
    let open = |(partition, hold): (&Partition, Value)| {
        let guarded = Guarded::even_when_full(partition).expect(b"open", &reply::optional(hold)?.unwrap_or_default());
        Ok(guarded.run("HSET", &partition.state, &[b"epoch", epoch, b"open", epoch]).into_command())
    };
    ctx.all(board.partitions.iter().zip(holds).map(open).collect::<Result<_>>()?).await.map(drop)
}

/// Removes all that a process which died in the middle of a change has left.
pub async fn tidy(ctx: &Context, name: &Name) -> Result<()> {
    let mut root = Root::load(ctx, name).await?;
    while root.record.lease.is_some() && root.live_lease().is_none() {
        abort(ctx, &mut root).await?;
    }
    sweep(ctx, &mut root, index::ALL_PAGES).await
}

/// Removes the keys of retired generations, then the root itself if it has nothing more to say.
pub async fn sweep(ctx: &Context, root: &mut Root, pages: usize) -> Result<()> {
    while let Some(generation) = root.record.retired.first().cloned() {
        let partitions = generation.partitions(&root.name);
        unlink_states(ctx, &partitions).await?;
        if !index::drop_rankings(ctx, &partitions, None, pages).await? {
            break;
        }
        ctx.all(partitions.iter().map(|partition| unlink_rest(partition, &generation)).collect()).await?;
        let mut record = root.record.clone();
        record.retired.remove(0);
        root.swap(ctx, record, Zset::Keep, None).await?;
    }
    Ok(())
}

pub async fn unlink_states(ctx: &Context, partitions: &[Partition]) -> Result<()> {
    ctx.all(partitions.iter().map(|p| Command::write(p.slot, "UNLINK").arg(&p.state)).collect()).await.map(drop)
}

fn unlink_rest(partition: &Partition, generation: &Generation) -> Command {
    Command::write(partition.slot, "UNLINK")
        .args(Part::ALL.map(|part| partition.key(part, &RankingId::total())))
        .args([partition.rankings(), partition.periods(), partition.requests()])
        // After a rebuild, a queued write may still come to ask whether it was applied. The key expires by itself.
        .args(generation.deleted.then(|| partition.replays()))
}
