//! Turns the spool's groups into pages for the merged board.

use std::collections::BTreeMap;

use super::combining::combine;
use super::run::Counts;
use super::spool::{Groups, Record};
use crate::admin::copy::item::{Item, PartAddress};
use crate::admin::copy::stored::Stored;
use crate::board::definition::Definition;
use crate::board::selector::RankingId;
use crate::codec::Codec;
use crate::codec::position::Position;
use crate::error::{Code, Result, quote};
use crate::exec::reply;
use crate::features::events::stored_attempts::UsedAttempts;
use crate::features::idleness::stored_times::IdleTime;
use crate::features::leagues::merging;
use crate::features::profiles::profile_script;
use crate::limits;
use crate::store::jobs::scan::{PAGE, Pair};
use crate::store::rankings::restore_script::{Restored, take_attachment};
use crate::store::schema::{Fold, Merging, Part};

/// A page ends early once it has this much, since a member may be as large as an entry's data.
const PAGE_BYTES: usize = 1 << 20;

pub struct Folder {
    pub groups: Groups,
    pub definition: Definition,
    /// By party, whether its entries are older than the target's. Where no version or time tells, a source's are the newer.
    pub precede_the_target: Vec<bool>,
    /// By party.
    pub counts: Vec<Counts>,
    /// The first thing that did not fit together.
    pub refusal: Option<String>,
}

#[derive(Default)]
pub struct Page {
    members: BTreeMap<PartAddress, Vec<Pair>>,
    entries: BTreeMap<RankingId, Vec<Stored>>,
    /// How many of the sources' entries went into it, or were left out.
    pub handled: usize,
}

impl Page {
    /// An entry's time of its last write must be there before it.
    pub fn into_items(self) -> [Item; 2] {
        [Item::Members(self.members.into_iter().collect()), Item::Entries(self.entries.into_iter().collect())]
    }
}

impl Folder {
    pub fn next_page(&mut self) -> Result<Option<Page>> {
        let (mut page, mut group, mut count, mut bytes) = (Page::default(), Vec::new(), 0, 0);
        let codec = Codec::new(&self.definition);
        while count < PAGE && bytes < PAGE_BYTES && self.groups.next(&mut group)? {
            for record in group
                .iter()
                .filter(|record| record.part == Part::RANKS && record.party > 0 && !record.ranking.is_snapshot())
            {
                let counts = &mut self.counts[record.party];
                *(if record.is_dropped_entry() { &mut counts.dropped } else { &mut counts.entries }) += 1;
                page.handled += 1;
            }
            group.retain(|record| !record.is_dropped_entry());
            count += group.len().max(1);
            let texts =
                group.iter().flat_map(|record| record.attachments.iter().map(|(_, text)| text).chain([&record.value]));
            bytes += texts.map(Vec::len).sum::<usize>();
            let member = group.first().filter(|_| group.len() > 1).map(|record| quote(&record.member));
            match (self.fold(&codec, &mut group, &mut page), member) {
                (Err(error), Some(member)) if error.code == Code::OutOfRange => {
                    self.refusal.get_or_insert(format!("player {member}: {}", error.message));
                }
                (folded, _) => folded?,
            }
        }
        Ok((count > 0).then_some(page))
    }

    fn fold(&self, codec: &Codec, group: &mut Vec<Record>, page: &mut Page) -> Result<()> {
        let mut entries: Vec<Record> = group.extract_if(.., |record| record.part == Part::RANKS).collect();
        // In a league the first entry decides the player's group.
        if let Some(first) = entries.first().filter(|_| self.definition.format.seats_players()) {
            group.sort_by_key(|record| (record.part.number(), record.shard, record.party != first.party));
            group
                .iter_mut()
                .filter(|record| record.part == Part::WRITTEN)
                .for_each(|record| record.ranking = first.ranking.clone());
        }
        for records in group.chunk_by(|a, b| (a.part, a.shard) == (b.part, b.shard)) {
            let Record { part, ranking, shard, member, .. } = &records[0];
            let value =
                records[1..].iter().try_fold(records[0].value.clone(), |value, next| fold_values(next, value))?;
            let address = PartAddress { part, shard: *shard, ranking: ranking.clone() };
            page.members.entry(address).or_default().push((member.clone(), value));
        }
        let Some(first) = entries.first_mut() else { return Ok(()) };
        let (ranking, result) =
            (std::mem::take(&mut first.ranking), take_attachment(&mut first.attachments, Part::RESULT));
        if entries.len() > 1 {
            entries.sort_by_cached_key(|entry| self.age(codec, entry, group));
        }
        let decode = |Record { member, value, attachments, .. }| {
            Stored::of(codec, Restored { position: Position { key: value, player: member }, attachments })
        };
        let combined = entries.into_iter().map(decode).reduce(|older, newer| combine(&self.definition, older?, newer?));
        if let Some(mut entry) = combined.transpose()? {
            entry.attachments.extend(result.map(|result| (Part::RESULT, result)));
            page.entries.entry(ranking).or_default().push(entry);
        }
        Ok(())
    }

    /// It sorts one player's entries from the oldest to the newest.
    fn age(&self, codec: &Codec, entry: &Record, members: &[Record]) -> impl Ord + use<> {
        let beside = |part: &Part| members.iter().find(|record| record.part == part && record.party == entry.party);
        let version = beside(Part::VERSIONS).and_then(|record| reply::version(&record.value).ok());
        let written = beside(Part::WRITTEN).and_then(|record| IdleTime::parse(&record.value).ok()).map(IdleTime::score);
        (version, codec.stamp(&entry.value), written, !self.precede_the_target[entry.party], entry.party)
    }
}

/// `earlier` is what the parties before the record's have.
fn fold_values(record: &Record, earlier: Vec<u8>) -> Result<Vec<u8>> {
    let later = &record.value;
    let fold = match record.part.merging {
        Merging::OfPlayer(fold) => fold,
        Merging::Request => Fold::LatestTime,
        Merging::League => return merging::fold(record.part, &record.member, earlier, later),
        Merging::Address | Merging::OfTeam | Merging::ByRole | Merging::StaysBehind => Fold::First,
    };
    let replaces = match fold {
        Fold::SumOfAttempts => return Ok(UsedAttempts::parse(&earlier)?.plus(UsedAttempts::parse(later)?).to_bytes()),
        Fold::FirstOfEachKey => {
            return profile_script::joined(&earlier, later).ok_or_else(|| {
                Code::OutOfRange.error(format!(
                    "the profiles would together be larger than the limit of {} bytes",
                    limits::DATA_BYTES
                ))
            });
        }
        Fold::LatestTime => reply::parse::<f64>(later)? > reply::parse::<f64>(&earlier)?,
        Fold::LatestVersion => reply::version(later)? > reply::version(&earlier)?,
        Fold::First => false,
    };
    Ok(if replaces { later.clone() } else { earlier })
}
