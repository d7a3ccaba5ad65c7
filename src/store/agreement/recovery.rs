//! Brings the partitions in line with the root. Anyone may, at any time: it is how a change is finished, and how
//! a board mends after a process died in the middle of one.

use super::root::{Generation, Root, Zset};
use super::{listed_names, opening};
use crate::board::name::Name;
use crate::board::selector::RankingId;
use crate::command::Command;
use crate::error::{Code, Result};
use crate::exec::reply;
use crate::store::board::{Board, Origin};
use crate::store::context::Context;
use crate::store::guarded::Guarded;
use crate::store::jobs::steps;
use crate::store::jobs::steps::lost_writes;
use crate::store::keys::{Partition, RedisKey};
use crate::store::rankings::removal;
use crate::store::schema::{Part, Swept};
use crate::store::state;
use crate::store::token::token;

/// As much as a call that only came to write will sweep on its way.
pub const SOME_PAGES: usize = 8;

/// Ends the lease, and retires whatever was staged under it.
pub async fn abort(ctx: &Context, root: &mut Root) -> Result<bool> {
    let mut record = root.record.clone();
    record.retired.extend(record.lease.take().and_then(|lease| lease.staged));
    root.swap(ctx, record, Zset::Keep, None).await
}

/// Opens the board's partitions to writes, if it is the current board and no change is under way.
pub async fn reopen(ctx: &Context, board: &Board) -> Result<()> {
    let Origin::Stored { generation, epoch, .. } = &board.origin else { return Ok(()) };
    // The freeze marks are read before the root, so a change that begins in between has put others in their place.
    let mark = state::new_freeze_mark();
    let create =
        |p: &Partition| Guarded::new(p).even_when_full().run("HSETNX", &p.state, &[state::OPEN, mark.as_bytes()]);
    Guarded::send(ctx, board.partitions.iter().map(create).collect()).await?;
    let read = |p: &Partition| Command::read(p.slot, "HMGET").arg(&p.state).arg(state::OPEN).arg(state::EPOCH);
    let states = ctx.all(board.partitions.iter().map(read).collect()).await?;

    let root = Root::load(ctx, &board.name).await?;
    if root.record.current.as_ref().is_none_or(|version| version.generation != *generation) {
        let undo = |p: &Partition| Guarded::new(p).expect(state::OPEN, mark.as_bytes()).run("UNLINK", &p.state, &[]);
        return Guarded::try_each(ctx, board.partitions.iter().map(undo).collect()).await.map(drop);
    }
    if root.epoch() != Some(epoch) || root.record.lease.is_some() {
        return Ok(());
    }
    // Readers of the old generation must be turned away before the new one can differ from it.
    for retired in &root.record.retired {
        unlink_states(ctx, &board.name, retired).await?;
    }
    let (mut marks, mut is_new) = (Vec::new(), Vec::new());
    for state in states {
        let [mark, last_epoch] = reply::tuple(state)?;
        marks.push(reply::optional(mark)?);
        is_new.push(reply::optional(last_epoch)?.is_none());
    }
    let change = |shard: usize| {
        Some(Guarded::new(&board.partitions[shard]).even_when_full().expect(state::OPEN, marks[shard].as_ref()?))
    };
    let opened = steps::counting(ctx, async |steps| {
        if is_new.contains(&true) {
            // A deletion that was just ending may have taken the name off the list.
            listed_names::register(ctx, &board.name).await?;
            let next_page = async || {
                ctx.next_page();
                Ok(())
            };
            opening::inherit_bans(ctx, board, steps, |shard| change(shard).filter(|_| is_new[shard]), next_page)
                .await?;
        }
        let open = |(shard, partition): (usize, &Partition)| {
            let mut change = steps.require_earlier_steps(change(shard)?);
            if marks[shard].as_deref().is_some_and(state::may_have_log) {
                change = change.unlink(vec![partition.own(Part::CHANGED)]);
            }
            Some(change.run("HSET", &partition.state, &[state::EPOCH, epoch.as_bytes(), state::OPEN, epoch.as_bytes()]))
        };
        Guarded::send(ctx, board.partitions.iter().enumerate().filter_map(open).collect()).await
    });
    match opened.await {
        Ok(true) => Ok(()),
        Ok(false) => Err(lost_writes()),
        // Somebody else has opened or frozen a partition meanwhile.
        Err(error) if error.code == Code::Outdated => Ok(()),
        Err(error) => Err(error),
    }
}

/// Removes all that a process which died in the middle of a change has left.
pub async fn tidy(ctx: &Context, name: &Name) -> Result<()> {
    let mut root = Root::load(ctx, name).await?;
    while root.record.lease.is_some() && root.live_lease().is_none() {
        abort(ctx, &mut root).await?;
    }
    sweep(ctx, &mut root, removal::ALL_PAGES).await
}

/// Removes the keys of retired generations, then the root itself if it has nothing more to say.
pub async fn sweep(ctx: &Context, root: &mut Root, pages: usize) -> Result<()> {
    while let Some(generation) = root.record.retired.first().cloned() {
        match sweep_generation(ctx, root, &generation, pages).await {
            Ok(true) => {}
            Ok(false) => break,
            // A state is there that was not a moment ago, so the root may have changed too.
            Err(error) if error.code == Code::Outdated => *root = Root::load(ctx, &root.name).await?,
            Err(error) => return Err(error),
        }
    }
    Ok(())
}

/// False if `pages` were not enough.
async fn sweep_generation(ctx: &Context, root: &mut Root, generation: &Generation, pages: usize) -> Result<bool> {
    let partitions = generation.partitions(&root.name);
    unlink_states(ctx, &root.name, generation).await?;
    if !removal::drop_generation(ctx, &partitions, pages).await? {
        return Ok(false);
    }
    let unlink = |partition: &Partition| {
        let mut keys = unlisted_keys(partition);
        if generation.deleted {
            keys.extend(partition.keys_swept(Swept::WithItsBoard));
        }
        Guarded::new(partition).expect_no_state().unlink(keys)
    };
    Guarded::send(ctx, partitions.iter().map(unlink).collect()).await?;
    let mut record = root.record.clone();
    record.retired.retain(|retired| retired != generation);
    root.swap(ctx, record, Zset::Keep, None).await?;
    if has_keys(ctx, &partitions).await? {
        retire(ctx, root, generation).await?;
    }
    Ok(true)
}

/// The keys of a partition, its state aside, that its indexes do not lead to.
fn unlisted_keys(partition: &Partition) -> Vec<RedisKey> {
    partition.keys_of_ranking(&RankingId::total()).chain(partition.keys_swept(Swept::WithItsGeneration)).collect()
}

/// Whether anything is left, as it is if Redis has gone back to a moment during the sweep.
async fn has_keys(ctx: &Context, partitions: &[Partition]) -> Result<bool> {
    let exists = |p: &Partition| {
        Command::read(p.slot, "EXISTS").arg(&p.state).args(p.keys_swept(Swept::AsItEmpties)).args(unlisted_keys(p))
    };
    Ok(reply::sum(&ctx.all(partitions.iter().map(exists).collect()).await?)? > 0)
}

/// Lists a generation for sweeping, unless the root has a use for it.
pub async fn retire(ctx: &Context, root: &mut Root, generation: &Generation) -> Result<()> {
    while !root.record.names(&generation.id) {
        let mut record = root.record.clone();
        record.retired.push(generation.clone());
        root.swap(ctx, record, Zset::Keep, None).await?;
    }
    Ok(())
}

/// Unlinks a retired generation's states, which frees the rest of its keys to be swept.
///
/// Redis may have gone back to before the generation was retired. So the states are marked, the root is read again,
/// and only marked states go: a node that has the mark also has what came before it.
async fn unlink_states(ctx: &Context, name: &Name, generation: &Generation) -> Result<()> {
    let (partitions, mark) = (generation.partitions(name), format!("retired:{}", token()).into_bytes());
    let put_mark =
        |p: &Partition| Guarded::new(p).even_when_full().expect_state().run("HSET", &p.state, &[&mark, b"1"]);
    Guarded::try_each(ctx, partitions.iter().map(put_mark).collect()).await?;
    let record = Root::load(ctx, name).await?.record;
    if record.names(&generation.id) && !record.retired.contains(generation) {
        let remove_mark = |p: &Partition| Command::write(p.slot, "HDEL").arg(&p.state).arg(&mark);
        ctx.all(partitions.iter().map(remove_mark).collect()).await?;
        return Err(lost_writes());
    }
    let unlink = |p: &Partition| Guarded::new(p).expect(&mark, b"1").run("UNLINK", &p.state, &[]);
    Guarded::try_each(ctx, partitions.iter().map(unlink).collect()).await.map(drop)
}
