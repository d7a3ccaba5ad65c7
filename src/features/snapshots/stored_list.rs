//! The snapshots that a board has. The list is JSON in the first partition's state, beside a version that changes with it.

use serde::{Deserialize, Serialize};

use super::snapshot_rules::{SnapshotChoice, SnapshotRules};
use crate::board::selector::{SNAPSHOT_MARK, is_snapshot};
use crate::error::Result;
use crate::exec::reply;
use crate::features::bands::band_rules::Band;

const REMEMBERED_PAID_IDS: usize = 1000;

/// The millisecond that parts the changes before a snapshot from those after it. No two of a board have the same. A
/// scheduled one is a whole second, and no other is. So a booked one is named by a millisecond just after its `cut`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Moment(pub i64);

impl Moment {
    pub fn is_scheduled(self) -> bool {
        self.0 % 1000 == 0
    }

    /// The period under which the snapshot's rankings are stored.
    pub fn stored_period(self) -> String {
        format!("{SNAPSHOT_MARK}{}", self.0)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Payout {
    None,
    Due,
    Paid,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Snapshot {
    pub id: String,
    pub moment: Moment,
    /// Unix seconds.
    pub taken_at: i64,
    /// The period that it is a snapshot of.
    pub period: String,
    pub payout: Payout,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub top: Option<u64>,
    /// In place of the board's.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub bands: Option<Vec<Band>>,
    /// It was asked for ahead of `taken_at`.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_booked: bool,
}

impl Snapshot {
    pub fn request(&self) -> SnapshotRequest {
        SnapshotRequest {
            cut: if self.is_booked { Moment(self.taken_at * 1000) } else { self.moment },
            moment: self.moment,
        }
    }
}

/// How a partition knows of a snapshot that it is to save its entries for.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct SnapshotRequest {
    /// The changes from here on come after the snapshot.
    pub cut: Moment,
    pub moment: Moment,
}

impl SnapshotRequest {
    pub fn is_booked(self) -> bool {
        self.cut != self.moment
    }

    pub fn parse(text: &[u8]) -> Result<SnapshotRequest> {
        let mut numbers = text.split(|&byte| byte == b'+').map(reply::parse::<i64>);
        let cut = numbers.next().transpose()?.unwrap_or_default();
        let moment = cut.saturating_add(numbers.next().transpose()?.unwrap_or_default());
        Ok(SnapshotRequest { cut: Moment(cut), moment: Moment(moment) })
    }

    /// The scripts read only the number that it starts with.
    pub fn to_text(self) -> String {
        let SnapshotRequest { cut: Moment(cut), moment: Moment(moment) } = self;
        if self.is_booked() { format!("{cut}+{}", moment - cut) } else { cut.to_string() }
    }
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct SnapshotList {
    /// `None` until the list is first stored.
    #[serde(skip)]
    pub version: Option<Vec<u8>>,
    /// Oldest first.
    pub whole: Vec<Snapshot>,
    /// Those that `take_snapshot` has begun or booked, earliest first. A scheduled one is not listed before it is whole.
    pub unfinished: Vec<Snapshot>,
    /// Those whose keys are still to be removed.
    pub dropped: Vec<Moment>,
    /// Of the last snapshots that were paid and are gone, so that none of those is taken and paid again. Oldest first.
    pub paid_ids: Vec<String>,
    /// The same for the schedule, of which only the last id could come again.
    pub last_paid_scheduled_id: Option<String>,
}

impl SnapshotList {
    pub fn choose(&self, rules: &SnapshotRules, choice: &SnapshotChoice) -> Option<&Snapshot> {
        match choice {
            SnapshotChoice::Latest => self.latest_first(rules).next(),
            SnapshotChoice::Id(id) => self.named(id).or_else(|| self.named(&rules.scheduled_id(id)?)),
        }
    }

    /// Those that "latest" can mean.
    pub fn latest_first(&self, rules: &SnapshotRules) -> impl Iterator<Item = &Snapshot> + use<'_> {
        let has_schedule = rules.schedule.is_some();
        self.whole.iter().rev().filter(move |snapshot| !has_schedule || snapshot.moment.is_scheduled())
    }

    pub fn named(&self, id: &str) -> Option<&Snapshot> {
        self.whole.iter().find(|snapshot| snapshot.id == id)
    }

    pub fn at(&self, moment: Moment) -> Option<&Snapshot> {
        let place = self.whole.binary_search_by_key(&moment, |snapshot| snapshot.moment).ok()?;
        Some(&self.whole[place])
    }

    pub fn stored_as(&self, period: &str) -> Option<&Snapshot> {
        self.at(Moment(period.strip_prefix(SNAPSHOT_MARK)?.parse().ok()?))
    }

    /// Whether it is a real period or a whole snapshot.
    pub fn admits(&self, period: &str) -> bool {
        !is_snapshot(period) || self.stored_as(period).is_some()
    }

    /// Whether a snapshot has this id, even one that is not whole, or that was paid and is gone.
    pub fn has_id(&self, id: &str) -> bool {
        self.listed(id).is_some() || self.was_paid(id)
    }

    pub fn was_paid(&self, id: &str) -> bool {
        self.paid_ids.iter().chain(&self.last_paid_scheduled_id).any(|paid| paid == id)
    }

    /// What a copy of the board takes along.
    pub fn for_copy(&self) -> Option<SnapshotList> {
        let unfinished = self.booked().cloned().collect();
        let copy = SnapshotList { version: None, unfinished, dropped: Vec::new(), ..self.clone() };
        let has_paid = !copy.paid_ids.is_empty() || copy.last_paid_scheduled_id.is_some();
        (has_paid || copy.moments().next().is_some()).then_some(copy)
    }

    /// Those that were booked, and are not whole yet.
    pub fn booked(&self) -> impl Iterator<Item = &Snapshot> {
        self.unfinished.iter().filter(|snapshot| snapshot.is_booked)
    }

    pub fn listed(&self, id: &str) -> Option<&Snapshot> {
        self.whole.iter().chain(&self.unfinished).find(|snapshot| snapshot.id == id)
    }

    pub fn add_unfinished(&mut self, snapshot: Snapshot) {
        self.unfinished.insert(self.unfinished.partition_point(|other| other.moment < snapshot.moment), snapshot);
    }

    pub fn remember_paid(&mut self, id: String) {
        self.paid_ids.push(id);
        self.paid_ids.drain(..self.paid_ids.len().saturating_sub(REMEMBERED_PAID_IDS));
    }

    /// Of every snapshot, in any state.
    pub fn moments(&self) -> impl Iterator<Item = Moment> {
        self.whole.iter().chain(&self.unfinished).map(|snapshot| snapshot.moment).chain(self.dropped.iter().copied())
    }

    pub fn add_whole(&mut self, snapshot: Snapshot) {
        self.unfinished.retain(|other| other.moment != snapshot.moment);
        self.whole.insert(self.whole.partition_point(|other| other.moment < snapshot.moment), snapshot);
    }

    pub fn drop_at(&mut self, moment: Moment) {
        match self.at(moment).filter(|snapshot| snapshot.payout == Payout::Paid).map(|paid| paid.id.clone()) {
            Some(id) if moment.is_scheduled() => self.last_paid_scheduled_id = Some(id),
            Some(id) => self.remember_paid(id),
            None => {}
        }
        self.whole.retain(|snapshot| snapshot.moment != moment);
        self.unfinished.retain(|snapshot| snapshot.moment != moment);
        self.dropped.push(moment);
    }
}
