//! Reads the arguments that name boards and rankings. Each name is relative to the call's realm.

use super::check::{self, flag, id, optional, record};
use super::method::Call;
use super::value::Value;
use crate::board::name::Name;
use crate::board::realm::Realm;
use crate::board::selector::{Selector, Subject, When};
use crate::error::{Error, Result};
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
        if value.as_table().is_none() {
            return Ok(Selector::current(self.plain_name(value)?, self.now_s));
        }
        let [name, period, at, snapshot, scope, teams, player] =
            record("the board", value, ["name", "period", "at", "snapshot", "scope", "teams", "player"])?;
        Ok(Selector {
            when: read_when(period, at, snapshot)?,
            subject: read_subject(scope.is_some(), teams, player)?,
            scope: optional(scope, |scope| id("scope", scope, limits::NAME_BYTES))?.unwrap_or_default().into(),
            name: self.plain_name(name.unwrap_or_default())?,
            called_at_s: self.now_s,
        })
    }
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
