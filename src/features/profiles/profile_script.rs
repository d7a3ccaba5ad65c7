//! The wrappers of the scripts that write profiles, and how a profile is stored.
//!
//! It is a JSON object with each key on a line of its own, and a tab after the colon. JSON has neither within a value.
//! So the script can change a key without parsing the rest, which would round large numbers.

use redis::Value;
use serde_json::{Map, Value as Json};

use super::stored_profiles::{self, SharedProfiles};
use crate::error::{Error, Result, quote};
use crate::exec::reply;
use crate::limits::DATA_BYTES;
use crate::script::call::ScriptCall;
use crate::script::kind::{Flag, ScriptKind};
use crate::script::library::{HAND_OVER_PROFILES, SET_PROFILE};
use crate::script::packer::Packer;
use crate::store::board::Board;
use crate::store::context::Context;
use crate::store::jobs::steps::StepCounter;
use crate::store::keys::Partition;
use crate::store::script_args::pack_marker;

fn key_text(key: &str) -> String {
    format!("{}:", Json::from(key))
}

pub fn stored_text(values: &Map<String, Json>) -> Vec<u8> {
    let lines: Vec<String> = values.iter().map(|(key, value)| format!("\n{}\t{value}\n", key_text(key))).collect();
    format!("{{{}}}", lines.join(",")).into()
}

/// A profile with the keys of `first`, and those of `second` that it lacks. `None` if that is too large.
pub fn joined(first: &[u8], second: &[u8]) -> Option<Vec<u8>> {
    let keys = |text| serde_json::from_slice::<Map<String, Json>>(text).unwrap_or_default();
    let all: Map<String, Json> = keys(second).into_iter().chain(keys(first)).collect();
    let text = stored_text(&all);
    // Each key has two line ends and a tab, which are no part of its JSON.
    (text.len() - 3 * all.len() <= DATA_BYTES).then_some(text)
}

pub struct ProfileChange {
    pub player: Vec<u8>,
    /// A null removes its key.
    pub values: Map<String, Json>,
    pub replaces: bool,
}

impl ProfileChange {
    pub async fn apply_to_board(&self, ctx: &Context, board: &Board) -> Result<()> {
        self.apply(ctx, &board.partitions[board.shard_of(&self.player)], board.kind, board.epoch_for_writes()?).await
    }

    /// Fails as outdated if the realm has no state.
    pub async fn apply_to_realm(&self, ctx: &Context, shared: &SharedProfiles) -> Result<()> {
        self.apply(
            ctx,
            &shared.partition,
            ScriptKind::default().with(Flag::SharesProfiles, true),
            stored_profiles::EPOCH,
        )
        .await
    }

    async fn apply(&self, ctx: &Context, partition: &Partition, kind: ScriptKind, epoch: &str) -> Result<()> {
        let writer = ctx.is_queued().then(|| ctx.memory.writer());
        let kind = kind.with(Flag::Replayable, writer.is_some());
        let command = ScriptCall::on(&SET_PROFILE, kind, partition).write(|name, out| match name {
            "epoch" => out.text(epoch),
            "id" => out.text(&self.player),
            "replaces" => out.flag(self.replaces),
            "most_bytes" => out.integer(DATA_BYTES),
            "changes" => {
                out.begin_record(self.values.len());
                for (key, value) in &self.values {
                    out.text(key_text(key));
                    out.optional((!value.is_null()).then(|| value.to_string()), Packer::text);
                }
            }
            _ => pack_marker(ctx, writer.as_ref(), name, out),
        });
        match reply::unless_outdated(ctx.one(command).await?)? {
            Value::Int(0) => Err(Error::invalid(format!(
                "the profile of player {} would be larger than the limit of {DATA_BYTES} bytes as JSON",
                quote(&self.player)
            ))),
            _ => Ok(()),
        }
    }
}

/// Takes ids with their profiles. False if the realm's state is not the one that `handovers` was read from.
pub async fn hand_over(
    ctx: &Context,
    shared: &SharedProfiles,
    handovers: &[u8],
    profiles: &[(&[u8], Vec<u8>)],
    steps: &StepCounter,
) -> Result<bool> {
    let kind = ScriptKind::default().with(Flag::CountsSteps, true);
    let command = ScriptCall::on(&HAND_OVER_PROFILES, kind, &shared.partition).write(|name, out| match name {
        "epoch" => out.text(stored_profiles::EPOCH),
        "most_bytes" => out.integer(DATA_BYTES),
        "handovers" => out.text(handovers),
        "ids" => out.list(profiles, |out, (player, _)| out.text(player)),
        "profiles" => out.list(profiles, |out, (_, profile)| out.text(profile)),
        "steps_field" => out.text(&steps.field),
        _ => out.unknown(name),
    });
    let answer = ctx.one(command).await?;
    if answer != Value::Nil {
        steps.count(&shared.partition);
    }
    Ok(answer == Value::Int(1))
}
