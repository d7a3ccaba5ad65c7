//! Finds the shards whose upkeep is due, by a ZSET of times that each keeps.

use crate::command::Command;
use crate::error::Result;
use crate::exec::reply;
use crate::store::board::Board;
use crate::store::context::Context;
use crate::store::schema::Part;

/// Those whose lowest score is at least `age_ms` ago, each with its time now. It takes one round trip.
pub async fn shards(ctx: &Context, board: &Board, times: &Part, age_ms: i64) -> Result<Vec<(usize, i64)>> {
    let mut reads = Vec::new();
    for (shard, partition) in board.partitions.iter().enumerate() {
        let oldest = Command::read(partition.slot, "ZRANGE").arg(partition.own(times)).arg(0).arg(0).arg("WITHSCORES");
        reads.extend([(shard, oldest), (shard, Command::read(partition.slot, "TIME"))]);
    }
    let (mut replies, mut due) = (board.read(ctx, reads).await?.into_iter(), Vec::new());
    for shard in 0..board.partitions.len() {
        let [oldest, time] = std::array::from_fn(|_| replies.next().unwrap_or_default());
        let now_ms = ctx.shard_time_ms(time)?;
        if let Some((_, oldest_ms)) = reply::pairs(oldest)?.first()
            && reply::parse::<f64>(oldest_ms)? as i64 + age_ms <= now_ms
        {
            due.push((shard, now_ms));
        }
    }
    Ok(due)
}
