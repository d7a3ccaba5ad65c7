//! A write as its caller gave it.

use super::write_row::Loser;
use crate::board::field::Operator;
use crate::board::selector::Selector;
use crate::board::values::Named;
use crate::error::Result;
use crate::exec::response::Response;

pub struct Write {
    pub ranking: Selector,
    pub player: Vec<u8>,
    pub change: Change,
}

pub enum Change {
    Update(Update),
    Remove {
        version: Option<i64>,
    },
    /// These two are for ladders. In a swap, the write's player is the winner.
    Join {
        data: Option<Vec<u8>>,
    },
    Swap {
        loser: Loser,
        request_id: Option<Vec<u8>>,
    },
}

#[derive(Default)]
pub struct Update {
    pub values: Named,
    pub operator: Option<Operator>,
    /// JSON.
    pub data: Option<Vec<u8>>,
    /// A letter that says whose id it is, then the id.
    pub request_id: Option<Vec<u8>>,
    pub with_rank: bool,
    /// Among how many leaders to list those whom the write overtakes. It needs `with_rank`.
    pub overtaken: Option<u16>,
    /// In a league, a newcomer is seated only with players of the same.
    pub bracket: Option<Box<[u8]>>,
    pub conditions: Option<Box<Conditions>>,
    /// It comes from another entry, so bounds, `required` and attempts do not bind it.
    pub is_copy: bool,
    /// The time, in microseconds, that places the entry among ties; `None` for now.
    pub stamp: Option<u64>,
}

#[derive(Clone, Default)]
pub struct Conditions {
    pub version: Option<i64>,
    pub expect: Option<Expected>,
    /// In place of the definition's.
    pub max_attempts: Option<u64>,
    /// A row of a merge or an import counts only if the ledger lacks this. It stands in for a request id.
    pub mark: Option<Vec<u8>>,
}

#[derive(Clone)]
pub enum Expected {
    NoEntry,
    Fields(Named),
}

impl Write {
    /// Whether it may change its turn with writes for other players.
    pub fn concerns_one_player(&self) -> bool {
        matches!(self.change, Change::Update(Update { overtaken: None, .. }) | Change::Remove { .. })
    }

    pub fn overtaken(&self) -> Option<u64> {
        if let Change::Update(update) = &self.change { update.overtaken.map(u64::from) } else { None }
    }

    pub fn wants_rank(&self) -> bool {
        matches!(&self.change, Change::Update(update) if update.with_rank)
    }
}

/// Hears of each write by its place in the list. In bulk it hears only of failures, and of the status of a row that
/// did not count.
pub type Deliver<'a> = &'a dyn Fn(usize, Result<Response>);

#[derive(Clone, Copy, PartialEq)]
pub enum Mode {
    /// Each write is answered with the player's fields.
    Detailed,
    /// Only failures matter.
    Bulk,
}
