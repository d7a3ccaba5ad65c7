//! Writing entries.

use foldhash::HashMap;

use crate::admin::moderation;
use crate::api::check::{self, flag, optional, word};
use crate::api::method::Call;
use crate::api::request::Action;
use crate::api::value::Value;
use crate::api::{json, naming};
use crate::board::selector::{Selector, Subject};
use crate::error::{Error, Result};
use crate::features::teams;
use crate::limits;
use crate::ranking::write::change::{Change, Conditions, Expected, Update, Write};
use crate::ranking::write::move_entry::Move;
use crate::store::rankings::request_ids;

pub fn set_entry(call: &Call) -> Result<Action> {
    let [board, player_id, fields, options, ..] = call.arguments;
    let (ranking, player) = (call.selector(board)?, check::player(player_id)?);
    let [operator, data, id, with_rank, overtaken, bracket, version, expect, max_attempts] = check::options(
        options,
        ["operator", "data", "request_id", "with_rank", "overtaken", "bracket", "version", "expect", "max_attempts"],
    )?;
    let overtaken = optional(overtaken, |n| check::whole("overtaken", n, 1..=limits::OVERTAKEN))?.map(|n| n as u16);
    let update = Update {
        values: check::fields(fields)?,
        operator: optional(operator, |operator| word("operator", operator))?,
        data: optional(data, json::data)?,
        request_id: optional(id, own_request_id)?,
        with_rank: optional(with_rank, |with_rank| flag("with_rank", with_rank))?.unwrap_or(false)
            || overtaken.is_some(),
        overtaken,
        bracket: optional(bracket, read_bracket)?,
        conditions: conditions(version, expect, max_attempts)?,
        ..Update::default()
    };
    Ok(Action::Write(Write { ranking, player, change: Change::Update(update) }))
}

pub fn set_entries(call: &Call) -> Result<Action> {
    let [board, rows, options, ..] = call.arguments;
    let ranking = call.selector(board)?;
    let [operator, common_data, common_id, common_bracket, common_version, common_expect, common_attempts] =
        check::options(options, ["operator", "data", "request_id", "bracket", "version", "expect", "max_attempts"])?;
    let common = conditions(common_version, common_expect, common_attempts)?;
    let common_bracket = optional(common_bracket, read_bracket)?;
    let operator = optional(operator, |operator| word("operator", operator))?;
    let common_data = optional(common_data, json::data)?;
    let common_id = optional(common_id, |id| check::id("request_id", id, limits::ID_BYTES))?;
    let read_row = |row: Value| {
        let [id, fields, data, own_id, bracket, version, expect, max_attempts] = check::record(
            "the row",
            row,
            ["player_id", "fields", "data", "request_id", "bracket", "version", "expect", "max_attempts"],
        )?;
        let conditions = match (conditions(version, expect, max_attempts)?, &common) {
            (Some(own), Some(common)) => Some(Box::new(Conditions {
                version: own.version.or(common.version),
                expect: own.expect.or_else(|| common.expect.clone()),
                max_attempts: own.max_attempts.or(common.max_attempts),
                mark: None,
            })),
            (own, common) => own.or_else(|| common.clone()),
        };
        let update = Update {
            values: check::fields(fields.unwrap_or_default())?,
            operator,
            data: optional(data, json::data)?.or_else(|| common_data.clone()),
            request_id: optional(own_id, own_request_id)?,
            bracket: optional(bracket, read_bracket)?.or_else(|| common_bracket.clone()),
            conditions,
            ..Update::default()
        };
        let player = check::player(id.unwrap_or_default())?;
        Ok(Write { ranking: ranking.clone(), player, change: Change::Update(update) })
    };
    let mut writes =
        check::list("rows", rows, |at, row| read_row(row).map_err(|error: Error| error.at(format!("row {at}"))))?;
    if let Some(id) = common_id {
        share_request_id(&mut writes, &id);
    }
    Ok(Action::WriteRows(writes))
}

pub fn remove_entry(call: &Call) -> Result<Action> {
    let [board, player_id, options, ..] = call.arguments;
    let (ranking, player) = (call.selector(board)?, check::player(player_id)?);
    let [version] = check::options(options, ["version"])?;
    Ok(Action::Write(Write { ranking, player, change: Change::Remove { version: optional(version, read_version)? } }))
}

pub fn move_entry(call: &Call) -> Result<Action> {
    let [board, player_id, to_scope, options, ..] = call.arguments;
    let [operator, id] = check::options(options, ["operator", "request_id"])?;
    let plan = Move {
        from: call.selector(board)?,
        player: check::player(player_id)?,
        to: check::id("to_scope", to_scope, limits::NAME_BYTES)?.into(),
        operator: optional(operator, |operator| word("operator", operator))?,
        request_id: optional(id, |id| check::id("request_id", id, limits::ID_BYTES))?
            .map(|id| request_ids::move_request_id(&id)),
    };
    Ok(Action::Move(plan.into()))
}

pub fn set_data(call: &Call) -> Result<Action> {
    let [board, id, data, ..] = call.arguments;
    let (board, data) = (call.selector(board)?, optional(data.present(), json::data)?);
    if board.subject == Subject::Teams {
        let name = naming::whole_board(Selector { subject: Subject::Scope, ..board })?;
        let team = check::id("the team's scope", id, limits::ID_BYTES)?;
        return Ok(Action::without_result(async move |ctx| teams::set_data(ctx, &name, &team, data.as_deref()).await));
    }
    let (name, player) = (naming::whole_board(board)?, check::player(id)?);
    Ok(Action::without_result(async move |ctx| moderation::set_data(ctx, &name, &player, data.as_deref()).await))
}

fn conditions(
    version: Option<Value>,
    expect: Option<Value>,
    max_attempts: Option<Value>,
) -> Result<Option<Box<Conditions>>> {
    if version.is_none() && expect.is_none() && max_attempts.is_none() {
        return Ok(None);
    }
    let read_expected = |expect: Value| match expect {
        Value::Boolean(false) => Ok(Expected::NoEntry),
        Value::Table(_) => check::fields(expect).map(Expected::Fields).map_err(|error| error.at("expect")),
        _ => Err(check::wrong("expect", "a table of fields, or false for no entry", expect)),
    };
    Ok(Some(Box::new(Conditions {
        version: optional(version, read_version)?,
        expect: optional(expect, read_expected)?,
        max_attempts: optional(max_attempts, |most| check::whole("max_attempts", most, 0..=limits::ATTEMPTS))?,
        mark: None,
    })))
}

/// A Lua without integers spells a large one as a string.
fn read_version(value: Value) -> Result<i64> {
    let digits = || str::from_utf8(value.as_text()?).ok()?.parse().ok();
    check::integer(value)
        .or_else(digits)
        .ok_or_else(|| check::wrong("version", "an exactly held 64-bit integer", value))
}

/// Empty text is no bracket.
fn read_bracket(value: Value) -> Result<Box<[u8]>> {
    if value.as_text() == Some(b"") {
        Ok(Box::default())
    } else {
        check::id("bracket", value, limits::ID_BYTES).map(Vec::into)
    }
}

pub fn own_request_id(value: Value) -> Result<Vec<u8>> {
    Ok(request_ids::request_id(&check::id("request_id", value, limits::ID_BYTES)?, 0))
}

/// Gives the call's id to the rows that have none. One player's rows are told apart by counting them.
fn share_request_id(writes: &mut [Write], id: &[u8]) {
    let mut rows_so_far: HashMap<&[u8], u16> = HashMap::default();
    for Write { player, change, .. } in writes {
        if let Change::Update(update) = change
            && update.request_id.is_none()
        {
            let earlier = rows_so_far.entry(player).or_default();
            update.request_id = Some(request_ids::request_id(id, *earlier));
            *earlier += 1;
        }
    }
}
