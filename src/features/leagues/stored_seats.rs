//! Finds the group of a league that a call means.

use super::stored_league::{parse_seat, read_seat};
use crate::board::selector::{Selector, Subject};
use crate::error::{Error, Result, quote};
use crate::exec::response::Response;
use crate::store::context::Context;
use crate::store::rankings::ranking::Ranking;

/// `selected` is what the selector gave, and `named` the player whom the method names, if it names one. A board that is
/// no league has it right already.
pub async fn choose<'a>(
    ctx: &Context,
    selected: &Ranking<'a>,
    selector: &Selector,
    named: Option<&[u8]>,
) -> Result<Ranking<'a>> {
    if !selected.board.definition.format.seats_players() {
        return Ok(selected.clone());
    }
    match (&selector.subject, named) {
        _ if !selector.scope.is_empty() => Ok(selected.of_scope(selector.scope.clone())),
        (Subject::GroupOf(player), _) => of_player(ctx, selected, player).await,
        (_, Some(player)) => of_player(ctx, selected, player).await,
        (_, None) => Err(Error::invalid(format!(
            "board {0} is a league; pick a group with {{ name = {0}, player = id }} or with its scope",
            quote(&selector.name)
        ))),
    }
}

/// The player's group in the period or the snapshot. If they have no seat, it is a ranking that holds nothing.
pub async fn of_player<'a>(ctx: &Context, period: &Ranking<'a>, player: &[u8]) -> Result<Ranking<'a>> {
    let (board, shard) = (period.whole_board, period.whole_board.shard_of(player));
    let seat = board.read_one(ctx, shard, read_seat(&board.partitions[shard], &period.id.period, player)).await?;
    Ok(period.of_scope(parse_seat(seat)?.unwrap_or_default()))
}

pub fn describe(group: &Ranking) -> [(&'static str, Response); 2] {
    [("tier", tier(group)), ("scope", Response::text(&group.id.scope[..]))]
}

pub fn tier(group: &Ranking) -> Response {
    let found = group.board.definition.format.league().and_then(|league| league.group(&group.id.scope));
    found.map(|group| Response::text(group.tier.name.as_str())).into()
}
