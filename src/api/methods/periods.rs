//! Periods and scopes.

use crate::admin::rankings;
use crate::api::method::Call;
use crate::api::request::Action;
use crate::board::selector::Subject;
use crate::error::{Error, Result};
use crate::ranking::periods;

pub fn get(call: &Call) -> Result<Action> {
    let [board, ..] = call.arguments;
    let ranking = call.selector_or_sources(board)?;
    Ok(Action::other(async move |ctx| periods::get(ctx, &ranking).await))
}

pub fn list(call: &Call) -> Result<Action> {
    let [board, ..] = call.arguments;
    let ranking = call.selector(board)?;
    Ok(Action::other(async move |ctx| periods::list(ctx, &ranking).await))
}

pub fn list_scopes(call: &Call) -> Result<Action> {
    let [board, ..] = call.arguments;
    let ranking = call.selector(board)?;
    Ok(Action::other(async move |ctx| periods::list_scopes(ctx, &ranking).await))
}

pub fn close(call: &Call) -> Result<Action> {
    let [board, ..] = call.arguments;
    let ranking = call.selector(board)?;
    if !ranking.scope.is_empty() || ranking.subject != Subject::Scope {
        return Err(Error::invalid(
            "close_board closes a period in every scope, and for good; leave out scope, teams and player",
        ));
    }
    Ok(Action::without_result(async move |ctx| rankings::close(ctx, &ranking).await))
}
