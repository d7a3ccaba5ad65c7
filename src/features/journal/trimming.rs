//! Forgets the lines that are older than `journal_s`.

use super::journal_script;
use crate::error::Result;
use crate::features::overdue;
use crate::store::board::Board;
use crate::store::context::Context;
use crate::store::schema::Part;

/// The shards that may have such lines, each with the time from which lines are kept.
pub struct TrimmingDue(Vec<(usize, i64)>);

impl TrimmingDue {
    pub async fn read(ctx: &Context, board: &Board) -> Result<TrimmingDue> {
        let Some(kept_ms) = board.definition.journal_s.map(|seconds| seconds * 1000) else {
            return Ok(TrimmingDue(Vec::new()));
        };
        let shards = overdue::shards(ctx, board, Part::JOURNALED, kept_ms + 1).await?;
        Ok(TrimmingDue(shards.into_iter().map(|(shard, now_ms)| (shard, now_ms - kept_ms)).collect()))
    }

    /// Adds the lines that it forgets to `removed`.
    pub async fn run(&self, ctx: &Context, board: &Board, removed: &mut u64) -> Result<()> {
        for &(shard, kept_from_ms) in &self.0 {
            loop {
                ctx.next_page();
                let (count, has_more) = journal_script::trim(ctx, board, shard, kept_from_ms).await?;
                *removed += count;
                if !has_more {
                    break;
                }
            }
        }
        Ok(())
    }
}
