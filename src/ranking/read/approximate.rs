//! Ranks within a tolerance, from a few shards.
//!
//! A hash spreads the players, so each shard has a fair sample of those ahead of anyone. If a share `f` of the shards
//! has `c` of them, `c / f` estimates them all, with a relative standard deviation of `sqrt((1 - f) / c)`.
//!
//! The share goes by the shards' sizes, since a game that picks scopes by the same hash leaves some shards empty.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use super::locate;
use super::locate_script::{self, Detail, Standing};
use crate::board::definition::Numbering;
use crate::codec::position::{Position, Span};
use crate::error::Result;
use crate::exec::reply;
use crate::store::board::Board;
use crate::store::context::Context;
use crate::store::rankings::ranking::Ranking;
use crate::store::schema::Part;

/// 2.6 would give 99 answers in 100 over all boards. But neighbours share their samples, and so miss together.
const DEVIATIONS: f64 = 3.1;
/// Beyond this, the counts are too small for the formula to hold.
const WIDEST_TOLERANCE: f64 = 0.2;
/// So that one further round is nearly always enough.
const SPARE: f64 = 1.1;
/// The shards' sizes are relied on for this long, while those in a sample have changed by no more than this share.
const SIZES_HOLD_FOR: Duration = Duration::from_secs(10);
const LARGEST_DRIFT: f64 = 0.002;
/// Behind this share of the players, an estimate could exceed their number.
const LAST_ESTIMATED_SHARE: f64 = 0.99;

pub async fn rank(ctx: &Context, ranking: &Ranking<'_>, player: &[u8], tolerance: f64) -> Result<Option<u64>> {
    if !can_sample(ranking) {
        return locate::rank(ctx, ranking, player).await;
    }
    let (board, own_shard) = (ranking.board, ranking.board.shard_of(player));
    let Some((own, size)) = locate_in_own_shard(ctx, ranking, player, Detail::Nothing).await? else { return Ok(None) };
    let ahead = ahead_of(board, &own.position, false)?;
    let mut sample = ShardSample::of_own_shard(ctx, ranking, own_shard, own.above, size);
    sample.widen(ctx, &ahead, tolerance, LAST_ESTIMATED_SHARE).await?;
    Ok(Some(1 + sample.scaled(sample.in_span).round() as u64))
}

pub async fn percentile(ctx: &Context, ranking: &Ranking<'_>, player: &[u8], tolerance: f64) -> Result<Option<f64>> {
    if !can_sample(ranking) {
        return locate::percentile(ctx, ranking, player).await;
    }
    let (board, own_shard) = (ranking.board, ranking.board.shard_of(player));
    let Some((own, size)) = locate_in_own_shard(ctx, ranking, player, Detail::CountBelow).await? else {
        return Ok(None);
    };
    let not_below = ahead_of(board, &own.position, true)?;
    let in_span = size.saturating_sub(1 + reply::count(&own.detail)?);
    let mut sample = ShardSample::of_own_shard(ctx, ranking, own_shard, in_span, size);
    sample.widen(ctx, &not_below, tolerance, 1.0).await?;
    let others = sample.others();
    Ok(Some(sample.scaled(others.saturating_sub(sample.in_span)) * 100.0 / (sample.scaled(others) + 1.0)))
}

/// With the size of that shard.
async fn locate_in_own_shard(
    ctx: &Context,
    ranking: &Ranking<'_>,
    player: &[u8],
    detail: Detail,
) -> Result<Option<(Standing, u64)>> {
    let shard = ranking.board.shard_of(player);
    let reads =
        [locate_script::command(ranking, shard, &[player], detail), ranking.read_command(shard, "ZCARD", Part::RANKS)];
    let [located, size] = ranking.board.read_shard(ctx, shard, reads).await?;
    Ok(locate_script::parse(&[player], located)?.pop().zip(Some(reply::count(&size)?)))
}

/// The entries that rank above this one. `with_equals` adds those that share its rank, where ranks are shared.
fn ahead_of(board: &Board, position: &Position, with_equals: bool) -> Result<Span> {
    let codec = &board.codec;
    Ok(match board.definition.numbering {
        Numbering::Ordinal => codec.ahead(codec.only(position), false),
        _ => codec.ahead(codec.ties_of_values(&codec.decode(&position.key, &position.player)?), with_equals),
    })
}

/// A cap needs the exact place, to tell who is ranked. No source is a fair sample of the others.
fn can_sample(ranking: &Ranking) -> bool {
    ranking.board.is_sharded() && ranking.max_entries.is_none() && ranking.board.joined.is_none()
}

/// The player's own shard and some that follow it.
struct ShardSample<'a> {
    ranking: &'a Ranking<'a>,
    own_shard: usize,
    /// Those of all shards, as they lately were.
    known_sizes: Option<Arc<[u64]>>,
    /// Each shard that has been asked, with its size.
    sizes: BTreeMap<usize, u64>,
    in_span: u64,
}

impl<'a> ShardSample<'a> {
    fn of_own_shard(ctx: &Context, ranking: &'a Ranking, own_shard: usize, in_span: u64, size: u64) -> ShardSample<'a> {
        let known_sizes = ctx.memory.shard_sizes.get(&ranking.key(0, Part::RANKS), SIZES_HOLD_FOR);
        let known_sizes = known_sizes.filter(|sizes| sizes.len() == ranking.shards().len());
        ShardSample { ranking, own_shard, known_sizes, sizes: [(own_shard, size)].into(), in_span }
    }

    /// Adds shards until the count is precise enough. Past `largest_share` of the players in the span, it is exact.
    async fn widen(&mut self, ctx: &Context, span: &Span, tolerance: f64, largest_share: f64) -> Result<()> {
        let ranking = self.ranking;
        while !self.is_whole() {
            let can_estimate = self.in_span as f64 <= self.others() as f64 * largest_share;
            let further = can_estimate.then(|| self.further_shards(tolerance)).flatten();
            let further = further.unwrap_or_else(|| self.unasked().collect());
            if further.is_empty() {
                return Ok(());
            }
            let counts = further.iter().map(|&shard| ranking.count_command(shard, Part::RANKS, span));
            let sizes = further.iter().map(|&shard| (shard, ranking.read_command(shard, "ZCARD", Part::RANKS)));
            let replies = ranking.board.read(ctx, counts.chain(sizes).collect()).await?;
            let (counts, sizes) = replies.split_at(further.len());
            self.in_span += reply::sum(counts)?;
            for (shard, size) in further.into_iter().zip(sizes) {
                self.sizes.insert(shard, reply::count(size)?);
            }
        }
        ctx.memory.shard_sizes.insert(ranking.key(0, Part::RANKS), self.sizes.values().copied().collect());
        Ok(())
    }

    /// `None` if nothing less than all of them will do.
    fn further_shards(&self, tolerance: f64) -> Option<Vec<usize>> {
        let known = self.known_sizes.as_ref()?;
        let drift: u64 = self.sizes.iter().map(|(&shard, size)| size.abs_diff(known[shard])).sum();
        if drift as f64 > self.others() as f64 * LARGEST_DRIFT {
            return None;
        }
        let (asked, in_use) = (self.sizes.len(), known.iter().filter(|&&size| size > 0).count());
        let wanted = shards_wanted(self.in_span, asked, in_use, tolerance);
        (wanted < in_use).then(|| self.unasked().filter(|&shard| known[shard] > 0).take(wanted - asked).collect())
    }

    fn unasked(&self) -> impl Iterator<Item = usize> {
        let all = self.ranking.shards().len();
        (1..all).map(move |nth| (self.own_shard + nth) % all).filter(|shard| !self.sizes.contains_key(shard))
    }

    fn is_whole(&self) -> bool {
        self.sizes.len() == self.ranking.shards().len()
    }

    /// The player is certain to be in their own shard, so they are no part of the sample.
    fn others(&self) -> u64 {
        self.sizes.values().sum::<u64>().saturating_sub(1)
    }

    /// From a count in these shards to one in all.
    fn scaled(&self, count: u64) -> f64 {
        let Some(known) = self.known_sizes.as_ref().filter(|_| !self.is_whole()) else { return count as f64 };
        let in_sample: u64 = self.sizes.keys().map(|&shard| known[shard]).sum();
        count as f64 * known.iter().sum::<u64>() as f64 / in_sample as f64
    }
}

/// How many shards to have asked, when `asked` of them have given `count`.
fn shards_wanted(count: u64, asked: usize, all: usize, tolerance: f64) -> usize {
    let tolerance = tolerance.min(WIDEST_TOLERANCE);
    // The tolerance is a share of the true count, which may be that much less than the estimate.
    let needed = (DEVIATIONS / tolerance).powi(2) * (1.0 + tolerance);
    if asked >= all || count as f64 >= needed * (1.0 - asked as f64 / all as f64) {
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
