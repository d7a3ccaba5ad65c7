//! Taking and listing snapshots.

use super::snapshot_rules::SnapshotChoice;
use crate::api::check::{self, optional};
use crate::api::method::Call;
use crate::api::request::Action;
use crate::error::{Error, Result};
use crate::exec::response::Response;
use crate::features::snapshots;
use crate::limits::ID_BYTES;

pub fn take(call: &Call) -> Result<Action> {
    let [name, id, options, ..] = call.arguments;
    let name = call.name(name)?;
    let what = "the snapshot's id";
    let SnapshotChoice::Id(id) = SnapshotChoice::parse(what, check::id(what, id, ID_BYTES)?)? else {
        return Err(Error::invalid("the id \"latest\" stands for the newest snapshot; choose another"));
    };
    let [pay] = check::options(options, ["pay"])?;
    let pay = optional(pay, |pay| check::flag("pay", pay))?.unwrap_or(false);
    Ok(Action::other(async move |ctx| snapshots::take::take(ctx, &name, &id, pay).await.map(Response::Bool)))
}

pub fn list(call: &Call) -> Result<Action> {
    let name = call.name(call.arguments[0])?;
    Ok(Action::other(async move |ctx| snapshots::list(ctx, &name).await))
}
