//! Writes the items of a scan as a backup file.

use std::collections::BTreeSet;
use std::io::{self, BufRead, BufReader, BufWriter, Write};
use std::os::unix::fs::FileExt;
use std::path::PathBuf;
use std::sync::Arc;

use tempfile::NamedTempFile;

use super::change_line::ChangeLine;
use super::entry_line::EntryLine;
use super::format::{Line, Place};
use super::text::Text;
use crate::admin::copy::count::Count;
use crate::admin::copy::hashes::HashAt;
use crate::admin::copy::item::Item;
use crate::admin::files::{self, create_unfinished, io_failed};
use crate::board::selector::RankingId;
use crate::error::{Error, Result};
use crate::exec::reply;
use crate::limits::EXACT;
use crate::store::board::Board;
use crate::store::job::DONE;
use crate::store::root::FORMAT;

pub struct Writer {
    board: Arc<Board>,
    path: PathBuf,
    out: BufWriter<NamedTempFile>,
    ranking: Option<RankingId>,
    entries: u64,
}

impl Writer {
    /// `entries` is how many to expect.
    pub fn create(board: Arc<Board>, path: PathBuf, entries: u64) -> Result<Writer> {
        let (path, file) = create_unfinished(&path).map_err(|cause| io_failed(&path, "write", cause))?;
        let out = BufWriter::new(file);
        let (name, definition) = (Text::new(board.name.as_ref().to_vec()), board.definition.to_json());
        let mut writer = Writer { board, path, out, ranking: None, entries: 0 };
        writer.line(Line::Board { format: FORMAT, name, definition, entries }).map(|()| writer)
    }

    pub fn item(&mut self, item: Item) -> Result<()> {
        self.entries += item.entries() as u64;
        match item {
            Item::Bans(players) => players.into_iter().try_for_each(|player| self.line(Line::Ban(Text::new(player)))),
            Item::Periods(periods) => {
                periods.into_iter().try_for_each(|(id, status)| self.line(Line::Period { id, status }))
            }
            Item::Settlement(period, fields) => {
                let mut paid = fields.into_iter().filter(|(_, record)| record == DONE);
                let place = |scope: Vec<u8>| Place::new(RankingId { period: period.clone(), scope: scope.into() });
                paid.try_for_each(|(scope, _)| self.line(Line::Settled(place(scope))))
            }
            Item::Snapshots(list) => {
                let paid = list.paid_ids.into_iter().chain(list.last_paid_scheduled_id).map(Line::Paid);
                paid.chain(list.whole.into_iter().map(Line::Snapshot)).try_for_each(|line| self.line(line))
            }
            Item::LeftOut(period, counts) => counts.into_iter().try_for_each(|(scope, count)| {
                let ranking = Place::new(RankingId { period: period.clone(), scope: scope.into() });
                self.line(Line::LeftOut { ranking, entries: reply::parse(&count)? })
            }),
            Item::Fields(HashAt { hash, shard, period }, pairs) => pairs.into_iter().try_for_each(|(name, value)| {
                self.line(Line::Field {
                    hash,
                    shard,
                    period: period.clone(),
                    name: Text::new(name),
                    value: Text::new(value),
                })
            }),
            Item::Counts(counts) => counts.into_iter().try_for_each(|Count { counter, ranking, player, value }| {
                let value = if value.unsigned_abs() > EXACT as u64 { value.to_string().into() } else { value.into() };
                self.line(Line::Counter {
                    name: counter,
                    ranking: Place::new(ranking),
                    player_id: Text::new(player),
                    value,
                })
            }),
            Item::Profiles(profiles) => profiles.into_iter().try_for_each(|(player, text)| {
                let values = serde_json::from_slice(&text).map_err(|_| Error::damaged("a profile is not JSON"))?;
                self.line(Line::Profile { player_id: Text::new(player), values })
            }),
            Item::Changes(changes) => changes.into_iter().try_for_each(|change| {
                let ranking = Place::new(change.line.ranking.clone());
                self.line(Line::Journal { ranking, change: ChangeLine::new(&self.board.definition, change)?.into() })
            }),
            Item::JournalFrom(time_ms) => self.line(Line::JournalFrom(time_ms as u64)),
            Item::Requests(_) => Ok(()),
            Item::Entries(pages) => pages.into_iter().try_for_each(|(id, page)| {
                if !page.is_empty() && self.ranking.replace(id.clone()).as_ref() != Some(&id) {
                    self.line(Line::Ranking(Place::new(id)))?;
                }
                page.into_iter()
                    .try_for_each(|one| self.line(Line::Entry(EntryLine::new(&self.board.definition, one)?)))
            }),
        }
    }

    /// Takes these players' entries out of the file again, and leaves blank lines.
    pub fn remove_entries_of(&mut self, players: &BTreeSet<Vec<u8>>) -> Result<()> {
        self.blank_out(players).map_err(|cause| io_failed(&self.path, "write", cause))
    }

    fn blank_out(&mut self, players: &BTreeSet<Vec<u8>>) -> io::Result<()> {
        self.out.flush()?;
        let (file, mut offset) = (self.out.get_ref(), 0);
        for line in BufReader::new(file.reopen()?).lines() {
            let line = line?;
            if !line.starts_with(' ')
                && let Line::Entry(entry) = serde_json::from_str(&line)?
                && entry.player_id.decode("player_id").is_ok_and(|player| players.contains(&player))
            {
                file.as_file().write_all_at(&vec![b' '; line.len()], offset)?;
                self.entries -= 1;
            }
            offset += line.len() as u64 + 1;
        }
        Ok(())
    }

    /// Returns how many entries were written.
    pub fn finish(mut self) -> Result<u64> {
        self.line(Line::End { entries: self.entries })?;
        files::finish(self.out, &self.path)
            .map(|()| self.entries)
            .map_err(|cause| io_failed(&self.path, "write", cause))
    }

    fn line(&mut self, line: Line) -> Result<()> {
        let written = serde_json::to_writer(&mut self.out, &line).map_err(io::Error::from);
        written.and_then(|()| self.out.write_all(b"\n")).map_err(|cause| io_failed(&self.path, "write", cause))
    }
}
