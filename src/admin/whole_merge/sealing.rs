//! Stops the writes to the sources for good, and the targets' payouts until the merge is finished.

use futures_util::future::{join_all, try_join, try_join_all};

use super::pairing::{self, Pairing, Source};
use super::run::Run;
use crate::board::name::Name;
use crate::error::{Code, Error, Result, quote};
use crate::features::leagues::fixing;
use crate::features::payouts::{owed, unsettled};
use crate::store::agreement::current_board::with_board;
use crate::store::agreement::from_root::Intent;
use crate::store::agreement::merges::{MergeStep, Seal};
use crate::store::agreement::replication;
use crate::store::agreement::root::{Root, Zset};
use crate::store::agreement::transition::{self, Goal};
use crate::store::context::Context;
use crate::store::jobs::steps::lost_writes;
use crate::store::keys::Partition;

const PAIRINGS_AT_ONCE: usize = 32;

/// Notes why a source cannot be sealed, or a target changed. It comes last, since a period may end at any moment.
pub async fn check(run: &Run<'_>, pairings: &[Pairing]) -> Result<()> {
    let ctx = run.ctx;
    let check_source = async |pairing: &Pairing, Source { board, is_taken_in, .. }: &Source| {
        pairing.target.check_clock_may_change_it(ctx).and(board.check_clock_may_change_it(ctx))?;
        let (debts, name) = (owed::debts(ctx, board).await?, quote(&board.name));
        let other_target =
            board.seal.as_ref().map(Seal::target).transpose()?.filter(|target| *target != pairing.target.name);
        let reasons = [
            pairing.target.check_is_unsealed().err().map(|error| error.message),
            other_target.map(|target| format!("{name} is merged into {} already", quote(target))),
            (*is_taken_in && board.seal.is_none()).then(|| {
                format!("{name} was merged before, and has been open since; to merge it again, give a new merge_id")
            }),
            (!debts.is_empty())
                .then(|| format!("{name} owes the payout of {}; let settle pay first", unsettled::names(&debts))),
        ];
        reasons.into_iter().flatten().for_each(|reason| run.refuse(&pairing.label, reason));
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

/// Each source is then the sealed board.
pub async fn seal(run: &Run<'_>, pairings: &mut [Pairing]) -> Result<()> {
    let (ctx, at) = (run.ctx, run.ctx.now_s());
    let seal_sources = async |Pairing { target, sources, .. }: &mut Pairing| {
        let mut left: Vec<&mut Source> = sources.iter_mut().filter(|source| !source.is_taken_in).collect();
        let mut root = Root::load(ctx, &target.name).await?;
        while left.iter().any(|source| !root.record.merges.awaits(&source.board.name)) {
            let mut record = root.record.clone();
            left.iter().for_each(|source| record.merges.begin_to_await(&source.board.name));
            root.swap(ctx, record, Zset::Keep, None).await?;
        }
        join_all(left.iter_mut().map(|source| seal_one(ctx, source, &target.name, at)))
            .await
            .into_iter()
            .collect::<Result<()>>()?;
        // One node of a Cluster can go back alone, and would then take writes that never reach the target.
        let partitions: Vec<&Partition> = left.iter().flat_map(|source| &source.board.partitions).collect();
        if replication::spans_nodes(ctx, partitions.iter().copied().chain(&target.partitions)) && !partitions.is_empty()
        {
            replication::await_replicas(ctx, &target.name, &partitions, async || Ok(())).await?;
        }
        Ok(())
    };
    for pairings in pairings.chunks_mut(PAIRINGS_AT_ONCE) {
        ctx.next_page();
        join_all(pairings.iter_mut().map(&seal_sources)).await.into_iter().collect::<Result<()>>()?;
    }
    check_seals(ctx, pairings).await
}

async fn seal_one(ctx: &Context, source: &mut Source, target: &Name, at: i64) -> Result<()> {
    let name = &source.board.name.clone();
    with_board(ctx, name, Intent::Revise, async |board| {
        let is_the_same = board.is_stored() && board.is_defined_as(&source.board.definition);
        if !is_the_same || board.seal.as_ref().is_some_and(|seal| seal.target().ok().as_ref() != Some(target)) {
            return Err(
                Code::BoardBusy.error(format!("board {} was changed during the merge; merge again", quote(name)))
            );
        }
        if board.seal.is_some() {
            // A process may have died before it had told every shard.
            return board.change_each(ctx, |change, _| change).await;
        }
        // Whoever is left out must not change how the others did.
        fixing::fix_ended_periods(ctx, board, at).await?;
        transition::change(ctx, board, Goal::Relabel(&board.definition), async |transition, _| {
            transition.snapshots_since_ms = Some(board.snapshots_since_ms);
            transition.merge_step = Some(MergeStep::Seal(Seal::new(target, source.mark.clone(), at)));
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
    source.board = pairing::load(ctx, name).await?.1;
    Ok(())
}

/// Fails unless Redis still has all that the merge has done.
pub async fn confirm(ctx: &Context, pairings: &[Pairing]) -> Result<()> {
    let has_its_sources = async |pairing: &Pairing| {
        let taken_in = Root::load(ctx, &pairing.target.name).await?.record.merges.taken_in;
        if pairing.sources.iter().all(|source| taken_in.contains(&source.mark)) { Ok(()) } else { Err(lost_writes()) }
    };
    try_join(try_join_all(pairings.iter().map(has_its_sources)), check_seals(ctx, pairings)).await.map(drop)
}

async fn check_seals(ctx: &Context, pairings: &[Pairing]) -> Result<()> {
    let sources: Vec<&Source> = pairings.iter().flat_map(|pairing| &pairing.sources).collect();
    for sources in sources.chunks(crate::store::jobs::scan::PAGE) {
        ctx.next_page();
        let roots = try_join_all(sources.iter().map(|source| Root::load(ctx, &source.board.name))).await?;
        if roots.iter().any(|root| root.record.merges.seal.is_none())
            || sources.iter().any(|source| source.board.seal.is_none())
        {
            return Err(lost_writes());
        }
    }
    Ok(())
}
