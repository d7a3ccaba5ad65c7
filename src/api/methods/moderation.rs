//! Bans and erasure.

use crate::admin::moderation;
use crate::admin::moderation::{erasure, whole_realm};
use crate::api::method::Call;
use crate::api::naming::Boards;
use crate::api::request::Action;
use crate::api::value::Value;
use crate::api::{check, naming};
use crate::board::name::Name;
use crate::board::selector::Subject;
use crate::error::{Error, Result};
use crate::exec::response::Response;

pub fn ban(call: &Call) -> Result<Action> {
    let (boards, player) = boards_and_player(call)?;
    Ok(Action::without_result(async move |ctx| match &boards {
        Boards::One(name) => moderation::ban(ctx, name, &player).await,
        Boards::All(realm) => whole_realm::set_ban(ctx, realm, &player, true).await,
    }))
}

pub fn unban(call: &Call) -> Result<Action> {
    let (boards, player) = boards_and_player(call)?;
    Ok(Action::without_result(async move |ctx| match &boards {
        Boards::One(name) => moderation::unban(ctx, name, &player).await,
        Boards::All(realm) => whole_realm::set_ban(ctx, realm, &player, false).await,
    }))
}

pub fn is_banned(call: &Call) -> Result<Action> {
    let (boards, player) = boards_and_player(call)?;
    Ok(Action::other(async move |ctx| {
        let is_banned = match &boards {
            Boards::One(name) => moderation::is_banned(ctx, name, &player).await,
            Boards::All(realm) => whole_realm::is_banned(ctx, realm, &player).await,
        };
        is_banned.map(Response::Bool)
    }))
}

pub fn erase(call: &Call) -> Result<Action> {
    let [player_id, options, ..] = call.arguments;
    let (boards, realm) = (call.chosen_boards(options)?, call.realm.clone());
    let mut players = match player_id {
        Value::Table(_) => check::players("player_id", player_id)?,
        _ => vec![check::player(player_id)?],
    };
    players.sort_unstable();
    players.dedup();
    Ok(Action::other(async move |ctx| {
        erasure::erase(ctx, &realm, &players, boards.as_deref()).await.map(Response::count)
    }))
}

fn boards_and_player(call: &Call) -> Result<(Boards, Vec<u8>)> {
    let [name, player_id, ..] = call.arguments;
    Ok((call.board_or_all(name, |name| board_of_players(call, name))?, check::player(player_id)?))
}

/// The usual advice, to pass the name alone, would ban a player who has the team's name.
fn board_of_players(call: &Call, board: Value) -> Result<Name> {
    let selector = call.selector(board)?;
    if selector.subject == Subject::Teams || !selector.scope.is_empty() {
        return Err(Error::invalid(
            "teams cannot be banned, nor can scopes: a ban is of one player, in every period and scope of the board. \
             Ban each member under the board's name alone, or empty the team with clear_board",
        ));
    }
    naming::whole_board(selector)
}
