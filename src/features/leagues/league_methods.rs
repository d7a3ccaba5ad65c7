//! Leagues.

use crate::api::check;
use crate::api::method::Call;
use crate::api::request::Action;
use crate::error::Result;
use crate::features::leagues;
use crate::limits::FIELD_NAME_BYTES;

pub fn get(call: &Call) -> Result<Action> {
    let [board, player_id, ..] = call.arguments;
    let (period, player) = (call.selector(board)?, check::player(player_id)?);
    Ok(Action::other(async move |ctx| leagues::get(ctx, &period, &player).await))
}

pub fn set_tier(call: &Call) -> Result<Action> {
    let [name, player_id, tier, ..] = call.arguments;
    let (name, player, tier) =
        (call.name(name)?, check::player(player_id)?, check::text("the tier", tier, FIELD_NAME_BYTES)?);
    Ok(Action::without_result(async move |ctx| leagues::set_tier(ctx, &name, &player, &tier).await))
}
