//! Entries drawn at random from some places.

use std::collections::{HashMap, HashSet};
use std::ops::Range;

use fastrand::Rng;
use futures_util::future::{try_join, try_join_all};

use super::numberer;
use super::tally::{self, ValueRange};
use super::window::window;
use super::window_script::Anchor;
use crate::error::Result;
use crate::exec::response::Entry;
use crate::ranking::read::locate;
use crate::ranking::read::locate_script::Detail;
use crate::store::context::Context;
use crate::store::rankings::ranking::Ranking;
use crate::store::token::random_bits;

/// Up to this many places are read whole, which is one round trip and one moment of the ranking.
const READ_WHOLE: usize = 256;
/// Over all shards, each of which is asked for every draw.
const DRAWS_PER_ROUND: usize = 1024;

pub struct Sample {
    /// From 0.
    pub places: Range<u64>,
    pub values: ValueRange,
    pub n: usize,
    pub excluded: HashSet<Vec<u8>>,
}

impl Sample {
    pub fn most_rows(&self) -> usize {
        (self.n + self.excluded.len()).max(READ_WHOLE)
    }
}

/// Best first.
pub async fn draw(ctx: &Context, ranking: &Ranking<'_>, sample: &Sample) -> Result<Vec<Entry>> {
    let (within, mut taken) =
        try_join(tally::places(ctx, ranking, sample.values), excluded(ctx, ranking, sample)).await?;
    let start = sample.places.start.max(within.start);
    let mut end = sample.places.end.min(within.end);
    if end <= start {
        return Ok(Vec::new());
    }
    if end - start > sample.most_rows() as u64 && sample.values.is_unbounded() {
        end = end.min(ranking.size(ctx).await?).max(start);
    }
    let mut order = RandomOrder::new(end - start);
    let mut drawn = if end - start > sample.most_rows() as u64 {
        read_singly(ctx, ranking, sample, start, &mut order, &mut taken).await?
    } else {
        let all = read(ctx, ranking, start, (end - start) as usize).await?;
        let mut all: Vec<Option<Entry>> = all.into_iter().map(Some).collect();
        let in_order = order.filter_map(|offset| Some((offset, all.get_mut(offset as usize)?.take()?)));
        in_order
            .filter(|(_, entry)| sample.values.holds(&entry.values) && !taken.contains(&identity(entry)))
            .take(sample.n)
            .collect()
    };
    drawn.sort_unstable_by_key(|(offset, _)| *offset);
    Ok(drawn.into_iter().map(|(_, entry)| entry).collect())
}

/// An entry's source and its player.
type Identity = (usize, Vec<u8>);

fn identity(entry: &Entry) -> Identity {
    (entry.source.into(), entry.player.clone())
}

async fn excluded(ctx: &Context, ranking: &Ranking<'_>, sample: &Sample) -> Result<HashSet<Identity>> {
    if ranking.board.joined.is_none() || ranking.home.is_some() {
        return Ok(sample.excluded.iter().map(|player| (ranking.home.unwrap_or(0), player.clone())).collect());
    }
    let players: Vec<&[u8]> = sample.excluded.iter().map(Vec::as_slice).collect();
    let found = locate::in_sources(ctx, ranking, &players, Detail::Nothing).await?.into_iter();
    Ok(found.map(|one| (ranking.board.codec.split_source(&one.position.key).0, one.position.player)).collect())
}

/// Each entry with its offset among the places. A player who moves between two reads could be drawn twice, but for `taken`.
async fn read_singly(
    ctx: &Context,
    ranking: &Ranking<'_>,
    sample: &Sample,
    start: u64,
    order: &mut RandomOrder,
    taken: &mut HashSet<Identity>,
) -> Result<Vec<(u64, Entry)>> {
    let mut drawn = Vec::new();
    loop {
        let wanted = (sample.n - drawn.len()).min((DRAWS_PER_ROUND / ranking.shards().len()).max(1));
        let offsets: Vec<u64> = order.by_ref().take(wanted).collect();
        if offsets.is_empty() {
            return Ok(drawn);
        }
        let reads = offsets.iter().map(|offset| read(ctx, ranking, start + offset, 1));
        for (&offset, mut found) in offsets.iter().zip(try_join_all(reads).await?) {
            match found.pop() {
                Some(entry) if sample.values.holds(&entry.values) && taken.insert(identity(&entry)) => {
                    drawn.push((offset, entry));
                }
                Some(_) => {}
                // The ranking has shrunk.
                None if offset < order.limit => *order = RandomOrder::new(offset),
                None => {}
            }
        }
        ctx.next_page();
    }
}

async fn read(ctx: &Context, ranking: &Ranking<'_>, first: u64, limit: usize) -> Result<Vec<Entry>> {
    numberer::entries(ranking.board, window(ctx, ranking, &Anchor::Index(first), limit).await?)
}

/// The numbers below a limit, shuffled by Fisher and Yates, with memory only for those handed out.
struct RandomOrder {
    limit: u64,
    left: u64,
    moved: HashMap<u64, u64>,
    random: Rng,
}

impl RandomOrder {
    fn new(limit: u64) -> RandomOrder {
        RandomOrder { limit, left: limit, moved: HashMap::new(), random: Rng::with_seed(random_bits()) }
    }
}

impl Iterator for RandomOrder {
    type Item = u64;

    fn next(&mut self) -> Option<u64> {
        self.left = self.left.checked_sub(1)?;
        let chosen = self.random.u64(..=self.left);
        let last = self.moved.get(&self.left).copied().unwrap_or(self.left);
        Some(self.moved.insert(chosen, last).unwrap_or(chosen))
    }
}
