//! The time by which copied entries are stamped.

use crate::command::Command;
use crate::error::Result;
use crate::exec::reply;
use crate::store::board::Board;
use crate::store::context::Context;

/// The time now by the board's first node, in microseconds.
pub async fn redis_time_us(ctx: &Context, board: &Board) -> Result<u64> {
    ctx.one(Command::read(board.partitions[0].slot, "TIME")).await.and_then(reply::microseconds)
}

/// The same as `set_time` has moved it, for entries that come with no time of their own.
pub async fn tie_stamp(ctx: &Context, board: &Board) -> Result<u64> {
    Ok(redis_time_us(ctx, board).await?.saturating_add_signed(ctx.memory.clock.stamp_offset_us()))
}
