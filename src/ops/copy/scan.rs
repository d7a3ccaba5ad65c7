//! Reads everything that a board stores, a page at a time.

use super::{Item, Stored};
use crate::board::keys::Part;
use crate::board::selector::RankingId;
use crate::command::Command;
use crate::error::{Error, Result};
use crate::ops::board::Board;
use crate::ops::context::Context;
use crate::ops::index::{self, Status, Walk};
use crate::ops::moderation::BAN_FIELD;
use crate::ops::ranking::Ranking;
use crate::ops::read::window::{Anchor, Cut, Row, of_shard};
use crate::ops::{reply, settle};

pub const PAGE: usize = 1024;

/// Pages through one shard of a ranking. It goes from worst to best, so that a player who improves meanwhile is
/// still ahead of it.
pub struct Entries<'a> {
    ranking: &'a Ranking<'a>,
    shard: usize,
    anchor: Option<Anchor>,
    finished: bool,
}

impl<'a> Entries<'a> {
    pub fn new(ranking: &'a Ranking<'a>, shard: usize) -> Entries<'a> {
        Entries { ranking, shard, anchor: None, finished: false }
    }

    pub async fn next(&mut self, ctx: &Context) -> Result<Option<Vec<Stored>>> {
        if self.finished {
            return Ok(None);
        }
        ctx.next_page();
        let window = of_shard(ctx, self.ranking, self.shard, self.anchor.as_ref(), PAGE, None).await?;
        self.finished = window.first == 0;
        self.anchor =
            window.rows.first().map(|row| Anchor::Before(Cut { position: row.position.clone(), past: false }));
        window.rows.into_iter().rev().map(|row| stored(self.ranking.board, row)).collect::<Result<_>>().map(Some)
    }
}

fn stored(board: &Board, Row { position, data }: Row) -> Result<Stored> {
    let values = board.codec.decode(&position.key, &position.player)?;
    Ok(Stored { values, stamp: board.codec.stamp(&position.key), player: position.player, data })
}

/// How many entries `board` hands out, hidden ones included.
pub async fn size(ctx: &Context, board: &Board) -> Result<u64> {
    let (mut walk, mut total) = (Walk::all(board).starting_at(index::oldest_kept(ctx, board).as_deref()), 0);
    while let Some(page) = walk.next(ctx).await? {
        let sizes = |(shard, id): &(usize, RankingId)| {
            let partition = &board.partitions[*shard];
            [("ZCARD", Part::Ranks), ("HLEN", Part::Hidden)]
                .map(|(name, part)| (*shard, Command::read(partition.slot, name).arg(partition.key(part, id))))
        };
        total += reply::sum(&board.read(ctx, page.iter().flat_map(sizes).collect()).await?)?;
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
    let mut walk = Walk::all(board).starting_at(kept.as_deref());
    while let Some(page) = walk.next(ctx).await? {
        for (shard, id) in page {
            let ranking = Ranking::named(ctx, board, &id)?;
            let mut entries = Entries::new(&ranking, shard);
            while let Some(page) = entries.next(ctx).await? {
                sink(Item::Entries(id.clone(), page)).await?;
            }
            let mut hidden = Pairs::new(board, shard, "HSCAN", ranking.key(shard, Part::Hidden));
            while let Some(page) = hidden.next(ctx).await? {
                sink(Item::Entries(id.clone(), with_data(ctx, &ranking, shard, page).await?)).await?;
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
