//! A line of the journal in a backup file.

use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;

use super::entry_line::EntryLine;
use super::text::Text;
use crate::admin::copy::changes::CopiedLine;
use crate::admin::data_limits::checked_json;
use crate::board::calendar::LATEST_TIME_S;
use crate::board::definition::Definition;
use crate::board::selector::RankingId;
use crate::error::{Error, Result};
use crate::features::journal::stored_lines::{ChangeCause, JournalLine};
use crate::limits::{EXACT, ID_BYTES};

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct ChangeLine {
    number: u64,
    at_ms: i64,
    cause: ChangeCause,
    #[serde(skip_serializing_if = "Option::is_none")]
    before: Option<EntryLine>,
    #[serde(skip_serializing_if = "Option::is_none")]
    after: Option<EntryLine>,
    #[serde(skip_serializing_if = "Option::is_none")]
    request: Option<Text>,
    /// If the data has changed, a list of what there was: one value or none.
    #[serde(skip_serializing_if = "Option::is_none")]
    old_data: Option<Vec<Box<RawValue>>>,
}

impl ChangeLine {
    pub fn new(definition: &Definition, CopiedLine { line, before, after }: CopiedLine) -> Result<ChangeLine> {
        let as_list = |data: Vec<u8>| serde_json::from_slice(&[b"[", &data[..], b"]"].concat());
        let old_data = line.old_data.map(as_list).transpose().map_err(|_| Error::damaged("old data is not JSON"))?;
        let [before, after] = [before, after].map(|entry| entry.map(|one| EntryLine::new(definition, one)).transpose());
        Ok(ChangeLine {
            number: line.number,
            at_ms: line.at_ms,
            cause: line.cause,
            before: before?,
            after: after?,
            request: Some(line.request).filter(|id| !id.is_empty()).map(Text::new),
            old_data,
        })
    }

    pub fn into_change(self, definition: &Definition, ranking: RankingId) -> Result<CopiedLine> {
        if definition.journal_s.is_none() || ranking.is_snapshot() {
            return Err(Error::invalid("this board keeps no journal for this ranking"));
        }
        if !(1..EXACT as u64).contains(&self.number) || !(0..=LATEST_TIME_S * 1000).contains(&self.at_ms) {
            return Err(Error::invalid("a change needs a number from 1, and at_ms in Unix milliseconds"));
        }
        let [before, after] =
            [self.before, self.after].map(|entry| entry.map(|one| one.into_stored(definition)).transpose());
        let (before, after) = (before?, after?);
        let player = before.as_ref().or(after.as_ref()).map(|entry| entry.player.clone());
        let old_data =
            self.old_data.map(|list| list.first().map_or(Ok(Vec::new()), |json| checked_json("old_data", json.get())));
        let line = JournalLine {
            player: player.ok_or_else(|| Error::invalid("a change needs before or after"))?,
            number: self.number,
            at_ms: self.at_ms,
            cause: self.cause,
            ranking,
            before: None,
            after: None,
            request: self.request.map(|id| id.into_bytes("request", 2 * ID_BYTES)).transpose()?.unwrap_or_default(),
            old_data: old_data.transpose()?,
        };
        Ok(CopiedLine { line, before, after })
    }
}
