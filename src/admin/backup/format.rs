//! The lines of a backup file. `docs/backups.md` describes them.

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use super::change_line::ChangeLine;
use super::entry_line::EntryLine;
use super::text::Text;
use crate::board::selector::RankingId;
use crate::error::Result;
use crate::features::payouts::stored_grants::Grants;
use crate::features::snapshots::stored_list::Snapshot;
use crate::limits;
use crate::store::agreement::merges::{Seal, TakenIn};
use crate::store::rankings::index::Status;

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "lowercase", deny_unknown_fields)]
pub enum BackupLine {
    Board {
        format: u64,
        name: Text,
        definition: Value,
        entries: u64,
        /// By the clock that idleness goes by. Formats 1 and 2 lack it.
        exported_at_ms: Option<u64>,
        /// If some periods are owed something, a time at which `keep` lets none of those go.
        #[serde(skip_serializing_if = "Option::is_none")]
        kept_as_at_ms: Option<u64>,
        /// The scheduled snapshots after this are still to be taken.
        #[serde(skip_serializing_if = "Option::is_none")]
        snapshots_since_ms: Option<u64>,
        /// As the root has it. Formats 1 and 2 lack it too.
        life: Option<String>,
        #[serde(default, skip_serializing_if = "String::is_empty")]
        origin: String,
        #[serde(default, skip_serializing_if = "std::ops::Not::not")]
        pays_periods: bool,
        #[serde(default)]
        grants: Grants,
        #[serde(default, skip_serializing_if = "Vec::is_empty")]
        taken_in: Vec<TakenIn>,
        #[serde(skip_serializing_if = "Option::is_none")]
        seal: Option<Box<Seal>>,
    },
    Ban(Text),
    Snapshot(Snapshot),
    /// A snapshot that is not taken yet.
    Booked(Snapshot),
    /// The id of a snapshot that was paid and is gone.
    Paid(String),
    #[serde(rename = "left_out")]
    LeftOut {
        ranking: RankingName,
        entries: u32,
    },
    Period {
        id: String,
        status: Status,
    },
    Settled(RankingName),
    /// One member, as it is stored, of a key that has no line of its own.
    Field {
        hash: String,
        shard: usize,
        #[serde(skip_serializing_if = "Option::is_none")]
        period: Option<String>,
        #[serde(skip_serializing_if = "Option::is_none")]
        scope: Option<Text>,
        name: Text,
        value: Text,
    },
    Counter {
        name: Counter,
        ranking: RankingName,
        player_id: Text,
        /// A string if it is beyond 2^53.
        value: Value,
        /// For attempts that come back, the Unix time from which they were counted.
        #[serde(skip_serializing_if = "Option::is_none")]
        since: Option<i64>,
    },
    Profile {
        player_id: Text,
        values: Map<String, Value>,
    },
    Journal {
        ranking: RankingName,
        change: Box<ChangeLine>,
    },
    /// The millisecond before which the journal may lack lines.
    #[serde(rename = "journal_from")]
    JournalFrom(u64),
    /// The entries that follow are this ranking's.
    Ranking(RankingName),
    Entry(EntryLine),
    End {
        entries: u64,
    },
}

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Counter {
    Attempts,
    Version,
    WrittenMs,
    /// How long a hidden entry had been idle.
    IdleMs,
}

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct RankingName {
    pub period: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    scope: Option<Text>,
}

impl RankingName {
    pub fn new(id: RankingId) -> RankingName {
        RankingName {
            period: id.period,
            scope: Some(id.scope.into_vec()).filter(|scope| !scope.is_empty()).map(Text::new),
        }
    }

    pub fn into_id(self) -> Result<RankingId> {
        let scope = self.scope.map(|scope| scope.into_bytes("scope", limits::NAME_BYTES)).transpose()?;
        Ok(RankingId { period: self.period, scope: scope.unwrap_or_default().into() })
    }
}
