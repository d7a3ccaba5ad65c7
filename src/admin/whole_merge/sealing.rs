//! Stops the writes to the sources for good, and the targets' payouts until the merge is finished.

use std::collections::BTreeMap;

use futures_util::future::{join_all, try_join, try_join_all};

use super::pairing::{self, Pairing, Source};
use super::run::{Counts, Run};
use crate::admin::boards;
use crate::board::name::Name;
use crate::error::{Code, Error, Result, quote};
use crate::features::leagues::fixing;
use crate::features::payouts::{lasting, owed, unsettled};
use crate::features::snapshots::overview::Overview;
use crate::features::snapshots::stored_list::{Payout, Snapshot};
use crate::features::snapshots::stored_snapshots::read_list;
use crate::store::agreement::current_board::with_board;
use crate::store::agreement::from_root::Intent;
use crate::store::agreement::merges::{MergeStep, Seal};
use crate::store::agreement::replication;
use crate::store::agreement::root::{Root, Zset};
use crate::store::agreement::transition::{self, Goal};
use crate::store::board::Board;
use crate::store::context::Context;
use crate::store::jobs::scan::PAGE;
use crate::store::jobs::steps::lost_writes;
use crate::store::keys::Partition;

const PAIRINGS_AT_ONCE: usize = 32;

/// Notes why a source cannot be sealed, or a target changed. It comes last, since a period may end at any moment.
pub async fn check(run: &Run<'_>, pairings: &[Pairing]) -> Result<()> {
    let ctx = run.ctx;
    let check_source = async |pairing: &Pairing, source @ Source { board, taken_in, .. }: &Source| {
        pairing.target.check_clock_may_change_it(ctx).and(board.check_clock_may_change_it(ctx))?;
        let (debts, name) = (owed::debts(ctx, board).await?, quote(&board.name));
        let other_target =
            board.seal.as_ref().map(Seal::target).transpose()?.filter(|target| *target != pairing.target.name);
        let unfinished = match owed::refuse_if_merge_is_unfinished(ctx, &board.name).await {
            Err(error) if error.code == Code::BoardBusy => Some(error.message),
            other => other.map(|()| None)?,
        };
        let has_another_id =
            board.seal.is_some() && !source.is_resumed() && taken_in.is_none() && other_target.is_none();
        let reasons = [
            pairing
                .target
                .seal
                .as_ref()
                .map(|_| "the target is merged into another board, and takes no more writes".into()),
            unfinished,
            (run.request.merge_id.is_none() && has_another_id).then(|| {
                format!("{name} was merged with a merge_id (--merge-id); give the same to finish, or a new one to merge again")
            }),
            other_target.map(|target| format!("{name} is merged into {} already", quote(target))),
            (taken_in.is_some() && board.seal.is_none()).then(|| {
                format!("{name} was merged before, and has been open since; to merge it again, give a new merge_id")
            }),
            (!debts.is_empty())
                .then(|| format!("{name} owes the payout of {}; let settle pay first", unsettled::names(&debts))),
        ];
        let lost = lost_bookings(ctx, board, &pairing.target).await?;
        reasons.into_iter().flatten().chain(lost).for_each(|reason| run.refuse(&pairing.label, reason));
        Ok::<_, Error>(())
    };
    for pairings in pairings.chunks(PAIRINGS_AT_ONCE) {
        ctx.next_page();
        try_join_all(
            pairings.iter().flat_map(|pairing| pairing.sources.iter().map(|source| check_source(pairing, source))),
        )
        .await?;
    }
    Ok(())
}

/// Why a snapshot that the source has booked for a payout would never be taken.
async fn lost_bookings(ctx: &Context, source: &Board, target: &Board) -> Result<Vec<String>> {
    if source.definition.snapshots.is_none() || source.seal.is_some() {
        return Ok(Vec::new());
    }
    let (own, targets) = try_join(Overview::read(ctx, source), read_list(ctx, target)).await?;
    let is_lost = |one: &&Snapshot| {
        let is_taken_over = targets.booked().any(|its| its.id == one.id && its.payout == Payout::Due);
        one.payout == Payout::Due && own.is_waiting(one) && !is_taken_over
    };
    let reason = |one: &Snapshot| {
        let (name, id) = (quote(&source.name), quote(&one.id));
        format!("{name} has booked the snapshot {id} for a payout; cancel it, or book that id on the target too")
    };
    Ok(own.list.booked().filter(is_lost).map(reason).collect())
}

pub async fn seal(run: &Run<'_>, pairings: &[Pairing]) -> Result<()> {
    let (ctx, at) = (run.ctx, run.ctx.now_s());
    // All before the first seal, so that a later run can tell which boards this one has checked.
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
    await_replicas(ctx, pairings).await
}

/// Whether the boards that were found after the seals are those that were checked, with no new entries, and all are sealed.
pub fn is_complete(checked: &[Pairing], found: &[Pairing]) -> bool {
    let entries: BTreeMap<&Name, u64> =
        checked.iter().flat_map(Pairing::left).map(|source| (&source.board.name, source.entries)).collect();
    found.iter().flat_map(Pairing::left).all(|source| {
        let has_no_news = entries.get(&source.board.name).is_some_and(|&checked| source.entries <= checked);
        source.board.seal.is_some() && source.is_awaited && has_no_news
    })
}

/// One node of a Cluster can go back alone. Its sources would then take writes that never reach the target, and a later run
/// could not tell that they had been checked together with the boards that are merged.
async fn await_replicas(ctx: &Context, pairings: &[Pairing]) -> Result<()> {
    let unmerged = pairings.iter().filter(|pairing| pairing.left().next().is_some());
    let boards: Vec<&Board> =
        unmerged.flat_map(|pairing| pairing.left().map(|source| &*source.board).chain([&*pairing.target])).collect();
    let partitions: Vec<&Partition> = boards.iter().flat_map(|board| &board.partitions).collect();
    if replication::spans_nodes(ctx, partitions.iter().copied()) {
        replication::await_replicas(ctx, &boards[0].name, &partitions, async || Ok(())).await?;
    }
    Ok(())
}

/// Lets it await its sources. One that is new is stored now, so that its snapshots go on from theirs and no write gives it
/// another definition. Returns whether it pays its periods.
async fn prepare_target(ctx: &Context, pairing: &Pairing) -> Result<bool> {
    let (name, definition) = (&pairing.target.name, pairing.definition(&pairing.target));
    let mut root = Root::load(ctx, name).await?;
    while pairing.left().any(|source| !root.record.merges.awaits(&source.board.name)) {
        let mut record = root.record.clone();
        pairing.left().for_each(|source| record.merges.begin_to_await(&source.board.name));
        record.merges.is_new = pairing.is_new;
        root.swap(ctx, record, Zset::Keep, None).await?;
    }
    if root.epoch().is_none() {
        boards::create_if_absent(ctx, name, &definition).await?;
    }
    Ok(root.record.pays_periods())
}

async fn seal_one(run: &Run<'_>, source: &Source, target: &Name, at: i64, target_pays: bool) -> Result<()> {
    let (ctx, name) = (run.ctx, &source.board.name);
    let renaming = run.renamings.borrow().get(name).cloned().unwrap_or_default();
    let seal = Seal::new(target, source.mark.clone(), at, source.entries, renaming);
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

/// Each pairing's counts. It fails unless Redis still has all that the merge has done.
pub async fn confirm(ctx: &Context, pairings: &[Pairing]) -> Result<Vec<Counts>> {
    let count = async |pairing: &Pairing| {
        let merges = Root::load(ctx, &pairing.target.name).await?.record.merges;
        pairing.sources.iter().map(|source| merges.find(&source.mark).map(Counts::from).ok_or_else(lost_writes)).sum()
    };
    Ok(try_join(try_join_all(pairings.iter().map(count)), check_seals(ctx, pairings)).await?.0)
}

async fn check_seals(ctx: &Context, pairings: &[Pairing]) -> Result<()> {
    let sources: Vec<&Source> = pairings.iter().flat_map(|pairing| &pairing.sources).collect();
    for sources in sources.chunks(PAGE) {
        ctx.next_page();
        let roots = try_join_all(sources.iter().map(|source| Root::load(ctx, &source.board.name))).await?;
        if roots.iter().any(|root| root.record.merges.seal.is_none()) {
            return Err(lost_writes());
        }
    }
    Ok(())
}
