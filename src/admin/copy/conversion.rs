//! What becomes of each thing that a board stores, under its new definition.

use super::changes::CopiedLine;
use super::item::Item;
use super::stored::Stored;
use crate::board::alteration::Alteration;
use crate::board::definition::Definition;
use crate::board::field::{Field, Number};
use crate::codec::Codec;
use crate::error::{Code, Error, Result, quote};
use crate::features::payouts::stored_progress::{NOTE_FIELD, split_record};
use crate::script::kind::ScriptKind;
use crate::store::board::Board;
use crate::store::jobs::job::{DONE, JobCursor};
use crate::store::jobs::scan::Pair;
use crate::store::rankings::request_ids::convert_request;
use crate::store::schema::Part;

pub struct Conversion<'a> {
    pub old: &'a Board,
    pub new: &'a Board,
    /// For each new field, where its values come from.
    sources: Vec<FieldSource>,
    pub keeps_order: bool,
    pub keeps_totals_of_teams: bool,
    pub tie_stamp: u64,
    /// The journal is whole only from this millisecond on, since an earlier line does not fit.
    pub journal_from_ms: i64,
}

enum FieldSource {
    /// Its place among the old fields.
    Old(usize),
    Filled(Number),
}

impl<'a> Conversion<'a> {
    pub fn new(old: &'a Board, new: &'a Board, alteration: &Alteration, tie_stamp: u64) -> Conversion<'a> {
        let renamed = alteration.renamed(&old.definition);
        let source = |field: &Field| match renamed.field_index(field.name.as_bytes()) {
            Ok(place) => FieldSource::Old(place),
            Err(_) => FieldSource::Filled(alteration.filling(field).unwrap_or(Number::ZERO)),
        };
        let (sources, keeps_order) =
            (new.definition.fields.iter().map(source).collect(), renamed.orders_like(&new.definition));
        let keeps_totals_of_teams = renamed.format.teams().is_none()
            || (renamed.format.teams(), &renamed.fields[0].name)
                == (new.definition.format.teams(), &new.definition.fields[0].name);
        Conversion { old, new, sources, keeps_order, keeps_totals_of_teams, tie_stamp, journal_from_ms: 0 }
    }

    pub fn keeps_periods(&self) -> bool {
        self.old.definition.has_periods_of(&self.new.definition)
    }

    pub fn keeps(&self, part: &Part) -> bool {
        let (old, new) = (&self.old.definition, &self.new.definition);
        is_kept(part, old, new) && (part != Part::ATTEMPTS || new.keeps_attempts_of(old))
    }

    /// `None` if the new board has no use for it.
    pub fn item(&mut self, mut item: Item) -> Result<Option<Item>> {
        match &mut item {
            Item::Periods(_) if !self.keeps_periods() => return Ok(None),
            Item::Entries(pages) => {
                pages.iter_mut().flat_map(|(_, page)| page).try_for_each(|entry| self.entry(entry))?;
            }
            Item::Members(pages) => {
                for (address, pairs) in pages {
                    if address.part == Part::SETTLEMENT {
                        pairs.iter_mut().try_for_each(|record| self.payout(&address.ranking.period, record))?;
                    }
                    for (member, value) in std::mem::take(pairs) {
                        pairs.extend(self.member(address.part, member)?.map(|member| (member, value)));
                    }
                }
            }
            Item::Bans(_) | Item::Periods(_) | Item::Snapshots(_) | Item::JournalFrom(_) => {}
        }
        Ok(Some(item))
    }

    /// What the new board calls a member, or a hash's field. `None` if it cannot have it.
    pub fn member(&mut self, part: &Part, member: Vec<u8>) -> Result<Option<Vec<u8>>> {
        if part == Part::JOURNAL {
            let mut change = CopiedLine::parse(&self.old.codec, &member)?;
            Ok(self.change(&mut change).then(|| change.into_member(&self.new.codec, self.tie_stamp)))
        } else if part == Part::REQUESTS {
            Ok(convert_request(&self.new.definition, &member).or(Some(member)))
        } else {
            Ok(Some(member))
        }
    }

    /// False if it does not fit. A value that the board no longer has must not stop the change of definition.
    fn change(&mut self, change: &mut CopiedLine) -> bool {
        let scope = &change.line.ranking.scope;
        let fits = change.before.iter_mut().chain(&mut change.after).all(|entry| {
            self.entry(entry).is_ok() && self.new.definition.check_team_member(scope, &entry.values).is_ok()
        });
        if !fits {
            self.journal_from_ms = self.journal_from_ms.max(change.line.at_ms + 1);
        }
        fits
    }

    fn entry(&self, entry: &mut Stored) -> Result<()> {
        let fields = self.new.definition.fields.iter().zip(&self.sources);
        let values = fields.map(|(field, source)| match *source {
            FieldSource::Old(place) => field.accept(entry.values[place].into()),
            FieldSource::Filled(value) => Ok(value),
        });
        entry.values = values
            .collect::<Result<_>>()
            .map_err(|error: Error| error.at(format!("player {}", quote(&entry.player))))?;
        Ok(())
    }

    /// A payout goes on after the last entry that it ranked, which means the same only if the order stays.
    fn payout(&self, period: &str, (scope, record): &mut Pair) -> Result<()> {
        if self.old.definition.format.teams().is_some() && !self.keeps_order {
            return Err(half_paid(period, b""));
        }
        if scope == NOTE_FIELD || record == DONE {
            return Ok(());
        }
        let (lease, mut progress) = split_record(record)?;
        if !self.keeps_order && progress.ranked.is_some() {
            if !progress.is_last_page {
                return Err(half_paid(period, scope));
            }
            (progress.paid, progress.ranked) = (None, None);
        }
        for position in progress.paid.iter_mut().chain(&mut progress.ranked).map(|cursor| &mut cursor.position) {
            let mut entry = Stored::at(&self.old.codec, position.clone())?;
            self.entry(&mut entry)?;
            position.key = entry.key(&self.new.codec, self.tie_stamp);
        }
        *record = [lease, &progress.to_bytes()].concat();
        Ok(())
    }
}

/// Whether what a board has of this part means something under the new definition.
pub fn is_kept(part: &Part, old: &Definition, new: &Definition) -> bool {
    let is_in = |definition| (part.exists)(ScriptKind::of_board(definition, &Codec::new(definition)));
    // A league names its own scopes, so those of another kind of board mean nothing in it.
    let keeps_rankings = old.has_periods_of(new) && old.seats_like(new);
    is_in(old) && is_in(new) && (keeps_rankings || !part.names_rankings())
}

fn half_paid(period: &str, scope: &[u8]) -> Error {
    let scope = if scope.is_empty() { String::new() } else { format!(", scope {},", quote(scope)) };
    Code::BoardBusy.error(format!(
        "the payout of period {period}{scope} is half done, and this change would reorder its entries; \
         let settle finish it first"
    ))
}
