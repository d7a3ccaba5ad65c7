//! How a field follows its start and its bounds.

use std::cmp::Ordering::{Greater, Less};

use crate::board::field::{Field, Number, Operator};
use crate::error::{Code, Error, Result, quote};
use crate::limits::EXACT;

impl Field {
    /// Refuses rules that this field cannot follow.
    pub fn check_sum_rules(&self, board_operator: Operator) -> Result<()> {
        let (rules, name) = (&self.sum, quote(&self.name));
        let Some((key, _)) = rules.show().into_iter().find(|(_, value)| value.is_some()) else { return Ok(()) };
        if self.operator.unwrap_or(board_operator) != Operator::Add {
            return Err(Error::invalid(format!(
                "{key} is for a field that adds; give field {name} or its board operator = \"add\""
            )));
        }
        for (key, value) in [("start", rules.start), ("floor", rules.floor), ("ceiling", rules.ceiling)] {
            value.map(|value| self.accept(value.into())).transpose().map_err(|error| error.at(key))?;
        }
        if rules.carry.is_some() && (self.kind.exceeds_a_double() || rules.start().as_f64().abs() > EXACT as f64) {
            return Err(Code::Unsupported.error(format!(
                "carry is worked out with 53 bits, and field {name} has more; use type = \"number\", and a smaller start"
            )));
        }
        Ok(())
    }

    /// For a value that a write stores as it is.
    pub fn check_within_bounds(&self, value: Number) -> Result<()> {
        for (key, bound, beyond) in [("floor", self.sum.floor, Less), ("ceiling", self.sum.ceiling, Greater)] {
            if let Some(bound) = bound.filter(|&bound| value.compare(bound) == beyond) {
                let name = quote(&self.name);
                return Err(
                    Code::OutOfRange.error(format!("{value} does not fit field {name}, whose {key} is {bound}"))
                );
            }
        }
        Ok(())
    }

    /// As the write scripts add. A value that lies beyond its bound already goes no further.
    pub fn add(&self, value: Number, amount: Number) -> Result<Number> {
        let sum = match (value, amount) {
            (Number::Int(value), Number::Int(amount)) if !self.rounds => value.checked_add(amount).map(Number::Int),
            _ => Some(Number::from_f64(value.as_f64() + amount.as_f64())),
        };
        let beyond = if amount.compare(Number::ZERO).is_lt() { Less } else { Greater };
        match self.sum.stop(amount) {
            Some(stop) if value.compare(stop) == beyond => Ok(value),
            Some(stop) if sum.is_none_or(|sum| sum.compare(stop) == beyond) => Ok(stop),
            _ => self.accept(sum.ok_or_else(|| self.out_of_range("the sum"))?.into()),
        }
    }

    /// What an entry with this value adds to another, so that the start counts once.
    pub fn gain(&self, value: Number) -> Result<Number> {
        match (value, self.sum.start()) {
            (Number::Int(value), Number::Int(start)) => {
                value.checked_sub(start).map(Number::Int).ok_or_else(|| self.out_of_range("the sum"))
            }
            (value, start) => Ok(Number::from_f64(value.as_f64() - start.as_f64())),
        }
    }
}
