//! Gives a new board the bans of its realms, before anybody can read or write it.
//!
//! A ban from a realm is stored first, and then goes to each board that is listed and has a root. A new board is listed and
//! has its root or its lease first, and then reads the bans. So whichever comes second sees the other.

use super::realm_bans::BannedFrom;
use crate::board::realm::Realm;
use crate::board::selector::RankingId;
use crate::command::Command;
use crate::error::Result;
use crate::exec::reply;
use crate::store::board::Board;
use crate::store::context::Context;
use crate::store::guarded::{Guarded, slices};
use crate::store::jobs::scan::PAGE;
use crate::store::jobs::steps::StepCounter;
use crate::store::schema::Part;

/// `change` starts a change of a shard, or gives `None` for one that needs no bans. `between_pages` follows each page.
pub async fn inherit_bans(
    ctx: &Context,
    board: &Board,
    steps: &StepCounter,
    change: impl Fn(usize) -> Option<Guarded>,
    mut between_pages: impl AsyncFnMut() -> Result<()>,
) -> Result<()> {
    let mut banned = BannedFrom::new(Realm::of_board(&board.name));
    while let Some(players) = banned.next(ctx, PAGE).await? {
        let mut changes = Vec::new();
        for (shard, places) in board.places_by_shard(players.iter().map(Vec::as_slice)) {
            let Some(change) = change(shard) else { continue };
            let players: Vec<&[u8]> = places.iter().map(|&at| &players[at][..]).collect();
            changes.push(hide_adopted(ctx, board, change.mark_banned(players.iter().copied()), &players).await?);
        }
        steps.send(ctx, changes).await?;
        if banned.after.is_some() {
            between_pages().await?;
        }
    }
    Ok(())
}

/// Only a ZSET that is taken over has entries already. It is packed, and nothing else follows its entries.
async fn hide_adopted(ctx: &Context, board: &Board, change: Guarded, players: &[&[u8]]) -> Result<Guarded> {
    if !board.definition.lives_at_its_name() {
        return Ok(change);
    }
    let partition = &board.partitions[0];
    let [ranks, hidden] = [Part::RANKS, Part::HIDDEN].map(|part| partition.key(part, &RankingId::total()));
    let scores = reply::list(ctx.one(Command::read(partition.slot, "ZMSCORE").arg(&ranks).args(players)).await?)?;
    let (mut found, mut pairs) = (Vec::new(), Vec::new());
    for (&player, score) in players.iter().zip(scores) {
        if let Some(score) = reply::optional(score)? {
            found.push(player);
            pairs.extend([player.to_vec(), score]);
        }
    }
    Ok(if found.is_empty() { change } else { change.run("HSET", &hidden, &slices(&pairs)).run("ZREM", &ranks, &found) })
}
