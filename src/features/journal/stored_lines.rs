//! The lines of a partition's journal, which `journal.lua` writes.
//!
//! A line is the player, its number, its time and its cause; then the ranking, the keys before and after, and the request
//! id, each after its length; and at last the old data, if that has changed.

use serde::{Deserialize, Serialize};

use crate::board::selector::RankingId;
use crate::command::Command;
use crate::error::{Error, Result};
use crate::exec::reply;
use crate::settings::Word;
use crate::store::keys::Partition;
use crate::store::prefixed::{put_text, take_text};
use crate::store::schema::Part;

/// The field of the state with the millisecond before which lines may be missing.
pub const COMPLETE_FROM: &[u8] = b"journal_from";
/// A line may hold data, so this many are 2 MiB at the most.
pub const LINES_PER_READ: usize = 128;
/// Where the journal is thinned out, each ranking keeps a line or two of each such window. `journal.lua` has the same number.
const WINDOW_MS: i64 = 300_000;
const NO_DATA: &[u8] = b"-";

/// Each is stored as its letter.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[repr(u8)]
pub enum ChangeCause {
    Write = b'w',
    Removal = b'r',
    Move = b'm',
    SetData = b'd',
    Idle = b'i',
    Trim = b't',
    Correction = b'c',
    Revert = b'v',
}

impl Word for ChangeCause {
    const WORDS: &'static [(&'static str, ChangeCause)] = &[
        ("write", ChangeCause::Write),
        ("removal", ChangeCause::Removal),
        ("move", ChangeCause::Move),
        ("set_data", ChangeCause::SetData),
        ("idle", ChangeCause::Idle),
        ("trim", ChangeCause::Trim),
        ("correction", ChangeCause::Correction),
        ("revert", ChangeCause::Revert),
    ];
}

#[derive(Clone, Debug, PartialEq)]
pub struct JournalLine {
    pub player: Vec<u8>,
    /// It counts up for each player.
    pub number: u64,
    pub at_ms: i64,
    pub cause: ChangeCause,
    pub ranking: RankingId,
    pub before: Option<Vec<u8>>,
    pub after: Option<Vec<u8>>,
    /// With the letter that says whose id it is. Empty for none.
    pub request: Vec<u8>,
    /// If the data has changed. Empty if there was none.
    pub old_data: Option<Vec<u8>>,
}

impl JournalLine {
    pub fn parse(mut bytes: &[u8]) -> Result<JournalLine> {
        JournalLine::take(&mut bytes).ok_or_else(|| Error::damaged("a line of the journal cannot be read"))
    }

    fn take(bytes: &mut &[u8]) -> Option<JournalLine> {
        let take_double = |bytes: &mut &[u8]| Some(f64::from_be_bytes(bytes.split_off(..8)?.try_into().ok()?));
        let take_key = |bytes: &mut &[u8]| {
            let length = usize::from(*bytes.split_off_first()?);
            Some(Some(bytes.split_off(..length)?.to_vec()).filter(|key| !key.is_empty()))
        };
        Some(JournalLine {
            player: take_text(bytes)?.to_vec(),
            number: take_double(bytes)? as u64,
            at_ms: take_double(bytes)? as i64,
            cause: {
                let letter = *bytes.split_off_first()?;
                ChangeCause::WORDS.iter().find(|(_, cause)| *cause as u8 == letter)?.1
            },
            ranking: RankingId::from_bytes(take_text(bytes)?).ok()?,
            before: take_key(bytes)?,
            after: take_key(bytes)?,
            request: take_text(bytes)?.to_vec(),
            old_data: (!bytes.is_empty()).then(|| if *bytes == NO_DATA { Vec::new() } else { bytes.to_vec() }),
        })
    }

    pub fn to_bytes(&self) -> Vec<u8> {
        let mut bytes = numbered(&self.player, self.number);
        bytes.extend((self.at_ms as f64).to_be_bytes());
        bytes.push(self.cause as u8);
        put_text(&mut bytes, &self.ranking.to_bytes());
        for key in [&self.before, &self.after].map(|key| key.as_deref().unwrap_or_default()) {
            bytes.push(key.len() as u8);
            bytes.extend(key);
        }
        put_text(&mut bytes, &self.request);
        if let Some(data) = &self.old_data {
            bytes.extend(if data.is_empty() { NO_DATA } else { data });
        }
        bytes
    }
}

fn numbered(player: &[u8], number: u64) -> Vec<u8> {
    let mut bytes = Vec::new();
    put_text(&mut bytes, player);
    bytes.extend((number as f64).to_be_bytes());
    bytes
}

/// The bound, for a range, just before the player's line with this number.
pub fn bound(player: &[u8], number: u64) -> Vec<u8> {
    [&b"("[..], &numbered(player, number)].concat()
}

/// The newest of the player's lines with these numbers.
pub fn read_newest(partition: &Partition, player: &[u8], numbers: std::ops::Range<u64>, limit: usize) -> Command {
    let command = Command::read(partition.slot, "ZREVRANGEBYLEX").arg(partition.own(Part::JOURNAL));
    command.arg(bound(player, numbers.end)).arg(bound(player, numbers.start)).arg("LIMIT").arg(0).arg(limit)
}

/// Where the window of this millisecond starts.
pub fn window_of(time_ms: i64) -> i64 {
    time_ms - time_ms.rem_euclid(WINDOW_MS)
}

pub fn read_complete_from(partition: &Partition) -> Command {
    Command::read(partition.slot, "HGET").arg(&partition.state).arg(COMPLETE_FROM)
}

/// 0 if no line was ever missing.
pub fn parse_complete_from(stored: redis::Value) -> Result<i64> {
    reply::optional(stored)?.map_or(Ok(0), |digits| reply::parse(&digits))
}
