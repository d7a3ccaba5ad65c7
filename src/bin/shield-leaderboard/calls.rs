//! The command `call`: a line of JSON in, and a line of JSON out, until the input ends.

use std::io::{self, BufRead, BufReader, BufWriter, Read, StdoutLock, Write};

use bumpalo::Bump;
use leaderboard::api::method::{Arguments, Method, Queueing};
use leaderboard::api::request::{Action, Request};
use leaderboard::api::table::METHODS;
use leaderboard::client::blocking;
use leaderboard::client::queue::caller::Caller;
use leaderboard::client::start::{Manner, Started};
use leaderboard::error::{Code, Error, Result, unknown};
use leaderboard::exec::response::Response;
use serde_json::Value as Json;

use super::client::Client;
use super::json;
use super::output::json_text;

const LONGEST_LINE: usize = 16 << 20;
/// So many lines list no more entries than one batch may, and take far less than its timeout.
const LINES_TOGETHER: usize = 100;

pub fn serve(client: &Client) -> super::failure::Result<()> {
    let mut server = Server { client, out: BufWriter::new(io::stdout().lock()), waiting: Vec::new() };
    match server.run(BufReader::with_capacity(1 << 16, io::stdin().lock())) {
        Err(cause) if cause.kind() != io::ErrorKind::BrokenPipe => Err(Code::IoFailed.error(cause.to_string()).into()),
        _ => Ok(()),
    }
}

struct Server<'a> {
    client: &'a Client,
    out: BufWriter<StdoutLock<'static>>,
    /// The lines that will go to Redis together.
    waiting: Vec<Result<Request>>,
}

impl Server<'_> {
    fn run(&mut self, mut input: BufReader<impl Read>) -> io::Result<()> {
        let mut line = Vec::new();
        loop {
            if self.waiting.len() == LINES_TOGETHER || !input.buffer().contains(&b'\n') {
                self.answer_waiting()?;
            }
            line.clear();
            if (&mut input).take(LONGEST_LINE as u64 + 1).read_until(b'\n', &mut line)? == 0 {
                return Ok(());
            }
            if line.len() > LONGEST_LINE && !line.ends_with(b"\n") {
                input.skip_until(b'\n')?;
                self.waiting
                    .push(Err(Error::invalid(format!("the line is longer than the limit of {LONGEST_LINE} bytes"))));
                continue;
            }
            match parse(&line) {
                Ok((place, given)) => self.call(place, &given)?,
                Err(error) => self.waiting.push(Err(error)),
            }
        }
    }

    /// `place` is the method's in the table.
    fn call(&mut self, place: usize, given: &[Json]) -> io::Result<()> {
        let (Client { runtime, realm, .. }, method, room) = (self.client, &METHODS[place], Bump::new());
        let given = json::arguments(&room, method, given);
        let arguments: Arguments = std::array::from_fn(|at| given.get(at).copied().unwrap_or_default());
        if method.queueing == Queueing::QueueAndBatch {
            self.waiting.push(runtime.request(method, &arguments, realm));
            return Ok(());
        }
        self.answer_waiting()?;
        self.answer(match runtime.start(place, Ok(method), arguments, realm, Manner::Blocking, Caller::new) {
            Started::Finished(outcome) => outcome,
            Started::Pending(_) => Err(Error::internal("a call with no function was left pending")),
        })
    }

    fn answer_waiting(&mut self) -> io::Result<()> {
        let count = self.waiting.len();
        if count > 0 {
            let action = Action::Batch(std::mem::take(&mut self.waiting));
            let batch = Request { action, board: None, writes: true, calls_back: false, timing: None };
            let outcomes = match blocking::call(&self.client.runtime.resources, &batch) {
                Ok(Response::Outcomes(outcomes)) => outcomes,
                other => vec![other; count],
            };
            outcomes.into_iter().try_for_each(|outcome| self.answer(outcome))?;
        }
        self.out.flush()
    }

    fn answer(&mut self, outcome: Result<Response>) -> io::Result<()> {
        writeln!(self.out, "{}", json_text(&json::outcome(outcome)))
    }
}

/// The method's place in the table, and its arguments.
fn parse(line: &[u8]) -> Result<(usize, Vec<Json>)> {
    const FORM: &str = r#"each line must be a JSON array such as ["get_rank", "power", "ada"]"#;
    let line = line.strip_prefix("\u{feff}".as_bytes()).unwrap_or(line).trim_ascii_end();
    let mut words = match serde_json::from_slice(line) {
        Ok(Json::Array(words)) if words.first().is_some_and(Json::is_string) => words,
        Ok(_) => return Err(Error::invalid(FORM)),
        Err(cause) => return Err(Error::invalid(format!("{FORM}: {cause}").replace(" at line 1", " at"))),
    };
    let (name, is_served) = (words.remove(0), |method: &Method| method.place_of("handler").is_none());
    let name = name.as_str().unwrap_or_default();
    match METHODS.iter().position(|method| method.name == name) {
        Some(place) if !is_served(&METHODS[place]) => {
            Err(Code::Unsupported.error(format!("{name} takes a function, so it needs Lua")))
        }
        Some(_) if words.len() > Arguments::default().len() => {
            Err(Error::invalid(format!("{name} takes fewer arguments")))
        }
        Some(place) => Ok((place, words)),
        None => {
            Err(unknown("method", name, METHODS.iter().filter(|method| is_served(method)).map(|method| method.name)))
        }
    }
}
