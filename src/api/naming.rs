//! Reads the arguments that name boards and rankings. Each name is relative to the call's realm.

use std::sync::Arc;

use super::check::{self, flag, id, optional, record};
use super::method::Call;
use super::value::Value;
use crate::board::name::Name;
use crate::board::realm::Realm;
use crate::board::selector::{Scope, Selector, Subject, When};
use crate::board::sources::{Source, SourceKind, Sources};
use crate::error::{Code, Error, Result};
use crate::limits;

pub enum Boards {
    One(Name),
    All(Realm),
}

impl Call<'_> {
    /// For the methods that take `{ all = true }` in place of a name, which `read_name` reads.
    pub fn board_or_all(&self, value: Value, read_name: impl Fn(Value) -> Result<Name>) -> Result<Boards> {
        let all = value.as_table().map(|table| table.get(["all"])).transpose()?;
        match all {
            None | Some([Value::Nil]) => read_name(value).map(Boards::One),
            Some([Value::Boolean(true)]) => {
                record("the board", value, ["all"]).map(|_| Boards::All(self.realm.clone()))
            }
            Some(_) => Err(Error::invalid("all takes only true; for one board, pass its name")),
        }
    }

    /// The `boards` of options that may have nothing else. `None` stands for all.
    pub fn chosen_boards(&self, options: Value) -> Result<Option<Vec<Name>>> {
        let [boards] = check::options(options, ["boards"])?;
        optional(boards, |boards| check::list("boards", boards, |_, board| self.name(board)))
    }

    pub fn plain_name(&self, value: Value) -> Result<Name> {
        self.realm.board(check::string("a board name", value)?)
    }

    /// For the methods that reach every period and scope, where a narrower choice would mislead.
    pub fn name(&self, value: Value) -> Result<Name> {
        whole_board(self.selector(value)?)
    }

    pub fn selector(&self, value: Value) -> Result<Selector> {
        let selector = self.selector_or_sources(value)?;
        if selector.sources.is_some() {
            return Err(Code::Unsupported.error(
                "this method takes one ranking; realms and scopes are for reading entries, export_csv and the source of a merge",
            ));
        }
        Ok(selector)
    }

    /// For the methods that can read several rankings as one.
    pub fn selector_or_sources(&self, value: Value) -> Result<Selector> {
        if value.as_table().is_none() {
            return Ok(Selector::current(self.plain_name(value)?, self.now_s));
        }
        let [name, period, at, snapshot, scope, teams, player, realms, scopes] = record(
            "the board",
            value,
            ["name", "period", "at", "snapshot", "scope", "teams", "player", "realms", "scopes"],
        )?;
        let (when, subject) = (read_when(period, at, snapshot)?, read_subject(scope.is_some(), teams, player)?);
        let scope: Scope = optional(scope, |scope| id("scope", scope, limits::NAME_BYTES))?.unwrap_or_default().into();
        let name = name.unwrap_or_default();
        let sources = match (realms, scopes) {
            (None, None) => None,
            (Some(realms), None) => Some(read_realms(check::string("a board name", name)?, realms)?),
            (None, Some(scopes)) if scope.is_empty() && subject == Subject::Scope => {
                Some(read_scopes(&self.plain_name(name)?, scopes)?)
            }
            _ => return Err(Error::invalid("scopes does not go with realms, scope, teams or player; give one")),
        };
        let of_realms = sources.as_ref().filter(|sources| sources.kind == SourceKind::Realm);
        let home =
            of_realms.and_then(|sources| sources.list.iter().position(|source| source.label == self.realm.name()));
        let name = match &sources {
            Some(sources) => sources.list[home.unwrap_or(0)].board.clone(),
            None => self.plain_name(name)?,
        };
        let (sources, home) = (sources.map(Arc::new), home.map(|source| source as u16));
        Ok(Selector { name, when, scope, subject, called_at_s: self.now_s, sources, home })
    }
}

fn read_realms(name: &[u8], realms: Value) -> Result<Sources> {
    let read = |realm: Value| {
        let realm = check::realm(&Realm::default(), realm)?;
        Ok(Source { label: realm.name().into(), board: realm.board(name)? })
    };
    let list = check::list("realms", realms, |at, realm| {
        read(realm).map_err(|error: Error| error.at(format!("realms[{at}]")))
    })?;
    Sources::new(SourceKind::Realm, list)
}

fn read_scopes(board: &Name, scopes: Value) -> Result<Sources> {
    let read = |at: usize, scope: Value| {
        let label = id("a scope", scope, limits::NAME_BYTES).map_err(|error| error.at(format!("scopes[{at}]")))?;
        Ok(Source { label, board: board.clone() })
    };
    Sources::new(SourceKind::Scope, check::list("scopes", scopes, read)?)
}

pub fn whole_board(Selector { name, when, scope, subject, .. }: Selector) -> Result<Name> {
    if when != When::Current || !scope.is_empty() || subject != Subject::Scope {
        return Err(Error::invalid(
            "this method reaches every period and scope of the board; pass the board's name alone",
        ));
    }
    Ok(name)
}

fn read_when(period: Option<Value>, at: Option<Value>, snapshot: Option<Value>) -> Result<When> {
    match (period, at, snapshot) {
        (Some(_), Some(_), _) => Err(Error::invalid("the board has both period and at; give one")),
        (Some(period), None, None) => Ok(When::parse(&id("period", period, 64)?)),
        (None, Some(at), None) => Ok(When::At(check::unix_time("at", at)? as i64)),
        (None, None, Some(snapshot)) => check::snapshot_choice("snapshot", snapshot).map(When::Snapshot),
        (None, None, None) => Ok(When::Current),
        (.., Some(_)) => Err(Error::invalid("a snapshot has its own period; give snapshot without period or at")),
    }
}

fn read_subject(has_scope: bool, teams: Option<Value>, player: Option<Value>) -> Result<Subject> {
    match (has_scope, optional(teams, |teams| flag("teams", teams))?.unwrap_or(false), player) {
        (_, false, None) => Ok(Subject::Scope),
        (false, true, None) => Ok(Subject::Teams),
        (false, false, Some(player)) => Ok(Subject::GroupOf(id("player", player, limits::ID_BYTES)?.into())),
        _ => Err(Error::invalid("the board has more than one of scope, teams and player; give one")),
    }
}
