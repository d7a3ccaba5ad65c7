//! Each `clear_board` gives its ranking a new random token. So a merge can tell what it holds now from what it held.

use super::board::Board;
use super::context::Context;
use super::guarded::Guarded;
use super::index;
use super::ranking::Ranking;
use super::schema::Part;
use super::token::token;
use crate::board::selector::RankingId;
use crate::command::Command;
use crate::error::Result;
use crate::exec::reply;

/// It is empty for a ranking that was never cleared.
pub async fn read(ctx: &Context, board: &Board, id: &RankingId) -> Result<Vec<u8>> {
    let partition = &board.partitions[0];
    let read = Command::read(partition.slot, "HGET").arg(partition.of_period(Part::CLEARINGS, &id.period));
    Ok(reply::optional(board.read_one(ctx, 0, read.arg(&id.scope[..])).await?)?.unwrap_or_default())
}

/// Adds a new token to the change that clears the ranking's first shard.
pub fn renew(change: Guarded, ranking: &Ranking) -> Guarded {
    let key = ranking.whole_board.partitions[0].of_period(Part::CLEARINGS, &ranking.id.period);
    let change = change.run("HSET", &key, &[&ranking.id.scope, token().as_bytes()]);
    index::keep_with_period(change, &ranking.whole_board.partitions[0], &key, &ranking.id.period, ranking.key_ttl_ms())
}
