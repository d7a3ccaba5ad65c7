//! Given players' entries as they are stored, with no ranks.

use crate::board::definition::Layout;
use crate::codec::position::Position;
use crate::error::Result;
use crate::exec::reply;
use crate::store::context::Context;
use crate::store::rankings::ranking::Ranking;
use crate::store::schema::Part;

const PLAYERS_PER_COMMAND: usize = 256;

#[derive(Clone, Copy, PartialEq)]
pub enum Hidden {
    LeftOut,
    /// This also includes the entries that are short of `qualifying`.
    Included,
}

/// The positions of those players who have one, in the order given.
pub async fn positions(
    ctx: &Context,
    ranking: &Ranking<'_>,
    players: &[&[u8]],
    hidden: Hidden,
) -> Result<Vec<Position>> {
    let ranked = match ranking.board.codec.layout {
        Layout::Packed => ("ZMSCORE", Part::RANKS),
        Layout::Wide => ("HMGET", Part::POSITIONS),
    };
    // An entry that is ranked between the looks is seen by the last.
    let mut looks = vec![ranked];
    if hidden == Hidden::Included {
        looks.extend(ranking.board.definition.qualifying.map(|_| ("HMGET", Part::UNQUALIFIED)));
        looks.extend([("HMGET", Part::HIDDEN), ranked]);
    }
    let mut keys = vec![None; players.len()];
    let (mut reads, mut places_read) = (Vec::new(), Vec::new());
    let by_shard = ranking.board.places_by_shard(players.iter().copied());
    for (&shard, places) in &by_shard {
        for places in places.chunks(PLAYERS_PER_COMMAND) {
            for &(name, part) in &looks {
                reads.push((shard, ranking.read_command(shard, name, part).args(places.iter().map(|&at| players[at]))));
                places_read.push(places);
            }
        }
    }
    for (places, found) in places_read.into_iter().zip(ranking.board.read(ctx, reads).await?) {
        for (&at, key) in places.iter().zip(reply::list(found)?) {
            keys[at] = reply::optional(key)?.or(keys[at].take());
        }
    }
    let position = |(key, player): (Option<Vec<u8>>, &&[u8])| Some(Position { key: key?, player: player.to_vec() });
    Ok(keys.into_iter().zip(players).filter_map(position).collect())
}
