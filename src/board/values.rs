//! Values as a caller names them, put in the order of a board's fields.

use smallvec::{SmallVec, smallvec};

use super::definition::Definition;
use super::field::{Field, Given, Number, Operator, Order, Values};
use crate::error::{Error, Result, quote};

pub type Named = SmallVec<[(SmallVec<[u8; 16]>, Given); 3]>;

pub fn by_index(definition: &Definition, named: &Named) -> Result<SmallVec<[Option<Given>; 4]>> {
    let mut given = smallvec![None; definition.fields.len()];
    for (name, value) in named {
        given[definition.field_index(name)?] = Some(*value);
    }
    Ok(given)
}

/// The fields of a whole entry. One that is left out is 0, where that is the worst value or the start of a sum.
pub fn accepted(definition: &Definition, named: &Named) -> Result<Values> {
    let value = |(field, given): (&Field, Option<Given>)| match given {
        Some(given) => field.accept(given),
        None if can_start_at_zero(definition, field, None) => Ok(Number::ZERO),
        None => Err(missing(field)),
    };
    definition.fields.iter().zip(by_index(definition, named)?).map(value).collect()
}

/// Whether a new entry may have 0 in a field that was not given. `chosen` is the call's own operator.
pub fn can_start_at_zero(definition: &Definition, field: &Field, chosen: Option<Operator>) -> bool {
    let usual = field.operator.unwrap_or(definition.operator);
    field.order == Order::Descending
        || usual == Operator::Add
        || chosen == Some(Operator::Add) && usual != Operator::Best
}

pub fn missing(field: &Field) -> Error {
    let name = quote(&field.name);
    Error::invalid(format!("field {name} is missing; it is ascending, so a 0 would beat every real value: give it one"))
}
