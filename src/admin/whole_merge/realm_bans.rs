//! Carries the bans from whole realms, once every board is merged. Each board's own go with the board.
//!
//! The last step stores a **receipt** for each source beside the bans, so that Redis cannot lose those and keep that. A later run
//! that finds it leaves the bans alone, since they may have been lifted.

use std::collections::{BTreeMap, BTreeSet};

use futures_util::future::{join_all, try_join_all};

use super::pairing::{Pairing, Source};
use super::request::Ends;
use super::run::{Run, Subject};
use crate::admin::moderation::whole_realm;
use crate::admin::side_by_side::Unconfirmed;
use crate::board::name::Name;
use crate::board::realm::Realm;
use crate::error::Result;
use crate::store::agreement::realm_bans::{self as stored, BannedFrom};
use crate::store::agreement::verdicts::Verdicts;
use crate::store::agreement::{catalogue, replication};
use crate::store::context::Context;
use crate::store::jobs::steps::{StepCounter, lost_writes};
use crate::store::keys::Partition;
use crate::store::rankings::bans;

const PLAYERS_AT_ONCE: usize = 128;
/// Each has a count in its board's state until then.
const BANS_CONFIRMED_AT_ONCE: usize = 1024;

pub struct CarriedBan {
    source: usize,
    old_id: Vec<u8>,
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
                run.carried_bans.borrow_mut().insert(player.clone());
                carried.push(CarriedBan { source, old_id: id.clone(), player, decisions });
            }
            ctx.next_page();
        }
    }
    Ok(carried)
}

/// Its steps are left for the merge's last round trip to finish.
pub async fn store(run: &Run<'_>, pairings: &[Pairing], steps: &StepCounter, mut bans: Vec<CarriedBan>) -> Result<()> {
    let Ends::Realms { sources, target } = &run.request.ends else { return Ok(()) };
    if bans.is_empty() {
        return Ok(());
    }
    let (ctx, boards) = (run.ctx, || pairings.iter().flat_map(|pairing| &pairing.sources));
    let found = stored::read_receipts(ctx, sources).await?;
    let is_done = |one: &&Source| one.taken_in.is_some() && found[one.number] == receipt(run, one);
    let done: BTreeSet<usize> = boards().filter(is_done).map(|one| one.number).collect();
    bans.retain(|ban| !done.contains(&ban.source));
    if bans.is_empty() {
        return Ok(());
    }
    for bans in bans.chunks(PLAYERS_AT_ONCE) {
        let update =
            async |ban: &CarriedBan| stored::update(ctx, steps, &ban.player, |verdicts| ban.apply(verdicts)).await;
        try_join_all(bans.iter().map(update)).await?;
        ctx.next_page();
    }
    let enforced = enforce(ctx, steps, lacking_boards(ctx, target, pairings, &bans).await?).await;
    ctx.memory.cache.forget_if(|name| target.holds(name));
    enforced?;

    let carried: BTreeSet<usize> = bans.iter().map(|ban| ban.source).collect();
    let receipts: BTreeMap<_, _> =
        boards().filter(|one| carried.contains(&one.number)).map(|one| (one.number, one)).collect();
    let write =
        |change, (number, one): (usize, &Source)| stored::set_receipt(change, &sources[number], receipt(run, one));
    let change = receipts.into_iter().fold(steps.require_earlier_steps(stored::change()), write);
    if steps.send(ctx, vec![change]).await? { Ok(()) } else { Err(lost_writes()) }
}

/// It tells this merge from one that was undone, and from one under another `merge_id`.
fn receipt(run: &Run<'_>, source: &Source) -> Option<Vec<u8>> {
    let merge_id = run.request.merge_id.as_deref().unwrap_or_default();
    source.board.seal.as_ref().map(|seal| [format!("{}:", seal.at).as_bytes(), merge_id].concat())
}

/// Each board that a ban is still to be put on, with the player.
///
/// One that has just taken in the player's own has got what that had: the ban, or its lifting. If an earlier run has taken it in,
/// the ban may have come later, or have been lifted in the target meanwhile.
async fn lacking_boards<'b>(
    ctx: &Context,
    target: &Realm,
    pairings: &[Pairing],
    bans: &'b [CarriedBan],
) -> Result<Vec<(Name, &'b [u8])>> {
    // By target and source, the old ids of those to ban there.
    let mut of_merged_boards = BTreeMap::new();
    for pairing in pairings {
        for source in &pairing.sources {
            ctx.next_page();
            let banned = if source.taken_in.is_some() { bans::all(ctx, &source.board).await? } else { BTreeSet::new() };
            of_merged_boards.insert((&pairing.target.name, source.number), banned);
        }
    }
    let (names, mut lacking) = (catalogue::boards(ctx, target).await?, Vec::new());
    for ban in bans {
        let mut verdicts = Verdicts::default();
        ban.apply(&mut verdicts);
        let lacks_it = |name: &&Name| {
            let banned = of_merged_boards.get(&(*name, ban.source));
            verdicts.bans_from_board(name) && banned.is_none_or(|banned| banned.contains(&ban.old_id))
        };
        lacking.extend(names.iter().filter(lacks_it).map(|name| (name.clone(), &ban.player[..])));
    }
    Ok(lacking)
}

/// Afterwards no failover can lose these bans unless it also loses one of `steps`.
async fn enforce(ctx: &Context, steps: &StepCounter, mut bans: Vec<(Name, &[u8])>) -> Result<()> {
    let verdicts = stored::partition();
    while !bans.is_empty() {
        let mut again = Vec::new();
        for bans in bans.chunks(BANS_CONFIRMED_AT_ONCE) {
            let unconfirmed = Unconfirmed::default();
            let enforced = async {
                for bans in bans.chunks(PLAYERS_AT_ONCE) {
                    let each =
                        bans.iter().map(|(name, player)| whole_realm::enforce(ctx, &unconfirmed, name, player, true));
                    join_all(each).await.into_iter().collect::<Result<()>>()?;
                    ctx.next_page();
                }
                steps.send(ctx, vec![stored::change()]).await?;
                let boards = unconfirmed.boards();
                let partitions: Vec<&Partition> = boards.iter().flat_map(|board| &board.partitions).collect();
                replication::await_if_apart(ctx, &bans[0].0, &partitions, [&verdicts]).await
            };
            let replaced = enforced.await.and(unconfirmed.confirm(ctx).await)?;
            again.extend(bans.iter().filter(|(name, _)| replaced.contains(name)).cloned());
        }
        bans = again;
    }
    Ok(())
}
