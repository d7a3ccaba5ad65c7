//! Sets or removes an entry outright, until its period's payout has begun.

pub mod correct_script;
pub mod correction_methods;
mod won_since;

use self::correct_script::Correction;
use self::won_since::{WonSince, is_better};
use super::leagues::stored_seats;
use super::payouts::stored_progress::has_payout_records;
use super::snapshots::stored_list::Payout;
use super::teams::team_rules;
use crate::board::definition::Definition;
use crate::board::field::{Field, Given, Number, Values};
use crate::board::format::Format;
use crate::board::selector::{RankingId, Selector};
use crate::board::values::{Named, accepted, by_index};
use crate::error::{Code, Error, Result, quote};
use crate::ranking::read::lookup::{self, Hidden};
use crate::ranking::read::unranked;
use crate::ranking::write::write_reply::RowStatus;
use crate::store::agreement::current_ranking::with_ranking;
use crate::store::agreement::from_root::Intent;
use crate::store::context::Context;
use crate::store::rankings::ranking::Ranking;

/// `None` removes it. Returns whether anything has changed.
pub async fn correct(
    ctx: &Context,
    selector: &Selector,
    player: &[u8],
    fields: Option<&Named>,
    reached_at: Option<u64>,
) -> Result<bool> {
    with_ranking(ctx, selector, Intent::Write, async |selected| {
        let board = selected.board;
        selected.check_is_there()?;
        if !is_unpaid_snapshot(selected) {
            selected.check_can_change()?;
        }
        if reached_at.is_some() && board.codec.stamp_sign == 0 {
            return Err(board.lacks("tiebreak = \"earliest\" or \"latest\"", "its entries have no reached_at"));
        }
        if let Some(fields) = fields.filter(|fields| reached_at.is_none() || !fields.is_empty()) {
            check_fields(&board.definition, fields)?;
        }
        let own = own_ranking(ctx, selected, player).await?;
        if fields.is_none() && (own.is_none() || board.is_absent()) {
            return Ok(false);
        }
        let ranking = own.ok_or_else(|| {
            Error::invalid(format!("player {} has no seat there, so they have no entry to correct", quote(player)))
        })?;
        let later = if selector.is_snapshot() {
            Vec::new()
        } else {
            ranking.later_periods(ctx, selector.called_at_s, fields.is_none())?
        };
        let status = match fields {
            _ if has_payout_records(ctx, &ranking).await? => RowStatus::Closed,
            Some(fields) => set(ctx, &ranking, &later, player, fields, reached_at).await?,
            None => Correction::Remove.apply(ctx, &ranking, &later, player).await?,
        };
        match status {
            RowStatus::Closed => Err(Code::PeriodClosed.error(format!(
                "the results of period {} of board {} are final, since its payout has begun or its group is fixed",
                ranking.id.period,
                quote(&board.name)
            ))),
            RowStatus::TeamOverflow => Err(team_rules::sum_overflows(&ranking.id.scope)),
            status => Ok(status == RowStatus::Updated),
        }
    })
    .await
}

fn is_unpaid_snapshot(ranking: &Ranking) -> bool {
    let list = ranking.board.snapshots.load();
    !ranking.is_of_teams() && list.stored_as(&ranking.id.period).is_some_and(|snapshot| snapshot.payout == Payout::Due)
}

fn check_fields(definition: &Definition, fields: &Named) -> Result<()> {
    definition.check_has_scores("take a corrected score")?;
    if fields.is_empty() {
        return Err(Error::invalid("fields is empty; is a value nil? To remove the entry, pass false"));
    }
    by_index(definition, fields).map(drop)
}

/// A span's `later` periods hold the wrong value too, so those that are better than the correction become it. But once the
/// period has ended, they also hold what was won since, and that stays.
async fn set(
    ctx: &Context,
    ranking: &Ranking<'_>,
    later: &[Ranking<'_>],
    player: &[u8],
    fields: &Named,
    reached_at: Option<u64>,
) -> Result<RowStatus> {
    let (definition, mut corrected) = (&ranking.board.definition, Values::new());
    let (has_ended, mut wrong) = (ranking.period.as_ref().is_some_and(|period| period.ends_at <= ctx.now_s()), None);
    let start = unranked::starting_values(ctx, ranking, player).await?;
    let correct = async |old: Option<Values>| {
        wrong.clone_from(&old);
        corrected = with_fields(definition, old, &start, fields)?;
        if has_ended
            && !later.is_empty()
            && wrong.as_ref().is_some_and(|wrong| is_better(definition, wrong, &corrected))
        {
            WonSince::check_can_be_told(ctx, ranking, player).await?;
        }
        Ok(Some(corrected.clone()))
    };
    let mut status = replace(ctx, ranking, player, reached_at, correct).await?;
    let is_lowered = wrong.as_ref().is_some_and(|wrong| is_better(definition, wrong, &corrected));
    for (after, period) in (1..).zip(later).filter(|_| is_lowered || !has_ended) {
        if !matches!(status, RowStatus::Updated | RowStatus::Unchanged) {
            break;
        }
        ctx.next_page();
        let lower = async |old: Option<Values>| match (old, &wrong) {
            (Some(old), _) if !is_better(definition, &old, &corrected) => Ok(None),
            (Some(old), Some(wrong)) if has_ended => {
                WonSince::read(ctx, ranking, player).await?.lower(definition, after, old, wrong, &corrected).map(Some)
            }
            (old, _) => Ok(old.map(|_| corrected.clone())),
        };
        if replace(ctx, period, player, reached_at.filter(|_| !has_ended), lower).await? == RowStatus::Updated {
            status = RowStatus::Updated;
        }
    }
    Ok(status)
}

/// Gives the entry the values that `choose` makes of those it has, if it makes any.
async fn replace(
    ctx: &Context,
    ranking: &Ranking<'_>,
    player: &[u8],
    reached_at: Option<u64>,
    mut choose: impl AsyncFnMut(Option<Values>) -> Result<Option<Values>>,
) -> Result<RowStatus> {
    let codec = &ranking.board.codec;
    loop {
        let found = lookup::positions(ctx, ranking, &[player], Hidden::Included).await?.pop().map(|found| found.key);
        let old = found.as_ref().map(|key| codec.decode(key, player)).transpose()?;
        let Some(values) = choose(old).await? else { return Ok(RowStatus::Unchanged) };
        // Within the same second the entry keeps its place among ties.
        let old_stamp = found.as_ref().and_then(|key| codec.stamp(key));
        let stamp = reached_at.map(|time| old_stamp.filter(|old| old / 1_000_000 == time).unwrap_or(time * 1_000_000));
        let key = stamp.map_or_else(|| codec.encode(&values), |stamp| codec.encode_stamped(&values, stamp));
        let correction = Correction::Set { key: &key, found: found.as_deref() };
        match correction.apply(ctx, ranking, &[], player).await? {
            RowStatus::Stale => {}
            status => return Ok(status),
        }
    }
}

/// A field that is left out stays as it is, or in a new entry as it starts.
fn with_fields(definition: &Definition, old: Option<Values>, start: &Values, fields: &Named) -> Result<Values> {
    if old.is_none() {
        if fields.is_empty() {
            return Err(Error::invalid("the player has no entry, so fields cannot be empty"));
        }
        accepted(definition, fields)?;
    }
    let value =
        |((field, given), &old): ((&Field, Option<Given>), &Number)| given.map_or(Ok(old), |given| field.accept(given));
    let given = definition.fields.iter().zip(by_index(definition, fields)?);
    let values: Values = given.zip(old.as_ref().unwrap_or(start)).map(value).collect::<Result<_>>()?;
    if definition.format.teams().is_some() {
        team_rules::check_points(&definition.fields[0], values[0], false)?;
    }
    Ok(values)
}

/// In a league, the player's group, or `None` if they have no seat in the one that is selected.
async fn own_ranking<'a>(ctx: &Context, selected: &Ranking<'a>, player: &[u8]) -> Result<Option<Ranking<'a>>> {
    match selected.board.definition.format {
        Format::Plain | Format::Span | Format::Ladder => return Ok(Some(selected.clone())),
        Format::Teams(_) => return team_rules::check_scope(&selected.id.scope).map(|()| Some(selected.clone())),
        Format::League(_) => {}
    }
    let RankingId { scope, .. } = &stored_seats::of_player(ctx, selected, player).await?.id;
    let is_meant = !scope.is_empty() && (selected.id.scope.is_empty() || selected.id.scope == *scope);
    Ok(is_meant.then(|| Ranking { board: selected.board, ..selected.of_scope(scope.clone()) }))
}
