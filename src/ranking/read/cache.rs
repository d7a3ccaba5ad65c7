//! The cached top, shared by the process.

use std::sync::Arc;
use std::time::Duration;

use super::numberer;
use super::window::window;
use super::window_script::{Anchor, Row};
use crate::error::{Code, Result};
use crate::exec::response::{Entries, Entry};
use crate::store::caches::tops::{CacheKey, CachedTop, Look};
use crate::store::context::Context;
use crate::store::rankings::ranking::Ranking;

/// A cached top holds at least this many entries, so that one serves every common `n`.
const LEAST_DEPTH: usize = 100;
/// Parsed JSON takes several times the room of its text.
const DATA_OVERHEAD: usize = 8;

/// At least the top `depth`, at most `cache_ms` old when it was asked for.
pub async fn top(ctx: &Context, ranking: &Ranking<'_>, mut depth: usize) -> Result<Arc<CachedTop>> {
    let key = CacheKey {
        board: ranking.board.name.clone(),
        sources: ranking.board.joined.as_ref().map(|joined| joined.sources.clone()),
        rankings: ranking.sources().iter().map(|source| source.id.clone()).collect(),
        is_of_teams: ranking.is_of_teams(),
    };
    let clock = &ctx.memory.clock;
    let oldest_ms = clock.now_ms() - ranking.board.definition.cache_ms as i64;
    let mut awaited = None;
    loop {
        let suits = |top: &CachedTop| {
            if ranking.is_expired() {
                return false;
            }
            // A refresh keeps the depth that earlier callers asked for.
            depth = depth.max(top.entries.as_slice().len());
            top.depth >= depth && (oldest_ms + 1..=clock.now_ms()).contains(&top.taken_at_ms)
        };
        match ctx.memory.cache.look(&key, awaited.as_ref(), suits) {
            Look::Found(top) => return Ok(top),
            Look::Wait(result) => awaited = Some(result),
            Look::Refresh(turn) => {
                let top = Arc::new(take(ctx, ranking, depth.max(LEAST_DEPTH)).await?);
                turn.publish(&top);
                return Ok(top);
            }
        }
        if !ctx.pause(Duration::from_micros(500)).await {
            let message = "timed out waiting for another caller to refresh the cached top";
            return Err(Code::QueryFailed.error(message).retryable(true));
        }
    }
}

/// `None` if the player is not in the cached top, or if that cannot tell which source their id means.
pub async fn rank(ctx: &Context, ranking: &Ranking<'_>, player: &[u8]) -> Result<Option<u64>> {
    if ranking.board.joined.is_some() && ranking.home.is_none() {
        return Ok(None);
    }
    Ok(top(ctx, ranking, 1).await?.ranks.get(&(ranking.home.unwrap_or(0) as u16, player.to_vec())).copied())
}

async fn take(ctx: &Context, ranking: &Ranking<'_>, depth: usize) -> Result<CachedTop> {
    let taken_at_ms = ctx.memory.clock.now_ms();
    let found = window(ctx, ranking, &Anchor::Index(0), depth).await?;
    let row_bytes = |row: &Row| {
        let data_bytes =
            row.data.iter().chain(&row.profile).map(|text| 640 + text.len() * DATA_OVERHEAD).sum::<usize>();
        size_of::<Entry>() + 64 + 2 * (row.position.player.len() + row.position.key.len()) + data_bytes
    };
    let bytes = found.rows.iter().map(row_bytes).sum();
    let entries = numberer::entries(ranking.board, found)?;
    Ok(CachedTop {
        ranks: entries.iter().map(|entry| ((entry.source, entry.player.clone()), entry.rank)).collect(),
        depth: if entries.len() < depth { usize::MAX } else { depth },
        entries: Entries::new(ranking.board.definition.shown_fields(), entries),
        taken_at_ms,
        bytes,
    })
}
