//! Removes all that the boards of a realm have of some players.

use std::cell::Cell;
use std::sync::Arc;

use futures_util::future::{join, join_all, try_join, try_join_all};

use super::amend_script::Amendment;
use super::{RealmBan, amend, lift_ban};
use crate::admin::side_by_side::{SMALL_CHANGE, Unconfirmed, on_each};
use crate::board::name::Name;
use crate::board::realm::Realm;
use crate::command::Command;
use crate::error::Result;
use crate::exec::reply;
use crate::features::journal::stored_lines;
use crate::features::profiles::stored_profiles::SharedProfiles;
use crate::store::agreement::current_board::{with_board, with_stored_board};
use crate::store::agreement::from_root::{Intent, check_exists};
use crate::store::agreement::{listed_names, realm_bans, recovery};
use crate::store::board::Board;
use crate::store::context::Context;
use crate::store::guarded::{Guarded, slices};
use crate::store::jobs::scan::PAGE;
use crate::store::jobs::steps::{self, StepCounter, lost_writes};
use crate::store::rankings::{ledger, moves};
use crate::store::schema::{Erasure, Part};
use crate::store::state::ban_field;

const PLAYERS_AT_ONCE: usize = 128;

/// The players are sorted. Returns how many entries there were.
pub async fn erase(ctx: &Context, realm: &Realm, players: &[Vec<u8>], boards: Option<&[Name]>) -> Result<u64> {
    let mut names = match boards {
        Some(names) => names.to_vec(),
        None => try_join(listed_names::in_realm(ctx, realm), erase_verdicts(ctx, realm, players)).await?.0,
    };
    names.sort_unstable();
    names.dedup();
    let eraser = Eraser { players, erased: Cell::new(0), unconfirmed: Unconfirmed::default() };
    let erase_in = async |ctx: &Context, name: &Name| {
        let erasing = async {
            if boards.is_none() {
                return with_stored_board(ctx, name, Intent::WriteEvenSealed, async |board| {
                    eraser.erase(ctx, board).await
                })
                .await
                .map(drop);
            }
            with_board(ctx, name, Intent::WriteEvenSealed, async |board| {
                check_exists(ctx, board).await?;
                if board.is_absent() { Ok(()) } else { eraser.erase(ctx, board).await }
            })
            .await
        };
        // An interrupted change may have left a copy of the players, even if the board is gone.
        let (erasing, tidied) = join(erasing, recovery::tidy(ctx, name)).await;
        erasing.and(tidied)
    };
    let outcome = on_each(ctx, &names, SMALL_CHANGE, erase_in).await;
    // After the boards' own, which could else be handed over.
    let shared = if boards.is_none() { SharedProfiles::all_around(realm, &names) } else { Vec::new() };
    let profiles = erase_shared_profiles(ctx, &shared, players).await;
    ctx.memory.cache.forget_if(|name| realm.holds(name));
    // A board that was rebuilt or deleted since has not got the players back.
    outcome.and(profiles).and(eraser.unconfirmed.confirm(ctx).await).map(|_| eraser.erased.get())
}

async fn erase_verdicts(ctx: &Context, realm: &Realm, players: &[Vec<u8>]) -> Result<()> {
    steps::counting(ctx, async |steps| {
        for players in players.chunks(PLAYERS_AT_ONCE) {
            let verdicts = realm_bans::read_many(ctx, players).await?;
            let banned = players
                .iter()
                .zip(verdicts)
                .filter(|(_, verdicts)| verdicts.banning_realms().any(|one| realm.contains(one)));
            let erase = async |(player, _): (&Vec<u8>, _)| {
                realm_bans::update(ctx, steps, player, |verdicts| verdicts.erase_in(realm)).await
            };
            try_join_all(banned.map(erase)).await?;
            ctx.next_page();
        }
        if steps.finish(ctx).await? { Ok(()) } else { Err(lost_writes()) }
    })
    .await
}

async fn erase_shared_profiles(ctx: &Context, of_realms: &[SharedProfiles], players: &[Vec<u8>]) -> Result<()> {
    for players in players.chunks(PLAYERS_AT_ONCE) {
        for of_realms in of_realms.chunks(PAGE) {
            Guarded::try_each(ctx, of_realms.iter().map(|shared| shared.erase(&slices(players))).collect()).await?;
            ctx.next_page();
        }
    }
    Ok(())
}

struct Eraser<'a> {
    players: &'a [Vec<u8>],
    /// It goes on counting when a board is begun again.
    erased: Cell<u64>,
    unconfirmed: Unconfirmed,
}

impl Eraser<'_> {
    async fn erase(&self, ctx: &Context, board: &Arc<Board>) -> Result<()> {
        let erase = async |steps: &StepCounter| {
            for (shard, places) in board.places_by_shard(self.players.iter().map(Vec::as_slice)) {
                let players: Vec<&[u8]> = places.iter().map(|&at| &self.players[at][..]).collect();
                for players in players.chunks(PLAYERS_AT_ONCE) {
                    self.erase_in_shard(ctx, board, steps, shard, players).await?;
                    ctx.next_page();
                }
            }
            Ok(())
        };
        self.unconfirmed.counting(ctx, board, erase).await
    }

    async fn erase_in_shard(
        &self,
        ctx: &Context,
        board: &Board,
        steps: &StepCounter,
        shard: usize,
        players: &[&[u8]],
    ) -> Result<()> {
        let erase_entries = async |player: &&[u8]| {
            let count = |met| self.erased.set(self.erased.get() + met);
            amend(ctx, board, steps, player, Amendment::Erase, count).await.map(drop)
        };
        // An entry that is moved meanwhile may get past the walk.
        loop {
            join_all(players.iter().map(erase_entries)).await.into_iter().collect::<Result<()>>()?;
            let moves = moves::forget(ctx, &board.partitions[shard], players);
            let (has_moved, forgotten) = join(moves, ledger::forget_players(ctx, board, shard, players, steps)).await;
            if !forgotten.and(has_moved)? {
                break;
            }
        }
        let partition = &board.partitions[shard];
        let read_bans =
            Command::read(partition.slot, "HMGET").arg(&partition.state).args(players.iter().map(|id| ban_field(id)));
        let (removed, bans) =
            join(steps.send(ctx, vec![remove_members(board, shard, players)?]), board.read_one(ctx, shard, read_bans))
                .await;
        let banned = players.iter().zip(reply::list(removed.and(bans)?)?).filter(|(_, ban)| *ban != redis::Value::Nil);
        // In turn, since the last step of each requires that the job has taken no other meanwhile.
        for (player, _) in banned {
            lift_ban(ctx, board, steps, player, RealmBan::Prevails).await?;
            ctx.next_page();
        }
        Ok(())
    }
}

/// Takes the players out of the keys that the whole partition shares.
fn remove_members(board: &Board, shard: usize, players: &[&[u8]]) -> Result<Guarded> {
    let (partition, mut change) = (&board.partitions[shard], board.change(shard)?.even_when_full());
    for part in Part::of_kind(board.kind) {
        change = match part.erasure {
            Erasure::Member => change.run(part.shape.remove_command(), &partition.own(part), players),
            Erasure::Lines => players.iter().fold(change, |change, player| {
                let [first, past] = [0, u64::MAX].map(|number| stored_lines::bound(player, number));
                change.run("ZREMRANGEBYLEX", &partition.own(part), &[&first, &past])
            }),
            // These have steps of their own.
            Erasure::WithEntry | Erasure::BesideEntry | Erasure::WithSeat | Erasure::Moves | Erasure::Marks => change,
            Erasure::Ban | Erasure::NamesNoPlayer | Erasure::Lapses => change,
        };
    }
    Ok(change)
}
