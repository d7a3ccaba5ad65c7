//! When a board takes writes: `opens_at`, `closes_at`, and a period's `open_s` and `span`.

use crate::board::calendar::{Calendar, Period};
use crate::board::definition::Definition;
use crate::board::selector::{Selector, When};

/// Why the time of a call keeps its write out.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Untimely {
    TooEarly,
    TooLate,
}

/// In Unix seconds. A board that never resets may have neither.
#[derive(Clone, Copy, Default)]
pub struct Bounds {
    pub starts_at: Option<i64>,
    pub ends_at: Option<i64>,
}

impl Definition {
    pub fn span(&self) -> Option<usize> {
        self.calendar.as_ref()?.span
    }

    pub fn open_s(&self) -> Option<i64> {
        self.calendar.as_ref()?.open_s
    }

    /// When a period starts and ends for the players. `None` is the total.
    pub fn bounds(&self, period: Option<&Period>) -> Bounds {
        let (opens_at, closes_at) = (self.opens_at, self.closes_at);
        let Some(period) = period else { return Bounds { starts_at: opens_at, ends_at: closes_at } };
        let ends_at = self.latest_end(period);
        let within = |time: Option<i64>| time.filter(|time| (period.starts_at + 1..ends_at).contains(time));
        Bounds { starts_at: within(opens_at).or(Some(period.starts_at)), ends_at: within(closes_at).or(Some(ends_at)) }
    }

    /// When a period ends unless `closes_at` cuts it short.
    pub fn latest_end(&self, period: &Period) -> i64 {
        self.open_s().map_or(period.ends_at, |open_s| period.ends_at.min(period.starts_at + open_s))
    }

    fn is_after_closing(&self, period: Option<&Period>) -> bool {
        period.zip(self.closes_at).is_some_and(|(period, closes_at)| period.starts_at >= closes_at)
    }

    /// Only a span puts entries in a period that nobody has played. Such a period is not paid.
    pub fn is_unplayed(&self, period: &Period) -> bool {
        self.span().is_some() && self.is_after_closing(Some(period))
    }

    /// `may_reach_back` is for a removal or a move, which a span lets start in a period that has ended.
    pub fn untimely(&self, selector: &Selector, period: Option<&Period>, may_reach_back: bool) -> Option<Untimely> {
        let now = selector.called_at_s;
        let has_ended = |time: i64| self.bounds(period).ends_at.is_some_and(|ends_at| time >= ends_at);
        if self.closes_at.is_some_and(|closes_at| now >= closes_at) || self.is_after_closing(period) {
            return Some(Untimely::TooLate);
        }
        if self.opens_at.is_some_and(|opens_at| now < opens_at || has_ended(opens_at)) {
            return Some(Untimely::TooEarly);
        }
        match selector.when {
            When::At(time) if self.opens_at.is_some_and(|opens_at| time < opens_at) => {
                return Some(Untimely::TooEarly);
            }
            When::At(time) if self.closes_at.is_some_and(|closes_at| time >= closes_at) => {
                return Some(Untimely::TooLate);
            }
            _ => {}
        }
        let period = period?;
        if (self.open_s().is_some() || self.span().is_some()) && now < period.starts_at {
            return Some(Untimely::TooEarly);
        }
        let is_refused = match selector.when {
            When::Id(_) => false,
            When::At(time) => self.is_between_periods(now) || self.is_between_periods(time),
            _ => self.is_between_periods(now),
        };
        if is_refused {
            return Some(Untimely::TooEarly);
        }
        (self.span().is_some() && has_ended(now) && !may_reach_back).then_some(Untimely::TooLate)
    }

    /// Whether a period's `open_s` is over, and the next has not begun.
    fn is_between_periods(&self, time: i64) -> bool {
        let period_then = |calendar: &Calendar| Some((calendar.open_s?, calendar.at(time).ok()?));
        self.calendar.as_ref().and_then(period_then).is_some_and(|(open_s, period)| time >= period.starts_at + open_s)
    }
}
