//! Paging through the rankings that a board's partitions list.

use super::index::{RANKINGS_PER_PAGE, list_rankings};
use crate::board::calendar::TOTAL;
use crate::board::selector::{RankingId, SNAPSHOT_MARK};
use crate::command::Command;
use crate::error::Result;
use crate::exec::reply;
use crate::store::board::Board;
use crate::store::context::Context;
use crate::store::schema::Part;

/// Pages through the rankings that some partitions have held entries for, in order of period and scope.
pub struct Walk<'a> {
    board: &'a Board,
    /// Each unfinished shard, and the bound from which it goes on.
    cursors: Vec<(usize, Vec<u8>)>,
    end: Vec<u8>,
    total_is_due: bool,
}

impl<'a> Walk<'a> {
    /// Every period, expired ones too, and every snapshot.
    pub fn shard(board: &'a Board, shard: usize) -> Walk<'a> {
        Walk { cursors: vec![(shard, b"-".into())], ..Walk::starting_at(board, None) }
    }

    pub fn snapshots_of_shard(board: &'a Board, shard: usize) -> Walk<'a> {
        Walk {
            cursors: vec![(shard, format!("[{SNAPSHOT_MARK}").into())],
            total_is_due: false,
            ..Walk::shard(board, shard)
        }
    }

    pub fn without_snapshots(self) -> Walk<'a> {
        Walk { end: format!("({SNAPSHOT_MARK}").into(), ..self }
    }

    pub fn period(board: &'a Board, period: &str) -> Walk<'a> {
        Walk {
            end: format!("({period};").into(),
            total_is_due: period == TOTAL,
            ..Walk::starting_at(board, Some(period))
        }
    }

    pub fn starting_at(board: &'a Board, period: Option<&str>) -> Walk<'a> {
        let start: Vec<u8> = period.map_or(b"-".into(), |period| format!("[{period}:").into());
        let cursors = (0..board.partitions.len()).map(|shard| (shard, start.clone())).collect();
        Walk { board, cursors, end: b"+".into(), total_is_due: board.definition.calendar.is_none() }
    }

    pub fn is_finished(&self) -> bool {
        self.cursors.is_empty()
    }

    /// Moves the shards that are within this period on to the next.
    pub fn skip_period(&mut self, period: &str) {
        let within = format!("({period}:");
        for (_, cursor) in self.cursors.iter_mut().filter(|(_, cursor)| cursor.starts_with(within.as_bytes())) {
            *cursor = format!("[{period};").into();
        }
    }

    /// Some rankings, each with the shard that lists it. A ranking comes once for each such shard.
    pub async fn next(&mut self, ctx: &Context) -> Result<Option<Vec<(usize, RankingId)>>> {
        if self.cursors.is_empty() {
            return Ok(None);
        }
        let limit = (RANKINGS_PER_PAGE / self.cursors.len()).max(8);
        let read = |(shard, cursor): &(usize, Vec<u8>)| {
            (*shard, list_rankings(&self.board.partitions[*shard], cursor, &self.end, limit))
        };
        let replies = self.board.read(ctx, self.cursors.iter().map(read).collect()).await?;
        ctx.next_page();
        let mut page = Vec::new();
        for ((shard, _), listed) in std::mem::take(&mut self.cursors).into_iter().zip(replies) {
            let listed = reply::strings(listed)?;
            page.extend(self.total_is_due.then(|| (shard, RankingId::total())));
            for member in &listed {
                page.push((shard, RankingId::from_bytes(member)?));
            }
            self.cursors.extend(listed.get(limit - 1).map(|last| (shard, [b"(", &last[..]].concat())));
        }
        self.total_is_due = false;
        Ok(Some(page))
    }

    /// The next page, less the rankings in which none of these `parts` holds anything.
    pub async fn next_holding(&mut self, ctx: &Context, parts: &[&Part]) -> Result<Option<Vec<(usize, RankingId)>>> {
        let Some(page) = self.next(ctx).await? else { return Ok(None) };
        let exists = |(shard, id): &(usize, RankingId)| {
            let partition = &self.board.partitions[*shard];
            (*shard, Command::read(partition.slot, "EXISTS").args(parts.iter().map(|&part| partition.key(part, id))))
        };
        let found = self.board.read(ctx, page.iter().map(exists).collect()).await?;
        Ok(Some(page.into_iter().zip(found).filter(|(_, n)| *n != redis::Value::Int(0)).map(|(one, _)| one).collect()))
    }
}
