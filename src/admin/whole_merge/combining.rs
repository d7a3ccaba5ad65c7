//! Makes one entry of two, as a write of the newer would.

use std::cmp::Ordering;

use crate::admin::copy::stored::Stored;
use crate::board::definition::Definition;
use crate::board::field::{Field, Number, Operator, Order, Values};
use crate::error::Result;
use crate::store::rankings::restore_script::take_attachment;
use crate::store::schema::Part;

pub fn combine(definition: &Definition, mut older: Stored, mut newer: Stored) -> Result<Stored> {
    // On a ladder the better place stays.
    let common = if definition.format.has_scores() { definition.operator } else { Operator::Best };
    let pairs = || definition.fields.iter().zip(older.values.iter().copied().zip(newer.values.iter().copied()));
    let mut together =
        pairs().filter(|(field, _)| field.operator.is_none()).map(|(field, (old, new))| compare(field, new, old));
    let has_lost = common == Operator::Best && together.find(|order| order.is_ne()) != Some(Ordering::Greater);
    let value = |(field, (old, new)): (&Field, (Number, Number))| match field.operator.unwrap_or(common) {
        Operator::Add => field.add(old, field.gain(new)?),
        Operator::Best if field.operator.is_some() => Ok(if compare(field, new, old).is_gt() { new } else { old }),
        Operator::Best if has_lost => Ok(old),
        Operator::Best | Operator::Set | Operator::Update => Ok(new),
    };
    let values: Values = pairs().map(value).collect::<Result<_>>()?;
    let stamp = match (values == older.values, values == newer.values) {
        (true, _) => older.stamp,
        (false, true) => newer.stamp,
        (false, false) => older.stamp.max(newer.stamp),
    };
    let [old_data, new_data] =
        [&mut older, &mut newer].map(|entry| take_attachment(&mut entry.attachments, Part::DATA));
    let data = if has_lost { old_data.or(new_data) } else { new_data.or(old_data) };
    Ok(Stored { player: older.player, values, stamp, attachments: Vec::from_iter(data.map(|data| (Part::DATA, data))) })
}

/// `Greater` if the first is better.
fn compare(field: &Field, one: Number, other: Number) -> Ordering {
    if field.order == Order::Descending { one.compare(other) } else { other.compare(one) }
}
