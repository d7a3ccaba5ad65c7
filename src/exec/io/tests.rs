//! The rules for retries and deadlines, apart from any socket.

use std::cell::RefCell;

use futures_util::FutureExt;

use super::*;

const TIMEOUT: Duration = Duration::from_secs(60);

/// Answers each round at once: a command fails with the next of these causes, or succeeds when they have run out.
#[derive(Default)]
pub struct Scripted {
    causes: RefCell<Vec<Option<Cause>>>,
    /// The slots of each round's commands.
    sent: RefCell<Vec<Vec<u16>>>,
    deadlines: RefCell<Vec<(Instant, bool)>>,
}

impl Executor for Scripted {
    fn provide(&self, need: Need) {
        let round = match need {
            Need::Round(round) => round,
            Need::Pause { over, .. } => return over.send(()).unwrap(),
            Need::Aside(work) => return work(),
        };
        self.sent.borrow_mut().push(round.commands.iter().map(|command| command.slot).collect());
        self.deadlines.borrow_mut().push((round.deadline, round.is_last_chance));
        let answer = |command| match self.causes.borrow_mut().pop().flatten() {
            Some(cause) => {
                let code = if cause == Cause::Unreachable { Code::ConnectionFailed } else { Code::QueryFailed };
                (command, Err(Failure { cause, error: code.error("failed").retryable(true) }))
            }
            None => (command, Ok(Value::Nil)),
        };
        round.answers.send(round.commands.into_iter().map(answer).collect()).ok();
    }

    fn node_id(&self, _: u16) -> usize {
        0
    }

    fn choose_replicas(&self) -> Option<ReplicaChoice> {
        Some(ReplicaChoice { list_number: 0, turn: 0, is_in_cluster: false })
    }
}

fn failing_with(causes: &[Option<Cause>]) -> (Io, Rc<Scripted>) {
    let causes = RefCell::new(causes.iter().rev().copied().collect());
    let executor = Rc::new(Scripted { causes, ..Scripted::default() });
    (Io::new(executor.clone(), TIMEOUT), executor)
}

/// How often the command is sent when it fails twice in this way, and whether it may then have been applied.
fn attempts(command: Command, cause: Cause, is_queued: bool) -> (usize, bool) {
    let (mut io, executor) = failing_with(&[Some(cause); 2]);
    if is_queued {
        io = io.retrying_until(Instant::now() + TIMEOUT);
    }
    let outcome = io.one(command).now_or_never().unwrap();
    (executor.sent.take().len(), outcome.is_err_and(|error| error.maybe_applied))
}

#[test]
fn a_replica_gets_one_short_try() {
    let (io, executor) = failing_with(&[Some(Cause::Unready)]);
    assert!(io.on_replicas().unwrap().one(Command::read(0, "PING")).now_or_never().unwrap().is_err());
    assert!(matches!(executor.deadlines.take()[..], [(deadline, _)] if deadline <= Instant::now() + REPLICA_TIMEOUT));
}

#[test]
fn a_plain_write_is_sent_again_only_if_it_did_not_run() {
    let attempts = |cause| attempts(Command::write(0, "ZADD"), cause, false);
    assert_eq!(attempts(Cause::Redirected), (3, false));
    assert_eq!(attempts(Cause::Unready), (3, false));
    assert_eq!(attempts(Cause::Refused), (1, false));
    assert_eq!(attempts(Cause::Unreachable), (1, false));
    assert_eq!(attempts(Cause::Unanswered), (1, true));
}

#[test]
fn an_unanswered_read_is_repeated_once() {
    assert_eq!(attempts(Command::read(0, "GET"), Cause::Unanswered, false), (2, false));
}

#[test]
fn a_queued_write_outlasts_all_but_a_refusal() {
    let attempts = |cause| attempts(Command::write(0, "ZADD"), cause, true);
    assert_eq!(attempts(Cause::Unreachable), (3, false));
    assert_eq!(attempts(Cause::Unanswered), (3, false));
    assert_eq!(attempts(Cause::Refused), (1, false));
}

#[test]
fn a_write_that_was_once_unanswered_may_have_been_applied_however_it_ends() {
    let (io, _) = failing_with(&[Some(Cause::Unanswered), Some(Cause::Refused)]);
    let io = io.retrying_until(Instant::now() + TIMEOUT);
    assert!(io.one(Command::write(0, "ZADD")).now_or_never().unwrap().unwrap_err().maybe_applied);
}

#[test]
fn reads_are_repeated_together_and_writes_alone() {
    for (new, repeated) in [(Command::read as fn(u16, &str) -> Command, vec![1, 2]), (Command::write, vec![2])] {
        let (io, executor) = failing_with(&[None, Some(Cause::Redirected)]);
        io.all(vec![new(1, "A"), new(2, "B")]).now_or_never().unwrap().unwrap();
        assert_eq!(executor.sent.take(), [vec![1, 2], repeated]);
    }
}

#[test]
fn nothing_is_sent_after_the_deadline_until_the_next_page() {
    let (io, executor) = failing_with(&[]);
    let io = io.until(Instant::now());
    let late = io.one(Command::write(0, "ZADD")).now_or_never().unwrap().unwrap_err();
    assert!(late.retryable && !late.maybe_applied && executor.sent.take().is_empty());
    io.next_page();
    assert!(io.one(Command::write(0, "ZADD")).now_or_never().unwrap().is_ok());
}

#[test]
fn a_pause_that_would_leave_no_time_is_refused() {
    let (io, _) = failing_with(&[]);
    assert_eq!(io.pause(TIMEOUT / 2).now_or_never(), Some(true));
    assert_eq!(io.pause(TIMEOUT).now_or_never(), Some(false));
}

#[test]
fn each_attempt_of_a_queued_write_gets_one_timeout_and_its_reads_no_more() {
    let (io, executor) = failing_with(&[]);
    let io = io.retrying_until(Instant::now() + 10 * TIMEOUT);
    io.one(Command::write(0, "ZADD")).now_or_never().unwrap().unwrap();
    let (deadline, is_last_chance) = executor.deadlines.take()[0];
    assert!(deadline <= Instant::now() + TIMEOUT && !is_last_chance);
    assert!(io.branch(true).time_left() > TIMEOUT && io.branch(false).time_left() <= TIMEOUT);
}

#[test]
fn a_script_that_failed_halfway_may_have_been_applied() {
    let (io, _) = failing_with(&[]);
    let error = Error { maybe_applied: true, ..Code::QueryFailed.error("failed halfway") };
    let answers = vec![(Command::write(0, "EVALSHA"), Err(Failure { cause: Cause::Refused, error }))];
    assert!(io.retry(answers).now_or_never().unwrap().remove(0).unwrap_err().maybe_applied);
}

#[test]
fn a_write_that_went_out_once_does_not_end_as_one_that_was_never_sent() {
    let (io, _) = failing_with(&[Some(Cause::Unreachable)]);
    let error = Error { maybe_applied: true, ..Code::QueryFailed.error("no answer") };
    let answers = vec![(Command::write(0, "EVALSHA"), Err(Failure { cause: Cause::Unready, error }))];
    let error = io.retry(answers).now_or_never().unwrap().remove(0).unwrap_err();
    assert_eq!((error.code, error.maybe_applied), (Code::QueryFailed, true));
}
