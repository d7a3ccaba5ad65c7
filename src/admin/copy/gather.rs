//! Reads the entries of a live board so that each one that is there throughout comes once, whatever is written.
//!
//! A scan may repeat an entry, so all go through a sorter, in which the later reading replaces the earlier. Those that
//! have passed between keys meanwhile are read again at the end.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;
use std::time::{Duration, Instant};

use futures_util::future::try_join_all;

use super::entry_sorter::{EntrySorter, SortedEntries};
use super::stored::Pages;
use super::{entries, sources};
use crate::admin::copy::sources::Holdings;
use crate::admin::files::Aside;
use crate::board::selector::RankingId;
use crate::error::Result;
use crate::store::board::Board;
use crate::store::context::Context;
use crate::store::jobs::scan::PAGE;
use crate::store::rankings::moves::MoveWatch;
use crate::store::rankings::ranking::Ranking;
use crate::store::schema::Part;

/// Much less than it takes to make as many notes as a partition keeps.
const LOOKS_EVERY: Duration = Duration::from_millis(50);

/// Which entries.
#[derive(Clone, Copy)]
pub enum Extent<'a> {
    Board(&'a Holdings),
    /// All of one ranking, hidden or not.
    Ranking(&'a RankingId),
    RanksOf(&'a RankingId),
}

/// `prepare` sees each page as it is read, and may change it. Temporary files go in `folder`.
pub async fn gather(
    ctx: &Context,
    board: &Board,
    extent: Extent<'_>,
    folder: &Path,
    prepare: impl AsyncFnMut(&mut Pages) -> Result<()>,
) -> Result<SortedEntries> {
    let mut gatherer = Gatherer {
        ctx,
        board,
        extent,
        prepare,
        sorter: Aside::new(EntrySorter::new(folder)),
        watch: MoveWatch::start(ctx, board).await?,
        looked_at: Instant::now(),
        moved: BTreeSet::new(),
    };
    gatherer.scan().await?;
    gatherer.read_moved_again().await?;
    gatherer.sorter.finish(ctx, EntrySorter::finish).await
}

struct Gatherer<'a, F> {
    ctx: &'a Context,
    board: &'a Board,
    extent: Extent<'a>,
    prepare: F,
    sorter: Aside<EntrySorter>,
    watch: MoveWatch,
    looked_at: Instant,
    /// Those that are to be read again.
    moved: BTreeSet<(Vec<u8>, RankingId)>,
}

impl<F: AsyncFnMut(&mut Pages) -> Result<()>> Gatherer<'_, F> {
    async fn scan(&mut self) -> Result<()> {
        let (ctx, board, extent) = (self.ctx, self.board, self.extent);
        let parts = match extent {
            Extent::RanksOf(_) => vec![Part::ranked_by_id(board.kind)],
            Extent::Board(_) | Extent::Ranking(_) => Part::entries_by_id(board.kind),
        };
        let mut scan_keys =
            async |addresses| entries::scan(ctx, board, addresses, async |pages| self.add(pages).await).await;
        for part in parts {
            match extent {
                Extent::Board(holdings) => {
                    sources::each_page_of_addresses(ctx, board, part, holdings, &mut scan_keys).await?
                }
                Extent::Ranking(id) | Extent::RanksOf(id) => scan_keys(sources::in_its_shards(board, part, id)).await?,
            }
        }
        Ok(())
    }

    async fn add(&mut self, mut pages: Pages) -> Result<()> {
        (self.prepare)(&mut pages).await?;
        self.sorter.with(self.ctx, move |sorter| sorter.add(&pages)).await?;
        if self.looked_at.elapsed() >= LOOKS_EVERY {
            self.look().await?;
        }
        Ok(())
    }

    async fn look(&mut self) -> Result<()> {
        let is_wanted = |(_, id): &(Vec<u8>, RankingId)| match self.extent {
            Extent::Board(holdings) => holdings.snapshots.admits(&id.period),
            Extent::Ranking(own) => id == own,
            // An entry that has left the ranks, or has joined them, was not there throughout.
            Extent::RanksOf(_) => false,
        };
        if !matches!(self.extent, Extent::RanksOf(_)) {
            self.moved.extend(self.watch.look(self.ctx, self.board).await?.into_iter().filter(is_wanted));
        }
        self.looked_at = Instant::now();
        Ok(())
    }

    /// A player who moves during their own reading is read once more. Anyone else who moves by then is in already.
    async fn read_moved_again(&mut self) -> Result<()> {
        self.look().await?;
        while !self.moved.is_empty() {
            let moved: Vec<_> = std::mem::take(&mut self.moved).into_iter().collect();
            for page in moved.chunks(PAGE) {
                self.read_again(page).await?;
            }
            self.look().await?;
            self.moved.retain(|(player, _)| moved.binary_search_by(|(other, _)| other.cmp(player)).is_ok());
        }
        Ok(())
    }

    async fn read_again(&mut self, moved: &[(Vec<u8>, RankingId)]) -> Result<()> {
        let (ctx, board, removed) = (self.ctx, self.board, moved.to_vec());
        self.sorter
            .with(ctx, move |sorter| removed.iter().try_for_each(|(player, id)| sorter.remove(id, player)))
            .await?;
        let mut by_ranking: BTreeMap<&RankingId, Vec<&[u8]>> = BTreeMap::new();
        moved.iter().for_each(|(player, id)| by_ranking.entry(id).or_default().push(player));
        let read = async |(id, players): (&&RankingId, &Vec<&[u8]>)| {
            entries::of_players(ctx, &Ranking::named(ctx, board, id)?, players).await
        };
        let pages = try_join_all(by_ranking.iter().map(read)).await?;
        self.add(pages).await
    }
}
