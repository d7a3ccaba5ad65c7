//! Runs a request, or many in few round trips.

use std::cell::RefCell;

use foldhash::HashMap;
use futures_util::future::join_all;

use super::grouping::{group_length, stages};
use super::request::{Action, Request};
use crate::admin::boards;
use crate::board::name::Name;
use crate::error::{Error, Result};
use crate::exec::response::Response;
use crate::features::leagues::stored_seats;
use crate::features::profiles;
use crate::ranking::read::ties;
use crate::ranking::write::change::Deliver;
use crate::ranking::write::{apply, bulk};
use crate::store::context::Context;
use crate::store::rankings::ranking::Ranking;
use crate::store::rankings::replica_reads;

impl Request {
    pub async fn run(&self, ctx: &Context) -> Result<Response> {
        // All but the two common kinds are boxed, so that those do not carry the state of the others.
        let outcome = match &self.action {
            Action::Write(write) => apply::one(ctx, write).await,
            Action::Read(query) => {
                let read = async |ctx: &Context, ranking: &Ranking| {
                    if ranking.may_cut_a_tie() {
                        return query.read.run(ctx, &Box::pin(ties::kept_whole(ctx, ranking)).await?).await;
                    }
                    if !ranking.board.definition.format.seats_players() {
                        return query.read.run(ctx, ranking).await;
                    }
                    let group =
                        Box::pin(stored_seats::choose(ctx, ranking, &query.ranking, query.player.as_deref())).await?;
                    query.read.run(ctx, &group).await
                };
                replica_reads::with_ranking(ctx, &query.ranking, !query.uses_cache, read).await
            }
            Action::WriteRows(rows) => {
                let written = Box::pin(bulk::all(ctx, rows, None, |at| format!("row {}", at + 1))).await;
                written.map(|ignored| Response::rows_written(rows.len(), ignored))
            }
            Action::SetProfile(name, change) => {
                Box::pin(profiles::set(ctx, name, change)).await.map(|()| Response::Done)
            }
            Action::Move(plan) => Box::pin(plan.run(ctx)).await.map(Response::Bool),
            Action::Create(name, alteration) => Box::pin(boards::create(ctx, name, alteration)).await,
            Action::Batch(calls) => Ok(Box::pin(run_batch(ctx, calls)).await),
            Action::Other(operation) => operation.run(ctx).await,
        };
        outcome.map_err(|error| Error { maybe_applied: error.maybe_applied && self.writes, ..error })
    }
}

async fn run_batch(ctx: &Context, calls: &[Result<Request>]) -> Response {
    let ctx = &ctx.for_batch(calls.iter().flatten().any(|request| request.writes));
    let unanswered =
        |call: &Result<Request>| Err(call.as_ref().err().cloned().unwrap_or_else(|| Error::internal("no answer")));
    let outcomes = RefCell::new(calls.iter().map(unanswered).collect::<Vec<_>>());
    let run_board = async |(places, requests): &(Vec<usize>, Vec<&Request>)| {
        let mut start = 0;
        while start < requests.len() {
            let end = start + group_length(&ctx.memory, requests[start..].iter().copied());
            run_group(ctx, &requests[start..end], &|at, outcome| outcomes.borrow_mut()[places[start + at]] = outcome)
                .await;
            // Work that grows with the shards gets the timeout anew, as long as Redis answers.
            let reads_were_split = !requests[end - 1].writes && requests.get(end).is_some_and(|next| !next.writes);
            if reads_were_split && outcomes.borrow()[places[end - 1]].is_ok() {
                ctx.next_page();
            }
            start = end;
        }
    };
    for stage in stages(&ctx.memory, calls) {
        let mut by_board: HashMap<Option<&Name>, (Vec<usize>, Vec<&Request>)> = HashMap::default();
        for (at, request) in stage {
            let (places, requests) = by_board.entry(request.board.as_ref()).or_default();
            places.push(at);
            requests.push(request);
        }
        join_all(by_board.values().map(run_board)).await;
    }
    Response::Outcomes(outcomes.into_inner())
}

/// What became of neighbouring writes of a group, or of one other call.
enum Sent {
    Delivered {
        was_resent: bool,
    },
    /// A read that is kept back until the writes before it are known to have gone through at once.
    Read(usize, Result<Response>),
}

/// Runs calls that `group_length` has put together.
pub async fn run_group(ctx: &Context, requests: &[&Request], deliver: Deliver<'_>) {
    let last_write = requests.iter().rposition(|request| request.writes);
    let send = async |places: &Vec<usize>| {
        let (start, first) = (places[0], requests[places[0]]);
        let mut ctx = ctx.branch(first.writes);
        ctx.precedes_writes = last_write > Some(start);
        ctx.goes_with_writes |= last_write.is_some();
        let writes: Vec<_> = places.iter().filter_map(|&at| requests[at].as_write()).collect();
        if !writes.is_empty() {
            apply::each(&ctx, &writes, &|at, outcome| deliver(places[at], outcome)).await;
            return Sent::Delivered { was_resent: ctx.rounds() > 1 };
        }
        let outcome = Box::pin(first.run(&ctx)).await;
        if last_write.is_some() && !first.writes {
            return Sent::Read(start, outcome);
        }
        deliver(start, outcome);
        Sent::Delivered { was_resent: false }
    };
    let units = units(requests);

    // A read that went out behind a write has not seen it if the write had to be sent again.
    let (mut follows_resent_write, mut to_repeat) = (false, Vec::new());
    for sent in join_all(units.iter().map(send)).await {
        match sent {
            Sent::Delivered { was_resent } => follows_resent_write |= was_resent,
            Sent::Read(at, _) if follows_resent_write => to_repeat.push(at),
            Sent::Read(at, outcome) => deliver(at, outcome),
        }
    }
    let repeat = async |at: usize| {
        let mut ctx = ctx.branch(false);
        ctx.goes_with_writes = true;
        deliver(at, Box::pin(requests[at].run(&ctx)).await);
    };
    join_all(to_repeat.into_iter().map(repeat)).await;
}

/// The places of the calls that are sent as one. Writes with no read between them are, so that they keep their order.
fn units(requests: &[&Request]) -> Vec<Vec<usize>> {
    let (mut units, mut open_to_writes) = (Vec::<Vec<usize>>::new(), None::<usize>);
    for (at, request) in requests.iter().enumerate() {
        if request.as_write().is_some() {
            if let Some(open) = open_to_writes {
                units[open].push(at);
                continue;
            }
            open_to_writes = Some(units.len());
        } else if !request.writes {
            open_to_writes = None;
        }
        units.push(vec![at]);
    }
    units
}
