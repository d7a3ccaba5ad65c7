//! A field's `start`, `floor`, `ceiling` and `carry`.

use serde_json::Value;

use crate::board::number::Number;
use crate::error::Result;
use crate::settings::Settings;

/// Small enough that a script's doubles multiply a remainder exactly.
const LARGEST_DENOMINATOR: u128 = 1_000_000;

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct SumRules {
    pub start: Option<Number>,
    pub floor: Option<Number>,
    pub ceiling: Option<Number>,
    pub carry: Option<Fraction>,
}

/// With it, 0.29 of 100 is 29, and not a little less.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Fraction {
    pub numerator: u32,
    pub denominator: u32,
}

impl Fraction {
    pub const ZERO: Fraction = Fraction { numerator: 0, denominator: 1 };

    /// The simplest that gives this double, by continued fractions.
    fn of(share: f64) -> Option<Fraction> {
        let (mut dividend, mut divisor) = ((share * 2f64.powi(80)) as u128, 1 << 80);
        let (mut before, mut last) = ((0, 1), (1, 0));
        while let Some(whole) = dividend.checked_div(divisor) {
            (before, last) = (last, (whole * last.0 + before.0, whole * last.1 + before.1));
            if last.1 > LARGEST_DENOMINATOR {
                break;
            }
            if (last.0 as f64 / last.1 as f64 - share).abs() <= f64::EPSILON {
                return Some(Fraction { numerator: last.0 as u32, denominator: last.1 as u32 });
            }
            (dividend, divisor) = (divisor, dividend % divisor);
        }
        None
    }

    fn as_f64(self) -> f64 {
        f64::from(self.numerator) / f64::from(self.denominator)
    }
}

impl SumRules {
    pub fn parse(settings: &Settings) -> Result<SumRules> {
        let fraction = |share: f64| {
            let reason = format!("must have at most 6 decimals, or be a fraction such as 2 / 3, not {share}");
            Fraction::of(share).ok_or_else(|| settings.refuse("carry", reason))
        };
        let rules = SumRules {
            start: Number::read(settings, "start")?,
            floor: Number::read(settings, "floor")?,
            ceiling: Number::read(settings, "ceiling")?,
            carry: settings.number("carry", 0.0..=1.0)?.map(fraction).transpose()?,
        };
        let start = rules.start();
        if rules.floor.is_some_and(|floor| floor.compare(start).is_gt()) {
            return Err(settings.refuse("floor", format!("must not be above start, which is {start}")));
        }
        if rules.ceiling.is_some_and(|ceiling| ceiling.compare(start).is_lt()) {
            return Err(settings.refuse("ceiling", format!("must not be below start, which is {start}")));
        }
        Ok(rules)
    }

    pub fn show(&self) -> [(&'static str, Option<Value>); 4] {
        let [start, floor, ceiling] = [self.start, self.floor, self.ceiling].map(|one| one.map(Number::to_json));
        let carry = self.carry.map(|carry| Number::from_f64(carry.as_f64()).to_json());
        [("start", start), ("floor", floor), ("ceiling", ceiling), ("carry", carry)]
    }

    pub fn start(&self) -> Number {
        self.start.unwrap_or(Number::ZERO)
    }

    /// The bound towards which this amount moves a sum.
    pub fn stop(&self, amount: Number) -> Option<Number> {
        if amount.compare(Number::ZERO).is_lt() { self.floor } else { self.ceiling }
    }

    /// What a player starts from who ended the period before with this. `carry.lua` does the same.
    pub fn carried(&self, previous: Number) -> Number {
        let Fraction { numerator, denominator } = self.carry.unwrap_or(Fraction::ZERO);
        match (self.start(), previous) {
            (Number::Int(start), Number::Int(previous)) => {
                let gain = (i128::from(previous) - i128::from(start)) * i128::from(numerator);
                Number::Int((i128::from(start) + gain.div_euclid(denominator.into())) as i64)
            }
            (start, _) => {
                let (start, previous, [numerator, denominator]) =
                    (start.as_f64(), previous.as_f64(), [numerator, denominator].map(f64::from));
                let (gain, is_whole) = (previous - start, start.fract() == 0.0 && previous.fract() == 0.0);
                let rest = gain % denominator;
                let of_whole = (gain - rest) / denominator * numerator + (rest * numerator / denominator).floor();
                Number::from_f64(start + if is_whole { of_whole } else { gain * numerator / denominator })
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::Fraction;

    #[test]
    fn finds_the_fraction_that_was_meant() {
        for (numerator, denominator) in [(0, 1), (1, 1), (29, 100), (2, 3), (1, 1_000_000), (999_999, 1_000_000)] {
            let meant = Fraction { numerator, denominator };
            assert_eq!(Fraction::of(meant.as_f64()), Some(meant));
        }
        assert_eq!(Fraction::of(1.0 - 0.7), Some(Fraction { numerator: 3, denominator: 10 }));
        assert_eq!(Fraction::of(std::f64::consts::FRAC_1_SQRT_2), None);
    }
}
