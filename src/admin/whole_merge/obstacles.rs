//! Why a source cannot be sealed, or a target changed, whatever their entries are.

use futures_util::future::{try_join, try_join_all};

use super::pairing::{PAIRINGS_AT_ONCE, Pairing, Source};
use super::request::Ends;
use super::run::Run;
use crate::error::{Code, Error, Result, quote};
use crate::features::payouts::{owed, unsettled};
use crate::features::snapshots::overview::Overview;
use crate::features::snapshots::stored_list::{Payout, Snapshot};
use crate::features::snapshots::stored_snapshots::read_list;
use crate::store::agreement::merges::Seal;
use crate::store::agreement::realm_seals;
use crate::store::board::Board;
use crate::store::context::Context;

/// It comes last of the checks, since a period may end at any moment.
pub async fn check(run: &Run<'_>, pairings: &[Pairing]) -> Result<()> {
    let ctx = run.ctx;
    if let Ends::Realms { target, .. } = &run.request.ends {
        match realm_seals::check_is_open(ctx, target).await {
            Err(error) if error.code == Code::PeriodClosed => run.refuse(b"", error.message),
            other => other?,
        }
    }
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
