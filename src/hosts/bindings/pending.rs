//! A call that is under way, as the Lua layer drives it: step, call back if asked, answer, step again. It is the
//! first argument of each function here.

use leaderboard::api::check;
use leaderboard::api::value::Value;
use leaderboard::client::queue::ticket::Ticket;
use leaderboard::client::start::Pending;
use leaderboard::client::step::Step;
use leaderboard::error::{Code, Error, Result, quote};
use leaderboard::exec::callback::{Answer, Mapped, MappedFields};
use leaderboard::exec::response::Response;
use leaderboard::limits::EXACT;

use super::function::{Frame, PENDING, Returned};

/// Nothing while it waits; a callback's name and arguments; or at last `ok, result_or_err`.
pub fn step(frame: &Frame) -> Result<Returned> {
    let step = frame.with_first(&PENDING, |pending| match pending {
        Pending::Blocking(call) if call.is_inherited() => {
            Step::Done(Err(Code::Unsupported.error("the call belongs to the process that this one was forked from")))
        }
        Pending::Blocking(call) => call.step(),
        Pending::Queued(ticket) => ticket.step(),
    })?;
    Ok(match step {
        Step::Waiting => Returned::Nothing,
        Step::Done(outcome) => Returned::Outcome(outcome),
        Step::Asking(callback, mut arguments) => {
            arguments.insert(0, Response::Word(callback.name()));
            Returned::Values(arguments)
        }
    })
}

/// After the call come four arguments: the message of a failure, the new ids, the new fields with their times, and the
/// function's name. Each of the first three is nil unless it applies.
pub fn answer(frame: &Frame) -> Result<Returned> {
    let answer = match frame.arguments.get(2).as_text() {
        Some(message) => Err(Code::HandlerFailed.error(String::from_utf8_lossy(message))),
        None => mapped(frame.arguments.get(3), frame.arguments.get(4), frame.arguments.get(5))
            .map_err(|error| error.with_code(Code::HandlerFailed)),
    };
    frame.with_first(&PENDING, |pending| match pending {
        Pending::Blocking(call) => call.answer(answer),
        Pending::Queued(ticket) => ticket.answer(answer),
    })?;
    Ok(Returned::Nothing)
}

pub fn is_ready(frame: &Frame) -> Result<Returned> {
    let is_ready = frame.with_first(&PENDING, |pending| ticket(pending).is_ok_and(Ticket::is_ready))?;
    Ok(if is_ready { Returned::Outcome(Ok(Response::Done)) } else { Returned::Nothing })
}

pub fn wait(frame: &Frame) -> Result<Returned> {
    let timeout = check::timeout(frame.arguments.get(2))?;
    frame.with_first(&PENDING, |pending| Returned::Outcome(ticket(pending).and_then(|ticket| ticket.wait(timeout))))
}

fn ticket(pending: &Pending) -> Result<&Ticket> {
    match pending {
        Pending::Queued(ticket) => Ok(ticket),
        Pending::Blocking(_) => Err(Error::invalid("this call is not queued")),
    }
}

fn mapped(ids: Value, fields: Value, function: Value) -> Answer {
    let read_id =
        |_, id: Value| if matches!(id, Value::Boolean(false)) { Ok(None) } else { check::player(id).map(Some) };
    let ids = check::optional(ids.present(), |ids| check::list("ids", ids, read_id));
    let fields = check::optional(fields.present(), |rows| check::list("fields", rows, |_, row| new_fields(row)));
    Ok(Mapped {
        ids: ids
            .map_err(|error| {
                error.at(format!(
                    "{} returned no usable id",
                    String::from_utf8_lossy(function.as_text().unwrap_or_default())
                ))
            })?
            .unwrap_or_default(),
        fields: fields?.unwrap_or_default(),
    })
}

fn new_fields(row: Value) -> Result<MappedFields> {
    let [player, fields, time] = check::table("a row", row)?.get(["player_id", "fields", "time"])?;
    let read = || {
        let latest_s = (EXACT / 1_000_000) as f64;
        let seconds =
            check::optional(time.present(), |time| check::within("the time", time, "Unix seconds", latest_s))?;
        Ok((check::fields(fields)?, seconds.map(|seconds| ((seconds * 1e6) as u64).max(1))))
    };
    let player = quote(player.as_text().unwrap_or_default());
    read().map_err(|error: Error| error.at(format!("what map_fields returned for player {player}")))
}
