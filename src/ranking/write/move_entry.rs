//! Moves an entry to another scope.
//!
//! How it combines with an entry there depends on its values, so they are read first. The script moves the entry only if
//! it still has them.

use futures_util::future::{try_join, try_join_all};

use super::change::{Change, Update, Write};
use super::move_script::{MoveScript, MovedPeriod};
use super::write_reply::RowStatus;
use super::{outcome, plan};
use crate::board::field::Operator;
use crate::board::format::Format;
use crate::board::selector::{Scope, Selector};
use crate::board::values::take_off_starts;
use crate::codec::position::Position;
use crate::error::{Code, Error, Result, quote};
use crate::exec::reply;
use crate::features::teams::team_rules;
use crate::ranking::read::lookup::{self, Hidden};
use crate::store::agreement::current_ranking::with_ranking;
use crate::store::agreement::from_root::Intent;
use crate::store::board::Board;
use crate::store::context::Context;
use crate::store::rankings::ranking::Ranking;
use crate::store::rankings::request_ids::request_member;
use crate::store::schema::Part;

pub struct Move {
    pub from: Selector,
    pub player: Vec<u8>,
    pub to: Scope,
    pub operator: Option<Operator>,
    pub request_id: Option<Vec<u8>>,
}

impl Move {
    /// Whether there was an entry.
    pub async fn run(&self, ctx: &Context) -> Result<bool> {
        with_ranking(ctx, &self.from, Intent::Write, async |source| {
            source.check_can_change()?;
            match source.board.definition.format {
                Format::League(_) => {
                    return Err(Code::Unsupported
                        .error("a league chooses each player's group, so move_entry cannot; see set_tier"));
                }
                _ if source.is_expired() => return Err(source.closed()),
                Format::Teams(_) => team_rules::check_scope(&source.id.scope).and(team_rules::check_scope(&self.to))?,
                Format::Plain | Format::Span | Format::Ladder => {}
            }
            let mut sources = vec![source.clone()];
            sources.extend(source.later_periods(ctx, self.from.called_at_s, true)?);
            loop {
                let find = async |source| {
                    Ok::<_, Error>(lookup::positions(ctx, source, &[&self.player], Hidden::Included).await?.pop())
                };
                let found = try_join_all(sources.iter().map(find)).await?;
                if source.id.scope == self.to || source.board.is_absent() {
                    return Ok(found.iter().any(Option::is_some));
                }
                if source.board.definition.carries() {
                    self.check_keeps_the_carry(ctx, source, found[0].is_some()).await?;
                }
                if let Some(was_there) = self.try_with(ctx, &sources, &found).await? {
                    return Ok(was_there);
                }
            }
        })
        .await
    }

    /// A carry belongs to a scope. Only a team remembers that a player has left it, and so does not give them theirs again.
    async fn check_keeps_the_carry(&self, ctx: &Context, source: &Ranking<'_>, has_entry: bool) -> Result<()> {
        if source.board.definition.format.teams().is_none() {
            return Err(
                Code::Unsupported.error("move_entry does not work with carry, which the old scope would give again")
            );
        }
        let Some(before) = source.before(ctx)?.filter(|_| !has_entry) else { return Ok(()) };
        let has_left =
            source.board.read_one(ctx, 0, source.read_command(0, "HEXISTS", Part::MOVED_TO).arg(&self.player));
        let players = [&self.player[..]];
        let (has_left, previous) =
            try_join(has_left, lookup::positions(ctx, &before, &players, Hidden::Included)).await?;
        if previous.is_empty() || reply::count(&has_left)? > 0 {
            return Ok(());
        }
        Err(Code::Unsupported.error(format!(
            "player {} has not played in this period, and would lose their carry; write an amount of 0 first",
            quote(&self.player)
        )))
    }

    /// `None` if an entry has changed since it was found.
    async fn try_with(
        &self,
        ctx: &Context,
        sources: &[Ranking<'_>],
        found: &[Option<Position>],
    ) -> Result<Option<bool>> {
        let (board, definition) = (sources[0].board, &sources[0].board.definition);
        let targets: Vec<Ranking> = sources.iter().map(|source| source.of_scope(self.to.clone())).collect();
        let writes: Vec<Write> =
            found.iter().map(|found| self.as_write(board, found.as_ref())).collect::<Result<_>>()?;
        let mut steps = Vec::new();
        for ((source, found), write) in sources.iter().zip(found).zip(&writes) {
            steps.push(MovedPeriod {
                source,
                found: found.as_ref().map(|found| &found.key[..]),
                row: plan::row(board, write)?,
            });
        }
        let request = self.request_id.as_ref().map(|id| request_member(definition, &self.player, &self.from.scope, id));
        let untimely = definition.untimely(&self.from, sources[0].period.as_ref(), true);
        match (MoveScript { targets: &targets, steps: &steps, request: request.as_deref(), untimely }).run(ctx).await? {
            RowStatus::Stale => Ok(None),
            status => outcome::check(&targets[0], &writes[0], status).map(|_| Some(status != RowStatus::Unchanged)),
        }
    }

    /// What the entry is to the target.
    fn as_write(&self, board: &Board, found: Option<&Position>) -> Result<Write> {
        let change = match found {
            Some(Position { key, player }) if board.definition.format.has_scores() => {
                let names = board.definition.fields.iter().map(|field| field.name.as_bytes().into());
                let mut values = names.zip(board.codec.decode(key, player)?.into_iter().map(Into::into)).collect();
                take_off_starts(&board.definition, &board.definition, self.operator, &mut values)?;
                let (operator, stamp) = (self.operator, board.codec.stamp(key));
                Change::Update(Update { values, operator, stamp, is_copy: true, ..Update::default() })
            }
            _ => Change::Remove { version: None },
        };
        Ok(Write {
            ranking: Selector { scope: self.to.clone(), ..self.from.clone() },
            player: self.player.clone(),
            change,
        })
    }
}
