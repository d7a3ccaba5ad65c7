//! Looking back at a player's changes, and undoing them.

use crate::admin::moderation::whole_realm;
use crate::api::check::{self, optional};
use crate::api::method::Call;
use crate::api::naming::Boards;
use crate::api::request::Action;
use crate::error::Result;
use crate::exec::response::Response;
use crate::features::journal::{history, revert};
use crate::limits::JOURNAL_LINES;

const DEFAULT_LIMIT: usize = 100;

pub fn history(call: &Call) -> Result<Action> {
    let [name, player_id, options, ..] = call.arguments;
    let (name, player, [limit]) = (call.name(name)?, check::player(player_id)?, check::options(options, ["limit"])?);
    let limit = optional(limit, |limit| check::how_many("limit", limit))?.unwrap_or(DEFAULT_LIMIT);
    let limit = limit.min(JOURNAL_LINES as usize);
    Ok(Action::other(async move |ctx| history::history(ctx, &name, &player, limit).await))
}

pub fn revert_player(call: &Call) -> Result<Action> {
    let [name, player_id, since, options, ..] = call.arguments;
    let (boards, player) = (call.board_or_all(name, |name| call.name(name))?, check::player(player_id)?);
    let since_ms = (check::unix_time("since", since)? * 1000.0).round() as i64;
    let [preview] = check::options(options, ["preview"])?;
    let previews = optional(preview, |preview| check::flag("preview", preview))?.unwrap_or(false);
    Ok(Action::other(async move |ctx| match &boards {
        Boards::All(realm) => whole_realm::revert(ctx, realm, &player, since_ms, previews).await,
        Boards::One(name) if previews => {
            let changes = revert::preview(ctx, name, &player, since_ms).await?;
            Ok(Response::List(changes.into_iter().map(Response::Record).collect()))
        }
        Boards::One(name) => revert::revert(ctx, name, &player, since_ms).await.map(Response::count),
    }))
}
