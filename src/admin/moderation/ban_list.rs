//! Pages through a board's banned players.
//!
//! They are fields of each partition's state, and a scan gives as many as it likes. So a cursor may lie within one of
//! its pages. If that page, the board or Redis has changed by the next call, some players come again, and none is missed.

use std::collections::BTreeSet;

use crate::board::name::Name;
use crate::error::{Error, Result};
use crate::exec::response::Response;
use crate::store::agreement::current_board::with_board;
use crate::store::agreement::from_root::Intent;
use crate::store::board::Board;
use crate::store::context::Context;
use crate::store::jobs::scan;
use crate::store::rankings::bans;

#[derive(Clone, Debug, PartialEq)]
pub struct BanCursor {
    /// Tells one copy of the board from another.
    storage: u32,
    shard: usize,
    /// Where the scan stood before the page, and a checksum of where it stood after it.
    scan_from: String,
    scan_to: u32,
    /// The first player of that page who is still to be listed.
    first: Vec<u8>,
}

impl BanCursor {
    pub fn parse(text: &[u8]) -> Result<BanCursor> {
        let read = || {
            let [storage, shard, scan_from, scan_to, first] =
                str::from_utf8(text).ok()?.split('.').collect::<Vec<_>>().try_into().ok()?;
            Some(BanCursor {
                storage: storage.parse().ok()?,
                shard: shard.parse().ok()?,
                scan_from: scan::is_place(scan_from).then(|| scan_from.into())?,
                scan_to: scan_to.parse().ok()?,
                first: hex::decode(first).ok()?,
            })
        };
        read().ok_or_else(not_a_cursor)
    }

    pub fn to_text(&self) -> String {
        let BanCursor { storage, shard, scan_from, scan_to, first } = self;
        format!("{storage}.{shard}.{scan_from}.{scan_to}.{}", hex::encode(first))
    }
}

pub fn not_a_cursor() -> Error {
    Error::invalid("the cursor is not one that list_bans gave")
}

pub async fn list_bans(ctx: &Context, name: &Name, limit: usize, cursor: Option<&BanCursor>) -> Result<Response> {
    with_board(ctx, name, Intent::Read, async |board| {
        let (players, next) = read_page(ctx, board, limit, cursor).await?;
        let next = next.map(|cursor| Response::text(cursor.to_text()));
        Ok(Response::Record(vec![("player_ids", Response::texts(players)), ("next", next.into())]))
    })
    .await
}

async fn read_page(
    ctx: &Context,
    board: &Board,
    limit: usize,
    cursor: Option<&BanCursor>,
) -> Result<(BTreeSet<Vec<u8>>, Option<BanCursor>)> {
    let storage = crc32fast::hash(&board.partitions[0].state);
    let (start, mut players) = (cursor.filter(|cursor| cursor.storage == storage), BTreeSet::new());
    for shard in bans::shards(ctx, board).await?.into_iter().filter(|&shard| shard >= start.map_or(0, |at| at.shard)) {
        let (mut scan, mut start) = (bans::scan(board, shard), start.filter(|start| start.shard == shard));
        if let Some(start) = start {
            scan.place = Some(start.scan_from.clone());
        }
        while let Some(mut scan_from) = scan.place.clone() {
            let starts_before = scan.starts;
            let mut found = bans::next(ctx, board, shard, &mut scan).await?;
            found.sort_unstable();
            let scan_to = crc32fast::hash(scan.place.as_deref().unwrap_or_default().as_bytes());
            if scan.starts > starts_before {
                (scan_from, start) = (scan::START.into(), None);
            }
            if let Some(start) = start.take().filter(|start| start.scan_to == scan_to) {
                found.retain(|player| *player >= start.first);
            }
            for player in found {
                if players.len() == limit {
                    return Ok((players, Some(BanCursor { storage, shard, scan_from, scan_to, first: player })));
                }
                players.insert(player);
            }
        }
    }
    Ok((players, None))
}
