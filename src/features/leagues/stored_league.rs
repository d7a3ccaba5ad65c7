//! A league's own hashes, as far as they are read outside `league.lua`, which describes them.

use redis::Value;

use crate::board::selector::{RankingId, Scope};
use crate::command::Command;
use crate::error::Result;
use crate::exec::reply;
use crate::store::board::Board;
use crate::store::context::Context;
use crate::store::keys::{Partition, RedisKey};
use crate::store::rankings::index::{self, RANKINGS_PER_PAGE};
use crate::store::schema::Part;

/// The field of the state that counts the groups which were fixed.
const CHANGES: &[u8] = b"league_changes";
pub const FIXED_PREFIX: &[u8] = b"fixed:";

/// The groups that were fixed by some moment. Each mark of a fixed group is one more than the shard's count was then.
pub struct FixedSoFar(Vec<u64>);

impl FixedSoFar {
    /// `None` on a board that is no league.
    pub async fn read(ctx: &Context, board: &Board) -> Result<Option<FixedSoFar>> {
        if !board.definition.format.seats_players() {
            return Ok(None);
        }
        let counts = board.read_each(ctx, |p| Command::read(p.slot, "HGET").arg(&p.state).arg(CHANGES)).await?;
        let count = |stored| reply::optional(stored)?.map_or(Ok(0), |digits| reply::parse(&digits));
        counts.into_iter().map(count).collect::<Result<_>>().map(|counts| Some(FixedSoFar(counts)))
    }

    /// Takes a group's mark, as `read_mark` gives it.
    pub fn includes(&self, shard: usize, mark: &[u8]) -> bool {
        reply::parse::<u64>(mark).is_ok_and(|mark| mark <= self.0[shard] + 1)
    }

    /// Takes a page of a period's `groups` back to that moment.
    pub fn undo_later_ones(&self, shard: usize, page: &mut Vec<(Vec<u8>, Vec<u8>)>) {
        page.retain(|(field, mark)| !is_mark(field) || self.includes(shard, mark));
        page.iter_mut().filter(|(field, _)| field == b"fixed_through").for_each(|(_, through)| *through = b"0".into());
    }
}

/// Whether this field of `groups` marks a group as fixed.
pub fn is_mark(field: &[u8]) -> bool {
    field.starts_with(FIXED_PREFIX)
}

pub fn tiers(partition: &Partition) -> RedisKey {
    partition.own(Part::LEAGUE_TIERS)
}

pub fn groups(partition: &Partition, period: &str) -> RedisKey {
    partition.of_period(Part::GROUPS, period)
}

pub fn read_unfixed(partition: &Partition) -> Command {
    Command::read(partition.slot, "HGETALL").arg(partition.own(Part::LEAGUE_UNFIXED))
}

/// The periods that have groups still to be fixed, each with the end that it had when its last group was opened.
pub fn parse_unfixed(unfixed: Value) -> Result<Vec<(String, i64)>> {
    reply::pairs(unfixed)?.iter().map(|(period, ends_at)| Ok((reply::parse(period)?, reply::parse(ends_at)?))).collect()
}

/// It gives nothing unless the group is fixed.
pub fn read_mark(partition: &Partition, group: &RankingId) -> Command {
    Command::read(partition.slot, "HGET")
        .arg(groups(partition, &group.period))
        .arg([FIXED_PREFIX, &group.scope].concat())
}

pub fn read_seat(partition: &Partition, period: &str, player: &[u8]) -> Command {
    Command::read(partition.slot, "HGET").arg(partition.of_period(Part::SEATS, period)).arg(player)
}

/// The scope of the seat's group.
pub fn parse_seat(seat: Value) -> Result<Option<Scope>> {
    Ok(reply::optional(seat)?.and_then(|seat| seat.splitn(2, |&byte| byte == b'|').nth(1).map(Scope::from)))
}

/// Those that may hold something of the player: their group in each period and snapshot, each period's own with the
/// attempts and versions, and the total, so that even a player with no seat left is visited.
pub async fn rankings_of(ctx: &Context, board: &Board, player: &[u8]) -> Result<Vec<RankingId>> {
    let (shard, mut groups) = (board.shard_of(player), vec![RankingId::total()]);
    let has_counters = board.definition.max_attempts.is_some() || board.definition.has_versions;
    let partition = &board.partitions[shard];
    for periods in index::periods_of_shard(ctx, board, shard).await?.chunks(RANKINGS_PER_PAGE) {
        let reads = periods.iter().map(|period| (shard, read_seat(partition, period, player)));
        for (period, seat) in periods.iter().zip(board.read(ctx, reads.collect()).await?) {
            groups.extend(
                parse_seat(seat)?
                    .into_iter()
                    .chain(has_counters.then(Scope::new))
                    .map(|scope| RankingId { period: period.clone(), scope }),
            );
        }
        ctx.next_page();
    }
    Ok(groups)
}
