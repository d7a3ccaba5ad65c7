//! Ranks within a tolerance, from a few shards.
//!
//! A hash spreads the players, so each shard has a fair sample of those ahead of anyone. If a share `f` of the shards
//! has `c` of them, `c / f` estimates them all, with a relative standard deviation of `sqrt((1 - f) / c)`.

use super::locate;
use crate::board::definition::Numbering;
use crate::codec::position::{Position, Span};
use crate::error::Result;
use crate::exec::reply;
use crate::store::board::Board;
use crate::store::context::Context;
use crate::store::ranking::Ranking;
use crate::store::schema::Part;
use crate::store::scripts::locate_script::{self, Detail};

/// 2.6 would give 99 answers in 100 over all boards. But neighbours share their samples, and so miss together.
const DEVIATIONS: f64 = 3.1;
/// Beyond this, the counts are too small for the formula to hold.
const WIDEST_TOLERANCE: f64 = 0.2;
/// So that one further round is nearly always enough.
const SPARE: f64 = 1.1;

pub async fn rank(ctx: &Context, ranking: &Ranking<'_>, player: &[u8], tolerance: f64) -> Result<Option<u64>> {
    if !can_sample(ranking) {
        return locate::rank(ctx, ranking, player).await;
    }
    let (board, own_shard) = (ranking.board, ranking.board.shard_of(player));
    let located =
        board.read_one(ctx, own_shard, locate_script::command(ranking, own_shard, &[player], Detail::Nothing));
    let Some(own) = locate_script::parse(&[player], located.await?)?.pop() else { return Ok(None) };
    let ahead = ahead_of(board, &own.position, false)?;
    let mut sample = Sample { ranking, own_shard, shards: 1, in_span: own.above, in_all: None };
    sample.widen(ctx, &ahead, tolerance).await?;
    Ok(Some(1 + sample.scaled(sample.in_span).round() as u64))
}

pub async fn percentile(ctx: &Context, ranking: &Ranking<'_>, player: &[u8], tolerance: f64) -> Result<Option<f64>> {
    if !can_sample(ranking) {
        return locate::percentile(ctx, ranking, player).await;
    }
    let (board, own_shard) = (ranking.board, ranking.board.shard_of(player));
    let locate = locate_script::command(ranking, own_shard, &[player], Detail::CountBelow);
    let read_size = ranking.read_command(own_shard, "ZCARD", Part::RANKS);
    let [located, size] = board.read_shard(ctx, own_shard, [locate, read_size]).await?;
    let Some(own) = locate_script::parse(&[player], located)?.pop() else { return Ok(None) };
    let not_below = ahead_of(board, &own.position, true)?;
    // The player is certain to be in their own shard, so they are no part of the sample.
    let others = reply::count(&size)?.saturating_sub(1);
    let in_span = others.saturating_sub(reply::count(&own.detail)?);
    let mut sample = Sample { ranking, own_shard, shards: 1, in_span, in_all: Some(others) };
    sample.widen(ctx, &not_below, tolerance).await?;
    let others = sample.in_all.unwrap_or_default();
    Ok(Some(sample.scaled(others.saturating_sub(sample.in_span)) * 100.0 / (sample.scaled(others) + 1.0)))
}

/// The entries that rank above this one. `with_equals` adds those that share its rank, where ranks are shared.
fn ahead_of(board: &Board, position: &Position, with_equals: bool) -> Result<Span> {
    Ok(match board.definition.numbering {
        Numbering::Ordinal => board.codec.ahead_of(position, false),
        _ => board.codec.ahead_of_values(&board.codec.decode(&position.key, &position.player)?, with_equals),
    })
}

/// A cap needs the exact place, to tell who is ranked.
fn can_sample(ranking: &Ranking) -> bool {
    ranking.board.is_sharded() && ranking.max_entries.is_none()
}

/// The player's own shard and some that follow it.
struct Sample<'a> {
    ranking: &'a Ranking<'a>,
    own_shard: usize,
    shards: usize,
    in_span: u64,
    /// All their entries, if those are to be counted too.
    in_all: Option<u64>,
}

impl Sample<'_> {
    /// Adds shards until the count is precise enough.
    async fn widen(&mut self, ctx: &Context, span: &Span, tolerance: f64) -> Result<()> {
        let (ranking, all) = (self.ranking, self.ranking.shards().len());
        loop {
            let wanted = shards_wanted(self.in_span, self.shards, all, tolerance);
            if wanted == self.shards {
                return Ok(());
            }
            let further = (self.shards..wanted).map(|nth| (self.own_shard + nth) % all);
            let mut reads: Vec<_> =
                further.clone().map(|shard| ranking.count_command(shard, Part::RANKS, span)).collect();
            if self.in_all.is_some() {
                reads.extend(further.map(|shard| (shard, ranking.read_command(shard, "ZCARD", Part::RANKS))));
            }
            let replies = ranking.board.read(ctx, reads).await?;
            let (counts, sizes) = replies.split_at(wanted - self.shards);
            self.in_span += reply::sum(counts)?;
            if let Some(in_all) = &mut self.in_all {
                *in_all += reply::sum(sizes)?;
            }
            self.shards = wanted;
        }
    }

    /// From a count in these shards to one in all.
    fn scaled(&self, count: u64) -> f64 {
        count as f64 * self.ranking.shards().len() as f64 / self.shards as f64
    }
}

/// How many shards to have asked, when `asked` of them have given `count`.
fn shards_wanted(count: u64, asked: usize, all: usize, tolerance: f64) -> usize {
    let tolerance = tolerance.min(WIDEST_TOLERANCE);
    // The tolerance is a share of the true count, which may be that much less than the estimate.
    let needed = (DEVIATIONS / tolerance).powi(2) * (1.0 + tolerance);
    if asked == all || count as f64 >= needed * (1.0 - asked as f64 / all as f64) {
        return asked;
    }
    let enough = (SPARE / (count as f64 / asked as f64 / needed + 1.0 / all as f64)).ceil() as usize;
    // Past half of them, the exact answer costs little more.
    if enough * 2 > all { all } else { enough.max(asked + 1) }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_leaders_take_every_shard_and_the_crowd_takes_one() {
        let wanted = |count| shards_wanted(count, 1, 128, 0.05);
        assert_eq!([0, 20, 1000, 5000].map(wanted), [128, 128, 5, 1]);
        assert_eq!(shards_wanted(1 << 40, 1, 128, 0.0), 128);
    }
}
