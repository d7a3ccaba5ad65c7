//! Each partition's index of its rankings and periods: their status, and dropping what it lists.

use std::collections::BTreeMap;

use super::board::Board;
use super::context::Context;
use super::guarded::Guarded;
use super::reply;
use crate::board::keys::{Part, Partition};
use crate::board::selector::RankingId;
use crate::command::Command;
use crate::error::Result;

pub const PAGE: usize = 256;
pub const ALL_PAGES: usize = usize::MAX;

/// A period's score in the index. It only ever rises.
#[derive(Clone, Copy, Debug, PartialEq, PartialOrd, serde::Serialize, serde::Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Status {
    Open,
    Closed,
    Settled,
}

pub fn list_rankings(partition: &Partition, from: &[u8], to: &[u8], limit: usize) -> Command {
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
        if pages == ALL_PAGES {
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
