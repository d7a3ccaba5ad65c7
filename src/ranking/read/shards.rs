//! A window on a sharded ranking: seek by counting, then merge the shards. Sharded boards are always wide.

use std::collections::HashSet;

use futures_util::future::{try_join, try_join3};

use super::data;
use super::window_script::{Anchor, Cut, Row, Window};
use crate::board::definition::Numbering;
use crate::codec::position::{Position, Span};
use crate::error::Result;
use crate::exec::reply;
use crate::store::context::Context;
use crate::store::rankings::ranking::Ranking;
use crate::store::schema::Part;

/// Far more than a seek takes, even while the board is written.
const MOST_PIVOTS: usize = 200;

pub async fn window(ctx: &Context, ranking: &Ranking<'_>, anchor: &Anchor, limit: usize) -> Result<Window> {
    let (first, mut positions) = match anchor {
        Anchor::Index(first) => from_index(ctx, ranking, *first, limit).await?,
        Anchor::Player(player) => around(ctx, ranking, player, limit).await?,
        Anchor::After(cut) => try_join(index_of(ctx, ranking, cut), after(ctx, ranking, cut, limit)).await?,
        Anchor::Before(cut) => match try_join(index_of(ctx, ranking, cut), before(ctx, ranking, cut, limit)).await? {
            (end, _) if end > ranking.cap() => {
                from_index(ctx, ranking, ranking.cap().saturating_sub(limit as u64), limit).await?
            }
            (end, positions) => (end.saturating_sub(positions.len() as u64), positions),
        },
    };
    positions.truncate(ranking.cap().saturating_sub(first).min(limit as u64) as usize);
    let head = positions.first().cloned();
    let mut rows: Vec<Row> = positions.into_iter().map(Row::at).collect();
    let (above, ()) =
        try_join(ranks_above(ctx, ranking, first, head.as_ref()), data::fill(ctx, ranking, &mut rows)).await?;
    Ok(Window { first: first.min(ranking.cap()), above, rows, results: Vec::new() })
}

async fn count(ctx: &Context, ranking: &Ranking<'_>, span: Span) -> Result<u64> {
    Ok(ranking.count(ctx, Part::RANKS, &[(span, None)]).await?[0])
}

async fn index_of(ctx: &Context, ranking: &Ranking<'_>, cut: &Cut) -> Result<u64> {
    count(ctx, ranking, ranking.board.codec.ahead_of(&cut.position, cut.past)).await
}

async fn after(ctx: &Context, ranking: &Ranking<'_>, cut: &Cut, limit: usize) -> Result<Vec<Position>> {
    merge(ctx, ranking, ranking.board.codec.behind(&cut.position, !cut.past), true, limit).await
}

async fn before(ctx: &Context, ranking: &Ranking<'_>, cut: &Cut, limit: usize) -> Result<Vec<Position>> {
    let mut positions =
        merge(ctx, ranking, ranking.board.codec.ahead_of(&cut.position, cut.past), false, limit).await?;
    positions.reverse();
    Ok(positions)
}

async fn ranks_above(ctx: &Context, ranking: &Ranking<'_>, first: u64, head: Option<&Position>) -> Result<u64> {
    let codec = &ranking.board.codec;
    match head.filter(|_| first > 0 && ranking.board.definition.numbering != Numbering::Ordinal) {
        Some(head) => count(ctx, ranking, codec.ahead_of_values(&codec.decode(&head.key, &head.player)?, false)).await,
        None => Ok(first),
    }
}

async fn around(ctx: &Context, ranking: &Ranking<'_>, player: &[u8], limit: usize) -> Result<(u64, Vec<Position>)> {
    let shard = ranking.board.shard_of(player);
    let find = ranking.read_command(shard, "HGET", Part::POSITIONS).arg(player);
    let Some(key) = reply::optional(ranking.board.read_one(ctx, shard, find).await?)? else {
        return Ok((0, Vec::new()));
    };
    let own = Position { key, player: player.to_vec() };
    let [start, end] = [false, true].map(|past| Cut { position: own.clone(), past });
    // Either side may have to fill the window, if the other runs out.
    let (index, mut ahead, mut behind) = try_join3(
        index_of(ctx, ranking, &start),
        before(ctx, ranking, &start, limit - 1),
        after(ctx, ranking, &end, limit - 1),
    )
    .await?;
    if index >= ranking.cap() {
        return Ok((0, Vec::new()));
    }
    // Whoever moves between these reads is seen twice.
    let mut seen = HashSet::from([own.player.clone()]);
    ahead.retain(|position| seen.insert(position.player.clone()));
    behind.retain(|position| seen.insert(position.player.clone()));
    behind.truncate((ranking.cap() - index - 1).min(limit as u64) as usize);
    let shown_ahead = (limit / 2).max((limit - 1).saturating_sub(behind.len())).min(ahead.len());
    let shown = ahead.split_off(ahead.len() - shown_ahead).into_iter().chain([own]).chain(behind);
    Ok((index.saturating_sub(shown_ahead as u64), shown.collect()))
}

async fn from_index(ctx: &Context, ranking: &Ranking<'_>, first: u64, limit: usize) -> Result<(u64, Vec<Position>)> {
    let Some((passed, rest)) = seek(ctx, ranking, first).await? else { return Ok((first, Vec::new())) };
    let skipped = (first - passed) as usize;
    Ok((first, merge(ctx, ranking, rest, true, skipped + limit).await?.into_iter().skip(skipped).collect()))
}

/// Finds a place shortly before `target`: how many entries precede it, and the span of those that follow.
/// `None` if the ranking ends before `target`.
async fn seek(ctx: &Context, ranking: &Ranking<'_>, target: u64) -> Result<Option<(u64, Span)>> {
    let (board, shards) = (ranking.board, ranking.shards().len());
    // Reading this many rows too many costs less than another pivot.
    let slack = (3 * shards as u64).max(200);
    let (mut passed, mut rest) = (0, board.codec.everything());
    if target <= slack {
        return Ok(Some((passed, rest)));
    }
    // In each shard the target's place lies between these indexes.
    let (mut low, mut high) = (vec![0; shards], ranking.shard_sizes(ctx).await?);
    if target >= high.iter().sum::<u64>().min(ranking.cap()) {
        return Ok(None);
    }
    for step in 0..MOST_PIVOTS {
        let width = |shard: &usize| high[*shard].saturating_sub(low[*shard]);
        let Some(shard) =
            ranking.shards().max_by_key(width).filter(|shard| width(shard) > 0 && target - passed > slack)
        else {
            break;
        };
        // The hash spreads ranks evenly, so the target's share of all shards is nearly its share of this one.
        // Where that fails, halving does not.
        let share =
            (target - slack / 2 - passed) as f64 / ranking.shards().map(|shard| width(&shard)).sum::<u64>() as f64;
        let share = if step < 8 { share } else { share.clamp(0.25, 0.75) };
        let index = low[shard] + ((share * width(&shard) as f64) as u64).min(width(&shard) - 1);
        let pick = ranking.rows_command(shard, Part::RANKS, index, index);
        let Some(member) = reply::strings(board.read_one(ctx, shard, pick).await?)?.pop() else {
            high[shard] = index;
            continue;
        };
        let pivot = board.codec.position_of(member);
        let span = board.codec.ahead_of(&pivot, true);
        let counts =
            board.read(ctx, ranking.shards().map(|s| ranking.count_command(s, Part::RANKS, &span)).collect()).await?;
        let counts: Vec<u64> = counts.iter().map(reply::count).collect::<Result<_>>()?;
        if counts.iter().sum::<u64>() <= target {
            (passed, rest) = (counts.iter().sum(), board.codec.behind(&pivot, false));
            low = counts;
        } else {
            high = counts;
            high[shard] = index;
        }
    }
    Ok(Some((passed, rest)))
}

/// The first `limit` entries of `span` over all shards, from its best end or from its worst.
///
/// Each shard is asked for little more than its share. Only one whose last row is still among the leaders can hold
/// more of them, and only such a shard is asked again.
async fn merge(
    ctx: &Context,
    ranking: &Ranking<'_>,
    span: Span,
    best_first: bool,
    limit: usize,
) -> Result<Vec<Position>> {
    let codec = &ranking.board.codec;
    let downward = codec.descending == best_first;
    let order = |a: &Vec<u8>, b: &Vec<u8>| if downward { b.cmp(a) } else { a.cmp(b) };
    let (start, end) = if downward { (span.max, span.min) } else { (span.min, span.max) };
    let share = limit as f64 / ranking.shards().len() as f64;
    let mut batch = ((share + 3.0 * share.sqrt() + 1.5).round() as usize).min(limit);
    // Each shard that may hold more leaders, with the last member read from it.
    let mut open: Vec<(usize, Option<Vec<u8>>)> =
        ranking.shards().filter(|_| limit > 0).map(|shard| (shard, None)).collect();
    let mut leaders: Vec<Vec<u8>> = Vec::new();
    while !open.is_empty() {
        let read = |(shard, last): &(usize, Option<Vec<u8>>)| {
            let command =
                ranking.read_command(*shard, if downward { "ZREVRANGEBYLEX" } else { "ZRANGEBYLEX" }, Part::RANKS);
            let command = match last {
                Some(last) => command.arg([b"(", &last[..]].concat()),
                None => command.arg(&start),
            };
            (*shard, command.arg(&end).arg("LIMIT").arg(0).arg(batch))
        };
        let replies = ranking.board.read(ctx, open.iter().map(read).collect()).await?;
        // A player who moved since the last round would be listed twice.
        let known: HashSet<Vec<u8>> = leaders.iter().map(|member| codec.player_of(member).to_vec()).collect();
        for ((shard, _), members) in std::mem::take(&mut open).into_iter().zip(replies) {
            let members = reply::strings(members)?;
            if let Some(last) = members.get(batch - 1) {
                open.push((shard, Some(last.clone())));
            }
            leaders.extend(
                members.into_iter().filter(|member| known.is_empty() || !known.contains(codec.player_of(member))),
            );
        }
        if leaders.len() >= limit {
            leaders.select_nth_unstable_by(limit - 1, order);
            leaders.truncate(limit);
            open.retain(|(_, last)| last.as_ref().is_some_and(|last| order(last, &leaders[limit - 1]).is_lt()));
        }
        batch = (batch * 4).min(limit);
    }
    leaders.sort_unstable_by(order);
    Ok(leaders.into_iter().map(|member| codec.position_of(member)).collect())
}
