//! Looking up a player, and the banned.

use crate::admin::find_player;
use crate::admin::moderation::ban_list::{self, BanCursor};
use crate::admin::moderation::whole_realm;
use crate::api::check::{self, optional};
use crate::api::method::Call;
use crate::api::naming::Boards;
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
    let (boards, [limit, cursor]) =
        (call.board_or_all(name, |name| call.name(name))?, check::options(options, ["limit", "cursor"])?);
    let limit = optional(limit, |limit| check::how_many("limit", limit))?.unwrap_or(DEFAULT_LIMIT);
    let cursor = optional(cursor, |cursor| check::text("cursor", cursor, 1024))?;
    Ok(match boards {
        Boards::One(name) => {
            let cursor = cursor.as_deref().map(BanCursor::parse).transpose()?;
            Action::other(async move |ctx| ban_list::list_bans(ctx, &name, limit, cursor.as_ref()).await)
        }
        Boards::All(realm) => {
            let after = hex::decode(cursor.unwrap_or_default()).map_err(|_| ban_list::not_a_cursor())?;
            Action::other(async move |ctx| whole_realm::list_bans(ctx, &realm, limit, &after).await)
        }
    })
}
