//! What a player has won since a span's period ended, which a correction of that period must leave them.
//!
//! No day is stored alone. But the period that lies a whole span later holds nothing from before, and so tells.

use futures_util::future::try_join_all;

use crate::board::definition::Definition;
use crate::board::field::{Number, Operator, Order, Values};
use crate::error::{Code, Result};
use crate::ranking::read::lookup::{self, Hidden};
use crate::store::context::Context;
use crate::store::rankings::ranking::Ranking;

pub struct WonSince {
    span: usize,
    /// The first is the player's entry a whole span after the corrected period, and each further one a period later.
    entries: Vec<Option<Values>>,
}

impl WonSince {
    pub async fn read(ctx: &Context, corrected: &Ranking<'_>, player: &[u8]) -> Result<WonSince> {
        let span = corrected.board.definition.span().unwrap_or(1);
        let later = corrected.later_periods(ctx, ctx.now_s(), true)?;
        let read = async |period: &Ranking<'_>| {
            let found = lookup::positions(ctx, period, &[player], Hidden::Included).await?.pop();
            found.map(|found| period.board.codec.decode(&found.key, player)).transpose()
        };
        Ok(WonSince { span, entries: try_join_all(later.iter().skip(span - 1).map(read)).await? })
    }

    /// A sum that a bound has stopped no longer tells what was added to it.
    pub async fn check_can_be_told(ctx: &Context, corrected: &Ranking<'_>, player: &[u8]) -> Result<()> {
        let definition = &corrected.board.definition;
        let has_bounds = definition.fields.iter().any(|field| field.sum.floor.or(field.sum.ceiling).is_some());
        if has_bounds && WonSince::read(ctx, corrected, player).await?.entries.iter().any(Option::is_some) {
            return Err(Code::Unsupported.error(
                "with a floor or a ceiling, a span cannot tell what was won since; correct the current period, or revert",
            ));
        }
        Ok(())
    }

    /// What `old` becomes, which is the entry so many periods `after` the one that has gone from `wrong` to `right`.
    pub fn lower(
        &self,
        definition: &Definition,
        after: usize,
        old: Values,
        wrong: &Values,
        right: &Values,
    ) -> Result<Values> {
        let operators: Vec<Operator> = definition.operators(None).collect();
        if !operators.contains(&Operator::Add) {
            let is_replaced = !operators.contains(&Operator::Best) && old != *wrong;
            return Ok(match self.best_within(definition, after) {
                _ if is_replaced || is_better(definition, &old, wrong) => old,
                Some(best) if !is_better(definition, &old, best) => old,
                Some(best) if is_better(definition, best, right) => best.clone(),
                _ => right.clone(),
            });
        }
        let (mut earlier, mut lowered) = (old.clone(), right.clone());
        for (at, operator) in operators.into_iter().enumerate() {
            if operator == Operator::Add {
                let start = definition.fields[at].sum.start();
                let won = minus(self.sum_after(0, at, start), self.sum_after(after, at, start));
                (earlier[at], lowered[at]) = (minus(old[at], won), plus(right[at], won));
            } else if old[at] != wrong[at] {
                (earlier[at], lowered[at]) = (right[at], old[at]);
            }
        }
        if !is_better(definition, &earlier, right) {
            return Ok(old);
        }
        definition.fields.iter().zip(lowered).map(|(field, value)| field.accept(value.into())).collect()
    }

    /// The best entry since, if it is known to be from the first so many periods.
    fn best_within(&self, definition: &Definition, periods: usize) -> Option<&Values> {
        let (best, later) = (self.entries.first()?.as_ref()?, self.entries.get(periods).and_then(Option::as_ref));
        later.is_none_or(|later| is_better(definition, best, later)).then_some(best)
    }

    /// All that was added to a field after the first so many periods.
    fn sum_after(&self, periods: usize, field: usize, start: Number) -> Number {
        let whole_spans = self.entries.iter().skip(periods).step_by(self.span).flatten();
        whole_spans.map(|values| minus(values[field], start)).fold(Number::ZERO, plus)
    }
}

fn plus(one: Number, other: Number) -> Number {
    match (one, other) {
        (Number::Int(one), Number::Int(other)) => Number::Int(one.saturating_add(other)),
        _ => Number::from_f64(one.as_f64() + other.as_f64()),
    }
}

fn minus(one: Number, other: Number) -> Number {
    plus(
        one,
        if let Number::Int(whole) = other {
            Number::Int(whole.saturating_neg())
        } else {
            Number::Float(-other.as_f64())
        },
    )
}

pub fn is_better(definition: &Definition, one: &Values, other: &Values) -> bool {
    let orders = definition.fields.iter().zip(one.iter().zip(other));
    let mut orders = orders.map(|(field, (one, other))| (field.order, one.compare(*other)));
    orders
        .find(|(_, order)| order.is_ne())
        .is_some_and(|(better, order)| order.is_gt() == (better == Order::Descending))
}
