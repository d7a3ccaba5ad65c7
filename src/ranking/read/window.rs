//! Neighbouring entries. The top, a range, a page, a player's surroundings and a scan are all one window.

use std::sync::atomic::Ordering::Relaxed;

use redis::Value;

use super::window_script::{Anchor, Window, WindowQuery, parse_rows};
use super::{data, shards};
use crate::board::definition::Numbering;
use crate::error::Result;
use crate::store::context::Context;
use crate::store::rankings::ranking::Ranking;
use crate::store::schema::Part;

pub async fn window(ctx: &Context, ranking: &Ranking<'_>, anchor: &Anchor, limit: usize) -> Result<Window> {
    let board = ranking.board;
    ctx.spend_on_data(0)?;
    if board.is_sharded() {
        return Box::pin(shards::window(ctx, ranking, anchor, limit)).await;
    }
    if let Anchor::Index(first) = *anchor
        && (first == 0 || board.definition.numbering == Numbering::Ordinal)
        && !board.definition.format.seats_players()
        && !board.definition.has_profiles()
        && !(board.has_data.load(Relaxed) || ctx.precedes_writes)
        && let Some(window) = without_data(ctx, ranking, first, limit).await?
    {
        return Ok(window);
    }
    let query = WindowQuery { anchor, limit, cap: ranking.max_entries, wants_data: true };
    let (mut window, with_data) = query.run(ctx, ranking, 0).await?;
    fill_rest(ctx, ranking, &mut window, with_data).await.map(|()| window)
}

/// Fetches the data that a script has left out, after its first `with_data` rows.
pub async fn fill_rest(ctx: &Context, ranking: &Ranking<'_>, window: &mut Window, with_data: usize) -> Result<()> {
    if with_data > 0 {
        ctx.spend_on_data(data::bytes(&window.rows))?;
    }
    if ranking.board.profiles_realm.is_some() {
        Box::pin(data::fill_shared_profiles(ctx, ranking, &mut window.rows[..with_data])).await?;
    }
    if (1..window.rows.len()).contains(&with_data) {
        Box::pin(data::fill(ctx, ranking, &mut window.rows[with_data..])).await?;
    }
    Ok(())
}

/// A plain range is about twice as fast as a script's. `None` if the entries turn out to have data.
async fn without_data(ctx: &Context, ranking: &Ranking<'_>, first: u64, limit: usize) -> Result<Option<Window>> {
    let end = (first + limit as u64).min(ranking.cap());
    let (from, to) = if end > first { (first, end - 1) } else { (1, 0) };
    let range = ranking.rows_command(0, Part::RANKS, from, to);
    let [listed, has_data] =
        ranking.board.read_shard(ctx, 0, [range, ranking.read_command(0, "EXISTS", Part::DATA)]).await?;
    if has_data != Value::Int(0) {
        ranking.board.has_data.store(true, Relaxed);
        return Ok(None);
    }
    Ok(Some(Window {
        first,
        above: first,
        rows: parse_rows(&ranking.board.codec, listed, Vec::new())?,
        results: Vec::new(),
    }))
}
