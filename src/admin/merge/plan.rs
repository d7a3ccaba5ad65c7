//! What a merge is asked to do, and whether it can be done.

use crate::board::field::{Field, Number, Operator};
use crate::board::selector::Selector;
use crate::error::{Error, Result, quote};
use crate::store::board::Board;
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
        self.check_starts(source, target)?;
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

    /// Where the starts differ, nothing tells whether a value is meant as a total or as an amount.
    fn check_starts(&self, source: &Board, target: &Board) -> Result<()> {
        let start_in_source = |field: &Field| {
            let own = source.definition.fields.iter().find(|own| own.name == field.name);
            own.map_or(Number::ZERO, |own| own.sum.start())
        };
        let mut sums = target.definition.fields.iter().zip(target.definition.operators(None));
        match sums.find(|(field, operator)| *operator == Operator::Add && field.sum.start() != start_in_source(field)) {
            Some((field, _)) if self.operator.is_none() => Err(Error::invalid(format!(
                "field {} has another start in the source; pass operator = \"set\" to copy the values, or \"add\" to add \
                 what each has beyond the source's start",
                quote(&field.name)
            ))),
            _ => Ok(()),
        }
    }
}
