//! The wrapper of `copy_snapshot.lua`.

use std::time::Duration;

use super::stored_list::Snapshot;
use super::stored_snapshots::progress_field;
use crate::board::selector::{RankingId, Scope};
use crate::error::{Error, Result};
use crate::exec::reply;
use crate::script::call::ScriptCall;
use crate::script::kind::Flag;
use crate::script::library::COPY_SNAPSHOT;
use crate::script::packer::Packer;
use crate::store::board::Board;
use crate::store::context::Context;
use crate::store::script_args::pack_of_board;

/// Few enough that one script holds Redis for about a millisecond.
const ENTRIES_PER_SCRIPT: u64 = 256;
/// How long the other servers leave a copy alone after one has worked on it.
const HOLD: Duration = Duration::from_millis(250);
/// What the progress field holds in the end.
pub const COPIED: &[u8] = b"copied";

pub struct CopyStep<'a> {
    pub snapshot: &'a Snapshot,
    pub shard: usize,
    pub holder: &'a str,
    /// The bound in the index of rankings from which `scopes` were listed.
    pub from: &'a [u8],
    pub scopes: &'a [Scope],
    pub are_last: bool,
}

pub enum Copied {
    Whole,
    NotOwed,
    /// Another server is at it. The text changes as it works.
    Held(Vec<u8>),
    UpTo(Vec<u8>),
}

impl CopyStep<'_> {
    pub async fn run(&self, ctx: &Context, board: &Board) -> Result<Copied> {
        let (snapshot, partition, epoch) = (self.snapshot, &board.partitions[self.shard], board.epoch_for_writes()?);
        let stored_period = snapshot.moment.stored_period();
        let mut call = ScriptCall::in_period(
            &COPY_SNAPSHOT,
            board.kind.of_snapshot().without(Flag::Qualifies),
            partition,
            &stored_period,
        );
        for scope in self.scopes {
            for period in [&snapshot.period, &stored_period] {
                let id = RankingId { period: period.clone(), scope: scope.clone() };
                call = call.ranking(|part| partition.key(part, &id));
            }
        }
        let command = call.declare([partition.never_stored()]).write(|name, out| match name {
            "epoch" => out.text(epoch),
            "moment" => out.integer(snapshot.request().cut.0),
            "request" => {
                out.optional((!snapshot.moment.is_scheduled()).then(|| snapshot.request().to_text()), Packer::text)
            }
            "field" => out.text(progress_field(snapshot.moment)),
            "period" => out.text(&snapshot.period),
            "stored_period" => out.text(&stored_period),
            "capacity" => out.optional(snapshot.top.map(|top| board.definition.with_spares(top)), Packer::integer),
            // A wide entry has a second key.
            "allowance" => out.integer(ENTRIES_PER_SCRIPT / if board.kind.has(Flag::Packed) { 1 } else { 2 }),
            "holder" => out.text(self.holder),
            "hold_ms" => out.integer(HOLD.as_millis()),
            "from" => out.text(self.from),
            "scopes" => out.list(self.scopes, Packer::text),
            "are_last" => out.flag(self.are_last),
            _ => pack_of_board(ctx, board, name, out),
        });
        let mut answer = reply::strings(reply::unless_outdated(ctx.one(command).await?)?)?.into_iter();
        match (&answer.next().unwrap_or_default()[..], answer.next().unwrap_or_default()) {
            (COPIED, _) => Ok(Copied::Whole),
            (b"not_owed", _) => Ok(Copied::NotOwed),
            (b"held", last_worked) => Ok(Copied::Held(last_worked)),
            (b"more", from) => Ok(Copied::UpTo(from)),
            _ => Err(Error::internal("a copy has no such reply")),
        }
    }
}
