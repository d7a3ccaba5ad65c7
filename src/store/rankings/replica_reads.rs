//! Tries a read on replicas before it goes to the master.
//!
//! A replica is never asked for a definition. It is used only while it has the one that the process learnt from the
//! master, and whatever goes wrong there is tried again on the master.

use super::ranking::Ranking;
use crate::board::selector::Selector;
use crate::command::Command;
use crate::error::Result;
use crate::exec::reply;
use crate::features::snapshots::stored_snapshots::with_remembered_list;
use crate::store::agreement::from_root::Intent;
use crate::store::agreement::{current_ranking, current_sources};
use crate::store::context::Context;
use crate::store::keys::RedisKey;

/// As `current_ranking::with_ranking`, for a read that must use the context which it is given.
pub async fn with_ranking<T>(
    ctx: &Context,
    selector: &Selector,
    may_lag: bool,
    mut read: impl AsyncFnMut(&Context, &Ranking) -> Result<T>,
) -> Result<T> {
    if may_lag && let Some(on_replicas) = ctx.on_replicas() {
        match Box::pin(attempt(&on_replicas, selector, &mut read)).await {
            Some(found) if Box::pin(are_all_absent(ctx, on_replicas.missed_keys.take())).await => return Ok(found),
            _ => on_replicas.refund_data(),
        }
    }
    current_ranking::with_ranking(ctx, selector, Intent::Read, async |ranking| read(ctx, ranking).await).await
}

/// Asks the masters, which know where a moving slot's keys are.
async fn are_all_absent(ctx: &Context, keys: Vec<(u16, RedisKey)>) -> bool {
    let looks = keys.iter().map(|(slot, key)| Command::read(*slot, "EXISTS").arg(key)).collect();
    let are_absent = ctx.all(looks).await.is_ok_and(|found| reply::sum(&found) == Ok(0));
    if are_absent {
        keys.into_iter().for_each(|(_, key)| ctx.memory.absent_keys.insert(key, ()));
    }
    are_absent
}

async fn attempt<T>(
    ctx: &Context,
    selector: &Selector,
    read: &mut impl AsyncFnMut(&Context, &Ranking) -> Result<T>,
) -> Option<T> {
    let board = match &selector.sources {
        Some(sources) => current_sources::remembered(ctx, sources, &selector.subject)?,
        None => ctx.memory.board(&selector.name)?,
    };
    if !board.source_boards().iter().all(|board| board.is_stored()) {
        return None;
    }
    if current_ranking::may_be_kept_unpaid(&board, selector) {
        current_ranking::keep_if_unpaid(ctx, &board, selector).await.ok()?;
    }
    let mut on_ranking = async || read(ctx, &Ranking::select(ctx, &board, selector)?).await;
    if selector.is_snapshot() {
        with_remembered_list(ctx, &board, on_ranking).await.ok()
    } else {
        on_ranking().await.ok()
    }
}
