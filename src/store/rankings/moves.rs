//! The entries that have lately passed from one key to another, as `moves.lua` notes them.
//!
//! A scan goes from the entries that are short of `qualifying` to the ranked and then to the hidden. It would miss one
//! that goes the other way meanwhile, and might meet one that changes its scope twice or never.

use crate::board::selector::RankingId;
use crate::command::Command;
use crate::error::{Error, Result};
use crate::exec::reply;
use crate::limits::MOVE_NOTES;
use crate::store::board::Board;
use crate::store::context::Context;
use crate::store::guarded::slices;
use crate::store::keys::Partition;
use crate::store::prefixed::take_text;
use crate::store::schema::Part;

/// Takes the notes of these players of one shard away, and says whether there were any. The players are sorted.
pub async fn forget(ctx: &Context, partition: &Partition, players: &[&[u8]]) -> Result<bool> {
    let is_meant = |id: &[u8]| players.binary_search(&id).is_ok();
    let key = partition.own(Part::MOVES);
    let mut notes = reply::strings(ctx.one(Command::read(partition.slot, "ZRANGE").arg(&key).arg(0).arg(-1)).await?)?;
    // In format 2, a note is the id alone.
    notes.retain(|note| is_meant(note) || take_text(&mut &note[..]).is_some_and(is_meant));
    if !notes.is_empty() {
        ctx.one(Command::write(partition.slot, "ZREM").arg(&key).args(slices(&notes))).await?;
    }
    Ok(!notes.is_empty())
}

/// The number of the last note that has been read in each partition.
pub struct MoveWatch(Vec<u64>);

impl MoveWatch {
    pub async fn start(ctx: &Context, board: &Board) -> Result<MoveWatch> {
        let read =
            |p: &Partition| Command::read(p.slot, "ZRANGE").arg(p.own(Part::MOVES)).arg(-1).arg(-1).arg("WITHSCORES");
        let number = |last| reply::pairs(last)?.first().map_or(Ok(0), |(_, score)| number_of(score));
        board.read_each(ctx, read).await?.into_iter().map(number).collect::<Result<_>>().map(MoveWatch)
    }

    /// Each player who has moved since the last look, with a ranking that they left or entered. Fails as outdated if
    /// some notes may be gone already.
    pub async fn look(&mut self, ctx: &Context, board: &Board) -> Result<Vec<(Vec<u8>, RankingId)>> {
        let read = |(shard, partition): (usize, &Partition)| {
            let command = Command::read(partition.slot, "ZRANGEBYSCORE").arg(partition.own(Part::MOVES));
            (shard, command.arg(self.0[shard] + 1).arg("+inf").arg("WITHSCORES"))
        };
        let replies = board.read(ctx, board.partitions.iter().enumerate().map(read).collect()).await?;
        let mut moved = Vec::new();
        for (last_read, notes) in self.0.iter_mut().zip(replies) {
            let notes = reply::pairs(notes)?;
            // With room for those that an erasure has taken away.
            if notes.len() > MOVE_NOTES * 3 / 4 {
                return Err(Error::outdated());
            }
            for (note, score) in notes {
                let mut rest = &note[..];
                let player = take_text(&mut rest).ok_or_else(|| Error::damaged("a note of a move cannot be read"))?;
                moved.push((player.to_vec(), RankingId::from_bytes(rest)?));
                *last_read = number_of(&score)?;
            }
        }
        Ok(moved)
    }
}

fn number_of(score: &[u8]) -> Result<u64> {
    Ok(reply::parse::<f64>(score)? as u64)
}
