//! Keeps an operation on the ranking that a selector picks under the stored definition.

use std::sync::Arc;

use futures_util::future::try_join_all;

use super::current_board::with_board;
use super::current_sources::with_joined_board;
use crate::board::selector::{Selector, When};
use crate::error::Result;
use crate::features::snapshots::stored_snapshots::with_current_list;
use crate::store::agreement::from_root::Intent;
use crate::store::board::Board;
use crate::store::context::Context;
use crate::store::rankings::kept_periods::keep_unpaid_periods;
use crate::store::rankings::ranking::Ranking;

pub async fn with_ranking<T>(
    ctx: &Context,
    selector: &Selector,
    intent: Intent,
    mut operation: impl AsyncFnMut(&Ranking) -> Result<T>,
) -> Result<T> {
    let on_board = async |board: &Arc<Board>| {
        if may_be_kept_unpaid(board, selector) {
            Box::pin(keep_if_unpaid(ctx, board, selector)).await?;
        }
        let mut on_ranking = async || operation(&Ranking::select(ctx, board, selector)?).await;
        if selector.is_snapshot() {
            Box::pin(with_current_list(ctx, board, on_ranking)).await
        } else {
            on_ranking().await
        }
    };
    match &selector.sources {
        Some(sources) => Box::pin(with_joined_board(ctx, sources, &selector.subject, on_board)).await,
        None => with_board(ctx, &selector.name, intent, on_board).await,
    }
}

pub fn may_be_kept_unpaid(board: &Board, selector: &Selector) -> bool {
    selector.when != When::Current && (board.joined.is_some() || board.keeps_unpaid_periods())
}

/// It takes a round trip only for a period that is past `keep`.
pub async fn keep_if_unpaid(ctx: &Context, board: &Board, selector: &Selector) -> Result<()> {
    keep_if_expired(ctx, &Ranking::select(ctx, board, selector)?).await.map(drop)
}

/// True if the ranking must be selected again, since it may turn out to be kept for its payout.
pub async fn keep_if_expired(ctx: &Context, ranking: &Ranking<'_>) -> Result<bool> {
    let expired = ranking.sources().iter().filter(|source| source.is_expired());
    Ok(!try_join_all(expired.map(|source| keep_unpaid_periods(ctx, source.whole_board))).await?.is_empty())
}
