//! Each partition's index of its rankings and periods: walking it, and dropping what it lists.

use std::collections::BTreeMap;

use super::board::{Board, Guarded};
use super::context::Context;
use super::reply;
use crate::board::keys::{Part, Partition};
use crate::board::selector::RankingId;
use crate::command::Command;
use crate::error::Result;

const PAGE: usize = 256;

/// A period's score in the index. It only ever rises.
#[derive(Clone, Copy, Debug, PartialEq, PartialOrd, serde::Serialize, serde::Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Status {
    Open,
    Closed,
    Settled,
}

/// Pages through the rankings that some partitions have held entries for, in order of period and scope.
pub struct Walk<'a> {
    board: &'a Board,
    /// Each unfinished shard, and the bound from which it goes on.
    cursors: Vec<(usize, Vec<u8>)>,
    end: Vec<u8>,
    total_is_due: bool,
}

impl<'a> Walk<'a> {
    pub fn all(board: &'a Board) -> Walk<'a> {
        Walk::shards(board, 0..board.partitions.len())
    }

    pub fn shards(board: &'a Board, shards: impl IntoIterator<Item = usize>) -> Walk<'a> {
        let cursors = shards.into_iter().map(|shard| (shard, b"-".to_vec())).collect();
        Walk { board, cursors, end: b"+".into(), total_is_due: board.definition.calendar.is_none() }
    }

    /// Leaves out the periods before this one.
    pub fn starting_at(mut self, period: Option<&str>) -> Walk<'a> {
        for (_, cursor) in &mut self.cursors {
            *cursor = period.map_or(b"-".into(), |period| format!("[{period}:").into());
        }
        self
    }

    pub fn period(board: &'a Board, period: &str) -> Walk<'a> {
        Walk { end: format!("({period};").into(), ..Walk::all(board).starting_at(Some(period)) }
    }

    /// Moves the shards that are within this period on to the next.
    pub fn skip_period(&mut self, period: &str) {
        let within = format!("({period}:");
        for (_, cursor) in self.cursors.iter_mut().filter(|(_, cursor)| cursor.starts_with(within.as_bytes())) {
            *cursor = format!("[{period};").into();
        }
    }

    /// Some rankings, each with the shard that lists it. A ranking comes once for each such shard.
    pub async fn next(&mut self, ctx: &Context) -> Result<Option<Vec<(usize, RankingId)>>> {
        if self.cursors.is_empty() {
            return Ok(None);
        }
        let limit = (PAGE / self.cursors.len()).max(8);
        let read = |(shard, cursor): &(usize, Vec<u8>)| {
            (*shard, list_rankings(&self.board.partitions[*shard], cursor, &self.end, limit))
        };
        let replies = self.board.read(ctx, self.cursors.iter().map(read).collect()).await?;
        ctx.next_page();
        let mut page = Vec::new();
        for ((shard, _), listed) in std::mem::take(&mut self.cursors).into_iter().zip(replies) {
            let listed = reply::strings(listed)?;
            page.extend(self.total_is_due.then(|| (shard, RankingId::total())));
            for member in &listed {
                page.push((shard, RankingId::from_bytes(member)?));
            }
            self.cursors.extend(listed.get(limit - 1).map(|last| (shard, [b"(", &last[..]].concat())));
        }
        self.total_is_due = false;
        Ok(Some(page))
    }

    /// The next page, less the rankings in which none of these `parts` holds anything.
    pub async fn next_holding(&mut self, ctx: &Context, parts: &[Part]) -> Result<Option<Vec<(usize, RankingId)>>> {
        let Some(page) = self.next(ctx).await? else { return Ok(None) };
        let exists = |(shard, id): &(usize, RankingId)| {
            let partition = &self.board.partitions[*shard];
            (*shard, Command::read(partition.slot, "EXISTS").args(parts.iter().map(|&part| partition.key(part, id))))
        };
        let found = self.board.read(ctx, page.iter().map(exists).collect()).await?;
        Ok(Some(page.into_iter().zip(found).filter(|(_, n)| *n != redis::Value::Int(0)).map(|(one, _)| one).collect()))
    }
}

fn list_rankings(partition: &Partition, from: &[u8], to: &[u8], limit: usize) -> Command {
    let command = Command::read(partition.slot, "ZRANGEBYLEX").arg(partition.rankings());
    command.arg(from).arg(to).arg("LIMIT").arg(0).arg(limit)
}

/// The id before which `keep` has let every period go.
pub fn oldest_kept(ctx: &Context, board: &Board) -> Option<String> {
    board.definition.calendar.as_ref()?.oldest_kept(ctx.memory.clock.now_s())
}

/// The periods that some partition lists with at most this status, oldest first, each with the highest such status.
pub async fn periods(ctx: &Context, board: &Board, at_most: Status) -> Result<BTreeMap<String, Status>> {
    let read = |partition: &Partition| {
        Command::read(partition.slot, "ZRANGEBYSCORE")
            .arg(partition.periods())
            .arg(0)
            .arg(at_most as u8)
            .arg("WITHSCORES")
    };
    let mut periods = BTreeMap::new();
    for listed in board.read_each(ctx, read).await? {
        for (id, score) in reply::pairs(listed)? {
            let status = match &score[..] {
                b"0" => Status::Open,
                b"1" => Status::Closed,
                _ => Status::Settled,
            };
            let highest = periods.entry(reply::parse(&id)?).or_insert(status);
            *highest = if status > *highest { status } else { *highest };
        }
    }
    Ok(periods)
}

/// The field of a partition's state that turns writes to this period away.
pub fn closed_field(period: &str) -> Vec<u8> {
    [b"closed:", period.as_bytes()].concat()
}

/// Closes a period, or records it as settled, in every partition.
pub async fn mark(ctx: &Context, board: &Board, period: &str, status: Status) -> Result<()> {
    let (closed, score) = (closed_field(period), (status as u8).to_string());
    let mark = |change: Guarded, partition: &Partition| {
        let change = change.run("HSET", &partition.state, &[&closed, b"1"]);
        let change = change.run("ZADD", &partition.periods(), &[b"GT", score.as_bytes(), period.as_bytes()]);
        if status == Status::Settled { change.run("UNLINK", &partition.settlement(period), &[]) } else { change }
    };
    board.change_each(ctx, mark).await
}

/// Drops up to `pages` pages of the rankings of periods before `kept`, or of all periods. True when none is left.
/// The index shrinks as it goes, so anyone can carry on.
pub async fn drop_rankings(ctx: &Context, partitions: &[Partition], kept: Option<&str>, pages: usize) -> Result<bool> {
    let end = kept.map_or("+".into(), |period| format!("({period}"));
    let limit = (PAGE / partitions.len()).max(8);
    for _ in 0..pages {
        let listed =
            ctx.all(partitions.iter().map(|p| list_rankings(p, b"-", end.as_bytes(), limit)).collect()).await?;
        let (mut unlinks, mut delists, mut more) = (Vec::new(), Vec::new(), false);
        for (partition, members) in partitions.iter().zip(listed) {
            let members = reply::strings(members)?;
            more |= members.len() == limit;
            if !members.is_empty() {
                // A damaged member has no keys, and must not make its board impossible to delete.
                let ids = members.iter().map(|member| RankingId::from_bytes(member).unwrap_or_default());
                let keys = ids.flat_map(|id| Part::ALL.map(|part| partition.key(part, &id)));
                unlinks.push(Command::write(partition.slot, "UNLINK").args(keys));
                delists.push(Command::write(partition.slot, "ZREM").arg(partition.rankings()).args(members));
            }
        }
        ctx.all(unlinks).await?;
        ctx.all(delists).await?;
        if !more {
            return drop_periods(ctx, partitions, kept).await.map(|()| true);
        }
        if pages == usize::MAX {
            ctx.next_page();
        }
    }
    Ok(false)
}

async fn drop_periods(ctx: &Context, partitions: &[Partition], kept: Option<&str>) -> Result<()> {
    let list = |partition: &Partition| Command::read(partition.slot, "ZRANGE").arg(partition.periods()).arg(0).arg(-1);
    let mut commands = Vec::new();
    for (partition, listed) in partitions.iter().zip(ctx.all(partitions.iter().map(list).collect()).await?) {
        let listed = reply::strings(listed)?;
        let gone =
            listed.iter().map(|id| String::from_utf8_lossy(id)).filter(|id| kept.is_none_or(|kept| &**id < kept));
        let gone: Vec<_> = gone.collect();
        if !gone.is_empty() {
            let write = |name| Command::write(partition.slot, name);
            commands.push(write("UNLINK").args(gone.iter().map(|id| partition.settlement(id))));
            commands.push(write("HDEL").arg(&partition.state).args(gone.iter().map(|id| closed_field(id))));
            commands.push(write("ZREM").arg(partition.periods()).args(gone.iter().map(|id| id.as_bytes())));
        }
    }
    ctx.all(commands).await.map(drop)
}
