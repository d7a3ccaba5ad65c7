//! Bans, erasure and renames: changes to one player across every ranking of a board.

mod amend_script;
pub mod ban_list;

use std::sync::Arc;

use self::amend_script::Amendment;
use crate::board::selector::{Name, RankingId};
use crate::command::Command;
use crate::error::{Code, Error, Result};
use crate::exec::reply;
use crate::features::journal::stored_lines;
use crate::features::leagues::stored_league;
use crate::store::agreement::current_board::with_board;
use crate::store::agreement::from_root::{Intent, check_exists};
use crate::store::agreement::{catalogue, recovery};
use crate::store::board::Board;
use crate::store::context::Context;
use crate::store::jobs::steps::{self, StepCounter};
use crate::store::rankings::index::PAGE;
use crate::store::rankings::walk::Walk;
use crate::store::rankings::{ledger, moves};
use crate::store::schema::{Erasure, Part, Role};
use crate::store::state::{BANNED, ban_field};
use crate::store::token::token;

pub async fn ban(ctx: &Context, name: &Name, player: &[u8]) -> Result<()> {
    moderate(ctx, name, async |board, steps| {
        steps.send(ctx, vec![board.mark_banned(board.shard_of(player), [player])?]).await?;
        amend(ctx, board, steps, player, Amendment::Hide(BANNED)).await.map(drop)
    })
    .await
}

/// The player stays banned until every entry is back. Each step expects this unban's own mark, so a ban that
/// comes in between wins whole.
pub async fn unban(ctx: &Context, name: &Name, player: &[u8]) -> Result<()> {
    moderate(ctx, name, async |board, steps| {
        let Some(mut mark) = read_ban(ctx, board, player).await? else { return Ok(()) };
        let (shard, field) = (board.shard_of(player), ban_field(player));
        let state = &board.partitions[shard].state;
        if mark == BANNED {
            mark = format!("lifting:{}", token()).into();
            let begin = board.change(shard)?.expect(&field, BANNED).run("HSET", state, &[&field, &mark]);
            if !steps.send(ctx, vec![begin]).await? {
                return Err(Error::outdated());
            }
        }
        amend(ctx, board, steps, player, Amendment::Unhide(&mark)).await?;
        // Without the ban, nothing would ever bring back an entry whose return Redis has lost.
        let lift = steps.require_earlier_steps(board.change(shard)?.expect(&field, &mark));
        steps.send(ctx, vec![lift.run("HDEL", state, &[&field])]).await.map(drop)
    })
    .await
}

pub async fn is_banned(ctx: &Context, name: &Name, player: &[u8]) -> Result<bool> {
    with_board(ctx, name, Intent::Read, async |board| Ok(read_ban(ctx, board, player).await?.is_some())).await
}

/// `None` removes it.
pub async fn set_data(ctx: &Context, name: &Name, player: &[u8], data: Option<&[u8]>) -> Result<()> {
    moderate(ctx, name, async |board, steps| {
        if !board.is_absent() {
            amend(ctx, board, steps, player, Amendment::SetData(data)).await?;
        }
        Ok(())
    })
    .await
}

/// Returns how many entries there were.
pub async fn erase(ctx: &Context, player: &[u8], boards: Option<&[Name]>) -> Result<u64> {
    let roots = match boards {
        Some(names) => names.iter().map(|name| (name.clone(), true)).collect(),
        None => catalogue::roots(ctx).await?,
    };
    steps::counting(ctx, async |steps| {
        let mut erased = 0;
        let erase_in = async |name: &Name| {
            let mut erasing = Ok(());
            if roots[name] {
                erasing = with_board(ctx, name, Intent::Write, async |board| {
                    if boards.is_some() {
                        check_exists(ctx, board).await?;
                    }
                    erase_from(ctx, board, steps, player, &mut erased).await
                })
                .await;
                ctx.memory.cache.forget(name);
            }
            match erasing {
                Err(error) if error.code != Code::BoardNotFound => Err(error),
                // An interrupted change may have left a copy of the player, even if the board is gone.
                _ => recovery::tidy(ctx, name).await.and(erasing),
            }
        };
        catalogue::on_each(ctx, &roots.keys().cloned().collect::<Vec<_>>(), erase_in).await?;
        // A board that was rebuilt or deleted since has not got the player back.
        steps.finish(ctx).await.map(|_| erased)
    })
    .await
}

async fn erase_from(ctx: &Context, board: &Board, steps: &StepCounter, player: &[u8], erased: &mut u64) -> Result<()> {
    if board.is_absent() {
        return Ok(());
    }
    let shard = board.shard_of(player);
    // An entry that is moved meanwhile may get past the walk.
    loop {
        *erased += amend(ctx, board, steps, player, Amendment::Erase).await?;
        if !moves::forget(ctx, board, player).await? {
            break;
        }
    }
    ledger::forget_player(ctx, board, player, steps).await?;
    let (partition, mut change) = (&board.partitions[shard], board.change(shard)?);
    for part in Part::of_kind(board.kind) {
        change = match part.erasure {
            Erasure::Member => {
                let member = if part.role == Role::State { ban_field(player) } else { player.into() };
                change.run(part.shape.remove_command(), &partition.own(part), &[&member])
            }
            Erasure::Lines => {
                let [first, past] = [0, u64::MAX].map(|number| stored_lines::bound(player, number));
                change.run("ZREMRANGEBYLEX", &partition.own(part), &[&first, &past])
            }
            // These are done above.
            Erasure::WithEntry | Erasure::BesideEntry | Erasure::WithSeat | Erasure::Moves | Erasure::Marks => change,
            Erasure::NamesNoPlayer | Erasure::Lapses => change,
        };
    }
    steps.send(ctx, vec![change]).await.map(drop)
}

async fn moderate(
    ctx: &Context,
    name: &Name,
    mut change: impl AsyncFnMut(&Board, &StepCounter) -> Result<()>,
) -> Result<()> {
    let attempt = async |board: &Arc<Board>| {
        steps::counting(ctx, async |steps| {
            change(board, steps).await?;
            if steps.finish(ctx).await? { Ok(()) } else { Err(Error::outdated()) }
        })
        .await
    };
    let changed = with_board(ctx, name, Intent::Write, attempt).await;
    ctx.memory.cache.forget(name);
    changed
}

pub async fn read_ban(ctx: &Context, board: &Board, player: &[u8]) -> Result<Option<Vec<u8>>> {
    let shard = board.shard_of(player);
    let partition = &board.partitions[shard];
    let read = Command::read(partition.slot, "HGET").arg(&partition.state).arg(ban_field(player));
    reply::optional(board.read_one(ctx, shard, read).await?)
}

/// Amends each ranking of the player's partition, and returns how many live entries it met.
async fn amend(
    ctx: &Context,
    board: &Board,
    steps: &StepCounter,
    player: &[u8],
    amendment: Amendment<'_>,
) -> Result<u64> {
    board.check_is_stored()?;
    let (shard, is_rename) = (board.shard_of(player), matches!(amendment, Amendment::SetData(_)));
    let amend_page = async |rankings: &[RankingId], is_last: bool| {
        // A job of one script has no earlier step to lose.
        let is_whole_job = is_rename && steps.is_empty() && is_last;
        amendment.apply(ctx, board, player, rankings, (!is_whole_job).then_some(steps)).await
    };
    let amend_all = async |in_snapshots: bool| {
        let mut met = 0;
        if board.definition.format.seats_players() {
            let mut groups = stored_league::rankings_of(ctx, board, player).await?;
            groups.retain(|group| group.is_snapshot() == in_snapshots);
            for page in groups.chunks(PAGE) {
                met += amend_page(page, groups.len() <= PAGE).await?.unwrap_or(0);
            }
            return Ok(met);
        }
        let mut walk = if in_snapshots {
            Walk::snapshots_of_shard(board, shard)
        } else {
            Walk::shard(board, shard).without_snapshots()
        };
        while let Some(page) = walk.next(ctx).await? {
            let rankings: Vec<RankingId> = page.into_iter().map(|(_, id)| id).collect();
            let Some(found) = amend_page(&rankings, walk.is_finished()).await? else { break };
            met += found;
        }
        Ok::<_, Error>(met)
    };
    let met = amend_all(false).await?;
    // They are listed only now, when a snapshot that is being built can copy the player no more.
    if board.definition.snapshots.is_some() && !is_rename {
        amend_all(true).await?;
    }
    Ok(met)
}
