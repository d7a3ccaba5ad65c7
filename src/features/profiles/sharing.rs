//! How profiles come to a realm, and when they go.
//!
//! A board that shares still has a hash of its own, which an alter or a restore may leave something in. Reads fall back on
//! that until it is handed over to the realm, so a handover can stop at any point.

use std::sync::Arc;

use futures_util::future::{join, try_join};

use super::profile_rules::Profiles;
use super::profile_script::{self, ProfileChange};
use super::stored_profiles::{PROFILES_PER_COMMAND, SharedProfiles};
use crate::board::definition::Definition;
use crate::board::name::Name;
use crate::board::realm::Realm;
use crate::command::Command;
use crate::error::{Code, Error, Result, quote};
use crate::exec::reply;
use crate::limits::DATA_BYTES;
use crate::store::agreement::current_board::with_stored_board;
use crate::store::agreement::from_root::Intent;
use crate::store::agreement::root::{Root, parse_record};
use crate::store::agreement::{catalogue, replication};
use crate::store::board::Board;
use crate::store::context::Context;
use crate::store::guarded::Guarded;
use crate::store::jobs::scan::Scan;
use crate::store::jobs::steps::{self, lost_writes};
use crate::store::keys::Partition;
use crate::store::schema::{Part, Shape};

pub async fn set(ctx: &Context, board: &Board, shared: &SharedProfiles, change: &ProfileChange) -> Result<()> {
    board.epoch_for_writes()?;
    let shard = board.shard_of(&change.player);
    // It also shows that the board still shares.
    let has_own = async || {
        reply::count(&board.read_one(ctx, shard, read_own(board, shard, "HEXISTS").arg(&change.player)).await?)
    };
    loop {
        let (own, written) = join(has_own(), change.apply_to_realm(ctx, shared)).await;
        match (written, own) {
            (Err(error), own) if error.code == Code::Outdated => {
                own?;
                shared.open(ctx).await?;
                // If the board is still there, its deletion will find the state.
                has_own().await?;
            }
            (Err(error), _) | (_, Err(error)) => return Err(error),
            (Ok(()), Ok(0)) => return Ok(()),
            // A later handover would bring back the keys that this change removes.
            (Ok(()), Ok(_)) => hand_over_players(ctx, board, shared, shard, &[&change.player]).await?,
        }
    }
}

/// Refuses to begin sharing if one of the board's profiles would not fit beside the realm's.
pub async fn check_room(ctx: &Context, board: &Board, new: &Definition) -> Result<()> {
    let Some(realm) = new.profiles.realm(&board.name).filter(|_| board.definition.profiles == Profiles::Own) else {
        return Ok(());
    };
    for (shard, partition) in board.partitions.iter().enumerate() {
        let mut scan =
            Scan::may_repeat(partition.slot, partition.own(Part::PROFILES), Shape::Hash, PROFILES_PER_COMMAND);
        while !scan.is_finished() {
            let own = scan.next(ctx, board, shard).await?;
            let players: Vec<&[u8]> = own.iter().map(|(player, _)| &player[..]).collect();
            for ((player, own), shared) in own.iter().zip(SharedProfiles::of(&realm).fetch(ctx, &players).await?) {
                if shared.is_some_and(|shared| profile_script::joined(&shared, own).is_none()) {
                    return Err(Code::BoardConflict.error(format!(
                        "the profile of player {} and the realm's would together be larger than the limit of {DATA_BYTES} \
                         bytes; shorten one with set_profile",
                        quote(player)
                    )));
                }
            }
            ctx.next_page();
        }
    }
    Ok(())
}

/// Finishes what follows from a new definition. `old` is the board as it was.
pub async fn after_change(ctx: &Context, old: &Board) -> Result<()> {
    let was_or_is_shared = |new: Arc<Board>| old.profiles_realm.is_some() || new.profiles_realm.is_some();
    if !ctx.memory.board(&old.name).is_none_or(was_or_is_shared) {
        return Ok(());
    }
    let hand_over_if_shared = async || {
        let is_shared = async |board: &Arc<Board>| hand_over(ctx, board).await.map(|()| board.profiles_realm.is_some());
        with_stored_board(ctx, &old.name, Intent::Read, is_shared).await
    };
    if let (Some(false), Some(left)) = (hand_over_if_shared().await?, SharedProfiles::of_board(old)) {
        remove_unused(ctx, vec![left], Some(&old.name)).await?;
    }
    // Redis may have lost the change itself meanwhile, or the handover.
    let (root, _) = try_join(Root::load(ctx, &old.name), hand_over_if_shared()).await?;
    if root.epoch() == old.stored_epoch() { Err(lost_writes()) } else { Ok(()) }
}

/// Moves all that a board which shares has of its own. With nothing to move, it takes one round trip.
pub async fn hand_over(ctx: &Context, board: &Board) -> Result<()> {
    let Some(shared) = SharedProfiles::of_board(board).filter(|_| board.is_stored()) else { return Ok(()) };
    loop {
        let sizes = board
            .read(ctx, (0..board.partitions.len()).map(|shard| (shard, read_own(board, shard, "HLEN"))).collect())
            .await?;
        if reply::sum(&sizes)? == 0 {
            return Ok(());
        }
        for (shard, _) in sizes.iter().enumerate().filter(|(_, size)| **size != redis::Value::Int(0)) {
            // A bare scan will do, since whatever it misses is still there at the next look.
            let mut cursor = b"0".to_vec();
            loop {
                let scan = read_own(board, shard, "HSCAN").arg(cursor).arg("COUNT").arg(PROFILES_PER_COMMAND);
                let [next, page] = reply::tuple(board.read_one(ctx, shard, scan).await?)?;
                let page = reply::pairs(page)?;
                for players in
                    page.iter().map(|(player, _)| &player[..]).collect::<Vec<_>>().chunks(2 * PROFILES_PER_COMMAND)
                {
                    hand_over_players(ctx, board, &shared, shard, players).await?;
                }
                ctx.next_page();
                cursor = reply::bytes(next)?;
                if cursor == b"0" {
                    break;
                }
            }
        }
    }
}

async fn hand_over_players(
    ctx: &Context,
    board: &Board,
    shared: &SharedProfiles,
    shard: usize,
    players: &[&[u8]],
) -> Result<()> {
    // The first shard is in the slot of the root.
    let (partition, needed) = (&board.partitions[shard], [&shared.partition, &board.partitions[0]]);
    steps::counting(ctx, async |steps| {
        loop {
            let handovers = shared.open(ctx).await?;
            let found = board.read_one(ctx, shard, read_own(board, shard, "HMGET").args(players)).await?;
            let mut profiles = Vec::new();
            for (&player, profile) in players.iter().zip(reply::list(found)?) {
                profiles.extend(reply::optional(profile)?.map(|profile| (player, profile)));
            }
            if profiles.is_empty() {
                return Ok(());
            }
            if profile_script::hand_over(ctx, shared, &handovers, &profiles, steps).await? {
                break;
            }
            ctx.next_page();
        }
        // A node that goes back to before the realm got them also loses this step, and then refuses the removal.
        steps.send(ctx, vec![board.change(shard)?]).await?;
        // No failover may take away the realm's copy, or the definition that leads to it.
        if replication::spans_nodes(ctx, needed.into_iter().chain([partition])) {
            replication::await_replicas(ctx, &board.name, &needed, async || Ok(())).await?;
            if Root::load(ctx, &board.name).await?.epoch() != board.stored_epoch() {
                return Err(Error::outdated());
            }
        }
        steps.check(ctx).await?;
        let removal =
            steps.require_earlier_steps(board.change(shard)?).run("HDEL", &partition.own(Part::PROFILES), players);
        if steps.send(ctx, vec![removal]).await? { Ok(()) } else { Err(lost_writes()) }
    })
    .await
}

fn read_own(board: &Board, shard: usize, name: &str) -> Command {
    let partition = &board.partitions[shard];
    Command::read(partition.slot, name).arg(partition.own(Part::PROFILES))
}

/// Removes those of the candidates that no board shares. `left_by` is a board that has only just stopped.
///
/// A board has its root before it writes a profile. So it is either found, or its write makes the removal fail.
pub async fn remove_unused(ctx: &Context, candidates: Vec<SharedProfiles>, left_by: Option<&Name>) -> Result<()> {
    let found = ctx.all(candidates.iter().map(SharedProfiles::read_changes).collect()).await?;
    for (shared, mut changes) in candidates.iter().zip(found) {
        while let Some(count) = reply::optional(changes)?
            && !is_in_use(ctx, &shared.realm).await?
        {
            remove_if_still_unused(ctx, shared, &count, left_by).await?;
            changes = ctx.one(shared.read_changes()).await?;
        }
    }
    Ok(())
}

/// A failover must not bring a board back without its profiles. One that comes before the look shows the board. A later one
/// either keeps it away, or loses the step that the removal needs.
async fn remove_if_still_unused(
    ctx: &Context,
    shared: &SharedProfiles,
    changes: &[u8],
    left_by: Option<&Name>,
) -> Result<()> {
    steps::counting(ctx, async |steps| {
        let has_step = steps.send(ctx, vec![Guarded::new(&shared.partition).even_when_full().expect_state()]).await?;
        if let Some(name) = left_by {
            let of_root = &Partition::all(name, "", 1, false)[0];
            replication::await_if_apart(ctx, name, &[of_root], [&shared.partition]).await?;
        }
        if has_step && !is_in_use(ctx, &shared.realm).await? {
            Guarded::try_each(ctx, vec![steps.require_earlier_steps(shared.remove_all(changes))]).await?;
        }
        Ok(())
    })
    .await
}

async fn is_in_use(ctx: &Context, realm: &Realm) -> Result<bool> {
    let may_share = |name: &Name, root: &[u8]| {
        let record = parse_record(name, root)?;
        // An import leaves out the profiles that the realm has.
        let is_being_loaded = record.lease.is_some_and(|lease| lease.staged.is_some());
        let definition = record.current.map(|version| Definition::parse_stored(&version.definition)).transpose()?;
        Ok::<_, Error>(
            is_being_loaded || definition.is_some_and(|one| one.profiles.realm(name).as_ref() == Some(realm)),
        )
    };
    Ok(!catalogue::whose_root(ctx, realm, |name, root| may_share(name, root).unwrap_or(true)).await?.is_empty())
}
