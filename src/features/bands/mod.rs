//! A player's reward band, and what it takes to reach the next.

pub mod band_methods;
pub mod band_rules;

use futures_util::future::try_join;

use self::band_rules::Bands;
use crate::board::definition::Numbering;
use crate::board::field::{Number, Values};
use crate::error::{Code, Result, quote};
use crate::exec::response::Response;
use crate::ranking::read::tally::ValueRange;
use crate::ranking::read::window::window;
use crate::ranking::read::window_script::{Anchor, parse_rows};
use crate::ranking::read::{locate, numberer, tally};
use crate::store::context::Context;
use crate::store::rankings::ranking::Ranking;
use crate::store::schema::Part;

pub async fn get(ctx: &Context, ranking: &Ranking<'_>, player: &[u8]) -> Result<Response> {
    let list = ranking.bands();
    if list.is_empty() {
        let name = quote(&ranking.board.name);
        return Err(Code::Unsupported.error(format!("board {name} has no bands; add them to its definition")));
    }
    let (mut found, count) = try_join(locate::entries(ctx, ranking, &[player]), ranking.size_before_top(ctx)).await?;
    let Some(own) = found.pop() else { return Ok(Response::Nil) };
    let bands = Bands { list: &list, ..ranking.board.definition.bands_among(count) };
    let own_band = bands.find(own.rank, &own.values);
    let mut next = None;
    for place in (0..own_band.unwrap_or(bands.list.len())).rev() {
        next = describe_if_open(ctx, ranking, &bands, place).await?;
        if next.is_some() {
            break;
        }
    }
    Ok(Response::Record(vec![
        ("rank", Response::count(own.rank)),
        ("band", own_band.map(|place| Response::text(bands.list[place].name.as_str())).into()),
        ("next", next.into()),
    ]))
}

/// `None` if whoever meets the band would be in an earlier one.
async fn describe_if_open(
    ctx: &Context,
    ranking: &Ranking<'_>,
    bands: &Bands<'_>,
    place: usize,
) -> Result<Option<Response>> {
    if bands.is_covered(place) {
        return Ok(None);
    }
    let band = &bands.list[place];
    let is_in_band = |(rank, values): &(u64, Values)| bands.find(*rank, values) == Some(place);
    let last = match band.last_rank(bands.count) {
        Some(last_rank) => worst_within(ctx, ranking, last_rank).await?,
        None => None,
    };
    // The rule that is harder to meet tells what it takes.
    let (rank, value) = match (last.filter(|(_, values)| bands.has_value(band, values.first().copied())), band.value) {
        (Some(last), _) if is_in_band(&last) => (Some(last.0), last.1.first().copied()),
        (None, Some(wanted)) => {
            let worst = worst_with_value(ctx, ranking, wanted).await?.filter(is_in_band);
            (worst.map(|(rank, _)| rank), Some(wanted))
        }
        _ => return Ok(None),
    };
    Ok(Some(Response::Record(vec![
        ("band", Response::text(band.name.as_str())),
        ("rank", rank.map(Response::count).into()),
        ("value", value.map(|value| Response::Json(value.to_json())).into()),
    ])))
}

async fn worst_with_value(ctx: &Context, ranking: &Ranking<'_>, wanted: Number) -> Result<Option<(u64, Values)>> {
    let (min, max) = if ranking.board.codec.descending { (Some(wanted), None) } else { (None, Some(wanted)) };
    at_place(ctx, ranking, tally::count(ctx, ranking, ValueRange { min, max }).await?).await
}

/// The worst rank that someone holds up to this one, and their fields.
async fn worst_within(ctx: &Context, ranking: &Ranking<'_>, rank: u64) -> Result<Option<(u64, Values)>> {
    let board = ranking.board;
    if board.definition.numbering != Numbering::Dense {
        return at_place(ctx, ranking, rank).await;
    }
    let level = board.read_one(ctx, 0, ranking.rows_command(0, Part::LEVELS, rank - 1, rank - 1)).await?;
    let level = parse_rows(&board.codec, level, Vec::new())?.pop();
    level.map(|row| Ok((rank, board.codec.decode_level(&row.position.key)?))).transpose()
}

/// The rank and the fields at a place, which counts from 1.
async fn at_place(ctx: &Context, ranking: &Ranking<'_>, place: u64) -> Result<Option<(u64, Values)>> {
    let Some(index) = place.checked_sub(1) else { return Ok(None) };
    let mut found = numberer::entries(ranking.board, window(ctx, ranking, &Anchor::Index(index), 1).await?)?;
    Ok(found.pop().map(|entry| (entry.rank, entry.values)))
}
