//! Backups.

use crate::admin::backup::export::export;
use crate::admin::backup::import::import;
use crate::api::check;
use crate::api::method::Call;
use crate::api::request::Action;
use crate::error::Result;
use crate::exec::response::Response;

pub fn export_board(call: &Call) -> Result<Action> {
    let [name, path, options, ..] = call.arguments;
    let (name, path, reports) = (call.name(name)?, check::path("the path", path)?, check::reports_progress(options)?);
    Ok(Action::other(async move |ctx| export(ctx, &name, &path, reports).await.map(Response::count)))
}

pub fn import_board(call: &Call) -> Result<Action> {
    let [path, options, ..] = call.arguments;
    let [name, on_progress] = check::options(options, ["name", "on_progress"])?;
    let reports = check::has_function("on_progress", on_progress)?;
    let (path, name) = (check::path("the path", path)?, check::optional(name, |name| call.plain_name(name))?);
    let realm = call.realm.clone();
    Ok(Action::other(async move |ctx| import(ctx, &realm, &path, name.as_ref(), reports).await))
}
