//! Runs many calls in few round trips, with the results that they would have had one after another.

use std::cell::RefCell;
use std::collections::{HashMap, HashSet};

use futures_util::future::join_all;

use super::context::Context;
use super::request::Request;
use super::response::Response;
use super::write::{self, Deliver};
use crate::board::selector::Name;
use crate::error::{Error, Result};

pub async fn batch(ctx: &Context, calls: &[Result<Request>]) -> Response {
    let unanswered = |call: &Result<Request>| Err(call.as_ref().err().cloned().unwrap_or_else(Error::outdated));
    let outcomes = RefCell::new(calls.iter().map(unanswered).collect::<Vec<_>>());
    let mut by_board: HashMap<Option<&Name>, (Vec<usize>, Vec<&Request>)> = HashMap::new();
    for (at, request) in calls.iter().enumerate().filter_map(|(at, call)| Some((at, call.as_ref().ok()?))) {
        let (places, requests) = by_board.entry(request.board()).or_default();
        places.push(at);
        requests.push(request);
    }
    let outcomes_ref = &outcomes;
    join_all(by_board.values().map(async |(places, requests)| {
        let mut start = 0;
        while start < requests.len() {
            let end = start + flight_length(ctx, requests[start..].iter().copied());
            fly(ctx, &requests[start..end], &|at, outcome| outcomes_ref.borrow_mut()[places[start + at]] = outcome)
                .await;
            start = end;
        }
    }))
    .await;
    Response::Outcomes(outcomes.into_inner())
}

/// `None` while the stored definition of the request's board is not known.
pub fn is_sharded(ctx: &Context, request: &Request) -> Option<bool> {
    ctx.memory.board(request.board()?).filter(|board| board.is_stored()).map(|board| board.is_sharded())
}

/// How many of these calls, all for one board, can be in flight together. It is at least one.
///
/// Reads go with reads and writes with writes. The two mix only on a known, unsharded board, where each call is
/// one command on one connection, and only while no player is written twice, since a write may have to be re-sent.
pub fn flight_length<'a>(ctx: &Context, requests: impl Iterator<Item = &'a Request> + Clone) -> usize {
    let may_mix = requests.clone().next().is_some_and(|first| is_sharded(ctx, first) == Some(false));
    let is_write = |request: &&Request| matches!(request, Request::Write(write) if may_mix || !write.wants_rank());
    let is_read = |request: &&Request| matches!(request, Request::Read(..) | Request::Ping);
    let alike = requests.clone().take_while(is_write).count().max(requests.clone().take_while(is_read).count());
    if !may_mix || requests.clone().nth(alike).is_none() {
        return alike.max(1);
    }
    let mut written = HashSet::new();
    let fits = |request: &&'a Request| match request {
        Request::Write(write) => written.insert(&write.player),
        other => is_read(other),
    };
    requests.take_while(fits).count().max(alike).max(1)
}

/// Runs one flight of calls.
pub async fn fly(ctx: &Context, requests: &[&Request], deliver: Deliver<'_>) {
    let mut start = 0;
    let groups = requests.chunk_by(|a, b| matches!((a, b), (Request::Write(_), Request::Write(_)))).map(|group| {
        start += group.len();
        (start - group.len(), group)
    });
    let has_writes = requests.iter().any(|request| request.writes());
    let run = async |(start, group): (usize, &[&Request])| {
        let ctx = ctx.branch(group[0].writes());
        let writes: Vec<_> =
            group.iter().filter_map(|r| if let Request::Write(write) = r { Some(write) } else { None }).collect();
        if !writes.is_empty() {
            write::each(&ctx, &writes, &|at, outcome| deliver(start + at, outcome)).await;
            return (ctx.rounds() > 1, None);
        }
        let outcome = Box::pin(group[0].run(&ctx)).await;
        if has_writes && !group[0].writes() {
            return (false, Some((start, outcome)));
        }
        deliver(start, outcome);
        (false, None)
    };
    // A read that went out behind a write has not seen it if the write had to be sent again.
    let (mut is_spoiled, mut again) = (false, Vec::new());
    for (was_resent, read) in join_all(groups.map(run)).await {
        is_spoiled |= was_resent;
        match read {
            Some((at, _)) if is_spoiled => again.push(at),
            Some((at, outcome)) => deliver(at, outcome),
            None => {}
        }
    }
    join_all(again.into_iter().map(async |at| deliver(at, Box::pin(requests[at].run(&ctx.branch(false))).await))).await;
}
