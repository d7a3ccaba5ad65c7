//! What a root remembers of whole merges. A **mark** names one source board in one merge.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};

use crate::board::name::Name;
use crate::error::{Code, Error, Result, quote};

#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Merges {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub seal: Option<Seal>,
    /// The boards, in hex, whose merge into this one has begun and is not finished.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub awaited: Vec<String>,
    /// It was created to take them.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_new: bool,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub taken_in: Vec<TakenIn>,
}

/// A source that is in the board, with what the merge has reported of its entries.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct TakenIn {
    pub mark: String,
    pub entries: u64,
    pub dropped: u64,
}

/// Checksums of what a source's entries are called, by which a later run can tell that it would give other ids or scopes.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Renaming {
    /// The oldest period that they cover. `None` if there were no entries.
    pub since: Option<String>,
    /// Of all the old names.
    pub before: u32,
    /// Of all that change, with their new names.
    pub changes: u32,
    /// Of a few entries' old names, and of those with the new. These still tell once other entries have expired or been erased.
    pub samples: BTreeSet<(u32, u32)>,
}

/// The board is the source of a merge, and takes no more writes.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Seal {
    /// In hex, since a name may be any bytes.
    into: String,
    pub mark: String,
    /// Unix seconds. It says which period was the current one, however late the merge is finished.
    pub at: i64,
    #[serde(default)]
    pub terms: Terms,
}

/// What the latest run of a merge was asked to do with a source, and has found.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Terms {
    /// In hex.
    pub merge_id: Option<String>,
    /// Its whole realm is merged.
    pub is_of_realm: bool,
    pub renaming: Renaming,
    /// How many entries it had when no id was found to clash. `None` if clashes were allowed, or one has been met since.
    pub checked: Option<u64>,
}

/// What a change of the board does to them.
pub enum MergeStep {
    Seal(Seal),
    TakeIn { sources: Vec<TakenIn>, pays_periods: bool },
}

impl Merges {
    pub fn is_empty(&self) -> bool {
        *self == Merges::default()
    }

    pub fn awaits(&self, source: &Name) -> bool {
        self.awaited.contains(&hex::encode(source))
    }

    pub fn awaited_boards(&self) -> Result<Vec<Name>> {
        self.awaited.iter().map(|name| parse_name(name)).collect()
    }

    pub fn begin_to_await(&mut self, source: &Name) {
        if !self.awaits(source) {
            self.awaited.push(hex::encode(source));
        }
    }

    pub fn cease_to_await(&mut self, source: &Name) {
        self.awaited.retain(|name| *name != hex::encode(source));
    }

    pub fn take_in(&mut self, taken: TakenIn) {
        self.taken_in.push(taken);
        self.is_new = false;
    }

    pub fn find(&self, mark: &str) -> Option<&TakenIn> {
        self.taken_in.iter().find(|taken| taken.mark == mark)
    }
}

impl Seal {
    pub fn new(into: &Name, mark: String, at: i64, terms: Terms) -> Seal {
        Seal { into: hex::encode(into), mark, at, terms }
    }

    pub fn target(&self) -> Result<Name> {
        parse_name(&self.into)
    }

    pub fn refusal(&self, board: &Name) -> Error {
        let (board, target) = (quote(board), quote(hex::decode(&self.into).unwrap_or_default()));
        Code::PeriodClosed.error(format!("board {board} is merged into {target}, and takes no more writes"))
    }
}

fn parse_name(digits: &str) -> Result<Name> {
    let name = hex::decode(digits).ok().and_then(|name| Name::new(&name).ok());
    name.ok_or_else(|| Error::damaged("a root names no board as the other side of a merge"))
}
