//! Putting an entry right.

use crate::api::check::{self};
use crate::api::method::Call;
use crate::api::request::Action;
use crate::api::value::Value;
use crate::board::selector::Subject;
use crate::error::{Error, Result};
use crate::exec::response::Response;
use crate::features::corrections;

pub fn correct_entry(call: &Call) -> Result<Action> {
    let [board, player_id, fields, ..] = call.arguments;
    let (ranking, player) = (call.selector(board)?, check::player(player_id)?);
    if matches!(&ranking.subject, Subject::GroupOf(other) if **other != *player) {
        return Err(Error::invalid("a correction goes to its own player's group; leave player out of the board"));
    }
    let fields = match fields {
        Value::Boolean(false) => None,
        Value::Table(_) => Some(check::fields(fields)?),
        _ => return Err(check::wrong("fields", "a table, or false to remove the entry", fields)),
    };
    Ok(Action::other(async move |ctx| {
        corrections::correct(ctx, &ranking, &player, fields.as_ref()).await.map(Response::Bool)
    }))
}
