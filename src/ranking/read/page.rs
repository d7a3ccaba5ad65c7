//! Paging. A cursor names a gap between entries, not an index, so that arrivals and departures shift nothing.

use futures_util::future::try_join;

use super::compare::{Listed, with_previous_ranks};
use super::tally::{self, ValueRange};
use super::window::window;
use super::window_script::{Anchor, Cut, Window};
use super::{numberer, ties};
use crate::board::selector::{RankingId, Selector, Subject, When};
use crate::codec::position::Position;
use crate::error::{Error, Result};
use crate::exec::response::Response;
use crate::features::leagues::stored_seats;
use crate::features::snapshots::snapshot_rules::SnapshotChoice;
use crate::store::board::Board;
use crate::store::context::Context;
use crate::store::prefixed::put_text;
use crate::store::rankings::ranking::Ranking;

const BACKWARD: u8 = 1;
const PAST: u8 = 2;

/// `selector` is how the caller named the ranking.
pub async fn page(
    ctx: &Context,
    ranking: &Ranking<'_>,
    selector: &Selector,
    (limit, range): (usize, ValueRange),
    cursor: Option<&[u8]>,
    baseline: Option<&Selector>,
) -> Result<Response> {
    let is_current = matches!(selector.when, When::Current | When::Snapshot(SnapshotChoice::Latest));
    let mut ranking = ranking.clone();
    // A player's group has another scope in each period.
    if let (true, Subject::GroupOf(player), Some(period)) = (is_current, &selector.subject, cursor.and_then(period_of))
        && let Ok(period) = ranking.in_period(ctx, period)
        && period.id.is_snapshot() == ranking.id.is_snapshot()
    {
        ranking = stored_seats::of_player(ctx, &period, player).await?;
    }
    let board = ranking.board;
    let mut anchor = Anchor::Index(0);
    if !range.is_unbounded() {
        anchor = Anchor::After(Cut { position: board.codec.position_before(range.ends(board)?.0), past: false });
    }
    if let Some(cursor) = cursor {
        // A listing that began in the current period goes on in that period after a reset.
        let may_go_on = |id: &RankingId| id.is_snapshot() == ranking.id.is_snapshot() && board.admits(&id.period);
        let found = decode(board, &ranking.id.scope, cursor);
        let found = found.filter(|(id, _)| *id == ranking.id || is_current && may_go_on(id));
        let (id, at) = found.ok_or_else(|| {
            Error::invalid("the cursor is not from this ranking as it is defined now; start again without one")
        })?;
        if id != ranking.id {
            ranking = Box::pin(ties::kept_whole(ctx, &ranking.in_period(ctx, id.period)?)).await?;
        }
        anchor = at;
    }
    let rows = limit + usize::from(!matches!(anchor, Anchor::Before(_)));
    let mut cursors = [None, None];
    let read = async || {
        let (mut found, within) =
            try_join(window(ctx, &ranking, &anchor, rows), tally::places(ctx, &ranking, range)).await?;
        let has_next = matches!(anchor, Anchor::Before(_)) || found.rows.len() > limit;
        found.rows.truncate(limit);
        let has_next = has_next && found.first + (found.rows.len() as u64) < within.end;
        cursors = cursors_around(&ranking, &anchor, &found, [has_next, found.first > within.start]);
        let mut entries = numberer::entries(board, found)?;
        entries.retain(|entry| range.holds(&entry.values));
        Ok(entries)
    };
    let entries = with_previous_ranks(ctx, &ranking, baseline, Listed::Window(&anchor, rows), read).await?;
    let [next, previous] = cursors.map(|cursor| cursor.map(Response::text).into());
    Ok(Response::Record(vec![("entries", numberer::listing(board, entries)), ("next", next), ("previous", previous)]))
}

/// The cursors to the next page and to the previous, as far as there are such.
fn cursors_around(
    ranking: &Ranking,
    anchor: &Anchor,
    found: &Window,
    [has_next, has_previous]: [bool; 2],
) -> [Option<String>; 2] {
    let (start, end) = match (found.rows.first().zip(found.rows.last()), anchor) {
        (Some((first, last)), _) => {
            (Cut { position: first.position.clone(), past: false }, Cut { position: last.position.clone(), past: true })
        }
        (None, Anchor::After(cut) | Anchor::Before(cut)) => (cut.clone(), cut.clone()),
        (None, _) => return [None, None],
    };
    [has_next.then(|| encode(ranking, &end, 0)), has_previous.then(|| encode(ranking, &start, BACKWARD))]
}

fn encode(ranking: &Ranking, cut: &Cut, direction: u8) -> String {
    let (period, Position { key, player }) = (ranking.id.period.as_bytes(), &cut.position);
    let flags = direction | if cut.past { PAST } else { 0 };
    let body = [&[flags, period.len() as u8, key.len() as u8], period, key, player].concat();
    hex::encode([&checksum(ranking.board, &ranking.id.scope, &body), &body[..]].concat())
}

/// It is not checked.
fn period_of(cursor: &[u8]) -> Option<String> {
    let bytes = hex::decode(cursor).ok()?;
    let (&[.., period_length, _], rest) = bytes.split_first_chunk::<7>()?;
    String::from_utf8(rest.get(..period_length.into())?.into()).ok()
}

pub fn decode(board: &Board, scope: &[u8], cursor: &[u8]) -> Option<(RankingId, Anchor)> {
    let bytes = hex::decode(cursor).ok()?;
    let (_, body) = bytes.split_first_chunk().filter(|(sum, body)| **sum == checksum(board, scope, body))?;
    let (&[flags, period_length, key_length], rest) = body.split_first_chunk()?;
    let (period, rest) = rest.split_at_checked(period_length.into())?;
    let (key, player) = rest.split_at_checked(key_length.into())?;
    board.codec.decode(key, player).ok()?;
    let cut = Cut { position: Position { key: key.into(), player: player.into() }, past: flags & PAST != 0 };
    let id = RankingId { period: String::from_utf8(period.into()).ok()?, scope: scope.into() };
    Some((id, if flags & BACKWARD != 0 { Anchor::Before(cut) } else { Anchor::After(cut) }))
}

/// Catches a cursor that was cut short, or that belongs to another board, scope, encoding or list of sources.
pub fn checksum(board: &Board, scope: &[u8], body: &[u8]) -> [u8; 4] {
    let mut sources = Vec::new();
    board
        .joined
        .iter()
        .flat_map(|joined| &joined.sources.list)
        .for_each(|source| put_text(&mut sources, &source.label));
    crc32fast::hash(&[board.name.as_ref(), &board.codec.signature(), scope, &sources, body].concat()).to_be_bytes()
}
