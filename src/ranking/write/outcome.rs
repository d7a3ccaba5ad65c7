//! Turns what the write script says of one row into the caller's answer.

use redis::Value;

use super::change::{Change, Write};
use super::write_reply::{RanksInShard, RowResult, RowStatus};
use super::write_row::{RowAction, WriteRow};
use super::{overtaken, plan};
use crate::board::calendar::TOTAL;
use crate::board::selector::{Selector, When};
use crate::codec::position::Position;
use crate::error::{Code, Error, Result, quote};
use crate::exec::reply;
use crate::exec::response::Response;
use crate::features::leagues::stored_seats;
use crate::features::teams::team_rules;
use crate::ranking::read::locate_script::Standing;
use crate::ranking::read::{locate, numberer};
use crate::store::context::Context;
use crate::store::rankings::ranking::Ranking;

/// The status as the caller sees it, unless the row was refused.
pub fn check(ranking: &Ranking, write: &Write, status: RowStatus) -> Result<&'static str> {
    match status {
        RowStatus::Updated => Ok("updated"),
        RowStatus::Unchanged => Ok("unchanged"),
        RowStatus::Duplicate => Ok("duplicate"),
        RowStatus::Banned => Ok("banned"),
        RowStatus::Stale => Ok("stale"),
        RowStatus::NoAttempts => Ok("no_attempts"),
        RowStatus::NotOpen => Err(not_open(ranking, &write.ranking)),
        RowStatus::Closed => Err(closed(ranking, &write.ranking)),
        RowStatus::NotPoints => Err(team_rules::not_points(&ranking.board.definition.fields[0], "the sum")),
        RowStatus::TeamOverflow => Err(team_rules::sum_overflows(&ranking.id.scope)),
        RowStatus::OtherGroup => Err(Error::invalid(format!(
            "player {} has no seat in group {}; leave the scope out, and the league finds their group",
            quote(&write.player),
            quote(&ranking.id.scope)
        ))),
        RowStatus::Later(wait_ms) => Err(Code::NotOpen.error(format!(
            "period {} of board {} begins in {} s by Redis's clock; is this machine's clock ahead?",
            ranking.id.period,
            quote(&ranking.board.name),
            wait_ms.div_ceil(1000)
        ))),
        RowStatus::Moved => Err(Error::internal("a write did not follow its player")),
        RowStatus::Overflow(field) => Err(overflow(ranking, write, field)),
    }
}

fn closed(ranking: &Ranking, selector: &Selector) -> Error {
    match (ranking.board.definition.closes_at, &selector.when) {
        (Some(closes_at), When::At(time)) if *time >= closes_at => Code::PeriodClosed.error(format!(
            "board {} is closed at the write's at, from {closes_at} on; give the time of the match, or leave at out",
            quote(&ranking.board.name)
        )),
        _ => ranking.closed(),
    }
}

fn not_open(ranking: &Ranking, selector: &Selector) -> Error {
    let (name, now_s) = (quote(&ranking.board.name), selector.called_at_s);
    let (opens_at, period) = (ranking.board.definition.opens_at, ranking.period.as_ref());
    Code::NotOpen.error(match (opens_at, period) {
        (Some(opens_at), _) if now_s < opens_at => {
            format!("board {name} opens in {} s, at {opens_at}", opens_at - now_s)
        }
        (Some(opens_at), _) if matches!(selector.when, When::At(time) if time < opens_at) => {
            format!("the write's at is before board {name} opened, at {opens_at}; give the time of the match, or leave at out")
        }
        (_, Some(period)) if (period.starts_at..period.ends_at).contains(&now_s) => format!(
            "period {} of board {name} has ended, and the next opens in {} s, at {}",
            period.id,
            period.ends_at - now_s,
            period.ends_at
        ),
        _ => format!("board {name} is not open at that time in period {}", ranking.id.period),
    })
}

fn overflow(ranking: &Ranking, write: &Write, field_number: usize) -> Error {
    let definition = &ranking.board.definition;
    let refusal = match (field_number.checked_sub(1), &write.change) {
        (Some(index), _) => definition.fields.get(index).map(|field| field.out_of_range("the sum")),
        (None, Change::Update(update)) => plan::refusal_for_newcomer(definition, update),
        (None, _) => None,
    };
    refusal.unwrap_or_else(|| Error::internal("Redis refused a value that fits"))
}

pub async fn response(
    ctx: &Context,
    ranking: &Ranking<'_>,
    write: &Write,
    row: &WriteRow<'_>,
    result: RowResult,
) -> Result<Response> {
    let status = check(ranking, write, result.status)?;
    match row.action {
        RowAction::Remove if result.status == RowStatus::Stale => {
            return Ok(Response::Two([Response::Bool(false), Response::Word(status)].into()));
        }
        RowAction::Remove => return Ok(Response::Bool(result.status == RowStatus::Updated)),
        RowAction::Join | RowAction::Swap => return ladder_response(status, &result.details),
        RowAction::Write | RowAction::WriteAndRank => {}
    }
    let key = match result.status {
        _ if !result.key.is_empty() => Some(&result.key),
        RowStatus::Updated | RowStatus::Unchanged => row.key.as_ref(),
        _ => None,
    };
    let mut record = Vec::with_capacity(if row.action == RowAction::WriteAndRank { 5 } else { 3 });
    record.push(("status", Response::Word(status)));
    let period = ranking.period.as_ref().map_or(Response::Word(TOTAL), |period| Response::text(period.id.as_str()));
    record.push(("period", period));
    if let Some(key) = key {
        let values = ranking.board.codec.decode(key, row.player)?;
        record.push(("fields", Response::Fields(ranking.board.definition.fields.clone(), values)));
    }
    if let Some(most) = row.conditions.max_attempts {
        record.push(("attempts_left", Response::count(most.saturating_sub(result.attempts_used))));
    }
    let group = result.group.map(|scope| ranking.of_scope(scope.into()));
    if let Some(group) = &group {
        record.extend(stored_seats::describe(group));
    }
    if row.action == RowAction::WriteAndRank {
        let ranking = group.as_ref().unwrap_or(ranking);
        // The write stands even if a further read fails, so that must not turn it into a failure.
        Box::pin(add_ranks(ctx, ranking, write, key, result.details, &mut record)).await.ok();
    }
    Ok(Response::Record(record))
}

fn ladder_response(status: &'static str, ranks: &[Value]) -> Result<Response> {
    let mut record = vec![("status", Response::Word(status))];
    for (name, rank) in ["rank", "previous_rank", "loser_rank"].into_iter().zip(ranks) {
        record.push((name, Response::Integer(reply::integer(rank)?)));
    }
    Ok(Response::Record(record))
}

/// Adds the player's rank before the write and after it, 0 for none, and then those overtaken.
async fn add_ranks(
    ctx: &Context,
    ranking: &Ranking<'_>,
    write: &Write,
    key: Option<&Vec<u8>>,
    details: Vec<Value>,
    record: &mut Vec<(&'static str, Response)>,
) -> Result<()> {
    let standing = |key: Vec<u8>, (index, above)| Standing {
        position: Position { key, player: write.player.clone() },
        index,
        above,
        detail: Value::Nil,
    };
    let (mut details, mut standings) = (details.into_iter(), Vec::new());
    let (mut is_ranked, mut was_ranked) = (false, false);
    if let Some((key, in_shard)) = key.zip(RanksInShard::take(&mut details)?) {
        (is_ranked, was_ranked) = (in_shard.after.is_some(), !in_shard.old_key.is_empty());
        standings.extend(in_shard.after.map(|after| standing(key.clone(), after)));
        standings.extend(was_ranked.then(|| standing(in_shard.old_key, in_shard.before)));
    }
    locate::add_other_shards(ctx, ranking, &mut standings).await?;
    let (after, before) = (standings.first().filter(|_| is_ranked), standings.last().filter(|_| was_ranked));
    for (name, standing) in [("rank", after), ("previous_rank", before)] {
        record.push((name, Response::count(standing.and_then(|standing| standing.rank(ranking)).unwrap_or(0))));
    }
    if let Some(among) = write.overtaken() {
        let entries = match (details.next(), after) {
            (Some(listed), _) => overtaken::from_script(ctx, ranking, listed).await?,
            (None, Some(after)) => overtaken::across_shards(ctx, ranking, among, before, after).await?,
            (None, None) => Vec::new(),
        };
        record.push(("overtaken", numberer::listing(ranking.board, entries)));
    }
    Ok(())
}
