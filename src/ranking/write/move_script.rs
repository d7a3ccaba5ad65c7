//! The wrapper of `move_entry.lua`.

use super::write_reply::{Applied, RowStatus};
use super::write_row::{WriteRow, pack_row};
use crate::error::{Error, Result};
use crate::features::events::opening_rules::Untimely;
use crate::script::call::ScriptCall;
use crate::script::kind::Flag;
use crate::script::library::MOVE_ENTRY;
use crate::script::packer::Packer;
use crate::store::context::Context;
use crate::store::rankings::ranking::Ranking;
use crate::store::script_args::{pack_marker, pack_of_ranking, pack_periods, pack_untimely};

/// The move in one period.
pub struct MovedPeriod<'a> {
    pub source: &'a Ranking<'a>,
    /// The player's key there.
    pub found: Option<&'a [u8]>,
    /// It writes those values to the target.
    pub row: WriteRow<'a>,
}

pub struct MoveScript<'a> {
    /// For each period, from the one that was named.
    pub targets: &'a [Ranking<'a>],
    pub steps: &'a [MovedPeriod<'a>],
    pub request: Option<&'a [u8]>,
    pub untimely: Option<Untimely>,
}

impl MoveScript<'_> {
    pub async fn run(&self, ctx: &Context) -> Result<RowStatus> {
        let (first, player) = (&self.targets[0], self.steps[0].row.player);
        let (board, shard) = (first.board, first.board.shard_of(player));
        let (epoch, partition) = (board.epoch_for_writes()?, &board.partitions[shard]);
        let writer = ctx.is_queued().then(|| ctx.memory.writer());
        let kind = self
            .steps
            .iter()
            .fold(first.script_kind(), |kind, step| kind.union(step.row.needs()))
            .with(Flag::ManyPeriods, true)
            .with(Flag::HasRequests, self.request.is_some())
            .with(Flag::Untimely, self.untimely.is_some())
            .with(Flag::Replayable, writer.is_some());
        let mut call = ScriptCall::on(&MOVE_ENTRY, kind, partition);
        for (target, step) in self.targets.iter().zip(self.steps) {
            call = call.ranking(|part| target.key(shard, part)).ranking(|part| step.source.key(shard, part));
        }
        let command = call.declare([partition.never_stored()]).write(|name, out| match name {
            "epoch" => out.text(epoch),
            "id" => out.text(player),
            "request" => out.optional(self.request, Packer::text),
            "found" => out.list(self.steps, |out, step| out.optional(step.found, Packer::text)),
            "rows" => out.list(self.steps, |out, step| pack_row(out, &step.row, board, kind)),
            "untimely" => pack_untimely(self.untimely, out),
            "closed_fields" | "later_ms" => pack_periods(first, &self.targets[1..], name, out),
            "writer" | "sequence" | "marker_ttl_ms" => pack_marker(ctx, writer.as_ref(), name, out),
            _ => pack_of_ranking(ctx, first, name, out),
        });
        let result = Applied::parse(ctx.one(command).await?)?.results.pop();
        result.map(|(_, result)| result.status).ok_or_else(|| Error::internal("the move got no answer"))
    }
}
