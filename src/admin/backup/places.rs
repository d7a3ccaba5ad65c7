//! Checks the periods and rankings that a backup file names.

use super::format::RankingName;
use crate::board::calendar::TOTAL;
use crate::board::definition::Definition;
use crate::board::selector::{RankingId, is_snapshot};
use crate::error::{Error, Result, quote};
use crate::features::snapshots::stored_list::SnapshotList;

pub struct Places<'a> {
    pub definition: &'a Definition,
    /// Those that the file has declared.
    pub snapshots: &'a SnapshotList,
}

impl Places<'_> {
    /// The id as the board spells it.
    pub fn period(&self, id: &str) -> Result<String> {
        match &self.definition.calendar {
            _ if is_snapshot(id) => match self.snapshots.stored_as(id) {
                Some(snapshot) => Ok(snapshot.moment.stored_period()),
                None => Err(Error::invalid(format!("no \"snapshot\" line has the moment of {}", quote(id)))),
            },
            Some(calendar) => calendar.named(id).map(|period| period.id),
            None if id == TOTAL => Ok(id.to_owned()),
            None => Err(Error::invalid(format!("the board has no periods, so none is {}", quote(id)))),
        }
    }

    pub fn ranking(&self, place: RankingName) -> Result<RankingId> {
        let id = place.into_id()?;
        Ok(RankingId { period: self.period(&id.period)?, ..id })
    }
}
