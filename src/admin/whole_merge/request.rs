//! What a whole merge is asked to do.

use std::collections::BTreeSet;

use crate::board::name::Name;
use crate::board::realm::Realm;
use crate::error::{Error, Result, quote};

pub struct WholeMerge {
    pub ends: Ends,
    /// What the caller has called each source, and the target.
    pub source_labels: Vec<Vec<u8>>,
    pub target_label: Vec<u8>,
    /// By their names within a realm, or as `source_labels` has them.
    pub skipped: Vec<Vec<u8>>,
    pub maps_ids: bool,
    pub maps_scopes: bool,
    pub has_same_players: bool,
    pub previews: bool,
    pub merge_id: Option<Vec<u8>>,
    pub reports: bool,
}

pub enum Ends {
    Realms { sources: Vec<Realm>, target: Realm },
    Boards { sources: Vec<Name>, target: Name },
}

impl Ends {
    pub fn check_are_apart(&self) -> Result<()> {
        let overlap = match self {
            Ends::Realms { sources, target } => {
                let mut all: Vec<&Realm> = sources.iter().chain([target]).collect();
                all.sort_unstable();
                let pair = all.windows(2).find(|pair| pair[0].contains(pair[1]));
                pair.map(|pair| {
                    format!(
                        "realm {} is in the merge twice, or lies within another that is in it",
                        quote(pair[1].name())
                    )
                })
            }
            Ends::Boards { sources, target } => {
                let mut seen = BTreeSet::new();
                let name = sources.iter().chain([target]).find(|&name| !seen.insert(name));
                name.map(|name| format!("board {} is in the merge twice", quote(name)))
            }
        };
        overlap.map_or(Ok(()), |message| Err(Error::invalid(message)))
    }

    /// Even one that is skipped.
    pub fn has_source(&self, board: &Name) -> bool {
        match self {
            Ends::Realms { sources, .. } => sources.iter().any(|realm| realm.holds(board)),
            Ends::Boards { sources, .. } => sources.contains(board),
        }
    }

    /// The innermost realm that holds both ends.
    pub fn realm_around(&self) -> Realm {
        let (sources, target): (Vec<Realm>, Realm) = match self {
            Ends::Realms { sources, target } => (sources.clone(), target.clone()),
            Ends::Boards { sources, target } => {
                (sources.iter().map(Realm::of_board).collect(), Realm::of_board(target))
            }
        };
        target
            .with_outer()
            .filter(|outer| sources.iter().all(|source| outer.contains(source)))
            .last()
            .unwrap_or_default()
    }
}
