//! What the caller asks of a snapshot, whether it is taken now or booked.

use super::overview::Overview;
use super::stored_list::{Moment, Payout, Snapshot, SnapshotList};
use crate::error::{Error, Result, quote};
use crate::features::bands::band_rules::Band;
use crate::store::board::Board;

pub struct Wanted {
    pub id: String,
    /// Unix seconds, if it is booked.
    pub at: Option<i64>,
    pub pay: bool,
    pub bands: Option<Vec<Band>>,
}

impl Wanted {
    pub(super) fn check_suits(&self, board: &Board) -> Result<()> {
        if board.snapshot_rules()?.scheduled_id(&self.id).is_some() {
            return Err(Error::invalid(format!("the id {} is one of the schedule's; choose another", quote(&self.id))));
        }
        board.definition.check_bands(self.bands.as_deref().unwrap_or_default(), "options")?;
        board.check_is_stored()
    }

    /// Refuses an id that another snapshot has.
    pub(super) fn check_is_a_repeat(&self, list: &SnapshotList) -> Result<()> {
        let booked_at = |snapshot: &Snapshot| snapshot.is_booked.then_some(snapshot.taken_at);
        let difference = match list.listed(&self.id) {
            None if list.was_paid(&self.id) && !self.pay => "with pay = true".into(),
            Some(earlier) if (earlier.payout != Payout::None) != self.pay => format!("with pay = {}", !self.pay),
            Some(earlier) if booked_at(earlier) != self.at => format!("for the time {}", earlier.taken_at),
            Some(earlier) if earlier.bands != self.bands => "with other bands".into(),
            _ => return Ok(()),
        };
        let (state, advice) = if list.booked().any(|snapshot| snapshot.id == self.id) {
            ("booked", "cancel it first, with at = false")
        } else {
            ("taken", "give this one another id")
        };
        Err(Error::invalid(format!("snapshot {} has been {state} already, {difference}; {advice}", quote(&self.id))))
    }

    /// `of_ms` is a millisecond of the period that it is to have.
    pub(super) fn as_snapshot(&self, seen: &Overview, moment: Moment, of_ms: i64) -> Result<Snapshot> {
        Ok(Snapshot {
            id: self.id.clone(),
            moment,
            taken_at: self.at.unwrap_or(of_ms.div_euclid(1000)),
            period: seen.period_at(of_ms)?,
            payout: if self.pay { Payout::Due } else { Payout::None },
            top: seen.rules.top,
            bands: self.bands.clone(),
            is_booked: self.at.is_some(),
        })
    }
}
