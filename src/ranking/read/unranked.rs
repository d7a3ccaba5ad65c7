//! A player's own entry, even if they have no rank.

use futures_util::future::{try_join, try_join4};

use super::compare::{Listed, with_previous_ranks};
use super::lookup::{self, Hidden};
use super::window_script::Row;
use super::{data, locate, numberer};
use crate::board::field::{Field, Number, Values};
use crate::board::selector::{RankingId, Scope, Selector};
use crate::board::values::may_be_left_out;
use crate::codec::position::Position;
use crate::error::{Code, Result};
use crate::exec::reply;
use crate::exec::response::{Entry, Response};
use crate::features::events::stored_attempts::UsedAttempts;
use crate::store::context::Context;
use crate::store::rankings::bans;
use crate::store::rankings::ranking::Ranking;
use crate::store::schema::Part;

/// Nil for a player who is banned.
pub async fn entry(
    ctx: &Context,
    ranking: &Ranking<'_>,
    selector: &Selector,
    players: &[Vec<u8>; 1],
    baseline: Option<&Selector>,
) -> Result<Response> {
    let (board, player) = (ranking.board, &players[0][..]);
    if board.joined.is_some() {
        return Err(Code::Unsupported.error("unranked does not work on several sources; ask the player's own"));
    }
    let mut is_newcomer = false;
    let read = async || {
        let is_banned = async { Ok(!ranking.is_of_teams() && bans::has(ctx, ranking.whole_board, player).await?) };
        let attempts_left = attempts_left(ctx, ranking, selector, player);
        // The rank comes last, so that an entry which is ranked meanwhile is not shown with none.
        let (is_banned, attempts_left, (position, is_stored), mut ranked) = try_join4(
            is_banned,
            attempts_left,
            position(ctx, ranking, player),
            locate::entries(ctx, ranking, &[player]),
        )
        .await?;
        let mut entry = match ranked.pop() {
            Some(entry) => entry,
            None if is_banned => return Ok(Vec::new()),
            None => {
                is_newcomer = !is_stored;
                without_rank(ctx, ranking, position).await?
            }
        };
        entry.extra.extend(attempts_left.map(|left| ("attempts_left", Response::count(left))));
        Ok(vec![entry])
    };
    let Some(mut entry) = with_previous_ranks(ctx, ranking, baseline, Listed::Players(players), read).await?.pop()
    else {
        return Ok(Response::Nil);
    };
    // A 0 in a field such as a lap's time would look like a record.
    let is_known = |(field, _): &(&Field, Number)| !is_newcomer || may_be_left_out(&board.definition, field, None);
    let known = board.definition.fields.iter().zip(entry.values).filter(is_known);
    let (fields, values): (Vec<Field>, Values) = known.map(|(field, value)| (field.clone(), value)).unzip();
    entry.values = values;
    Ok(Response::Entry(fields.into(), entry.into()))
}

async fn without_rank(ctx: &Context, ranking: &Ranking<'_>, position: Position) -> Result<Entry> {
    let mut row = Row::at(position);
    data::fill(ctx, ranking, std::slice::from_mut(&mut row)).await?;
    let mut entry = numberer::entry(ranking.board, row)?;
    entry.extra.push(("rank", Response::count(0)));
    Ok(entry)
}

/// What is stored, and true; or else what the player would start from.
async fn position(ctx: &Context, ranking: &Ranking<'_>, player: &[u8]) -> Result<(Position, bool)> {
    let (own, start) = try_join(find(ctx, ranking, player), starting_values(ctx, ranking, player)).await?;
    let is_stored = own.is_some();
    let blank = || Position { key: ranking.board.codec.encode_stamped(&start, 0), player: player.into() };
    Ok((own.unwrap_or_else(blank), is_stored))
}

/// Each field's start, with its carry.
pub async fn starting_values(ctx: &Context, ranking: &Ranking<'_>, player: &[u8]) -> Result<Values> {
    let (board, fields) = (ranking.board, ranking.board.definition.fields.iter());
    if board.definition.carries()
        && let Some(before) = ranking.before(ctx)?
        && let Some(previous) = find(ctx, &before, player).await?
    {
        let previous = board.codec.decode(&previous.key, player)?;
        return Ok(fields.zip(previous).map(|(field, value)| field.sum.carried(value)).collect());
    }
    Ok(fields.map(|field| field.sum.start()).collect())
}

async fn find(ctx: &Context, ranking: &Ranking<'_>, player: &[u8]) -> Result<Option<Position>> {
    Ok(lookup::positions(ctx, ranking, &[player], Hidden::Included).await?.pop())
}

async fn attempts_left(
    ctx: &Context,
    ranking: &Ranking<'_>,
    selector: &Selector,
    player: &[u8],
) -> Result<Option<u64>> {
    let Some(attempts) = ranking.board.definition.max_attempts.as_ref().filter(|_| !ranking.id.is_snapshot()) else {
        return Ok(None);
    };
    let (board, shard) = (ranking.whole_board, ranking.whole_board.shard_of(player));
    // In a league they go by the period, since they come before a seat.
    let scope = if board.definition.format.seats_players() { Scope::new() } else { ranking.id.scope.clone() };
    let counted_in = Ranking { board, id: RankingId { scope, ..ranking.id.clone() }, ..ranking.clone() };
    let stored = board.read_one(ctx, shard, counted_in.read_command(shard, "HGET", Part::ATTEMPTS).arg(player)).await?;
    let used = reply::optional(stored)?.map(|text| UsedAttempts::parse(&text)).transpose()?.unwrap_or_default();
    Ok(Some(
        attempts
            .most
            .saturating_sub(used.count_from(attempts.renewed_at(selector.latest_time(ranking.period.as_ref()))?)),
    ))
}
