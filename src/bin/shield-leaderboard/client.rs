//! Calls the library's methods, and asks whoever is at the terminal.

use std::ffi::{OsStr, OsString};
use std::sync::Arc;
use std::time::Duration;

use indicatif::ProgressBar;
use leaderboard::api::table::method_named;
use leaderboard::api::value::Value;
use leaderboard::board::name::{Name, check_length};
use leaderboard::board::realm::Realm;
use leaderboard::client::app_file::DEFAULT_BINDING;
use leaderboard::client::blocking::{self, BlockingCall};
use leaderboard::client::config::Config;
use leaderboard::client::instance::Runtime;
use leaderboard::client::registry::{self, Binding};
use leaderboard::client::step::Step;
use leaderboard::error::{Code, Error, quote};
use leaderboard::exec::callback::{Callback, Mapped};
use leaderboard::exec::response::Response;
use leaderboard::limits;

use crate::arguments::{Arguments, Ranking};
use crate::failure::{Failure, Result};
use crate::json::plain;
use crate::output::{records, texts};

pub type Pairs<'a> = Vec<(Value<'a>, Value<'a>)>;

pub struct Client {
    pub runtime: Arc<Runtime>,
    /// Within the instance's own.
    pub realm: Realm,
    is_confirmed: bool,
}

impl Client {
    pub fn open(arguments: &Arguments) -> Result<Client> {
        if let Some(path) = &arguments.config {
            registry::configure_from_file(path)?;
        }
        let binding = match &arguments.url {
            Some(url) => Binding::with_config(Config::from_url(url)?)?,
            None => Binding::open(arguments.binding.as_deref().unwrap_or(DEFAULT_BINDING))?,
        };
        let runtime = binding.runtime()?;
        if runtime.resources.config().compat.is_some() {
            let reason = "this instance has compat = \"shield\", whose definitions are not in Redis; use --url";
            return Err(Code::Unsupported.error(reason).into());
        }
        let within = |name: &OsString| Realm::default().inner(name.as_encoded_bytes());
        let realm = arguments.realm.as_ref().map(within).transpose()?.unwrap_or_default();
        Ok(Client { runtime, realm, is_confirmed: arguments.yes })
    }

    pub fn call(&self, method: &str, arguments: &[Value]) -> Result<Response> {
        Ok(blocking::call(
            &self.runtime.resources,
            &self.runtime.request(method_named(method), arguments, &self.realm)?,
        )?)
    }

    /// For what may take long. The bar shows only on a terminal.
    pub fn work(&self, method: &str, arguments: &[Value]) -> Result<Response> {
        self.work_mapping(method, arguments, |_, _| Mapped::default())
    }

    /// `map` stands in for the functions that rename.
    pub fn work_mapping(
        &self,
        method: &str,
        arguments: &[Value],
        map: impl Fn(Callback, Vec<Response>) -> Mapped,
    ) -> Result<Response> {
        let request = self.runtime.request(method_named(method), arguments, &self.realm)?;
        let (mut job, mut bar) = (BlockingCall::new(&self.runtime.resources, request), ProgressBar::new_spinner());
        bar.enable_steady_tick(Duration::from_millis(100));
        loop {
            match job.step() {
                Step::Asking(Callback::OnProgress, progress) => {
                    if let [Response::Integer(done), Response::Integer(total)] = progress[..] {
                        if bar.length().is_none() {
                            std::mem::replace(&mut bar, ProgressBar::new(total as u64)).finish_and_clear();
                        }
                        bar.set_position(done as u64);
                    }
                    job.answer(Ok(Default::default()));
                }
                Step::Asking(function, arguments) => job.answer(Ok(map(function, arguments))),
                Step::Waiting => {}
                Step::Done(outcome) => {
                    bar.finish_and_clear();
                    return Ok(outcome?);
                }
            }
        }
    }

    pub fn confirm(&self, question: String) -> Result<()> {
        if self.is_confirmed {
            return Ok(());
        }
        eprint!("{question} [y/N] ");
        let answer = std::io::stdin().lines().next().and_then(std::result::Result::ok).unwrap_or_default();
        ["y", "yes"].contains(&answer.trim().to_lowercase().as_str()).then_some(()).ok_or(Failure::NotConfirmed)
    }

    /// A mistyped name must neither look like an empty board nor create one.
    pub fn board<'a>(&self, board: &'a OsStr) -> Result<Value<'a>> {
        let name = Value::Text(board.as_encoded_bytes());
        let has_no_entries = || {
            matches!(
                self.call("count", &[name]),
                Ok(Response::Integer(0)) | Err(Failure::Library(Error { code: Code::BoardNotFound, .. }))
            )
        };
        if matches!(self.call("describe_board", &[name])?, Response::Nil) && has_no_entries() {
            return Err(Failure::NotFound(format!("there is no board {}", quote(board.as_encoded_bytes()))));
        }
        Ok(name)
    }

    pub fn full_name(&self, board: &[u8]) -> Result<Name> {
        Ok(self.runtime.full_realm(&self.realm)?.board(board)?)
    }

    /// The one that is named, or else all.
    pub fn boards(&self, board: Option<&OsStr>) -> Result<Vec<Vec<u8>>> {
        match board {
            Some(board) => self.board(board).map(|_| vec![board.as_encoded_bytes().into()]),
            None => Ok(texts(self.call("list_boards", &[])?)),
        }
    }

    /// As a Lua list.
    pub fn board_list<'a>(&self, boards: &'a [OsString]) -> Result<Vec<Value<'a>>> {
        boards.iter().map(|board| self.board(board)).collect()
    }

    pub fn selector<'a>(&self, ranking: &'a Ranking) -> Result<Pairs<'a>> {
        let Ranking { board, place, snapshot, group_of, teams } = ranking;
        let mut selector = self.place(board, place.period.as_deref(), place.scope.as_deref())?;
        selector.push(option("snapshot", snapshot.as_deref()));
        if let Some(snapshot) = snapshot
            && matches!(self.call("get_period", &[Value::pairs(&selector)])?, Response::Nil)
        {
            return Err(Failure::NotFound(format!("there is no snapshot {}", quote(snapshot.as_encoded_bytes()))));
        }
        selector.extend([option("player", group_of.as_deref()), (Value::text("teams"), Value::Boolean(*teams))]);
        Ok(selector)
    }

    pub fn place<'a>(&self, board: &'a OsStr, period: Option<&'a str>, scope: Option<&'a OsStr>) -> Result<Pairs<'a>> {
        if let Some(scope) = scope {
            check_length("--scope", scope.as_encoded_bytes(), limits::NAME_BYTES)?;
        }
        Ok(vec![
            (Value::text("name"), self.board(board)?),
            option("period", period.map(OsStr::new)),
            option("scope", scope),
        ])
    }

    /// So that a command means the same period after its question, even if a new one has begun meanwhile.
    pub fn period_id(&self, board: &OsStr, period: Option<&str>) -> Result<String> {
        let found = plain(self.call("get_period", &[Value::pairs(&self.place(board, period, None)?)])?);
        Ok(found["id"].as_str().unwrap_or_default().into())
    }

    pub fn is_banned(&self, name: Value, player: Value) -> Result<bool> {
        Ok(matches!(self.call("is_banned", &[name, player])?, Response::Bool(true)))
    }

    /// Of these boards, or with none of all.
    pub fn find_player(&self, player: &OsStr, boards: &[OsString]) -> Result<Vec<serde_json::Value>> {
        let boards = self.board_list(boards)?;
        let options = [(Value::text("boards"), if boards.is_empty() { Value::Nil } else { Value::list(&boards) })];
        Ok(records(self.work("find_player", &[id(player)?, Value::pairs(&options)])?))
    }
}

pub fn option<'a>(name: &'static str, given: Option<&'a OsStr>) -> (Value<'a>, Value<'a>) {
    (Value::text(name), given.map_or(Value::Nil, |text| Value::Text(text.as_encoded_bytes())))
}

pub fn id(player: &OsStr) -> Result<Value<'_>> {
    check_length("a player id", player.as_encoded_bytes(), limits::ID_BYTES)?;
    Ok(Value::Text(player.as_encoded_bytes()))
}
