//! Reads a backup file as the items that a scan of its board would give.

use std::io::{BufRead, Read};

use super::format::BackupLine;
use super::member_lines::from_line;
use super::places::Places;
use crate::admin::copy::item::Item;
use crate::board::calendar::LATEST_TIME_S;
use crate::board::definition::Definition;
use crate::board::name::{Name, check_length};
use crate::board::selector::RankingId;
use crate::codec::Codec;
use crate::error::{Code, Error, Result};
use crate::features::payouts::stored_grants::Grants;
use crate::features::snapshots::stored_list::{Payout, Snapshot, SnapshotList};
use crate::limits;
use crate::store::agreement::root::{FORMAT, Past};
use crate::store::jobs::scan::PAGE;
use crate::store::rankings::index::Status;

/// Several times the longest entry, even with every character escaped.
const LONGEST_LINE: u64 = 1 << 20;

pub struct BackupHeader {
    pub name: Name,
    pub definition: Definition,
    pub entries: u64,
    pub exported_at_ms: Option<i64>,
    pub kept_as_at_ms: Option<i64>,
    pub snapshots_since_ms: Option<i64>,
    pub past: Past,
    pub grants: Grants,
}

pub struct BackupReader<R> {
    lines: Lines<R>,
    definition: Definition,
    codec: Codec,
    /// A line that belongs to the next item.
    unread: Option<BackupLine>,
    /// The one whose entries are being read.
    ranking: Option<RankingId>,
    /// Those that the file has declared.
    snapshots: SnapshotList,
    has_given_snapshots: bool,
    entries: u64,
    has_ended: bool,
}

impl<R: BufRead> BackupReader<R> {
    pub fn open(source: R) -> Result<(BackupHeader, BackupReader<R>)> {
        let mut lines = Lines { source, buffer: Vec::new(), number: 0 };
        let header = lines.next().and_then(header).map_err(|error| lines.locate(error))?;
        let reader = BackupReader {
            lines,
            definition: header.definition.clone(),
            codec: Codec::new(&header.definition),
            unread: None,
            ranking: None,
            snapshots: SnapshotList::default(),
            has_given_snapshots: false,
            entries: 0,
            has_ended: false,
        };
        Ok((header, reader))
    }

    /// `None` only after a complete file. `tie_stamp` goes to a journal's entry that has no time of its own.
    pub fn next(&mut self, tie_stamp: u64) -> Result<Option<Item>> {
        self.item(tie_stamp).map_err(|error| self.lines.locate(error))
    }

    /// Up to a page of neighbouring lines of one kind.
    fn item(&mut self, tie_stamp: u64) -> Result<Option<Item>> {
        let (mut item, mut gathered) = (None, 0);
        while !self.has_ended && gathered < PAGE {
            let line = match self.unread.take() {
                Some(line) => line,
                None => {
                    self.lines.next()?.ok_or_else(|| Error::invalid("the file is truncated: it has no \"end\" line"))?
                }
            };
            let ends_snapshots = !self.has_given_snapshots
                && !matches!(line, BackupLine::Snapshot(_) | BackupLine::Booked(_) | BackupLine::Paid(_));
            if item.as_ref().is_some_and(|item| !continues(item, &line)) {
                self.unread = Some(line);
                break;
            } else if ends_snapshots && let Some(list) = self.snapshots.for_copy() {
                (self.unread, self.has_given_snapshots) = (Some(line), true);
                return Ok(Some(Item::Snapshots(list)));
            }
            self.add(&mut item, line, tie_stamp)?;
            gathered += usize::from(item.is_some());
        }
        Ok(item)
    }

    fn add(&mut self, item: &mut Option<Item>, line: BackupLine, tie_stamp: u64) -> Result<()> {
        let places = Places { definition: &self.definition, snapshots: &self.snapshots };
        match (line, &self.ranking) {
            (BackupLine::Entry(entry), Some(ranking)) => {
                if let Item::Entries(pages) = item.get_or_insert(Item::Entries(Vec::new())) {
                    add_to_page(pages, ranking, entry.into_stored(&self.definition)?);
                }
                self.entries += 1;
            }
            (BackupLine::Ranking(place), _) => self.ranking = Some(places.ranking(place)?),
            (BackupLine::Ban(player), None) => {
                if let Item::Bans(players) = item.get_or_insert(Item::Bans(Vec::new())) {
                    players.push(player.into_bytes("player_id", limits::ID_BYTES)?);
                }
            }
            (BackupLine::Period { status: Status::Open, .. }, _) => {}
            (BackupLine::Period { id, status }, _) => {
                if let Item::Periods(periods) = item.get_or_insert(Item::Periods(Vec::new())) {
                    periods.push((places.period(&id)?, status));
                }
            }
            (BackupLine::Snapshot(snapshot), _) if !self.has_given_snapshots => self.add_whole(snapshot)?,
            (BackupLine::Booked(snapshot), _) if !self.has_given_snapshots => self.add_booked(snapshot)?,
            (BackupLine::Paid(id), _) if !self.has_given_snapshots && self.definition.snapshots.is_some() => {
                check_length("a snapshot's id", id.as_bytes(), limits::ID_BYTES)?;
                self.snapshots.remember_paid(id);
            }
            (BackupLine::JournalFrom(time_ms), _) if self.definition.journal_s.is_some() => {
                *item = Some(Item::JournalFrom(as_time(time_ms)));
            }
            (BackupLine::End { entries }, _) => self.end(entries)?,
            (line, _) => {
                let (address, pair) = from_line(&places, &self.codec, tie_stamp, line)?;
                if let Item::Members(pages) = item.get_or_insert(Item::Members(Vec::new())) {
                    add_to_page(pages, &address, pair);
                }
            }
        }
        Ok(())
    }

    fn add_whole(&mut self, mut snapshot: Snapshot) -> Result<()> {
        self.check_snapshot(&snapshot, self.snapshots.whole.last())?;
        snapshot.period =
            Places { definition: &self.definition, snapshots: &self.snapshots }.period(&snapshot.period)?;
        self.snapshots.whole.push(snapshot);
        Ok(())
    }

    fn add_booked(&mut self, snapshot: Snapshot) -> Result<()> {
        self.check_snapshot(&snapshot, self.snapshots.unfinished.last())?;
        let has_room = self.snapshots.unfinished.len() < limits::BOOKED_SNAPSHOTS;
        if !has_room || !snapshot.is_booked || snapshot.payout == Payout::Paid {
            return Err(Error::invalid("this is no booked snapshot that an export gives"));
        }
        self.snapshots.unfinished.push(snapshot);
        Ok(())
    }

    fn check_snapshot(&self, snapshot: &Snapshot, before: Option<&Snapshot>) -> Result<()> {
        if self.definition.snapshots.is_none() {
            return Err(Error::invalid("the board's definition has no snapshots"));
        }
        check_length("a snapshot's id", snapshot.id.as_bytes(), limits::ID_BYTES)?;
        let (moment, earlier) = (snapshot.moment, before.map_or(0, |last| last.moment.0));
        let is_new = !self.snapshots.has_id(&snapshot.id) && self.snapshots.at(moment).is_none();
        if !(earlier + 1..=LATEST_TIME_S * 1000).contains(&moment.0) || !is_new {
            return Err(Error::invalid("each snapshot needs its own id, and a moment after that of the one before"));
        }
        if snapshot.is_booked && (moment.is_scheduled() || moment.0 / 1000 != snapshot.taken_at) {
            return Err(Error::invalid("a booked snapshot's moment must lie within the second after its taken_at"));
        }
        Ok(())
    }

    fn end(&mut self, entries: u64) -> Result<()> {
        if entries != self.entries {
            return Err(Error::invalid(format!("the file should hold {entries} entries, but has {}", self.entries)));
        }
        self.has_ended = true;
        self.lines.next()?.map_or(Ok(()), |_| Err(Error::invalid("there is more after the \"end\" line")))
    }
}

fn header(line: Option<BackupLine>) -> Result<BackupHeader> {
    match line {
        Some(BackupLine::Board { format, .. }) if format > FORMAT => {
            Err(Code::BoardConflict.error(format!("the backup has format {format}; upgrade the library")))
        }
        Some(BackupLine::Board {
            name,
            definition,
            entries,
            exported_at_ms,
            kept_as_at_ms,
            snapshots_since_ms,
            life,
            origin,
            pays_periods,
            grants,
            taken_in,
            seal,
            ..
        }) => Ok(BackupHeader {
            name: Name::new(&name.into_bytes("name", limits::NAME_BYTES)?)?,
            definition: Definition::parse_stored(&definition)?,
            entries,
            exported_at_ms: exported_at_ms.map(checked_time).transpose()?,
            kept_as_at_ms: kept_as_at_ms.map(checked_time).transpose()?,
            snapshots_since_ms: snapshots_since_ms.map(checked_time).transpose()?,
            grants,
            past: Past {
                life: life.map(checked_token).transpose()?,
                origin: checked_token(origin)?,
                pays_periods,
                taken_in,
                seal: seal.map(|seal| seal.target().map(|_| *seal)).transpose()?,
            },
        }),
        _ => Err(Error::invalid("a backup starts with a \"board\" line")),
    }
}

fn checked_token(token: String) -> Result<String> {
    if token.len() > limits::ID_BYTES {
        Err(Error::invalid("life or origin is not one that an export gives"))
    } else {
        Ok(token)
    }
}

fn checked_time(time_ms: u64) -> Result<i64> {
    Some(as_time(time_ms))
        .filter(|time| *time as u64 == time_ms)
        .ok_or_else(|| Error::invalid(format!("{time_ms} is not a time in milliseconds")))
}

fn as_time(time_ms: u64) -> i64 {
    time_ms.min(LATEST_TIME_S as u64 * 1000) as i64
}

fn add_to_page<K: Clone + PartialEq, T>(pages: &mut Vec<(K, Vec<T>)>, of: &K, added: T) {
    match pages.last_mut() {
        Some((last, page)) if last == of => page.push(added),
        _ => pages.push((of.clone(), vec![added])),
    }
}

fn continues(item: &Item, line: &BackupLine) -> bool {
    match line {
        BackupLine::Entry(_) | BackupLine::Ranking(_) => matches!(item, Item::Entries(_)),
        BackupLine::Ban(_) => matches!(item, Item::Bans(_)),
        BackupLine::Period { .. } => matches!(item, Item::Periods(_)),
        BackupLine::Settled(_)
        | BackupLine::LeftOut { .. }
        | BackupLine::Field { .. }
        | BackupLine::Counter { .. }
        | BackupLine::Profile { .. }
        | BackupLine::Journal { .. } => matches!(item, Item::Members(_)),
        BackupLine::Board { .. }
        | BackupLine::Snapshot(_)
        | BackupLine::Booked(_)
        | BackupLine::Paid(_)
        | BackupLine::JournalFrom(_)
        | BackupLine::End { .. } => false,
    }
}

struct Lines<R> {
    source: R,
    buffer: Vec<u8>,
    number: u64,
}

impl<R: BufRead> Lines<R> {
    fn locate(&self, error: Error) -> Error {
        let code = if error.code == Code::BoardConflict { error.code } else { Code::IoFailed };
        error.with_code(code).at(format!("line {}", self.number))
    }

    /// The next line that is not blank.
    fn next(&mut self) -> Result<Option<BackupLine>> {
        loop {
            self.buffer.clear();
            self.number += 1;
            let read = (&mut self.source).take(LONGEST_LINE).read_until(b'\n', &mut self.buffer);
            match read.map_err(|cause| Error::invalid(cause.to_string()))? as u64 {
                0 => return Ok(None),
                LONGEST_LINE => return Err(Error::invalid(format!("the line is longer than {LONGEST_LINE} bytes"))),
                _ => {}
            }
            let text = str::from_utf8(&self.buffer).map_err(|_| Error::invalid("the text is not UTF-8"))?;
            let text = text.trim_start_matches('\u{feff}').trim();
            if !text.is_empty() {
                return serde_json::from_str(text).map(Some).map_err(malformed);
            }
        }
    }
}

fn malformed(cause: serde_json::Error) -> Error {
    let rule = if cause.is_data() { "" } else { "each line must be one JSON object: " };
    // serde counts lines within this one, and quotes what it does not know.
    Error::invalid(format!("{rule}{cause}").replace(" at line 1", " at").replace(char::is_control, "?"))
}
