//! The wrapper of `correct.lua`.

use crate::error::{Error, Result};
use crate::features::journal::stored_lines::ChangeCause;
use crate::ranking::write::write_reply::{Applied, RowStatus};
use crate::script::call::ScriptCall;
use crate::script::kind::Flag;
use crate::script::library::CORRECT;
use crate::script::packer::Packer;
use crate::store::context::Context;
use crate::store::jobs::steps::StepCounter;
use crate::store::rankings::ranking::Ranking;
use crate::store::script_args::{pack_of_ranking, pack_periods};

/// Each `found` is what the player must still have.
pub enum Correction<'a> {
    Remove,
    /// The key has a stamp only if the caller has given a time.
    Set {
        key: &'a [u8],
        found: Option<&'a [u8]>,
    },
    Revert {
        /// `None` removes the entry.
        key: Option<&'a [u8]>,
        found: Option<&'a [u8]>,
        /// If it is to change. Empty for none.
        data: Option<&'a [u8]>,
        steps: &'a StepCounter,
    },
}

impl Correction<'_> {
    /// `later` are the same scope in the periods that follow.
    pub async fn apply(
        &self,
        ctx: &Context,
        first: &Ranking<'_>,
        later: &[Ranking<'_>],
        player: &[u8],
    ) -> Result<RowStatus> {
        let (cause, key, found, data, steps) = match *self {
            Correction::Remove => (ChangeCause::Correction, None, None, None, None),
            Correction::Set { key, found } => {
                (ChangeCause::Correction, Some(key), Some(found.unwrap_or_default()), None, None)
            }
            Correction::Revert { key, found, data, steps } => {
                (ChangeCause::Revert, key, Some(found.unwrap_or_default()), data, Some(steps))
            }
        };
        let (board, shard) = (first.board, first.board.shard_of(player));
        let (epoch, partition) = (board.epoch_for_writes()?, &board.partitions[shard]);
        let kind = first
            .script_kind()
            .with(Flag::ManyPeriods, true)
            .with(Flag::CountsSteps, steps.is_some())
            .with(Flag::MovedClock, ctx.memory.clock.is_set());
        let mut call = ScriptCall::in_period(&CORRECT, kind, partition, &first.id.period);
        for ranking in [first].into_iter().chain(later) {
            call = call.ranking(|part| ranking.key(shard, part));
        }
        let command = call.declare([partition.never_stored()]).write(|name, out| match name {
            "epoch" => out.text(epoch),
            "id" => out.text(player),
            "cause" => out.text([cause as u8]),
            "is_revert" => out.flag(cause == ChangeCause::Revert),
            "is_snapshot" => out.flag(first.id.is_snapshot()),
            "wanted" => {
                let given = [("key", key), ("found", found), ("data", data)];
                out.begin_record(given.iter().filter(|(_, text)| text.is_some()).count());
                for (name, text) in given.into_iter().filter_map(|(name, text)| Some((name, text?))) {
                    out.text(name);
                    out.text(text);
                }
            }
            "steps_field" => out.optional(steps.map(|steps| &steps.field), Packer::text),
            "closed_fields" | "later_ms" => pack_periods(first, later, name, out),
            _ => pack_of_ranking(ctx, first, name, out),
        });
        let answer = ctx.one(command).await;
        ctx.memory.cache.forget(&board.name);
        let result = Applied::parse(answer?)?.results.pop();
        if let Some(steps) = steps {
            steps.count(partition);
        }
        result.map(|(_, result)| result.status).ok_or_else(|| Error::internal("the correction got no answer"))
    }
}
