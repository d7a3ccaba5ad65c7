//! A league's own hashes, as far as they are read outside `league.lua`, which describes them.

use redis::Value;

use super::board::Board;
use super::context::Context;
use super::index::{self, PAGE};
use super::keys::{Key, Partition};
use super::schema::Part;
use crate::board::selector::{RankingId, Scope};
use crate::command::Command;
use crate::error::Result;
use crate::exec::reply;

/// The field of the state that counts the groups which were fixed.
pub const CHANGES: &[u8] = b"league_changes";

pub fn tiers(partition: &Partition) -> Key {
    partition.own(Part::LEAGUE_TIERS)
}

pub fn unfixed(partition: &Partition) -> Key {
    partition.own(Part::LEAGUE_UNFIXED)
}

pub fn seats(partition: &Partition, period: &str) -> Key {
    partition.of_period(Part::SEATS, period)
}

pub fn groups(partition: &Partition, period: &str) -> Key {
    partition.of_period(Part::GROUPS, period)
}

pub fn read_unfixed(partition: &Partition) -> Command {
    Command::read(partition.slot, "HGETALL").arg(unfixed(partition))
}

/// The periods that have groups still to be fixed, each with the end that it had when its last group was opened.
pub fn parse_unfixed(unfixed: Value) -> Result<Vec<(String, i64)>> {
    reply::pairs(unfixed)?.iter().map(|(period, ends_at)| Ok((reply::parse(period)?, reply::parse(ends_at)?))).collect()
}

pub fn read_is_fixed(partition: &Partition, group: &RankingId) -> Command {
    Command::read(partition.slot, "HEXISTS")
        .arg(groups(partition, &group.period))
        .arg([&b"fixed:"[..], &group.scope].concat())
}

pub fn read_seat(partition: &Partition, period: &str, player: &[u8]) -> Command {
    Command::read(partition.slot, "HGET").arg(seats(partition, period)).arg(player)
}

/// The scope of the seat's group.
pub fn parse_seat(seat: Value) -> Result<Option<Scope>> {
    Ok(reply::optional(seat)?.and_then(|seat| seat.splitn(2, |&byte| byte == b'|').nth(1).map(Scope::from)))
}

/// Those that may hold something of the player: their group in each period and snapshot, each period's own with the
/// attempts and versions, and the total, so that even a player with no seat left is visited.
pub async fn rankings_of(ctx: &Context, board: &Board, player: &[u8]) -> Result<Vec<RankingId>> {
    let (shard, mut groups) = (board.shard_of(player), vec![RankingId::total()]);
    let has_counters = board.definition.rules.max_attempts.is_some() || board.definition.rules.has_versions;
    let partition = &board.partitions[shard];
    for periods in index::periods_of_shard(ctx, board, shard).await?.chunks(PAGE) {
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
