//! The names in a file's first line.
//!
//! A field or a key of `data` whose name would be taken for another column is written as `fields.NAME` or `data.NAME`.

use super::cells::read_column_name;
use crate::board::field::Field;
use crate::error::{Error, Result, quote};

const RANK: &str = "rank";
pub const PLAYER_ID: &str = "player_id";
const DATA: &str = "data";
const FIELD_PREFIX: &str = "fields.";
const KEY_PREFIX: &str = "data.";
pub const MOST_COLUMNS: usize = 1024;

#[derive(Clone, Debug, PartialEq)]
pub enum Column {
    Rank,
    Id,
    Field(usize),
    /// All of a player's data, or with a name one key of it.
    Data(Option<String>),
    Unnamed,
}

/// Names the columns of an export, one after another.
pub struct CsvHeader {
    pub names: Vec<String>,
}

impl CsvHeader {
    /// `source` names the column that says which of several rankings an entry is from.
    pub fn new(source: Option<&str>, fields: &[Field]) -> CsvHeader {
        let mut header = CsvHeader { names: [RANK, PLAYER_ID].into_iter().chain(source).map(String::from).collect() };
        fields.iter().for_each(|field| header.add(FIELD_PREFIX, &field.name));
        header
    }

    pub fn add_data(&mut self, key: Option<&str>) {
        match key {
            Some(key) => self.add(KEY_PREFIX, key),
            None => self.names.push(DATA.into()),
        }
    }

    fn add(&mut self, prefix: &str, name: &str) {
        let is_taken = self.names.iter().map(String::as_str).chain([DATA, ""]).any(|taken| are_alike(taken, name));
        let has_prefix = [FIELD_PREFIX, KEY_PREFIX].iter().any(|prefix| name.starts_with(prefix));
        self.names.push(if is_taken || has_prefix { format!("{prefix}{name}") } else { name.into() });
    }
}

fn are_alike(one: &str, other: &str) -> bool {
    one.to_lowercase() == other.to_lowercase()
}

pub fn parse(cells: &[&str], fields: &[Field], id_column: &str) -> Result<Vec<Column>> {
    if cells.len() > MOST_COLUMNS {
        return Err(Error::invalid(format!("there are more than the limit of {MOST_COLUMNS} columns")));
    }
    let names: Vec<String> = cells.iter().map(|cell| read_column_name(cell)).collect();
    let columns: Vec<Column> = names.iter().map(|name| column(name, fields, id_column)).collect();
    if !columns.contains(&Column::Id) {
        return Err(no_id(cells, id_column));
    }
    let folded: Vec<_> = names.iter().map(|name| (!name.contains('.')).then(|| name.to_lowercase())).collect();
    for (at, column) in columns.iter().enumerate().filter(|(_, column)| **column != Column::Unnamed) {
        let clashes = |&other: &usize| columns[other] == *column || folded[at].is_some() && folded[other] == folded[at];
        if let Some(other) = (0..at).find(clashes) {
            let (one, other) = (quote(&names[other]), quote(&names[at]));
            return Err(Error::invalid(format!("the columns {one} and {other} clash; rename or remove one")));
        }
    }
    if !columns.iter().any(|column| matches!(column, Column::Field(_))) {
        let wanted: Vec<String> = fields.iter().map(|field| quote(&field.name)).collect();
        return Err(Error::invalid(format!("no column is named after a field of the board: {}", wanted.join(", "))));
    }
    Ok(columns)
}

fn column(name: &str, fields: &[Field], id_column: &str) -> Column {
    let exact_field = name.strip_prefix(FIELD_PREFIX).and_then(|own| fields.iter().position(|field| field.name == own));
    let field = exact_field.or_else(|| fields.iter().position(|field| are_alike(&field.name, name)));
    match (field, name.strip_prefix(KEY_PREFIX)) {
        _ if name.is_empty() => Column::Unnamed,
        _ if are_alike(name, id_column) => Column::Id,
        _ if are_alike(name, RANK) => Column::Rank,
        _ if are_alike(name, DATA) => Column::Data(None),
        (_, Some(key)) => Column::Data(Some(key.into())),
        (Some(index), _) => Column::Field(index),
        (None, None) => Column::Data(Some(name.into())),
    }
}

fn no_id(cells: &[&str], id_column: &str) -> Error {
    let line = cells.join(" ");
    let remedy = match [',', ';', '\t', '|'].into_iter().find(|&delimiter| line.contains(delimiter)) {
        Some(delimiter) => format!("pass the option delimiter = {:?}", delimiter.to_string()),
        None => "the first line must name the columns, and the option id_column can name another for the ids".into(),
    };
    Error::invalid(format!("no column is named {} in {}; {remedy}", quote(id_column), quote(&line)))
}
