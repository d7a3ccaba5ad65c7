//! Where each period of the sources goes, and whether it then counts as closed or paid.

use std::collections::BTreeMap;

use futures_util::future::try_join_all;

use super::pairing::Source;
use crate::board::calendar::TOTAL;
use crate::board::definition::Definition;
use crate::board::selector::{RankingId, Scope, is_snapshot};
use crate::error::{Result, quote};
use crate::features::payouts::stored_progress::has_payout_records;
use crate::store::board::Board;
use crate::store::context::Context;
use crate::store::rankings::index;
use crate::store::rankings::index::Status;
use crate::store::rankings::ranking::Ranking;
use crate::store::rankings::walk::Walk;
use crate::store::schema::Part;

/// How a source's periods lie in the merged board's calendar.
#[derive(Clone, Copy)]
pub struct Alignment<'a> {
    pub source: &'a Definition,
    pub merged: &'a Definition,
    /// When the merge began.
    pub at: i64,
}

impl Alignment<'_> {
    pub fn has_one_calendar(&self) -> bool {
        self.source.has_periods_of(self.merged)
    }

    /// What a period's number gains.
    pub fn shift(&self) -> Result<i64> {
        Ok(self.current(self.merged)? - self.current(self.source)?)
    }

    fn current(&self, definition: &Definition) -> Result<i64> {
        definition.calendar.as_ref().map_or(Ok(0), |calendar| calendar.at(self.at).map(|period| period.number))
    }

    /// `None` if it stays behind.
    fn counterpart(&self, period: &str) -> Result<Option<String>> {
        if self.has_one_calendar() {
            return Ok(Some(period.into()));
        }
        let number =
            self.source.calendar.as_ref().map_or(Ok(0), |calendar| calendar.named(period).map(|one| one.number))?;
        let ahead = number - self.current(self.source)?;
        Ok(match &self.merged.calendar {
            _ if ahead < 0 => None,
            Some(calendar) => calendar.numbered(number + self.shift()?).map(|period| period.id),
            None => (ahead == 0).then(|| TOTAL.into()),
        })
    }
}

/// The new id of each period that is carried.
pub type NewIds = BTreeMap<String, String>;

#[derive(Default)]
pub struct JoinedPeriods {
    /// For each source.
    pub new_ids: Vec<NewIds>,
    /// Those that the sources close.
    pub statuses: Vec<(String, Status)>,
    pub refusals: Vec<String>,
}

/// One source's part of a merged period.
struct Share<'a> {
    /// The source's place in the list.
    at: usize,
    source: &'a Source,
    period: String,
    status: Status,
}

/// `is_new` says whether the merge makes the target.
pub async fn join(
    ctx: &Context,
    target: &Board,
    is_new: bool,
    sources: &[(&Source, Alignment<'_>)],
) -> Result<JoinedPeriods> {
    let boards = [target].into_iter().chain(sources.iter().map(|(source, _)| &*source.board));
    let mut listed = try_join_all(boards.map(|board| index::periods(ctx, board, Status::Settled))).await?;
    let (of_target, mut by_period) = (listed.remove(0), BTreeMap::<String, Vec<Share>>::new());
    for (at, (&(source, alignment), mut periods)) in sources.iter().zip(listed).enumerate() {
        if alignment.source.calendar.is_none() {
            periods.entry(TOTAL.into()).or_insert(Status::Open);
        }
        let [own_oldest, oldest] =
            [(alignment.source, &source.board.name), (alignment.merged, &target.name)].map(|(definition, name)| {
                definition
                    .calendar
                    .as_ref()
                    .and_then(|calendar| calendar.oldest_kept(ctx.expiry_time_ms(name).div_euclid(1000)))
                    .unwrap_or_default()
            });
        for (period, status) in periods.into_iter().filter(|(period, _)| !is_snapshot(period) && *period >= own_oldest)
        {
            if let Some(new_id) = alignment.counterpart(&period)?.filter(|new_id| *new_id >= oldest) {
                by_period.entry(new_id).or_default().push(Share { at, source, period, status });
            }
        }
    }
    let mut joined = JoinedPeriods { new_ids: vec![BTreeMap::new(); sources.len()], ..JoinedPeriods::default() };
    for (period, shares) in by_period {
        for share in &shares {
            joined.new_ids[share.at].insert(share.period.clone(), period.clone());
        }
        let status = of_target.get(&period).copied().unwrap_or(Status::Open);
        if status == Status::Closed || shares.iter().any(|share| share.status != status) {
            joined.reconcile(ctx, (target, is_new), (period, status), shares).await?;
        }
    }
    Ok(joined)
}

impl JoinedPeriods {
    /// Nobody may be paid twice, and nobody who is owed may land in a period that is paid.
    async fn reconcile(
        &mut self,
        ctx: &Context,
        (target, is_new): (&Board, bool),
        (period, status): (String, Status),
        shares: Vec<Share<'_>>,
    ) -> Result<()> {
        let is_resumed = shares.iter().any(|share| share.source.is_resumed());
        let least_status = shares.iter().map(|share| share.status).min().unwrap_or(status);
        let holding =
            try_join_all(shares.iter().map(|share| has_entries(ctx, &share.source.board, &share.period))).await?;
        let shares = shares.into_iter().zip(holding).filter_map(|(share, holds)| holds.then_some(share));
        let (paid, unpaid): (Vec<Share>, Vec<Share>) = shares.partition(|share| share.status == Status::Settled);

        let (mut has_begun_paying, mut may_become_paid) = (status == Status::Settled, unpaid.is_empty());
        if target.is_stored() && !has_begun_paying {
            let own = Ranking::named(ctx, target, &RankingId { period: period.clone(), scope: Scope::new() })?;
            let has_ended =
                is_new || status == Status::Closed || own.bounds().ends_at.is_some_and(|time| time <= ctx.now_s());
            has_begun_paying = status == Status::Closed && has_payout_records(ctx, &own).await?;
            may_become_paid &= has_ended && !paid.is_empty() && !has_entries(ctx, target, &period).await?;
        }
        for share in &unpaid {
            if has_begun_paying || status == Status::Closed && share.status == Status::Open && !is_resumed {
                let source = quote(&share.source.board.name);
                self.refusals.push(format!("period {period} is closed in the target, and is not paid in {source}"));
            }
        }
        if status == Status::Settled || paid.is_empty() {
            // Nothing that is paid joins an unpaid period. A new target takes the status that all its sources have reached.
            self.statuses.extend((is_new && least_status > status).then_some((period, least_status)));
        } else if may_become_paid {
            self.statuses.push((period, Status::Settled));
        } else if is_resumed {
            // It was paid after the first run had stopped, and the target can pay only once the merge is finished.
            paid.iter().for_each(|share| drop(self.new_ids[share.at].remove(&share.period)));
        } else {
            let source = quote(&paid[0].source.board.name);
            self.refusals.push(format!(
                "period {period} is paid in {source}, and not on all the other boards; settle those first, or skip this one"
            ));
        }
        Ok(())
    }
}

async fn has_entries(ctx: &Context, board: &Board, period: &str) -> Result<bool> {
    let mut walk = Walk::period(board, period);
    while let Some(holding) = walk.next_holding(ctx, &Part::entries_by_id(board.kind)).await? {
        if !holding.is_empty() {
            return Ok(true);
        }
    }
    Ok(false)
}
