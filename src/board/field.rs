//! Fields, and the values that fit them.

use std::fmt;

pub use super::number::{Number, Values};
use crate::error::{Code, Error, Result, quote};
use crate::features::ratings::rating_rules::SumRules;
use crate::limits::EXACT;
use crate::settings::Word;

/// A value as a caller gave it, before a field has accepted it.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Given {
    Int(i64),
    Float(f64),
    /// A decimal string, which is how a Lua without integers spells a large one.
    Digits(i64),
}

impl Given {
    pub fn number(self) -> Number {
        match self {
            Given::Int(value) | Given::Digits(value) => Number::Int(value),
            Given::Float(value) => Number::from_f64(value),
        }
    }
}

impl From<Number> for Given {
    fn from(number: Number) -> Given {
        match number {
            Number::Int(value) => Given::Int(value),
            Number::Float(value) => Given::Float(value),
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Order {
    Descending,
    Ascending,
}

impl Word for Order {
    const WORDS: &'static [(&'static str, Order)] = &[("desc", Order::Descending), ("asc", Order::Ascending)];
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Operator {
    Set,
    Update,
    Best,
    Add,
}

impl Word for Operator {
    const WORDS: &'static [(&'static str, Operator)] =
        &[("set", Operator::Set), ("update", Operator::Update), ("best", Operator::Best), ("add", Operator::Add)];
}

/// What a field holds.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Kind {
    Number,
    /// From 0 to 2^n - 1.
    Unsigned(u32),
    /// From -2^n to 2^n - 1.
    Signed(u32),
}

impl Word for Kind {
    const WORDS: &'static [(&'static str, Kind)] = &[("number", Kind::Number), ("int64", Kind::INT64)];
}

impl Kind {
    pub const INT64: Kind = Kind::Signed(63);

    pub fn integer_range(self) -> Option<(i64, i64)> {
        match self {
            Kind::Number => None,
            Kind::Unsigned(bits) => Some((0, i64::MAX >> (63 - bits))),
            Kind::Signed(bits) => Some((i64::MIN >> (63 - bits), i64::MAX >> (63 - bits))),
        }
    }

    pub fn range(self) -> (Number, Number) {
        match self.integer_range() {
            Some((min, max)) => (Number::Int(min), Number::Int(max)),
            None => (Number::Float(f64::MIN), Number::Float(f64::MAX)),
        }
    }

    pub fn exceeds_a_double(self) -> bool {
        self.integer_range().is_some_and(|(_, max)| max > EXACT)
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct Field {
    pub name: String,
    pub order: Order,
    /// The `type` or `bits` of the definition, if it gave one.
    pub declared: Option<Kind>,
    pub kind: Kind,
    pub operator: Option<Operator>,
    /// Values and sums that a double cannot hold are rounded, and not refused.
    pub rounds: bool,
    pub demands: Demands,
    pub sum: SumRules,
}

/// What a field asks of the game's writes. Copies and corrections are free of it.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Demands {
    pub min: Option<Number>,
    pub max: Option<Number>,
    pub is_required: bool,
}

impl Field {
    pub fn plain(name: impl Into<String>, order: Order) -> Field {
        Field {
            name: name.into(),
            order,
            declared: None,
            kind: Kind::Number,
            operator: None,
            rounds: false,
            demands: Demands::default(),
            sum: SumRules::default(),
        }
    }

    /// The value, if this field holds it exactly.
    pub fn accept(&self, given: Given) -> Result<Number> {
        let value = self.accept_amount(given)?;
        if self.holds(value) { Ok(value) } else { Err(self.out_of_range(value)) }
    }

    /// `value` is what the write gives: for `add`, the amount.
    pub fn check_demands(&self, value: Option<Number>) -> Result<()> {
        let Demands { min, max, is_required } = self.demands;
        let refuse = |value: Number, relation: &str, bound: Number| {
            Err(Code::OutOfRange
                .error(format!("{value} does not fit field {}, whose {relation} is {bound}", quote(&self.name))))
        };
        match (value, min, max) {
            (None, ..) if is_required => Err(Error::invalid(format!("field {} is required", quote(&self.name)))),
            (Some(value), Some(min), _) if value.compare(min).is_lt() => refuse(value, "min", min),
            (Some(value), _, Some(max)) if value.compare(max).is_gt() => refuse(value, "max", max),
            _ => Ok(()),
        }
    }

    pub fn holds(&self, value: Number) -> bool {
        self.kind
            .integer_range()
            .is_none_or(|(min, max)| matches!(value, Number::Int(whole) if (min..=max).contains(&whole)))
    }

    /// An amount to add, which may lie outside the field's range as long as the sum does not.
    pub fn accept_amount(&self, given: Given) -> Result<Number> {
        let value = if self.rounds { Number::from_f64(given.number().as_f64()) } else { given.number() };
        if matches!(given, Given::Digits(_)) && !self.kind.exceeds_a_double() {
            let name = quote(&self.name);
            return Err(Error::invalid(format!("field {name} takes a number; only an int64 field takes a string")));
        }
        let fits = match (self.kind, value) {
            (Kind::Number, Number::Float(float)) => float.is_finite(),
            (Kind::Number, Number::Int(whole)) => whole as f64 as i128 == i128::from(whole),
            (_, Number::Float(_)) => false,
            // A float this large was rounded before it got here.
            (kind, Number::Int(whole)) => {
                whole.unsigned_abs() <= EXACT as u64 || kind.exceeds_a_double() && !matches!(given, Given::Float(_))
            }
        };
        if fits { Ok(value) } else { Err(self.out_of_range(value)) }
    }

    pub fn out_of_range(&self, value: impl fmt::Display) -> Error {
        let holds = match self.kind.integer_range() {
            None if self.rounds => "finite numbers".into(),
            None => format!("finite numbers, and integers exactly from -{EXACT} to {EXACT}"),
            Some((min, max)) => format!("integers from {min} to {max}"),
        };
        let remedy = match self.kind {
            Kind::Number if self.rounds => "the largest is about 1.8e308",
            Kind::Number => {
                "for larger integers use alter_board to give it type = \"int64\", or rounds = true if they need not be exact"
            }
            Kind::INT64 => {
                "pass values beyond 2^53 as integers or decimal strings, or use type = \"number\" with rounds = true"
            }
            _ => "use alter_board to give it type = \"number\" or \"int64\", or for a larger integer more bits",
        };
        Code::OutOfRange
            .error(format!("{value} does not fit field {}, which holds {holds}; {remedy}", quote(&self.name)))
    }

    /// The worst value of this field that is as good as `bound`.
    pub fn worst_that_reaches(&self, bound: Number) -> Option<Number> {
        if self.order == Order::Descending { self.at_least(bound) } else { self.at_most(bound) }
    }

    /// The least value of this field that is at least `bound`.
    pub fn at_least(&self, bound: Number) -> Option<Number> {
        self.nearest(bound, true)
    }

    /// The greatest value of this field that is at most `bound`.
    pub fn at_most(&self, bound: Number) -> Option<Number> {
        self.nearest(bound, false)
    }

    fn nearest(&self, bound: Number, upward: bool) -> Option<Number> {
        let whole = match bound {
            Number::Int(whole) => i128::from(whole),
            Number::Float(float) => (if upward { float.ceil() } else { float.floor() }) as i128,
        };
        if let Some((min, max)) = self.kind.integer_range() {
            let nearest = if upward { whole.max(min.into()) } else { whole.min(max.into()) };
            return i64::try_from(nearest).ok().filter(|value| (min..=max).contains(value)).map(Number::Int);
        }
        let float = bound.as_f64();
        let nearest = match bound {
            Number::Int(_) if upward && (float as i128) < whole => float.next_up(),
            Number::Int(_) if !upward && (float as i128) > whole => float.next_down(),
            _ if upward => float.max(f64::MIN),
            _ => float.min(f64::MAX),
        };
        nearest.is_finite().then(|| Number::from_f64(nearest))
    }
}
