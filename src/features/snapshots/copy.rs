//! Drives the copy of a snapshot through the rankings of one partition.

use std::time::Duration;

use super::snapshot_script::{Copied, CopyStep};
use super::stored_list::Snapshot;
use crate::board::calendar::TOTAL;
use crate::board::selector::{RankingId, Scope};
use crate::error::Result;
use crate::exec::reply;
use crate::store::board::Board;
use crate::store::context::Context;
use crate::store::rankings::index::list_rankings;

const SCOPES_PER_SCRIPT: usize = 32;
const LOOK_AGAIN_AFTER: Duration = Duration::from_millis(10);

#[derive(PartialEq)]
pub enum BuildOutcome {
    Whole,
    NotOwed,
    LeftToAnother,
}

pub struct SnapshotBuilder<'a> {
    pub ctx: &'a Context,
    pub board: &'a Board,
    pub holder: String,
    /// Whether to wait for another server that is seen to be working.
    pub waits: bool,
}

impl SnapshotBuilder<'_> {
    pub async fn copy(&self, snapshot: &Snapshot, shard: usize) -> Result<BuildOutcome> {
        // The first step names no place, and so learns where to go on.
        let (mut from, mut scopes, mut are_last) = (Vec::new(), Vec::new(), false);
        let mut last_worked = None;
        loop {
            self.ctx.next_page();
            let step = CopyStep { snapshot, shard, holder: &self.holder, from: &from, scopes: &scopes, are_last };
            match step.run(self.ctx, self.board).await? {
                Copied::Whole => return Ok(BuildOutcome::Whole),
                Copied::NotOwed => return Ok(BuildOutcome::NotOwed),
                Copied::Held(worked) => {
                    let is_alive = last_worked.as_ref().is_some_and(|last| *last != worked);
                    if is_alive && !self.waits {
                        return Ok(BuildOutcome::LeftToAnother);
                    }
                    last_worked = Some(worked);
                    self.ctx.pause(LOOK_AGAIN_AFTER).await;
                }
                // A large ranking goes on alone.
                Copied::UpTo(next) if next == from => {
                    are_last &= scopes.len() == 1;
                    scopes.truncate(1);
                }
                Copied::UpTo(next) => {
                    from = next;
                    (scopes, are_last) = self.list(snapshot, shard, &from).await?;
                }
            }
        }
    }

    /// The next scopes of the snapshot's period, and whether they are the last.
    async fn list(&self, snapshot: &Snapshot, shard: usize, from: &[u8]) -> Result<(Vec<Scope>, bool)> {
        let end = format!("({};", snapshot.period);
        let read = list_rankings(&self.board.partitions[shard], from, end.as_bytes(), SCOPES_PER_SCRIPT);
        let listed = reply::strings(self.board.read_one(self.ctx, shard, read).await?)?;
        // The index leaves this one out.
        let mut scopes = if from == format!("[{TOTAL}:").as_bytes() { vec![Scope::new()] } else { Vec::new() };
        for member in &listed {
            scopes.push(RankingId::from_bytes(member)?.scope);
        }
        Ok((scopes, listed.len() < SCOPES_PER_SCRIPT))
    }
}
