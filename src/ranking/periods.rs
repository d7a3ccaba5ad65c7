//! Which periods and scopes a board has.

use std::collections::BTreeSet;

use futures_util::future::try_join_all;

use crate::board::calendar::TOTAL;
use crate::board::selector::{RankingId, Scope, Selector, Subject, is_snapshot};
use crate::error::{Error, Result, quote};
use crate::exec::response::Response;
use crate::features::events::opening_rules::Bounds;
use crate::store::agreement::current_board::with_board;
use crate::store::agreement::current_ranking::with_ranking;
use crate::store::agreement::from_root::Intent;
use crate::store::context::Context;
use crate::store::rankings::index::{self, Status};
use crate::store::rankings::kept_periods::keep_unpaid_periods;
use crate::store::rankings::ranking::Ranking;
use crate::store::rankings::walk::Walk;
use crate::store::schema::Part;

/// The period's id and its bounds, as far as it has any.
pub fn describe(ranking: &Ranking) -> Vec<(&'static str, Response)> {
    let mut record = vec![("id", Response::text(ranking.period.as_ref().map_or(TOTAL, |period| &period.id)))];
    let Bounds { starts_at, ends_at } = ranking.bounds();
    record.extend(starts_at.map(|time| ("starts_at", Response::Integer(time))));
    record.extend(ends_at.map(|time| ("ends_at", Response::Integer(time))));
    record
}

pub async fn get(ctx: &Context, selector: &Selector) -> Result<Response> {
    with_ranking(ctx, selector, Intent::Read, async |ranking| {
        // Nothing needs reading, but the calendar must be the stored one.
        let confirm =
            async |source: &Ranking| source.board.read_one(ctx, 0, source.read_command(0, "EXISTS", Part::RANKS)).await;
        try_join_all(ranking.sources().iter().map(confirm)).await?;
        let exists = ranking.board.admits(&ranking.id.period);
        Ok(exists.then(|| Response::Record(describe(ranking))).into())
    })
    .await
}

/// The periods in which the selector's scope holds entries; with no scope, in which any does.
pub async fn list(ctx: &Context, selector: &Selector) -> Result<Response> {
    with_board(ctx, &selector.name, Intent::Read, async |board| {
        keep_unpaid_periods(ctx, board).await?;
        let mut found = BTreeSet::new();
        if selector.scope.is_empty() {
            let mut walk = Walk::starting_at(board, index::oldest_kept(ctx, board).as_deref()).without_snapshots();
            while let Some(page) = walk.next_holding(ctx, &[Part::RANKS]).await? {
                for (_, id) in page {
                    if found.insert(id.period.clone()) {
                        walk.skip_period(&id.period);
                    }
                }
            }
        } else {
            for period in index::periods(ctx, board, Status::Settled).await?.into_keys().filter(|id| !is_snapshot(id)) {
                let ranking = Ranking::named(ctx, board, &RankingId { period, scope: selector.scope.clone() })?;
                if ranking.size(ctx).await? > 0 {
                    found.insert(ranking.id.period);
                }
                ctx.next_page();
            }
        }
        if let Some(calendar) = board.definition.calendar.as_ref().filter(|calendar| calendar.span.is_some()) {
            let last_played_at = board.definition.closes_at.map_or(i64::MAX, |closes_at| closes_at - 1);
            let last = calendar.at(selector.called_at_s.min(last_played_at))?.id;
            found.retain(|period| *period <= last);
        }
        Ok(Response::texts(found))
    })
    .await
}

pub async fn list_scopes(ctx: &Context, selector: &Selector) -> Result<Response> {
    with_ranking(ctx, selector, Intent::Read, async |ranking| {
        let mut scopes = scopes(ctx, ranking).await?;
        scopes.remove(&Scope::new());
        Ok(Response::texts(scopes.into_iter().map(Scope::into_vec)))
    })
    .await
}

/// For a call that has found the ranking empty, and would report that it has taken everything.
pub async fn refuse_if_all_have_scopes(ctx: &Context, ranking: &Ranking<'_>, selector: &Selector) -> Result<()> {
    let names_a_scope = ranking.sources().iter().any(|source| !source.id.scope.is_empty());
    if names_a_scope || selector.subject != Subject::Scope || ranking.is_expired() {
        return Ok(());
    }
    let mut walk = Walk::period(ranking.board, &ranking.id.period);
    while let Some(page) = walk.next_holding(ctx, &[Part::RANKS]).await? {
        if let Some((_, id)) = page.iter().find(|(_, id)| !id.scope.is_empty()) {
            let (name, scope) = (quote(&selector.name), quote(&id.scope));
            return Err(Error::invalid(format!(
                "every entry of board {name} has a scope; pick one with {{ name = {name}, scope = {scope} }}, \
                 or take all by a call for each that list_scopes gives. An export also takes scopes = true"
            )));
        }
    }
    Ok(())
}

/// The scopes of the ranking's period that hold entries. The empty one is the ranking without a scope.
pub async fn scopes(ctx: &Context, ranking: &Ranking<'_>) -> Result<BTreeSet<Scope>> {
    let (mut walk, mut scopes) = (Walk::period(ranking.board, &ranking.id.period), BTreeSet::new());
    while let Some(page) = walk.next_holding(ctx, &[Part::RANKS]).await? {
        scopes.extend(page.into_iter().map(|(_, id)| id.scope).filter(|_| !ranking.is_expired()));
    }
    Ok(scopes)
}
