//! Removes what a partition's index lists: all of a retired generation, or what `keep` has let go.
//! The index shrinks as it goes, so anyone can carry on.

use super::index::{self, RANKINGS_PER_PAGE, Status, list_rankings};
use crate::board::selector::RankingId;
use crate::command::Command;
use crate::error::Result;
use crate::exec::reply;
use crate::store::board::Board;
use crate::store::context::Context;
use crate::store::guarded::{Guarded, slices};
use crate::store::jobs::steps;
use crate::store::keys::Partition;
use crate::store::rankings::kept_periods::KeptPeriods;
use crate::store::schema::Part;
use crate::store::state::closed_field;

pub const ALL_PAGES: usize = usize::MAX;
/// How long after its expiry a closed period still turns away a server whose clock is behind.
const STAYS_CLOSED_S: i64 = 7 * 86_400;

/// Removes up to `pages` pages of a generation whose states are gone. True when its index is empty.
pub async fn drop_generation(ctx: &Context, partitions: &[Partition], pages: usize) -> Result<bool> {
    let change = |partition: &Partition| Guarded::new(partition).expect_no_state();
    if !drop_rankings(ctx, partitions, ["-", "+"], pages, change).await? {
        return Ok(false);
    }
    let limit = index::periods_per_round(partitions.len());
    loop {
        let list = |p: &Partition| Command::read(p.slot, "ZRANGE").arg(p.own(Part::PERIODS)).arg(0).arg(limit - 1);
        let mut changes = Vec::new();
        for (partition, listed) in partitions.iter().zip(ctx.all(partitions.iter().map(list).collect()).await?) {
            let periods = reply::strings(listed)?;
            if !periods.is_empty() {
                changes.push(forget_periods(change(partition), partition, &periods));
            }
        }
        if changes.is_empty() {
            return Ok(true);
        }
        Guarded::send(ctx, changes).await?;
        ctx.next_page();
    }
}

/// Removes up to `pages` pages of what `keep` has let go, by the instance's clock and by Redis's.
pub async fn drop_expired(ctx: &Context, board: &Board, pages: usize) -> Result<()> {
    steps::counting(ctx, async |steps| {
        // A node that goes back to when a period was still owed something also loses this step, and then removes nothing.
        if board.can_outlast_keep() {
            let step = |partition| Guarded::new(partition).even_when_full().expect_state();
            steps.send(ctx, board.partitions.iter().map(step).collect()).await?;
        }
        drop_expired_by(ctx, board, pages, |partition| steps.require_earlier_steps(Guarded::new(partition))).await
    })
    .await
}

async fn drop_expired_by(
    ctx: &Context,
    board: &Board,
    pages: usize,
    change: impl Fn(&Partition) -> Guarded,
) -> Result<()> {
    let oldest = KeptPeriods::read(ctx, board).await?.oldest(ctx, board);
    let (Some(calendar), Some(kept)) = (&board.definition.calendar, oldest) else {
        return Ok(());
    };
    if !drop_rankings(ctx, &board.partitions, ["-", &format!("({kept}")], pages, &change).await? {
        return Ok(());
    }
    let stays_closed_from = calendar.oldest_kept(ctx.now_s() - STAYS_CLOSED_S).unwrap_or_default();
    let (mut forgotten, mut ended, mut still_closed) = (Vec::new(), Vec::new(), Vec::new());
    for (period, status) in index::periods(ctx, board, Status::Settled).await? {
        match status {
            _ if period >= kept => break,
            Status::Open => forgotten.push(period.into_bytes()),
            _ if period < stays_closed_from => forgotten.push(period.into_bytes()),
            // There is nothing left to pay.
            Status::Closed => ended.push((period, Status::Settled)),
            Status::Settled => still_closed.push(period),
        }
    }
    let per_round = index::periods_per_round(board.partitions.len());
    // Redis does not expire the keys that these periods have of their own.
    if board.can_outlast_keep() {
        still_closed.extend(ended.iter().map(|(period, _)| period.clone()));
        for periods in still_closed.chunks(per_round) {
            let unlink = |p: &Partition| change(p).unlink(periods.iter().flat_map(|id| p.keys_of_period(id)).collect());
            Guarded::send(ctx, board.partitions.iter().map(unlink).collect()).await?;
        }
    }
    for periods in forgotten.chunks(per_round) {
        let forget = |partition| forget_periods(change(partition), partition, periods);
        Guarded::send(ctx, board.partitions.iter().map(forget).collect()).await?;
    }
    for periods in ended.chunks(per_round) {
        Guarded::send(ctx, index::marks(board, periods)?.into_iter().map(Guarded::even_when_full).collect()).await?;
    }
    Ok(())
}

/// Removes every ranking of one period, and all that is known of it.
pub async fn drop_period(ctx: &Context, board: &Board, period: &str) -> Result<()> {
    let (start, end) = (format!("[{period}:"), format!("({period};"));
    drop_rankings(ctx, &board.partitions, [&start, &end], ALL_PAGES, Guarded::new).await?;
    board.change_each(ctx, |change, partition| forget_periods(change, partition, &[period.into()])).await
}

/// Drops the rankings between two bounds. True when none is left.
///
/// A period's own keys go in one step with its last ranking, since upkeep looks no further once it finds none.
async fn drop_rankings(
    ctx: &Context,
    partitions: &[Partition],
    [start, end]: [&str; 2],
    pages: usize,
    change: impl Fn(&Partition) -> Guarded,
) -> Result<bool> {
    let limit = (RANKINGS_PER_PAGE / partitions.len()).max(8);
    for _ in 0..pages {
        let list = |partition| list_rankings(partition, start.as_bytes(), end.as_bytes(), limit + 1);
        let listed = ctx.all(partitions.iter().map(list).collect()).await?;
        let (mut changes, mut more) = (Vec::new(), false);
        for (partition, members) in partitions.iter().zip(listed) {
            let mut members = reply::strings(members)?;
            more |= members.len() > limit;
            if !members.is_empty() {
                // A damaged member has no keys, and must not make its board impossible to delete.
                let ids = Vec::from_iter(members.iter().map(|one| RankingId::from_bytes(one).unwrap_or_default()));
                let mut keys = Vec::new();
                for (at, id) in ids.iter().enumerate().take(limit) {
                    keys.extend(partition.keys_of_ranking(id));
                    if ids.get(at + 1).is_none_or(|next| next.period != id.period) {
                        keys.extend(partition.keys_of_period(&id.period));
                    }
                }
                members.truncate(limit);
                changes.push(change(partition).unlink(keys).run(
                    "ZREM",
                    &partition.own(Part::RANKINGS),
                    &slices(&members),
                ));
            }
        }
        Guarded::send(ctx, changes).await?;
        if !more {
            return Ok(true);
        }
        if pages == ALL_PAGES {
            ctx.next_page();
        }
    }
    Ok(false)
}

fn forget_periods(change: Guarded, partition: &Partition, periods: &[Vec<u8>]) -> Guarded {
    let ids = periods.iter().map(|period| String::from_utf8_lossy(period));
    let closed_fields: Vec<Vec<u8>> = ids.clone().map(|id| closed_field(&id).into_vec()).collect();
    change
        .unlink(ids.flat_map(|id| partition.keys_of_period(&id).collect::<Vec<_>>()).collect())
        .run("HDEL", &partition.state, &slices(&closed_fields))
        .run("ZREM", &partition.own(Part::PERIODS), &slices(periods))
}
