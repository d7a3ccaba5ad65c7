//! Stops the writes to the sources for good, and the targets' payouts until the merge is finished.

use std::collections::BTreeMap;

use futures_util::future::{join_all, try_join_all};

use super::pairing::{self, PAIRINGS_AT_ONCE, Pairing, Source};
use super::request::Ends;
use super::run::Run;
use crate::admin::boards;
use crate::board::name::Name;
use crate::error::{Code, Result, quote};
use crate::features::leagues::fixing;
use crate::features::payouts::{lasting, owed, unsettled};
use crate::features::profiles::sharing;
use crate::store::agreement::current_board::with_board;
use crate::store::agreement::from_root::Intent;
use crate::store::agreement::merges::{MergeStep, Merges, Seal, Terms};
use crate::store::agreement::root::Root;
use crate::store::agreement::transition::{self, Goal};
use crate::store::agreement::{realm_seals, replication};
use crate::store::board::Board;
use crate::store::context::Context;
use crate::store::keys::Partition;

pub async fn seal(run: &Run<'_>, pairings: &[Pairing]) -> Result<()> {
    let (ctx, at) = (run.ctx, run.ctx.now_s());
    // First, since a source that is awaited under another mark counts as part of another merge.
    change_seals(ctx, pairings, |source, seal| (seal.mark, seal.terms) = (source.mark.clone(), terms(run, source)))
        .await?;
    // All before the first seal, so that no target pays without the players of a source that has stopped.
    let mut are_paying = Vec::new();
    for pairings in pairings.chunks(PAIRINGS_AT_ONCE) {
        ctx.next_page();
        for pays_periods in join_all(pairings.iter().map(|pairing| prepare_target(ctx, pairing))).await {
            are_paying.push(pays_periods?);
        }
    }
    for (pairings, are_paying) in pairings.chunks(PAIRINGS_AT_ONCE).zip(are_paying.chunks(PAIRINGS_AT_ONCE)) {
        ctx.next_page();
        let seals = pairings.iter().zip(are_paying).flat_map(|(pairing, &pays_periods)| {
            pairing.left().map(move |source| seal_one(run, source, &pairing.target.name, at, pays_periods))
        });
        join_all(seals).await.into_iter().collect::<Result<()>>()?;
    }
    if let Ends::Realms { sources, target } = &run.request.ends {
        realm_seals::seal(ctx, sources, target).await?;
    }
    await_replicas(ctx, pairings).await
}

/// So that the next run looks for clashes again, and does not take this one for one of the merge's own players.
pub async fn note_clash(ctx: &Context, pairings: &[Pairing]) -> Result<()> {
    change_seals(ctx, pairings, |_, seal| seal.terms.checked = None).await
}

/// Of the sources that are left, and were sealed when they were found.
async fn change_seals(ctx: &Context, pairings: &[Pairing], change: impl Fn(&Source, &mut Seal)) -> Result<()> {
    let change_one = async |source: &&Source| {
        let change = |merges: &mut Merges| merges.seal.iter_mut().for_each(|seal| change(source, seal));
        Root::load(ctx, &source.board.name).await?.change_merges(ctx, change).await
    };
    let sealed = pairings.iter().flat_map(Pairing::left).filter(|source| source.seal.is_some());
    for sources in Vec::from_iter(sealed).chunks(PAIRINGS_AT_ONCE) {
        ctx.next_page();
        try_join_all(sources.iter().map(change_one)).await?;
    }
    Ok(())
}

fn terms(run: &Run<'_>, source: &Source) -> Terms {
    Terms {
        merge_id: run.request.merge_id.as_ref().map(hex::encode),
        is_of_realm: matches!(run.request.ends, Ends::Realms { .. }),
        renaming: run.renamings.borrow().get(&source.board.name).cloned().unwrap_or_default(),
        checked: (!run.request.has_same_players).then_some(source.entries),
    }
}

/// Whether the boards that were found after the seals are those that were checked, with no new entries, and all are sealed.
pub fn is_complete(checked: &[Pairing], found: &[Pairing]) -> bool {
    let entries: BTreeMap<&Name, u64> =
        checked.iter().flat_map(Pairing::left).map(|source| (&source.board.name, source.entries)).collect();
    found.iter().flat_map(Pairing::left).all(|source| {
        let has_no_news = entries.get(&source.board.name).is_some_and(|&checked| source.entries <= checked);
        source.is_resumed() && source.is_awaited && has_no_news
    })
}

/// One node of a Cluster can go back alone. Its sources would then take writes that never reach the target, and a later run
/// could not tell that they had been checked together with the boards that are merged.
async fn await_replicas(ctx: &Context, pairings: &[Pairing]) -> Result<()> {
    let unmerged = pairings.iter().filter(|pairing| pairing.left().next().is_some());
    let boards: Vec<&Board> =
        unmerged.flat_map(|pairing| pairing.left().map(|source| &*source.board).chain([&*pairing.target])).collect();
    let partitions: Vec<&Partition> = boards.iter().flat_map(|board| &board.partitions).collect();
    let Some(first) = boards.first() else { return Ok(()) };
    replication::await_if_apart(ctx, &first.name, &partitions, []).await
}

/// Lets it await its sources. One that is new is stored now, so that its snapshots go on from theirs and no write gives it
/// another definition. Returns whether it pays its periods.
async fn prepare_target(ctx: &Context, pairing: &Pairing) -> Result<bool> {
    let (name, definition) = (&pairing.target.name, pairing.definition(&pairing.target));
    let mut root = Root::load(ctx, name).await?;
    let await_sources = |merges: &mut Merges| {
        for source in pairing.left() {
            merges.begin_to_await(&source.board.name);
            merges.is_new = pairing.is_new;
        }
    };
    root.change_merges(ctx, await_sources).await?;
    if root.epoch().is_none() {
        boards::create_if_absent(ctx, name, &definition).await?;
    }
    // Its keys must be in the realm before a source's get there by another board.
    if pairing.target.profiles_realm.is_some() {
        with_board(ctx, name, Intent::Read, async |board| sharing::hand_over(ctx, board).await).await?;
    }
    Ok(root.record.pays_periods())
}

async fn seal_one(run: &Run<'_>, source: &Source, target: &Name, at: i64, target_pays: bool) -> Result<()> {
    let (ctx, name) = (run.ctx, &source.board.name);
    let seal = Seal::new(target, source.mark.clone(), at, terms(run, source));
    with_board(ctx, name, Intent::Revise, async |board| {
        let is_the_same = board.is_stored() && board.is_defined_as(&source.board.definition);
        if !is_the_same || board.seal.as_ref().is_some_and(|seal| seal.target().ok().as_ref() != Some(target)) {
            return Err(pairing::changed(name));
        }
        if board.seal.is_some() {
            // A process may have died before it had told every shard.
            return board.change_each(ctx, |change, _| change).await;
        }
        // Whoever is left out must not change how the others did.
        fixing::fix_ended_periods(ctx, board, at).await?;
        transition::change(ctx, board, Goal::Relabel(&board.definition), async |transition, _| {
            transition.snapshots_since_ms = Some(board.snapshots_since_ms);
            transition.merge_step = Some(MergeStep::Seal(seal.clone()));
            match &owed::debts(ctx, board).await?[..] {
                [] => Ok(()),
                debts => Err(Code::BoardBusy.error(format!(
                    "board {} has come to owe the payout of {}; let settle pay it, and merge again",
                    quote(name),
                    unsettled::names(debts)
                ))),
            }
        })
        .await
    })
    .await?;
    if target_pays {
        // Its periods are owed there, so they must not expire if the merge stands still.
        with_board(ctx, name, Intent::WriteEvenSealed, async |board| lasting::make_periods_last(ctx, board).await)
            .await?;
    }
    Ok(())
}
