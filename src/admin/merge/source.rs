//! Reads the whole source of a merge, before anything is written.

use std::sync::Arc;

use futures_util::future::try_join;

use crate::admin::copy::entries;
use crate::admin::copy::entry_sorter::{Direction, SortedEntries};
use crate::admin::copy::gather::{Extent, gather};
use crate::admin::copy::stored::Pages;
use crate::board::definition::Definition;
use crate::board::selector::{RankingId, Scope, Selector};
use crate::error::{Code, Error, Result, quote};
use crate::features::leagues::stored_seats;
use crate::features::snapshots::stored_snapshots::read_list;
use crate::ranking::periods;
use crate::ranking::read::data;
use crate::store::agreement::current_board::with_board;
use crate::store::agreement::from_root::{Intent, check_exists};
use crate::store::agreement::root::Root;
use crate::store::board::Board;
use crate::store::context::Context;
use crate::store::rankings::kept_periods::keep_unpaid_periods;
use crate::store::rankings::ledger::LoadId;
use crate::store::rankings::ranking::Ranking;
use crate::store::rankings::{bans, clearings};
use crate::store::schema::Part;

pub struct MergeSource {
    pub definition: Definition,
    /// It changes when the ranking is cleared or its board deleted.
    pub load_id: LoadId,
    /// Worst first, so that of two players who are mapped to one, the better is written last. Each has its version as
    /// an attachment, if that was asked for.
    pub entries: SortedEntries,
    pub count: u64,
    /// How many entries were left out.
    pub banned: u64,
}

/// `is_wanted` may refuse the ranking, or say that there is nothing to do.
pub async fn read(
    ctx: &Context,
    selector: &Selector,
    wants_versions: bool,
    is_wanted: impl Fn(&Ranking) -> Result<bool>,
) -> Result<Option<MergeSource>> {
    let (mut snapshot, mut was_there) = (None, false);
    with_board(ctx, &selector.name, Intent::Read, async |board: &Arc<Board>| {
        let name = quote(&board.name);
        if was_there && board.is_absent() {
            return Err(Code::BoardNotFound.error(format!("board {name} was deleted while it was read for the merge")));
        }
        check_exists(ctx, board).await?;
        was_there = !board.is_absent();
        board.consult_redis_clock(ctx).await?;
        keep_unpaid_periods(ctx, board).await?;
        let ranking = choose(ctx, board, selector, &mut snapshot).await?;
        if !is_wanted(&ranking)? {
            return Ok(None);
        }
        ranking.check_is_there()?;
        let source = read_ranking(ctx, &ranking, wants_versions && board.definition.has_versions).await?;
        if Ranking::select(ctx, board, selector)?.is_expired() {
            let period = &ranking.id.period;
            return Err(Code::PeriodClosed
                .error(format!("period {period} of board {name} expired while it was read for the merge")));
        }
        if ranking.id.is_snapshot() && source.count > 0 && !read_list(ctx, board).await?.admits(&ranking.id.period) {
            return Err(Code::PeriodClosed
                .error(format!("the snapshot of board {name} was dropped while it was read for the merge")));
        }
        if source.count + source.banned == 0 {
            periods::refuse_if_all_have_scopes(ctx, &ranking, selector).await?;
        }
        Ok(Some(source))
    })
    .await
}

/// A snapshot is chosen once, since "latest" may become another.
async fn choose<'a>(
    ctx: &Context,
    board: &'a Board,
    selector: &Selector,
    snapshot: &mut Option<RankingId>,
) -> Result<Ranking<'a>> {
    if selector.is_snapshot() {
        read_list(ctx, board).await?;
    }
    let mut chosen = Ranking::select(ctx, board, selector)?;
    if selector.is_snapshot() {
        chosen = chosen.in_period(ctx, snapshot.get_or_insert(chosen.id.clone()).period.clone())?;
    }
    stored_seats::choose(ctx, &chosen, selector, None).await
}

async fn read_ranking(ctx: &Context, ranking: &Ranking<'_>, with_versions: bool) -> Result<MergeSource> {
    let board = ranking.board;
    if board.is_stored() && !ranking.id.is_snapshot() {
        clearings::watch(ctx, ranking.whole_board, std::slice::from_ref(ranking)).await?;
    }
    let (root, clearing) =
        try_join(Root::load(ctx, &board.name), clearings::read(ctx, ranking.whole_board, &ranking.id)).await?;
    // A team's scope may be the id of a banned player.
    let mut not_met = if ranking.is_of_teams() { Default::default() } else { bans::all(ctx, board).await? };
    let banned = not_met.clone();
    let prepare = async |pages: &mut Pages| {
        for (_, page) in pages.iter_mut() {
            for entry in page.extract_if(.., |entry| banned.contains(&entry.position.player)) {
                not_met.remove(&entry.position.player);
            }
        }
        if with_versions && !ranking.is_of_teams() { read_with_versions(ctx, ranking, pages).await } else { Ok(()) }
    };
    let by_id = gather(ctx, board, Extent::Ranking(&ranking.id), &std::env::temp_dir(), prepare).await?;
    if clearings::read(ctx, ranking.whole_board, &ranking.id).await? != clearing {
        return Err(Error::outdated());
    }
    let codec = board.codec.clone();
    let (entries, count) = ctx.aside(move || by_id.by_rank(&codec, Direction::WorstFirst)).await?;
    let (definition, load_id) =
        (board.definition.clone(), LoadId::of_source(&board.name, &ranking.id, root.record.identity(), &clearing));
    Ok(MergeSource { definition, load_id, entries, count, banned: (banned.len() - not_met.len()) as u64 })
}

/// The entries are read again after their versions, since an old value must never pass for a newer version.
async fn read_with_versions(ctx: &Context, ranking: &Ranking<'_>, pages: &mut Pages) -> Result<()> {
    let players: Vec<&[u8]> = pages.iter().flat_map(|(_, page)| page).map(|entry| &entry.position.player[..]).collect();
    let scope = if ranking.board.definition.format.seats_players() { Scope::new() } else { ranking.id.scope.clone() };
    let holder = Ranking { id: RankingId { period: ranking.id.period.clone(), scope }, ..ranking.clone() };
    let mut versions = players.iter().zip(data::fetch(ctx, &holder, Part::VERSIONS, &players).await?);
    let (id, mut page) = entries::of_players(ctx, ranking, &players).await?;
    for entry in &mut page {
        let version = versions.find(|(player, _)| **player == entry.position.player).and_then(|(_, version)| version);
        entry.attachments.extend(version.map(|version| (Part::VERSIONS, version)));
    }
    *pages = vec![(id, page)];
    Ok(())
}
