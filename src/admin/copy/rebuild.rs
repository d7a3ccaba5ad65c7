//! Copies a board into its next generation: all of it once, and then what was written meanwhile.

use std::sync::Arc;

use super::conversion::Conversion;
use super::copier::Copier;
use super::item::Item;
use super::progress::Progress;
use super::redis_time::tie_stamp;
use super::{changes, entries, members, sources, stored};
use crate::admin::copy::sources::Holdings;
use crate::board::alteration::Alteration;
use crate::board::definition::Definition;
use crate::command::Command;
use crate::error::{Code, Error, Result, quote};
use crate::exec::reply;
use crate::features::snapshots::stored_list::{Moment, Payout, SnapshotList};
use crate::features::snapshots::stored_snapshots::{NEVER_AGAIN_MS, Owed, read_list, read_owed};
use crate::store::agreement::transition::Transition;
use crate::store::board::Board;
use crate::store::context::Context;
use crate::store::rankings::bans;
use crate::store::rankings::kept_periods::KeptPeriods;
use crate::store::schema::{Part, Turn};

/// Copies nothing if there is no new generation.
pub async fn copy_board(
    ctx: &Context,
    transition: &mut Transition<'_>,
    old: &Board,
    new: Option<&Board>,
    alteration: &Alteration,
    progress: &mut Progress,
) -> Result<()> {
    carry_schedule(ctx, transition, old).await?;
    let Some(new) = new else { return Ok(()) };
    let periods = KeptPeriods::read_for_copy(ctx, old, new).await?;
    let conversion = Conversion::new(old, new, alteration, tie_stamp(ctx, new).await?);
    let mut snapshots = if new.definition.snapshots.is_some() { read_list(ctx, old).await? } else { Arc::default() };
    if !conversion.keeps_periods() {
        snapshots = Arc::new(SnapshotList { unfinished: snapshots.unfinished.clone(), ..SnapshotList::default() });
    }
    if !conversion.keeps_order || !conversion.keeps_totals_of_teams {
        refuse_if_unpaid(&snapshots)?;
    }
    if !conversion.keeps_order && old.definition.format.seats_players() && conversion.keeps_periods() {
        refuse_if_results_are_fixed(ctx, old, periods).await?;
    }
    let holdings = Holdings { periods, snapshots };
    if progress.reports {
        let entries = entries::count(ctx, old, &holdings, async || transition.keep_alive(ctx).await).await?;
        let requests = old.read_each(ctx, |p| Command::read(p.slot, "ZCARD").arg(p.own(Part::REQUESTS))).await?;
        progress.total = entries + reply::sum(&requests)?;
    }
    let mut copier = Copier { ctx, transition, conversion, holdings };
    copy_everything(&mut copier, progress).await?;
    if copier.transition.logs_writes() {
        copier.catch_up_and_hold().await?;
        carry_schedule(ctx, copier.transition, old).await?;
    }
    if new.definition.journal_s.is_some() {
        let start_ms = journal_start_ms(ctx, &copier.conversion).await?;
        copier.put(Item::JournalFrom(start_ms)).await?;
    }
    Ok(())
}

async fn copy_everything(copier: &mut Copier<'_, '_>, progress: &mut Progress) -> Result<()> {
    let (ctx, old, holdings) = (copier.ctx, copier.conversion.old, copier.holdings.clone());
    let [before, after] = [Turn::BeforeEntries, Turn::AfterEntries].map(|turn| {
        members::parts(old, turn).into_iter().filter(|part| copier.conversion.keeps(part)).collect::<Vec<_>>()
    });
    let mut sink = async |mut item: Item| {
        let done = item.entries() + item.pages_of(Part::REQUESTS).map(|(_, page)| page.len()).sum::<usize>();
        copier.put(item).await?;
        progress.advance(ctx, done).await
    };
    // Bans go first, since they decide which of the entries after them are hidden.
    bans::each_page(ctx, old, async |players| sink(Item::Bans(players)).await).await?;
    members::scan_periods(ctx, old, &holdings.snapshots, &mut sink).await?;
    members::scan_parts(ctx, old, &before, &holdings, &mut sink).await?;
    for part in Part::entries_by_id(old.kind) {
        let scan_page = async |addresses| {
            entries::scan(ctx, old, addresses, async |pages| {
                sink(Item::Entries(stored::decode(&old.codec, pages)?)).await
            })
            .await
        };
        sources::each_page_of_addresses(ctx, old, part, &holdings, scan_page).await?;
    }
    members::scan_parts(ctx, old, &after, &holdings, &mut sink).await
}

/// The millisecond from which the new journal lacks no line.
async fn journal_start_ms(ctx: &Context, conversion: &Conversion<'_>) -> Result<i64> {
    if conversion.keeps(Part::JOURNAL) {
        Ok(changes::complete_from_ms(ctx, conversion.old).await?.max(conversion.journal_from_ms))
    } else {
        ctx.shard_time_ms(ctx.one(Command::read(conversion.new.partitions[0].slot, "TIME")).await?)
    }
}

fn refuse_if_unpaid(snapshots: &SnapshotList) -> Result<()> {
    let Some(unpaid) = snapshots.whole.iter().find(|snapshot| snapshot.payout == Payout::Due) else { return Ok(()) };
    let id = quote(&unpaid.id);
    Err(Code::BoardBusy
        .error(format!("snapshot {id} is not paid, and this change would reorder it; let settle pay it first")))
}

async fn refuse_if_results_are_fixed(ctx: &Context, league: &Board, kept: KeptPeriods) -> Result<()> {
    let mut walk = kept.walk(ctx, league).without_snapshots();
    while let Some(page) = walk.next_holding(ctx, &[Part::RESULT]).await? {
        if let Some((_, group)) = page.first() {
            let message =
                format!("this change would reorder the groups of period {}, whose ranks are fixed", group.period);
            return Err(Code::Unsupported.error(message));
        }
    }
    Ok(())
}

/// Saved entries are not carried over, so the change starts again if a snapshot has become owed since it began.
pub async fn carry_schedule(ctx: &Context, transition: &mut Transition<'_>, old: &Board) -> Result<()> {
    if old.definition.snapshots.is_none() {
        return Ok(());
    }
    let owed = read_owed(ctx, old).await?;
    if owed.iter().any(|owed| owed.needs_saved_entries(old)) {
        return Err(Error::outdated());
    }
    let Some(new) = transition.new_definition() else { return Ok(()) };
    transition.snapshots_since_ms = match owed[0].carried_since_ms(old) {
        Some(since_ms) if since_ms == NEVER_AGAIN_MS || new.schedule() == old.definition.schedule() => Some(since_ms),
        _ => {
            let now_ms = old.upkeep_time_ms(ctx).await?;
            moved_into_the_past(old, &owed[0], new, now_ms).map(|moment| moment.0 - 1)
        }
    };
    Ok(())
}

/// The new moment of the payout that was to come next, if that has passed. Its snapshot is then of the change.
fn moved_into_the_past(old: &Board, owed: &Owed, new: &Definition, now_ms: i64) -> Option<Moment> {
    let [was, is] =
        [&old.definition, new].map(|one| one.snapshots.as_ref().filter(|rules| rules.pay)?.schedule.as_ref());
    let (next, last) = (was?.at(owed.next_scheduled(old)?.0 / 1000).ok()?, is?.at(now_ms / 1000).ok()?);
    Some(Moment(last.starts_at * 1000)).filter(|moment| last.id == next.id && Some(*moment) > owed.done)
}
