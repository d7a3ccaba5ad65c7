//! Finds the keys that a board has of one part, and scans many of them side by side.

use std::collections::VecDeque;
use std::sync::Arc;

use futures_util::future::try_join_all;

use super::item::PartAddress;
use crate::board::selector::{RankingId, Scope};
use crate::command::Command;
use crate::error::Result;
use crate::exec::reply;
use crate::features::snapshots::stored_list::SnapshotList;
use crate::store::board::Board;
use crate::store::context::Context;
use crate::store::jobs::scan::{PAGE, Pair, Scan};
use crate::store::rankings::index::{self, Status};
use crate::store::rankings::kept_periods::KeptPeriods;
use crate::store::schema::{Home, Part, Role, Routing};

/// How many ordinary members a large one counts as.
const LARGE_MEMBER_WEIGHT: usize = 8;

/// What a copy of a board takes.
#[derive(Clone)]
pub struct Holdings {
    pub periods: KeptPeriods,
    pub snapshots: Arc<SnapshotList>,
}

/// Hands out where the part may be.
pub async fn each_page_of_addresses(
    ctx: &Context,
    board: &Board,
    part: &'static Part,
    Holdings { periods: kept, snapshots }: &Holdings,
    mut sink: impl AsyncFnMut(Vec<PartAddress>) -> Result<()>,
) -> Result<()> {
    match part.home {
        Home::Ranking => {
            let mut walk = kept.walk(ctx, board);
            while let Some(mut listed) = walk.next(ctx).await? {
                listed.retain(|(_, id)| snapshots.admits(&id.period));
                sink(listed.into_iter().map(|(shard, ranking)| PartAddress { part, shard, ranking }).collect()).await?;
            }
        }
        Home::Period | Home::Teams => {
            let kept = kept.oldest(ctx, board).unwrap_or_default();
            let periods = index::periods(ctx, board, Status::Settled).await?.into_keys();
            let periods = periods.filter(|period| *period >= kept && snapshots.admits(period));
            let ids: Vec<RankingId> = periods.map(|period| RankingId { period, scope: Scope::new() }).collect();
            for ids in ids.chunks(PAGE.div_ceil(board.partitions.len())) {
                sink(ids.iter().flat_map(|id| in_its_shards(board, part, id)).collect()).await?;
            }
        }
        Home::Partition(_) => sink(in_its_shards(board, part, &RankingId::default())).await?,
    }
    Ok(())
}

pub fn in_its_shards(board: &Board, part: &'static Part, ranking: &RankingId) -> Vec<PartAddress> {
    let shards = if matches!(part.role, Role::Carried(Routing::FirstShard, _)) { 1 } else { board.partitions.len() };
    (0..shards).map(|shard| PartAddress { part, shard, ranking: ranking.clone() }).collect()
}

pub async fn sizes(ctx: &Context, board: &Board, addresses: &[PartAddress]) -> Result<Vec<u64>> {
    ctx.next_page();
    let read = |address: &PartAddress| {
        let command = Command::read(board.partitions[address.shard].slot, address.part.shape.size_command());
        (address.shard, command.arg(address.key(board)))
    };
    board.read(ctx, addresses.iter().map(read).collect()).await?.iter().map(reply::count).collect()
}

/// One key that is being scanned.
pub struct ScannedKey {
    pub address: PartAddress,
    /// How much of a page it fills.
    weight: usize,
    scan: Scan,
}

impl ScannedKey {
    fn new(board: &Board, address: PartAddress, size: u64) -> ScannedKey {
        let (part, slot) = (address.part, board.partitions[address.shard].slot);
        let each = if part.has_large_members { LARGE_MEMBER_WEIGHT } else { 1 };
        let mut scan = Scan::may_repeat(slot, address.key(board), part.shape, PAGE / each);
        if matches!(part.role, Role::Carried(Routing::Summed, _)) {
            scan = scan.without_repeats();
        }
        ScannedKey { address, weight: PAGE.min(size as usize * each), scan }
    }

    pub async fn next(&mut self, ctx: &Context, board: &Board) -> Result<Vec<Pair>> {
        self.scan.next(ctx, board, self.address.shard).await
    }
}

/// Gives `sink` what `read` makes of each page. Small keys are read together, as many as fill a page.
pub async fn scan_side_by_side<T>(
    ctx: &Context,
    board: &Board,
    addresses: Vec<PartAddress>,
    read: impl AsyncFn(&mut ScannedKey) -> Result<T>,
    mut sink: impl AsyncFnMut(Vec<T>) -> Result<()>,
) -> Result<()> {
    let sizes = sizes(ctx, board, &addresses).await?;
    let holding = addresses.into_iter().zip(sizes).filter(|(_, size)| *size > 0);
    let mut sources: VecDeque<ScannedKey> =
        holding.map(|(address, size)| ScannedKey::new(board, address, size)).collect();
    loop {
        let mut room = Some(PAGE);
        let fits = |source: &&ScannedKey| {
            room = room.and_then(|room| room.checked_sub(source.weight));
            room.is_some()
        };
        let mut group: Vec<ScannedKey> = sources.drain(..sources.iter().take_while(fits).count()).collect();
        // Even with nothing in it, so that the sink can keep its lease.
        sink(try_join_all(group.iter_mut().map(|source| read(source))).await?).await?;
        group.into_iter().filter(|source| !source.scan.is_finished()).for_each(|source| sources.push_front(source));
        if sources.is_empty() {
            return Ok(());
        }
    }
}
