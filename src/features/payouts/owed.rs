//! What a board owes, which must not be deleted unless the caller says so.

use futures_util::future::try_join_all;

use super::unpaid_scopes::payouts_of;
use super::unsettled;
use crate::board::name::Name;
use crate::board::selector::is_snapshot;
use crate::command::Command;
use crate::error::{Code, Result, quote};
use crate::exec::reply;
use crate::features::payouts::stored_progress::has_payout_records;
use crate::features::payouts::unsettled::Debt;
use crate::store::agreement::merges::Seal;
use crate::store::agreement::root::Root;
use crate::store::board::Board;
use crate::store::context::Context;
use crate::store::guarded::Guarded;
use crate::store::jobs::job::Tried;
use crate::store::keys::Partition;
use crate::store::rankings::index::{self, Status};
use crate::store::rankings::ranking::Ranking;
use crate::store::state::{PAYING, closed_field};

const ADVICE: &str = "let settle pay first, or pass the option unpaid = \"drop\" (--unpaid drop)";

pub async fn refuse_if_any(ctx: &Context, board: &Board) -> Result<()> {
    let name = quote(&board.name);
    let mut merge = awaited_sources(ctx, &board.name).await?.pop().map(|source| (source, board.name.clone()));
    if let Some(target) = board.seal.as_ref().map(Seal::target).transpose()?
        && Root::load(ctx, &target).await?.record.merges.awaits(&board.name)
    {
        merge = Some((board.name.clone(), target));
    }
    if let Some((source, target)) = merge {
        let unfinished = unfinished_merge(&source, &target);
        return Err(
            Code::BoardBusy.error(format!("{unfinished}, or pass the option unpaid = \"drop\" (--unpaid drop)"))
        );
    }
    match &debts(ctx, board).await?[..] {
        [] => Ok(()),
        debts => {
            Err(Code::BoardBusy.error(format!("board {name} owes the payout of {}; {ADVICE}", unsettled::names(debts))))
        }
    }
}

/// A payout would lack the players who are on their way, and another definition or another merge would shut them out.
pub async fn refuse_if_merge_is_unfinished(ctx: &Context, name: &Name) -> Result<()> {
    match awaited_sources(ctx, name).await?.first() {
        Some(source) => Err(Code::BoardBusy.error(unfinished_merge(source, name))),
        None => Ok(()),
    }
}

/// The boards that are sealed for this one, in a merge that is not finished.
pub async fn awaited_sources(ctx: &Context, name: &Name) -> Result<Vec<Name>> {
    let awaited = Root::load(ctx, name).await?.record.merges.awaited_boards()?;
    let roots = try_join_all(awaited.iter().map(|source| Root::load(ctx, source))).await?;
    let is_for_it = |seal: &Seal| seal.target().is_ok_and(|target| target == *name);
    Ok(roots
        .into_iter()
        .filter(|root| root.record.merges.seal.as_ref().is_some_and(is_for_it))
        .map(|root| root.name)
        .collect())
}

pub fn unfinished_merge(source: &Name, target: &Name) -> String {
    format!("the merge of board {} into {} is not finished; run it again", quote(source), quote(target))
}

pub async fn debts(ctx: &Context, board: &Board) -> Result<Vec<Debt>> {
    if !board.is_stored() {
        return Ok(Vec::new());
    }
    // In formats 1 and 2, only a period that is settled or begun shows that the board is paid.
    let (kept, statuses) =
        (index::oldest_kept(ctx, board).unwrap_or_default(), index::periods(ctx, board, Status::Settled).await?);
    let pays_periods = Root::load(ctx, &board.name).await?.record.pays_periods()
        || statuses.iter().any(|(id, status)| *status == Status::Settled && *id >= kept && !is_snapshot(id));
    let is_owed = async |period: &Ranking| {
        Ok(pays_periods
            || statuses.get(&period.id.period) == Some(&Status::Closed) && has_payout_records(ctx, period).await?)
    };
    let mut debts = unsettled::periods(ctx, board, is_owed).await?;
    debts.extend(unsettled::snapshots(ctx, board, async |_| Ok(true)).await?);
    Ok(debts)
}

/// For a change that would pay the rest of a period or a snapshot by other rules than its start.
pub async fn refuse_if_half_paid(ctx: &Context, board: &Board) -> Result<()> {
    let has_begun = async |period: &Ranking| has_payout_records(ctx, period).await;
    let mut debts = unsettled::periods(ctx, board, has_begun).await?;
    debts.extend(unsettled::snapshots(ctx, board, has_begun).await?);
    if debts.is_empty() {
        return Ok(());
    }
    Err(Code::BoardBusy.error(format!(
        "the payout of {} is half done, and this change of bands, ranking or max_entries would pay the rest by other \
         rules; let settle finish it first",
        unsettled::names(&debts)
    )))
}

/// Shows that the payout of a ranking had not begun, or was finished, when this was read.
pub struct NotHalfPaid {
    field: Vec<u8>,
    /// What each partition had there.
    marks: Vec<Option<Vec<u8>>>,
}

impl NotHalfPaid {
    pub async fn check(ctx: &Context, ranking: &Ranking<'_>) -> Result<NotHalfPaid> {
        let (board, id) = (ranking.whole_board, &ranking.id);
        let field = closed_field(&id.period).into_vec();
        let read = |partition: &Partition| Command::read(partition.slot, "HGET").arg(&partition.state).arg(&field);
        let marks: Vec<_> =
            board.read_each(ctx, read).await?.into_iter().map(reply::optional).collect::<Result<_>>()?;
        let has_begun = match marks[0].as_deref() {
            None => false,
            Some(PAYING) => true,
            Some(_) => has_payout_records(ctx, &Ranking { board, ..ranking.clone() }).await?,
        };
        if has_begun
            && !matches!(payouts_of(ctx, ranking, None).tried(&[&id.scope]).await?[..], [Tried::Finished])
            && ranking.size(ctx).await? > 0
        {
            let (period, name) = (&id.period, quote(&board.name));
            let scope = if id.scope.is_empty() { String::new() } else { format!(", scope {},", quote(&id.scope)) };
            return Err(Code::BoardBusy.error(format!(
                "the payout of period {period}{scope} of board {name} has begun, and is not finished; {ADVICE}"
            )));
        }
        Ok(NotHalfPaid { field, marks })
    }

    /// Makes the change depend on no payout having begun since.
    pub fn require(&self, shard: usize, change: Guarded) -> Guarded {
        change.expect_as_read(&self.field, self.marks[shard].clone())
    }
}
