//! Writes what a scan or a backup hands out into a generation that nobody else uses yet.

use std::collections::BTreeMap;

use super::scan::Pair;
use super::{Item, Stored};
use crate::board::selector::RankingId;
use crate::command::Command;
use crate::error::{Error, Result};
use crate::ops::board::Board;
use crate::ops::context::Context;
use crate::ops::guarded::Guarded;
use crate::ops::ranking::Ranking;
use crate::ops::write::chunk::{self, Mode, Row};
use crate::ops::write::plan::player_of_request;
use crate::ops::{index, moderation, settle};

/// `tie_stamp` goes to the entries that have none. Since they share it, their ids go on deciding among them.
pub async fn load(ctx: &Context, board: &Board, item: Item, tie_stamp: u64) -> Result<()> {
    match item {
        Item::Bans(players) => {
            let flags = players.iter().map(|player| moderation::flag(board, player)).collect::<Result<_>>()?;
            Guarded::send(ctx, flags).await.map(drop)
        }
        Item::Period(period, status) => index::mark(ctx, board, &period, status).await,
        Item::Paid(id) => paid(ctx, board, &id).await,
        Item::Requests(page) => requests(ctx, board, page).await,
        Item::Entries(pages) => {
            let mut commands = Vec::new();
            for (id, page) in pages.iter().filter(|(_, page)| !page.is_empty()) {
                commands.extend(entries(ctx, &Ranking::named(ctx, board, id)?, page, tie_stamp)?);
            }
            ctx.all(commands).await?.into_iter().try_for_each(|applied| chunk::applied(applied).map(drop))
        }
    }
}

async fn paid(ctx: &Context, board: &Board, id: &RankingId) -> Result<()> {
    let key = board.partitions[0].settlement(&id.period);
    let mut change = board.change(0)?.run("HSET", &key, &[&id.scope, settle::DONE]);
    if let Some(ttl_ms) = Ranking::named(ctx, board, id)?.ttl_ms {
        change = change.run("PEXPIRE", &key, &[ttl_ms.to_string().as_bytes()]);
    }
    Guarded::send(ctx, vec![change]).await.map(drop)
}

async fn requests(ctx: &Context, board: &Board, page: Vec<Pair>) -> Result<()> {
    let mut by_shard: BTreeMap<usize, Vec<&[u8]>> = BTreeMap::new();
    for (member, expiry) in &page {
        let player = player_of_request(member).ok_or_else(|| Error::damaged("a stored request id names no player"))?;
        by_shard.entry(board.shard_of(player)).or_default().extend([&expiry[..], member]);
    }
    let ttl_s = board.definition.request_ttl_s.to_string();
    let change = |(shard, words): (usize, Vec<&[u8]>)| {
        let key = board.partitions[shard].requests();
        Ok(board.change(shard)?.run("ZADD", &key, &words).run("EXPIRE", &key, &[ttl_s.as_bytes()]))
    };
    Guarded::send(ctx, by_shard.into_iter().map(change).collect::<Result<_>>()?).await.map(drop)
}

fn entries(ctx: &Context, ranking: &Ranking, page: &[Stored], tie_stamp: u64) -> Result<Vec<Command>> {
    let board = ranking.board;
    let mut by_shard: BTreeMap<usize, Vec<Row>> = BTreeMap::new();
    for entry in page.iter().filter(|_| !ranking.is_expired()) {
        let row = Row {
            stamp: if board.codec.stamp_sign == 0 { 0 } else { entry.stamp.unwrap_or(tie_stamp) },
            data: entry.data.as_deref().unwrap_or_default(),
            ..Row::new(&entry.player, board.codec.encode(&entry.values))
        };
        by_shard.entry(board.shard_of(&entry.player)).or_default().push(row);
    }
    let mut commands = Vec::new();
    for (&shard, rows) in &by_shard {
        for rows in rows.chunks(chunk::ROWS) {
            commands.push(chunk::command(ctx, ranking, shard, &rows.iter().collect::<Vec<_>>(), Mode::Restore, None)?);
        }
    }
    Ok(commands)
}
