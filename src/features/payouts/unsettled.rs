//! The periods and snapshots that have ended, and are not fully paid.

use futures_util::future::try_join;

use super::unpaid_scopes::UnpaidScopes;
use crate::board::calendar::TOTAL;
use crate::board::name::Name;
use crate::board::selector::{RankingId, Scope, is_snapshot};
use crate::error::{Result, quote};
use crate::exec::reply;
use crate::exec::response::Response;
use crate::features::events::opening_rules::Bounds;
use crate::features::payouts::stored_progress::has_payout_records;
use crate::features::snapshots::overview::Overview;
use crate::features::snapshots::stored_list::Payout;
use crate::store::agreement::current_board::with_board;
use crate::store::agreement::from_root::Intent;
use crate::store::board::Board;
use crate::store::context::Context;
use crate::store::rankings::index::{self, Status};
use crate::store::rankings::kept_periods::{keep_owed_periods, keep_these_unpaid, keep_unpaid_periods};
use crate::store::rankings::ranking::Ranking;

pub struct Ended {
    /// Those that are not settled, oldest first.
    pub periods: Vec<RankingId>,
    /// The index also lists some that `keep` has let go.
    pub has_expired: bool,
}

impl Ended {
    /// The periods that are closed, or ended `delay_s` ago. With none, it takes one round trip.
    pub async fn read(ctx: &Context, board: &Board, delay_s: u64) -> Result<Ended> {
        let definition = &board.definition;
        let ends_by_time = definition.calendar.is_none() && definition.closes_at.is_some();
        let listed = index::periods(ctx, board, if ends_by_time { Status::Settled } else { Status::Closed });
        let (mut listed, oldest) = try_join(listed, oldest_ranking(ctx, board)).await?;
        keep_these_unpaid(ctx, board, &listed);
        if ends_by_time {
            // The index leaves it out until it is closed.
            listed.entry(TOTAL.into()).or_insert(Status::Open);
            listed.retain(|_, status| *status != Status::Settled);
        }
        let find = || -> Result<Ended> {
            let has_expired =
                oldest.as_ref().zip(index::oldest_kept(ctx, board)).is_some_and(|(oldest, kept)| oldest.period < kept);
            let mut ended = Ended { periods: Vec::new(), has_expired };
            for (period, &status) in listed.iter().filter(|(period, _)| !is_snapshot(period)) {
                let whole = whole_period(ctx, board, period.clone())?;
                let is_unplayed = whole.period.as_ref().is_some_and(|period| definition.is_unplayed(period));
                let ends_at = whole.bounds().ends_at.unwrap_or(i64::MAX);
                if whole.is_expired() {
                    ended.has_expired = true;
                } else if !is_unplayed && (status == Status::Closed || ends_at <= ctx.now_s() - delay_s as i64) {
                    ended.periods.push(whole.id);
                }
            }
            Ok(ended)
        };
        let by_own_clock = find()?;
        if by_own_clock.periods.is_empty() && !by_own_clock.has_expired {
            return Ok(by_own_clock);
        }
        board.consult_redis_clock(ctx).await?;
        find()
    }
}

/// Only where the library removes the paid periods itself.
async fn oldest_ranking(ctx: &Context, board: &Board) -> Result<Option<RankingId>> {
    let mut oldest = Vec::new();
    if board.keeps_unpaid_periods() {
        for listed in board.read_each(ctx, |partition| index::list_rankings(partition, b"-", b"+", 1)).await? {
            oldest.extend(reply::strings(listed)?);
        }
    }
    oldest.iter().min().map(|name| RankingId::from_bytes(name)).transpose()
}

/// A period or a snapshot in which somebody is still to be paid.
pub struct Debt {
    id: String,
    is_snapshot: bool,
    scopes_left: u64,
    expires_at: Option<i64>,
}

pub async fn list(ctx: &Context, name: &Name) -> Result<Response> {
    with_board(ctx, name, Intent::Read, async |board| {
        let mut debts = periods(ctx, board, async |_| Ok(true)).await?;
        debts.extend(snapshots(ctx, board, async |_| Ok(true)).await?);
        let describe = |Debt { id, is_snapshot, scopes_left, expires_at }| {
            Response::Record(vec![
                ("id", Response::text(id)),
                ("snapshot", Response::Bool(is_snapshot)),
                ("scopes_left", Response::count(scopes_left)),
                ("expires_at", expires_at.map(Response::Integer).into()),
            ])
        };
        Ok(Response::List(debts.into_iter().map(describe).collect()))
    })
    .await
}

/// Those of the periods that have ended for which `counts` says so.
pub async fn periods(
    ctx: &Context,
    board: &Board,
    counts: impl AsyncFn(&Ranking) -> Result<bool>,
) -> Result<Vec<Debt>> {
    let mut debts = Vec::new();
    if board.seal.is_some() {
        return Ok(debts);
    }
    for id in Ended::read(ctx, board, 0).await?.periods {
        let period = Ranking::named(ctx, board, &id)?;
        if counts(&period).await? {
            debts.extend(debt(ctx, &period, id.period, false).await?);
        }
    }
    Ok(debts)
}

/// Those of the unpaid snapshots for which `counts` says so.
pub async fn snapshots(
    ctx: &Context,
    board: &Board,
    counts: impl AsyncFn(&Ranking) -> Result<bool>,
) -> Result<Vec<Debt>> {
    let mut debts = Vec::new();
    if board.definition.snapshots.is_none() || !board.is_stored() || board.seal.is_some() {
        return Ok(debts);
    }
    keep_owed_periods(ctx, board).await?;
    let overview = Overview::read(ctx, board).await?;
    let whole = overview.list.whole.iter().filter(|snapshot| snapshot.payout == Payout::Due);
    // One that is not built yet is counted by the period that it will be taken of.
    let periods = whole.map(|snapshot| (snapshot.id.clone(), snapshot.moment.stored_period()));
    for (id, period) in periods.chain(overview.unbuilt_payouts()?).collect::<Vec<_>>() {
        let period = whole_period(ctx, board, period)?;
        if counts(&period).await? {
            debts.extend(debt(ctx, &period, id, true).await?);
        }
    }
    Ok(debts)
}

/// The first few, for a message.
pub fn names(debts: &[Debt]) -> String {
    const SHOWN: usize = 5;
    let name = |debt: &Debt| {
        if debt.is_snapshot { format!("snapshot {}", quote(&debt.id)) } else { format!("period {}", debt.id) }
    };
    let more = if debts.len() > SHOWN { format!(" and {} more", debts.len() - SHOWN) } else { String::new() };
    debts.iter().take(SHOWN).map(name).collect::<Vec<_>>().join(", ") + &more
}

/// For each period that is kept, one of "upcoming", "open", "unpaid", "paying" and "paid".
pub async fn states(ctx: &Context, name: &Name) -> Result<Vec<(String, &'static str)>> {
    with_board(ctx, name, Intent::Read, async |board| {
        keep_unpaid_periods(ctx, board).await?;
        let (mut listed, mut states) = (index::periods(ctx, board, Status::Settled).await?, Vec::new());
        if board.definition.calendar.is_none() {
            listed.entry(TOTAL.into()).or_insert(Status::Open);
        }
        for (id, status) in listed.into_iter().filter(|(id, _)| !is_snapshot(id)) {
            let period = whole_period(ctx, board, id)?;
            let Bounds { starts_at, ends_at } = period.bounds();
            ctx.next_page();
            let state = match status {
                _ if period.is_expired() => continue,
                Status::Settled => "paid",
                Status::Closed if has_payout_records(ctx, &period).await? => "paying",
                Status::Open if starts_at.is_some_and(|time| ctx.now_s() < time) => "upcoming",
                Status::Open if ends_at.is_none_or(|time| ctx.now_s() < time) => "open",
                Status::Open | Status::Closed => "unpaid",
            };
            states.push((period.id.period, state));
        }
        Ok(states)
    })
    .await
}

fn whole_period<'a>(ctx: &Context, board: &'a Board, period: String) -> Result<Ranking<'a>> {
    Ranking::named(ctx, board, &RankingId { period, scope: Scope::new() })
}

/// `None` if there is nobody to pay.
async fn debt(ctx: &Context, period: &Ranking<'_>, id: String, is_snapshot: bool) -> Result<Option<Debt>> {
    ctx.next_page();
    let scopes_left = UnpaidScopes::load(ctx, period, None).await?.count(ctx).await?;
    let expires_at = period.expires_at.filter(|_| !is_snapshot && !period.board.keeps_unpaid_periods());
    Ok((scopes_left > 0).then_some(Debt { id, is_snapshot, scopes_left, expires_at }))
}
