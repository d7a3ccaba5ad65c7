//! Putting an entry right.

use crate::api::check;
use crate::api::method::Call;
use crate::api::request::Action;
use crate::api::value::Value;
use crate::board::selector::Subject;
use crate::codec::STAMPS_WITHOUT_TIME;
use crate::error::{Error, Result};
use crate::exec::response::Response;
use crate::features::corrections;
use crate::limits::EXACT;

/// How far ahead of this machine's clock a time may be.
const DAY_S: u64 = 86_400;

pub fn correct_entry(call: &Call) -> Result<Action> {
    let [board, player_id, fields, options, ..] = call.arguments;
    let (ranking, player) = (call.selector(board)?, check::player(player_id)?);
    if matches!(&ranking.subject, Subject::GroupOf(other) if **other != *player) {
        return Err(Error::invalid("a correction goes to its own player's group; leave player out of the board"));
    }
    let fields = match fields {
        Value::Boolean(false) => None,
        Value::Table(_) => Some(check::fields(fields)?),
        _ => return Err(check::wrong("fields", "a table, or false to remove the entry", fields)),
    };
    let [reached_at] = check::options(options, ["reached_at"])?;
    let times =
        STAMPS_WITHOUT_TIME / 1_000_000 + 1..=(ranking.called_at_s as u64 + DAY_S).min(EXACT as u64 / 1_000_000);
    let reached_at = check::optional(reached_at, |time| check::whole("reached_at, in Unix seconds,", time, times))?;
    if reached_at.is_some() && fields.is_none() {
        return Err(Error::invalid("an entry that is removed takes no reached_at"));
    }
    Ok(Action::other(async move |ctx| {
        corrections::correct(ctx, &ranking, &player, fields.as_ref(), reached_at).await.map(Response::Bool)
    }))
}
