//! What the table of methods says of each, and how a call of one becomes a request.

use super::check;
use super::request::{Action, InstanceCall, Request};
use super::value::Value;
use crate::board::name::Name;
use crate::board::realm::Realm;
use crate::error::{Error, Result};
use crate::exec::callback::Callback;

/// No method takes more than four. The fifth is there to be refused.
pub type Arguments<'a> = [Value<'a>; 5];

pub struct Method {
    pub name: &'static str,
    pub arguments: &'static [&'static str],
    pub effect: Effect,
    pub queueing: Queueing,
    /// The functions of the caller's that it may call. Each is an argument or an option, by its name.
    pub callbacks: &'static [Callback],
    pub parser: Parser,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Effect {
    Reads,
    /// It waits for the writes to its board that its Lua state has queued.
    Writes,
    /// These two work on a whole board, and wait for the writes to it that any Lua state has queued.
    ReadsWhole,
    WritesWhole,
}

/// A method that can be queued keeps its place among the calls on the board that is its first argument, if it has one.
#[derive(Clone, Copy, PartialEq)]
pub enum Queueing {
    QueueAndBatch,
    QueueOnly,
    Neither,
}

pub enum Parser {
    Request(fn(&Call) -> Result<Action>),
    Instance(fn(&Call) -> Result<InstanceCall>),
}

pub struct Call<'a> {
    pub arguments: Arguments<'a>,
    /// The instance's clock, which picks the current period.
    pub now_s: i64,
    pub realm: &'a Realm,
    /// What a batch may name.
    pub methods: &'static [Method],
}

impl Method {
    pub const fn new(
        name: &'static str,
        arguments: &'static [&'static str],
        effect: Effect,
        queueing: Queueing,
        parse: fn(&Call) -> Result<Action>,
    ) -> Method {
        Method { name, arguments, effect, queueing, callbacks: &[], parser: Parser::Request(parse) }
    }

    pub const fn of_instance(
        name: &'static str,
        arguments: &'static [&'static str],
        parse: fn(&Call) -> Result<InstanceCall>,
    ) -> Method {
        let (effect, queueing) = (Effect::Reads, Queueing::Neither);
        Method { name, arguments, effect, queueing, callbacks: &[], parser: Parser::Instance(parse) }
    }

    pub const fn calling(self, callbacks: &'static [Callback]) -> Method {
        Method { callbacks, ..self }
    }

    pub fn request(&self, call: &Call) -> Result<Request> {
        let Parser::Request(parse) = self.parser else { return Err(Error::internal("the method needs an instance")) };
        let mut action = parse(call)?;
        if let (Action::Read(query), Some(&"player_id")) = (&mut action, self.arguments.get(1)) {
            query.player = Some(check::player(call.arguments[1])?);
        }
        self.check_no_surplus(call)?;
        let board = match &action {
            Action::Write(write) => Some(write.ranking.name.clone()),
            Action::Read(query) => Some(query.ranking.name.clone()),
            _ if self.queueing == Queueing::Neither || self.arguments.is_empty() => None,
            _ => Some(call.selector(call.arguments[0])?.name),
        };
        Ok(Request {
            action,
            board,
            writes: matches!(self.effect, Effect::Writes | Effect::WritesWhole),
            calls_back: self.has_callback(call)?,
            timing: None,
        })
    }

    /// Lua would drop a surplus argument, and its caller would never learn that it has no effect.
    pub fn check_no_surplus(&self, call: &Call) -> Result<()> {
        let says_nothing = |value: &Value| value.is_absent() || value.as_table().is_some_and(|table| table.is_empty());
        match (self.arguments.len()..call.arguments.len()).find(|&at| !says_nothing(&call.arguments[at])) {
            None => Ok(()),
            Some(at) => Err(Error::invalid(format!(
                "{0} takes no options or anything else as argument {1}; call it as {0}({2})",
                self.name,
                at + 1,
                self.arguments.join(", ")
            ))),
        }
    }

    /// Those whose earlier writes matter to the request. `None` stands for all.
    pub fn boards(&self, call: &Call, request: &Request) -> Option<Vec<Name>> {
        if let Action::Batch(calls) = &request.action {
            return Some(calls.iter().flatten().filter(|one| one.writes).filter_map(|one| one.board.clone()).collect());
        }
        let places = ["name", "board", "from", "to"].into_iter().filter_map(|argument| self.place_of(argument));
        let selectors: Option<Vec<_>> = places.map(|at| call.selector_or_sources(call.arguments[at]).ok()).collect();
        let names: Vec<_> = selectors?.iter().flat_map(|one| one.board_names()).collect();
        (!names.is_empty()).then_some(names)
    }

    pub fn place_of(&self, argument: &str) -> Option<usize> {
        self.arguments.iter().position(|name| *name == argument)
    }

    fn has_callback(&self, call: &Call) -> Result<bool> {
        let argument = |name| self.place_of(name).map(|place| call.arguments[place]);
        for callback in self.callbacks {
            let function = match (argument(callback.name()), argument("options").and_then(Value::as_table)) {
                (Some(given), _) => given,
                (None, Some(options)) => options.get([callback.name()])?[0],
                (None, None) => Value::Nil,
            };
            if !function.is_absent() {
                return Ok(true);
            }
        }
        Ok(false)
    }
}
