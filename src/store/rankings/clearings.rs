//! `clear_board` gives a ranking that was part of a merge or an import a new random token. So those can tell what it
//! holds now from what it held.

use super::index;
use super::ranking::Ranking;
use crate::board::selector::RankingId;
use crate::command::Command;
use crate::error::Result;
use crate::exec::reply;
use crate::store::board::Board;
use crate::store::context::Context;
use crate::store::guarded::Guarded;
use crate::store::schema::Part;
use crate::store::token::random_bits;

/// It is empty until the first such clearing, so that it stays the same if Redis loses the `watch`.
pub async fn read(ctx: &Context, board: &Board, id: &RankingId) -> Result<Vec<u8>> {
    let partition = &board.partitions[0];
    let read = Command::read(partition.slot, "ZSCORE").arg(partition.of_period(Part::CLEARINGS, &id.period));
    let score = reply::optional(board.read_one(ctx, 0, read.arg(&id.scope[..])).await?)?;
    let score = score.map(|digits| reply::parse::<f64>(&digits)).transpose()?;
    Ok(score.filter(|token| *token != 0.0).map(|token| token.to_string().into()).unwrap_or_default())
}

/// From now on, their clearings are noted.
pub async fn watch(ctx: &Context, board: &Board, rankings: &[Ranking<'_>]) -> Result<()> {
    let (partition, mut change) = (&board.partitions[0], board.change(0)?);
    for ranking in rankings.iter().filter(|ranking| !ranking.is_expired()) {
        let (id, key) = (&ranking.id, partition.of_period(Part::CLEARINGS, &ranking.id.period));
        change = change.run("ZADD", &key, &[b"NX", b"0", &id.scope]);
        change = index::keep_with_period(change, partition, &key, &id.period, ranking.key_ttl_ms());
    }
    Guarded::send(ctx, vec![change]).await.map(drop)
}

/// Adds a new token to a change of the first shard.
pub fn renew(change: Guarded, board: &Board, id: &RankingId) -> Guarded {
    // A score holds 53 bits.
    let token = (random_bits() >> 12).to_string();
    change.run(
        "ZADD",
        &board.partitions[0].of_period(Part::CLEARINGS, &id.period),
        &[b"XX", token.as_bytes(), &id.scope],
    )
}
