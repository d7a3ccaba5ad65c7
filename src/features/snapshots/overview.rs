//! How a board's snapshots stand, read in one round trip, and what is to be done next.

use std::collections::BTreeSet;
use std::sync::Arc;

use super::snapshot_rules::{SnapshotChoice, SnapshotRules};
use super::stored_list::{Moment, Payout, Snapshot, SnapshotList};
use super::stored_snapshots::{Owed, parse_first_partition, read_first_partition};
use crate::board::calendar::TOTAL;
use crate::command::Command;
use crate::error::{Error, Result};
use crate::exec::reply;
use crate::features::snapshots::stored_list::SnapshotRequest;
use crate::limits::KEPT_SNAPSHOTS;
use crate::store::board::Board;
use crate::store::context::Context;
use crate::store::rankings::index::{self, list_rankings};
use crate::store::schema::Part;

/// A request that has not made it into the list after this long was left by a process that died.
const ABANDONED_AFTER_MS: u64 = 60_000;

#[derive(Clone, Copy, PartialEq)]
pub enum Urgency<'a> {
    /// A snapshot that another server is copying is left to it.
    Background,
    Waiting,
    /// The same, and the snapshot with this id is kept whatever `keep` says.
    Taking(&'a str),
    /// The entries are about to be cleared or moved, so nothing may stay owed that a partition has begun to save for.
    BeforeChange,
}

pub struct SnapshotShard {
    pub owed: Owed,
    /// By the clock that snapshots go by.
    pub now_ms: i64,
    has_saved_entries: bool,
    has_expired_periods: bool,
}

impl SnapshotShard {
    /// Whether some change may already have come after this moment.
    pub fn has_passed(&self, moment: Moment) -> bool {
        self.now_ms >= moment.0 || self.owed.reached >= Some(moment)
    }
}

pub struct Overview<'a> {
    pub board: &'a Board,
    pub rules: &'a SnapshotRules,
    pub list: Arc<SnapshotList>,
    pub shards: Vec<SnapshotShard>,
}

pub struct Release {
    pub shard: usize,
    pub moment: Moment,
    /// For a scheduled one, how far the schedule is dealt with.
    pub through: Moment,
}

pub enum Task {
    /// These partitions owe snapshots that the first has finished or given up.
    Release(Vec<Release>),
    /// These partitions are still to be told of what is booked.
    Tell(Vec<(usize, Vec<SnapshotRequest>)>),
    RemoveKeys(Moment),
    Drop(Vec<Moment>),
    /// Scheduled moments whose snapshots would not be kept.
    Skip {
        first: Moment,
        through: Moment,
    },
    Build(Snapshot),
    /// The board is closed, and nothing says since when. This moment is to be the last.
    EndAt(Moment),
    /// These partitions have saved entries that nothing needs.
    ForgetSaved(Vec<usize>),
}

impl<'a> Overview<'a> {
    pub async fn read(ctx: &Context, board: &'a Board) -> Result<Overview<'a>> {
        let rules = board.snapshot_rules()?;
        let kept_from = index::oldest_kept(ctx, board).map_or("-".into(), |period| format!("({period}"));
        let mut reads = Vec::new();
        for (shard, partition) in board.partitions.iter().enumerate() {
            let commands = [
                if shard == 0 { read_first_partition(board) } else { Owed::read_command(partition) },
                Command::read(partition.slot, "TIME"),
                Command::read(partition.slot, "EXISTS").arg(partition.own(Part::SAVING)),
                list_rankings(partition, b"-", kept_from.as_bytes(), 1),
            ];
            reads.extend(commands.map(|command| (shard, command)));
        }
        let mut overview = Overview { board, rules, list: Arc::default(), shards: Vec::new() };
        let mut replies = board.read(ctx, reads).await?.into_iter();
        for shard in 0..board.partitions.len() {
            let [state, time, saving, expired] = std::array::from_fn(|_| replies.next().unwrap_or_default());
            let owed;
            if shard == 0 {
                (owed, overview.list) = parse_first_partition(board, state)?;
            } else {
                owed = Owed::parse(reply::tuple(state)?)?;
            }
            overview.shards.push(SnapshotShard {
                owed,
                now_ms: ctx.shard_time_ms(time)?,
                has_saved_entries: reply::count(&saving)? > 0,
                has_expired_periods: !reply::list(expired)?.is_empty(),
            });
        }
        Ok(overview)
    }

    pub fn has_expired_periods(&self) -> bool {
        self.shards.iter().any(|shard| shard.has_expired_periods)
    }

    /// The period that holds this millisecond.
    pub fn period_at(&self, time_ms: i64) -> Result<String> {
        let calendar = self.board.definition.calendar.as_ref();
        calendar.map_or(Ok(TOTAL.into()), |calendar| calendar.at(time_ms.div_euclid(1000)).map(|period| period.id))
    }

    /// The snapshots that are to be paid, and whose moments have passed unbuilt: each one's id, and its period.
    pub fn unbuilt_payouts(&self) -> Result<Vec<(String, String)>> {
        let mut unbuilt = Vec::new();
        for snapshot in self.list.unfinished.iter().filter(|snapshot| snapshot.payout == Payout::Due) {
            if !self.is_waiting(snapshot) {
                unbuilt.push((snapshot.id.clone(), self.to_build(snapshot)?.period));
            }
        }
        let Some(schedule) = self.rules.schedule.as_ref().filter(|_| self.rules.pay) else { return Ok(unbuilt) };
        let SnapshotShard { owed, now_ms, .. } = &self.shards[0];
        let mut owed = owed.clone();
        while let Some(moment) = owed.next_scheduled(self.board).filter(|moment| moment.0 <= *now_ms)
            && unbuilt.len() < KEPT_SNAPSHOTS as usize
        {
            let id = schedule.at(moment.0 / 1000)?.id;
            if !self.list.has_id(&id) {
                unbuilt.push((id, self.period_at(moment.0 - 1)?));
            }
            owed.done = Some(moment);
        }
        Ok(unbuilt)
    }

    /// The first from this millisecond on that names no snapshot, and is no whole second.
    pub fn free_moment(&self, from_ms: i64) -> Moment {
        let requested = self.shards.iter().flat_map(|shard| &shard.owed.requested).map(|request| request.moment);
        let (used, mut moment) = (BTreeSet::from_iter(self.list.moments().chain(requested)), Moment(from_ms));
        while moment.is_scheduled() || used.contains(&moment) {
            moment.0 += 1;
        }
        moment
    }

    /// Whether it is booked for a time that is still to come in every shard.
    pub fn is_waiting(&self, snapshot: &Snapshot) -> bool {
        snapshot.is_booked && !self.shards.iter().any(|shard| shard.has_passed(snapshot.request().cut))
    }

    /// The board's periods and its `top` may have changed since it was booked.
    fn to_build(&self, snapshot: &Snapshot) -> Result<Snapshot> {
        if !snapshot.is_booked {
            return Ok(snapshot.clone());
        }
        Ok(Snapshot { period: self.period_at(snapshot.request().cut.0 - 1)?, top: self.rules.top, ..snapshot.clone() })
    }

    /// By partition, the bookings that it lacks, and can still save its entries for.
    pub fn untold(&self) -> Vec<(usize, Vec<SnapshotRequest>)> {
        let lacking = |shard: &SnapshotShard| -> Vec<SnapshotRequest> {
            let booked = self.list.booked().map(Snapshot::request);
            booked.filter(|request| !shard.owed.requested.contains(request) && !shard.has_passed(request.cut)).collect()
        };
        self.shards.iter().map(lacking).enumerate().filter(|(_, requests)| !requests.is_empty()).collect()
    }

    /// The latest millisecond whose snapshots can be built now.
    fn due_ms(&self, urgency: Urgency) -> i64 {
        let now_ms = self.shards.iter().map(|shard| shard.now_ms).min().unwrap_or_default();
        let reached = self.shards.iter().filter_map(|shard| shard.owed.reached);
        reached.filter(|_| urgency == Urgency::BeforeChange).fold(now_ms, |now, past| now.max(past.0))
    }

    /// Room is made before more is built.
    pub fn next_task(&self, urgency: Urgency) -> Result<Option<Task>> {
        let releases: Vec<Release> = (0..self.shards.len()).filter_map(|shard| self.release(shard, urgency)).collect();
        if !releases.is_empty() {
            return Ok(Some(Task::Release(releases)));
        }
        let untold = self.untold();
        if !untold.is_empty() {
            return Ok(Some(Task::Tell(untold)));
        }
        if let Some(&moment) = self.list.dropped.first() {
            return Ok(Some(Task::RemoveKeys(moment)));
        }
        let surplus = self.surplus(urgency);
        if !surplus.is_empty() {
            return Ok(Some(Task::Drop(surplus)));
        }
        let is_due = |snapshot: &&Snapshot| !snapshot.is_booked || snapshot.request().cut.0 <= self.due_ms(urgency);
        if let Some(snapshot) = self.list.unfinished.iter().find(is_due) {
            return Ok(Some(Task::Build(self.to_build(snapshot)?)));
        }
        if let Some(last) = self.unnoted_last_moment() {
            return Ok(Some(Task::EndAt(last)));
        }
        if let Some(task) = self.scheduled_task(urgency)? {
            return Ok(Some(task));
        }
        let is_untidy = |shard: &SnapshotShard| shard.has_saved_entries && !shard.owed.needs_saved_entries(self.board);
        let untidy: Vec<usize> = (0..self.shards.len()).filter(|&shard| is_untidy(&self.shards[shard])).collect();
        Ok((!untidy.is_empty()).then_some(Task::ForgetSaved(untidy)))
    }

    /// A board that `closes_at` has closed goes by that.
    fn unnoted_last_moment(&self) -> Option<Moment> {
        let SnapshotShard { owed, now_ms, .. } = &self.shards[0];
        let is_unnoted = owed.is_closed && owed.closed_ms.is_none();
        owed.next_scheduled(self.board)
            .filter(|_| is_unnoted && owed.ends_ms(self.board).is_none_or(|ends_ms| ends_ms > *now_ms))
    }

    fn release(&self, shard: usize, urgency: Urgency) -> Option<Release> {
        let SnapshotShard { owed, now_ms, .. } = &self.shards[shard];
        let is_over = |request @ SnapshotRequest { cut, moment }: &SnapshotRequest| {
            // A booking is listed before it is requested, but the list may have been read before both.
            let is_abandoned = if request.is_booked() {
                self.shards[shard].has_passed(*cut)
            } else {
                urgency == Urgency::BeforeChange || now_ms.abs_diff(moment.0) > ABANDONED_AFTER_MS
            };
            let is_unfinished = self.list.unfinished.iter().any(|snapshot| snapshot.moment == *moment);
            self.list.at(*moment).is_some() || self.list.dropped.contains(moment) || is_abandoned && !is_unfinished
        };
        if let Some(SnapshotRequest { moment, .. }) = owed.requested.iter().copied().find(is_over) {
            return Some(Release { shard, moment, through: moment });
        }
        let done = self.shards[0].owed.done?;
        let moment = owed.next_scheduled(self.board).filter(|&moment| moment <= done)?;
        // Never past a whole snapshot, of which this partition may lack its part.
        let mut whole = self.list.whole.iter().map(|snapshot| snapshot.moment);
        let next_whole = whole.find(|&whole| whole.is_scheduled() && whole > moment);
        Some(Release { shard, moment, through: next_whole.map_or(done, |next| done.min(Moment(next.0 - 1))) })
    }

    /// Oldest first.
    fn surplus(&self, urgency: Urgency) -> Vec<Moment> {
        let others = self.list.whole.iter().rev().filter(|snapshot| snapshot.payout != Payout::Due);
        // Snapshots that were taken by hand must not leave "latest" with nothing.
        let latest = self.list.choose(self.rules, &SnapshotChoice::Latest).filter(|_| self.rules.keep > 0);
        let is_spared = |snapshot: &&Snapshot| urgency == Urgency::Taking(&snapshot.id) || Some(*snapshot) == latest;
        let surplus = others.skip(self.rules.keep).filter(|snapshot| !is_spared(snapshot));
        let mut moments: Vec<Moment> = surplus.map(|snapshot| snapshot.moment).collect();
        moments.reverse();
        moments
    }

    fn scheduled_task(&self, urgency: Urgency) -> Result<Option<Task>> {
        let now_ms = self.due_ms(urgency);
        let due = self.shards[0].owed.next_scheduled(self.board).filter(|moment| moment.0 <= now_ms);
        let (Some(moment), Some(schedule)) = (due, &self.rules.schedule) else { return Ok(None) };
        let taken_at = moment.0 / 1000;
        let id = schedule.at(taken_at)?.id;
        // After a change of schedule an id may come again, and must not be paid again.
        if self.list.has_id(&id) {
            return Ok(Some(Task::Skip { first: moment, through: moment }));
        }
        if !self.rules.pay {
            let unwanted = self.latest_not_kept(moment, now_ms)?;
            if unwanted >= moment {
                return Ok(Some(Task::Skip { first: moment, through: unwanted }));
            }
        }
        let payout = if self.rules.pay { Payout::Due } else { Payout::None };
        let period = self.period_at(moment.0 - 1)?;
        let (top, bands, is_booked) = (self.rules.top, None, false);
        Ok(Some(Task::Build(Snapshot { id, moment, taken_at, period, payout, top, bands, is_booked })))
    }

    /// The moment before the `keep` latest, or any before `first` if there are no more than those.
    fn latest_not_kept(&self, first: Moment, now_ms: i64) -> Result<Moment> {
        let at_or_before = |time_ms| {
            let moments = self.rules.moments_around(time_ms);
            moments.map(|(moment, _)| Moment(moment)).ok_or_else(|| Error::internal("the schedule has no such moment"))
        };
        let ends_ms = self.shards[0].owed.ends_ms(self.board);
        let last =
            ends_ms.and_then(|time_ms| self.rules.moments_around(time_ms - 1)).map_or(i64::MAX, |(_, last)| last);
        let mut moment = at_or_before(now_ms.min(last))?;
        for _ in 0..self.rules.keep {
            if moment >= first {
                moment = at_or_before(moment.0 - 1)?;
            }
        }
        Ok(moment)
    }
}
