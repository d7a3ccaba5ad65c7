//! Merging one ranking into another, and boards or realms whole.

use crate::admin::merge::plan::Merge;
use crate::admin::whole_merge::request::{Ends, WholeMerge};
use crate::admin::{merge, whole_merge};
use crate::api::check::{self, flag, optional};
use crate::api::method::Call;
use crate::api::request::Action;
use crate::api::value::Value;
use crate::error::{Error, Result};
use crate::limits;

pub fn merge_boards(call: &Call) -> Result<Action> {
    let [from, to, options, ..] = call.arguments;
    let [whole] = options.as_table().map_or(Ok([Value::Nil]), |table| table.get(["whole"]))?;
    if optional(whole.present(), |whole| flag("whole", whole))? == Some(true) {
        let is_list = from.as_table().is_some();
        let sources = if is_list {
            check::list("from", from, |_, board| call.plain_name(board))?
        } else {
            vec![call.plain_name(from)?]
        };
        let target = call.plain_name(to)?;
        let labels = sources.iter().chain([&target]).map(|name| call.realm.relative(name).into()).collect();
        return merge_whole(Ends::Boards { sources, target }, labels, options);
    }
    let [operator, map_id, map_fields, merge_id, on_progress, _] =
        check::options(options, ["operator", "map_id", "map_fields", "merge_id", "on_progress", "whole"])?;
    let plan = Merge {
        from: call.selector_or_sources(from)?,
        to: call.selector(to)?,
        operator: optional(operator, |operator| check::word("operator", operator))?,
        merge_id: optional(merge_id, |id| check::id("merge_id", id, limits::ID_BYTES))?,
        maps_ids: check::has_function("map_id", map_id)?,
        maps_fields: check::has_function("map_fields", map_fields)?,
        reports: check::has_function("on_progress", on_progress)?,
    };
    Ok(Action::other(async move |ctx| merge::merge(ctx, &plan).await))
}

pub fn merge_realms(call: &Call) -> Result<Action> {
    let [realms, into, options, ..] = call.arguments;
    let read =
        |at: usize, name: Value| check::realm(call.realm, name).map_err(|error| error.at(format!("realms[{at}]")));
    let (sources, target) = (check::list("realms", realms, read)?, check::realm(call.realm, into)?);
    let labels =
        sources.iter().chain([&target]).map(|realm| realm.name()[call.realm.prefix().len()..].into()).collect();
    merge_whole(Ends::Realms { sources, target }, labels, options)
}

/// The target's label is the last.
fn merge_whole(ends: Ends, mut labels: Vec<Vec<u8>>, options: Value) -> Result<Action> {
    let target_label = labels.pop().unwrap_or_default();
    if !(1..=limits::SOURCES).contains(&labels.len()) {
        return Err(Error::invalid(format!(
            "a merge takes a list of 1 to {} sources, not {}",
            limits::SOURCES,
            labels.len()
        )));
    }
    ends.check_are_apart()?;
    let [map_id, map_scope, same_players, skip, preview, merge_id, on_progress, whole] = check::options(
        options,
        ["map_id", "map_scope", "same_players", "skip", "preview", "merge_id", "on_progress", "whole"],
    )?;
    if optional(whole, |whole| flag("whole", whole))? == Some(false) {
        return Err(Error::invalid("whole cannot be false, since realms are always merged whole"));
    }
    let skipped = optional(skip, |skip| {
        check::list("skip", skip, |_, name| check::text("a board name", name, limits::NAME_BYTES))
    })?;
    let request = WholeMerge {
        ends,
        source_labels: labels,
        target_label,
        skipped: skipped.unwrap_or_default(),
        maps_ids: check::has_function("map_id", map_id)?,
        maps_scopes: check::has_function("map_scope", map_scope)?,
        has_same_players: optional(same_players, |value| flag("same_players", value))?.unwrap_or(false),
        previews: optional(preview, |value| flag("preview", value))?.unwrap_or(false),
        merge_id: optional(merge_id, |id| check::id("merge_id", id, limits::ID_BYTES))?,
        reports: check::has_function("on_progress", on_progress)?,
    };
    Ok(Action::other(async move |ctx| whole_merge::merge(ctx, &request).await))
}
