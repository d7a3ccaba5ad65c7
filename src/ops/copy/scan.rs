//! Reads everything that a board stores, a page at a time.

use std::collections::VecDeque;

use futures_util::future::try_join_all;

use super::{Item, Stored};
use crate::board::keys::Part;
use crate::board::selector::RankingId;
use crate::command::Command;
use crate::error::{Error, Result};
use crate::ops::board::Board;
use crate::ops::context::Context;
use crate::ops::index::{self, Status};
use crate::ops::moderation::BAN_FIELD;
use crate::ops::ranking::Ranking;
use crate::ops::read::window::{Anchor, Cut, Row, of_shard};
use crate::ops::walk::Walk;
use crate::ops::{reply, settle};

pub const PAGE: usize = 1024;

/// Pages through one shard of a ranking. It goes from worst to best, so that a player who improves meanwhile is
/// still ahead of it.
#[derive(Clone, Default)]
pub struct Entries {
    anchor: Option<Anchor>,
    pub finished: bool,
}

impl Entries {
    pub async fn next(&mut self, ctx: &Context, ranking: &Ranking<'_>, shard: usize) -> Result<Vec<Stored>> {
        ctx.next_page();
        let window = of_shard(ctx, ranking, shard, self.anchor.as_ref(), PAGE, None).await?;
        self.finished = window.first == 0;
        self.anchor =
            window.rows.first().map(|row| Anchor::Before(Cut { position: row.position.clone(), past: false }));
        window.rows.into_iter().rev().map(|row| stored(ranking.board, row)).collect()
    }
}

/// The ranked or the hidden entries of one shard of a ranking.
struct Source<'a> {
    ranking: Ranking<'a>,
    shard: usize,
    size: usize,
    cursor: Cursor<'a>,
}

enum Cursor<'a> {
    Ranked(Entries),
    Hidden(Pairs<'a>),
}

impl<'a> Source<'a> {
    /// Those of these rankings that hold something.
    async fn list(ctx: &Context, board: &'a Board, listed: Vec<(usize, RankingId)>) -> Result<VecDeque<Source<'a>>> {
        let (mut sources, mut reads) = (Vec::new(), Vec::new());
        for (shard, id) in listed {
            let ranking = Ranking::named(ctx, board, &id)?;
            let hidden = Cursor::Hidden(Pairs::new(board, shard, "HSCAN", ranking.key(shard, Part::Hidden)));
            let ranked = Cursor::Ranked(Entries::default());
            for (cursor, size_of, part) in [(ranked, "ZCARD", Part::Ranks), (hidden, "HLEN", Part::Hidden)] {
                reads.push((shard, ranking.read_command(shard, size_of, part)));
                sources.push(Source { ranking: ranking.clone(), shard, size: 0, cursor });
            }
        }
        for (source, size) in sources.iter_mut().zip(board.read(ctx, reads).await?) {
            source.size = reply::count(&size)? as usize;
        }
        Ok(sources.into_iter().filter(|source| source.size > 0).collect())
    }

    async fn next(&mut self, ctx: &Context) -> Result<(RankingId, Vec<Stored>)> {
        let page = match &mut self.cursor {
            Cursor::Ranked(entries) => entries.next(ctx, &self.ranking, self.shard).await?,
            Cursor::Hidden(pairs) => {
                with_data(ctx, &self.ranking, self.shard, pairs.next(ctx).await?.unwrap_or_default()).await?
            }
        };
        Ok((self.ranking.id.clone(), page))
    }

    fn is_finished(&self) -> bool {
        match &self.cursor {
            Cursor::Ranked(entries) => entries.finished,
            Cursor::Hidden(pairs) => pairs.cursor.is_none(),
        }
    }
}

fn stored(board: &Board, Row { position, data }: Row) -> Result<Stored> {
    let values = board.codec.decode(&position.key, &position.player)?;
    Ok(Stored { values, stamp: board.codec.stamp(&position.key), player: position.player, data })
}

/// How many entries `board` hands out, hidden ones included.
pub async fn size(ctx: &Context, board: &Board, mut between_pages: impl AsyncFnMut() -> Result<()>) -> Result<u64> {
    let (mut walk, mut total) = (Walk::kept(ctx, board), 0);
    while let Some(listed) = walk.next(ctx).await? {
        total += Source::list(ctx, board, listed).await?.iter().map(|source| source.size as u64).sum::<u64>();
        between_pages().await?;
    }
    Ok(total)
}

/// Hands out the bans first, since they decide which of the entries after them are hidden.
pub async fn board(ctx: &Context, board: &Board, sink: &mut impl AsyncFnMut(Item) -> Result<()>) -> Result<()> {
    for (shard, partition) in board.partitions.iter().enumerate() {
        let mut fields = Pairs::new(board, shard, "HSCAN", partition.state.clone());
        while let Some(page) = fields.next(ctx).await? {
            let banned = page.iter().filter_map(|(field, _)| field.strip_prefix(BAN_FIELD));
            sink(Item::Bans(banned.map(<[u8]>::to_vec).collect())).await?;
        }
    }
    let kept = index::oldest_kept(ctx, board);
    for (period, status) in index::periods(ctx, board, Status::Settled).await? {
        if status == Status::Open || kept.as_ref().is_some_and(|kept| period < *kept) {
            continue;
        }
        let mut marks = Pairs::new(board, 0, "HSCAN", board.partitions[0].settlement(&period));
        sink(Item::Period(period.clone(), status)).await?;
        while let Some(page) = marks.next(ctx).await? {
            for (scope, _) in page.into_iter().filter(|(_, mark)| mark == settle::DONE) {
                sink(Item::Paid(RankingId { period: period.clone(), scope: scope.into() })).await?;
            }
        }
    }
    entries(ctx, board, sink).await
}

/// Small rankings are read side by side, as many as fill a page.
async fn entries(ctx: &Context, board: &Board, sink: &mut impl AsyncFnMut(Item) -> Result<()>) -> Result<()> {
    let mut walk = Walk::kept(ctx, board);
    while let Some(listed) = walk.next(ctx).await? {
        let mut sources = Source::list(ctx, board, listed).await?;
        loop {
            let mut room = Some(PAGE);
            let fits = |source: &&Source| {
                room = room.and_then(|room| room.checked_sub(source.size.min(PAGE)));
                room.is_some()
            };
            let mut group: Vec<Source> = sources.drain(..sources.iter().take_while(fits).count()).collect();
            // Even with nothing in it, so that the sink can keep its lease.
            sink(Item::Entries(try_join_all(group.iter_mut().map(|source| source.next(ctx))).await?)).await?;
            group.into_iter().filter(|source| !source.is_finished()).for_each(|source| sources.push_front(source));
            if sources.is_empty() {
                break;
            }
        }
    }
    Ok(())
}

/// The request ids that are still remembered, each with the text of its expiry.
pub async fn requests(ctx: &Context, board: &Board, sink: &mut impl AsyncFnMut(Item) -> Result<()>) -> Result<()> {
    for (shard, partition) in board.partitions.iter().enumerate() {
        let mut requests = Pairs::new(board, shard, "ZSCAN", partition.requests());
        while let Some(page) = requests.next(ctx).await? {
            sink(Item::Requests(page)).await?;
        }
    }
    Ok(())
}

async fn with_data(ctx: &Context, ranking: &Ranking<'_>, shard: usize, hidden: Vec<Pair>) -> Result<Vec<Stored>> {
    let read = |(player, _): &Pair| (shard, ranking.read_command(shard, "HGET", Part::Data).arg(player));
    let data = ranking.board.read(ctx, hidden.iter().map(read).collect()).await?;
    let row = |((player, key), data)| -> Result<Stored, Error> {
        stored(ranking.board, Row { position: crate::codec::Position { key, player }, data: reply::optional(data)? })
    };
    hidden.into_iter().zip(data).map(row).collect()
}

pub type Pair = (Vec<u8>, Vec<u8>);

/// Pages through a hash or a ZSET.
struct Pairs<'a> {
    board: &'a Board,
    shard: usize,
    scan: &'static str,
    key: Vec<u8>,
    cursor: Option<Vec<u8>>,
}

impl<'a> Pairs<'a> {
    fn new(board: &'a Board, shard: usize, scan: &'static str, key: Vec<u8>) -> Pairs<'a> {
        Pairs { board, shard, scan, key, cursor: Some(b"0".into()) }
    }

    async fn next(&mut self, ctx: &Context) -> Result<Option<Vec<Pair>>> {
        let Some(cursor) = self.cursor.take() else { return Ok(None) };
        ctx.next_page();
        let command = Command::read(self.board.partitions[self.shard].slot, self.scan).arg(&self.key).arg(cursor);
        let [next, page] = reply::tuple(self.board.read_one(ctx, self.shard, command.arg("COUNT").arg(PAGE)).await?)?;
        self.cursor = Some(reply::bytes(next)?).filter(|next| next != b"0");
        reply::pairs(page).map(Some)
    }
}
