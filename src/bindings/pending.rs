//! A call that is under way, as the Lua layer drives it: step, call back if asked, answer, step again.

use mlua::{Lua, MultiValue, UserData, UserDataMethods, Value};

use super::{push, value};
use crate::client::Step;
use crate::client::blocking::Job;
use crate::client::queue::ticket::Ticket;
use crate::error::{Code, Error, Result};
use crate::ops::context::{Answer, Callback};
use crate::ops::response::Response;

pub enum Pending {
    Blocking(Job),
    Queued(Ticket),
}

impl UserData for Pending {
    fn add_methods<M: UserDataMethods<Pending>>(methods: &mut M) {
        methods.add_method_mut("step", |lua, pending, ()| pending.step(lua));
        methods.add_method_mut("answer", |_, pending, (failure, ids): (Option<mlua::LuaString>, Value)| {
            let answer = match failure {
                Some(message) => Err(Code::HandlerFailed.error(message.to_string_lossy())),
                None => new_ids(&ids),
            };
            match pending {
                Pending::Blocking(job) => job.answer(answer),
                Pending::Queued(ticket) => ticket.answer(answer),
            }
            Ok(())
        });
        methods.add_method("ready", |_, pending, ()| Ok(pending.ticket().is_ok_and(Ticket::is_ready)));
        methods.add_method("wait", |lua, pending, timeout_ms: Value| {
            push::outcome(lua, &super::timeout(&timeout_ms).and_then(|timeout| pending.ticket()?.wait(timeout)))
        });
    }
}

impl Pending {
    /// Nothing while it waits; a callback's name and arguments; or at last `ok, result_or_err`.
    fn step(&mut self, lua: &Lua) -> mlua::Result<MultiValue> {
        let step = match self {
            Pending::Blocking(job) if job.is_inherited() => Step::Done(Err(
                Code::Unsupported.error("the call belongs to the process that this one was forked from")
            )),
            Pending::Blocking(job) => job.step(),
            Pending::Queued(ticket) => ticket.step(),
        };
        match step {
            Step::Waiting => Ok(MultiValue::new()),
            Step::Done(outcome) => push::outcome(lua, &outcome),
            Step::Asking(function, mut arguments) => {
                let name = match function {
                    Callback::Handler => "handler",
                    Callback::OnProgress => "on_progress",
                    Callback::MapIds => "map_id",
                };
                arguments.insert(0, Response::Word(name));
                push::values(lua, &arguments)
            }
        }
    }

    fn ticket(&self) -> Result<&Ticket> {
        match self {
            Pending::Queued(ticket) => Ok(ticket),
            Pending::Blocking(_) => Err(Error::invalid("this call is not queued")),
        }
    }
}

fn new_ids(ids: &Value) -> Answer {
    if ids.is_nil() {
        return Ok(Vec::new());
    }
    // A list cannot hold nil, so it comes as false.
    let read =
        value::list("ids", ids, |_, id| value::player(if id == Value::Boolean(false) { &Value::Nil } else { &id }));
    read.map_err(|error| error.at("map_id returned no usable id").with_code(Code::HandlerFailed))
}
