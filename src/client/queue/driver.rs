//! The thread that runs every background call of an instance. It waits on nothing but its inbox.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::pin::pin;
use std::rc::Rc;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::task::{self, Poll, Wake, Waker};
use std::time::{Duration, Instant};

use foldhash::HashMap;
use futures_channel::oneshot;
use futures_util::future::{Either, LocalBoxFuture, select};
use futures_util::stream::FuturesUnordered;
use futures_util::{FutureExt, StreamExt};

use super::board_queue::{BoardQueue, REVIEW_INTERVAL};
use super::call::{Accounts, CallState, QueuedCall};
use super::inbox::{Event, Inbox, Load};
use super::node_threads::NodeThreads;
use super::unrouted::Unrouted;
use crate::api::grouping::{is_one_step_write, known_shards};
use crate::api::request::{RankRange, Request};
use crate::api::run::run_group;
use crate::board::name::Name;
use crate::board::selector::Selector;
use crate::client::resources::Resources;
use crate::command::ReplicaChoice;
use crate::error::{Code, Result};
use crate::exec::executor::{Executor, Need};
use crate::exec::io::Io;
use crate::exec::response::Response;
use crate::threads::{self, lock};
use crate::transport::config::Topology;

/// After this long, the unanswered part of a group for several nodes stops holding up its board's queue.
const STALLS_AFTER: Duration = Duration::from_millis(25);

const UNANSWERED: [Code; 2] = [Code::ConnectionFailed, Code::QueryFailed];

/// A caller's address, whether its calls are awaited, and the board.
type QueueKey = (usize, bool, Name);

struct Needs {
    resources: Arc<Resources>,
    list: RefCell<Vec<Need>>,
}

impl Executor for Needs {
    fn provide(&self, need: Need) {
        self.list.borrow_mut().push(need);
    }

    fn node_id(&self, slot: u16) -> usize {
        self.resources.node_id(slot)
    }

    fn choose_replicas(&self) -> Option<ReplicaChoice> {
        self.resources.choose_replicas()
    }
}

struct Woken(AtomicBool);

impl Wake for Woken {
    fn wake(self: Arc<Woken>) {
        self.0.store(true, Relaxed);
    }
}

struct Driver {
    accounts: Arc<Accounts>,
    inbox: Arc<Inbox>,
    needs: Rc<Needs>,
    tasks: FuturesUnordered<LocalBoxFuture<'static, ()>>,
    board_queues: HashMap<QueueKey, Rc<RefCell<BoardQueue>>>,
    unrouted: Unrouted,
    nodes: NodeThreads,
    pauses: BTreeMap<Instant, Vec<oneshot::Sender<()>>>,
    flushes: Vec<(Arc<CallState>, Instant)>,
}

pub fn run(accounts: &Arc<Accounts>, inbox: &Arc<Inbox>) {
    supervise(accounts, inbox, Driver::drive);
}

#[derive(PartialEq)]
enum DriverExit {
    Idle,
    Panic,
}

/// After a panic, every call that the driver had taken fails, and a new driver takes those that come later.
fn supervise(accounts: &Arc<Accounts>, inbox: &Arc<Inbox>, mut drive: impl FnMut(&mut Driver) -> DriverExit) {
    let mut flushes = Vec::new();
    loop {
        let mut driver = Driver::new(accounts.clone(), inbox.clone(), flushes);
        let ending = catch_unwind(AssertUnwindSafe(|| drive(&mut driver))).unwrap_or(DriverExit::Panic);
        flushes = std::mem::take(&mut driver.flushes);
        catch_unwind(AssertUnwindSafe(|| driver.stop())).ok();
        if ending == DriverExit::Idle {
            return;
        }
        inbox.forget_replies();
    }
}

impl Driver {
    fn new(accounts: Arc<Accounts>, inbox: Arc<Inbox>, flushes: Vec<(Arc<CallState>, Instant)>) -> Driver {
        let resources = &accounts.resources;
        Driver {
            needs: Rc::new(Needs { resources: resources.clone(), list: RefCell::default() }),
            tasks: FuturesUnordered::new(),
            board_queues: HashMap::default(),
            unrouted: Unrouted::new(resources.clone(), inbox.clone()),
            nodes: NodeThreads::new(resources.clone(), inbox.clone()),
            pauses: BTreeMap::new(),
            flushes,
            accounts,
            inbox,
        }
    }

    fn drive(&mut self) -> DriverExit {
        let mut wake_at = self.finish_flushes(Instant::now());
        while let Some(events) = self.inbox.next_events(wake_at, self.load()) {
            let has_panicked = events.iter().any(|event| matches!(event, Event::Panic));
            self.accept(events);
            if has_panicked {
                return DriverExit::Panic;
            }
            wake_at = self.work();
        }
        DriverExit::Idle
    }

    /// Dropping a call tells its ticket. What is already on its way to Redis is waited for, so nothing overtakes it.
    fn stop(self) {
        drop(self.tasks);
        drop(self.board_queues);
        self.nodes.stop();
    }

    fn load(&self) -> Load {
        match self.nodes.out_and_all() {
            (0, _) if self.tasks.is_empty() && self.flushes.is_empty() => Load::Idle,
            (out, all) if out > 0 && out == all => Load::Full,
            _ => Load::Busy,
        }
    }

    fn resources(&self) -> &Resources {
        &self.accounts.resources
    }

    fn accept(&mut self, events: Vec<Event>) {
        let mut same_reads: HashMap<(Selector, RankRange), Vec<QueuedCall>> = HashMap::default();
        for event in events {
            match event {
                Event::Replies(address, answers) => self.nodes.take_replies(&address, answers),
                Event::Answer(awaited, answer) => drop(awaited.send(answer)),
                Event::Flush(flush, deadline) => self.flushes.push((flush, deadline)),
                Event::Panic | Event::WorkDone => {}
                Event::Call(call) => match (&call.request.board, call.request.as_rank_range()) {
                    (Some(board), _) if self.needs_a_queue(&call) => {
                        let key = (Arc::as_ptr(&call.state.caller).addr(), call.state.is_awaited, board.clone());
                        self.board_queues.entry(key).or_default().borrow_mut().push(call);
                    }
                    (_, Some((ranking, range))) => same_reads.entry((ranking.clone(), range)).or_default().push(call),
                    _ => self.start(call),
                },
            }
        }
        for calls in same_reads.into_values() {
            self.start_as_one(calls);
        }
    }

    /// A coroutine has waited for its earlier calls, so it has no order to keep. It queues only to share a script.
    fn needs_a_queue(&self, call: &QueuedCall) -> bool {
        !call.state.is_awaited
            || is_one_step_write(&call.request, || known_shards(&self.resources().memory, &call.request))
    }

    fn start(&self, call: QueuedCall) {
        let state = call.state.clone();
        let adjust = |io: Io| io.until(call.deadline).with_caller(move |question| state.ask(question));
        let ctx = self.resources().context(self.needs.clone(), adjust);
        self.spawn(async move { call.finish(call.request.run(&ctx).await) });
    }

    /// These reads ask the same, and all were made before it is sent, so one answer is right for each.
    fn start_as_one(&self, calls: Vec<QueuedCall>) {
        let ctx = self.resources().context(self.needs.clone(), |io| io.until(calls[0].deadline));
        self.spawn(async move {
            let outcome = calls[0].request.run(&ctx).await;
            for call in &calls {
                call.finish(outcome.clone());
            }
        });
    }

    /// If there is no thread to be had, the work is dropped, which tells its call.
    fn set_aside(&self, work: Box<dyn FnOnce() + Send>) {
        let inbox = self.inbox.clone();
        let work = move || {
            catch_unwind(AssertUnwindSafe(work)).ok();
            inbox.post(Event::WorkDone);
        };
        threads::spawn("slb-file", work).ok();
    }

    /// A task that panics drops its calls, which tells their tickets.
    fn spawn(&self, task: impl Future<Output = ()> + 'static) {
        self.tasks.push(AssertUnwindSafe(task).catch_unwind().map(drop).boxed_local());
    }

    /// Does all that can be done now, and says when there will be more even if nothing arrives.
    fn work(&mut self) -> Option<Instant> {
        let woken = Arc::new(Woken(AtomicBool::new(false)));
        let waker = Waker::from(woken.clone());
        loop {
            let now = Instant::now();
            while let Some(due) = self.pauses.first_entry().filter(|first| *first.key() <= now) {
                for over in due.remove() {
                    over.send(()).ok();
                }
            }
            self.nodes.expire(now);
            woken.0.store(false, Relaxed);
            while let Poll::Ready(Some(())) = self.tasks.poll_next_unpin(&mut task::Context::from_waker(&waker)) {}
            for need in self.needs.list.take() {
                match need {
                    Need::Round(round) => self.unrouted.push(round),
                    Need::Pause { until, over } => self.pauses.entry(until).or_default().push(over),
                    Need::Aside(work) => self.set_aside(work),
                }
            }
            self.unrouted.release(|transport, round| self.nodes.add_round(transport, round));
            if !self.start_groups() && !woken.0.load(Relaxed) {
                break;
            }
        }
        self.nodes.send_waiting();
        let now = Instant::now();
        let review =
            self.board_queues.values().any(|queue| queue.borrow().has_stalled()).then(|| now + REVIEW_INTERVAL);
        let pause_end = self.pauses.keys().next().copied();
        [pause_end, self.unrouted.next_deadline(), self.nodes.next_deadline(), self.finish_flushes(now), review]
            .into_iter()
            .flatten()
            .min()
    }

    /// True if it has started any.
    fn start_groups(&mut self) -> bool {
        let mut has_started = false;
        for queue in self.board_queues.values() {
            let Some(calls) = queue.borrow_mut().take_group(&self.resources().memory) else { continue };
            self.spawn(self.run(CallGroup { queue: queue.clone(), calls }));
            has_started = true;
        }
        self.board_queues.retain(|_, queue| !queue.borrow().is_idle());
        has_started
    }

    fn run(&self, group: CallGroup) -> impl Future<Output = ()> + use<> {
        let (first, last) = (&group.calls[0], &group.calls[group.calls.len() - 1]);
        let adjust =
            |io: Io| if first.state.is_awaited { io.until(last.deadline) } else { io.retrying_until(last.deadline) };
        let (ctx, config) = (self.resources().context(self.needs.clone(), adjust), self.resources().config());
        let spans_nodes = matches!(config.transport.topology, Topology::Cluster(_))
            && known_shards(&ctx.memory, &first.request) != Some(1);
        let may_stall = spans_nodes && group.calls.iter().all(|call| call.request.as_one_players_write().is_some());
        let hung_at = Instant::now() + config.command_timeout() / 2;
        async move {
            let requests: Vec<&Request> = group.calls.iter().map(|call| &call.request).collect();
            let deliver = |at: usize, outcome: Result<Response>| {
                if outcome.as_ref().is_err_and(|error| UNANSWERED.contains(&error.code)) && Instant::now() > hung_at {
                    group.queue.borrow_mut().note_hang(spans_nodes);
                }
                group.calls[at].finish(outcome);
            };
            let mut running = pin!(run_group(&ctx, &requests, &deliver));
            if may_stall {
                match select(running.as_mut(), pin!(ctx.pause(STALLS_AFTER))).await {
                    Either::Left(_) => return,
                    Either::Right(_) => group.queue.borrow_mut().mark_stalled(&group.calls),
                }
            }
            running.await;
        }
    }

    /// Returns the earliest deadline of those that remain.
    fn finish_flushes(&mut self, now: Instant) -> Option<Instant> {
        self.flushes.retain(|(flush, deadline)| {
            let mut ledger = lock(&self.accounts.ledger);
            if ledger.is_done_before(flush.id) {
                // A caller who has stopped waiting must not take the failures with them.
                if Arc::strong_count(flush) > 1 {
                    flush.finish(ledger.report_failures());
                }
            } else if *deadline <= now {
                let message = format!("flush timed out with {} calls still queued; flush again", ledger.depth);
                flush.finish(Err(Code::QueryFailed.error(message).retryable(true)));
            } else {
                return true;
            }
            false
        });
        self.flushes.iter().map(|(_, deadline)| *deadline).min()
    }
}

/// However it ends, its board's queue moves on.
struct CallGroup {
    queue: Rc<RefCell<BoardQueue>>,
    calls: Rc<[QueuedCall]>,
}

impl Drop for CallGroup {
    fn drop(&mut self) {
        self.queue.borrow_mut().end_group(&self.calls);
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::api::table::method_named;
    use crate::client::config::Config;
    use crate::client::instance::Instance;
    use crate::client::queue::caller::Caller;

    #[test]
    fn a_panic_fails_the_calls_in_hand_and_the_queue_goes_on() {
        let folder = tempfile::tempdir().unwrap();
        let config = Config::from_url(&format!("unix://{}/absent.sock", folder.path().display())).unwrap();
        let runtime = Instance::new(config).runtime();
        let mut has_panicked = false;
        let panic_once = move |driver: &mut Driver| {
            if std::mem::replace(&mut has_panicked, true) {
                return driver.drive();
            }
            while driver.tasks.is_empty() {
                driver.accept(driver.inbox.next_events(None, Load::Busy).unwrap());
            }
            panic!("on purpose");
        };
        let (accounts, inbox) = (runtime.queue.accounts.clone(), runtime.queue.inbox.clone());
        let start = || threads::spawn("driver", move || supervise(&accounts, &inbox, panic_once)).map(drop);
        runtime.queue.inbox.post_or_start(Event::WorkDone, start);

        let ping = || {
            let request = runtime.request(method_named("ping"), &[], &Default::default()).unwrap();
            runtime.queue.submit(Caller::new(), request, true).unwrap().wait(Some(Duration::from_secs(60)))
        };
        assert!(ping().is_err_and(|error| error.message.contains("the call was lost")));
        assert!(ping().is_err_and(|error| error.code == Code::ConnectionFailed));
        assert_eq!(runtime.queue.depth(), 0);
    }
}
