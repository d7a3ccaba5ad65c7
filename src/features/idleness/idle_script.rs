//! The wrapper of `remove_idle.lua`.

use crate::board::selector::RankingId;
use crate::error::Result;
use crate::exec::reply;
use crate::script::call::ScriptCall;
use crate::script::library::REMOVE_IDLE;
use crate::store::context::Context;
use crate::store::rankings::ranking::Ranking;
use crate::store::script_args::{CHUNK_ROWS, pack_of_ranking};

/// Removes some of the idle entries of these rankings of the period, and returns how many.
pub async fn remove(
    ctx: &Context,
    period: &Ranking<'_>,
    shard: usize,
    rankings: &[RankingId],
    written_by_ms: i64,
) -> Result<u64> {
    let (epoch, partition) = (period.board.epoch_for_writes()?, &period.board.partitions[shard]);
    let mut call = ScriptCall::on(&REMOVE_IDLE, period.board.kind, partition);
    for id in rankings {
        call = call.ranking(|part| partition.key(part, id));
    }
    let command = call.declare([partition.never_stored()]).write(|name, out| match name {
        "epoch" => out.text(epoch),
        "written_by_ms" => out.text(written_by_ms.to_string()),
        "ranking_count" => out.integer(rankings.len()),
        "allowance" => out.integer(2 * CHUNK_ROWS),
        _ => pack_of_ranking(ctx, period, name, out),
    });
    reply::count(&reply::unless_outdated(ctx.one(command).await?)?)
}
