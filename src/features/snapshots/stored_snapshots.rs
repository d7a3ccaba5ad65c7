//! What a partition's state says about snapshots: which it still owes, and in the first partition the list.

use std::pin::pin;
use std::sync::Arc;

use futures_util::future::{Either, join, select, try_join_all};
use redis::Value;

use super::stored_list::{Moment, SnapshotList};
use crate::board::calendar::{LATEST_TIME_S, TOTAL};
use crate::command::Command;
use crate::error::{Error, Result};
use crate::exec::reply;
use crate::features::snapshots::stored_list::{Snapshot, SnapshotRequest};
use crate::store::agreement::replication::spans_nodes;
use crate::store::board::Board;
use crate::store::context::Context;
use crate::store::guarded::Guarded;
use crate::store::keys::Partition;
use crate::store::state::closed_field;
use crate::store::token::token;

/// `saved.lua` and `copy_snapshot.lua` have the same names.
const REACHED: &[u8] = b"snapshots:reached";
const DONE: &[u8] = b"snapshots:done";
const REQUESTED: &[u8] = b"snapshots:requested";
const ENDS: &[u8] = b"snapshots:ends";
const LIST: &[u8] = b"snapshots";
const VERSION: &[u8] = b"snapshots:version";

/// Where the schedule of a board that is closed for good goes on.
pub const NEVER_AGAIN_MS: i64 = LATEST_TIME_S * 1000;

/// Makes the first scheduled moment from this millisecond on the last, unless an earlier one is.
pub fn end_schedule(change: Guarded, time_ms: i64) -> Guarded {
    let state = change.state().clone();
    change.run("HSETNX", &state, &[ENDS, time_ms.to_string().as_bytes()])
}

/// The field in which the copy of one snapshot keeps its place.
pub fn progress_field(moment: Moment) -> Vec<u8> {
    format!("snapshots:copy:{}", moment.0).into()
}

/// The field of the first partition that vouches for a snapshot while it is being paid.
pub fn paying_field(moment: Moment) -> Vec<u8> {
    format!("snapshots:paying:{}", moment.0).into()
}

/// The snapshots that one partition owes, and so saves its entries for.
#[derive(Clone, Default)]
pub struct Owed {
    /// The latest moment that a write or a copy has found to be past. The partition's clock never goes back over it.
    pub reached: Option<Moment>,
    /// Every scheduled moment up to this one is dealt with.
    pub done: Option<Moment>,
    /// What `take_snapshot` has asked for, earliest first.
    pub requested: Vec<SnapshotRequest>,
    /// The board never resets, and is closed.
    pub is_closed: bool,
    /// When that was. A copy of the board, and one that was closed in format 2, lack it until their upkeep.
    pub closed_ms: Option<i64>,
}

impl Owed {
    pub fn read_command(partition: &Partition) -> Command {
        Command::read(partition.slot, "HMGET").arg(&partition.state).args([
            REACHED,
            DONE,
            REQUESTED,
            &closed_field(TOTAL),
            ENDS,
        ])
    }

    pub fn parse([reached, done, requested, closed, ends]: [Value; 5]) -> Result<Owed> {
        let moment = |digits: &[u8]| reply::parse(digits).map(Moment);
        let optional = |value| reply::optional(value)?.map(|digits| moment(&digits)).transpose();
        let requested = reply::optional(requested)?.unwrap_or_default();
        let requested =
            requested.split(|&byte| byte == b' ').filter(|text| !text.is_empty()).map(SnapshotRequest::parse);
        Ok(Owed {
            reached: optional(reached)?,
            done: optional(done)?,
            requested: requested.collect::<Result<_>>()?,
            is_closed: closed != Value::Nil,
            closed_ms: optional(ends)?.map(|moment| moment.0),
        })
    }

    /// The earliest scheduled moment that is not dealt with. It may be still to come.
    pub fn next_scheduled(&self, board: &Board) -> Option<Moment> {
        let after = self.dealt_with_ms(board);
        if self.ends_ms(board).is_some_and(|ends_ms| after >= ends_ms) {
            return None;
        }
        Some(Moment(board.definition.snapshots.as_ref()?.moments_around(after)?.1))
    }

    /// The first scheduled moment from this one on is the last.
    pub fn ends_ms(&self, board: &Board) -> Option<i64> {
        board.definition.closes_at.map(|closes_at| closes_at * 1000).into_iter().chain(self.closed_ms).min()
    }

    /// After which millisecond a copy of the board goes on with the schedule. `None` if that has ended with `closes_at`,
    /// which may yet be moved: the nights in between are then not paid.
    pub fn carried_since_ms(&self, board: &Board) -> Option<i64> {
        match self.next_scheduled(board) {
            Some(_) => Some(self.dealt_with_ms(board)),
            None => (self.is_closed && board.definition.schedule().is_some()).then_some(NEVER_AGAIN_MS),
        }
    }

    fn dealt_with_ms(&self, board: &Board) -> i64 {
        board.snapshots_since_ms.max(self.done.unwrap_or_default().0)
    }

    /// Whether some snapshot may need the entries that were saved.
    pub fn needs_saved_entries(&self, board: &Board) -> bool {
        self.requested.iter().any(|request| !request.is_booked() || Some(request.cut) <= self.reached)
            || self.next_scheduled(board).is_some_and(|next| Some(next) <= self.reached)
    }

    /// Makes the change depend on the same snapshots being owed.
    pub fn expect_same(&self, change: Guarded) -> Guarded {
        change.expect_as_read(DONE, self.done.map(digits)).expect_as_read(REQUESTED, self.requested_text())
    }

    /// The same, and on no further moment having been reached.
    pub fn expect_unchanged(&self, change: Guarded) -> Guarded {
        self.expect_same(change).expect_as_read(REACHED, self.reached.map(digits))
    }

    pub fn request(&self, change: Guarded, requests: &[SnapshotRequest]) -> Guarded {
        let mut requested = [&self.requested, requests].concat();
        requested.sort_unstable();
        Owed { requested, ..self.clone() }.store(self.expect_unchanged(change))
    }

    /// Stops owing this snapshot. For a scheduled one, also those that follow up to `through`.
    pub fn release(&self, change: Guarded, moment: Moment, through: Moment) -> Guarded {
        let mut left = self.clone();
        left.requested.retain(|request| request.moment != moment);
        if moment.is_scheduled() {
            left.done = Some(through);
        }
        left.store(self.expect_same(change)).set_field(&progress_field(moment), None)
    }

    fn store(&self, change: Guarded) -> Guarded {
        change.set_field(DONE, self.done.map(digits)).set_field(REQUESTED, self.requested_text())
    }

    fn requested_text(&self) -> Option<Vec<u8>> {
        let texts: Vec<String> = self.requested.iter().map(|request| request.to_text()).collect();
        (!texts.is_empty()).then(|| texts.join(" ").into())
    }
}

fn digits(moment: Moment) -> Vec<u8> {
    moment.0.to_string().into()
}

pub async fn read_owed(ctx: &Context, board: &Board) -> Result<Vec<Owed>> {
    let states = board.read_each(ctx, Owed::read_command).await?;
    states.into_iter().map(|state| Owed::parse(reply::tuple(state)?)).collect()
}

/// `Owed::read_command` with the list, so that both are of one instant.
pub fn read_first_partition(board: &Board) -> Command {
    Owed::read_command(&board.partitions[0]).args([VERSION, LIST])
}

/// The process remembers the list.
pub fn parse_first_partition(board: &Board, state: Value) -> Result<(Owed, Arc<SnapshotList>)> {
    let [reached, done, requested, closed, ends, version, text] = reply::tuple(state)?;
    let (version, mut list) = (reply::optional(version)?, board.snapshots.load_full());
    if list.version != version {
        let stored = reply::optional(text)?.map(|text| serde_json::from_slice(&text)).transpose();
        let stored =
            stored.map_err(|cause| Error::damaged(format!("the list of snapshots cannot be read ({cause})")))?;
        list = Arc::new(SnapshotList { version, ..stored.unwrap_or_default() });
        board.snapshots.store(list.clone());
    }
    Ok((Owed::parse([reached, done, requested, closed, ends])?, list))
}

/// It is empty, with no round trip, on a board that has no snapshots.
pub async fn read_list(ctx: &Context, board: &Board) -> Result<Arc<SnapshotList>> {
    Ok(read_owed_and_list(ctx, board).await?.1)
}

/// The same, with what the first partition owed at that instant.
pub async fn read_owed_and_list(ctx: &Context, board: &Board) -> Result<(Owed, Arc<SnapshotList>)> {
    if board.definition.snapshots.is_none() {
        return Ok(Default::default());
    }
    parse_first_partition(board, board.read_one(ctx, 0, read_first_partition(board)).await?)
}

/// Starts a change that happens only if the list has not changed since this one was read.
pub fn if_list_is(board: &Board, list: &SnapshotList) -> Result<Guarded> {
    Ok(board.change(0)?.expect_as_read(VERSION, list.version.clone()))
}

pub fn store_list(board: &Board, list: &SnapshotList) -> Result<Guarded> {
    let change = if_list_is(board, list)?;
    Ok(change
        .set_field(VERSION, Some(token().into()))
        .set_field(LIST, Some(serde_json::json!(list).to_string().into())))
}

/// For a generation that nobody uses yet. Each partition comes to owe what is booked.
pub fn restore_list(board: &Board, list: &SnapshotList) -> Result<Vec<Guarded>> {
    let requests: Vec<SnapshotRequest> = list.booked().map(Snapshot::request).collect();
    let change = |shard| if shard == 0 { store_list(board, list) } else { board.change(shard) };
    (0..board.partitions.len()).map(|shard| Ok(Owed::default().request(change(shard)?, &requests))).collect()
}

/// Runs a read that goes by the remembered list, until that was the stored one at the read's end.
pub async fn with_current_list<T>(ctx: &Context, board: &Board, mut read: impl AsyncFnMut() -> Result<T>) -> Result<T> {
    if ctx.is_on_replicas() {
        return Box::pin(with_remembered_list(ctx, board, read)).await;
    }
    let boards = board.source_boards();
    loop {
        let remembered: Vec<_> = boards.iter().map(|board| board.snapshots.load().version.clone()).collect();
        let (outcome, versions) = then_read_versions(ctx, board, read()).await;
        if versions? == remembered {
            return outcome;
        }
        try_join_all(boards.iter().map(|board| read_list(ctx, board))).await?;
    }
}

/// The same on a replica, whose own list may be older. It must have the remembered one from start to end.
pub async fn with_remembered_list<T>(ctx: &Context, board: &Board, read: impl AsyncFnOnce() -> Result<T>) -> Result<T> {
    // The list vouches only for the shards that one node has.
    if board.joined.is_some() || spans_nodes(ctx, &board.partitions) {
        return Err(Error::outdated());
    }
    let remembered = [board.snapshots.load().version.clone()];
    let (before, (outcome, after)) = join(read_versions(ctx, board), then_read_versions(ctx, board, read())).await;
    if before? == remembered && after? == remembered { outcome } else { Err(Error::outdated()) }
}

/// That of the board's list, or of each source's.
async fn read_versions(ctx: &Context, board: &Board) -> Result<Vec<Option<Vec<u8>>>> {
    let read = async |board: &Board| {
        let partition = &board.partitions[0];
        let read = Command::read(partition.slot, "HGET").arg(&partition.state).arg(VERSION);
        reply::optional(board.read_one(ctx, 0, read).await?)
    };
    try_join_all(board.source_boards().into_iter().map(read)).await
}

async fn then_read_versions<T>(
    ctx: &Context,
    board: &Board,
    read: impl Future<Output = T>,
) -> (T, Result<Vec<Option<Vec<u8>>>>) {
    if board.is_sharded() {
        return (read.await, read_versions(ctx, board).await);
    }
    // The version follows a read of one round in the same pipeline.
    match select(pin!(read), pin!(read_versions(ctx, board))).await {
        Either::Left((outcome, version)) => (outcome, version.await),
        Either::Right((_, outcome)) => (outcome.await, read_versions(ctx, board).await),
    }
}
