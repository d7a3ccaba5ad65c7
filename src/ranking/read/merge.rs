//! The entries that are nearest to a gap, over all the shards of a ranking or of its sources.
//!
//! Each shard is asked for little more than its share. Only one whose last row is still among the leaders can hold more of
//! them, and only such a shard is asked again.

use std::rc::Rc;

use foldhash::HashSet;

use super::gaps::{Direction, Gap, Side};
use crate::codec::position::Position;
use crate::error::Result;
use crate::store::context::Context;
use crate::store::rankings::ranking::Ranking;

/// By source, the last entry within its cap, where that could matter. It may be empty.
pub type LastRanked = [Option<Position>];

/// A shard that may hold more leaders.
struct OpenShard<'r> {
    shard: usize,
    side: Rc<Side<'r>>,
    batch: usize,
}

/// Nearest first.
pub async fn merge(
    ctx: &Context,
    ranking: &Ranking<'_>,
    last_ranked: &LastRanked,
    gap: Gap<'_>,
    direction: Direction,
    limit: usize,
) -> Result<Vec<Position>> {
    let codec = &ranking.board.codec;
    let order =
        |a: &Position, b: &Position| if direction == Direction::Behind { codec.order(a, b) } else { codec.order(b, a) };
    let identity = |position: &Position| (codec.split_source(&position.key).0, position.player.clone());
    let mut open = if limit > 0 { first_asks(ranking, last_ranked, gap, direction, limit)? } else { Vec::new() };
    let (mut leaders, mut rounds): (Vec<Position>, _) = (Vec::new(), 0);
    while !open.is_empty() {
        let read =
            |one: &OpenShard| (one.shard, one.side.rows_command(ranking.source_of_shard(one.shard).1, one.batch));
        let replies = ranking.board.read(ctx, open.iter().map(read).collect()).await?;
        // A player who moved since the last round would be listed twice.
        let known: HashSet<_> = leaders.iter().map(identity).collect();
        let mut unfinished = Vec::new();
        for (one, listed) in open.drain(..).zip(replies) {
            let (source, _) = ranking.source_of_shard(one.shard);
            let rows = one.side.parse_rows(listed)?.into_iter().map(|position| ranking.position_from(source, position));
            let mut rows = rows.collect::<Result<Vec<_>>>()?;
            if let Some(Some(last)) = last_ranked.get(source) {
                rows.retain(|position| codec.order(position, last).is_le());
            }
            unfinished.extend(rows.get(one.batch - 1).map(|last| (one, last.clone())));
            leaders
                .extend(rows.into_iter().filter(|position| known.is_empty() || !known.contains(&identity(position))));
        }
        if leaders.len() >= limit {
            leaders.select_nth_unstable_by(limit - 1, order);
            leaders.truncate(limit);
            unfinished.retain(|(_, last)| order(last, &leaders[limit - 1]).is_lt());
        }
        for (OpenShard { shard, batch, .. }, last) in unfinished {
            let beyond = Gap::Entry { position: &last, past: direction == Direction::Behind };
            let side = Side::new(ranking, ranking.source_of_shard(shard).0, beyond, direction)?.into();
            open.push(OpenShard { shard, side, batch: (batch * 4).min(limit) });
        }
        rounds += 1;
    }
    if rounds > 1 && matches!(gap, Gap::Start) {
        remember_shares(ranking, &leaders);
    }
    leaders.sort_unstable_by(order);
    Ok(leaders)
}

fn first_asks<'r>(
    ranking: &'r Ranking<'r>,
    last_ranked: &LastRanked,
    gap: Gap,
    direction: Direction,
    limit: usize,
) -> Result<Vec<OpenShard<'r>>> {
    let known_shares = ranking
        .board
        .joined
        .as_ref()
        .filter(|_| matches!(gap, Gap::Start))
        .map(|joined| joined.shares_of_top.load_full());
    let batch = |shard: usize| {
        let share = known_shares.as_ref().and_then(|shares| shares.get(shard).copied());
        let expected = limit as f64 * share.unwrap_or(1.0 / ranking.shards().len() as f64);
        ((expected + 3.0 * expected.sqrt() + 1.5).round() as usize).min(limit)
    };
    let mut open = Vec::with_capacity(ranking.shards().len());
    for (source, _, shards) in ranking.sources_with_shards() {
        // On the way up, a source's spares are passed over at once.
        let gap = match (gap, last_ranked.get(source)) {
            (Gap::Entry { position, .. }, Some(Some(last)))
                if direction == Direction::Ahead && ranking.board.codec.order(last, position).is_lt() =>
            {
                Gap::Entry { position: last, past: true }
            }
            _ => gap,
        };
        let side = Rc::new(Side::new(ranking, source, gap, direction)?);
        open.extend(shards.map(|shard| OpenShard { shard, side: side.clone(), batch: batch(shard) }));
    }
    Ok(open)
}

fn remember_shares(ranking: &Ranking, top: &[Position]) {
    let Some(joined) = &ranking.board.joined else { return };
    let mut shares = vec![0.0; ranking.shards().len()];
    top.iter().for_each(|position| shares[ranking.shard_of(position)] += 1.0 / top.len() as f64);
    joined.shares_of_top.store(shares.into());
}
