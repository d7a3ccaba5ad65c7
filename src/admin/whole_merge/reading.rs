//! Reads a target and its sources together: once to check them, and again to copy them.

use std::collections::BTreeSet;
use std::sync::Arc;

use futures_util::future::try_join_all;

use super::fold::Folder;
use super::pairing::{self, Pairing, SharedUse, Source};
use super::party::Party;
use super::periods::{self, Alignment};
use super::run::{Counts, Run};
use super::scanning::Scanner;
use super::spool::Spool;
use crate::admin::copy::item::tie_stamp;
use crate::admin::copy::sources::Holdings;
use crate::admin::files::Aside;
use crate::error::{Result, quote};
use crate::features::leagues::merging::{self, GroupCounts, Renumbering};
use crate::features::snapshots::stored_snapshots::read_list;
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
    /// The sources are in the target already, so only they are read.
    Recount,
    Merge,
}

/// Notes every reason to refuse the pairing. The counts are right if they will be reported: for a preview, and for what an
/// earlier run has merged.
pub async fn check(run: &Run<'_>, pairing: &Pairing) -> Result<Counts> {
    let merged = pairing.definition(&pairing.target);
    let mut is_refused = false;
    for source in &pairing.sources {
        for difference in pairing::differences(&source.board.definition, &merged) {
            run.refuse(&pairing.label, format!("{} {difference}", quote(&source.board.name)));
            is_refused = true;
        }
    }
    let fits = |source: &&Source| !is_refused || pairing::differences(&source.board.definition, &merged).is_empty();
    let (done, left): (Vec<&Source>, Vec<&Source>) =
        pairing.sources.iter().filter(fits).partition(|source| source.is_taken_in);
    let purpose = if run.request.previews || run.may_combine() { Purpose::Merge } else { Purpose::CheckIds };
    let mut counts = Counts::default();
    for (sources, purpose) in [(&done, Purpose::Recount), (&left, purpose)] {
        // A board of the target alone has players whose ids no newcomer may take.
        if sources.is_empty() && (purpose == Purpose::Recount || !pairing.sources.is_empty() && !is_refused) {
            continue;
        }
        let purpose = if sources.is_empty() { Purpose::CheckIds } else { purpose };
        let reading = read(run, pairing, &pairing.target, sources, purpose, async || Ok(())).await?;
        let Some(mut folder) = reading.folder else { continue };
        while folder.with(run.ctx, Folder::next_page).await?.is_some() {}
        let own = finish(run, pairing, folder).await?;
        counts = Counts { entries: counts.entries + own.entries, dropped: counts.dropped + own.dropped };
    }
    Ok(counts)
}

/// For a folder that has given its last page.
pub async fn finish(run: &Run<'_>, pairing: &Pairing, folder: Aside<Folder>) -> Result<Counts> {
    let (counts, refusal) = folder.finish(run.ctx, |folder| Ok((folder.counts, folder.refusal))).await?;
    refusal.into_iter().for_each(|reason| run.refuse(&pairing.label, reason));
    Ok(counts)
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
    let joined = periods::join(ctx, target, &aligned).await?;
    for reason in joined.refusals.iter().filter(|_| purpose != Purpose::Recount) {
        run.refuse(label, reason.clone());
    }

    let party = |board, side, number, holdings, shared_profiles| Party {
        run,
        label,
        merged,
        board,
        side,
        number,
        holdings,
        new_ids: None,
        groups: None,
        shared_profiles,
    };
    let (mut parties, mut groups_so_far) = (Vec::new(), GroupCounts::new());
    if target.is_stored() && purpose != Purpose::Recount {
        let shared = if pairing.speaks_for_its_realm { SharedUse::All } else { SharedUse::None };
        parties.push(party(target, None, 0, holdings.clone(), shared));
        groups_so_far = merging::count_groups(ctx, target).await?;
    }
    for (at, ((source, alignment), periods)) in aligned.iter().zip(kept).enumerate() {
        let (new_ids, shift) = (&joined.new_ids[at], alignment.shift()?);
        let groups = merged.format.league().map(|league| Renumbering {
            league,
            merged,
            new_ids,
            shift,
            earlier: groups_so_far.clone(),
        });
        for ((shard, period), count) in merging::count_groups(ctx, &source.board).await? {
            if let Some(new_id) = new_ids.get(&period) {
                *groups_so_far.entry((shard, new_id.clone())).or_default() += count;
            }
        }
        let holdings = Holdings { periods, snapshots: Arc::default() };
        let own = party(&source.board, Some(source.number), at + 1, holdings, source.shared_profiles);
        parties.push(Party { new_ids: Some(new_ids), groups, ..own });
    }

    let mut spool = (purpose != Purpose::CheckIds)
        .then(|| Aside::new(Spool::new(merged.format.seats_players() && run.may_combine())));
    let (mut banned, now_ms) = (BTreeSet::new(), tie_stamp(ctx, target).await? / 1000);
    for party in &parties {
        let (spool, banned, parties, between_pages) = (&mut spool, &mut banned, sources.len() + 1, &mut between_pages);
        Box::pin(Scanner { party, parties, spool, banned, now_ms, between_pages }.scan()).await?;
    }
    let mut folder = None;
    if let Some(spool) = spool {
        let (groups, definition) = (spool.finish(ctx, Spool::finish).await?, merged.clone());
        let precede_the_target = [false]
            .into_iter()
            .chain(sources.iter().map(|source| run.are_resumed[source.number] && !run.request.has_same_players))
            .collect();
        folder = Some(Aside::new(Folder {
            groups,
            definition,
            precede_the_target,
            counts: Counts::default(),
            refusal: None,
        }));
    }
    Ok(Reading { holdings, statuses: joined.statuses, banned, folder })
}
