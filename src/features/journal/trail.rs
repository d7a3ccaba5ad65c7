//! A player's lines since some time, and the way back through them.
//!
//! An entry is walked back through its lines, newest first. A line counts only if it left the entry as it then is, so
//! what was cleared stays cleared, and a revert that runs again changes nothing.

use std::collections::BTreeSet;

use jiff::Timestamp;

use super::history::{kept_from_ms, read_lines};
use super::stored_lines::{ChangeCause, JournalLine, parse_complete_from, read_complete_from, window_of};
use crate::board::selector::RankingId;
use crate::command::Command;
use crate::error::{Code, Error, Result, quote};
use crate::exec::reply;
use crate::limits::JOURNAL_LINES;
use crate::store::board::Board;
use crate::store::context::Context;
use crate::store::schema::Part;

pub struct Trail<'a> {
    board: &'a Board,
    player: &'a [u8],
    /// Newest first. They reach back a little further than those to undo, in case some were thinned out.
    lines: Vec<JournalLine>,
    /// The number of the oldest one to undo.
    first: u64,
}

/// An entry as it is stored. Empty data is none.
#[derive(Clone)]
pub struct EntryState {
    pub key: Option<Vec<u8>>,
    pub data: Vec<u8>,
}

impl<'a> Trail<'a> {
    pub async fn read(ctx: &Context, board: &'a Board, player: &'a [u8], since_ms: i64) -> Result<Trail<'a>> {
        let kept_from_ms = kept_from_ms(ctx, board, player).await?;
        let is_needed = |line: &JournalLine| line.at_ms >= window_of(since_ms);
        let lines = read_lines(ctx, board, player, 0, JOURNAL_LINES as usize, is_needed).await?;
        // After the lines, since some may have been trimmed meanwhile.
        let reach_ms = kept_from_ms.max(complete_from_ms(ctx, board, player, &lines).await?);
        if since_ms < reach_ms {
            return Err(out_of_reach(board, player, reach_ms));
        }
        let first = lines.iter().rfind(|line| line.at_ms >= since_ms).map_or(u64::MAX, |line| line.number);
        Ok(Trail { board, player, lines, first })
    }

    /// Those with something to undo, last changed first. So a moved entry leaves its new team before it returns.
    pub fn rankings(&self) -> Vec<RankingId> {
        let (undone, mut seen) = (self.lines.iter().filter(|line| line.number >= self.first), BTreeSet::new());
        undone.map(|line| &line.ranking).filter(|id| seen.insert(*id)).cloned().collect()
    }

    /// The player may still be writing.
    pub async fn catch_up(&mut self, ctx: &Context) -> Result<()> {
        let next = self.lines.first().map_or(0, |newest| newest.number + 1);
        self.lines.splice(..0, read_lines(ctx, self.board, self.player, next, 1, |_| true).await?);
        Ok(())
    }

    /// What an entry of the ranking was before the lines to undo. For one that was found in a snapshot, give its
    /// `moment_ms`. There, an entry that is short of `qualifying` is none.
    pub fn walk_back(&self, ranking: &RankingId, found: &EntryState, moment_ms: Option<i64>) -> Result<EntryState> {
        let (board, mut key, mut data, mut last_undone) = (self.board, &found.key, &found.data, None);
        let as_stored = |key: &Option<Vec<u8>>| match key {
            Some(key)
                if moment_ms.is_some() && !board.definition.qualifies(board.codec.decode(key, self.player)?[0]) =>
            {
                Ok(None)
            }
            _ => Ok::<_, Error>(key.clone()),
        };
        let mut last_seen = None;
        for (place, line) in self.lines.iter().enumerate().filter(|(_, line)| line.ranking == *ranking) {
            // The line that gave the snapshot its value may have been dropped.
            let holds_moment = |later: usize| {
                let times = line.at_ms..=self.lines[later].at_ms;
                found.key.is_some()
                    && self.lines[later].number >= self.first
                    && moment_ms.is_some_and(|at| times.contains(&at))
            };
            let later = last_undone.or(last_seen.replace(place).filter(|&later| holds_moment(later)));
            let counts = later.is_some_and(|later| self.may_be_thinned_between(place, later))
                || line.number >= self.first && self.are_same(&as_stored(&line.after)?, &as_stored(key)?)?;
            if counts {
                (key, data) = (&line.before, line.old_data.as_ref().unwrap_or(data));
            }
            last_undone = counts.then_some(place);
        }
        Ok(EntryState { key: as_stored(key)?, data: data.clone() })
    }

    /// Takes the places of two neighbouring lines of one ranking. `journal.lua` says which lines it drops.
    fn may_be_thinned_between(&self, earlier_place: usize, later_place: usize) -> bool {
        let (earlier, later) = (&self.lines[earlier_place], &self.lines[later_place]);
        later.number - earlier.number > (earlier_place - later_place) as u64
            && window_of(earlier.at_ms) == window_of(later.at_ms)
            && later.before.is_some()
            && ![earlier.cause, later.cause].contains(&ChangeCause::Move)
    }

    /// Redis may spell a score otherwise than its writer did.
    pub fn are_same(&self, one: &Option<Vec<u8>>, other: &Option<Vec<u8>>) -> Result<bool> {
        let codec = &self.board.codec;
        let decode = |key: &Vec<u8>| Ok::<_, Error>((codec.decode(key, self.player)?, codec.stamp(key)));
        Ok(one.as_ref().map(decode).transpose()? == other.as_ref().map(decode).transpose()?)
    }
}

/// The millisecond from which nothing that a revert needs is missing before these lines.
async fn complete_from_ms(ctx: &Context, board: &Board, player: &[u8], lines: &[JournalLine]) -> Result<i64> {
    let shard = board.shard_of(player);
    let partition = &board.partitions[shard];
    let read_oldest = Command::read(partition.slot, "ZSCORE").arg(partition.own(Part::JOURNALED)).arg(player);
    let [trimmed, noted] = board.read_shard(ctx, shard, [read_complete_from(partition), read_oldest]).await?;
    let trimmed_ms = parse_complete_from(trimmed)?;
    let Some(oldest) =
        lines.last().filter(|oldest| oldest.number > 1 && lines[0].number - oldest.number + 1 >= JOURNAL_LINES)
    else {
        return Ok(trimmed_ms);
    };
    // Format 2 dropped the lines past the cap outright. Or trimming has taken the first line of a thinned window.
    let noted_ms = reply::optional(noted)?.map_or(Ok(0.0), |score| reply::parse::<f64>(&score))? as i64;
    let lacks_some = noted_ms < oldest.at_ms || window_of(oldest.at_ms) < trimmed_ms;
    Ok(if lacks_some { trimmed_ms.max(oldest.at_ms + 1) } else { trimmed_ms })
}

fn out_of_reach(board: &Board, player: &[u8], reach_ms: i64) -> Error {
    let reach_s = (reach_ms + 999).div_euclid(1000);
    Code::OutOfRange.error(format!(
        "the journal of board {} reaches back only to {reach_s} ({}) for player {}",
        quote(&board.name),
        Timestamp::from_second(reach_s).unwrap_or_default(),
        quote(player)
    ))
}
