//! Which parts of a copy are out of date, going by the change log.

use std::collections::{BTreeMap, BTreeSet};

use super::conversion::Conversion;
use super::item::PartAddress;
use crate::board::selector::RankingId;
use crate::error::{Error, Result, quote};
use crate::exec::reply;
use crate::store::agreement::change_log::Written;
use crate::store::schema::{Erasure, Part, Role, StateRole, state_role};
use crate::store::state::{BAN_PREFIX, CLOSED_PREFIX};

pub type Members = BTreeSet<Vec<u8>>;

#[derive(Default)]
pub struct Stale {
    pub bans: Members,
    pub periods: BTreeSet<String>,
    pub cleared_rankings: BTreeSet<RankingId>,
    /// Each in all its shards.
    pub whole_keys: BTreeSet<(&'static Part, RankingId)>,
    /// The players of each ranking.
    pub entries: BTreeMap<RankingId, Members>,
    pub members: BTreeMap<PartAddress, Members>,
}

impl Stale {
    /// Fails as outdated if the copy has to start again.
    pub fn add(
        &mut self,
        conversion: &Conversion,
        Written { shard, name, period, scope, field }: Written,
    ) -> Result<()> {
        let (part, ranking) = (Part::named(&name).ok_or_else(|| not_in_schema(&name))?, RankingId { period, scope });
        match (part.role, field) {
            // A group was fixed, which rules out this change.
            (_, Some(_)) if part == Part::RESULT && !conversion.keeps_order => return Err(Error::outdated()),
            (Role::Entries | Role::Attachment, Some(player)) => self.add_entry(conversion, ranking, player),
            // All its keys go together.
            (Role::Entries | Role::Attachment, None) if part == Part::RANKS => {
                self.cleared_rankings.insert(ranking);
            }
            (Role::Carried(..), _) if !conversion.keeps(part) => {}
            (Role::Carried(..), Some(member)) if part != Part::TEAM_RESULTS => {
                self.members.entry(PartAddress { part, shard, ranking }).or_default().insert(member);
            }
            // The teams' results count only once the field with no name marks them as whole.
            (Role::Carried(..), Some(scope)) if !scope.is_empty() => {}
            (Role::Carried(..), _) => drop(self.whole_keys.insert((part, ranking))),
            (Role::State, Some(field)) => return self.add_of_state(conversion, &field),
            (Role::Entries | Role::Attachment | Role::State, None) | (Role::Derived | Role::Passing, _) => {}
        }
        Ok(())
    }

    /// The entry is taken out of the copy first, so what goes with it must come again too.
    pub fn add_entry(&mut self, conversion: &Conversion, ranking: RankingId, player: Vec<u8>) {
        let goes_with_it = |part: &&Part| matches!(part.role, Role::Carried(..)) && part.erasure == Erasure::WithEntry;
        for part in Part::of_kind(conversion.old.kind).filter(goes_with_it).filter(|part| conversion.keeps(part)) {
            let address = PartAddress { part, shard: conversion.old.shard_of(&player), ranking: ranking.clone() };
            self.members.entry(address).or_default().insert(player.clone());
        }
        self.entries.entry(ranking).or_default().insert(player);
    }

    fn add_of_state(&mut self, conversion: &Conversion, field: &[u8]) -> Result<()> {
        match state_role(field).ok_or_else(|| not_in_schema(field))? {
            StateRole::Ban => drop(self.bans.insert(field[BAN_PREFIX.len()..].into())),
            StateRole::ClosedPeriod => drop(self.periods.insert(reply::parse(&field[CLOSED_PREFIX.len()..])?)),
            StateRole::SnapshotList if conversion.new.definition.snapshots.is_some() => return Err(Error::outdated()),
            StateRole::SnapshotList | StateRole::CarriedLast | StateRole::NotCarried => {}
        }
        Ok(())
    }

    pub fn count(&self) -> usize {
        self.entries.values().chain(self.members.values()).map(Members::len).sum()
    }

    /// Whether copying it may take time that grows with the board.
    pub fn may_take_long(&self) -> bool {
        !(self.bans.is_empty() && self.cleared_rankings.is_empty() && self.whole_keys.is_empty())
    }
}

fn not_in_schema(name: impl AsRef<[u8]>) -> Error {
    Error::internal(&format!("{} was written, and is not in the table of what is stored", quote(name)))
}
