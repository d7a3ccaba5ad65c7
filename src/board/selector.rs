//! How a call names one ranking of a board.

use std::sync::Arc;

use smallvec::SmallVec;

use super::calendar::{Calendar, Period, TOTAL};
use super::name::Name;
use super::sources::{Source, SourceKind, Sources};
use crate::error::{Error, Result, quote};
use crate::features::snapshots::snapshot_rules::SnapshotChoice;

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum When {
    Current,
    Previous,
    At(i64),
    Id(String),
    Snapshot(SnapshotChoice),
}

impl When {
    pub fn parse(text: &[u8]) -> When {
        match text {
            _ if text.eq_ignore_ascii_case(b"current") => When::Current,
            _ if text.eq_ignore_ascii_case(b"previous") => When::Previous,
            _ => When::Id(String::from_utf8_lossy(text).into_owned()),
        }
    }
}

/// Empty for the ranking that has no scope. It is not a `Vec`, since every row compares it, and glibc's `memcmp`
/// stalls on the dangling pointer of an empty one.
pub type Scope = SmallVec<[u8; 16]>;

/// Which of a period's rankings is meant.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Subject {
    Scope,
    Teams,
    /// This player's group in a league.
    GroupOf(Box<[u8]>),
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Selector {
    pub name: Name,
    pub when: When,
    pub scope: Scope,
    pub subject: Subject,
    /// The instance's clock when the call was made, which picks the period even for a queued call.
    pub called_at_s: i64,
    /// With them, `name` is only the board among whose queued calls this one keeps its place.
    pub sources: Option<Arc<Sources>>,
    /// The source that is the caller's own realm.
    pub home: Option<u16>,
}

impl Selector {
    pub fn current(name: Name, called_at_s: i64) -> Selector {
        Selector {
            name,
            when: When::Current,
            scope: Scope::new(),
            subject: Subject::Scope,
            called_at_s,
            sources: None,
            home: None,
        }
    }

    /// What it picks in one of its sources.
    pub fn of_source(&self, sources: &Sources, source: usize) -> Selector {
        let Source { label, board } = &sources.list[source];
        Selector {
            name: board.clone(),
            when: self.when.clone(),
            scope: if sources.kind == SourceKind::Scope { label[..].into() } else { self.scope.clone() },
            subject: self.subject.clone(),
            called_at_s: self.called_at_s,
            sources: None,
            home: None,
        }
    }

    pub fn board_names(&self) -> Vec<Name> {
        match &self.sources {
            Some(sources) => sources.list.iter().map(|source| source.board.clone()).collect(),
            None => vec![self.name.clone()],
        }
    }

    /// The latest time that the call can be about. `period` is the one that it picks.
    pub fn latest_time(&self, period: Option<&Period>) -> i64 {
        let asked = if let When::At(time) = self.when { time } else { i64::MAX };
        self.called_at_s.min(asked).min(period.map_or(i64::MAX, |period| period.ends_at - 1))
    }

    pub fn is_snapshot(&self) -> bool {
        matches!(self.when, When::Snapshot(_))
    }

    /// `None` on a board that never resets.
    pub fn period(&self, calendar: Option<&Calendar>) -> Result<Option<Period>> {
        let Some(calendar) = calendar else {
            return match &self.when {
                When::Current | When::At(_) => Ok(None),
                When::Id(id) if id.eq_ignore_ascii_case(TOTAL) => Ok(None),
                _ => Err(Error::invalid(format!(
                    "board {} has no periods; use \"current\" or \"total\", or define it with a period",
                    quote(&self.name)
                ))),
            };
        };
        match &self.when {
            When::Current => calendar.at(self.called_at_s),
            When::Previous => calendar.before(&calendar.at(self.called_at_s)?),
            When::At(time) => calendar.at(*time),
            When::Id(id) => calendar.named(id),
            When::Snapshot(_) => Err(Error::internal("a snapshot was taken for a period")),
        }
        .map(Some)
    }
}

/// A snapshot is stored as a period whose id starts with this, which sorts after every real one.
pub const SNAPSHOT_MARK: char = '~';

pub fn is_snapshot(period: &str) -> bool {
    period.starts_with(SNAPSHOT_MARK)
}

/// One ranking of a board, as keys and the board's index name it.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct RankingId {
    pub period: String,
    pub scope: Scope,
}

impl RankingId {
    pub fn total() -> RankingId {
        RankingId { period: TOTAL.into(), scope: Scope::new() }
    }

    pub fn is_snapshot(&self) -> bool {
        is_snapshot(&self.period)
    }

    /// This ranking is not in the index, so that the simplest boards do not pay for one.
    pub fn is_total(&self) -> bool {
        self.period == TOTAL && self.scope.is_empty()
    }

    pub fn to_bytes(&self) -> Vec<u8> {
        [self.period.as_bytes(), b":", &self.scope].concat()
    }

    pub fn from_bytes(bytes: &[u8]) -> Result<RankingId> {
        let colon = bytes.iter().position(|&byte| byte == b':');
        let colon = colon.ok_or_else(|| Error::damaged(format!("the index of rankings holds {}", quote(bytes))))?;
        Ok(RankingId {
            period: String::from_utf8_lossy(&bytes[..colon]).into_owned(),
            scope: bytes[colon + 1..].into(),
        })
    }
}
