//! Decides when a copy has caught up enough for writes to be held.

use std::time::{Duration, Instant};

const FEW_CHANGES: usize = 256;
/// A log that has not got shorter for this long never will be short.
const MOST_VAIN_ROUNDS: u32 = 50;
const LONGEST_VAIN_TIME: Duration = Duration::from_secs(5);
/// Writes are held for no more changes than this, which take up to a second.
const MOST_HELD_FOR: u64 = 30_000;
/// A longer log gets this much time to start shrinking, in case the writes were a burst.
const GIVES_UP_AFTER: Duration = Duration::from_secs(30);

#[derive(Debug, PartialEq)]
pub enum NextStep {
    GoOn,
    Hold,
    GiveUp,
}

pub struct Pace {
    /// The shortest that the log has been, and when.
    least: (u64, Instant),
    rounds_since: u32,
    last: u64,
}

impl Pace {
    pub fn new(now: Instant) -> Pace {
        Pace { least: (u64::MAX, now), rounds_since: 0, last: u64::MAX }
    }

    /// `left` is how many changes the log still had.
    pub fn after_round(&mut self, copied: usize, left: u64, now: Instant) -> NextStep {
        let is_shrinking = left < std::mem::replace(&mut self.last, left);
        self.rounds_since += 1;
        if left < self.least.0 {
            (self.least, self.rounds_since) = ((left, now), 0);
        }
        let vain_time = now - self.least.1;
        let is_stuck = self.rounds_since >= MOST_VAIN_ROUNDS || vain_time >= LONGEST_VAIN_TIME;
        if left == 0 && copied <= FEW_CHANGES || is_stuck && left <= MOST_HELD_FOR {
            NextStep::Hold
        } else if vain_time >= GIVES_UP_AFTER && !is_shrinking {
            NextStep::GiveUp
        } else {
            NextStep::GoOn
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// After how many rounds, of a second each, it stops going on.
    fn outcome(left_in_round: impl Fn(u64) -> u64) -> (u64, NextStep) {
        let start = Instant::now();
        let mut pace = Pace::new(start);
        let judge = |round: u64| {
            let copied = left_in_round(round.max(1) - 1).min(2048) as usize;
            (round, pace.after_round(copied, left_in_round(round), start + Duration::from_secs(round)))
        };
        (0..).map(judge).find(|(_, verdict)| *verdict != NextStep::GoOn).unwrap()
    }

    #[test]
    fn writes_are_held_once_a_round_has_found_little() {
        assert_eq!(outcome(|round| 100_000u64.saturating_sub(1000 * round)), (101, NextStep::Hold));
    }

    #[test]
    fn a_short_log_that_stays_is_held_for() {
        assert_eq!(outcome(|_| 5000), (5, NextStep::Hold));
    }

    #[test]
    fn a_long_log_that_grows_ends_the_change_and_holds_no_write() {
        assert_eq!(outcome(|round| 50_000 + 10_000 * round), (30, NextStep::GiveUp));
    }
}
