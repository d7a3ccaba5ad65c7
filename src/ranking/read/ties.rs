//! A snapshot's `top` takes in everyone who shares the rank at its last place.

use futures_util::future::try_join_all;

use super::gaps::{Gap, count_ahead};
use super::window::window;
use super::window_script::Anchor;
use crate::error::Result;
use crate::store::context::Context;
use crate::store::rankings::ranking::Ranking;

/// The ranking with the cap that does so. A ban moves the cut, so it cannot be stored.
pub async fn kept_whole<'a>(ctx: &Context, ranking: &Ranking<'a>) -> Result<Ranking<'a>> {
    let (mut whole, board) = (ranking.clone(), ranking.board);
    if board.joined.is_some() {
        let of_sources = ranking.of_sources.iter().map(|source| Box::pin(kept_whole(ctx, source)));
        whole.of_sources = try_join_all(of_sources).await?;
    } else if ranking.may_cut_a_tie()
        && let Some(last) = window(ctx, ranking, &Anchor::Index(ranking.cap() - 1), 1).await?.rows.pop()
    {
        let values = board.codec.decode(&last.position.key, &last.position.player)?;
        let no_worse = count_ahead(ctx, ranking, Gap::Values { leading: &values, past: true }).await?;
        whole.max_entries = Some(no_worse.max(ranking.cap()).min(board.definition.max_entries.unwrap_or(u64::MAX)));
    }
    Ok(whole)
}
