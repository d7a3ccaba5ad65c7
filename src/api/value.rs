//! An argument as a host gives it, borrowed for the length of the call.

use crate::error::{Error, Result};

#[derive(Clone, Copy, Default)]
pub enum Value<'a> {
    #[default]
    Nil,
    /// `cjson.null` or `ngx.null`.
    Null,
    Boolean(bool),
    Integer(i64),
    /// One that is above `i64::MAX`, which only LuaJIT's `uint64_t` can be.
    LargeInteger(u64),
    Float(f64),
    Text(&'a [u8]),
    Table(Table<'a>),
    Function,
    /// Anything else, as a message names it.
    Other(&'static str),
}

#[derive(Clone, Copy)]
pub enum Table<'a> {
    /// One of the host's, by a handle that only the host understands.
    Host(&'a dyn HostTables, i32),
    /// One with named keys that Rust has made.
    Pairs(&'a [(Value<'a>, Value<'a>)]),
    /// A JSON array, which is a list even if it is empty.
    List(&'a [Value<'a>]),
}

pub type Visit<'v> = &'v mut dyn FnMut(Value, Value) -> Result<()>;
/// Says in which place a key's value is wanted, if it is.
pub type Choose<'v> = &'v mut dyn FnMut(Value) -> Result<Option<usize>>;

/// Reads tables raw, so their metamethods do not run. What `item` and `pick` give lasts as long as the `each` step that
/// they are called in.
pub trait HostTables {
    fn length(&self, table: i32) -> usize;
    fn identity(&self, table: i32) -> usize;
    /// Its metatable, if it has one and is itself empty.
    fn metatable_if_empty(&self, table: i32) -> Result<Option<Table<'_>>>;
    fn item(&self, table: i32, place: usize) -> Result<Value<'_>>;
    fn each(&self, table: i32, visit: Visit) -> Result<()>;
    fn pick<'a>(&'a self, table: i32, choose: Choose, picked: &mut [Value<'a>]) -> Result<()>;
}

impl<'a> Value<'a> {
    pub fn text(text: &'a (impl AsRef<[u8]> + ?Sized)) -> Value<'a> {
        Value::Text(text.as_ref())
    }

    pub fn pairs(pairs: &'a [(Value<'a>, Value<'a>)]) -> Value<'a> {
        Value::Table(Table::Pairs(pairs))
    }

    pub fn list(items: &'a [Value<'a>]) -> Value<'a> {
        Value::Table(Table::List(items))
    }

    /// Whether something optional was left out. A decoded request has null for that.
    pub fn is_absent(self) -> bool {
        matches!(self, Value::Nil | Value::Null)
    }

    pub fn present(self) -> Option<Value<'a>> {
        (!self.is_absent()).then_some(self)
    }

    pub fn as_text(self) -> Option<&'a [u8]> {
        if let Value::Text(text) = self { Some(text) } else { None }
    }

    pub fn as_table(self) -> Option<Table<'a>> {
        if let Value::Table(table) = self { Some(table) } else { None }
    }

    pub fn type_name(self) -> &'static str {
        match self {
            Value::Nil => "nil",
            Value::Null => "null",
            Value::Boolean(_) => "a boolean",
            Value::Integer(_) | Value::Float(_) => "a number",
            Value::LargeInteger(_) => "a cdata",
            Value::Text(_) => "a string",
            Value::Table(_) => "a table",
            Value::Function => "a function",
            Value::Other(name) => name,
        }
    }
}

impl<'a> Table<'a> {
    /// How long it is as a list.
    pub fn length(self) -> usize {
        match self {
            Table::Host(host, table) => host.length(table),
            Table::Pairs(_) => 0,
            Table::List(items) => items.len(),
        }
    }

    /// Equal for two values that are one table.
    pub fn identity(self) -> usize {
        match self {
            Table::Host(host, table) => host.identity(table),
            Table::Pairs(pairs) => pairs.as_ptr().addr(),
            Table::List(items) => items.as_ptr().addr(),
        }
    }

    pub fn metatable_if_empty(self) -> Result<Option<Table<'a>>> {
        match self {
            Table::Host(host, table) => host.metatable_if_empty(table),
            Table::Pairs(_) | Table::List(_) => Ok(None),
        }
    }

    pub fn item(self, place: usize) -> Result<Value<'a>> {
        match self {
            Table::Host(host, table) => host.item(table, place),
            Table::Pairs(_) => Ok(Value::Nil),
            Table::List(items) => Ok(items.get(place.wrapping_sub(1)).copied().unwrap_or_default()),
        }
    }

    pub fn each(self, mut visit: impl FnMut(Value, Value) -> Result<()>) -> Result<()> {
        match self {
            Table::Host(host, table) => host.each(table, &mut visit),
            Table::Pairs(pairs) => pairs.iter().try_for_each(|&(key, value)| visit(key, value)),
            Table::List(items) => (1..).zip(items).try_for_each(|(place, &item)| visit(Value::Integer(place), item)),
        }
    }

    /// The values of the keys that `choose` gives a place. The other places are nil.
    pub fn pick<const N: usize>(
        self,
        mut choose: impl FnMut(Value) -> Result<Option<usize>>,
    ) -> Result<[Value<'a>; N]> {
        let mut picked = [Value::Nil; N];
        let mut keep = |key, value| choose(key).map(|place| place.into_iter().for_each(|place| picked[place] = value));
        match self {
            Table::Host(host, table) => host.pick(table, &mut choose, &mut picked)?,
            Table::Pairs(pairs) => pairs.iter().try_for_each(|&(key, value)| keep(key, value))?,
            Table::List(items) => (1..).zip(items).try_for_each(|(place, &item)| keep(Value::Integer(place), item))?,
        }
        Ok(picked)
    }

    /// The values of these keys, whatever others it has.
    pub fn get<const N: usize>(self, names: [&str; N]) -> Result<[Value<'a>; N]> {
        self.pick(|key| Ok(names.iter().position(|name| key.as_text() == Some(name.as_bytes()))))
    }

    pub fn is_empty(self) -> bool {
        // Any error stops the walk at its first key.
        self.each(|_, _| Err(Error::invalid(""))).is_ok()
    }
}
