//! The leaders whose rank a write has worsened.

use redis::Value;

use crate::board::definition::Numbering;
use crate::codec::position::Position;
use crate::error::Result;
use crate::exec::response::{Entry, Response};
use crate::ranking::read::locate_script::Standing;
use crate::ranking::read::numberer;
use crate::ranking::read::window::{fill_rest, window};
use crate::ranking::read::window_script::{Anchor, Cut, Window};
use crate::store::context::Context;
use crate::store::rankings::ranking::Ranking;

/// On an unsharded board, the write script has listed them.
pub async fn from_script(ctx: &Context, ranking: &Ranking<'_>, listed: Value) -> Result<Vec<Entry>> {
    let (mut found, with_data) = Window::parse(&ranking.board.codec, listed)?;
    fill_rest(ctx, ranking, &mut found, with_data).await?;
    with_new_ranks(ranking, found)
}

/// Reads those who now follow the writer, and keeps those whom the write has passed.
pub async fn across_shards(
    ctx: &Context,
    ranking: &Ranking<'_>,
    among: u64,
    before: Option<&Standing>,
    after: &Standing,
) -> Result<Vec<Entry>> {
    let (codec, among) = (&ranking.board.codec, among.min(ranking.cap()));
    let (old, new) = (before.map(|standing| &standing.position), &after.position);
    if after.above >= among || old.is_some_and(|old| codec.order(old, new).is_le()) {
        return Ok(Vec::new());
    }
    let uncapped = Ranking { max_entries: None, ..ranking.clone() };
    let anchor = Anchor::After(Cut { position: new.clone(), past: true });
    let found = window(ctx, &uncapped, &anchor, (among - after.above) as usize).await?;

    let shares_ranks = ranking.board.definition.numbering != Numbering::Ordinal;
    let ties = |a: &Position, b: &Position| {
        shares_ranks && a.key.get(..codec.field_bytes()) == b.key.get(..codec.field_bytes())
    };
    let was_overtaken = |(index, other): (u64, &Position)| {
        let was_ahead = old.is_none_or(|old| codec.order(other, old).is_lt());
        let was_no_worse = was_ahead || old.is_some_and(|old| ties(old, other));
        let has_lost_rank = !ties(new, other) || was_ahead && index == ranking.cap();
        was_no_worse && has_lost_rank && index.saturating_sub(was_ahead.into()) < among
    };
    let wanted: Vec<bool> =
        (found.first..).zip(found.rows.iter().map(|row| &row.position)).map(was_overtaken).collect();
    let entries = with_new_ranks(ranking, found)?.into_iter().zip(wanted);
    Ok(entries.filter_map(|(entry, is_wanted)| is_wanted.then_some(entry)).collect())
}

/// Whoever was pushed past the cap has rank 0.
fn with_new_ranks(ranking: &Ranking, found: Window) -> Result<Vec<Entry>> {
    let still_ranked = ranking.cap().saturating_sub(found.first);
    let mut entries = numberer::entries(ranking.board, found)?;
    for entry in entries.iter_mut().skip(usize::try_from(still_ranked).unwrap_or(usize::MAX)) {
        entry.rank = 0;
        entry.extra.push(("rank", Response::Integer(0)));
    }
    Ok(entries)
}
