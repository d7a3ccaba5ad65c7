//! Starts a call of a method, on the executor that its caller asks for.

use std::sync::Arc;
use std::time::Instant;

use super::blocking::{self, BlockingCall};
use super::instance::Runtime;
use super::queue::caller::Caller;
use super::queue::ticket::Ticket;
use super::{metrics, stats};
use crate::api::grouping::board_of_shared_profile;
use crate::api::method::{Arguments, Call, Effect, Method, Parser, Queueing};
use crate::api::request::{Action, InstanceCall, Request, Timing};
use crate::api::table::METHODS;
use crate::api::value::Value;
use crate::board::name::Name;
use crate::board::realm::Realm;
use crate::error::{Code, Result};
use crate::exec::response::Response;
use crate::threads::lock;

/// How a proxy runs its calls. `proxy.lua` has the same numbers.
#[derive(Clone, Copy, PartialEq)]
pub enum Manner {
    Blocking = 0,
    Queued = 1,
    Yielding = 2,
}

pub enum Started {
    Finished(Result<Response>),
    Pending(Pending),
}

pub enum Pending {
    Blocking(Box<BlockingCall>),
    Queued(Ticket),
}

impl Runtime {
    /// `place` is that of the method's name in the table. `realm` is the proxy's, within the instance's. `caller` is asked for only if the queue is concerned.
    pub fn start(
        &self,
        place: usize,
        method: Result<&Method>,
        arguments: Arguments,
        realm: &Realm,
        manner: Manner,
        caller: impl Fn() -> Arc<Caller>,
    ) -> Started {
        let stats = &self.resources.stats;
        if !method.as_ref().is_ok_and(|method| matches!(method.name, "stats" | "metrics")) {
            stats.count_call(place);
        }
        let start =
            || self.try_start(place, method?, &self.call_with(arguments, &self.full_realm(realm)?), manner, caller);
        start().unwrap_or_else(|refusal| {
            stats.count_error(place, &refusal);
            Started::Finished(Err(refusal))
        })
    }

    /// For a host that is not Lua, and gives as many arguments as it has. It counts as a call.
    pub fn request(&self, method: &Method, given: &[Value], realm: &Realm) -> Result<Request> {
        let (mut arguments, place) = (Arguments::default(), stats::place_of(method));
        arguments[..given.len()].copy_from_slice(given);
        self.resources.stats.count_call(place);
        let realm = self.full_realm(realm)?;
        let call = self.call_with(arguments, &realm);
        Ok(self.in_its_turn(timed_request(place, method, &call)?, method, &call, None))
    }

    /// Puts the request behind the queued writes that its method waits for. A host that is not Lua has queued none itself.
    fn in_its_turn(&self, request: Request, method: &Method, call: &Call, caller: Option<Arc<Caller>>) -> Request {
        let only_of = match (method.effect, &caller) {
            (Effect::Reads, _) | (Effect::Writes, None) => return request,
            (Effect::Writes, own) => own.as_ref(),
            (Effect::ReadsWhole | Effect::WritesWhole, _) => None,
        };
        let boards = method.boards(call, &request);
        self.queue.behind_writes(request, only_of, boards.as_deref())
    }

    /// Those beside the request's own whose queued writes it must not overtake.
    fn other_boards_to_follow(&self, request: &Request, manner: Manner, caller: impl Fn() -> Arc<Caller>) -> Vec<Name> {
        if let Some(board) = board_of_shared_profile(&self.resources.memory, request) {
            let last = lock(&caller().last_profile_board).replace(board.clone());
            return last.into_iter().filter(|last| last != board).collect();
        }
        match &request.action {
            Action::Read(query) if manner == Manner::Queued && request.sources() > 1 => query.ranking.board_names(),
            _ => Vec::new(),
        }
    }

    /// Takes a realm as a proxy has it.
    pub fn full_realm(&self, realm: &Realm) -> Result<Realm> {
        self.resources.config().realm.join(realm)
    }

    fn call_with<'a>(&self, arguments: Arguments<'a>, realm: &'a Realm) -> Call<'a> {
        Call { arguments, now_s: self.resources.memory.clock.now_s(), realm, methods: METHODS }
    }

    fn try_start(
        &self,
        place: usize,
        method: &Method,
        call: &Call,
        manner: Manner,
        caller: impl Fn() -> Arc<Caller>,
    ) -> Result<Started> {
        if manner == Manner::Queued && method.queueing == Queueing::Neither {
            let name = method.name;
            return Err(Code::Unsupported.error(format!("{name} cannot be queued; call it on a yielding proxy")));
        }
        if let Parser::Instance(parse) = method.parser {
            method.check_no_surplus(call)?;
            return Ok(self.answer(parse(call)?, manner, caller));
        }
        let mut request = timed_request(place, method, call)?;
        let other_boards = self.other_boards_to_follow(&request, manner, &caller);
        if manner != Manner::Queued && self.queue.queued_writes() > 0 {
            request = self.in_its_turn(request, method, call, Some(caller()));
        }
        if !other_boards.is_empty() {
            request = self.queue.behind_writes(request, Some(&caller()), Some(&other_boards));
        }
        Ok(match manner {
            Manner::Blocking if request.calls_back => {
                Started::Pending(Pending::Blocking(BlockingCall::new(&self.resources, request).into()))
            }
            Manner::Blocking => Started::Finished(blocking::call(&self.resources, &request)),
            Manner::Queued | Manner::Yielding => {
                Started::Pending(Pending::Queued(self.queue.submit(caller(), request, manner == Manner::Yielding)?))
            }
        })
    }

    fn answer(&self, call: InstanceCall, manner: Manner, caller: impl Fn() -> Arc<Caller>) -> Started {
        match call {
            InstanceCall::Stats => Started::Finished(Ok(self.report())),
            InstanceCall::Metrics => Started::Finished(Ok(Response::text(metrics::text(self)))),
            InstanceCall::SetTime { now_ms } => {
                self.resources.memory.clock.set(now_ms, self.resources.config().testing);
                Started::Finished(Ok(Response::Done))
            }
            InstanceCall::Flush { timeout } => {
                let ticket = self.queue.flush(caller(), timeout.unwrap_or(self.resources.config().flush_timeout()));
                if manner == Manner::Blocking {
                    Started::Finished(ticket.wait(None))
                } else {
                    Started::Pending(Pending::Queued(ticket))
                }
            }
        }
    }
}

fn timed_request(place: usize, method: &Method, call: &Call) -> Result<Request> {
    let mut request = method.request(call)?;
    request.timing = Some(Timing { method: place, started: Instant::now() });
    Ok(request)
}
