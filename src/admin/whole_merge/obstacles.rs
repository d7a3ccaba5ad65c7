//! Why a source cannot be sealed, or a target changed, whatever their entries are.

use futures_util::future::{try_join, try_join_all};

use super::pairing::{PAIRINGS_AT_ONCE, Pairing, Source};
use super::run::Run;
use crate::board::realm::Realm;
use crate::error::{Code, Error, Result, quote};
use crate::features::payouts::{owed, unsettled};
use crate::features::snapshots::overview::Overview;
use crate::features::snapshots::stored_list::{Payout, Snapshot};
use crate::features::snapshots::stored_snapshots::read_list;
use crate::store::agreement::realm_seals;
use crate::store::board::Board;
use crate::store::context::Context;

/// It comes last of the checks, since a period may end at any moment.
pub async fn check(run: &Run<'_>, pairings: &[Pairing]) -> Result<()> {
    let check_pairing = async |pairing: &Pairing| {
        let of_sources = try_join_all(pairing.sources.iter().map(|source| of_source(run, pairing, source)));
        let (own, of_sources) = try_join(of_target(run, pairing), of_sources).await?;
        own.into_iter().chain(of_sources.concat()).for_each(|reason| run.refuse(&pairing.label, reason));
        Ok::<_, Error>(())
    };
    for pairings in pairings.chunks(PAIRINGS_AT_ONCE) {
        run.ctx.next_page();
        try_join_all(pairings.iter().map(check_pairing)).await?;
    }
    Ok(())
}

async fn of_target(run: &Run<'_>, Pairing { target, sources, .. }: &Pairing) -> Result<Vec<String>> {
    // The ids of another merge have been checked without this one's.
    let others = owed::awaited_sources(run.ctx, &target.name).await?;
    let others = others.iter().filter(|source| !run.request.ends.has_source(source));
    let mut reasons: Vec<String> = others.map(|source| owed::unfinished_merge(source, &target.name)).collect();
    if sources.is_empty() {
        return Ok(reasons);
    }
    target.check_clock_may_change_it(run.ctx)?;
    if target.seal.is_some() {
        reasons.push("the target is merged into another board, and takes no more writes".into());
    }
    if !target.is_stored() {
        match realm_seals::check_is_open(run.ctx, &Realm::of_board(&target.name)).await {
            Err(error) if error.code == Code::PeriodClosed => reasons.push(error.message),
            other => other?,
        }
    }
    Ok(reasons)
}

async fn of_source(run: &Run<'_>, pairing: &Pairing, source: &Source) -> Result<Vec<String>> {
    let (ctx, board) = (run.ctx, &source.board);
    board.check_clock_may_change_it(ctx)?;
    let (debts, awaited) = try_join(owed::debts(ctx, board), owed::awaited_sources(ctx, &board.name)).await?;
    let mut reasons: Vec<String> = awaited.iter().map(|awaited| owed::unfinished_merge(awaited, &board.name)).collect();
    reasons.extend(of_earlier_merge(run, pairing, source)?);
    if !debts.is_empty() {
        let (name, debts) = (quote(&board.name), unsettled::names(&debts));
        reasons.push(format!("{name} owes the payout of {debts}; let settle pay first"));
    }
    reasons.extend(lost_bookings(ctx, board, &pairing.target).await?);
    Ok(reasons)
}

fn of_earlier_merge(run: &Run<'_>, pairing: &Pairing, source: &Source) -> Result<Option<String>> {
    let (name, is_taken_in) = (quote(&source.board.name), source.taken_in.is_some());
    let Some(seal) = &source.seal else {
        let advice = "to merge it again, give a new merge_id";
        return Ok(is_taken_in.then(|| format!("{name} was merged before, and has been open since; {advice}")));
    };
    let target = seal.target()?;
    Ok(if target != pairing.target.name {
        Some(format!("{name} is merged into {} already", quote(target)))
    } else if source.is_resumed() {
        None
    } else if source.is_awaited {
        // Another id would merge again the boards that are done.
        let how = match &seal.terms.merge_id {
            Some(id) => format!("with the merge_id {}", quote(hex::decode(id).unwrap_or_default())),
            None => "without a merge_id".into(),
        };
        Some(format!("{} {how}", owed::unfinished_merge(&source.board.name, &target)))
    } else {
        (run.request.merge_id.is_none() && !is_taken_in)
            .then(|| format!("{name} was merged with a merge_id (--merge-id); to merge it again, give a new one"))
    })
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
