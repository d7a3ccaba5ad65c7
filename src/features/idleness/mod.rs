//! Removes the entries that have had no write for `idle_s`.
//!
//! One script finds an entry idle and removes it, so a write that races with it is never lost.

mod idle_script;
pub mod stored_times;

use super::overdue;
use crate::board::selector::RankingId;
use crate::command::Command;
use crate::error::Result;
use crate::exec::reply;
use crate::store::board::Board;
use crate::store::context::Context;
use crate::store::guarded::Guarded;
use crate::store::rankings::ranking::Ranking;
use crate::store::schema::Part;

const RANKINGS_PER_SCRIPT: usize = 32;

/// The shards that may have idle entries, each with its time, as one round trip tells.
pub struct IdlenessDue(Vec<(usize, i64)>);

impl IdlenessDue {
    pub async fn read(ctx: &Context, board: &Board) -> Result<IdlenessDue> {
        let Some(idle_s) = board.definition.idle_s else { return Ok(IdlenessDue(Vec::new())) };
        overdue::shards(ctx, board, Part::IDLE, idle_s * 1000).await.map(IdlenessDue)
    }

    /// Adds the entries that it removes to `removed`.
    pub async fn run(&self, ctx: &Context, board: &Board, removed: &mut u64) -> Result<()> {
        for &(shard, now_ms) in &self.0 {
            let written_by_ms = now_ms - board.definition.idle_s.unwrap_or_default() * 1000;
            let partition = &board.partitions[shard];
            loop {
                ctx.next_page();
                let read = Command::read(partition.slot, "ZRANGEBYSCORE")
                    .arg(partition.own(Part::IDLE))
                    .arg("-inf")
                    .arg(written_by_ms);
                let read = read.arg("LIMIT").arg(0).arg(RANKINGS_PER_SCRIPT);
                let names = reply::strings(board.read_one(ctx, shard, read).await?)?;
                let mut rankings = names.iter().map(|name| RankingId::from_bytes(name)).collect::<Result<Vec<_>>>()?;
                if rankings.is_empty() {
                    break;
                }
                rankings.sort_unstable();
                for rankings in rankings.chunk_by(|a, b| a.period == b.period) {
                    *removed += IdleShard { ctx, board, shard, now_ms, written_by_ms }.remove_from(rankings).await?;
                }
                ctx.memory.cache.forget(&board.name);
            }
        }
        Ok(())
    }
}

struct IdleShard<'a> {
    ctx: &'a Context,
    board: &'a Board,
    shard: usize,
    now_ms: i64,
    written_by_ms: i64,
}

impl IdleShard<'_> {
    /// Takes rankings of one period.
    async fn remove_from(&self, rankings: &[RankingId]) -> Result<u64> {
        let (period, partition) =
            (Ranking::named(self.ctx, self.board, &rankings[0])?, &self.board.partitions[self.shard]);
        let opens_ms = period.bounds().starts_at.max(self.board.definition.opens_at).unwrap_or(0) * 1000;
        let has_passed = |time: Option<i64>| time.is_some_and(|time| time * 1000 <= self.now_ms);
        let is_closed = has_passed(period.bounds().ends_at);
        let mut change = self.board.change(self.shard)?.even_when_full();
        if has_passed(period.period.as_ref().map(|period| self.board.definition.latest_end(period))) {
            for id in rankings {
                change = change.run("ZREM", &partition.own(Part::IDLE), &[&id.to_bytes()]);
                change = change.unlink(vec![partition.key(Part::WRITTEN, id)]);
            }
        } else if is_closed || opens_ms > self.written_by_ms {
            // Entries that were written ahead of time count from the opening. Since `opens_at` and `closes_at` may
            // yet be moved, a ranking that is not open is looked at again after `idle_s`.
            let from_ms = if is_closed { self.now_ms } else { opens_ms.min(self.now_ms) }.to_string();
            for id in rankings {
                change = change.run("ZADD", &partition.own(Part::IDLE), &[from_ms.as_bytes(), &id.to_bytes()]);
            }
        } else {
            return idle_script::remove(self.ctx, &period, self.shard, rankings, self.written_by_ms).await;
        }
        Guarded::send(self.ctx, vec![change]).await.map(|_| 0)
    }
}
