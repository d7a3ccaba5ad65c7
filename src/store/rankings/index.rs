//! Each partition's index of its rankings and periods: what it lists, and their status.

use std::collections::BTreeMap;

use redis::Value;

use crate::command::Command;
use crate::error::Result;
use crate::exec::reply;
use crate::store::board::Board;
use crate::store::context::Context;
use crate::store::guarded::Guarded;
use crate::store::keys::Partition;
use crate::store::schema::Part;
use crate::store::state::{PAYING, closed_field};

pub const RANKINGS_PER_PAGE: usize = 256;
/// Over all shards, so that it bounds the memory.
const PERIODS_PER_READ: usize = 16_384;
/// Fewer, since a change names every key that each period may have.
const PERIODS_PER_CHANGE: usize = 8_192;

/// A period's score in the index. It only ever rises.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, serde::Serialize, serde::Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Status {
    Open,
    Closed,
    Settled,
}

impl Status {
    pub fn from_score(score: &[u8]) -> Status {
        match score {
            b"0" => Status::Open,
            b"1" => Status::Closed,
            _ => Status::Settled,
        }
    }
}

/// How many periods one round may handle in every shard.
pub fn periods_per_round(shards: usize) -> usize {
    (PERIODS_PER_CHANGE / shards).min(RANKINGS_PER_PAGE)
}

pub fn list_rankings(partition: &Partition, from: &[u8], to: &[u8], limit: usize) -> Command {
    let command = Command::read(partition.slot, "ZRANGEBYLEX").arg(partition.own(Part::RANKINGS));
    command.arg(from).arg(to).arg("LIMIT").arg(0).arg(limit)
}

/// The id before which `keep` has let every period go.
pub fn oldest_kept(ctx: &Context, board: &Board) -> Option<String> {
    board.definition.calendar.as_ref()?.oldest_kept(ctx.expiry_time_ms(&board.name).div_euclid(1000))
}

/// The periods that some partition lists with at most this status, oldest first, each with the highest such status.
pub async fn periods(ctx: &Context, board: &Board, at_most: Status) -> Result<BTreeMap<String, Status>> {
    let read = |shard: usize| {
        let partition = &board.partitions[shard];
        let command = Command::read(partition.slot, "ZRANGEBYSCORE").arg(partition.own(Part::PERIODS));
        command.arg(0).arg(at_most as u8).arg("WITHSCORES")
    };
    let mut periods = BTreeMap::new();
    let mut note = |listed: Value| -> Result<usize> {
        let listed = reply::pairs(listed)?;
        for (id, score) in &listed {
            let status = Status::from_score(score);
            let highest = periods.entry(reply::parse(id)?).or_insert(status);
            *highest = status.max(*highest);
        }
        Ok(listed.len())
    };
    // Most boards have few, which one round reads. Shards that have more are read again, some at a time.
    let few = PERIODS_PER_READ / board.partitions.len();
    let first_reads = (0..board.partitions.len()).map(|shard| (shard, read(shard).arg("LIMIT").arg(0).arg(few)));
    let mut with_more = Vec::new();
    for (shard, listed) in board.read(ctx, first_reads.collect()).await?.into_iter().enumerate() {
        if note(listed)? == few {
            with_more.push(shard);
        }
    }
    for shards in with_more.chunks(16) {
        ctx.next_page();
        for listed in board.read(ctx, shards.iter().map(|&shard| (shard, read(shard))).collect()).await? {
            note(listed)?;
        }
    }
    Ok(periods)
}

/// Its reply is a list of one at most.
pub fn read_first_open_period(partition: &Partition) -> Command {
    let command = Command::read(partition.slot, "ZRANGEBYSCORE").arg(partition.own(Part::PERIODS));
    command.arg(0).arg(Status::Open as u8).arg("LIMIT").arg(0).arg(1)
}

/// All that one shard lists, with its snapshots.
pub async fn periods_of_shard(ctx: &Context, board: &Board, shard: usize) -> Result<Vec<String>> {
    let partition = &board.partitions[shard];
    let list = Command::read(partition.slot, "ZRANGE").arg(partition.own(Part::PERIODS)).arg(0).arg(-1);
    reply::strings(board.read_one(ctx, shard, list).await?)?.iter().map(|id| reply::parse(id)).collect()
}

/// Lets a key of the period go with it: the index leads a sweep there, and with `ttl_ms` Redis expires it.
pub fn keep_with_period(
    change: Guarded,
    partition: &Partition,
    key: &[u8],
    period: &str,
    ttl_ms: Option<i64>,
) -> Guarded {
    change.run("ZADD", &partition.own(Part::PERIODS), &[b"NX", b"0", period.as_bytes()]).expire(key, ttl_ms)
}

/// Closes a period, or records it as settled, in every partition.
pub async fn mark(ctx: &Context, board: &Board, period: &str, status: Status) -> Result<()> {
    Guarded::send(ctx, marks(board, &[(period.to_owned(), status)])?).await.map(drop)
}

/// Closes a period to corrections as well.
pub async fn mark_paying(ctx: &Context, board: &Board, period: &str) -> Result<()> {
    Guarded::send(ctx, paying_marks(board, period)?).await.map(drop)
}

/// A change for each partition.
pub fn paying_marks(board: &Board, period: &str) -> Result<Vec<Guarded>> {
    let closings = marks(board, &[(period.to_owned(), Status::Closed)])?.into_iter();
    Ok(closings.map(|closing| closing.set_field(&closed_field(period), Some(PAYING.into()))).collect())
}

/// A change for each partition.
pub fn marks(board: &Board, periods: &[(String, Status)]) -> Result<Vec<Guarded>> {
    let mark = |(shard, partition): (usize, &Partition)| {
        let mut change = board.change(shard)?;
        for (period, status) in periods {
            let score = (*status as u8).to_string();
            let set = if *status == Status::Settled { "HSET" } else { "HSETNX" };
            change = change.run(set, &partition.state, &[&closed_field(period), b"1"]);
            change = change.run("ZADD", &partition.own(Part::PERIODS), &[b"GT", score.as_bytes(), period.as_bytes()]);
            if *status == Status::Settled && shard == 0 {
                change = change.unlink(vec![partition.of_period(Part::SETTLEMENT, period)]);
            }
        }
        Ok(change)
    };
    board.partitions.iter().enumerate().map(mark).collect()
}
