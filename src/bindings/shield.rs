//! Arguments as Shield's plugin reads them: whatever it does not understand, it skips.

use mlua::{Table, Value};

use super::requests::{Arguments, plain_name};
use super::value;
use crate::board::definition::Definition;
use crate::board::field::{Field, Order};
use crate::error::{Code, Error, Result};
use crate::limits::EXACT;
use crate::ops::request::Request;
use crate::ops::shield::{Call, whole};

pub fn parse(method: &str, [board, b, c, ..]: &Arguments) -> Result<Request> {
    let player = || b.as_string().map_or_else(|| value::player(b), |id| Ok(id.as_bytes().to_vec()));
    let call = match method {
        "create_board" if b.is_nil() => Call::Create(Definition::default().fields),
        "create_board" => Call::Create(fields(value::table("definition", b)?)?.into()),
        "delete_board" => Call::Delete,
        "set_entry" => Call::Set { player: player()?, values: values(value::table("fields", c)?)? },
        "remove_entry" => Call::Remove(player()?),
        "get_entry" => Call::Entry(player()?),
        "get_rank" => Call::Rank(player()?),
        "top_n" => Call::Top(value::whole("n", b, 1..=EXACT as u64)?),
        _ => return Err(unsupported(method)),
    };
    Ok(Request::Shield(plain_name(board)?, call))
}

pub fn unsupported(method: &str) -> Error {
    Code::Unsupported
        .error(format!("{method} is not one of Shield's seven methods; remove compat = \"shield\" to use it"))
}

fn text(table: &Table, key: &str) -> Result<String> {
    Ok(table.raw_get::<Value>(key)?.as_string().map(|text| text.to_string_lossy()).unwrap_or_default())
}

fn order(word: &str) -> Order {
    if word == "asc" { Order::Ascending } else { Order::Descending }
}

fn fields(definition: &Table) -> Result<Vec<Field>> {
    let mut fields = Vec::new();
    if let Value::Table(listed) = definition.raw_get("fields")? {
        value::each(&listed, |_, field| {
            if let Value::Table(field) = field {
                let field = Field::plain(text(&field, "name")?, order(&text(&field, "order")?));
                fields.extend(Some(field).filter(|field| !field.name.is_empty()));
            }
            Ok(())
        })?;
    }
    if fields.is_empty() {
        fields = Definition::default().fields.to_vec();
    }
    let sort = text(definition, "sort")?;
    if !sort.is_empty() {
        fields[0].order = order(&sort);
    }
    Ok(fields)
}

fn values(given: &Table) -> Result<Vec<(Vec<u8>, i64)>> {
    let mut values = Vec::new();
    value::each(given, |name, value| {
        let number = value.as_boolean().map(f64::from).or(value::number(&value).map(|given| given.number().as_f64()));
        if let (Value::String(name), Some(number)) = (name, number) {
            values.push((name.as_bytes().to_vec(), whole(number.round())));
        }
        Ok(())
    })?;
    Ok(values)
}
