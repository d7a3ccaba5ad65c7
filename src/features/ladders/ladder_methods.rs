//! Ladders.

use crate::api::check::{self, optional};
use crate::api::json;
use crate::api::method::Call;
use crate::api::methods::writes::own_request_id;
use crate::api::request::Action;
use crate::error::{Error, Result, quote};
use crate::limits::{EXACT, ID_BYTES};
use crate::ranking::write::change::{Change, Write};
use crate::ranking::write::write_row::Loser;

pub fn join(call: &Call) -> Result<Action> {
    let [board, player_id, options, ..] = call.arguments;
    let (ranking, player) = (call.selector(board)?, check::player(player_id)?);
    let [data] = check::options(options, ["data"])?;
    Ok(Action::Write(Write { ranking, player, change: Change::Join { data: optional(data, json::data)? } }))
}

pub fn swap(call: &Call) -> Result<Action> {
    let [board, winner, loser, options, ..] = call.arguments;
    let (ranking, player) = (call.selector(board)?, check::id("the winner", winner, ID_BYTES)?);
    let [request_id, expected_rank] = check::options(options, ["request_id", "expect_loser_rank"])?;
    let loser = Loser {
        player: check::id("the loser", loser, ID_BYTES)?,
        expected_rank: optional(expected_rank, |rank| check::whole("expect_loser_rank", rank, 1..=EXACT as u64))?,
    };
    if loser.player == player {
        return Err(Error::invalid(format!("the winner and the loser are the same player, {}", quote(player))));
    }
    let change = Change::Swap { loser, request_id: optional(request_id, own_request_id)? };
    Ok(Action::Write(Write { ranking, player, change }))
}
