//! Sets or removes an entry outright, until its period's payout has begun.

use crate::board::selector::{RankingId, Selector};
use crate::board::teams;
use crate::board::values::{Named, accepted};
use crate::command::Command;
use crate::error::{Code, Error, Result, quote};
use crate::exec::reply;
use crate::ranking::groups;
use crate::store::context::Context;
use crate::store::learning::Intent;
use crate::store::ranking::Ranking;
use crate::store::schema::Part;
use crate::store::scripts::correct_script::Correction;
use crate::store::scripts::write_reply::RowStatus;
use crate::store::tracker::with_ranking;

/// `None` removes it. Returns whether anything has changed.
pub async fn correct(ctx: &Context, selector: &Selector, player: &[u8], fields: Option<&Named>) -> Result<bool> {
    with_ranking(ctx, selector, Intent::Write, async |selected| {
        selected.check_can_change()?;
        let board = selected.board;
        if selected.is_expired() {
            return Err(selected.closed());
        }
        let key = fields.map(|fields| checked_key(selected, fields)).transpose()?;
        let own = own_ranking(ctx, selected, player).await?;
        if key.is_none() && (own.is_none() || board.is_absent()) {
            return Ok(false);
        }
        let ranking = own.ok_or_else(|| {
            Error::invalid(format!("player {} has no seat there, so they have no entry to correct", quote(player)))
        })?;
        // With a span, later periods hold what was won since, which fields must not overwrite.
        let later = if key.is_some() { Vec::new() } else { ranking.later_periods(ctx, selector.called_at_s, true)? };
        let status = if has_payout_records(ctx, &ranking).await? {
            RowStatus::Closed
        } else {
            Correction::Set { key: key.as_deref() }.apply(ctx, &ranking, &later, player).await?
        };
        match status {
            RowStatus::Closed => Err(Code::PeriodClosed.error(format!(
                "the results of period {} of board {} are final, since its payout has begun or its group is fixed",
                ranking.id.period,
                quote(&board.name)
            ))),
            RowStatus::TeamOverflow => Err(teams::sum_overflows(&ranking.id.scope)),
            status => Ok(status == RowStatus::Updated),
        }
    })
    .await
}

fn checked_key(ranking: &Ranking, fields: &Named) -> Result<Vec<u8>> {
    let definition = &ranking.board.definition;
    definition.check_has_scores("take a corrected score")?;
    let values = accepted(definition, fields)?;
    if definition.teams.is_some() {
        teams::check_points(&definition.fields[0], values[0], false)?;
    }
    Ok(ranking.board.codec.encode(&values))
}

/// In a league, the player's group, or `None` if they have no seat in the one that is selected.
async fn own_ranking<'a>(ctx: &Context, selected: &Ranking<'a>, player: &[u8]) -> Result<Option<Ranking<'a>>> {
    if selected.board.definition.teams.is_some() {
        teams::check_scope(&selected.id.scope)?;
    }
    if selected.board.definition.league.is_none() {
        return Ok(Some(selected.clone()));
    }
    let RankingId { scope, .. } = &groups::of_player(ctx, selected, player).await?.id;
    let is_meant = !scope.is_empty() && (selected.id.scope.is_empty() || selected.id.scope == *scope);
    Ok(is_meant.then(|| Ranking { board: selected.board, ..selected.of_scope(scope.clone()) }))
}

/// The script goes by a mark, which a payout that was begun in format 1 lacks.
pub async fn has_payout_records(ctx: &Context, ranking: &Ranking<'_>) -> Result<bool> {
    let (partition, period) = (&ranking.board.partitions[0], &ranking.id.period);
    let read = Command::read(partition.slot, "EXISTS")
        .args([partition.of_period(Part::SETTLEMENT, period), partition.of_period(Part::TEAM_RESULTS, period)]);
    Ok(reply::count(&ranking.board.read_one(ctx, 0, read).await?)? > 0)
}
