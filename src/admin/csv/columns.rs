//! The names of a file's columns.
//!
//! A field or a key of `data` whose name would be taken for another column is written as `fields.NAME` or `data.NAME`.

use super::cells::read_column_name;
use crate::board::definition::Definition;
use crate::board::field::Field;
use crate::error::{Error, Result, quote};

const RANK: &str = "rank";
pub const PLAYER_ID: &str = "player_id";
pub const SCOPE: &str = "scope";
const DATA: &str = "data";
const FIELD_PREFIX: &str = "fields.";
const KEY_PREFIX: &str = "data.";
const PROFILE_PREFIX: &str = "profile.";
pub const MOST_COLUMNS: usize = 1024;

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Column {
    Rank,
    Id,
    Scope,
    Field(usize),
    /// All of a player's data, or with a name one key of it.
    Data(Option<String>),
    Profile(String),
    Ignored,
    Unnamed,
}

/// What the caller says of the columns.
#[derive(Clone, Default)]
pub struct Naming {
    pub id_column: Option<String>,
    /// A name in the file, and the name that it stands for. `None` leaves the column out.
    pub renamed: Vec<(String, Option<String>)>,
    /// Whether a column `scope` picks each row's ranking.
    pub has_scopes: Option<bool>,
}

/// Names the columns of an export, one after another.
pub struct CsvHeader {
    pub names: Vec<String>,
}

impl CsvHeader {
    /// `source` names the column that says which of several rankings an entry is from.
    pub fn new(source: Option<&str>, fields: &[Field]) -> CsvHeader {
        let mut header = CsvHeader { names: [RANK, PLAYER_ID].into_iter().chain(source).map(String::from).collect() };
        fields.iter().for_each(|field| header.add_own(FIELD_PREFIX, &field.name));
        header
    }

    /// For a column of data or of the profiles.
    pub fn add(&mut self, column: &Column) {
        match column {
            Column::Data(Some(key)) => self.add_own(KEY_PREFIX, key),
            Column::Profile(key) => self.names.push(format!("{PROFILE_PREFIX}{key}")),
            _ => self.names.push(DATA.into()),
        }
    }

    fn add_own(&mut self, prefix: &str, name: &str) {
        let folded = fold(name);
        let is_taken =
            self.names.iter().map(String::as_str).chain([DATA, SCOPE, ""]).any(|taken| fold(taken) == folded);
        let has_prefix = [FIELD_PREFIX, KEY_PREFIX, PROFILE_PREFIX].iter().any(|prefix| folded.starts_with(prefix));
        self.names.push(if is_taken || has_prefix { format!("{prefix}{name}") } else { name.into() });
    }
}

/// Two names with the same fold are one.
pub fn fold(name: &str) -> String {
    name.chars().filter(|&c| !c.is_whitespace() && c != '_' && c != '\u{feff}').flat_map(char::to_lowercase).collect()
}

fn without_prefix<'a>(name: &'a str, prefix: &str) -> Option<&'a str> {
    name.split_at_checked(prefix.len()).filter(|(start, _)| start.eq_ignore_ascii_case(prefix)).map(|(_, rest)| rest)
}

impl Naming {
    pub fn id_column(&self) -> &str {
        self.id_column.as_deref().unwrap_or(PLAYER_ID)
    }

    /// What `renamed` has for a cell of the header.
    pub fn renaming(&self, cell: &str) -> Option<&(String, Option<String>)> {
        let own = fold(&read_column_name(cell.trim_start_matches('\u{feff}')));
        self.renamed.iter().find(|(in_file, _)| fold(in_file) == own)
    }

    /// What a cell of the header would stand for.
    pub fn column(&self, cell: &str, board: &Definition) -> Column {
        let own = read_column_name(cell.trim_start_matches('\u{feff}'));
        let (name, id_column) = match self.renaming(cell) {
            Some((_, None)) => return Column::Ignored,
            Some((_, Some(meant))) => (meant, PLAYER_ID),
            None => (&own, self.id_column()),
        };
        let (folded, fields) = (fold(name), || board.fields.iter());
        let field_name = without_prefix(name, FIELD_PREFIX).unwrap_or(name);
        let exact = fields().position(|field| field.name == field_name);
        let field = exact.or_else(|| fields().position(|field| fold(&field.name) == fold(field_name)));
        let profile_key = without_prefix(name, PROFILE_PREFIX).filter(|_| board.has_profiles());
        match (field, without_prefix(name, KEY_PREFIX), profile_key) {
            _ if name.is_empty() => Column::Unnamed,
            _ if folded == fold(id_column) => Column::Id,
            _ if folded == RANK => Column::Rank,
            _ if folded == DATA => Column::Data(None),
            (field, ..) if folded == SCOPE && self.has_scopes.unwrap_or(field.is_none()) => Column::Scope,
            (_, Some(key), _) => Column::Data(Some(key.into())),
            (_, _, Some(key)) => Column::Profile(key.into()),
            (Some(index), ..) => Column::Field(index),
            (None, None, None) => Column::Data(Some(name.into())),
        }
    }

    /// Takes the header's cells, and what `column` has made of them.
    pub fn check(&self, cells: &[&str], columns: &[Column]) -> Result<()> {
        let in_any_case = |column: &Column, cell: &str| match column {
            Column::Data(Some(key)) if !cell.contains('.') => Column::Data(Some(key.to_lowercase())),
            _ => column.clone(),
        };
        let folded: Vec<Column> = columns.iter().zip(cells).map(|(column, cell)| in_any_case(column, cell)).collect();
        for (at, column) in
            columns.iter().enumerate().filter(|(_, one)| !matches!(one, Column::Unnamed | Column::Ignored))
        {
            let is_alike =
                |other: usize| !cells[at].contains('.') && !cells[other].contains('.') && folded[other] == folded[at];
            if let Some(other) = (0..at).find(|&other| columns[other] == *column || is_alike(other)) {
                let (one, other) = (quote(cells[other]), quote(cells[at]));
                return Err(Error::invalid(format!("the columns {one} and {other} clash; rename or remove one")));
            }
        }
        match (self.has_scopes, columns.contains(&Column::Scope)) {
            (None, true) => Err(Error::invalid(
                "there is a column scope; pass the option scopes = true to write each row to its scope, or false to take it as data",
            )),
            (Some(true), false) => Err(Error::invalid("the option scopes needs a column named scope")),
            _ => Ok(()),
        }
    }
}
