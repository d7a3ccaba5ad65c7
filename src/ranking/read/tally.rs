//! Reads that count entries by their fields.

use std::ops::Range;

use futures_util::future::try_join;

use super::gaps::{Gap, count_each};
use super::window::window;
use super::window_script::Anchor;
use super::{locate, numberer};
use crate::board::definition::Numbering;
use crate::board::field::{Number, Values};
use crate::error::Result;
use crate::exec::response::Response;
use crate::features::leagues::league_rules::GroupResult;
use crate::store::board::Board;
use crate::store::context::Context;
use crate::store::rankings::ranking::Ranking;
use crate::store::schema::Part;

/// Inclusive bounds on the first field.
#[derive(Clone, Copy, Default)]
pub struct ValueRange {
    pub min: Option<Number>,
    pub max: Option<Number>,
}

impl ValueRange {
    pub fn is_unbounded(self) -> bool {
        self.min.is_none() && self.max.is_none()
    }

    /// The best and the worst value of the field within it. If there is none, the best is the worse.
    pub fn ends(self, board: &Board) -> Result<(Number, Number)> {
        board.definition.check_has_scores("take min and max")?;
        let field = &board.definition.fields[0];
        let (least, greatest) = field.kind.range();
        let bounds = field.at_least(self.min.unwrap_or(least)).zip(field.at_most(self.max.unwrap_or(greatest)));
        // Bounds that no value meets still go to Redis, since the field may have been widened since.
        let (min, max) = bounds.unwrap_or((greatest, least));
        Ok(if board.codec.descending { (max, min) } else { (min, max) })
    }

    pub fn holds(self, values: &[Number]) -> bool {
        self.min.is_none_or(|min| values[0].compare(min).is_ge())
            && self.max.is_none_or(|max| values[0].compare(max).is_le())
    }
}

/// How many ranked entries are within the range.
pub async fn count(ctx: &Context, ranking: &Ranking<'_>, range: ValueRange) -> Result<u64> {
    if range.is_unbounded() {
        return ranking.size(ctx).await;
    }
    places(ctx, ranking, range).await.map(|places| places.end.saturating_sub(places.start))
}

/// Those of the entries within the range, from 0. If it is unbounded, all that there could be.
pub async fn places(ctx: &Context, ranking: &Ranking<'_>, range: ValueRange) -> Result<Range<u64>> {
    if range.is_unbounded() {
        return Ok(0..u64::MAX);
    }
    let (best, worst) = range.ends(ranking.board)?;
    let gaps =
        [(Gap::Values { leading: &[best], past: false }, None), (Gap::Values { leading: &[worst], past: true }, None)];
    let counts = count_each(ctx, ranking, Part::RANKS, &gaps).await?;
    Ok(counts[0]..counts[1].min(ranking.cap()))
}

/// 0 if the fields would not make the cap, or would not qualify.
pub async fn rank_for(ctx: &Context, ranking: &Ranking<'_>, values: &Values) -> Result<u64> {
    let better = [(Gap::Values { leading: values, past: false }, None)];
    let dense = ranking.board.definition.numbering == Numbering::Dense;
    let levels = if dense { &better[..] } else { &[] };
    let (entries, levels) =
        try_join(count_each(ctx, ranking, Part::RANKS, &better), count_each(ctx, ranking, Part::LEVELS, levels))
            .await?;
    if entries[0] >= ranking.cap() || !ranking.board.definition.qualifies(values[0]) {
        return Ok(0);
    }
    let counted = levels.first().unwrap_or(&entries[0]) + 1;
    if !ranking.board.definition.format.seats_players() {
        return Ok(counted);
    }
    // In a group that is fixed, a ban leaves a gap in the ranks. So the neighbours' own ranks decide.
    let neighbours = window(ctx, ranking, &Anchor::Index(entries[0].saturating_sub(1)), 2).await?.results;
    Ok(match (entries[0], &neighbours[..]) {
        (0, [GroupResult(below, _), ..]) | (_, [_, GroupResult(below, _)]) => *below,
        (_, [GroupResult(above, _)]) => counted.max(above + 1),
        _ => counted,
    })
}

pub async fn estimate(
    ctx: &Context,
    ranking: &Ranking<'_>,
    player: &[u8],
    values: &Values,
    players: u64,
) -> Result<Response> {
    let answer =
        |rank, exact| Response::Record(vec![("rank", Response::count(rank)), ("exact", Response::Bool(exact))]);
    let (rank, ranked) = try_join(locate::rank(ctx, ranking, player), ranking.size(ctx)).await?;
    if let Some(rank) = rank {
        return Ok(answer(rank, true));
    }
    let last =
        numberer::entries(ranking.board, window(ctx, ranking, &Anchor::Index(ranked.saturating_sub(1)), 1).await?)?;
    let share = last
        .first()
        .map_or(1.0, |last| shortfall(last.values[0].as_f64(), values[0].as_f64(), ranking.board.codec.descending));
    let next = ranked + 1;
    let guess = next + (share * players.saturating_sub(next) as f64).round() as u64;
    Ok(answer(guess.min(players.max(ranked)), false))
}

/// From 0 at the last ranked value to 1 at the worst, never falling as `value` gets worse.
fn shortfall(last: f64, value: f64, descending: bool) -> f64 {
    // Scores that count up from zero are taken to be spread evenly below the last one.
    if descending && last > 0.0 {
        return (1.0 - value / last).clamp(0.0, 1.0);
    }
    // Others have no worst value, so the share only approaches 1.
    let gap = if descending { last - value } else { value - last }.max(0.0);
    1.0 - 1.0 / (1.0 + gap / last.abs().max(1.0))
}
