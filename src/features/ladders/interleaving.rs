//! The places of several ladders on one: each one's first, in turn, and then each one's second.

/// The hidden players just ahead of a ranked one get the places before theirs.
const PLACES_A_RANK: u64 = 4096;

/// Gives out the places of one of the ladders, from the top down.
pub struct Interleaving {
    ladders: u64,
    /// Which of them it is, from 0.
    turn: u64,
    ranked: u64,
    hidden: u64,
}

impl Interleaving {
    pub fn new(ladders: usize, turn: usize) -> Interleaving {
        Interleaving { ladders: ladders as u64, turn: turn as u64, ranked: 0, hidden: 0 }
    }

    pub fn next_place(&mut self, is_hidden: bool) -> i64 {
        let start = (self.ranked * self.ladders + self.turn) * PLACES_A_RANK;
        (self.ranked, self.hidden) = if is_hidden { (self.ranked, self.hidden + 1) } else { (self.ranked + 1, 0) };
        (start + if is_hidden { self.hidden.min(PLACES_A_RANK - 1) } else { PLACES_A_RANK }) as i64
    }
}
