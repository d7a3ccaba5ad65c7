//! The keys of a definition that do not go together. `docs/combinations.md` lists them too.

use super::definition::{Definition, Numbering};
use super::field::Order;
use super::format::Format;
use crate::error::{Code, Error, Result, quote};
use crate::features::bands::band_rules;
use crate::features::bands::band_rules::Band;
use crate::features::teams::team_rules;

impl Definition {
    pub(super) fn check_combinations(&self) -> Result<()> {
        let (is_dense, is_sharded, is_capped) =
            (self.numbering == Numbering::Dense, self.shards > 1, self.max_entries.is_some());
        let has_snapshot_top = self.snapshots.as_ref().is_some_and(|rules| rules.top.is_some());
        let has_score_rules = self.qualifying.is_some() || self.max_attempts.is_some() || self.has_versions;
        #[rustfmt::skip]
        let of_any_format = [
            (self.carries() && self.calendar.is_none(), "carry needs a period to carry from, such as period = \"season\""),
            (is_dense && is_sharded,
                "ranking = \"dense\" does not work with shards, which cannot count distinct scores; use \"competition\""),
        ];
        #[rustfmt::skip]
        let of_its_format: &[(bool, &str)] = match self.format {
            Format::Plain => &[],
            Format::Span => &[
                (self.idle_s.is_some(), "period.span cannot have idle_s; old writes leave it by themselves"),
                (self.carries(), "period.span cannot have carry, since its periods overlap"),
            ],
            Format::Ladder => &[
                (is_sharded, "a ladder cannot have shards, since a swap must reach both players"),
                (is_capped, "a ladder cannot have max_entries, since newcomers start last"),
                (has_score_rules, "a ladder has places and no scores, so it cannot have qualifying, max_attempts or versions"),
                (self.journal_s.is_some(), "a ladder cannot have journal_s, since one player's fights cannot be undone alone"),
            ],
            Format::League(_) => &[
                (self.calendar.is_none(), "a league needs a period, such as period = \"week\""),
                (self.carries(), "a league cannot have carry; what its players take along is their tier"),
                (is_capped, "a league cannot have max_entries; its size limits each group"),
                (has_snapshot_top, "a league cannot have snapshots.top, since its zones count every player"),
            ],
            Format::Teams(_) => &[
                (is_sharded, "teams cannot have shards, since a total changes in one step with its member"),
                (is_capped, "teams cannot have max_entries, which would trim members whose points count"),
                (has_snapshot_top, "teams cannot have snapshots.top, which would drop members whose points count"),
                (self.fields[0].order == Order::Ascending, "teams add up their members' first field, so it must be descending"),
            ],
        };
        if let Some((_, reason)) = of_any_format.iter().chain(of_its_format).find(|(holds, _)| *holds) {
            return Err(Code::Unsupported.error(*reason));
        }
        self.fields.iter().try_for_each(|field| field.check_sum_rules(self.operator))?;
        if self.format.teams().is_some() {
            team_rules::check_points(&self.fields[0], self.fields[0].sum.start(), false)
                .map_err(|error| error.at("start"))?;
        }
        self.check_bands(&self.bands, "definition")?;
        self.operators(None).try_for_each(|operator| self.check_operator(operator))
    }

    /// Refuses bands that make no sense on this board. `path` is where they were given.
    pub fn check_bands(&self, bands: &[Band], path: &str) -> Result<()> {
        if band_rules::go_by_percent(bands) && self.numbering == Numbering::Dense {
            return Err(Code::Unsupported
                .error("a band by percent does not work with ranking = \"dense\", whose ranks do not count players"));
        }
        let field = &self.fields[0];

        for (number, value) in (1..).zip(bands).filter_map(|(number, band)| Some((number, band.value?))) {
            self.check_has_scores("have a band by value")?;
            if field.worst_that_reaches(value).is_none() {
                let name = quote(&field.name);
                return Err(Error::invalid(format!(
                    "{path}.bands[{number}].value must be one that field {name} can reach"
                )));
            }
        }
        Ok(())
    }
}
