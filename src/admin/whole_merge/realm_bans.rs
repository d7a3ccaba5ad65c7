//! Carries the bans from whole realms. Each board's own go with the board.

use std::collections::BTreeSet;

use futures_util::future::{join_all, try_join_all};

use super::pairing::Pairing;
use super::request::Ends;
use super::run::{Run, Subject};
use crate::admin::moderation::whole_realm;
use crate::board::name::Name;
use crate::board::realm::Realm;
use crate::error::Result;
use crate::store::agreement::realm_bans::{self as stored, BannedFrom};
use crate::store::agreement::verdicts::Verdicts;
use crate::store::agreement::{catalogue, replication};
use crate::store::jobs::steps;
use crate::store::jobs::steps::lost_writes;

const PLAYERS_AT_ONCE: usize = 128;

pub struct CarriedBan {
    source: usize,
    /// Their new id.
    player: Vec<u8>,
    /// Realms of the target from the outermost inward, each with whether the player is banned there.
    decisions: Vec<(Realm, bool)>,
}

impl CarriedBan {
    fn apply(&self, verdicts: &mut Verdicts) {
        self.decisions.iter().for_each(|(realm, is_banned)| verdicts.decide(realm, *is_banned));
    }
}

pub async fn read(run: &Run<'_>, pairings: &[Pairing]) -> Result<Vec<CarriedBan>> {
    let (ctx, mut carried) = (run.ctx, Vec::new());
    let Ends::Realms { sources, target } = &run.request.ends else { return Ok(carried) };
    for (source, whole) in sources.iter().enumerate() {
        let boards = pairings.iter().flat_map(|pairing| &pairing.sources).filter(|one| one.number == source);
        let around = boards.flat_map(|one| Realm::of_board(&one.board.name).with_outer()).chain([whole.clone()]);
        let realms: BTreeSet<Realm> = around.filter(|realm| whole.contains(realm)).collect();
        let mut players = BTreeSet::new();
        for realm in &realms {
            let mut banned = BannedFrom::new(realm.clone());
            while let Some(page) = banned.next(ctx, usize::MAX).await? {
                players.extend(page);
                ctx.next_page();
            }
        }
        for players in Vec::from_iter(players).chunks(PLAYERS_AT_ONCE) {
            let mut own = players.to_vec();
            run.take_banned_from_outside(Some(source), &mut own).await?;
            run.look_up(&run.players, Some(source), own.iter().map(Vec::as_slice)).await?;
            for (id, verdicts) in players.iter().zip(stored::read_many(ctx, players).await?) {
                // A ban from outside goes along only to a player who has got another id.
                let new_id = if own.contains(id) {
                    run.claim(b"", Subject::Player, Some(source), id)
                } else {
                    run.players.rename(Some(source), id).filter(|new_id| new_id != id)
                };
                let Some(player) = new_id else { continue };
                let (mut so_far, mut decisions) = (Verdicts::default(), Vec::new());
                for realm in &realms {
                    let own = Realm::with_prefix(&[target.prefix(), &realm.prefix()[whole.prefix().len()..]].concat())?;
                    if so_far.bans_from(&own) != verdicts.bans_from(realm) {
                        so_far.decide(&own, verdicts.bans_from(realm));
                        decisions.push((own, verdicts.bans_from(realm)));
                    }
                }
                carried.push(CarriedBan { source, player, decisions });
            }
            ctx.next_page();
        }
    }
    Ok(carried)
}

/// It comes before any board is merged. So once one is, a source's bans are not stored again, as they may have been lifted since.
pub async fn store(run: &Run<'_>, pairings: &[Pairing], bans: &[CarriedBan]) -> Result<()> {
    let Ends::Realms { target, .. } = &run.request.ends else { return Ok(()) };
    let done: BTreeSet<usize> = pairings
        .iter()
        .flat_map(|pairing| &pairing.sources)
        .filter(|one| one.taken_in.is_some())
        .map(|one| one.number)
        .collect();
    let (ctx, bans) = (run.ctx, Vec::from_iter(bans.iter().filter(|ban| !done.contains(&ban.source))));
    let Some(first) = pairings.first().filter(|_| !bans.is_empty()) else { return Ok(()) };
    run.carried_bans.borrow_mut().extend(bans.iter().map(|ban| ban.player.clone()));
    steps::counting(ctx, async |steps| {
        for bans in bans.chunks(PLAYERS_AT_ONCE) {
            try_join_all(
                bans.iter().map(|ban| stored::update(ctx, steps, &ban.player, |verdicts| ban.apply(verdicts))),
            )
            .await?;
            ctx.next_page();
        }
        let partition = stored::partition();
        if replication::spans_nodes(
            ctx,
            pairings.iter().map(|pairing| &pairing.target.partitions[0]).chain([&partition]),
        ) {
            replication::await_replicas(ctx, &first.target.name, &[&partition], async || Ok(())).await?;
        }
        if steps.finish(ctx).await? { Ok(()) } else { Err(lost_writes()) }
    })
    .await?;

    // A board that takes in the player's own gets what that has: the ban, or its lifting.
    let mut others = Vec::new();
    let (names, with_source) = (catalogue::boards(ctx, target).await?, merged_boards(pairings));
    for ban in &bans {
        let mut verdicts = Verdicts::default();
        ban.apply(&mut verdicts);
        let lacks_it = |name: &&Name| verdicts.bans_from_board(name) && !with_source.contains(&(*name, ban.source));
        others.extend(names.iter().filter(lacks_it).map(|name| (name, &ban.player)));
    }
    for others in others.chunks(PLAYERS_AT_ONCE) {
        let enforced =
            join_all(others.iter().map(|(name, player)| whole_realm::enforce(ctx, name, player, true))).await;
        enforced.into_iter().collect::<Result<()>>()?;
        ctx.next_page();
    }
    ctx.memory.cache.forget_if(|name| target.holds(name));
    Ok(())
}

/// Each target with the number of each of its sources.
fn merged_boards(pairings: &[Pairing]) -> BTreeSet<(&Name, usize)> {
    pairings
        .iter()
        .flat_map(|pairing| pairing.sources.iter().map(|source| (&pairing.target.name, source.number)))
        .collect()
}
