//! Values as a caller names them, put in the order of a board's fields.

use smallvec::{SmallVec, smallvec};

use super::definition::Definition;
use super::field::{Field, Given, Operator, Order, Values};
use crate::error::{Error, Result, quote};

pub type Named = SmallVec<[(SmallVec<[u8; 16]>, Given); 3]>;

pub fn by_index(definition: &Definition, named: &Named) -> Result<SmallVec<[Option<Given>; 4]>> {
    let mut given = smallvec![None; definition.fields.len()];
    for (name, value) in named {
        given[definition.field_index(name)?] = Some(*value);
    }
    Ok(given)
}

/// The fields of a whole entry. One that is left out has the start of its sum, or 0 where that is the worst value.
pub fn accepted(definition: &Definition, named: &Named) -> Result<Values> {
    let value = |(field, given): (&Field, Option<Given>)| match given {
        Some(given) => field.accept(given),
        None if may_be_left_out(definition, field, None) => Ok(field.sum.start()),
        None => Err(missing(field)),
    };
    definition.fields.iter().zip(by_index(definition, named)?).map(value).collect()
}

/// For an entry of `source` that is written to `target`: what each sum adds is its gain since its start.
pub fn take_off_starts(
    source: &Definition,
    target: &Definition,
    chosen: Option<Operator>,
    named: &mut Named,
) -> Result<()> {
    for field in source.fields.iter().filter(|field| field.sum.start.is_some()) {
        let place = target.field_index(field.name.as_bytes()).ok();
        let adds = place.and_then(|place| target.operators(chosen).nth(place)) == Some(Operator::Add);
        for (_, value) in named.iter_mut().filter(|(name, _)| adds && **name == *field.name.as_bytes()) {
            *value = field.gain(value.number())?.into();
        }
    }
    Ok(())
}

/// Whether a new entry may take the start of a field that was not given, which by default is 0.
/// `chosen` is the call's own operator.
pub fn may_be_left_out(definition: &Definition, field: &Field, chosen: Option<Operator>) -> bool {
    let usual = field.operator.unwrap_or(definition.operator);
    field.order == Order::Descending
        || usual == Operator::Add
        || chosen == Some(Operator::Add) && usual != Operator::Best
}

pub fn missing(field: &Field) -> Error {
    let name = quote(&field.name);
    Error::invalid(format!("field {name} is missing; it is ascending, so a 0 would beat every real value: give it one"))
}
