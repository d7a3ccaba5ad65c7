//! Each command, as requests to the core.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::sync::Arc;
use std::time::Duration;

use indicatif::ProgressBar;
use serde_json::{Value, json};
use shield_leaderboard::board::selector::{Name, Selector, When, check_length};
use shield_leaderboard::client::Step;
use shield_leaderboard::client::blocking::{self, Job};
use shield_leaderboard::client::instance::Runtime;
use shield_leaderboard::client::registry::{self, Binding, DEFAULT_BINDING};
use shield_leaderboard::error::{Code, Error, quote};
use shield_leaderboard::limits;
use shield_leaderboard::ops::read::Read;
use shield_leaderboard::ops::read::window::Anchor;
use shield_leaderboard::ops::request::Request;
use shield_leaderboard::ops::response::Response;
use shield_leaderboard::transport::config::Config;

use crate::Failure;
use crate::arguments::{Arguments, Command, Ranking};
use crate::output::{Report, text};

type Result<T> = std::result::Result<T, Failure>;

struct Client {
    runtime: Arc<Runtime>,
    is_confirmed: bool,
}

pub fn run(arguments: &Arguments) -> Result<Report> {
    let client = Client::open(arguments)?;
    let fact = |key: &str, value: Value| Ok(Report::facts(vec![(key.into(), value)]));
    match &arguments.command {
        Command::Boards => Ok(Report::names("board", texts(client.call(Request::ListBoards)?))),
        Command::Show(ranking) => client.show(client.selector(ranking)?),
        Command::Top { ranking, n } => client.window(ranking, Anchor::Index(0), *n),
        Command::Rank { ranking, player } => client.window(ranking, Anchor::Player(id(player)?), 1),
        Command::Around { ranking, player, n } => client.window(ranking, Anchor::Player(id(player)?), *n),
        Command::Ban { board, player } => {
            client.work(Request::Ban(client.board(board)?, id(player)?))?;
            fact("banned", text(player.as_bytes()))
        }
        Command::Unban { board, player } => {
            let (name, id) = (client.board(board)?, id(player)?);
            if !client.is_banned(&name, &id)? {
                return Err(Failure::NotFound(format!("player {} is not banned", quote(id))));
            }
            client.work(Request::Unban(name, id))?;
            fact("unbanned", text(player.as_bytes()))
        }
        Command::Erase { player, boards } => {
            let (player, names) =
                (id(player)?, boards.iter().map(|board| client.board(board)).collect::<Result<Vec<_>>>()?);
            let from = if names.is_empty() {
                "every board".into()
            } else {
                names.iter().map(quote).collect::<Vec<_>>().join(", ")
            };
            client.confirm(format!("Erase player {} from {from}, for good?", quote(&player)))?;
            fact("erased", plain(client.work(Request::Erase { player, boards: (!names.is_empty()).then_some(names) })?))
        }
        Command::Close { board, period } => {
            let selector = client.selector(&Ranking { board: board.clone(), period: period.clone(), scope: None })?;
            // By its id, in case the period rolls over while the question is open.
            let id = plain(client.call(Request::GetPeriod(selector.clone()))?)["id"].take();
            client.confirm(format!(
                "Close period {id} of board {}, in every scope and for good?",
                quote(&selector.name)
            ))?;
            client.work(Request::Close(Selector {
                when: When::parse(id.as_str().unwrap_or_default().as_bytes()),
                ..selector
            }))?;
            fact("closed", id)
        }
        Command::Export { board, file } => {
            let name = client.board(board)?;
            if file.exists() {
                client.confirm(format!("Replace {file:?}?"))?;
            }
            fact("exported", plain(client.work(Request::Export { name, path: file.clone(), reports: true })?))
        }
        Command::Import { file, name } => {
            let name = name.as_ref().map(|name| Name::new(name.as_bytes())).transpose()?;
            fact("imported", plain(client.work(Request::Import { path: file.clone(), name, reports: true })?))
        }
        Command::Delete { board } => {
            let name = client.board(board)?;
            client.confirm(format!("Delete board {}, with all its periods and scopes?", quote(&name)))?;
            client.work(Request::Delete(name))?;
            fact("deleted", text(board.as_bytes()))
        }
    }
}

impl Client {
    fn open(arguments: &Arguments) -> Result<Client> {
        arguments.config.as_deref().map(registry::configure_from_file).transpose()?;
        let binding = match &arguments.url {
            Some(url) => Binding::with_config(Config::from_url(url)?)?,
            None => Binding::open(arguments.binding.as_deref().unwrap_or(DEFAULT_BINDING))?,
        };
        let runtime = binding.runtime()?;
        if runtime.config().compat.is_some() {
            let reason = "this instance has compat = \"shield\", whose definitions are not in Redis; use --url";
            return Err(Code::Unsupported.error(reason).into());
        }
        Ok(Client { runtime, is_confirmed: arguments.yes })
    }

    fn call(&self, request: Request) -> Result<Response> {
        Ok(blocking::call(&self.runtime, &request)?)
    }

    /// For what may take long. The bar shows only on a terminal.
    fn work(&self, request: Request) -> Result<Response> {
        let (mut job, mut bar) = (Job::new(&self.runtime, request), ProgressBar::new_spinner());
        bar.enable_steady_tick(Duration::from_millis(100));
        loop {
            match job.step() {
                Step::Asking(_, progress) => {
                    if let [Response::Integer(done), Response::Integer(total)] = progress[..] {
                        if bar.length().is_none() {
                            std::mem::replace(&mut bar, ProgressBar::new(total as u64)).finish_and_clear();
                        }
                        bar.set_position(done as u64);
                    }
                    job.answer(Ok(Vec::new()));
                }
                Step::Waiting => {}
                Step::Done(outcome) => {
                    bar.finish_and_clear();
                    return Ok(outcome?);
                }
            }
        }
    }

    fn confirm(&self, question: String) -> Result<()> {
        if self.is_confirmed {
            return Ok(());
        }
        eprint!("{question} [y/N] ");
        let answer = std::io::stdin().lines().next().and_then(std::result::Result::ok).unwrap_or_default();
        ["y", "yes"].contains(&answer.trim().to_lowercase().as_str()).then_some(()).ok_or(Failure::NotConfirmed)
    }

    /// A mistyped name must neither look like an empty board nor create one.
    fn board(&self, name: &OsStr) -> Result<Name> {
        let name = Name::new(name.as_bytes())?;
        let count = Request::Read(Selector::current(name.clone(), 0), Read::Count { min: None, max: None });
        if matches!(self.call(Request::Describe(name.clone()))?, Response::Nil)
            && matches!(
                blocking::call(&self.runtime, &count),
                Ok(Response::Integer(0)) | Err(Error { code: Code::BoardNotFound, .. })
            )
        {
            return Err(Failure::NotFound(format!("there is no board {}", quote(&name))));
        }
        Ok(name)
    }

    fn selector(&self, Ranking { board, period, scope }: &Ranking) -> Result<Selector> {
        scope.iter().try_for_each(|scope| check_length("--scope", scope.as_bytes(), limits::NAME_BYTES))?;
        let scope = scope.as_deref().unwrap_or_default().as_bytes().into();
        let called_at_s = self.runtime.memory.clock.now_s();
        Ok(Selector { name: self.board(board)?, when: When::parse(period.as_bytes()), scope, called_at_s })
    }

    fn is_banned(&self, name: &Name, player: &[u8]) -> Result<bool> {
        Ok(matches!(self.call(Request::IsBanned(name.clone(), player.to_vec()))?, Response::Bool(true)))
    }

    fn window(&self, ranking: &Ranking, anchor: Anchor, n: u16) -> Result<Report> {
        let selector = self.selector(ranking)?;
        let found = self.call(Request::Read(selector.clone(), Read::Window(anchor.clone(), n.into())))?;
        match (found, anchor) {
            (Response::Entries(entries), Anchor::Player(player)) if entries.as_slice().is_empty() => {
                let state = if self.is_banned(&selector.name, &player)? { "banned" } else { "not ranked there" };
                Err(Failure::NotFound(format!("player {} is {state}", quote(player))))
            }
            (Response::Entries(entries), _) => Ok(Report::entries(&entries)),
            _ => unreachable!("a window is answered with entries"),
        }
    }

    fn show(&self, selector: Selector) -> Result<Report> {
        let described = plain(self.call(Request::Describe(selector.name.clone()))?);
        let mut facts =
            vec![("name".into(), text(selector.name.as_ref())), ("layout".into(), described["layout"].clone())];
        facts.extend(described["definition"].as_object().cloned().unwrap_or_default());
        let count = Request::Read(selector.clone(), Read::Count { min: None, max: None });
        facts.extend([
            ("selected_period".into(), plain(self.call(Request::GetPeriod(selector.clone()))?)["id"].take()),
            ("entries".into(), plain(self.call(count)?)),
            ("scopes".into(), plain(self.work(Request::ListScopes(selector.clone()))?)),
            ("periods".into(), plain(self.work(Request::ListPeriods(selector))?)),
        ]);
        Ok(Report::facts(facts))
    }
}

fn id(player: &OsStr) -> Result<Vec<u8>> {
    check_length("a player id", player.as_bytes(), limits::ID_BYTES)?;
    Ok(player.as_bytes().to_vec())
}

fn texts(response: Response) -> Vec<Vec<u8>> {
    let Response::List(items) = response else { return Vec::new() };
    items.into_iter().filter_map(|item| if let Response::Text(text) = item { Some(text) } else { None }).collect()
}

/// The responses that hold no entries, as JSON.
fn plain(response: Response) -> Value {
    match response {
        Response::Integer(whole) => json!(whole),
        Response::Word(word) => json!(word),
        Response::Text(bytes) => text(&bytes),
        Response::Json(json) => json,
        Response::List(items) => items.into_iter().map(plain).collect(),
        Response::Record(record) => {
            Value::Object(record.into_iter().map(|(key, value)| (key.into(), plain(value))).collect())
        }
        _ => Value::Null,
    }
}
