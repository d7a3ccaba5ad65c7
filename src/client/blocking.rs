//! Runs a call on the caller's thread.

use std::cell::RefCell;
use std::pin::{Pin, pin};
use std::rc::Rc;
use std::sync::Arc;
use std::task::{self, Poll, Waker};
use std::time::Instant;

use futures_channel::oneshot;

use super::Step;
use super::instance::Runtime;
use crate::command::{Cause, Failure};
use crate::error::Result;
use crate::ops::context::{Answer, Executor, Need, Question, Round};
use crate::ops::request::Request;
use crate::ops::response::Response;

/// For a request that does not call back.
pub fn call(runtime: &Arc<Runtime>, request: &Request) -> Result<Response> {
    let executor = Blocking::new(runtime);
    let ctx = runtime.context(executor.clone());
    let mut future = pin!(request.run(&ctx));
    loop {
        if let Some(outcome) = executor.advance(future.as_mut()) {
            return outcome;
        }
    }
}

/// A call that stops whenever one of the caller's functions is due, so that the caller can run it outside Rust,
/// where it is free to yield or raise.
pub struct Job {
    executor: Rc<Blocking>,
    future: Pin<Box<dyn Future<Output = Result<Response>>>>,
    question: Rc<RefCell<Option<Question>>>,
    awaited: Option<oneshot::Sender<Answer>>,
}

impl Job {
    pub fn new(runtime: &Arc<Runtime>, request: Request) -> Job {
        let (executor, question) = (Blocking::new(runtime), Rc::new(RefCell::new(None)));
        let asked = question.clone();
        let ctx = runtime.context(executor.clone()).with_caller(move |question| drop(asked.replace(Some(question))));
        Job { executor, future: Box::pin(async move { request.run(&ctx).await }), question, awaited: None }
    }

    /// Runs to the next question, or to the end, after which it must not be called again.
    pub fn step(&mut self) -> Step {
        self.awaited = None;
        loop {
            if let Some(outcome) = self.executor.advance(self.future.as_mut()) {
                return Step::Done(outcome);
            }
            if let Some(Question { function, arguments, answer }) = self.question.take() {
                self.awaited = Some(answer);
                return Step::Asking(function, arguments);
            }
        }
    }

    pub fn answer(&mut self, answer: Answer) {
        self.awaited.take().map(|awaited| awaited.send(answer));
    }

    pub fn is_inherited(&self) -> bool {
        self.executor.runtime.is_inherited()
    }
}

struct Blocking {
    runtime: Arc<Runtime>,
    rounds: RefCell<Vec<Round>>,
    pauses: RefCell<Vec<(Instant, oneshot::Sender<()>)>>,
}

impl Executor for Blocking {
    fn provide(&self, need: Need) {
        match need {
            Need::Round(round) => self.rounds.borrow_mut().push(round),
            Need::Pause { until, over } => self.pauses.borrow_mut().push((until, over)),
            Need::Aside(work) => work(),
        }
    }

    fn node_id(&self, slot: u16) -> usize {
        self.runtime.node_id(slot)
    }
}

impl Blocking {
    fn new(runtime: &Arc<Runtime>) -> Rc<Blocking> {
        Rc::new(Blocking { runtime: runtime.clone(), rounds: RefCell::default(), pauses: RefCell::default() })
    }

    /// Lets the call run until it needs something, and provides it.
    fn advance(&self, future: Pin<&mut (impl Future<Output = Result<Response>> + ?Sized)>) -> Option<Result<Response>> {
        if let Poll::Ready(outcome) = future.poll(&mut task::Context::from_waker(Waker::noop())) {
            self.runtime.stats.count_outcome(&outcome);
            return Some(outcome);
        }
        let mut pauses = self.pauses.borrow_mut();
        pauses.retain(|(_, over)| !over.is_canceled());
        if !self.exchange(self.rounds.take())
            && let Some(first) = pauses.iter().map(|(until, _)| *until).min()
        {
            std::thread::sleep(first.saturating_duration_since(Instant::now()));
        }
        for (_, over) in pauses.extract_if(.., |(until, _)| *until <= Instant::now()) {
            over.send(()).ok();
        }
        None
    }

    /// Sends the rounds as one pipeline for each node. False if there are none.
    fn exchange(&self, mut rounds: Vec<Round>) -> bool {
        let Some(deadline) = rounds.iter().map(|round| round.deadline).min() else { return false };
        let lengths: Vec<usize> = rounds.iter().map(|round| round.commands.len()).collect();
        let commands = rounds.iter_mut().map(|round| std::mem::take(&mut round.commands)).reduce(|mut all, more| {
            all.extend(more);
            all
        });
        let commands = commands.unwrap_or_default();
        self.runtime.stats.count_round_trip();
        let answers = match self.runtime.transport() {
            Ok(transport) => transport.exchange(commands, deadline),
            Err(error) => commands
                .into_iter()
                .map(|command| (command, Err(Failure { cause: Cause::Refused, error: error.clone() })))
                .collect(),
        };
        let mut answers = answers.into_iter();
        for (round, length) in rounds.into_iter().zip(lengths) {
            round.answers.send(answers.by_ref().take(length).collect()).ok();
        }
        true
    }
}
