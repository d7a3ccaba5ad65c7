//! Paying out.

use super::settle::{self, SettleOptions};
use super::unsettled;
use crate::api::check::{self, optional, whole};
use crate::api::method::Call;
use crate::api::request::Action;
use crate::error::Result;
use crate::exec::response::Response;
use crate::limits::{EXACT, YEAR_S};

pub fn settle(call: &Call) -> Result<Action> {
    let [name, handler, options, ..] = call.arguments;
    let name = call.name(name)?;
    check::function("the handler", handler)?;
    let [top, page_size, delay_s, lease_ms, snapshots] =
        check::options(options, ["top", "page_size", "delay_s", "lease_ms", "snapshots"])?;
    let options = SettleOptions {
        top: optional(top, |top| whole("top", top, 1..=EXACT as u64))?,
        page_size: optional(page_size, |size| check::how_many("page_size", size))?.unwrap_or(500),
        delay_s: optional(delay_s, |delay| whole("delay_s", delay, 0..=YEAR_S))?.unwrap_or(60),
        lease_ms: optional(lease_ms, |lease| whole("lease_ms", lease, 1..=YEAR_S * 1000))?.unwrap_or(60_000),
        snapshots: optional(snapshots, |snapshots| check::flag("snapshots", snapshots))?,
    };
    Ok(Action::other(async move |ctx| settle::settle(ctx, &name, &options).await.map(Response::count)))
}

pub fn list_unsettled(call: &Call) -> Result<Action> {
    let name = call.name(call.arguments[0])?;
    Ok(Action::other(async move |ctx| unsettled::list(ctx, &name).await))
}
