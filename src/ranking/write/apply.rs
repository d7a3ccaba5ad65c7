//! Tries writes until each has been decided under the stored definition.

use std::cell::{Cell, RefCell};

use smallvec::SmallVec;

use super::attempt::Attempt;
use super::change::{Deliver, Mode, Write};
use super::write_script::LoadJob;
use crate::error::{Code, Error, Result, quote};
use crate::exec::response::Response;
use crate::store::agreement::current_board::CurrentBoard;
use crate::store::agreement::from_root::Intent;
use crate::store::board::Board;
use crate::store::context::Context;
use crate::store::rankings::kept_periods::keep_unpaid_periods;
use crate::store::rankings::ranking::Ranking;

pub async fn one(ctx: &Context, write: &Write) -> Result<Response> {
    let result = Cell::new(None);
    each(ctx, &[write], &|_, outcome| result.set(Some(outcome))).await;
    result.take().unwrap_or_else(|| Err(Error::internal("the write got no answer")))
}

/// Writes to one board, each of which succeeds or fails by itself.
pub async fn each(ctx: &Context, writes: &[&Write], deliver: Deliver<'_>) {
    // Only in bulk does one refusal stop the rest.
    apply(ctx, writes, Mode::Detailed, None, deliver).await.ok();
}

pub async fn apply(
    ctx: &Context,
    writes: &[&Write],
    mode: Mode,
    job: Option<LoadJob<'_>>,
    deliver: Deliver<'_>,
) -> Result<(), (usize, Error)> {
    let Some(first) = writes.first() else { return Ok(()) };
    // A board that has lost a job's earlier steps must not be stored again for its later ones.
    let intent = if job.is_some_and(|job| !job.steps.is_empty()) { Intent::Read } else { Intent::Write };
    let mut pending: SmallVec<[usize; 1]> = (0..writes.len()).collect();
    let fail = |pending: &[usize], error: Error| {
        pending.iter().for_each(|&at| deliver(at, Err(error.clone())));
        Ok(())
    };
    let mut tracker = match CurrentBoard::open(ctx, &first.ranking.name, intent).await {
        Ok(tracker) => tracker,
        Err(error) => return fail(&pending, error),
    };
    let new_teams = RefCell::default();
    while !pending.is_empty() {
        let board = tracker.board.clone();
        if intent == Intent::Read && !board.is_stored() {
            let message = format!("board {} was deleted during the call", quote(&board.name));
            return fail(&pending, Code::BoardNotFound.error(message));
        }
        if let Err(error) = board.check_is_unsealed() {
            return fail(&pending, error);
        }
        if board.keeps_unpaid_periods()
            && let Err(error) = Box::pin(keep_unpaid_targets(ctx, &board, writes)).await
        {
            return fail(&pending, error);
        }
        let mut attempt = Attempt::new(ctx, &board, writes, mode, job, deliver, &new_teams);
        let (mut planned, mut refused) = (Vec::with_capacity(pending.len()), Vec::new());
        for &at in &pending {
            match attempt.plan(at) {
                Ok(row) => planned.push(row),
                Err(refusal) => refused.push((at, refusal)),
            }
        }
        if let Some((at, refusal)) = refused.first() {
            match tracker.recover(ctx, refusal.clone(), intent).await {
                Ok(()) => continue,
                Err(error) if error != *refusal => return fail(&pending, error),
                Err(error) if mode == Mode::Bulk && pending.len() == writes.len() => return Err((*at, error)),
                Err(_) => refused.into_iter().for_each(|(at, refusal)| deliver(at, Err(refusal))),
            }
        }
        pending = attempt.send(planned).await.into();
        if let Some(wait) = attempt.wait.get() {
            ctx.pause(wait).await;
        } else if !pending.is_empty()
            && let Err(error) = tracker.recover(ctx, Error::outdated(), intent).await
        {
            return fail(&pending, error);
        }
    }
    Ok(())
}

async fn keep_unpaid_targets(ctx: &Context, board: &Board, writes: &[&Write]) -> Result<()> {
    let is_past_keep = |write: &&Write| Ranking::select(ctx, board, &write.ranking).is_ok_and(|one| one.is_expired());
    if writes.iter().any(is_past_keep) { keep_unpaid_periods(ctx, board).await } else { Ok(()) }
}
