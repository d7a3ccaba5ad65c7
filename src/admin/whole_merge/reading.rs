//! Reads a target and its sources together: once to check them, and again to copy them.

use std::collections::BTreeSet;
use std::sync::Arc;

use futures_util::future::try_join_all;

use super::fold::Folder;
use super::pairing::{self, Pairing, SharedUse, Source};
use super::party::Party;
use super::periods::{self, Alignment, NewIds};
use super::run::{Counts, EarlierRun, Run};
use super::scanning::Scanner;
use super::spool::Spool;
use crate::admin::copy::redis_time::redis_time_us;
use crate::admin::copy::sources::Holdings;
use crate::admin::files::Aside;
use crate::board::definition::Definition;
use crate::error::{Result, quote};
use crate::features::leagues::merging::{self, GroupCounts, Renumbering};
use crate::features::profiles::handover_preview::HandoverPreview;
use crate::features::snapshots::stored_list::{Payout, Snapshot, SnapshotList};
use crate::features::snapshots::stored_snapshots::read_list;
use crate::store::agreement::merges::Renaming;
use crate::store::board::Board;
use crate::store::rankings::index::Status;
use crate::store::rankings::kept_periods::KeptPeriods;

pub struct Reading {
    /// The target's.
    pub holdings: Holdings,
    pub statuses: Vec<(String, Status)>,
    pub banned: BTreeSet<Vec<u8>>,
    /// `None` if only the ids were checked.
    pub folder: Option<Aside<Folder>>,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Purpose {
    CheckIds,
    CheckAll,
    Merge,
}

/// Notes every reason to refuse the pairing. The counts are those of a preview, if this is one.
pub async fn check(run: &Run<'_>, pairing: &Pairing) -> Result<Counts> {
    let (merged, mut sources) = (pairing.definition(&pairing.target), Vec::new());
    for source in pairing.left() {
        let differences = pairing::differences(&source.board.definition, &merged);
        sources.extend(differences.is_empty().then_some(source));
        differences
            .iter()
            .for_each(|difference| run.refuse(&pairing.label, format!("{} {difference}", quote(&source.board.name))));
    }
    // Even with no source, the target has players whose ids no newcomer may take.
    let folds = !sources.is_empty() && (run.request.previews || run.may_combine());
    let purpose = if folds { Purpose::CheckAll } else { Purpose::CheckIds };
    let mut counts =
        Vec::from_iter(pairing.sources.iter().filter_map(|source| source.taken_in.as_ref()).map(Counts::from));
    if let Some(mut folder) = read(run, pairing, &pairing.target, &sources, purpose, async || Ok(())).await?.folder {
        while folder.with(run.ctx, Folder::next_page).await?.is_some() {}
        counts.extend(finish(run, pairing, folder).await?);
    }
    Ok(counts.into_iter().sum())
}

/// For a folder that has given its last page. It returns each source's counts.
pub async fn finish(run: &Run<'_>, pairing: &Pairing, folder: Aside<Folder>) -> Result<Vec<Counts>> {
    let (mut counts, refusal) = folder.finish(run.ctx, |folder| Ok((folder.counts, folder.refusal))).await?;
    refusal.into_iter().for_each(|reason| run.refuse(&pairing.label, reason));
    Ok(counts.split_off(1))
}

/// The target's unpaid snapshots from after the source was sealed, each as a map from the source's period to it. The source
/// has not changed since, so with its entries they are what they would have been.
fn snapshots_to_fill(snapshots: &SnapshotList, source: &Source, new_ids: &NewIds) -> Vec<NewIds> {
    let is_later = |snapshot: &&Snapshot| source.board.seal.as_ref().is_some_and(|seal| snapshot.taken_at > seal.at);
    let unpaid = snapshots.whole.iter().filter(|snapshot| snapshot.payout == Payout::Due).filter(is_later);
    let map = |snapshot: &Snapshot| {
        let (period, _) = new_ids.iter().find(|(_, new_id)| **new_id == snapshot.period)?;
        Some([(period.clone(), snapshot.moment.stored_period())].into())
    };
    unpaid.filter_map(map).collect()
}

pub async fn read(
    run: &Run<'_>,
    pairing: &Pairing,
    target: &Board,
    sources: &[&Source],
    purpose: Purpose,
    mut between_pages: impl AsyncFnMut() -> Result<()>,
) -> Result<Reading> {
    let (ctx, merged, label) = (run.ctx, &pairing.definition(target), &pairing.label[..]);
    let snapshots =
        if target.is_stored() && merged.snapshots.is_some() { read_list(ctx, target).await? } else { Arc::default() };
    let holdings = Holdings { periods: KeptPeriods::read(ctx, target).await?, snapshots };
    let model = Board::new(&target.name, merged.clone(), target.origin.clone());
    let kept =
        try_join_all(sources.iter().map(|source| KeptPeriods::read_for_copy(ctx, &source.board, &model))).await?;
    // What a source still owes must not expire on the way.
    sources.iter().for_each(|source| ctx.stop_expiry_by(&target.name, ctx.expiry_time_ms(&source.board.name)));

    let align = |source: &&Source| source.board.seal.as_ref().map_or_else(|| ctx.now_s(), |seal| seal.at);
    let aligned: Vec<_> = sources
        .iter()
        .map(|source| (*source, Alignment { source: &source.board.definition, merged, at: align(source) }))
        .collect();
    let joined = periods::join(ctx, target, pairing.is_new, &aligned).await?;
    joined.refusals.iter().for_each(|reason| run.refuse(label, reason.clone()));
    let to_fill: Vec<_> = sources
        .iter()
        .zip(&joined.new_ids)
        .map(|(source, new_ids)| snapshots_to_fill(&holdings.snapshots, source, new_ids))
        .collect();

    let own = Party {
        run,
        label,
        merged,
        board: target,
        side: None,
        number: 0,
        holdings: holdings.clone(),
        new_ids: None,
        groups: None,
        shared_profiles: if pairing.speaks_for_its_realm { SharedUse::All } else { SharedUse::None },
        fills_a_snapshot: false,
    };
    let parties = list_parties(own, &aligned, kept, &joined.new_ids, &to_fill).await?;

    let mut spool = (purpose != Purpose::CheckIds)
        .then(|| Aside::new(Spool::new(merged.format.seats_players() && run.may_combine())));
    let (mut banned, now_ms) = (BTreeSet::new(), redis_time_us(ctx, target).await? / 1000);
    for party in &parties {
        let shared = party.outranking_profiles(&target.name).filter(|_| spool.is_some());
        let mut scanner = Scanner {
            party,
            boards: sources.len() + 1,
            spool: &mut spool,
            banned: &mut banned,
            banned_from_outside: BTreeSet::new(),
            renaming: (purpose != Purpose::Merge && party.side.is_some() && !party.fills_a_snapshot)
                .then(Renaming::default),
            handover: HandoverPreview::of(ctx, party.board, shared).await?,
            now_ms,
            between_pages: &mut between_pages,
        };
        Box::pin(scanner.scan()).await?;
        run.renamings.borrow_mut().extend(scanner.renaming.map(|renaming| (party.board.name.clone(), renaming)));
    }
    let folder = match spool {
        Some(spool) => Some(begin_folding(run, merged, sources, spool).await?),
        None => None,
    };
    Ok(Reading { holdings, statuses: joined.statuses, banned, folder })
}

/// The target, if it is stored, and then the sources. The lists go by source.
async fn list_parties<'a>(
    target: Party<'a>,
    sources: &[(&'a Source, Alignment<'a>)],
    kept: Vec<KeptPeriods>,
    new_ids: &'a [NewIds],
    to_fill: &'a [Vec<NewIds>],
) -> Result<Vec<Party<'a>>> {
    let (ctx, merged) = (target.run.ctx, target.merged);
    let (mut parties, mut groups_so_far) = (Vec::new(), GroupCounts::new());
    if target.board.is_stored() {
        groups_so_far = merging::count_groups(ctx, target.board).await?;
        parties.push(target.clone());
    }
    for (at, ((source, alignment), periods)) in sources.iter().zip(kept).enumerate() {
        let (new_ids, shift, earlier) = (&new_ids[at], alignment.shift()?, &groups_so_far);
        let renumbering = |league| Renumbering { league, merged, new_ids, shift, earlier: earlier.clone() };
        let own = Party {
            board: &source.board,
            side: Some(source.number),
            number: at + 1,
            holdings: Holdings { periods, snapshots: Arc::default() },
            new_ids: Some(new_ids),
            groups: merged.format.league().map(renumbering),
            shared_profiles: source.shared_profiles,
            ..target.clone()
        };
        for ((shard, period), count) in merging::count_groups(ctx, &source.board).await? {
            if let Some(new_id) = new_ids.get(&period) {
                *groups_so_far.entry((shard, new_id.clone())).or_default() += count;
            }
        }
        for to_snapshot in &to_fill[at] {
            let (new_ids, shared_profiles) = (Some(to_snapshot), SharedUse::None);
            parties.push(Party { new_ids, shared_profiles, fills_a_snapshot: true, ..own.clone() });
        }
        parties.push(own);
    }
    Ok(parties)
}

async fn begin_folding(
    run: &Run<'_>,
    merged: &Definition,
    sources: &[&Source],
    spool: Aside<Spool>,
) -> Result<Aside<Folder>> {
    let precedes_the_target = |source: &&Source| {
        run.earlier_runs[source.number].get() == EarlierRun::Checked && !run.request.has_same_players
    };
    Ok(Aside::new(Folder {
        groups: spool.finish(run.ctx, Spool::finish).await?,
        definition: merged.clone(),
        precede_the_target: [false].into_iter().chain(sources.iter().map(precedes_the_target)).collect(),
        counts: vec![Counts::default(); sources.len() + 1],
        refusal: None,
    }))
}
