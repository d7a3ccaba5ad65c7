//! How two definitions of a board differ, and what that means for the entries.

use std::mem::discriminant;

use serde_json::Value;

use super::definition::{Definition, Tiebreak};
use super::format::Format;
use super::name::Name;
use crate::error::{Code, Error, Result, quote};
use crate::features::bands::band_rules::Band;
use crate::settings::Word;

impl Definition {
    /// How `wanted` differs from this, the stored definition. Two spellings of one board do not differ.
    pub fn difference(&self, wanted: &Definition) -> Option<String> {
        let [stored, new] = [self, wanted].map(|definition| definition.describe(|field| Some(field.kind)));
        let keys = new.as_object()?.keys().chain(stored.as_object()?.keys().filter(|key| new.get(key).is_none()));
        let show = |value: &Value| if value.is_null() { "none".to_owned() } else { value.to_string() };
        let mut differences: Vec<_> = keys
            .filter(|&key| stored[key] != new[key])
            .map(|key| format!("{key} is stored as {}, not {}", show(&stored[key]), show(&new[key])))
            .collect();
        if differences.is_empty() && self.layout != wanted.layout {
            differences.push(format!("the layout is {}, not {}", self.layout.word(), wanted.layout.word()));
        }
        (!differences.is_empty()).then(|| differences.join("; "))
    }

    /// Whether entries stored under one definition are stored under the other as they stand.
    pub fn stores_like(&self, other: &Definition) -> bool {
        let storage = |one: &Definition| {
            (
                one.fields.iter().map(|field| (field.name.clone(), field.order, field.kind)).collect::<Vec<_>>(),
                one.layout,
            )
        };
        let has_same_format = match self.format {
            Format::Plain | Format::Span | Format::Ladder => discriminant(&self.format) == discriminant(&other.format),
            Format::League(_) => self.seats_like(other),
            Format::Teams(teams) => other.format.teams() == Some(teams),
        };
        has_same_format && storage(self) == storage(other) && !self.has_key_that_needs_a_copy(other)
    }

    /// Refuses what no copy of the entries could do.
    pub fn check_can_become(&self, new: &Definition, name: &Name) -> Result<()> {
        let name = quote(name);
        if !self.has_periods_of(new) {
            return Err(Error::invalid(format!(
                "alter_board cannot change the period of board {name}, only its keep; repeat it as describe_board gives it, \
                 or create another board and use merge_boards"
            )));
        }
        let refusal = match (&self.format, &new.format) {
            (Format::Ladder, Format::Ladder) => return Ok(()),
            (Format::Ladder, _) | (_, Format::Ladder) => {
                format!("change whether board {name} is a ladder; create another board")
            }
            (Format::Plain | Format::Span, Format::Plain | Format::Span)
            | (Format::Plain | Format::Span | Format::Teams(_), Format::Teams(_)) => return Ok(()),
            (Format::Teams(_), _) => format!("take the teams from board {name}; create another board"),
            (Format::League(_), _) if self.seats_like(new) => return Ok(()),
            (Format::League(_), _) | (_, Format::League(_)) => {
                format!("change whether board {name} is a league, nor a league's shards or the names of its tiers")
            }
        };
        Err(Code::Unsupported.error(format!("alter_board cannot {refusal}")))
    }

    pub fn has_periods_of(&self, other: &Definition) -> bool {
        match (&self.calendar, &other.calendar) {
            (Some(own), Some(others)) => own.has_periods_of(others),
            (own, others) => own == others,
        }
    }

    /// Whether both are leagues with the same tiers and shards, or neither is a league.
    pub fn seats_like(&self, other: &Definition) -> bool {
        let names = |definition: &Definition| {
            definition.format.league().map(|league| league.tier_names().map(str::to_owned).collect::<Vec<_>>())
        };
        names(self) == names(other) && (!self.format.seats_players() || self.shards == other.shards)
    }

    /// Whether entries that stay in their order also keep their ranks and their bands.
    pub fn rewards_like(&self, other: &Definition) -> bool {
        let rewards =
            |one: &Definition| (one.bands.iter().map(Band::to_json).collect::<Value>(), one.numbering, one.max_entries);
        rewards(self) == rewards(other)
    }

    /// Whether entries that are copied from this definition to `new` stay ranked, and in their order.
    pub fn orders_like(&self, new: &Definition) -> bool {
        // A new field is the same for everyone, and entries with no time of their own all get the same.
        let carried = new.fields.iter().filter(|field| self.field_index(field.name.as_bytes()).is_ok());
        carried.map(|field| (&field.name, field.order)).eq(self.fields.iter().map(|field| (&field.name, field.order)))
            && self.fields[0].order == new.fields[0].order
            && self.qualifying == new.qualifying
            && (self.tiebreak == new.tiebreak || self.tiebreak == Tiebreak::PlayerId)
    }
}
