//! Reads entries with their attachments. It goes by id, so that no change of a score takes one past it.

use futures_util::future::try_join;
use redis::Value;

use super::item::PartAddress;
use super::sources::{self, ScannedKey};
use super::stored::Pages;
use crate::admin::copy::sources::Holdings;
use crate::board::selector::RankingId;
use crate::codec::position::Position;
use crate::error::Result;
use crate::ranking::read::data;
use crate::ranking::read::lookup::{self, Hidden};
use crate::store::board::Board;
use crate::store::context::Context;
use crate::store::rankings::ranking::Ranking;
use crate::store::rankings::restore_script::Restored;
use crate::store::schema::Part;

/// Takes keys of `Part::entries_by_id`. An entry may come twice.
pub async fn scan(
    ctx: &Context,
    board: &Board,
    addresses: Vec<PartAddress>,
    sink: impl AsyncFnMut(Pages) -> Result<()>,
) -> Result<()> {
    let read = async |source: &mut ScannedKey| {
        let (ranking, shard) = (Ranking::named(ctx, board, &source.address.ranking)?, source.address.shard);
        let (pairs, parts) = try_join(source.next(ctx, board), attachments_in_use(ctx, &ranking, shard)).await?;
        let positions = pairs.into_iter().map(|(player, key)| Position { key, player }).collect();
        let entries = with_attachments(ctx, &ranking, positions, parts).await?;
        Ok((ranking.id, entries))
    };
    sources::scan_side_by_side(ctx, board, addresses, read, sink).await
}

/// What these players have in the ranking, hidden or not.
pub async fn of_players(ctx: &Context, ranking: &Ranking<'_>, players: &[&[u8]]) -> Result<(RankingId, Vec<Restored>)> {
    let positions = lookup::positions(ctx, ranking, players, Hidden::Included).await?;
    Ok((ranking.id.clone(), with_attachments(ctx, ranking, positions, Part::attachments(ranking.board.kind)).await?))
}

/// How many entries the board has, ranked or not.
pub async fn count(
    ctx: &Context,
    board: &Board,
    holdings: &Holdings,
    mut between_pages: impl AsyncFnMut() -> Result<()>,
) -> Result<u64> {
    let mut total = 0;
    for part in Part::entries_by_id(board.kind) {
        let add = async |addresses: Vec<PartAddress>| {
            total += sources::sizes(ctx, board, &addresses).await?.iter().sum::<u64>();
            between_pages().await
        };
        sources::each_page_of_addresses(ctx, board, part, holdings, add).await?;
    }
    Ok(total)
}

async fn attachments_in_use(ctx: &Context, ranking: &Ranking<'_>, shard: usize) -> Result<Vec<&'static Part>> {
    let parts = || Part::attachments(ranking.board.kind);
    let reads = parts().map(|part| (shard, ranking.read_command(shard, "EXISTS", part)));
    let found = ranking.board.read(ctx, reads.collect()).await?;
    Ok(parts().zip(found).filter(|(_, found)| *found != Value::Int(0)).map(|(part, _)| part).collect())
}

async fn with_attachments(
    ctx: &Context,
    ranking: &Ranking<'_>,
    positions: Vec<Position>,
    parts: impl IntoIterator<Item = &'static Part>,
) -> Result<Vec<Restored>> {
    let mut entries: Vec<_> =
        positions.into_iter().map(|position| Restored { position, attachments: Vec::new() }).collect();
    for part in parts {
        let players: Vec<&[u8]> = entries.iter().map(|entry| &entry.position.player[..]).collect();
        let found = data::fetch(ctx, ranking, part, &players).await?;
        for (entry, value) in entries.iter_mut().zip(found) {
            entry.attachments.extend(value.map(|value| (part, value)));
        }
    }
    Ok(entries)
}
