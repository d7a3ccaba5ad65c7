//! The wrappers of `locate.lua` and `place.lua`.

use redis::Value;

use crate::board::definition::Layout;
use crate::codec::position::Position;
use crate::command::Command;
use crate::error::Result;
use crate::exec::reply;
use crate::script::call::ScriptCall;
use crate::script::kind::Flag;
use crate::script::library::{LOCATE, PLACE};
use crate::script::packer::Packer;
use crate::store::rankings::ranking::Ranking;

/// What to fetch beside each player's place.
#[derive(Clone, Copy, PartialEq)]
pub enum Detail {
    Nothing,
    Data,
    CountBelow,
}

pub struct Standing {
    pub position: Position,
    /// How many entries are placed before this one.
    pub index: u64,
    /// How many ranks lie above its own.
    pub above: u64,
    /// The `Detail` that was asked for.
    pub detail: Value,
}

impl Standing {
    /// `None` past the cap.
    pub fn rank(&self, ranking: &Ranking) -> Option<u64> {
        (self.index < ranking.cap()).then_some(self.above + 1)
    }
}

pub fn command(ranking: &Ranking, shard: usize, players: &[&[u8]], detail: Detail) -> Command {
    let kind = ranking
        .board
        .kind
        .with(Flag::HasData, detail == Detail::Data)
        .with(Flag::CountsBelow, detail == Detail::CountBelow);
    let call = ScriptCall::on(&LOCATE, kind, &ranking.board.partitions[shard]).ranking(|part| ranking.key(shard, part));
    call.read(|_, out| out.list(players, Packer::text))
}

/// On an unsharded board. The reply is nil, or how many entries are placed before the player.
pub fn place_command(ranking: &Ranking, player: &[u8]) -> Command {
    if ranking.board.codec.layout == Layout::Packed {
        return ranking.rank_command(0).arg(player);
    }
    let call = ScriptCall::on(&PLACE, ranking.board.kind, &ranking.board.partitions[0]);
    call.ranking(|part| ranking.key(0, part)).read(|_, out| out.text(player))
}

/// The standings, within their shard, of those players who have an entry.
pub fn parse(players: &[&[u8]], located: Value) -> Result<Vec<Standing>> {
    let mut values = reply::list(located)?.into_iter();
    let mut next = || values.next().unwrap_or_default();
    let mut found = Vec::with_capacity(players.len());
    for player in players {
        if let Some(key) = reply::optional(next())? {
            let position = Position { key, player: player.to_vec() };
            found.push(Standing {
                position,
                index: reply::count(&next())?,
                above: reply::count(&next())?,
                detail: next(),
            });
        }
    }
    Ok(found)
}
