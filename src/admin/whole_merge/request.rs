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
                all.windows(2)
                    .find(|pair| pair[0].contains(pair[1]))
                    .map(|pair| format!("realm {}", quote(pair[1].name())))
            }
            Ends::Boards { sources, target } => {
                let mut seen = BTreeSet::new();
                sources
                    .iter()
                    .chain([target])
                    .find(|&name| !seen.insert(name))
                    .map(|name| format!("board {}", quote(name)))
            }
        };
        overlap.map_or(Ok(()), |one| {
            Err(Error::invalid(format!("{one} is in the merge twice, as a source or as the target")))
        })
    }
}
