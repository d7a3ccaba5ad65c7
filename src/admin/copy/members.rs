//! Reads all that a board stores beside its entries, so that it fits together even while the board is written.

use super::item::{Item, PartAddress};
use super::sources::{self, ScannedKey};
use crate::admin::copy::sources::Holdings;
use crate::command::Command;
use crate::error::Result;
use crate::exec::reply;
use crate::features::snapshots::stored_list::SnapshotList;
use crate::store::board::Board;
use crate::store::context::Context;
use crate::store::jobs::scan::{PAGE, Pair};
use crate::store::rankings::index::{self, Status};
use crate::store::schema::{Part, Role, Turn};

/// The parts that are carried in this turn.
pub fn parts(board: &Board, turn: Turn) -> Vec<&'static Part> {
    Part::of_kind(board.kind).filter(|part| matches!(part.role, Role::Carried(_, own) if own == turn)).collect()
}

/// Hands out the snapshots, and the periods that are closed or settled.
pub async fn scan_periods(
    ctx: &Context,
    board: &Board,
    snapshots: &SnapshotList,
    sink: &mut impl AsyncFnMut(Item) -> Result<()>,
) -> Result<()> {
    if let Some(list) = snapshots.for_copy() {
        sink(Item::Snapshots(list)).await?;
    }
    let mut periods: Vec<_> = index::periods(ctx, board, Status::Settled).await?.into_iter().collect();
    periods.retain(|(period, status)| *status != Status::Open && snapshots.admits(period));
    for page in periods.chunks(PAGE) {
        sink(Item::Periods(page.to_vec())).await?;
    }
    Ok(())
}

pub async fn scan_parts(
    ctx: &Context,
    board: &Board,
    parts: &[&'static Part],
    holdings: &Holdings,
    sink: &mut impl AsyncFnMut(Item) -> Result<()>,
) -> Result<()> {
    for part in parts {
        let scan_page = async |addresses| scan(ctx, board, addresses, sink).await;
        sources::each_page_of_addresses(ctx, board, part, holdings, scan_page).await?;
    }
    Ok(())
}

/// Takes keys of one part. A member may come twice, unless that would count it twice.
pub async fn scan(
    ctx: &Context,
    board: &Board,
    addresses: Vec<PartAddress>,
    sink: &mut impl AsyncFnMut(Item) -> Result<()>,
) -> Result<()> {
    match addresses.first().map(|address| address.part) {
        // They hold only once the field with no name marks them as whole.
        Some(part) if part == Part::TEAM_RESULTS => {
            let whole = with_field(ctx, board, addresses, "").await?.into_iter().map(|(address, _)| address);
            scan_edited(ctx, board, whole.collect(), |_| {}, sink).await
        }
        Some(part) if part == Part::GROUPS => {
            for (address, digits) in with_field(ctx, board, addresses, "count").await? {
                let (count, shards) = (reply::parse(&digits)?, board.partitions.len() as u64);
                scan_edited(ctx, board, vec![address], |page| leave_out_later_groups(page, count, shards), sink)
                    .await?;
            }
            Ok(())
        }
        _ => scan_edited(ctx, board, addresses, |_| {}, sink).await,
    }
}

async fn scan_edited(
    ctx: &Context,
    board: &Board,
    addresses: Vec<PartAddress>,
    edit: impl Fn(&mut Vec<Pair>),
    sink: &mut impl AsyncFnMut(Item) -> Result<()>,
) -> Result<()> {
    let read = async |source: &mut ScannedKey| {
        let mut page = source.next(ctx, board).await?;
        edit(&mut page);
        Ok((source.address.clone(), page))
    };
    sources::scan_side_by_side(ctx, board, addresses, read, async |pages| sink(Item::Members(pages)).await).await
}

/// Those of the hashes that have the field, each with its value.
async fn with_field(
    ctx: &Context,
    board: &Board,
    hashes: Vec<PartAddress>,
    field: &str,
) -> Result<Vec<(PartAddress, Vec<u8>)>> {
    let read = |hash: &PartAddress| {
        (hash.shard, Command::read(board.partitions[hash.shard].slot, "HGET").arg(hash.key(board)).arg(field))
    };
    let (values, mut found) = (board.read(ctx, hashes.iter().map(read).collect()).await?, Vec::new());
    for (hash, value) in hashes.into_iter().zip(values) {
        found.extend(reply::optional(value)?.map(|value| (hash, value)));
    }
    Ok(found)
}

/// Of a group that was opened during the scan, only some fields are met. None of its seats was read.
fn leave_out_later_groups(page: &mut Vec<Pair>, count: u64, shards: u64) {
    page.retain_mut(|(field, value)| {
        if field == b"count" {
            *value = count.to_string().into();
        }
        let group =
            if field.starts_with(b"open:") { value.split(|&byte| byte == b' ').next() } else { Some(&field[..]) };
        group.and_then(|digits| reply::parse::<u64>(digits).ok()).is_none_or(|number| number <= count * shards)
    });
}
