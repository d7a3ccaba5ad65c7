//! Builds the snapshots that are owed, and drops those that are not kept.
//!
//! It looks, does one task, and looks again until nothing is left. Each change depends on what it saw, so any number of
//! servers may do this at once, any may die, and whatever Redis loses is done again.

use std::sync::Arc;

use super::copy::{BuildOutcome, SnapshotBuilder};
use super::overview::{Overview, Release, Task, Urgency};
use super::snapshot_script::COPIED;
use super::stored_list::{Moment, Snapshot, SnapshotList};
use super::stored_snapshots::{end_schedule, if_list_is, paying_field, progress_field, store_list};
use crate::command::Command;
use crate::error::{Code, Error, Result, quote};
use crate::exec::reply;
use crate::features::snapshots::stored_list::SnapshotRequest;
use crate::features::snapshots::stored_snapshots::read_list;
use crate::store::agreement::replication;
use crate::store::board::Board;
use crate::store::context::Context;
use crate::store::guarded::Guarded;
use crate::store::jobs::steps;
use crate::store::keys::Partition;
use crate::store::rankings::index::RANKINGS_PER_PAGE;
use crate::store::rankings::removal;
use crate::store::schema::Part;
use crate::store::token::token;

/// Adds the snapshots that it completes to `built`. Returns the list as it last stood.
pub async fn catch_up(
    ctx: &Context,
    board: &Board,
    urgency: Urgency<'_>,
    built: &mut u64,
) -> Result<Arc<SnapshotList>> {
    board.check_is_stored()?;
    if board.seal.is_some() {
        return read_list(ctx, board).await;
    }
    board.check_clock_may_change_it(ctx)?;
    let copier = SnapshotBuilder { ctx, board, holder: token(), waits: urgency != Urgency::Background };
    // A writer whose clock is off may go on saving entries for ever, so tidying ends once it has caught up.
    let mut has_tidied = false;
    loop {
        let overview = Overview::read(ctx, board).await?;
        ctx.next_page();
        let task = overview.next_task(urgency)?.filter(|task| !(has_tidied && matches!(task, Task::ForgetSaved(_))));
        let Some(task) = task else {
            if overview.has_expired_periods() {
                removal::drop_expired(ctx, board, removal::ALL_PAGES).await?;
            }
            return Ok(overview.list);
        };
        match (Upkeep { ctx, copier: &copier, overview: &overview }).run(task).await? {
            Outcome::Built => (*built, has_tidied) = (*built + 1, false),
            Outcome::Tidied => has_tidied = true,
            Outcome::LookAgain => {}
            Outcome::LeftToAnother => return Ok(overview.list),
        }
        ctx.next_page();
    }
}

/// `catch_up` for any board, as a step of other work.
pub async fn finish_owed(ctx: &Context, board: &Board, urgency: Urgency<'_>) -> Result<Arc<SnapshotList>> {
    if board.definition.snapshots.is_none() || !board.is_stored() {
        return Ok(Arc::default());
    }
    let explain = |error: Error| match error.code {
        Code::QueryFailed if !error.retryable => {
            error.at(format!("a snapshot that board {} owes must be saved first", quote(&board.name)))
        }
        _ => error,
    };
    Box::pin(catch_up(ctx, board, urgency, &mut 0)).await.map_err(explain)
}

/// Takes what `Overview::untold` gives. False if a partition has changed since.
pub(super) async fn tell(ctx: &Context, seen: &Overview<'_>, untold: &[(usize, Vec<SnapshotRequest>)]) -> Result<bool> {
    let tell = |(shard, requests): &(usize, Vec<SnapshotRequest>)| {
        Ok(seen.shards[*shard].owed.request(seen.board.change(*shard)?.even_when_full(), requests))
    };
    Guarded::send(ctx, untold.iter().map(tell).collect::<Result<_>>()?).await
}

enum Outcome {
    Built,
    Tidied,
    LookAgain,
    LeftToAnother,
}

struct Upkeep<'a> {
    ctx: &'a Context,
    copier: &'a SnapshotBuilder<'a>,
    overview: &'a Overview<'a>,
}

impl Upkeep<'_> {
    async fn run(&self, task: Task) -> Result<Outcome> {
        match task {
            Task::Build(snapshot) => return self.build(snapshot).await,
            Task::Release(releases) => return self.release(&releases).await,
            Task::ForgetSaved(shards) => return self.forget_saved(&shards).await,
            Task::Tell(untold) => drop(tell(self.ctx, self.overview, &untold).await?),
            Task::EndAt(last) => {
                self.overview.board.change_each(self.ctx, |change, _| end_schedule(change, last.0)).await?;
            }
            Task::RemoveKeys(moment) => {
                removal::drop_period(self.ctx, self.overview.board, &moment.stored_period()).await?;
                let change = self.edit_list(|list| list.dropped.retain(|&other| other != moment))?;
                self.send(change.set_field(&paying_field(moment), None)).await?;
            }
            Task::Drop(moments) => {
                self.send(self.edit_list(|list| moments.iter().for_each(|&moment| list.drop_at(moment)))?).await?;
            }
            Task::Skip { first, through } => {
                // An earlier call may have begun to copy the first.
                let change = self.edit_list(|list| list.drop_at(first))?;
                self.send(self.overview.shards[0].owed.release(change, first, through)).await?;
            }
        }
        Ok(Outcome::LookAgain)
    }

    /// The first partition lists the snapshot and stops owing it in one step. The others follow at the next look.
    async fn build(&self, snapshot: Snapshot) -> Result<Outcome> {
        let (board, moment) = (self.overview.board, snapshot.moment);
        let mut ending = self.copy_everywhere(&snapshot).await?;
        if ending == BuildOutcome::Whole && replication::spans_nodes(self.ctx, &board.partitions) {
            self.await_replicas(&board.partitions).await?;
            // The wait also ends when a replica that lags has taken over.
            ending = self.copy_everywhere(&snapshot).await?;
        }
        match ending {
            BuildOutcome::Whole => {}
            BuildOutcome::LeftToAnother => return Ok(Outcome::LeftToAnother),
            // Either another server has finished it, and this change fails, or Redis has lost the request.
            BuildOutcome::NotOwed => {
                return self.send(self.edit_list(|list| list.drop_at(moment))?).await.map(|_| Outcome::LookAgain);
            }
        }
        let change = self.edit_list(|list| list.add_whole(snapshot))?;
        let change = self.overview.shards[0].owed.release(if_copied(change, moment), moment, moment);
        Ok(if self.send(change).await? { Outcome::Built } else { Outcome::LookAgain })
    }

    async fn copy_everywhere(&self, snapshot: &Snapshot) -> Result<BuildOutcome> {
        for shard in 0..self.overview.shards.len() {
            match self.copier.copy(snapshot, shard).await? {
                BuildOutcome::Whole => {}
                // A partition is past a scheduled moment only once it has its copy.
                BuildOutcome::NotOwed if snapshot.moment.is_scheduled() => {}
                other => return Ok(other),
            }
        }
        Ok(BuildOutcome::Whole)
    }

    async fn release(&self, releases: &[Release]) -> Result<Outcome> {
        let (board, mut changes) = (self.overview.board, Vec::new());
        for &Release { shard, moment, through } in releases {
            let mut change = board.change(shard)?.even_when_full();
            if let Some(snapshot) = self.overview.list.at(moment) {
                // Its copy is complete, unless its node has lost writes.
                if self.copier.copy(snapshot, shard).await? == BuildOutcome::LeftToAnother {
                    return Ok(Outcome::LeftToAnother);
                }
                change = if_copied(change, moment);
            }
            changes.push(self.overview.shards[shard].owed.release(change, moment, through));
        }
        // A first partition that went back would build the snapshot again, and find that the others no longer owe it.
        steps::counting(self.ctx, async |steps| {
            let step = |release: &Release| Ok(board.change(release.shard)?.even_when_full());
            let has_steps = steps.send(self.ctx, releases.iter().map(step).collect::<Result<_>>()?).await?;
            self.await_replicas(&board.partitions[..1]).await?;
            let is_as_seen = self.overview.shards[0].owed.expect_same(if_list_is(board, &self.overview.list)?);
            if has_steps && self.send(is_as_seen.even_when_full()).await? {
                let changes = changes.into_iter().map(|change| steps.require_earlier_steps(change));
                Guarded::send(self.ctx, changes.collect()).await?;
            }
            Ok(Outcome::LookAgain)
        })
        .await
    }

    async fn forget_saved(&self, shards: &[usize]) -> Result<Outcome> {
        let (board, limit) = (self.overview.board, (RANKINGS_PER_PAGE / shards.len()).max(8));
        let read = |&shard: &usize| {
            let partition = &board.partitions[shard];
            (shard, Command::read(partition.slot, "SRANDMEMBER").arg(partition.own(Part::SAVING)).arg(limit))
        };
        let (mut changes, mut has_more) = (Vec::new(), false);
        for (&shard, keys) in shards.iter().zip(board.read(self.ctx, shards.iter().map(read).collect()).await?) {
            let keys = reply::strings(keys)?;
            has_more |= keys.len() == limit;
            if !keys.is_empty() {
                let change = self.overview.shards[shard].owed.expect_unchanged(board.change(shard)?);
                let members: Vec<&[u8]> = keys.iter().map(Vec::as_slice).collect();
                changes.push(
                    change.run("SREM", &board.partitions[shard].own(Part::SAVING), &members).unlink(keys.clone()),
                );
            }
        }
        let is_done = Guarded::send(self.ctx, changes).await? && !has_more;
        Ok(if is_done { Outcome::Tidied } else { Outcome::LookAgain })
    }

    /// One node of a Cluster can go back alone, so the others must not act on what its replicas lack.
    async fn await_replicas(&self, partitions: &[Partition]) -> Result<()> {
        let board = self.overview.board;
        replication::await_if_apart(self.ctx, &board.name, &Vec::from_iter(partitions), &board.partitions).await
    }

    fn edit_list(&self, edit: impl FnOnce(&mut SnapshotList)) -> Result<Guarded> {
        let mut list = SnapshotList::clone(&self.overview.list);
        edit(&mut list);
        store_list(self.overview.board, &list).map(Guarded::even_when_full)
    }

    /// False if another server came first.
    async fn send(&self, change: Guarded) -> Result<bool> {
        Guarded::send(self.ctx, vec![change]).await
    }
}

fn if_copied(change: Guarded, moment: Moment) -> Guarded {
    change.expect(&progress_field(moment), COPIED)
}
