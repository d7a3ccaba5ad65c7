//! Periods and scopes, and merging one ranking into another.

use crate::admin::merge::merge;
use crate::admin::merge::plan::Merge;
use crate::admin::rankings;
use crate::api::check::{self, optional};
use crate::api::method::Call;
use crate::api::request::Action;
use crate::board::selector::Subject;
use crate::error::{Error, Result};
use crate::limits;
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

pub fn merge_boards(call: &Call) -> Result<Action> {
    let [from, to, options, ..] = call.arguments;
    let (from, to) = (call.selector_or_sources(from)?, call.selector(to)?);
    let [operator, map_id, map_fields, merge_id, on_progress] =
        check::options(options, ["operator", "map_id", "map_fields", "merge_id", "on_progress"])?;
    let plan = Merge {
        from,
        to,
        operator: optional(operator, |operator| check::word("operator", operator))?,
        merge_id: optional(merge_id, |id| check::id("merge_id", id, limits::ID_BYTES))?,
        maps_ids: check::has_function("map_id", map_id)?,
        maps_fields: check::has_function("map_fields", map_fields)?,
        reports: check::has_function("on_progress", on_progress)?,
    };
    Ok(Action::other(async move |ctx| merge(ctx, &plan).await))
}
