//! Gives entries the rank that they had in a snapshot or in another period.

use futures_util::future::{try_join, try_join_all};

use super::window_script::{Anchor, RanksByPlayer, WindowQuery};
use super::{locate, ties};
use crate::board::selector::{Selector, When};
use crate::error::Result;
use crate::exec::response::{Entry, Response};
use crate::features::leagues::stored_seats;
use crate::features::snapshots::stored_snapshots::with_current_list;
use crate::store::agreement::current_ranking::keep_if_expired;
use crate::store::context::Context;
use crate::store::rankings::ranking::Ranking;

/// So that one script holds Redis for about a millisecond.
const LONGEST_WINDOW: usize = 256;

/// Whom a read will list, as far as that is known before. Their ranks are then fetched in the same round trip.
#[derive(Clone, Copy)]
pub enum Listed<'a> {
    Players(&'a [Vec<u8>]),
    Window(&'a Anchor, usize),
    Unknown,
}

/// Runs `read`. With a baseline, each entry gains `previous_rank`, unless that is gone or never was.
pub async fn with_previous_ranks(
    ctx: &Context,
    ranking: &Ranking<'_>,
    baseline: Option<&Selector>,
    listed: Listed<'_>,
    mut read: impl AsyncFnMut() -> Result<Vec<Entry>>,
) -> Result<Vec<Entry>> {
    let Some(baseline) = baseline else { return read().await };
    let mut compare = async || {
        let mut other = select(ctx, ranking, baseline)?;
        if keep_if_expired(ctx, &other).await? {
            other = select(ctx, ranking, baseline)?;
        }
        if !other.exists() {
            return read().await;
        }
        let other = ties::kept_whole(ctx, &other).await?;
        if ranking.board.joined.is_some() {
            let entries = read().await?;
            let ranks = locate::ranks_of_entries(ctx, &other, &entries).await?;
            return Ok(with_ranks(entries, ranks));
        }
        let (entries, mut ranks) = try_join(read(), expected_ranks(ctx, ranking, &other, listed)).await?;
        let players = entries.iter().map(|entry| &entry.player[..]);
        let missing: Vec<&[u8]> = players.filter(|&player| !ranks.contains_key(player)).collect();
        if ranking.board.definition.format.seats_players() {
            // Each player was in a group of their own.
            let rank = async |&player: &&[u8]| {
                locate::ranks(ctx, &stored_seats::of_player(ctx, &other, player).await?, &[player]).await
            };
            ranks.extend(try_join_all(missing.iter().map(rank)).await?.into_iter().flatten());
        } else {
            ranks.extend(locate::ranks(ctx, &other, &missing).await?);
        }
        let ranks = entries.iter().map(|entry| ranks[&entry.player]).collect();
        Ok(with_ranks(entries, ranks))
    };
    if baseline.is_snapshot() {
        Box::pin(with_current_list(ctx, ranking.whole_board, compare)).await
    } else {
        Box::pin(compare()).await
    }
}

fn with_ranks(mut entries: Vec<Entry>, ranks: Vec<u64>) -> Vec<Entry> {
    for (entry, rank) in entries.iter_mut().zip(ranks) {
        entry.extra.push(("previous_rank", Response::count(rank)));
    }
    entries
}

/// "previous" is the period before the one that is read.
fn select<'a>(ctx: &Context, ranking: &Ranking<'a>, baseline: &Selector) -> Result<Ranking<'a>> {
    if baseline.when == When::Previous
        && ranking.board.joined.is_some()
        && let Some(before) = ranking.before(ctx)?
    {
        return Ok(before);
    }
    let when = match (&baseline.when, &ranking.period) {
        (When::Previous, Some(period)) => When::At(period.starts_at - 1),
        (when, _) => when.clone(),
    };
    Ranking::select(ctx, ranking.whole_board, &Selector { when, ..baseline.clone() })
        .map_err(|error| error.at("compare_to"))
}

async fn expected_ranks(
    ctx: &Context,
    ranking: &Ranking<'_>,
    other: &Ranking<'_>,
    listed: Listed<'_>,
) -> Result<RanksByPlayer> {
    match listed {
        _ if ranking.board.definition.format.seats_players() => Ok(RanksByPlayer::default()),
        Listed::Players(players) => {
            locate::ranks(ctx, other, &players.iter().map(Vec::as_slice).collect::<Vec<_>>()).await
        }
        Listed::Window(anchor, limit) if limit <= LONGEST_WINDOW && !ranking.board.is_sharded() => {
            let query = WindowQuery { anchor, limit, cap: ranking.max_entries, wants_data: false };
            query.ranks_in(ctx, ranking, other).await
        }
        Listed::Window(..) | Listed::Unknown => Ok(RanksByPlayer::default()),
    }
}
