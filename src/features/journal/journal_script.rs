//! The wrapper of `trim_journal.lua`.

use crate::error::Result;
use crate::exec::reply;
use crate::script::call::ScriptCall;
use crate::script::library::TRIM_JOURNAL;
use crate::store::board::Board;
use crate::store::context::Context;

const LINES_PER_SCRIPT: u64 = 256;

/// Forgets some of the shard's lines from before this time. Returns how many, and whether there may be more.
pub async fn trim(ctx: &Context, board: &Board, shard: usize, kept_from_ms: i64) -> Result<(u64, bool)> {
    let (epoch, partition) = (board.epoch_for_writes()?, &board.partitions[shard]);
    let call = ScriptCall::on(&TRIM_JOURNAL, board.kind, partition).declare([partition.never_stored()]);
    let command = call.write(|name, out| match name {
        "epoch" => out.text(epoch),
        "kept_from_ms" => out.integer(kept_from_ms),
        "allowance" => out.integer(LINES_PER_SCRIPT),
        _ => out.unknown(name),
    });
    let [removed, has_more] = reply::tuple(reply::unless_outdated(ctx.one(command).await?)?)?;
    Ok((reply::count(&removed)?, reply::count(&has_more)? == 1))
}
