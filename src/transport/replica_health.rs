//! How to tell whether a replica is worth reading from.

use std::collections::VecDeque;
use std::time::{Duration, Instant};

use redis::Value;

use super::node::Node;
use crate::command::Command;

/// A read takes several round trips, and must end well within the time that a call gives a replica.
const SLOWEST_ANSWER: Duration = Duration::from_millis(100);
/// With time to connect, so that a slow first answer is followed by a quick one.
const ROLE_TIMEOUT: Duration = Duration::from_millis(300);
const FIRST_PENALTY: Duration = Duration::from_secs(1);
const LONGEST_PENALTY: Duration = Duration::from_secs(300);
const LONGEST_LAG: Duration = Duration::from_secs(5);

/// How far it has read its master's stream. `None` while it is slow, down, loading, cut off, or promoted.
pub fn offset_of_replica(node: &Node) -> Option<i64> {
    let asked_at = Instant::now();
    match &role(node)?[..] {
        [_, _, _, Value::BulkString(link), Value::Int(offset)] if link == b"connected" => {
            Some(*offset).filter(|_| asked_at.elapsed() < SLOWEST_ANSWER)
        }
        _ => None,
    }
}

fn role(node: &Node) -> Option<Vec<Value>> {
    let deadline = Instant::now() + ROLE_TIMEOUT;
    let mut answers = node.send(vec![Command::read(0, "ROLE")], deadline).receive(deadline, |_, _, _| ());
    answers.pop()?.1.ok()?.into_sequence().ok()
}

/// How far a master's stream has lately reached. A replica that is elsewhere in its stream follows another master, or
/// lags. Addresses would not tell, since a replica may know its master under another one.
#[derive(Default)]
pub struct MasterOffsets(VecDeque<(Instant, i64)>);

impl MasterOffsets {
    /// After the replicas have been asked, so that none is ahead.
    pub fn ask(&mut self, master: &Node) {
        self.0.retain(|(asked_at, _)| asked_at.elapsed() < LONGEST_LAG);
        match role(master).as_deref() {
            Some([_, Value::Int(offset), Value::Array(replicas)]) if !replicas.is_empty() => {
                self.0.push_back((Instant::now(), *offset));
            }
            _ => self.0.clear(),
        }
    }

    pub fn contains(&self, offset: i64) -> bool {
        self.0.front().zip(self.0.back()).is_some_and(|(first, last)| (first.1..=last.1).contains(&offset))
    }
}

/// The time for which a replica is left alone after it has failed a read.
#[derive(Clone, Copy)]
pub struct Penalty {
    length: Duration,
    ends_at: Instant,
}

impl Penalty {
    /// Twice the last one, unless that was long ago. Reads that fail together count once.
    pub fn after(last: Option<Penalty>, now: Instant) -> Penalty {
        let length = match last {
            Some(last) if last.holds_at(now) => return last,
            Some(last) if now < last.ends_at + LONGEST_PENALTY => LONGEST_PENALTY.min(last.length * 2),
            _ => FIRST_PENALTY,
        };
        Penalty { length, ends_at: now + length }
    }

    pub fn holds_at(&self, now: Instant) -> bool {
        now < self.ends_at
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_penalty_doubles_up_to_five_minutes_and_is_forgotten_after_as_long() {
        let next = |last: &Penalty| Some(Penalty::after(Some(*last), last.ends_at));
        let all: Vec<_> = std::iter::successors(Some(Penalty::after(None, Instant::now())), next).take(11).collect();
        assert!(all.iter().map(|one| one.length.as_secs()).eq([1, 2, 4, 8, 16, 32, 64, 128, 256, 300, 300]));
        assert_eq!(Penalty::after(Some(all[3]), all[2].ends_at).ends_at, all[3].ends_at);
        assert_eq!(Penalty::after(Some(all[3]), all[3].ends_at + LONGEST_PENALTY).length, FIRST_PENALTY);
    }
}
