//! Writes the items of a scan as a backup file.

use std::io::{self, BufWriter, Write};
use std::path::PathBuf;
use std::sync::Arc;

use tempfile::NamedTempFile;

use super::entry_line::EntryLine;
use super::format::{BackupLine, RankingName};
use super::member_lines::to_line;
use super::text::Text;
use crate::admin::copy::item::Item;
use crate::admin::files::{self, create_unfinished, io_failed};
use crate::board::selector::RankingId;
use crate::error::Result;
use crate::store::board::Board;

pub struct BackupWriter {
    board: Arc<Board>,
    path: PathBuf,
    out: BufWriter<NamedTempFile>,
    ranking: Option<RankingId>,
    entries: u64,
}

impl BackupWriter {
    pub fn create(board: Arc<Board>, path: PathBuf, header: BackupLine) -> Result<BackupWriter> {
        let (path, file) = create_unfinished(&path).map_err(|cause| io_failed(&path, "write", cause))?;
        let mut writer = BackupWriter { board, path, out: BufWriter::new(file), ranking: None, entries: 0 };
        writer.line(header).map(|()| writer)
    }

    pub fn folder(&self) -> PathBuf {
        files::folder_of(self.out.get_ref())
    }

    pub fn item(&mut self, item: Item) -> Result<()> {
        self.entries += item.entries() as u64;
        match item {
            Item::Bans(players) => {
                players.into_iter().try_for_each(|player| self.line(BackupLine::Ban(Text::new(player))))
            }
            Item::Periods(periods) => {
                periods.into_iter().try_for_each(|(id, status)| self.line(BackupLine::Period { id, status }))
            }
            Item::Snapshots(list) => {
                let paid = list.paid_ids.into_iter().chain(list.last_paid_scheduled_id).map(BackupLine::Paid);
                let whole = list.whole.into_iter().map(BackupLine::Snapshot);
                let booked = list.unfinished.into_iter().map(BackupLine::Booked);
                paid.chain(whole).chain(booked).try_for_each(|line| self.line(line))
            }
            Item::JournalFrom(time_ms) => self.line(BackupLine::JournalFrom(time_ms as u64)),
            Item::Members(pages) => pages.into_iter().try_for_each(|(address, pairs)| {
                pairs.into_iter().try_for_each(|pair| self.line(to_line(&self.board, &address, pair)?))
            }),
            Item::Entries(pages) => pages.into_iter().try_for_each(|(id, page)| {
                if !page.is_empty() && self.ranking.replace(id.clone()).as_ref() != Some(&id) {
                    self.line(BackupLine::Ranking(RankingName::new(id)))?;
                }
                page.into_iter()
                    .try_for_each(|one| self.line(BackupLine::Entry(EntryLine::new(&self.board.definition, one)?)))
            }),
        }
    }

    /// Returns how many entries were written.
    pub fn finish(mut self) -> Result<u64> {
        self.line(BackupLine::End { entries: self.entries })?;
        files::finish(self.out, &self.path)
            .map(|()| self.entries)
            .map_err(|cause| io_failed(&self.path, "write", cause))
    }

    fn line(&mut self, line: BackupLine) -> Result<()> {
        let written = serde_json::to_writer(&mut self.out, &line).map_err(io::Error::from);
        written.and_then(|()| self.out.write_all(b"\n")).map_err(|cause| io_failed(&self.path, "write", cause))
    }
}
