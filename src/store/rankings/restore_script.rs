//! The wrappers of `restore.lua` and `forget.lua`.

use redis::Value;

use super::ranking::Ranking;
use crate::codec::position::Position;
use crate::command::Command;
use crate::error::{Error, Result};
use crate::features::teams::team_rules;
use crate::script::call::ScriptCall;
use crate::script::kind::Flag;
use crate::script::library::{FORGET, RESTORE};
use crate::script::packer::Packer;
use crate::store::context::Context;
use crate::store::jobs::steps::StepCounter;
use crate::store::schema::Part;
use crate::store::script_args::{CHUNK_ROWS, pack_of_ranking, runs};

/// What an entry has in the keys that are attachments.
pub type Attachments = Vec<(&'static Part, Vec<u8>)>;

pub fn take_attachment(attachments: &mut Attachments, part: &Part) -> Option<Vec<u8>> {
    let place = attachments.iter().position(|(own, _)| *own == part)?;
    Some(attachments.swap_remove(place).1)
}

pub struct Restored {
    pub position: Position,
    pub attachments: Attachments,
}

/// Stores copied entries in a generation that nobody else uses yet, in one round.
pub async fn restore(ctx: &Context, steps: &StepCounter, pages: &[(Ranking<'_>, Vec<Restored>)]) -> Result<()> {
    let (mut targets, mut commands) = (Vec::new(), Vec::new());
    for (ranking, entries) in pages {
        for (shard, places) in ranking.board.places_by_shard(entries.iter().map(|entry| &entry.position.player[..])) {
            for places in places.chunks(CHUNK_ROWS) {
                let chunk: Vec<&Restored> = places.iter().map(|&at| &entries[at]).collect();
                commands.push(command(ctx, ranking, shard, &chunk, steps)?);
                targets.push((ranking, shard));
            }
        }
    }
    send(ctx, steps, targets, commands).await
}

/// Takes these players out of such a generation again, in one round.
pub async fn forget(ctx: &Context, steps: &StepCounter, pages: &[(Ranking<'_>, &[&[u8]])]) -> Result<()> {
    let (mut targets, mut commands) = (Vec::new(), Vec::new());
    for (ranking, players) in pages {
        let (board, kind) = (
            ranking.board,
            ranking.script_kind().without(Flag::Saves).without(Flag::Journals).with(Flag::CountsSteps, true),
        );
        for (shard, places) in board.places_by_shard(players.iter().copied()) {
            let (epoch, partition) = (board.epoch_for_writes()?, &board.partitions[shard]);
            for places in places.chunks(CHUNK_ROWS) {
                let call = ScriptCall::on(&FORGET, kind, partition).ranking(|part| ranking.key(shard, part));
                commands.push(call.declare([partition.never_stored()]).write(|name, out| match name {
                    "epoch" => out.text(epoch),
                    "ids" => out.list(places, |out, &at| out.text(players[at])),
                    "steps_field" => out.text(&steps.field),
                    _ => pack_of_ranking(ctx, ranking, name, out),
                }));
                targets.push((ranking, shard));
            }
        }
    }
    send(ctx, steps, targets, commands).await
}

/// `targets` has each command's ranking and shard.
async fn send(
    ctx: &Context,
    steps: &StepCounter,
    targets: Vec<(&Ranking<'_>, usize)>,
    commands: Vec<Command>,
) -> Result<()> {
    for ((ranking, shard), reply) in targets.into_iter().zip(ctx.all(commands).await?) {
        match reply {
            Value::Nil => return Err(Error::outdated()),
            Value::Int(0) => return Err(team_rules::sum_overflows(&ranking.id.scope)),
            _ => steps.count(&ranking.board.partitions[shard]),
        }
    }
    Ok(())
}

fn command(
    ctx: &Context,
    ranking: &Ranking,
    shard: usize,
    entries: &[&Restored],
    steps: &StepCounter,
) -> Result<Command> {
    let epoch = ranking.board.epoch_for_writes()?;
    let pack_run = |out: &mut Packer, run: &[&Restored]| {
        out.begin_record(2);
        out.text("ids");
        out.list(run, |out, entry| out.text(&entry.position.player));
        out.text("keys");
        out.list(run, |out, entry| out.text(&entry.position.key));
    };
    let kind = ranking
        .script_kind()
        .without(Flag::Saves)
        .with(Flag::Restores, true)
        .with(Flag::MovedClock, ctx.memory.clock.is_set())
        .with(Flag::CountsSteps, true);
    let call = ScriptCall::on(&RESTORE, kind, &ranking.board.partitions[shard]);
    Ok(call.ranking(|part| ranking.key(shard, part)).write(|name, out| match name {
        "epoch" => out.text(epoch),
        "runs" => out.list(runs(entries, |&entry| (&entry.position.player, ())), pack_run),
        "latest_stamp" => out
            .integer(entries.iter().filter_map(|one| ranking.board.codec.stamp(&one.position.key)).max().unwrap_or(0)),
        "attachments" => pack_attachments(out, ranking, entries),
        "steps_field" => out.text(&steps.field),
        _ => pack_of_ranking(ctx, ranking, name, out),
    }))
}

fn pack_attachments(out: &mut Packer, ranking: &Ranking, entries: &[&Restored]) {
    out.begin_record(Part::attachments(ranking.board.kind).count());
    for part in Part::attachments(ranking.board.kind) {
        let mut words = Vec::new();
        for entry in entries {
            if let Some((_, value)) = entry.attachments.iter().find(|(own, _)| *own == part) {
                words.extend([&entry.position.player, value]);
            }
        }
        out.text(part.name);
        out.optional((!words.is_empty()).then_some(words), |out, words| out.list(words, Packer::text));
    }
}
