//! The wrapper of `set_profile.lua`, and how a profile is stored.
//!
//! It is a JSON object with each key on a line of its own, and a tab after the colon. JSON has neither within a value.
//! So the script can change a key without parsing the rest, which would round large numbers.

use redis::Value;
use serde_json::{Map, Value as Json};

use crate::error::{Error, Result, quote};
use crate::limits::DATA_BYTES;
use crate::script::call::ScriptCall;
use crate::script::kind::Flag;
use crate::script::library::SET_PROFILE;
use crate::script::packer::Packer;
use crate::store::board::Board;
use crate::store::context::Context;
use crate::store::script_args::pack_marker;

fn key_text(key: &str) -> String {
    format!("{}:", Json::from(key))
}

pub fn stored_text(values: &Map<String, Json>) -> Vec<u8> {
    let lines: Vec<String> = values.iter().map(|(key, value)| format!("\n{}\t{value}\n", key_text(key))).collect();
    format!("{{{}}}", lines.join(",")).into()
}

pub async fn set(
    ctx: &Context,
    board: &Board,
    player: &[u8],
    values: &Map<String, Json>,
    replaces: bool,
) -> Result<()> {
    let (epoch, writer) = (board.epoch_for_writes()?, ctx.is_queued().then(|| ctx.memory.writer()));
    let kind = board.kind.with(Flag::Replayable, writer.is_some());
    let command =
        ScriptCall::on(&SET_PROFILE, kind, &board.partitions[board.shard_of(player)]).write(|name, out| match name {
            "epoch" => out.text(epoch),
            "id" => out.text(player),
            "replaces" => out.flag(replaces),
            "most_bytes" => out.integer(DATA_BYTES),
            "changes" => {
                out.begin_record(values.len());
                for (key, value) in values {
                    out.text(key_text(key));
                    out.optional((!value.is_null()).then(|| value.to_string()), Packer::text);
                }
            }
            _ => pack_marker(ctx, writer.as_ref(), name, out),
        });
    match ctx.one(command).await? {
        Value::Nil => Err(Error::outdated()),
        Value::Int(0) => Err(Error::invalid(format!(
            "the profile of player {} would be larger than the limit of {DATA_BYTES} bytes as JSON",
            quote(player)
        ))),
        _ => Ok(()),
    }
}
