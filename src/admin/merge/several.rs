//! Looks at all the sources of a merge before the first is taken in.

use super::plan::Merge;
use crate::admin::copy::entry_sorter::SortedEntries;
use crate::admin::copy::gather::{Extent, gather};
use crate::admin::copy::sorter::Sorter;
use crate::admin::files::Aside;
use crate::board::definition::Tiebreak;
use crate::board::selector::{Selector, When};
use crate::codec::STAMPS_WITHOUT_TIME;
use crate::error::{Code, Error, Result, quote};
use crate::features::snapshots::snapshot_rules::SnapshotChoice;
use crate::ranking::read::ties;
use crate::store::agreement::current_ranking::with_ranking;
use crate::store::agreement::from_root::{Intent, not_found};
use crate::store::context::Context;
use crate::store::prefixed::{put_text, take_text};
use crate::store::rankings::ranking::Ranking;

/// One of them, which is taken in as the group shows it.
pub struct Member {
    pub selector: Selector,
    /// The realm or the scope.
    pub label: Vec<u8>,
    /// Its place in the list.
    pub number: u64,
    pub cap: u64,
}

impl Member {
    /// For an entry that has no time of its own: one that puts it among its ties in the target as in the group.
    pub fn stamp(&self, place: u64, target: Tiebreak) -> u64 {
        let in_group = (self.number << 32) + place;
        if target == Tiebreak::Latest { STAMPS_WITHOUT_TIME - in_group } else { in_group }
    }
}

/// Those that exist, and how many entries they have.
pub async fn choose(ctx: &Context, merge: &Merge, to: &Ranking<'_>) -> Result<(Vec<Member>, u64)> {
    let selector = &merge.from;
    with_ranking(ctx, selector, Intent::Read, async |ranking| {
        let sources = selector.sources.as_ref().ok_or_else(|| Error::internal("the merge has one source"))?;
        let (ranking, total) = (ties::kept_whole(ctx, ranking).await?, ranking.shard_sizes(ctx).await?.iter().sum());
        if ranking.board.is_absent() {
            return Err(not_found(&selector.name));
        }
        let snapshot = ranking.sources().iter().find_map(|own| own.board.snapshots.load().stored_as(&own.id.period).cloned());
        let is_too_new = |own: &Ranking| !own.exists() && snapshot.as_ref().is_some_and(|one| own.board.came_after(one.moment));
        let mut chosen = Vec::new();
        for (source, own) in ranking.of_sources.iter().enumerate().filter(|(_, own)| own.board.is_stored() && !is_too_new(own)) {
            // Not `period_closed`, which says that the target is being paid.
            own.check_is_there().map_err(|error| Error { code: Code::BoardConflict, ..error })?;
            check_period(merge, own, &ranking, to).map_err(|error| error.at(sources.describe(source)))?;
            if merge.check(own, to)? {
                let mut own_selector = selector.of_source(sources, source);
                // "latest" may become another.
                if let Some(snapshot) = &snapshot {
                    own_selector.when = When::Snapshot(SnapshotChoice::Id(snapshot.id.clone()));
                }
                let label = sources.list[source].label.clone();
                chosen.push(Member { selector: own_selector, label, number: source as u64, cap: own.cap() });
            }
        }
        check_order(merge, &ranking, to)?;
        if !merge.maps_ids
            && merge.operator.is_none()
            && let Some((player, one, other)) = find_clash(ctx, &ranking).await?
        {
            let [one, other] = [one, other].map(|source| sources.describe(source));
            return Err(Code::BoardConflict.error(format!(
                "player {} is in {one} and in {other}, and would become one entry; tell them apart with map_id, or name \
                 an operator to combine them",
                quote(player)
            )));
        }
        Ok((chosen, total))
    })
    .await
}

/// Where calendars differ, "previous" is for some hours not the same period everywhere, and one would be paid twice.
fn check_period(merge: &Merge, own: &Ranking, group: &Ranking, to: &Ranking) -> Result<()> {
    let others = [Some(group), (merge.to.when == When::Previous).then_some(to)];
    match others.into_iter().flatten().find(|other| merge.from.when == When::Previous && other.id.period != own.id.period) {
        None => Ok(()),
        Some(other) => Err(Code::BoardConflict.error(format!(
            "the previous period is {} here, and {} on board {}; merge when it has ended everywhere, or name the periods",
            own.id.period,
            other.id.period,
            quote(&other.sources().iter().find(|one| one.board.is_stored()).unwrap_or(other).board.name)
        ))),
    }
}

fn check_order(merge: &Merge, group: &Ranking, to: &Ranking) -> Result<()> {
    let [theirs, its] =
        [group, to].map(|one| one.board.definition.fields.iter().map(|field| (&field.name, field.order)));
    if merge.maps_fields || theirs.eq(its) {
        return Ok(());
    }
    let target = quote(&to.board.name);
    Err(Code::BoardConflict
        .error(format!("board {target} would rank the group in another order; give it the sources' fields")))
}

/// An id that two sources have, and those two.
async fn find_clash(ctx: &Context, ranking: &Ranking<'_>) -> Result<Option<(Vec<u8>, usize, usize)>> {
    let mut ids = Aside::new(Sorter::new(std::env::temp_dir(), false));
    for (source, own) in ranking.of_sources.iter().enumerate().filter(|(_, own)| own.board.is_stored()) {
        let mut entries =
            gather(ctx, own.board, Extent::RanksOf(&own.id), &std::env::temp_dir(), async |_| Ok(())).await?;
        let add = move |sorter: &mut Sorter| {
            while let Some(pages) = SortedEntries::next_page(&mut entries)? {
                for entry in pages.iter().flat_map(|(_, page)| page) {
                    let mut key = Vec::new();
                    put_text(&mut key, &entry.position.player);
                    key.extend((source as u16).to_be_bytes());
                    sorter.push(&key, b"")?;
                }
            }
            Ok(())
        };
        ids.with(ctx, add).await?;
    }
    ids.finish(ctx, move |sorter| {
        let (mut sorted, mut last) = (sorter.finish()?, (Vec::new(), 0));
        while let Some((mut key, _)) = sorted.next_record()? {
            let player = take_text(&mut key).unwrap_or_default();
            let source = usize::from(u16::from_be_bytes(key.try_into().unwrap_or_default()));
            if last.0 == player {
                return Ok(Some((last.0, last.1, source)));
            }
            last = (player.to_vec(), source);
        }
        Ok(None)
    })
    .await
}
