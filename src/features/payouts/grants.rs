//! The grant ids of a board that gets another name, or that forgets what it has paid.

use super::stored_grants::Grants;
use crate::board::calendar::TOTAL;
use crate::board::definition::Definition;
use crate::board::name::Name;
use crate::board::selector::is_snapshot;
use crate::error::Result;
use crate::features::snapshots::stored_list::{Moment, Payout};
use crate::features::snapshots::stored_snapshots::read_list;
use crate::store::board::Board;
use crate::store::context::Context;
use crate::store::rankings::index::{self, Status};
use crate::store::token::token;

/// New ones, if an id that was paid could come again under this definition, and nothing would remember it.
pub async fn after_change(ctx: &Context, board: &Board, new: &Definition) -> Result<Option<Grants>> {
    let has_same_periods = board.definition.has_periods_of(new);
    if has_same_periods && new.snapshots.is_some() {
        return Ok(None);
    }
    let list = read_list(ctx, board).await?;
    if !has_same_periods {
        let has_paid = !list.paid_ids.is_empty()
            || list.last_paid_scheduled_id.is_some()
            || list.whole.iter().any(|one| one.payout != Payout::None)
            || index::periods(ctx, board, Status::Settled).await?.values().any(|status| *status != Status::Open);
        return Ok(has_paid.then(|| Grants { salt: token(), earlier: Vec::new() }));
    }
    if list.paid_ids.is_empty() && list.whole.iter().all(|one| one.payout == Payout::None || one.moment.is_scheduled())
    {
        return Ok(None);
    }
    let closed =
        index::periods(ctx, board, Status::Settled).await?.into_iter().filter(|(_, status)| *status != Status::Open);
    let mut so_far = SoFar::now(ctx, board).await?;
    closed.for_each(|(id, _)| so_far.add_closed(&board.definition, &id));
    Ok(Some(so_far.hand_over(board.grants.clone(), &board.name, token())))
}

/// What has ended on a board, and so keeps its grant ids.
pub struct SoFar {
    until_ms: i64,
    closed: Vec<String>,
}

impl SoFar {
    /// What the time has ended.
    pub async fn now(ctx: &Context, board: &Board) -> Result<SoFar> {
        let until_ms = board.upkeep_time_ms(ctx).await?;
        let current = board.definition.calendar.as_ref().map(|calendar| calendar.at(until_ms / 1000)).transpose()?;
        let is_over =
            board.definition.bounds(current.as_ref()).ends_at.is_some_and(|ends_at| ends_at * 1000 <= until_ms);
        Ok(SoFar {
            until_ms,
            closed: Vec::from_iter(is_over.then(|| current.map_or(TOTAL.into(), |period| period.id))),
        })
    }

    pub fn add_closed(&mut self, definition: &Definition, id: &str) {
        let period = definition.calendar.as_ref().and_then(|calendar| calendar.named(id).ok());
        if !is_snapshot(id) && period.is_none_or(|period| period.ends_at * 1000 > self.until_ms) {
            self.closed.push(id.into());
        }
    }

    /// The snapshot may have been taken by a clock that was ahead.
    pub fn add_snapshot(&mut self, moment: Moment) {
        self.until_ms = self.until_ms.max(moment.0);
    }

    /// `grants` are those that the board has had under `name`. What has not ended gets `salt`.
    pub fn hand_over(self, grants: Grants, name: &Name, salt: String) -> Grants {
        grants.followed_by(salt, name, self.until_ms, self.closed)
    }
}
