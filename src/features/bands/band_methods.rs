//! A player's band.

use crate::api::check;
use crate::api::method::Call;
use crate::api::request::{Action, ReadCost};
use crate::error::Result;
use crate::features::bands;

pub fn get_band(call: &Call) -> Result<Action> {
    let [board, player_id, ..] = call.arguments;
    let player = check::player(player_id)?;
    Ok(Action::read(
        call.selector_or_sources(board)?,
        ReadCost { listed: 1, players: 1, has_steps: true },
        async move |ctx, ranking| bands::get(ctx, ranking, &player).await,
    ))
}
