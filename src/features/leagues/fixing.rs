//! Fixes the results of the groups that no seating has fixed, for a payout or before their period expires.

use std::time::Duration;

use super::league_script;
use super::stored_league::{parse_unfixed, read_unfixed};
use crate::board::selector::{RankingId, Scope};
use crate::command::Command;
use crate::error::Result;
use crate::exec::reply;
use crate::store::board::Board;
use crate::store::context::Context;
use crate::store::rankings::index::{self, list_rankings};
use crate::store::rankings::ranking::Ranking;
use crate::store::rankings::removal::{self, ALL_PAGES};
use crate::store::token::token;

/// For late writes.
const GRACE_S: i64 = 60;
const GIVE_WAY_FOR: Duration = Duration::from_millis(20);

/// What a league is due, as one round trip tells.
pub struct FixingDue {
    /// Each with a shard that has groups to fix in it, oldest first.
    periods: Vec<(String, usize)>,
    has_expired_periods: bool,
}

impl FixingDue {
    pub async fn read(ctx: &Context, board: &Board) -> Result<FixingDue> {
        if !board.definition.has_keep() {
            return Ok(FixingDue { periods: Vec::new(), has_expired_periods: false });
        }
        let oldest_kept = index::oldest_kept(ctx, board).unwrap_or_default();
        let kept_from = format!("({oldest_kept}");
        let mut reads = Vec::new();
        for (shard, partition) in board.partitions.iter().enumerate() {
            let expired = list_rankings(partition, b"-", kept_from.as_bytes(), 1);
            // A period whose groups have all been cleared has seats, and no rankings.
            let first_open = index::read_first_open_period(partition);
            let time = Command::read(partition.slot, "TIME");
            reads.extend([read_unfixed(partition), time, expired, first_open].map(|read| (shard, read)));
        }
        let (mut replies, mut due) =
            (board.read(ctx, reads).await?.into_iter(), FixingDue { periods: Vec::new(), has_expired_periods: false });
        for shard in 0..board.partitions.len() {
            let [unfixed, time, expired, first_open] = std::array::from_fn(|_| replies.next().unwrap_or_default());
            let now_ms = ctx.shard_time_ms(time)?;
            for (id, _) in parse_unfixed(unfixed)? {
                // Not the end that is stored with it, since `closes_at` may have been moved.
                let period = Ranking::named(ctx, board, &RankingId { period: id, scope: Scope::new() })?;
                let due_at = period.bounds().ends_at.map(|ends_at| ends_at + GRACE_S).max(period.expires_at);
                // A period that waits for its payout is fixed by that.
                if due_at.is_some_and(|time| time * 1000 <= now_ms) && !board.keeps_unpaid_periods() {
                    due.periods.push((period.id.period, shard));
                }
            }
            due.has_expired_periods |= !reply::list(expired)?.is_empty()
                || reply::strings(first_open)?.iter().any(|period| &period[..] < oldest_kept.as_bytes());
        }
        due.periods.sort_unstable();
        Ok(due)
    }

    /// Adds the periods that it completes to `pieces`. Unless it `waits`, it leaves to another server what that is doing.
    pub async fn run(&self, ctx: &Context, board: &Board, waits: bool, pieces: &mut u64) -> Result<()> {
        board.check_clock_may_change_it(ctx)?;
        for shards in self.periods.chunk_by(|a, b| a.0 == b.0) {
            let period = Ranking::named(ctx, board, &RankingId { period: shards[0].0.clone(), scope: Scope::new() })?;
            if !fix_shards(ctx, &period, shards.iter().map(|(_, shard)| *shard), waits).await? {
                return Ok(());
            }
            *pieces += 1;
        }
        if self.has_expired_periods {
            removal::drop_expired(ctx, board, ALL_PAGES).await?;
        }
        Ok(())
    }
}

/// Fixes every group of a period that is closed.
pub async fn fix_period(ctx: &Context, period: &Ranking<'_>) -> Result<()> {
    fix_shards(ctx, period, period.shards(), true).await.map(drop)
}

/// Fixes every group of the periods that are over at this time. Any other board has none.
pub async fn fix_ended_periods(ctx: &Context, board: &Board, at: i64) -> Result<()> {
    if !board.definition.format.seats_players() {
        return Ok(());
    }
    for (shard, unfixed) in board.read_each(ctx, read_unfixed).await?.into_iter().enumerate() {
        for (id, _) in parse_unfixed(unfixed)? {
            let period = Ranking::named(ctx, board, &RankingId { period: id, scope: Scope::new() })?;
            if period.bounds().ends_at.is_some_and(|ends_at| ends_at <= at) {
                fix_shards(ctx, &period, [shard].into_iter(), true).await?;
            }
        }
    }
    Ok(())
}

/// Several servers may do this at once, but that would only keep Redis from the game. So each gives way to any with a
/// higher name. False if it has left the work to one.
async fn fix_shards(
    ctx: &Context,
    period: &Ranking<'_>,
    shards: impl Iterator<Item = usize>,
    waits: bool,
) -> Result<bool> {
    let fixer = token();
    for shard in shards {
        // The first answer may name a server that has died.
        let mut is_first = true;
        while let Some(last_fixer) = league_script::fix_page(ctx, period, shard, &fixer).await? {
            ctx.next_page();
            if !std::mem::take(&mut is_first) && last_fixer[..] > *fixer.as_bytes() {
                if !waits {
                    return Ok(false);
                }
                ctx.pause(GIVE_WAY_FOR).await;
            }
        }
        ctx.next_page();
    }
    Ok(true)
}
