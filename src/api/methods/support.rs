//! Looking up a player, and the banned.

use crate::admin::find_player;
use crate::admin::moderation::ban_list::{self, BanCursor};
use crate::api::check::{self, optional};
use crate::api::method::Call;
use crate::api::request::Action;
use crate::error::Result;

const DEFAULT_LIMIT: usize = 100;

pub fn find_player(call: &Call) -> Result<Action> {
    let [player_id, options, ..] = call.arguments;
    let (player, boards) = (check::player(player_id)?, call.chosen_boards(options)?);
    let realm = call.realm.clone();
    Ok(Action::other(async move |ctx| find_player::find_player(ctx, &realm, &player, boards.as_deref()).await))
}

pub fn list_bans(call: &Call) -> Result<Action> {
    let [name, options, ..] = call.arguments;
    let (name, [limit, cursor]) = (call.name(name)?, check::options(options, ["limit", "cursor"])?);
    let limit = optional(limit, |limit| check::how_many("limit", limit))?.unwrap_or(DEFAULT_LIMIT);
    let cursor = optional(cursor, |cursor| BanCursor::parse(&check::text("cursor", cursor, 1024)?))?;
    Ok(Action::other(async move |ctx| ban_list::list_bans(ctx, &name, limit, cursor.as_ref()).await))
}
