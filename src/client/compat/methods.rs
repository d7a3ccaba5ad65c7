//! The seven methods. They read arguments as Shield's plugin does: whatever it does not understand, it skips.

use std::sync::Arc;

use super::packing;
use crate::api::check;
use crate::api::method::{Call, Effect, Method, Queueing};
use crate::api::request::Action;
use crate::api::value::{Table, Value};
use crate::board::definition::Definition;
use crate::board::field::{Field, Order};
use crate::board::name::Name;
use crate::command::Command;
use crate::error::{Code, Result};
use crate::exec::reply;
use crate::exec::response::{Entries, Entry, Response};
use crate::limits::EXACT;
use crate::slot::slot_of;
use crate::store::context::Context;
use crate::threads::lock;

/// Surplus arguments are ignored, so each takes all there can be.
const ANY: &[&str] = &["name", "", "", "", ""];

static SHIELD_METHODS: &[Method] = &[
    Method::new("create_board", ANY, Effect::Reads, Queueing::Neither, create_board),
    Method::new("delete_board", ANY, Effect::Writes, Queueing::Neither, delete_board),
    Method::new("set_entry", ANY, Effect::Writes, Queueing::Neither, set_entry),
    Method::new("remove_entry", ANY, Effect::Writes, Queueing::Neither, remove_entry),
    Method::new("get_entry", ANY, Effect::Reads, Queueing::Neither, get_entry),
    Method::new("get_rank", ANY, Effect::Reads, Queueing::Neither, get_rank),
    Method::new("top_n", ANY, Effect::Reads, Queueing::Neither, top_n),
];

pub fn shield_method(name: &str) -> Result<&'static Method> {
    SHIELD_METHODS.iter().find(|method| method.name == name).ok_or_else(|| {
        Code::Unsupported
            .error(format!("{name} is not one of Shield's seven methods; remove compat = \"shield\" to use it"))
    })
}

fn create_board(call: &Call) -> Result<Action> {
    let [name, definition, ..] = call.arguments;
    let fields: Arc<[Field]> = match definition {
        Value::Nil => Definition::default().fields,
        _ => read_fields(check::table("definition", definition)?)?.into(),
    };
    let name = call.plain_name(name)?;
    Ok(Action::without_result(async move |ctx| {
        lock(&ctx.memory.shield_boards).insert(name.clone(), fields.clone());
        Ok(())
    }))
}

fn delete_board(call: &Call) -> Result<Action> {
    let name = call.plain_name(call.arguments[0])?;
    Ok(Action::without_result(async move |ctx| {
        ctx.one(write(&name, "UNLINK")).await?;
        lock(&ctx.memory.shield_boards).remove(&name);
        Ok(())
    }))
}

fn set_entry(call: &Call) -> Result<Action> {
    let (name, player) = name_and_player(call)?;
    let values = read_values(check::table("fields", call.arguments[2])?)?;
    Ok(Action::without_result(async move |ctx| {
        let value = |field: &Field| {
            values.iter().rfind(|(name, _)| name == field.name.as_bytes()).map_or(0, |(_, value)| *value)
        };
        let score = packing::encode(&fields_of(ctx, &name).iter().map(value).collect::<Vec<_>>());
        ctx.one(write(&name, "ZADD").arg(score).arg(&player)).await.map(drop)
    }))
}

fn remove_entry(call: &Call) -> Result<Action> {
    let (name, player) = name_and_player(call)?;
    Ok(Action::without_result(async move |ctx| ctx.one(write(&name, "ZREM").arg(&player)).await.map(drop)))
}

fn get_entry(call: &Call) -> Result<Action> {
    let (name, player) = name_and_player(call)?;
    Ok(Action::other(async move |ctx| {
        let fields = fields_of(ctx, &name);
        let Some(score) = reply::optional(ctx.one(read(&name, "ZSCORE").arg(&player)).await?)? else {
            return Ok(Response::Nil);
        };
        let found = entry(&fields, player.clone(), &score, 0)?;
        Ok(Response::Entry(fields, found.into()))
    }))
}

fn get_rank(call: &Call) -> Result<Action> {
    let (name, player) = name_and_player(call)?;
    Ok(Action::other(async move |ctx| match ctx.one(read(&name, "ZRANK").arg(&player)).await? {
        redis::Value::Nil => Ok(Response::Integer(0)),
        index => Ok(Response::Integer(reply::integer(&index)? + 1)),
    }))
}

fn top_n(call: &Call) -> Result<Action> {
    let [name, n, ..] = call.arguments;
    let (n, name) = (check::whole("n", n, 1..=EXACT as u64)?, call.plain_name(name)?);
    Ok(Action::other(async move |ctx| {
        let fields = fields_of(ctx, &name);
        let range = read(&name, if fields[0].order == Order::Descending { "ZREVRANGE" } else { "ZRANGE" });
        let rows = reply::pairs(ctx.one(range.arg(0).arg(n - 1).arg("WITHSCORES")).await?)?;
        let entries = rows.into_iter().zip(1..).map(|((player, score), rank)| entry(&fields, player, &score, rank));
        Ok(Response::Entries(Entries::new(fields.clone(), entries.collect::<Result<_>>()?)))
    }))
}

fn read(name: &Name, verb: &str) -> Command {
    Command::read(slot_of(name.as_ref()), verb).arg(name.as_ref())
}

fn write(name: &Name, verb: &str) -> Command {
    Command { writes: true, ..read(name, verb) }
}

fn fields_of(ctx: &Context, name: &Name) -> Arc<[Field]> {
    lock(&ctx.memory.shield_boards).get(name).cloned().unwrap_or_else(|| Definition::default().fields)
}

fn entry(fields: &[Field], player: Vec<u8>, score: &[u8], rank: u64) -> Result<Entry> {
    let values = packing::decode(reply::parse(score)?, fields.len());
    Ok(Entry { player, rank, values, ..Entry::default() })
}

fn name_and_player(call: &Call) -> Result<(Name, Vec<u8>)> {
    let [name, id, ..] = call.arguments;
    let player = id.as_text().map_or_else(|| check::player(id), |id| Ok(id.to_vec()))?;
    Ok((call.plain_name(name)?, player))
}

fn read_fields(definition: Table) -> Result<Vec<Field>> {
    let text = |value: Value| String::from_utf8_lossy(value.as_text().unwrap_or_default()).into_owned();
    let order = |word: Value| if text(word) == "asc" { Order::Ascending } else { Order::Descending };
    let [listed, sort] = definition.get(["fields", "sort"])?;
    let mut fields = Vec::new();
    listed.as_table().unwrap_or(Table::Pairs(&[])).each(|_, field| {
        let [name, word] = field.as_table().unwrap_or(Table::Pairs(&[])).get(["name", "order"])?;
        if !text(name).is_empty() {
            fields.push(Field::plain(text(name), order(word)));
        }
        Ok(())
    })?;
    if fields.is_empty() {
        fields = Definition::default().fields.to_vec();
    }
    if !text(sort).is_empty() {
        fields[0].order = order(sort);
    }
    Ok(fields)
}

fn read_values(given: Table) -> Result<Vec<(Vec<u8>, i64)>> {
    let mut values = Vec::new();
    given.each(|name, value| {
        let number = match value {
            Value::Boolean(flag) => Some(f64::from(flag)),
            _ => check::number(value).map(|given| given.number().as_f64()),
        };
        if let (Value::Text(name), Some(number)) = (name, number) {
            values.push((name.to_vec(), whole(number.round())));
        }
        Ok(())
    })?;
    Ok(values)
}

/// The whole part of a value. The low 16 bits of one past 64 are 0.
fn whole(value: f64) -> i64 {
    if value.abs() < i64::MAX as f64 { value as i64 } else { 0 }
}
