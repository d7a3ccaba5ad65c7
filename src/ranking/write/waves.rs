//! Which of a shard's rows can be sent together.
//!
//! A *chunk* is the rows of one script, and a *wave* the chunks of one round trip. A pipeline does not keep its order
//! when a script in it has to be sent again, so no player is in two chunks of a wave.

use foldhash::{HashMap, HashMapExt};
use smallvec::{SmallVec, smallvec};

use crate::board::selector::RankingId;

pub type ChunkRows<'r, R> = SmallVec<[&'r R; 1]>;
pub type Wave<'r, R> = SmallVec<[ChunkRows<'r, R>; 1]>;

/// What decides a row's chunk.
pub struct Route<'t, V> {
    pub ranking: &'t RankingId,
    pub player: &'t [u8],
    /// A script treats all its rows alike. No row goes ahead of one that has another variant.
    pub variant: V,
    pub chunk_rows: usize,
}

/// Takes the next wave off the front of `rest`.
///
/// A player's rows keep their order within each scope, and with `across_scopes` altogether.
pub fn next_wave<'r, 't, R, V: PartialEq>(
    rest: &mut &'r [R],
    across_scopes: bool,
    most_chunks: usize,
    route: impl Fn(&R) -> Route<'t, V>,
) -> Wave<'r, R> {
    let Route { ranking: first, chunk_rows, variant: mut last_variant, .. } = route(&rest[0]);
    if rest.len() <= chunk_rows && rest[1..].iter().all(|row| std::ptr::eq(route(row).ranking, first)) {
        return smallvec![std::mem::take(rest).iter().collect()];
    }
    let mut chunks = Wave::new();
    let mut open_chunk_of_ranking = HashMap::new();
    let mut chunk_of_player = HashMap::with_capacity(rest.len().min(8 * chunk_rows));
    while let Some((row, later)) = rest.split_first() {
        let Route { ranking, player, variant, chunk_rows } = route(row);
        if variant != last_variant {
            open_chunk_of_ranking.clear();
            last_variant = variant;
        }
        let number = open_chunk_of_ranking.entry(ranking).or_insert(chunks.len());
        if chunks.get(*number).is_some_and(|chunk| chunk.len() == chunk_rows) {
            *number = chunks.len();
        }
        if *number == most_chunks {
            break;
        }
        // Request ids span the periods of a scope, so the period does not tell a player's rows apart.
        let scope = if across_scopes { &[] } else { &ranking.scope[..] };
        if *chunk_of_player.entry((player, scope)).or_insert(*number) != *number {
            break;
        }
        match chunks.get_mut(*number) {
            Some(chunk) => chunk.push(row),
            None => chunks.push(smallvec![row]),
        }
        *rest = later;
    }
    chunks
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    const CHUNK_ROWS: usize = 128;

    /// The places of the rows, by wave and chunk. A row is a ranking's number and a player's.
    fn waves(rows: &[(usize, u16)]) -> Vec<Vec<Vec<usize>>> {
        let ranking = |period: &str, scope: &[u8]| RankingId { period: period.into(), scope: scope.into() };
        let rankings = [ranking("2026", b""), ranking("2027", b""), ranking("2026", b"guild")];
        let players: Vec<[u8; 2]> = rows.iter().map(|(_, player)| player.to_be_bytes()).collect();
        let places: Vec<usize> = (0..rows.len()).collect();
        let (mut rest, mut waves) = (&places[..], Vec::new());
        while !rest.is_empty() {
            let wave = next_wave(&mut rest, false, 4, |&at| Route {
                ranking: &rankings[rows[at].0],
                player: &players[at],
                variant: (),
                chunk_rows: CHUNK_ROWS,
            });
            waves.push(wave.into_iter().map(|chunk| chunk.into_iter().copied().collect()).collect());
        }
        waves
    }

    #[test]
    fn different_players_fill_the_chunks_of_one_wave() {
        let waves = waves(&(0..300).map(|player| (0, player)).collect::<Vec<_>>());
        assert_eq!(waves.len(), 1);
        assert_eq!(waves[0].iter().map(Vec::len).collect::<Vec<_>>(), [128, 128, 44]);
    }

    #[test]
    fn a_wave_has_no_more_chunks_than_it_may() {
        let waves = waves(&(0..600).map(|player| (0, player)).collect::<Vec<_>>());
        assert_eq!(waves.iter().map(Vec::len).collect::<Vec<_>>(), [4, 1]);
    }

    #[test]
    fn a_player_waits_for_a_write_to_another_period_but_not_to_another_scope() {
        assert_eq!(waves(&[(0, 7), (0, 7), (1, 7)]), [vec![vec![0, 1]], vec![vec![2]]]);
        assert_eq!(waves(&[(0, 7), (2, 7), (0, 7)]), [[vec![0, 2], vec![1]]]);
    }

    proptest! {
        #![proptest_config(crate::seeded::seeded(50))]

        #[test]
        fn a_players_rows_keep_their_order_however_a_wave_is_shuffled(
            rows in prop::collection::vec((0..2usize, 0..400u16), 1..600),
        ) {
            let mut sent = Vec::new();
            for chunk in waves(&rows).into_iter().flat_map(|wave| wave.into_iter().rev()) {
                prop_assert!(chunk.len() <= CHUNK_ROWS && chunk.iter().all(|&at| rows[at].0 == rows[chunk[0]].0));
                sent.extend(chunk);
            }
            let mut given: Vec<usize> = (0..rows.len()).collect();
            given.sort_by_key(|&at| rows[at].1);
            sent.sort_by_key(|&at| rows[at].1);
            prop_assert_eq!(sent, given);
        }
    }
}
