//! Bans and `set_data`: changes to one player across every ranking of a board.

mod amend_script;
pub mod ban_list;
pub mod erasure;
pub mod whole_realm;

use self::amend_script::Amendment;
use crate::board::name::Name;
use crate::board::selector::RankingId;
use crate::error::{Error, Result};
use crate::features::leagues::stored_league;
use crate::store::agreement::current_board::with_board;
use crate::store::agreement::from_root::Intent;
use crate::store::agreement::realm_bans;
use crate::store::board::Board;
use crate::store::context::Context;
use crate::store::jobs::steps::{self, StepCounter};
use crate::store::rankings::bans;
use crate::store::rankings::index::RANKINGS_PER_PAGE;
use crate::store::rankings::walk::Walk;
use crate::store::state::{BANNED, ban_field};
use crate::store::token::token;

pub async fn ban(ctx: &Context, name: &Name, player: &[u8]) -> Result<()> {
    moderate(ctx, name, async |board, steps| impose_ban(ctx, board, steps, player).await.map(drop)).await
}

pub async fn unban(ctx: &Context, name: &Name, player: &[u8]) -> Result<()> {
    moderate(ctx, name, async |board, steps| {
        // Only a board that is there can differ from its realm.
        if bans::will_inherit(ctx, board, player).await? {
            board.check_is_stored()?;
        }
        lift_ban(ctx, board, steps, player, RealmBan::Overruled).await
    })
    .await
}

/// False if an unban has come in between, so that some entries may not be hidden.
async fn impose_ban(ctx: &Context, board: &Board, steps: &StepCounter, player: &[u8]) -> Result<bool> {
    steps.send(ctx, vec![board.change(board.shard_of(player))?.mark_banned([player])]).await?;
    amend(ctx, board, steps, player, Amendment::Hide(BANNED), drop).await
}

/// What lifting a board's ban makes of a ban from its realm.
#[derive(Clone, Copy, PartialEq)]
enum RealmBan {
    Overruled,
    Prevails,
}

/// The player stays banned until every entry is back. Each step expects this unban's own mark, so a ban that
/// comes in between wins whole.
async fn lift_ban(ctx: &Context, board: &Board, steps: &StepCounter, player: &[u8], realm_ban: RealmBan) -> Result<()> {
    let Some(mut mark) = bans::read(ctx, board, player).await? else { return Ok(()) };
    let (shard, field) = (board.shard_of(player), ban_field(player));
    let state = &board.partitions[shard].state;
    if mark == BANNED {
        mark = format!("lifting:{}", token()).into();
        let begin = board.change(shard)?.expect(&field, BANNED).run("HSET", state, &[&field, &mark]);
        if !steps.send(ctx, vec![begin]).await? {
            return Err(Error::outdated());
        }
    }
    // Only now that the mark is set, since a ban from the realm that comes later will replace it.
    if realm_ban == RealmBan::Prevails && realm_bans::read(ctx, player).await?.bans_from_board(&board.name) {
        return Ok(());
    }
    amend(ctx, board, steps, player, Amendment::Unhide(&mark), drop).await?;
    // Without the ban, nothing would ever bring back an entry whose return Redis has lost.
    let lift = steps.require_earlier_steps(board.change(shard)?.expect(&field, &mark));
    steps.send(ctx, vec![lift.run("HDEL", state, &[&field])]).await.map(drop)
}

pub async fn is_banned(ctx: &Context, name: &Name, player: &[u8]) -> Result<bool> {
    with_board(ctx, name, Intent::Read, async |board| bans::has(ctx, board, player).await).await
}

/// `None` removes it.
pub async fn set_data(ctx: &Context, name: &Name, player: &[u8], data: Option<&[u8]>) -> Result<()> {
    moderate(ctx, name, async |board, steps| {
        if !board.is_absent() {
            amend(ctx, board, steps, player, Amendment::SetData(data), drop).await?;
        }
        Ok(())
    })
    .await
}

async fn moderate(
    ctx: &Context,
    name: &Name,
    mut change: impl AsyncFnMut(&Board, &StepCounter) -> Result<()>,
) -> Result<()> {
    let changed =
        with_board(ctx, name, Intent::Write, async |board| as_job(ctx, async |steps| change(board, steps).await).await)
            .await;
    ctx.memory.cache.forget(name);
    changed
}

/// Fails as outdated if the board was rebuilt meanwhile, so that nothing vouches for the steps.
async fn as_job(ctx: &Context, job: impl AsyncFnOnce(&StepCounter) -> Result<()>) -> Result<()> {
    steps::counting(ctx, async |steps| {
        job(steps).await?;
        if steps.finish(ctx).await? { Ok(()) } else { Err(Error::outdated()) }
    })
    .await
}

/// Amends each ranking of the player's partition. False if the ban that it expects has changed.
///
/// `on_met` hears of the live entries page by page, since the work may be cut short after any.
async fn amend(
    ctx: &Context,
    board: &Board,
    steps: &StepCounter,
    player: &[u8],
    amendment: Amendment<'_>,
    on_met: impl Fn(u64),
) -> Result<bool> {
    board.check_is_stored()?;
    let (shard, sets_data) = (board.shard_of(player), matches!(amendment, Amendment::SetData(_)));
    let amend_page = async |rankings: &[RankingId], is_last: bool| {
        // A job of one script has no earlier step to lose.
        let is_whole_job = sets_data && steps.is_empty() && is_last;
        let met = amendment.apply(ctx, board, player, rankings, (!is_whole_job).then_some(steps)).await?;
        on_met(met.filter(|_| !rankings.iter().any(RankingId::is_snapshot)).unwrap_or(0));
        Ok::<_, Error>(met.is_some())
    };
    let amend_all = async |in_snapshots: bool| {
        if board.definition.format.seats_players() {
            let mut groups = stored_league::rankings_of(ctx, board, player).await?;
            groups.retain(|group| group.is_snapshot() == in_snapshots);
            for page in groups.chunks(RANKINGS_PER_PAGE) {
                if !amend_page(page, groups.len() <= RANKINGS_PER_PAGE).await? {
                    return Ok(false);
                }
            }
            return Ok(true);
        }
        let mut walk = if in_snapshots {
            Walk::snapshots_of_shard(board, shard)
        } else {
            Walk::shard(board, shard).without_snapshots()
        };
        while let Some(page) = walk.next(ctx).await? {
            let rankings: Vec<RankingId> = page.into_iter().map(|(_, id)| id).collect();
            if !amend_page(&rankings, walk.is_finished()).await? {
                return Ok(false);
            }
        }
        Ok::<_, Error>(true)
    };
    let is_done = amend_all(false).await?;
    // They are listed only now, when a snapshot that is being built can copy the player no more.
    if board.definition.snapshots.is_some() && !sets_data {
        return Ok(amend_all(true).await? && is_done);
    }
    Ok(is_done)
}
