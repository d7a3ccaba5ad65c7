//! Many writes that are answered as one, and what to send again if some fail.

use std::cell::RefCell;
use std::collections::{BTreeSet, HashMap};

use super::apply::apply;
use super::change::{Change, Mode, Write};
use super::plan;
use super::write_script::LoadJob;
use crate::error::{Error, FailedRows, Result};
use crate::exec::response::Response;
use crate::store::context::Context;
use crate::store::rankings::request_ids::callers_id;

/// Writes to one board, of which none is sent unless all are valid. `name_row` says which one an error is about.
///
/// Returns the rows, from 1, that did not count, each with its status.
pub async fn all(
    ctx: &Context,
    writes: &[Write],
    job: Option<LoadJob<'_>>,
    name_row: impl Fn(usize) -> String,
) -> Result<Vec<(usize, &'static str)>> {
    let (failures, ignored) = (RefCell::new(Vec::new()), RefCell::new(Vec::new()));
    let collect = |at, outcome: Result<Response>| match outcome {
        Ok(Response::Word(status)) => ignored.borrow_mut().push((at + 1, status)),
        Ok(_) => {}
        Err(error) => failures.borrow_mut().push((at, error)),
    };
    let writes: Vec<&Write> = writes.iter().collect();
    apply(ctx, &writes, Mode::Bulk, job, &collect).await.map_err(|(at, refusal)| refusal.at(name_row(at)))?;
    let mut failures: Vec<(usize, Error)> = failures.into_inner();
    failures.sort_by_key(|(at, _)| *at);
    let Some((at, first)) = failures.first() else { return Ok(ignored.into_inner()) };
    let board = ctx.memory.board(&writes[0].ranking.name);
    let accumulates = |at: usize| {
        board.as_ref().and_then(|board| plan::row(board, writes[at]).ok()).is_none_or(|row| row.accumulates())
    };
    let has_failed = |at: usize| failures.binary_search_by_key(&at, |(failed, _)| *failed).is_ok();
    let is_repeatable = (0..writes.len()).all(|at| has_failed(at) || !accumulates(at));
    let mut first = first.clone();
    if !is_repeatable {
        first.message.push_str("; the other rows were added, so send only those in err.rows again");
    }
    let is_safe = |(at, error): &&(usize, Error)| !error.maybe_applied || !accumulates(*at);
    let rows = FailedRows {
        to_send_again: to_send_again(&writes, failures.iter().filter(is_safe).map(|(at, _)| *at).collect()),
        maybe_applied: failures.iter().filter(|(_, error)| error.maybe_applied).map(|(at, _)| at + 1).collect(),
    };
    Err(Error {
        retryable: is_repeatable && failures.iter().all(|(_, error)| error.retryable),
        maybe_applied: !rows.maybe_applied.is_empty(),
        rows: Some(rows.into()),
        ..first.at(format!("{} of {} rows failed, the first at {}", failures.len(), writes.len(), name_row(*at)))
    })
}

/// The 1-based rows that failed. A player's rows under one request id are told apart by counting them, so a later
/// one sent alone would pass for the first. It takes the earlier ones along, which will be duplicates.
fn to_send_again(writes: &[&Write], mut rows: BTreeSet<usize>) -> Vec<usize> {
    let counted_among = |at: usize| match &writes[at].change {
        Change::Update(update) => Some((&writes[at].player, callers_id(update.request_id.as_ref()?)?)),
        Change::Remove { .. } | Change::Join { .. } | Change::Swap { .. } => None,
    };
    let last_failed: HashMap<_, usize> = rows.iter().filter_map(|&at| Some((counted_among(at)?, at))).collect();
    let comes_earlier = |at: &usize| counted_among(*at).is_some_and(|kin| last_failed.get(&kin) > Some(at));
    rows.extend((0..writes.len()).filter(comes_earlier));
    rows.into_iter().map(|at| at + 1).collect()
}
