//! Several rankings that are read as one, and the definition that they then have together.

use foldhash::{HashSet, HashSetExt};

use super::definition::{Definition, Layout, Numbering};
use super::field::Field;
use super::format::Format;
use super::name::Name;
use crate::error::{Code, Error, Result, quote};
use crate::features::profiles::profile_rules::Profiles;
use crate::limits;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum SourceKind {
    Realm,
    Scope,
}

impl SourceKind {
    /// The key under which an entry names its source.
    pub fn word(self) -> &'static str {
        match self {
            SourceKind::Realm => "realm",
            SourceKind::Scope => "scope",
        }
    }
}

#[derive(Debug, PartialEq, Eq, Hash)]
pub struct Source {
    /// The realm's full name, or the scope.
    pub label: Vec<u8>,
    pub board: Name,
}

/// In the order that settles ties.
#[derive(Debug, PartialEq, Eq, Hash)]
pub struct Sources {
    pub kind: SourceKind,
    pub list: Vec<Source>,
}

impl Sources {
    pub fn new(kind: SourceKind, list: Vec<Source>) -> Result<Sources> {
        let (word, most, mut seen) = (kind.word(), limits::SOURCES, HashSet::with_capacity(list.len()));
        if !(1..=most).contains(&list.len()) {
            return Err(Error::invalid(format!("{word}s must list 1 to {most} of them, not {}", list.len())));
        }
        if let Some(repeated) = list.iter().find(|source| !seen.insert(&source.label[..])) {
            return Err(Error::invalid(format!("{word}s lists {} twice", quote(&repeated.label))));
        }
        Ok(Sources { kind, list })
    }

    /// How a message names one of them.
    pub fn describe(&self, source: usize) -> String {
        format!("{} {}", self.kind.word(), quote(&self.list[source].label))
    }
}

/// The definition of these boards' entries in one list. It is wide and has no cap, and has the rest from the first.
pub fn joined_definition(boards: &[(&Name, &Definition)]) -> Result<Definition> {
    // Where the types of the fields are left open, a wide board holds whatever a packed one does.
    let (widest_name, widest) = boards.iter().find(|(_, one)| one.layout == Layout::Wide).unwrap_or(&boards[0]);
    for (name, definition) in boards {
        let refusal = match definition.format {
            Format::Ladder => Some("is a ladder, whose places mean nothing on another"),
            Format::League(_) => Some("is a league, which ranks only within its groups"),
            _ if definition.numbering == Numbering::Dense => {
                Some("has dense ranks, which cannot be counted across rankings")
            }
            Format::Plain | Format::Span | Format::Teams(_) => None,
        };
        if let Some(reason) = refusal {
            return Err(Code::Unsupported
                .error(format!("realms and scopes cannot be read as one: board {} {reason}", quote(name))));
        }
        if let Some(key) = first_difference(definition, widest) {
            let [own, other] = [definition, widest].map(|one| one.describe(|field| Some(field.kind))[key].take());
            let (name, other_name) = (quote(name), quote(widest_name));
            return Err(Code::BoardConflict.error(format!(
                "the sources cannot be read as one, since they differ in {key}: board {other_name} has {other}, and {name} has {own}"
            )));
        }
    }
    let (fields, layout, format) = (widest.fields.clone(), Layout::Wide, Format::Plain);
    Ok(Definition {
        fields,
        layout,
        format,
        shards: 1,
        max_entries: None,
        profiles: Profiles::None,
        ..boards[0].1.clone()
    })
}

fn first_difference(one: &Definition, other: &Definition) -> Option<&'static str> {
    let are_alike = |(a, b): (&Field, &Field)| {
        (&a.name, a.order) == (&b.name, b.order) && (a.kind == b.kind || a.declared.is_none() && b.declared.is_none())
    };
    let has_same_fields =
        one.fields.len() == other.fields.len() && one.fields.iter().zip(other.fields.iter()).all(are_alike);
    [
        ("fields", has_same_fields),
        ("tiebreak", one.tiebreak == other.tiebreak),
        ("ranking", one.numbering == other.numbering),
    ]
    .into_iter()
    .find_map(|(key, is_same)| (!is_same).then_some(key))
}
