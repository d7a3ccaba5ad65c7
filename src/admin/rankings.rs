//! Closing a period, and clearing a ranking.

use std::time::Duration;

use futures_util::future::try_join_all;

use crate::board::selector::{RankingId, Scope, Selector, When};
use crate::error::{Code, Result};
use crate::exec::reply;
use crate::features::leagues::stored_seats;
use crate::features::payouts::owed::NotHalfPaid;
use crate::features::snapshots::overview::Urgency;
use crate::features::snapshots::stored_snapshots::{end_schedule, read_owed};
use crate::features::snapshots::upkeep::finish_owed;
use crate::features::teams::team_rules;
use crate::store::agreement::current_ranking::with_ranking;
use crate::store::agreement::from_root::Intent;
use crate::store::board::Board;
use crate::store::context::Context;
use crate::store::guarded::Guarded;
use crate::store::jobs::steps::{StepCounter, lost_writes};
use crate::store::rankings::index::{self, Status};
use crate::store::rankings::ranking::Ranking;
use crate::store::rankings::{clearings, ledger};
use crate::store::schema::Part;

pub async fn close(ctx: &Context, selector: &Selector) -> Result<()> {
    with_ranking(ctx, selector, Intent::Write, async |ranking| {
        ranking.check_can_change()?;
        check_clocks_agree(ctx, ranking, selector).await?;
        let board = ranking.board;
        let mut changes = index::marks(board, &[(ranking.id.period.clone(), Status::Closed)])?;
        if board.definition.calendar.is_none() && board.definition.schedule().is_some() {
            let now_ms = board.upkeep_time_ms(ctx).await?;
            changes = changes.into_iter().map(|change| end_schedule(change, now_ms)).collect();
        }
        Guarded::send(ctx, changes).await.map(drop)
    })
    .await
}

pub async fn clear(ctx: &Context, selector: &Selector, drops_unpaid: bool) -> Result<()> {
    // A ranking must not be cleared again because tidying after it has to start again.
    let mut cleared = None;
    let outcome = with_ranking(ctx, selector, Intent::Write, async |ranking| {
        let board = ranking.board;
        let Cleared { rankings, steps } = match &cleared {
            Some(cleared) => cleared,
            None => cleared.insert(clear_selected(ctx, ranking, selector, drops_unpaid).await?),
        };
        try_join_all(rankings.iter().map(|(id, clearing)| ledger::forget_ranking(ctx, board, id, clearing, steps)))
            .await?;
        if board.definition.format.joins_its_scopes() {
            forget_period_if_empty(ctx, board, &ranking.id.period, steps).await?;
        }
        steps.finish(ctx).await.map(drop)
    });
    let outcome = outcome.await;
    ctx.memory.cache.forget(&selector.name);
    outcome
}

/// A merge can take the teams' ranking, or go to a whole league. Either is cleared by clearing each of its scopes.
async fn forget_period_if_empty(ctx: &Context, board: &Board, period: &str, steps: &StepCounter) -> Result<()> {
    let (start, end) = (format!("[{period}:"), format!("({period};"));
    for listed in
        board.read_each(ctx, |partition| index::list_rankings(partition, start.as_bytes(), end.as_bytes(), 1)).await?
    {
        if !reply::list(listed)?.is_empty() {
            return Ok(());
        }
    }
    let id = RankingId { period: period.into(), scope: Scope::new() };
    let clearing = clearings::read(ctx, board, &id).await?;
    let renew = clearings::renew(board.change(0)?.even_when_full(), board, &id);
    if !steps.send(ctx, vec![steps.require_earlier_steps(renew)]).await? {
        return Err(lost_writes());
    }
    ledger::forget_ranking(ctx, board, &id, &clearing, steps).await
}

#[derive(Default)]
struct Cleared {
    /// Each with the token that it had.
    rankings: Vec<(RankingId, Vec<u8>)>,
    steps: StepCounter,
}

async fn clear_selected(
    ctx: &Context,
    ranking: &Ranking<'_>,
    selector: &Selector,
    drops_unpaid: bool,
) -> Result<Cleared> {
    let board = ranking.board;
    ranking.check_can_change()?;
    if board.is_absent() {
        return Ok(Cleared::default());
    }
    if board.definition.format.teams().is_some() {
        team_rules::check_scope(&ranking.id.scope)?;
    }
    check_clocks_agree(ctx, ranking, selector).await?;
    let mut rankings = vec![stored_seats::choose(ctx, ranking, selector, None).await?];
    rankings.extend(rankings[0].later_periods(ctx, selector.called_at_s, true)?);
    let clearings = try_join_all(rankings.iter().map(|ranking| clearings::read(ctx, board, &ranking.id))).await?;
    loop {
        let guarded = if drops_unpaid { &[] } else { &rankings[..] };
        let payouts = try_join_all(guarded.iter().map(|ranking| NotHalfPaid::check(ctx, ranking))).await?;
        finish_owed(ctx, board, Urgency::BeforeChange).await?;
        let owed = if board.definition.snapshots.is_some() { read_owed(ctx, board).await? } else { Vec::new() };
        // Clearing saves nothing, so it must not come between a snapshot's moment and its copy.
        if owed.iter().any(|owed| owed.needs_saved_entries(board)) {
            continue;
        }
        let clear = |shard| {
            let change = payouts.iter().fold(board.change(shard)?, |change, payout| payout.require(shard, change));
            let change = match owed.get(shard) {
                Some(owed) => owed.expect_unchanged(change),
                None => change,
            };
            Ok(clear_shard(board, shard, change, &rankings))
        };
        let command = |change: Guarded| match board.definition.format.teams() {
            Some(_) => change.into_command_disbanding(board, &rankings[0].id),
            None => change.into_command(),
        };
        let steps = StepCounter::default();
        if steps.send_as(ctx, (0..board.partitions.len()).map(clear).collect::<Result<_>>()?, command).await? {
            return Ok(Cleared {
                rankings: rankings.into_iter().map(|ranking| ranking.id).zip(clearings).collect(),
                steps,
            });
        }
    }
}

fn clear_shard(board: &Board, shard: usize, mut change: Guarded, rankings: &[Ranking]) -> Guarded {
    let partition = &board.partitions[shard];
    for ranking in rankings {
        change = change.run("ZREM", &partition.own(Part::RANKINGS), &[&ranking.id.to_bytes()]);
        change = change.unlink(partition.keys_of_ranking(&ranking.id).collect());
        if shard == 0 {
            change = clearings::renew(change, board, &ranking.id);
        }
    }
    change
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
