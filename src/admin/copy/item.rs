//! The pieces in which a board is copied.

use super::stored::Stored;
use crate::board::selector::RankingId;
use crate::command::Command;
use crate::error::Result;
use crate::exec::callback::Callback;
use crate::exec::reply;
use crate::exec::response::Response;
use crate::features::snapshots::stored_list::SnapshotList;
use crate::store::board::Board;
use crate::store::context::Context;
use crate::store::jobs::scan::Pair;
use crate::store::keys::RedisKey;
use crate::store::rankings::index::Status;
use crate::store::schema::Part;

/// One key of a board.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct PartAddress {
    pub part: &'static Part,
    pub shard: usize,
    /// The period and the scope are empty if the key has none.
    pub ranking: RankingId,
}

impl PartAddress {
    pub fn key(&self, board: &Board) -> RedisKey {
        board.partitions[self.shard].key(self.part, &self.ranking)
    }
}

/// A piece of what a board stores. A page in all may be of one key, or of several small ones.
pub enum Item {
    Bans(Vec<Vec<u8>>),
    Periods(Vec<(String, Status)>),
    Snapshots(SnapshotList),
    /// The millisecond before which the journal may lack lines.
    JournalFrom(i64),
    /// Of keys that are carried member by member.
    Members(Vec<(PartAddress, Vec<Pair>)>),
    Entries(Vec<(RankingId, Vec<Stored>)>),
}

impl Item {
    /// They hold players' ids, and mean nothing any more.
    pub fn leave_out_lapsed_requests(&mut self, now_ms: u64) {
        for (_, pairs) in self.pages_of(Part::REQUESTS) {
            pairs.retain(|(_, expiry)| reply::parse::<f64>(expiry).is_ok_and(|expiry_ms| expiry_ms > now_ms as f64));
        }
    }

    pub fn pages_of(&mut self, part: &Part) -> impl Iterator<Item = &mut (PartAddress, Vec<Pair>)> {
        let pages = if let Item::Members(pages) = self { &mut pages[..] } else { &mut [] };
        pages.iter_mut().filter(move |(address, _)| address.part == part)
    }

    pub fn entries(&self) -> usize {
        if let Item::Entries(pages) = self { pages.iter().map(|(_, page)| page.len()).sum() } else { 0 }
    }
}

pub struct Progress {
    pub reports: bool,
    pub done: u64,
    pub total: u64,
}

impl Progress {
    pub fn new(reports: bool) -> Progress {
        Progress { reports, done: 0, total: 0 }
    }

    pub fn silent() -> Progress {
        Progress::new(false)
    }

    pub async fn advance(&mut self, ctx: &Context, entries: usize) -> Result<()> {
        self.done += entries as u64;
        if self.reports && entries > 0 {
            ctx.ask(Callback::OnProgress, [self.done, self.total.max(self.done)].map(Response::count).into()).await?;
        }
        Ok(())
    }
}

/// The time now by the board's first node, in microseconds.
pub async fn redis_time_us(ctx: &Context, board: &Board) -> Result<u64> {
    ctx.one(Command::read(board.partitions[0].slot, "TIME")).await.and_then(reply::microseconds)
}

/// The same as `set_time` has moved it, for entries that come with no time of their own.
pub async fn tie_stamp(ctx: &Context, board: &Board) -> Result<u64> {
    Ok(redis_time_us(ctx, board).await?.saturating_add_signed(ctx.memory.clock.stamp_offset_us()))
}
