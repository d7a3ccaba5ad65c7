//! Whether a board is empty, going by the worth of each row of the schema.

use super::index::{self, Status};
use crate::board::selector::{RankingId, is_snapshot};
use crate::command::Command;
use crate::error::Result;
use crate::exec::reply;
use crate::store::board::Board;
use crate::store::context::Context;
use crate::store::rankings::kept_periods::KeptPeriods;
use crate::store::schema::{Home, Part, Worth};

#[derive(Default)]
pub struct Contents {
    /// What gives players a standing, such as "entries". If there is any, the rest is not looked for.
    pub standing: Option<&'static str>,
    /// Whatever else has worth, each with its name for the user.
    pub extras: Vec<(&'static Part, &'static str)>,
    pub has_closed_periods: bool,
}

impl Contents {
    /// Of the periods that are kept, and of the snapshots.
    pub async fn read(ctx: &Context, board: &Board) -> Result<Contents> {
        let mut contents = Contents::default();
        if !board.is_stored() {
            return Ok(contents);
        }
        let kept = KeptPeriods::read(ctx, board).await?;
        let shards: Vec<_> = (0..board.partitions.len()).map(|shard| (shard, RankingId::default())).collect();
        contents.look_at(ctx, board, |home| matches!(home, Home::Partition(_)), &shards).await?;
        let mut walk = kept.walk(ctx, board);
        while contents.standing.is_none()
            && let Some(rankings) = walk.next(ctx).await?
        {
            contents.look_at(ctx, board, |home| !matches!(home, Home::Partition(_)), &rankings).await?;
        }
        if contents.standing.is_none() {
            let kept = kept.oldest(ctx, board).unwrap_or_default();
            let is_closed = |(id, status): (String, Status)| status != Status::Open && id >= kept && !is_snapshot(&id);
            contents.has_closed_periods = index::periods(ctx, board, Status::Settled).await?.into_iter().any(is_closed);
        }
        Ok(contents)
    }

    /// Bans, request ids and closed periods do not count, since every definition has room for them.
    pub fn is_empty(&self) -> bool {
        self.standing.is_none() && self.extras.is_empty()
    }

    async fn look_at(
        &mut self,
        ctx: &Context,
        board: &Board,
        is_there: fn(Home) -> bool,
        places: &[(usize, RankingId)],
    ) -> Result<()> {
        let is_sought = |part: &&Part| {
            is_there(part.home)
                && part.worth != Worth::Bookkeeping
                && self.extras.iter().all(|(found, _)| found != part)
        };
        let parts: Vec<&Part> = Part::of_kind(board.kind).filter(is_sought).collect();
        let mut reads = Vec::new();
        for part in &parts {
            for (shard, id) in places {
                let partition = &board.partitions[*shard];
                reads.push((*shard, Command::read(partition.slot, "EXISTS").arg(partition.key(part, id))));
            }
        }
        let replies = board.read(ctx, reads).await?;
        for (part, found) in parts.into_iter().zip(replies.chunks(places.len().max(1))) {
            match (part.worth, reply::sum(found)?) {
                (Worth::Bookkeeping, _) | (_, 0) => {}
                (Worth::Standing(name), _) => self.standing = Some(name),
                (Worth::Extra(name), _) => self.extras.push((part, name)),
            }
        }
        Ok(())
    }
}
