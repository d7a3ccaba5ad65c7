//! The wrapper of the scripts that do one thing to one player in several rankings of a partition.

use crate::board::selector::RankingId;
use crate::error::Result;
use crate::exec::reply;
use crate::script::call::ScriptCall;
use crate::script::kind::Flag;
use crate::script::library::{ERASE, HIDE, SET_DATA, UNHIDE};
use crate::script::packer::Packer;
use crate::store::board::Board;
use crate::store::context::Context;
use crate::store::jobs::steps::StepCounter;
use crate::store::script_args::{pack_marker, pack_of_board};

#[derive(Clone, Copy)]
pub enum Amendment<'a> {
    /// These two go ahead only while the player's ban has this value.
    Hide(&'a [u8]),
    Unhide(&'a [u8]),
    Erase,
    /// `None` removes it.
    SetData(Option<&'a [u8]>),
}

impl Amendment<'_> {
    /// Takes live rankings or snapshots, never both. Returns how many entries it met, or `None` if the ban has changed.
    pub async fn apply(
        self,
        ctx: &Context,
        board: &Board,
        player: &[u8],
        rankings: &[RankingId],
        steps: Option<&StepCounter>,
    ) -> Result<Option<u64>> {
        const BAN_CHANGED: i64 = -2;
        let (source, expected_ban, data) = match self {
            Amendment::Hide(ban) => (&HIDE, Some(ban), None),
            Amendment::Unhide(ban) => (&UNHIDE, Some(ban), None),
            Amendment::Erase => (&ERASE, None, None),
            Amendment::SetData(data) => (&SET_DATA, None, data),
        };
        let (epoch, partition) = (board.epoch_for_writes()?, &board.partitions[board.shard_of(player)]);
        let writer = ctx.is_queued().then(|| ctx.memory.writer());
        let kind = board.kind.with(Flag::Replayable, writer.is_some()).with(Flag::CountsSteps, steps.is_some());
        let kind = if rankings.iter().any(RankingId::is_snapshot) { kind.of_snapshot() } else { kind };
        let mut call = ScriptCall::on(source, kind, partition);
        for id in rankings {
            call = call.ranking(|part| partition.key(part, id));
        }
        let command = call.declare([partition.never_stored()]).write(|name, out| match name {
            "epoch" => out.text(epoch),
            "stem" => out.text(&partition.stem),
            "id" => out.text(player),
            "rankings" => out.list(rankings, |out, id| out.text(id.to_bytes())),
            "expected_ban" => out.optional(expected_ban, Packer::text),
            "data" => out.optional(data, Packer::text),
            "steps_field" => out.optional(steps.map(|steps| &steps.field), Packer::text),
            "writer" | "sequence" | "marker_ttl_ms" => pack_marker(ctx, writer.as_ref(), name, out),
            _ => pack_of_board(ctx, board, name, out),
        });
        let met = reply::integer(&reply::unless_outdated(ctx.one(command).await?)?)?;
        if let Some(steps) = steps {
            steps.count(partition);
        }
        Ok((met != BAN_CHANGED).then_some(met as u64))
    }
}
