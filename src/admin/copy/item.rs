//! The pieces in which a board is copied.

use super::stored::Stored;
use crate::board::selector::RankingId;
use crate::exec::reply;
use crate::features::snapshots::stored_list::SnapshotList;
use crate::store::board::Board;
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
