//! `compat = "shield"`: the seven methods of Shield's C++ plugin, on its keys, with its quirks.

use std::sync::Arc;

use redis::Value;

use super::context::Context;
use super::reply;
use super::response::{Entries, Entry, Extra, Response};
use crate::board::definition::Definition;
use crate::board::field::{Field, Order};
use crate::board::selector::Name;
use crate::codec::shield::{decode, encode};
use crate::command::Command;
use crate::error::Result;
use crate::lock;
use crate::slot::slot_of;

pub enum Call {
    Create(Arc<[Field]>),
    Delete,
    Set { player: Vec<u8>, values: Vec<(Vec<u8>, i64)> },
    Remove(Vec<u8>),
    Entry(Vec<u8>),
    Rank(Vec<u8>),
    Top(u64),
}

impl Call {
    pub fn writes(&self) -> bool {
        matches!(self, Call::Delete | Call::Set { .. } | Call::Remove(_))
    }
}

/// The whole part of a value. The low 16 bits of one past 64 are 0.
pub fn whole(value: f64) -> i64 {
    if value.abs() < i64::MAX as f64 { value as i64 } else { 0 }
}

pub async fn run(ctx: &Context, name: &Name, call: &Call) -> Result<Response> {
    let boards = &ctx.memory.shield_boards;
    let fields = lock(boards).get(name).cloned().unwrap_or_else(|| Definition::default().fields);
    let command =
        |verb| Command { writes: call.writes(), ..Command::read(slot_of(name.as_ref()), verb) }.arg(name.as_ref());
    let entry = |player, score: &[u8], rank| -> Result<Entry> {
        Ok(Entry { player, rank, values: decode(reply::parse(score)?, fields.len()), data: None, extra: Extra::None })
    };
    match call {
        Call::Create(fields) => drop(lock(boards).insert(name.clone(), fields.clone())),
        Call::Delete => {
            ctx.one(command("UNLINK")).await?;
            lock(boards).remove(name);
        }
        Call::Set { player, values } => {
            let value = |field: &Field| {
                values.iter().rfind(|(name, _)| name == field.name.as_bytes()).map_or(0, |found| found.1)
            };
            ctx.one(command("ZADD").arg(encode(&fields.iter().map(value).collect::<Vec<_>>())).arg(player)).await?;
        }
        Call::Remove(player) => drop(ctx.one(command("ZREM").arg(player)).await?),
        Call::Entry(player) => {
            let score = reply::optional(ctx.one(command("ZSCORE").arg(player)).await?)?;
            let found = score.map(|score| entry(player.clone(), &score, 0)).transpose()?;
            return Ok(found.map(|found| Response::Entry(fields.clone(), found.into())).into());
        }
        Call::Rank(player) => {
            return match ctx.one(command("ZRANK").arg(player)).await? {
                Value::Nil => Ok(Response::Integer(0)),
                index => Ok(Response::Integer(reply::integer(&index)? + 1)),
            };
        }
        Call::Top(n) => {
            let range = command(if fields[0].order == Order::Descending { "ZREVRANGE" } else { "ZRANGE" });
            let rows = reply::pairs(ctx.one(range.arg(0).arg(n - 1).arg("WITHSCORES")).await?)?;
            let entries = rows.into_iter().zip(1..).map(|((player, score), rank)| entry(player, &score, rank));
            return Ok(Response::Entries(Entries::new(&fields, entries.collect::<Result<_>>()?)));
        }
    }
    Ok(Response::Done)
}
