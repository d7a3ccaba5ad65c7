//! Taking and listing snapshots.

use super::snapshot_rules::SnapshotChoice;
use super::wanted::Wanted;
use super::{booking, take};
use crate::api::check::{self, optional};
use crate::api::json;
use crate::api::method::Call;
use crate::api::request::Action;
use crate::api::value::Value;
use crate::board::calendar::LATEST_TIME_S;
use crate::error::{Error, Result};
use crate::exec::response::Response;
use crate::features::bands::band_rules::{self, Band};
use crate::features::snapshots;
use crate::limits::ID_BYTES;
use crate::settings::Settings;

pub fn take(call: &Call) -> Result<Action> {
    let [name, id, options, ..] = call.arguments;
    let name = call.name(name)?;
    let what = "the snapshot's id";
    let SnapshotChoice::Id(id) = SnapshotChoice::parse(what, check::id(what, id, ID_BYTES)?)? else {
        return Err(Error::invalid("the id \"latest\" stands for the newest snapshot; choose another"));
    };
    let [at, pay, bands] = check::options(options, ["at", "pay", "bands"])?;
    let (pay, bands) = (optional(pay, |pay| check::flag("pay", pay))?.unwrap_or(false), optional(bands, read_bands)?);
    if let Some(Value::Boolean(false)) = at {
        return Ok(Action::other(async move |ctx| booking::cancel(ctx, &name, &id).await.map(Response::Bool)));
    }
    let wanted = Wanted { id, at: optional(at, whole_second)?, pay, bands };
    Ok(Action::other(async move |ctx| {
        Ok(Response::Bool(match wanted.at {
            Some(at) => booking::book(ctx, &name, &wanted, at).await?,
            None => take::take(ctx, &name, &wanted).await?,
        }))
    }))
}

fn whole_second(at: Value) -> Result<i64> {
    let time = check::integer(at).filter(|time| (0..LATEST_TIME_S).contains(time));
    time.ok_or_else(|| check::wrong("at", "a Unix time in whole seconds, or false to cancel", at))
}

fn read_bands(bands: Value) -> Result<Vec<Band>> {
    let options = serde_json::json!({ "bands": json::settings("bands", bands)? });
    band_rules::parse(&Settings::open(&options, "options")?)
}

pub fn list(call: &Call) -> Result<Action> {
    let [name, options, ..] = call.arguments;
    let (name, [pending]) = (call.name(name)?, check::options(options, ["pending"])?);
    let is_pending = optional(pending, |pending| check::flag("pending", pending))?.unwrap_or(false);
    Ok(Action::other(async move |ctx| snapshots::list(ctx, &name, is_pending).await))
}
