//! Finds every entry of a player.

use std::sync::Arc;

use futures_util::future::try_join_all;

use crate::admin::side_by_side::{SMALL_CHANGE, on_each};
use crate::board::name::Name;
use crate::board::realm::Realm;
use crate::board::selector::RankingId;
use crate::error::{Error, Result};
use crate::exec::response::Response;
use crate::features::leagues::stored_league;
use crate::ranking::read::lookup::{self, Hidden};
use crate::ranking::read::window_script::Row;
use crate::ranking::read::{data, locate, numberer};
use crate::store::agreement::current_board::{with_board, with_stored_board};
use crate::store::agreement::from_root::Intent;
use crate::store::agreement::listed_names;
use crate::store::board::Board;
use crate::store::context::Context;
use crate::store::rankings::bans;
use crate::store::rankings::index::RANKINGS_PER_PAGE;
use crate::store::rankings::kept_periods::keep_unpaid_periods;
use crate::store::rankings::ranking::Ranking;
use crate::store::rankings::walk::Walk;

pub async fn find_player(ctx: &Context, realm: &Realm, player: &[u8], boards: Option<&[Name]>) -> Result<Response> {
    let mut names = match boards {
        Some(names) => names.to_vec(),
        None => listed_names::in_realm(ctx, realm).await?,
    };
    names.sort_unstable();
    names.dedup();
    let search = async |ctx: &Context, name: &Name| {
        let search = async |board: &Arc<Board>| search_board(ctx, realm, board, player).await;
        match boards {
            Some(_) => with_board(ctx, name, Intent::Read, search).await,
            None => with_stored_board(ctx, name, Intent::Read, search).await.map(Option::unwrap_or_default),
        }
    };
    Ok(Response::List(on_each(ctx, &names, SMALL_CHANGE, search).await?.into_iter().flatten().collect()))
}

pub async fn has_entries(ctx: &Context, board: &Board, player: &[u8]) -> Result<bool> {
    Ok(!search_board(ctx, &Realm::default(), board, player).await?.is_empty())
}

async fn search_board(ctx: &Context, realm: &Realm, board: &Board, player: &[u8]) -> Result<Vec<Response>> {
    keep_unpaid_periods(ctx, board).await?;
    let (is_banned, mut found) = (bans::read(ctx, board, player).await?.is_some(), Vec::new());
    let mut search = async |ids: Vec<RankingId>| {
        let rankings = ids.iter().map(|id| Ranking::named(ctx, board, id)).collect::<Result<Vec<_>>>()?;
        let is_to_come = |ranking: &Ranking| {
            board.definition.span().is_some() && ranking.bounds().starts_at.is_some_and(|time| time > ctx.now_s())
        };
        let looks = rankings.iter().filter(|ranking| !is_to_come(ranking));
        found.extend(
            try_join_all(looks.map(|ranking| look(ctx, realm, ranking, player, is_banned)))
                .await?
                .into_iter()
                .flatten(),
        );
        Ok::<_, Error>(())
    };
    if board.definition.format.seats_players() {
        let mut groups = stored_league::rankings_of(ctx, board, player).await?;
        groups.retain(|group| !group.is_snapshot() && !group.scope.is_empty());
        for page in groups.chunks(RANKINGS_PER_PAGE) {
            search(page.to_vec()).await?;
        }
    } else {
        let mut walk = Walk::shard(board, board.shard_of(player)).without_snapshots();
        while let Some(page) = walk.next(ctx).await? {
            search(page.into_iter().map(|(_, id)| id).collect()).await?;
        }
    }
    Ok(found)
}

async fn look(
    ctx: &Context,
    realm: &Realm,
    ranking: &Ranking<'_>,
    player: &[u8],
    is_banned: bool,
) -> Result<Option<Response>> {
    let Some(position) = lookup::positions(ctx, ranking, &[player], Hidden::Included).await?.pop() else {
        return Ok(None);
    };
    let mut row = Row::at(position);
    data::fill(ctx, ranking, std::slice::from_mut(&mut row)).await?;
    let (board, entry) = (ranking.board, numberer::entry(ranking.board, row)?);
    let group = board.definition.format.league().map(|_| ranking.of_scope(ranking.id.scope.clone()));
    let rank = locate::rank(ctx, group.as_ref().unwrap_or(ranking), player).await?;
    let [period, scope] = Response::place(&ranking.id);
    Ok(Some(Response::Record(vec![
        ("board", Response::text(realm.relative(&board.name))),
        period,
        scope,
        ("rank", Response::count(rank.unwrap_or(0))),
        ("profile", entry.profile().cloned().map(Response::Json).into()),
        ("fields", Response::Fields(board.definition.shown_fields(), entry.values)),
        ("data", entry.data.map(Response::Json).into()),
        ("hidden", Response::Bool(is_banned && rank.is_none())),
    ])))
}
