//! The data that entries have already, whose other keys an import must keep.

use futures_util::future::try_join_all;

use crate::board::selector::Selector;
use crate::error::{Error, Result};
use crate::exec::reply;
use crate::features::leagues::stored_seats;
use crate::ranking::read::data;
use crate::store::agreement::current_ranking::with_ranking;
use crate::store::agreement::from_root::Intent;
use crate::store::context::Context;
use crate::store::schema::Part;

/// False if no entry of the ranking has any.
pub async fn may_exist(ctx: &Context, selector: &Selector) -> Result<bool> {
    with_ranking(ctx, selector, Intent::Read, async |ranking| {
        let reads = ranking.shards().map(|shard| (shard, ranking.read_command(shard, "EXISTS", Part::DATA))).collect();
        Ok(ranking.board.definition.format.joins_its_scopes()
            || reply::sum(&ranking.board.read(ctx, reads).await?)? > 0)
    })
    .await
}

/// One for each player, from the ranking that their write will reach.
pub async fn read(ctx: &Context, selector: &Selector, players: &[&[u8]]) -> Result<Vec<Option<Vec<u8>>>> {
    with_ranking(ctx, selector, Intent::Read, async |ranking| {
        let format = &ranking.board.definition.format;
        if !format.joins_its_scopes() {
            return data::fetch(ctx, ranking, Part::DATA, players).await;
        }
        let of_player = async |&player: &&[u8]| {
            let own = if format.seats_players() {
                stored_seats::of_player(ctx, ranking, player).await?
            } else {
                let new_team = data::fetch(ctx, ranking, Part::MOVED_TO, &[player]).await?.remove(0);
                new_team.map_or_else(|| ranking.clone(), |team| ranking.of_scope(team.into()))
            };
            Ok::<_, Error>(data::fetch(ctx, &own, Part::DATA, &[player]).await?.remove(0))
        };
        try_join_all(players.iter().map(of_player)).await
    })
    .await
}
