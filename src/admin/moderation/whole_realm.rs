//! Bans and reverts on every board of a realm.

use std::sync::Arc;

use futures_util::future::join3;

use super::{RealmBan, impose_ban, lift_ban};
use crate::admin::find_player;
use crate::admin::side_by_side::{SMALL_CHANGE, Unconfirmed, on_each};
use crate::board::name::Name;
use crate::board::realm::Realm;
use crate::error::{Code, Error, Result, quote};
use crate::exec::response::Response;
use crate::features::journal::revert;
use crate::store::agreement::current_board::with_stored_board;
use crate::store::agreement::from_root::Intent;
use crate::store::agreement::realm_bans::{self, BannedFrom};
use crate::store::agreement::root::Root;
use crate::store::agreement::{listed_names, realm_seals, recovery};
use crate::store::board::Board;
use crate::store::context::Context;
use crate::store::jobs::steps::{self, StepCounter, lost_writes};

/// Stores the verdict, and brings each board in line with it. If another verdict has come meanwhile, this call's last steps
/// may have undone some of that one, so it brings them in line again.
pub async fn set_ban(ctx: &Context, realm: &Realm, player: &[u8], is_banned: bool) -> Result<()> {
    realm_seals::check_is_open(ctx, realm).await?;
    steps::counting(ctx, async |steps| {
        let mut verdicts = realm_bans::update(ctx, steps, player, |verdicts| verdicts.decide(realm, is_banned)).await?;
        let mut names = listed_names::in_realm(ctx, realm).await?;
        loop {
            let unconfirmed = Unconfirmed::default();
            let enforce = async |ctx: &Context, name: &Name| {
                enforce(ctx, &unconfirmed, name, player, verdicts.bans_from_board(name)).await
            };
            let enforced = on_each(ctx, &names, SMALL_CHANGE, enforce).await;
            ctx.memory.cache.forget_if(|name| realm.holds(name));
            let (replaced, latest, is_there) =
                join3(unconfirmed.confirm(ctx), realm_bans::read(ctx, player), steps.finish(ctx)).await;
            let (replaced, latest, is_there) = (enforced.and(replaced)?, latest?, is_there?);
            if !is_there {
                return Err(lost_writes());
            }
            names.retain(|name| {
                replaced.contains(name) || latest.bans_from_board(name) != verdicts.bans_from_board(name)
            });
            if names.is_empty() {
                return Ok(());
            }
            verdicts = realm_bans::update(ctx, steps, player, |_| {}).await?;
        }
    })
    .await
}

pub async fn enforce(
    ctx: &Context,
    unconfirmed: &Unconfirmed,
    name: &Name,
    player: &[u8],
    is_banned: bool,
) -> Result<()> {
    let change = async |board: &Arc<Board>| {
        let job = async |steps: &StepCounter| {
            if !is_banned {
                return lift_ban(ctx, board, steps, player, RealmBan::Prevails).await;
            }
            // The unban that has come in between may be one that gives way to this ban.
            if impose_ban(ctx, board, steps, player).await? { Ok(()) } else { Err(Error::outdated()) }
        };
        unconfirmed.counting(ctx, board, job).await
    };
    for attempt in 0.. {
        if with_stored_board(ctx, name, Intent::WriteEvenSealed, change).await?.is_some() {
            break;
        }
        // A board whose first entries are being loaded has read the realm's bans already.
        recovery::tidy(ctx, name).await?;
        let record = Root::load(ctx, name).await?.record;
        if record.current.is_none() && record.lease.is_none_or(|lease| lease.staged.is_none()) {
            break;
        }
        if !ctx.back_off(attempt).await {
            return Err(Code::BoardBusy.error(format!("board {} is being imported; retry", quote(name))));
        }
    }
    Ok(())
}

pub async fn is_banned(ctx: &Context, realm: &Realm, player: &[u8]) -> Result<bool> {
    Ok(realm_bans::read(ctx, player).await?.bans_from(realm))
}

/// A page of the players who come after this one, which may be empty.
pub async fn list_bans(ctx: &Context, realm: &Realm, limit: usize, after: &[u8]) -> Result<Response> {
    let (mut banned, mut players) = (BannedFrom::new(realm.clone()), Vec::new());
    banned.after = Some(after.into());
    while players.len() < limit
        && let Some(page) = banned.next(ctx, limit - players.len()).await?
    {
        players.extend(page);
        ctx.next_page();
    }
    let next = banned.after.map(|last| Response::text(hex::encode(last)));
    Ok(Response::Record(vec![("player_ids", Response::texts(players)), ("next", next.into())]))
}

enum Reach {
    NothingToUndo,
    HasChanges,
    /// The player has entries, and the board remembers no changes.
    NoJournal,
}

/// How many entries have changed, or for a preview the changes; and beside that the boards that it cannot reach.
pub async fn revert(ctx: &Context, realm: &Realm, player: &[u8], since_ms: i64, previews: bool) -> Result<Response> {
    let names = listed_names::in_realm(ctx, realm).await?;
    let look = async |ctx: &Context, name: &Name| {
        with_stored_board(ctx, name, Intent::Read, async |board| reach(ctx, board, player, since_ms).await).await
    };
    // All are looked at first, so that a journal which does not reach back refuses the call before anything has changed.
    let reaches = on_each(ctx, &names, SMALL_CHANGE, look).await?;
    let (mut count, mut changes, mut unreached) = (0, Vec::new(), Vec::new());
    for (name, reach) in names.iter().zip(reaches) {
        match reach {
            None | Some(Reach::NothingToUndo) => {}
            Some(Reach::NoJournal) => unreached.push(realm.relative(name)),
            Some(Reach::HasChanges) if previews => {
                for mut change in revert::preview(ctx, name, player, since_ms).await? {
                    change.push(("board", Response::text(realm.relative(name))));
                    changes.push(Response::Record(change));
                }
            }
            Some(Reach::HasChanges) => count += revert::revert(ctx, name, player, since_ms).await?,
        }
        ctx.next_page();
    }
    let result = if previews { Response::List(changes) } else { Response::count(count) };
    Ok(if unreached.is_empty() { result } else { Response::Two([result, Response::texts(unreached)].into()) })
}

async fn reach(ctx: &Context, board: &Board, player: &[u8], since_ms: i64) -> Result<Reach> {
    let has_entries = async || find_player::has_entries(ctx, board, player).await;
    if board.seal.is_some() {
        return Ok(Reach::NothingToUndo);
    }
    if board.definition.journal_s.is_none() {
        return Ok(if has_entries().await? { Reach::NoJournal } else { Reach::NothingToUndo });
    }
    match revert::has_changes(ctx, board, player, since_ms).await {
        Ok(true) => Ok(Reach::HasChanges),
        Err(error) if error.code != Code::OutOfRange || has_entries().await? => Err(error),
        _ => Ok(Reach::NothingToUndo),
    }
}
