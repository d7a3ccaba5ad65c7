//! All that the boards of one pairing store, under its new names, and sorted so that what belongs together comes together.

use crate::admin::copy::entry_sorter::{parse_attachments, put_attachments};
use crate::admin::copy::sorter::{Sorted, Sorter};
use crate::board::selector::{RankingId, Scope};
use crate::error::{Error, Result};
use crate::store::prefixed::{put_text, take_text};
use crate::store::rankings::restore_script::Attachments;
use crate::store::schema::Part;

/// One member of one key, or one entry.
pub struct Record {
    /// `RANKS` for an entry.
    pub part: &'static Part,
    pub ranking: RankingId,
    /// Only for a part that keeps its shard.
    pub shard: usize,
    pub member: Vec<u8>,
    /// 0 for the target, and then the sources in their order.
    pub party: usize,
    /// For an entry, its sort key on the merged board.
    pub value: Vec<u8>,
    pub attachments: Attachments,
}

impl Record {
    /// An entry that is left out goes through the spool too, since a scan may repeat it.
    pub fn is_dropped_entry(&self) -> bool {
        self.part == Part::RANKS && self.value.is_empty()
    }
}

pub struct Spool {
    sorter: Sorter,
    /// In a league, one player may be in different groups of one period.
    ignores_scopes: bool,
    key: Vec<u8>,
    value: Vec<u8>,
}

impl Spool {
    pub fn new(ignores_scopes: bool) -> Spool {
        Spool { sorter: Sorter::new(std::env::temp_dir(), false), ignores_scopes, key: Vec::new(), value: Vec::new() }
    }

    /// Each comes with the scope that it had. It takes the place of an earlier reading of the same.
    pub fn add(&mut self, records: &[(Record, Scope)]) -> Result<()> {
        for (record, old_scope) in records {
            let (key, value, scope) = (&mut self.key, &mut self.value, &record.ranking.scope[..]);
            key.clear();
            for text in
                [record.ranking.period.as_bytes(), if self.ignores_scopes { b"" } else { scope }, &record.member]
            {
                put_text(key, text);
            }
            key.extend([record.part.number(), record.is_dropped_entry().into()]);
            key.extend([record.shard as u16, record.party as u16].map(u16::to_be_bytes).as_flattened());
            key.extend_from_slice(old_scope);
            value.clear();
            put_text(value, scope);
            put_text(value, &record.value);
            put_attachments(value, &record.attachments);
            self.sorter.push(key, value)?;
        }
        Ok(())
    }

    pub fn finish(self) -> Result<Groups> {
        Ok(Groups { sorted: self.sorter.finish()?, name: Vec::new(), waiting: None })
    }
}

pub struct Groups {
    sorted: Sorted,
    /// What the keys of the present group start with.
    name: Vec<u8>,
    /// The first record of the next.
    waiting: Option<Record>,
}

impl Groups {
    /// Fills `group` with all the records of one member of one ranking, by part, shard and party. False at the end.
    pub fn next(&mut self, group: &mut Vec<Record>) -> Result<bool> {
        group.clear();
        group.extend(self.waiting.take());
        while let Some((key, value)) = self.sorted.next_record()? {
            let (name, record) = parse(key, value).ok_or_else(|| Error::damaged("a member is past the limits"))?;
            if name != self.name {
                name.clone_into(&mut self.name);
                if !group.is_empty() {
                    self.waiting = Some(record);
                    break;
                }
            }
            group.push(record);
        }
        Ok(!group.is_empty())
    }
}

fn parse<'a>(key: &'a [u8], mut value: &[u8]) -> Option<(&'a [u8], Record)> {
    let mut rest = key;
    let (period, _, member) = (take_text(&mut rest)?, take_text(&mut rest)?, take_text(&mut rest)?);
    let &[part, _, shard_high, shard_low, party_high, party_low] = rest.first_chunk()?;
    let record = Record {
        part: Part::ALL.get(usize::from(part))?,
        ranking: RankingId { period: str::from_utf8(period).ok()?.into(), scope: take_text(&mut value)?.into() },
        shard: u16::from_be_bytes([shard_high, shard_low]).into(),
        member: member.into(),
        party: u16::from_be_bytes([party_high, party_low]).into(),
        value: take_text(&mut value)?.into(),
        attachments: parse_attachments(value)?,
    };
    Some((&key[..key.len() - rest.len()], record))
}
