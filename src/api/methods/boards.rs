//! Defining, describing and removing boards.

use crate::admin::{boards, deletion, maintenance, rankings};
use crate::api::check::{self, optional};
use crate::api::json;
use crate::api::method::Call;
use crate::api::request::Action;
use crate::api::value::Value;
use crate::board::alteration::Alteration;
use crate::error::{Error, Result};
use crate::exec::response::Response;
use crate::limits;
use crate::store::agreement::catalogue;

pub fn create(call: &Call) -> Result<Action> {
    let [name, definition, options, ..] = call.arguments;
    let alteration = if definition.is_absent() { Alteration::default() } else { alteration(call, definition)? };
    let alteration = with_options(alteration, check::options(options, ["drop", "unpaid", "rename", "fill"])?)?;
    Ok(Action::Create(call.name(name)?, alteration.into()))
}

pub fn alter(call: &Call) -> Result<Action> {
    let [name, definition, options, ..] = call.arguments;
    let (name, alteration) = (call.name(name)?, alteration(call, definition)?);
    let [on_progress, shared @ ..] = check::options(options, ["on_progress", "drop", "unpaid", "rename", "fill"])?;
    let (alteration, reports) = (with_options(alteration, shared)?, check::has_function("on_progress", on_progress)?);
    Ok(Action::without_result(async move |ctx| boards::alter(ctx, &name, &alteration, reports).await))
}

pub fn describe(call: &Call) -> Result<Action> {
    let [name, ..] = call.arguments;
    let name = call.name(name)?;
    Ok(Action::other(async move |ctx| boards::describe(ctx, &name).await))
}

pub fn list(call: &Call) -> Result<Action> {
    let realm = call.realm.clone();
    Ok(Action::other(async move |ctx| {
        Ok(Response::texts(catalogue::boards(ctx, &realm).await?.iter().map(|name| realm.relative(name))))
    }))
}

pub fn clear(call: &Call) -> Result<Action> {
    let [board, options, ..] = call.arguments;
    let (ranking, [unpaid]) = (call.selector(board)?, check::options(options, ["unpaid"])?);
    let drops_unpaid = drops_unpaid(unpaid)?;
    Ok(Action::without_result(async move |ctx| rankings::clear(ctx, &ranking, drops_unpaid).await))
}

pub fn delete(call: &Call) -> Result<Action> {
    let [name, options, ..] = call.arguments;
    let (name, [unpaid]) = (call.name(name)?, check::options(options, ["unpaid"])?);
    let drops_unpaid = drops_unpaid(unpaid)?;
    Ok(Action::without_result(async move |ctx| deletion::delete(ctx, &name, drops_unpaid).await))
}

fn alteration(call: &Call, definition: Value) -> Result<Alteration> {
    check::table("definition", definition)?;
    let mut alteration = Alteration::new(&json::settings("definition", definition)?)?;
    alteration.definition.profiles = alteration.definition.profiles.within(call.realm.depth());
    Ok(alteration)
}

fn with_options(alteration: Alteration, [drop, unpaid, rename, fill]: [Option<Value>; 4]) -> Result<Alteration> {
    let drop = optional(drop, |names| check::list("drop", names, |at, name| field_name(&format!("drop[{at}]"), name)))?;
    let fill = optional(fill, |values| check::fields(values).map_err(|error| error.at("fill")))?;
    let rename = optional(rename, new_names)?;
    let mut alteration =
        alteration.with_options(drop.unwrap_or_default(), rename.unwrap_or_default(), &fill.unwrap_or_default())?;
    alteration.drops_unpaid = drops_unpaid(unpaid)?;
    Ok(alteration)
}

fn new_names(rename: Value) -> Result<Vec<(String, String)>> {
    let mut names = Vec::new();
    check::table("rename", rename)?.each(|old, new| {
        if names.len() == limits::FIELDS {
            return Err(Error::invalid(format!("rename has more than the limit of {} fields", limits::FIELDS)));
        }
        names.push((field_name("each key of rename", old)?, field_name("each new name in rename", new)?));
        Ok(())
    })?;
    Ok(names)
}

fn field_name(what: &str, name: Value) -> Result<String> {
    Ok(String::from_utf8_lossy(&check::text(what, name, limits::ID_BYTES)?).into())
}

fn drops_unpaid(option: Option<Value>) -> Result<bool> {
    match option {
        None => Ok(false),
        Some(word) if word.as_text() == Some(b"drop") => Ok(true),
        Some(_) => Err(Error::invalid("the option unpaid takes only \"drop\"")),
    }
}

pub fn maintain(call: &Call) -> Result<Action> {
    let (name, realm) = (optional(call.arguments[0].present(), |name| call.name(name))?, call.realm.clone());
    Ok(Action::other(async move |ctx| {
        let pieces = match &name {
            Some(name) => maintenance::maintain(ctx, name).await,
            None => maintenance::maintain_realm(ctx, &realm).await,
        };
        pieces.map(Response::count)
    }))
}
