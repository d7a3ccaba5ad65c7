//! Turns rows into entries with ranks.

use super::window_script::{Row, Window};
use crate::board::definition::Numbering;
use crate::board::field::Values;
use crate::codec::position::Position;
use crate::error::{Error, Result, quote};
use crate::exec::response::{Entries, Entry, Response};
use crate::features::leagues::league_rules::GroupResult;
use crate::spare_buffers;
use crate::store::board::Board;

/// The row as an entry that has no rank yet.
pub fn entry(board: &Board, row: Row) -> Result<Entry> {
    let Position { key, player } = row.position;
    let parse = |text: Vec<u8>| {
        let parsed = serde_json::from_slice(&text);
        spare_buffers::give_back(text);
        parsed.map_err(|_| Error::damaged(format!("the data of player {} is not JSON", quote(&player))))
    };
    let profile = row.profile.map(parse).transpose()?;
    let mut extra = profile.map_or_else(Vec::new, |profile| vec![("profile", Response::Json(profile))]);
    let (source, _) = board.codec.split_source(&key);
    if let Some(joined) = &board.joined {
        extra.push((joined.sources.kind.word(), Response::text(&joined.sources.list[source].label[..])));
    }
    let data = row.data.map(parse).transpose()?;
    let values =
        if !board.definition.format.has_scores() { Values::new() } else { board.codec.decode(&key, &player)? };
    let reached_at = board.codec.reached_at(&key);
    spare_buffers::give_back(key);
    Ok(Entry { values, player, rank: 0, source: source as u16, reached_at, data, extra })
}

pub fn listing(board: &Board, entries: Vec<Entry>) -> Response {
    Response::Entries(Entries::new(board.definition.shown_fields(), entries))
}

/// Gives ranks to entries that come best first.
pub struct Numberer {
    numbering: Numbering,
    /// The place and the rank of the last entry; before the first, the rank that it is to get.
    pub place: u64,
    pub rank: u64,
    pub last: Option<Values>,
}

impl Numberer {
    pub fn new(board: &Board, first: u64, above: u64) -> Numberer {
        Numberer { numbering: board.definition.numbering, place: first, rank: above + 1, last: None }
    }

    pub fn next(&mut self, values: &Values) -> u64 {
        self.place += 1;
        self.rank = match (self.numbering, &self.last) {
            (Numbering::Ordinal, _) => self.place,
            (Numbering::Competition, Some(last)) if last != values => self.place,
            (Numbering::Dense, Some(last)) if last != values => self.rank + 1,
            _ => self.rank,
        };
        if self.numbering != Numbering::Ordinal {
            self.last = Some(values.clone());
        }
        self.rank
    }
}

/// The window's rows as entries with their ranks.
pub fn entries(board: &Board, window: Window) -> Result<Vec<Entry>> {
    let mut numberer = Numberer::new(board, window.first, window.above);
    let mut entries = Vec::with_capacity(window.rows.len());
    for row in window.rows {
        let mut entry = entry(board, row)?;
        entry.rank = numberer.next(&entry.values);
        entries.push(entry);
    }
    for (entry, GroupResult(rank, _)) in entries.iter_mut().zip(window.results) {
        entry.rank = rank;
    }
    Ok(entries)
}
