//! A window on a ranking of several shards or sources: seek by counting, then merge. Such a ranking is always wide.

use fastrand::Rng;
use foldhash::HashSet;
use futures_util::future::{try_join, try_join_all, try_join3};

use super::gaps::{self, Direction, Gap, count_ahead};
use super::locate_script::Detail;
use super::merge::{LastRanked, merge};
use super::window_script::{Anchor, Cut, Row, Window, parse_rows};
use super::{data, locate};
use crate::board::definition::Numbering;
use crate::codec::position::Position;
use crate::error::Result;
use crate::exec::reply;
use crate::store::context::Context;
use crate::store::rankings::ranking::Ranking;
use crate::store::schema::Part;

/// Far more than a seek takes, even while the board is written.
const MOST_PIVOTS: usize = 200;
/// A hash spreads ranks so evenly that these are nearly always enough.
const EVEN_PIVOTS: usize = 4;

pub async fn window(ctx: &Context, ranking: &Ranking<'_>, anchor: &Anchor, limit: usize) -> Result<Window> {
    let reach = if let Anchor::Index(first) = anchor { first + limit as u64 } else { u64::MAX };
    let last_ranked =
        &try_join_all(ranking.of_sources.iter().enumerate().map(|(at, _)| last_ranked(ctx, ranking, at, reach)))
            .await?;
    let (first, mut positions) = Reader { ctx, ranking, last_ranked }.read(anchor, limit).await?;
    positions.truncate(ranking.cap().saturating_sub(first).min(limit as u64) as usize);
    let head = positions.first().cloned();
    let mut rows: Vec<Row> = positions.into_iter().map(Row::at).collect();
    let (above, ()) =
        try_join(ranks_above(ctx, ranking, first, head.as_ref()), data::fill(ctx, ranking, &mut rows)).await?;
    Ok(Window { first: first.min(ranking.cap()), above, rows, results: Vec::new() })
}

/// A source stores spares past its cap. None of them can come within as many places of the top, which is `reach`.
async fn last_ranked(ctx: &Context, ranking: &Ranking<'_>, source: usize, reach: u64) -> Result<Option<Position>> {
    let own = &ranking.of_sources[source];
    if own.cap() >= reach {
        return Ok(None);
    }
    let (_, mut found) = Reader { ctx, ranking: own, last_ranked: &[] }.at_index(own.cap() - 1, 1).await?;
    found.pop().map(|position| ranking.position_from(source, position)).transpose()
}

async fn ranks_above(ctx: &Context, ranking: &Ranking<'_>, first: u64, head: Option<&Position>) -> Result<u64> {
    match head.filter(|_| first > 0 && ranking.board.definition.numbering != Numbering::Ordinal) {
        Some(head) => {
            let leading = &ranking.board.codec.decode(&head.key, &head.player)?;
            count_ahead(ctx, ranking, Gap::Values { leading, past: false }).await
        }
        None => Ok(first),
    }
}

struct Reader<'a> {
    ctx: &'a Context,
    ranking: &'a Ranking<'a>,
    last_ranked: &'a LastRanked,
}

impl Reader<'_> {
    /// How many entries are placed before the window, and its own. There may be some too many.
    async fn read(&self, anchor: &Anchor, limit: usize) -> Result<(u64, Vec<Position>)> {
        let cap = self.ranking.cap();
        match anchor {
            Anchor::Index(first) => self.at_index(*first, limit).await,
            Anchor::Player(player) => self.around(player, limit).await,
            Anchor::After(cut) => try_join(self.index_of(cut), self.after(cut.into(), limit)).await,
            Anchor::Before(cut) => match try_join(self.index_of(cut), self.before(cut, limit)).await? {
                (end, _) if end > cap => self.at_index(cap.saturating_sub(limit as u64), limit).await,
                (end, positions) => Ok((end.saturating_sub(positions.len() as u64), positions)),
            },
        }
    }

    async fn index_of(&self, cut: &Cut) -> Result<u64> {
        count_ahead(self.ctx, self.ranking, cut.into()).await
    }

    async fn after(&self, gap: Gap<'_>, limit: usize) -> Result<Vec<Position>> {
        merge(self.ctx, self.ranking, self.last_ranked, gap, Direction::Behind, limit).await
    }

    async fn before(&self, cut: &Cut, limit: usize) -> Result<Vec<Position>> {
        let mut positions =
            merge(self.ctx, self.ranking, self.last_ranked, cut.into(), Direction::Ahead, limit).await?;
        positions.reverse();
        Ok(positions)
    }

    async fn around(&self, player: &[u8], limit: usize) -> Result<(u64, Vec<Position>)> {
        let (codec, cap) = (&self.ranking.board.codec, self.ranking.cap());
        let Some(own) = self.position_of(player).await? else { return Ok((0, Vec::new())) };
        let [start, end] = [false, true].map(|past| Cut { position: own.clone(), past });
        // Either side may have to fill the window, if the other runs out.
        let (index, mut ahead, mut behind) =
            try_join3(self.index_of(&start), self.before(&start, limit - 1), self.after((&end).into(), limit - 1))
                .await?;
        if index >= cap {
            return Ok((0, Vec::new()));
        }
        // Whoever moves between these reads is seen twice.
        let mut seen = HashSet::default();
        let mut is_new =
            |position: &Position| seen.insert((codec.split_source(&position.key).0, position.player.clone()));
        is_new(&own);
        ahead.retain(&mut is_new);
        behind.retain(&mut is_new);
        behind.truncate((cap - index - 1).min(limit as u64) as usize);
        let shown_ahead = (limit / 2).max((limit - 1).saturating_sub(behind.len())).min(ahead.len());
        let shown = ahead.split_off(ahead.len() - shown_ahead).into_iter().chain([own]).chain(behind);
        Ok((index.saturating_sub(shown_ahead as u64), shown.collect()))
    }

    async fn position_of(&self, player: &[u8]) -> Result<Option<Position>> {
        let (ctx, ranking) = (self.ctx, self.ranking);
        if ranking.board.joined.is_some() {
            return Ok(locate::in_sources(ctx, ranking, &[player], Detail::Nothing)
                .await?
                .pop()
                .map(|found| found.position));
        }
        let shard = ranking.board.shard_of(player);
        let find = ranking.read_command(shard, "HGET", Part::POSITIONS).arg(player);
        let key = reply::optional(ranking.board.read_one(ctx, shard, find).await?)?;
        Ok(key.map(|key| Position { key, player: player.to_vec() }))
    }

    async fn at_index(&self, first: u64, limit: usize) -> Result<(u64, Vec<Position>)> {
        if !self.ranking.board.is_sharded() {
            return Ok((first, self.pick(0, first, limit).await?));
        }
        let Some((passed, pivot)) = self.seek(first).await? else { return Ok((first, Vec::new())) };
        let (gap, skipped) = (pivot.as_ref().map_or(Gap::Start, Gap::from), (first - passed) as usize);
        Ok((first, self.after(gap, skipped + limit).await?.into_iter().skip(skipped).collect()))
    }

    /// Some entries of one shard, by their places there.
    async fn pick(&self, shard: usize, first: u64, limit: usize) -> Result<Vec<Position>> {
        let (source, own_shard) = self.ranking.source_of_shard(shard);
        let own = &self.ranking.sources()[source];
        let read = own.rows_command(own_shard, Part::RANKS, first, first + limit as u64 - 1);
        let rows = parse_rows(&own.board.codec, own.board.read_one(self.ctx, own_shard, read).await?, Vec::new())?;
        rows.into_iter().map(|row| self.ranking.position_from(source, row.position)).collect()
    }

    /// Finds a gap shortly before `target`, unless the start is near enough, and how many entries precede it.
    /// `None` if the ranking ends before `target`.
    async fn seek(&self, target: u64) -> Result<Option<(u64, Option<Cut>)>> {
        let (ctx, ranking, shards) = (self.ctx, self.ranking, self.ranking.shards().len());
        // Reading this many rows too many costs less than another pivot.
        let slack = (3 * shards as u64).max(200);
        let (mut passed, mut start) = (0, None);
        if target <= slack {
            return Ok(Some((passed, start)));
        }
        // In each shard the target's place lies between these indexes.
        let (mut low, mut high) = (vec![0; shards], ranking.shard_sizes(ctx).await?);
        if target >= ranking.total(&high).min(ranking.cap()) {
            return Ok(None);
        }
        let mut random = Rng::with_seed(target);
        for step in 0..MOST_PIVOTS {
            let widths: Vec<u64> = high.iter().zip(&low).map(|(high, low)| high.saturating_sub(*low)).collect();
            let undecided: u64 = widths.iter().sum();
            if undecided == 0 || target - passed <= slack {
                break;
            }
            let (shard, offset) = if step < EVEN_PIVOTS {
                even_pivot(&widths, (target - slack / 2 - passed) as f64 / undecided as f64)
            } else {
                nth_undecided(&widths, random.u64(..undecided))
            };
            let index = low[shard] + offset;
            let Some(position) = self.pick(shard, index, 1).await?.pop() else {
                high[shard] = index;
                continue;
            };
            let pivot = Cut { position, past: true };
            let counts = gaps::count_by_shard(ctx, ranking, Part::RANKS, &[((&pivot).into(), None)]).await?;
            if ranking.total(&counts) <= target {
                (passed, start, low) = (ranking.total(&counts), Some(pivot), counts);
            } else {
                high = counts;
                high[shard] = index;
            }
        }
        Ok(Some((passed, start)))
    }
}

/// Where ranks are spread evenly, the target's share of all shards is nearly its share of the largest.
fn even_pivot(widths: &[u64], share: f64) -> (usize, u64) {
    let shard = (0..widths.len()).max_by_key(|&shard| widths[shard]).unwrap_or_default();
    (shard, ((share * widths[shard] as f64) as u64).min(widths[shard] - 1))
}

/// An entry that is drawn at random rules out half of the rest or so, however they are spread.
fn nth_undecided(widths: &[u64], mut nth: u64) -> (usize, u64) {
    let mut shard = 0;
    while nth >= widths[shard] {
        nth -= widths[shard];
        shard += 1;
    }
    (shard, nth)
}
