//! Entries as the records of a sorter: by id, so that each is there once, and then if need be by rank.

use std::path::Path;

use super::sorter::{Sorted, Sorter};
use super::stored::Pages;
use crate::board::definition::Layout;
use crate::board::selector::RankingId;
use crate::codec::Codec;
use crate::codec::position::Position;
use crate::error::{Error, Result};
use crate::exec::reply;
use crate::store::jobs::scan::PAGE;
use crate::store::prefixed::{put_text, take_text};
use crate::store::rankings::restore_script::{Attachments, Restored};
use crate::store::schema::Part;

/// A record's key is the ranking, what orders it there, and the player's id. Its value is the sort key, and the
/// attachments. All texts but the id come after their lengths. An empty value stands for no entry.
pub struct EntrySorter {
    sorter: Sorter,
    key: Vec<u8>,
    value: Vec<u8>,
}

impl EntrySorter {
    pub fn new(folder: &Path) -> EntrySorter {
        EntrySorter::in_direction(folder, false)
    }

    /// For `add_by_key`.
    pub fn best_first(folder: &Path, codec: &Codec) -> EntrySorter {
        EntrySorter::in_direction(folder, codec.descending)
    }

    /// Takes wide entries of one ranking.
    pub fn add_by_key(&mut self, entries: &[Restored]) -> Result<()> {
        let ranking = RankingId::default().to_bytes();
        entries.iter().try_for_each(|entry| self.add_one(&ranking, &entry.position.key, entry))
    }

    fn in_direction(folder: &Path, is_descending: bool) -> EntrySorter {
        EntrySorter { sorter: Sorter::new(folder.into(), is_descending), key: Vec::new(), value: Vec::new() }
    }

    pub fn add(&mut self, pages: &Pages) -> Result<()> {
        for (id, page) in pages {
            let ranking = id.to_bytes();
            page.iter().try_for_each(|entry| self.add_one(&ranking, b"", entry))?;
        }
        Ok(())
    }

    /// An entry that has nothing but its id.
    pub fn add_player(&mut self, player: Vec<u8>) -> Result<()> {
        let entry = Restored { position: Position { key: Vec::new(), player }, attachments: Vec::new() };
        self.add_one(&RankingId::default().to_bytes(), b"", &entry)
    }

    pub fn remove(&mut self, id: &RankingId, player: &[u8]) -> Result<()> {
        self.value.clear();
        self.push(&id.to_bytes(), b"", player)
    }

    pub fn finish(self) -> Result<SortedEntries> {
        Ok(SortedEntries { sorted: self.sorter.finish()? })
    }

    fn add_one(&mut self, ranking: &[u8], order: &[u8], entry: &Restored) -> Result<()> {
        self.value.clear();
        put_text(&mut self.value, &entry.position.key);
        put_attachments(&mut self.value, &entry.attachments);
        self.push(ranking, order, &entry.position.player)
    }

    fn push(&mut self, ranking: &[u8], order: &[u8], player: &[u8]) -> Result<()> {
        self.key.clear();
        put_text(&mut self.key, ranking);
        put_text(&mut self.key, order);
        self.key.extend_from_slice(player);
        self.sorter.push(&self.key, &self.value)
    }
}

#[derive(Clone, Copy, PartialEq)]
pub enum Direction {
    BestFirst,
    WorstFirst,
}

/// The entries of each ranking come together.
pub struct SortedEntries {
    sorted: Sorted,
}

impl SortedEntries {
    pub fn next_page(&mut self) -> Result<Option<Pages>> {
        let (mut pages, mut last_ranking, mut count) = (Pages::new(), Vec::new(), 0);
        while count < PAGE
            && let Some((key, value)) = self.sorted.next_record()?
        {
            if value.is_empty() {
                continue;
            }
            let (ranking, entry) = parse(key, value).ok_or_else(|| Error::damaged("an entry is past the limits"))?;
            match pages.last_mut().filter(|_| ranking == last_ranking) {
                Some((_, page)) => page.push(entry),
                None => {
                    pages.push((RankingId::from_bytes(ranking)?, vec![entry]));
                    last_ranking = ranking.to_vec();
                }
            }
            count += 1;
        }
        Ok((count > 0).then_some(pages))
    }

    /// Also returns how many there are.
    pub fn by_rank(mut self, codec: &Codec, direction: Direction) -> Result<(SortedEntries, u64)> {
        let is_descending = codec.descending == (direction == Direction::BestFirst);
        let (mut sorter, mut count) = (EntrySorter::in_direction(&self.sorted.folder, is_descending), 0);
        while let Some(pages) = self.next_page()? {
            for (id, page) in pages {
                let ranking = id.to_bytes();
                for entry in &page {
                    match codec.layout {
                        Layout::Wide => sorter.add_one(&ranking, &entry.position.key, entry)?,
                        Layout::Packed => {
                            sorter.add_one(&ranking, &sortable(reply::parse(&entry.position.key)?), entry)?
                        }
                    }
                }
                count += page.len() as u64;
            }
        }
        drop(self);
        Ok((sorter.finish()?, count))
    }
}

fn parse<'a>(mut key: &'a [u8], mut value: &[u8]) -> Option<(&'a [u8], Restored)> {
    let (ranking, _order) = (take_text(&mut key)?, take_text(&mut key)?);
    let position = Position { key: take_text(&mut value)?.into(), player: key.into() };
    Some((ranking, Restored { position, attachments: parse_attachments(value)? }))
}

pub fn put_attachments(value: &mut Vec<u8>, attachments: &Attachments) {
    for (part, text) in attachments {
        value.push(part.number());
        put_text(value, text);
    }
}

pub fn parse_attachments(mut rest: &[u8]) -> Option<Attachments> {
    let mut attachments = Vec::new();
    while let Some(&part) = rest.split_off_first() {
        attachments.push((*Part::ALL.get(usize::from(part))?, take_text(&mut rest)?.into()));
    }
    Some(attachments)
}

/// Bytes that sort as the score does. Adding 0 makes -0 the same as 0.
fn sortable(score: f64) -> [u8; 8] {
    let bits = (score + 0.0).to_bits();
    (if score < 0.0 { !bits } else { bits | 1 << 63 }).to_be_bytes()
}
