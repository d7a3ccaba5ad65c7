//! Neighbouring entries. The top, a range, a page, a player's surroundings and a scan are all one window.

use super::bare_range::BareRange;
use super::window_script::{Anchor, Window, WindowQuery};
use super::{data, shards};
use crate::error::Result;
use crate::store::context::Context;
use crate::store::rankings::ranking::Ranking;

pub async fn window(ctx: &Context, ranking: &Ranking<'_>, anchor: &Anchor, limit: usize) -> Result<Window> {
    let board = ranking.board;
    ctx.spend_on_data(0)?;
    if board.is_sharded() {
        return Box::pin(shards::window(ctx, ranking, anchor, limit)).await;
    }
    let bare = BareRange::of(ctx, ranking, anchor, limit);
    if let Some(bare) = &bare
        && let Some(window) = bare.read(ctx).await?
    {
        return Ok(window);
    }
    let query = WindowQuery { anchor, limit, cap: ranking.max_entries, wants_data: true };
    let (mut window, with_data) = query.run(ctx, ranking, 0).await?;
    fill_rest(ctx, ranking, &mut window, with_data).await?;
    if let Some(bare) = bare {
        bare.remember_players(ctx, &window);
    }
    Ok(window)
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
