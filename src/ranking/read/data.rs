//! Fetches entries' `data` in portions, so that no command holds Redis for long however large the data is.

use std::collections::BTreeMap;

use futures_util::future::{try_join, try_join_all};

use super::window_script::Row;
use crate::command::Command;
use crate::error::Result;
use crate::exec::reply;
use crate::features::profiles::stored_profiles::SharedProfiles;
use crate::store::board::Board;
use crate::store::context::Context;
use crate::store::keys::RedisKey;
use crate::store::rankings::ranking::Ranking;
use crate::store::schema::Part;

/// As many as a script or a command fetches at once: 2 MiB at the most.
pub const ROWS_PER_COMMAND: usize = 128;
const ROWS_PER_ROUND: usize = 8 * ROWS_PER_COMMAND;

/// Gives each row its data and its profile.
pub async fn fill(ctx: &Context, ranking: &Ranking<'_>, rows: &mut [Row]) -> Result<()> {
    try_join_all(by_source(ranking, rows).map(|(source, rows)| fill_from(ctx, source, rows))).await.map(drop)
}

fn by_source<'a>(
    ranking: &'a Ranking,
    rows: &'a mut [Row],
) -> impl Iterator<Item = (&'a Ranking<'a>, Vec<&'a mut Row>)> {
    let mut by_source: BTreeMap<usize, Vec<&mut Row>> = BTreeMap::new();
    for row in rows {
        by_source.entry(ranking.board.codec.split_source(&row.position.key).0).or_default().push(row);
    }
    by_source.into_iter().map(|(source, rows)| (&ranking.sources()[source], rows))
}

async fn fill_from(ctx: &Context, ranking: &Ranking<'_>, rows: Vec<&mut Row>) -> Result<()> {
    let players: Vec<&[u8]> = rows.iter().map(|row| &row.position.player[..]).collect();
    let (data, profiles) =
        try_join(fetch(ctx, ranking, Part::DATA, &players), profiles(ctx, ranking.board, &players)).await?;
    for (row, found) in rows.into_iter().zip(data.into_iter().zip(profiles)) {
        (row.data, row.profile) = found;
    }
    Ok(())
}

pub async fn fill_profiles(ctx: &Context, ranking: &Ranking<'_>, rows: &mut [Row]) -> Result<()> {
    try_join_all(by_source(ranking, rows).map(|(source, rows)| fill_profiles_from(ctx, source.board, rows)))
        .await
        .map(drop)
}

pub async fn fill_profiles_from(ctx: &Context, board: &Board, rows: Vec<&mut Row>) -> Result<()> {
    let players: Vec<&[u8]> = rows.iter().map(|row| &row.position.player[..]).collect();
    for (profile, row) in profiles(ctx, board, &players).await?.into_iter().zip(rows) {
        row.profile = profile;
    }
    Ok(())
}

/// One for each player.
pub async fn profiles(ctx: &Context, board: &Board, players: &[&[u8]]) -> Result<Vec<Option<Vec<u8>>>> {
    if !board.definition.has_profiles() {
        return Ok(vec![None; players.len()]);
    }
    let (own, shared) = try_join(own_profiles(ctx, board, players), shared_profiles(ctx, board, players)).await?;
    let mut shared = shared.into_iter();
    Ok(own.into_iter().map(|own| shared.next().flatten().or(own)).collect())
}

/// One for each player, from the board's own hash.
pub fn own_profiles(
    ctx: &Context,
    board: &Board,
    players: &[&[u8]],
) -> impl Future<Output = Result<Vec<Option<Vec<u8>>>>> {
    fetch_from(ctx, board, |shard| board.partitions[shard].own(Part::PROFILES), players)
}

/// For rows that a script has filled, since no script of a board can reach its realm's profiles.
pub async fn fill_shared_profiles(ctx: &Context, ranking: &Ranking<'_>, rows: &mut [Row]) -> Result<()> {
    let fill = async |(source, rows): (&Ranking, Vec<&mut Row>)| {
        let players: Vec<&[u8]> = rows.iter().map(|row| &row.position.player[..]).collect();
        for (shared, row) in shared_profiles(ctx, source.board, &players).await?.into_iter().zip(rows) {
            row.profile = shared.or(row.profile.take());
        }
        Ok(())
    };
    try_join_all(by_source(ranking, rows).map(fill)).await.map(drop)
}

/// One for each player, or none if the board does not share.
async fn shared_profiles(ctx: &Context, board: &Board, players: &[&[u8]]) -> Result<Vec<Option<Vec<u8>>>> {
    let (Some(shared), mut profiles) = (SharedProfiles::of_board(board), Vec::new()) else { return Ok(Vec::new()) };
    for players in players.chunks(ROWS_PER_ROUND) {
        let found = shared.fetch(ctx, players).await?;
        ctx.spend_on_data(found.iter().flatten().map(Vec::len).sum())?;
        profiles.extend(found);
    }
    Ok(profiles)
}

/// What each player has in one of the ranking's attachments.
pub async fn fetch(
    ctx: &Context,
    ranking: &Ranking<'_>,
    part: &Part,
    players: &[&[u8]],
) -> Result<Vec<Option<Vec<u8>>>> {
    fetch_from(ctx, ranking.board, |shard| ranking.key(shard, part), players).await
}

/// `hash` gives the key in each shard.
async fn fetch_from(
    ctx: &Context,
    board: &Board,
    hash: impl Fn(usize) -> RedisKey,
    players: &[&[u8]],
) -> Result<Vec<Option<Vec<u8>>>> {
    // The large reads of a batch take turns, so that each finds what the ones before it have left of the allowance.
    let _turn = match &ctx.data_allowance {
        Some(allowance) if players.len() > ROWS_PER_COMMAND => Some(allowance.turn.lock().await),
        _ => None,
    };
    let mut values = vec![None; players.len()];
    for (players, values) in players.chunks(ROWS_PER_ROUND).zip(values.chunks_mut(ROWS_PER_ROUND)) {
        ctx.spend_on_data(0)?;
        let by_shard = board.places_by_shard(players.iter().copied());
        let (mut reads, mut places_read) = (Vec::new(), Vec::new());
        for (&shard, places) in &by_shard {
            for places in places.chunks(ROWS_PER_COMMAND) {
                reads.push((
                    shard,
                    Command::read(board.partitions[shard].slot, "HMGET")
                        .arg(hash(shard))
                        .args(places.iter().map(|&at| players[at])),
                ));
                places_read.push(places);
            }
        }
        for (places, found) in places_read.into_iter().zip(board.read(ctx, reads).await?) {
            for (&at, text) in places.iter().zip(reply::list(found)?) {
                values[at] = reply::optional(text)?;
            }
        }
        ctx.spend_on_data(values.iter().flatten().map(Vec::len).sum())?;
    }
    Ok(values)
}

pub fn bytes(rows: &[Row]) -> usize {
    rows.iter().map(Row::text_bytes).sum()
}
