//! What a merge is asked to do, and whether it can be done.

use crate::board::field::Operator;
use crate::board::selector::Selector;
use crate::error::{Error, Result, quote};
use crate::store::rankings::ranking::Ranking;

pub struct Merge {
    pub from: Selector,
    pub to: Selector,
    pub operator: Option<Operator>,
    pub merge_id: Option<Vec<u8>>,
    pub maps_ids: bool,
    pub maps_fields: bool,
    pub reports: bool,
}

impl Merge {
    /// False if there is nothing to do.
    pub fn check(&self, from: &Ranking, to: &Ranking) -> Result<bool> {
        let (source, target) = (from.board, to.board);
        if source.name == target.name && from.id == to.id {
            return Ok(false);
        }
        if source.name == target.name && source.definition.format.seats_players() && from.id.period == to.id.period {
            return Err(Error::invalid("a league's group cannot be merged into its own period"));
        }
        source.definition.check_has_scores("be merged")?;
        target.definition.check_has_scores("take a merge")?;
        let [from, to] = [source, target].map(|board| {
            let mut names: Vec<_> = board.definition.fields.iter().map(|field| field.name.as_str()).collect();
            names.sort_unstable();
            names
        });
        if from == to || self.maps_fields {
            return Ok(true);
        }
        let (source, target) = (quote(&source.name), quote(&target.name));
        Err(Error::invalid(format!(
            "merge_boards needs the same field names, but {source} has {from:?} and {target} has {to:?}; see map_fields"
        )))
    }
}
