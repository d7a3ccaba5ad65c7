//! Forgets the request ids that have lapsed. Writes do so a few at a time, and each holds a player's id until then.

mod requests_script;

use crate::command::Command;
use crate::error::Result;
use crate::exec::reply;
use crate::store::board::Board;
use crate::store::context::Context;
use crate::store::keys::Partition;
use crate::store::schema::Part;

/// With none to forget, it takes one round trip.
pub async fn forget_lapsed(ctx: &Context, board: &Board) -> Result<()> {
    let read =
        |p: &Partition| Command::read(p.slot, "ZRANGE").arg(p.own(Part::REQUESTS)).arg(0).arg(0).arg("WITHSCORES");
    let mut reads: Vec<_> = board.partitions.iter().map(read).enumerate().collect();
    reads.push((0, Command::read(board.partitions[0].slot, "TIME")));
    let mut replies = board.read(ctx, reads).await?;
    let now_ms = reply::microseconds(replies.pop().unwrap_or_default())? / 1000;
    for (shard, oldest) in replies.into_iter().enumerate() {
        if let Some((_, expiry_ms)) = reply::pairs(oldest)?.first()
            && reply::parse::<f64>(expiry_ms)? <= now_ms as f64
        {
            while requests_script::forget_page(ctx, &board.partitions[shard], now_ms).await? {
                ctx.next_page();
            }
        }
    }
    Ok(())
}
