//! Closing a period, and clearing a ranking.

use std::time::Duration;

use crate::board::selector::{RankingId, Selector, When};
use crate::board::teams;
use crate::error::{Code, Result};
use crate::features::snapshots::overview::Urgency;
use crate::features::snapshots::upkeep::finish_owed;
use crate::ranking::groups;
use crate::store::context::Context;
use crate::store::guarded::Guarded;
use crate::store::index::{self, Status};
use crate::store::keys::Partition;
use crate::store::learning::Intent;
use crate::store::ranking::Ranking;
use crate::store::schema::Part;
use crate::store::snapshot_state::read_owed;
use crate::store::tracker::with_ranking;

pub async fn close(ctx: &Context, selector: &Selector) -> Result<()> {
    with_ranking(ctx, selector, Intent::Write, async |ranking| {
        ranking.check_can_change()?;
        check_clocks_agree(ctx, ranking, selector).await?;
        index::mark(ctx, ranking.board, &ranking.id.period, Status::Closed).await
    })
    .await
}

pub async fn clear(ctx: &Context, selector: &Selector) -> Result<()> {
    let cleared = with_ranking(ctx, selector, Intent::Write, async |ranking| {
        ranking.check_can_change()?;
        if ranking.board.is_absent() {
            return Ok(());
        }
        if ranking.board.definition.teams.is_some() {
            teams::check_scope(&ranking.id.scope)?;
        }
        check_clocks_agree(ctx, ranking, selector).await?;
        let (board, ranking) = (ranking.board, groups::choose(ctx, ranking, selector, None).await?);
        let later = ranking.later_periods(ctx, selector.called_at_s, true)?;
        let ids: Vec<&RankingId> = [&ranking].into_iter().chain(&later).map(|ranking| &ranking.id).collect();
        loop {
            finish_owed(ctx, board, Urgency::BeforeChange).await?;
            let owed = if board.definition.snapshots.is_some() { read_owed(ctx, board).await? } else { Vec::new() };
            let clear = |(shard, partition): (usize, &Partition)| {
                let mut change = board.change(shard)?;
                for id in &ids {
                    change = change.run("ZREM", &partition.own(Part::RANKINGS), &[&id.to_bytes()]);
                    change = change.unlink(partition.keys_of_ranking(id).collect());
                }
                let change = match owed.get(shard) {
                    Some(owed) => owed.expect_unchanged(change),
                    None => change,
                };
                let is_team = board.definition.teams.is_some();
                Ok(if is_team { change.into_command_disbanding(board, &ranking.id) } else { change.into_command() })
            };
            // Clearing saves nothing, so it must not come between a snapshot's moment and its copy.
            if !owed.iter().any(|owed| owed.needs_saved_entries(board))
                && Guarded::outcome(
                    &ctx.all(board.partitions.iter().enumerate().map(clear).collect::<Result<_>>()?).await?,
                )?
            {
                return Ok(());
            }
        }
    });
    let cleared = cleared.await;
    ctx.memory.cache.forget(&selector.name);
    cleared
}

/// By a clock that runs ahead, "previous" is the live period, and "current" one that has not begun.
async fn check_clocks_agree(ctx: &Context, ranking: &Ranking<'_>, selector: &Selector) -> Result<()> {
    let must_have_passed = match (&ranking.period, &selector.when) {
        (Some(period), When::Current) => period.starts_at,
        (Some(period), When::Previous) => period.ends_at,
        _ => return Ok(()),
    };
    ranking.board.consult_redis_clock(ctx).await?;
    let early_ms = must_have_passed * 1000 - ctx.now_ms();
    if early_ms <= 0 || ctx.memory.clock.is_set() || ctx.pause(Duration::from_millis(early_ms as u64)).await {
        return Ok(());
    }
    let (period, seconds) = (&ranking.id.period, early_ms / 1000);
    let message = format!(
        "this machine's clock picks period {period} {seconds} s before Redis's does; set the clock right, or name the period"
    );
    Err(Code::QueryFailed.error(message).retryable(true))
}
