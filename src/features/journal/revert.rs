//! Puts a player's entries back as they were at some time.

use std::collections::{BTreeMap, BTreeSet};

use super::history::fields;
use super::trail::{EntryState, Trail};
use crate::board::name::Name;
use crate::board::selector::{RankingId, Selector, When};
use crate::command::Command;
use crate::error::{Code, Error, Result};
use crate::exec::reply;
use crate::exec::response::Response;
use crate::features::corrections::correct_script::Correction;
use crate::features::leagues::stored_league;
use crate::features::payouts::stored_progress::has_payout_records;
use crate::features::snapshots::overview::Urgency;
use crate::features::snapshots::stored_list::Payout;
use crate::features::snapshots::upkeep::finish_owed;
use crate::features::teams::{check_has_room, team_rules};
use crate::ranking::read::data;
use crate::ranking::read::lookup::{self, Hidden};
use crate::ranking::write::move_entry::Move;
use crate::ranking::write::write_reply::RowStatus;
use crate::store::agreement::current_board::with_board;
use crate::store::agreement::from_root::{Intent, check_exists};
use crate::store::board::Board;
use crate::store::context::Context;
use crate::store::jobs::steps::{self, StepCounter};
use crate::store::rankings::index::Status;
use crate::store::rankings::kept_periods::keep_unpaid_periods;
use crate::store::rankings::ranking::Ranking;
use crate::store::schema::Part;

/// Returns how many entries have changed, those of snapshots aside.
pub async fn revert(ctx: &Context, name: &Name, player: &[u8], since_ms: i64) -> Result<u64> {
    let mut changed = BTreeSet::new();
    with_board(ctx, name, Intent::Write, async |board| {
        steps::counting(ctx, async |steps| {
            let mut reverter = Reverter::begin(ctx, board, player, since_ms).await?;
            let rankings = reverter.rankings().await?;
            let is_of_teams = board.definition.format.teams().is_some();
            let returns = if is_of_teams { reverter.check_teams_take(&rankings).await? } else { Vec::new() };
            for ranking in rankings {
                ctx.next_page();
                if reverter.revert(&ranking, &ranking.id, steps).await? {
                    changed.insert(ranking.id);
                }
            }
            for moved in returns {
                match moved.run(ctx).await {
                    // No write will come.
                    Err(error) if matches!(error.code, Code::PeriodClosed | Code::NotOpen) => {}
                    outcome => drop(outcome?),
                }
            }
            reverter.revert_snapshots(since_ms, steps).await?;
            if steps.finish(ctx).await? { Ok(()) } else { Err(Error::outdated()) }
        })
        .await
    })
    .await?;
    Ok(changed.len() as u64)
}

pub async fn has_changes(ctx: &Context, board: &Board, player: &[u8], since_ms: i64) -> Result<bool> {
    Ok(!Trail::read(ctx, board, player, since_ms).await?.rankings().is_empty())
}

/// What `revert` would change, as records like those of `history`.
pub async fn preview(
    ctx: &Context,
    name: &Name,
    player: &[u8],
    since_ms: i64,
) -> Result<Vec<Vec<(&'static str, Response)>>> {
    with_board(ctx, name, Intent::Read, async |board| {
        let (mut reverter, mut changes) = (Reverter::begin(ctx, board, player, since_ms).await?, Vec::new());
        for ranking in reverter.rankings().await? {
            ctx.next_page();
            let Some(undoing) = reverter.undoing(&ranking, &ranking.id).await? else { continue };
            let mut record = Vec::from(Response::place(&ranking.id));
            for (name, key) in [("before", &undoing.found), ("after", &undoing.key)] {
                record.push((name, fields(board, player, key)?));
            }
            changes.push(record);
        }
        Ok(changes)
    })
    .await
}

/// How to take one entry back.
struct Undoing {
    found: Option<Vec<u8>>,
    key: Option<Vec<u8>>,
    /// If it is to change. Empty for none.
    data: Option<Vec<u8>>,
}

struct Reverter<'a> {
    ctx: &'a Context,
    board: &'a Board,
    player: &'a [u8],
    trail: Trail<'a>,
}

impl<'a> Reverter<'a> {
    async fn begin(ctx: &'a Context, board: &'a Board, player: &'a [u8], since_ms: i64) -> Result<Reverter<'a>> {
        check_exists(ctx, board).await?;
        keep_unpaid_periods(ctx, board).await?;
        Ok(Reverter { ctx, board, player, trail: Trail::read(ctx, board, player, since_ms).await? })
    }

    /// Those whose payout has not begun.
    async fn rankings(&self) -> Result<Vec<Ranking<'a>>> {
        let mut rankings = Vec::new();
        for id in self.trail.rankings() {
            let ranking = Ranking::named(self.ctx, self.board, &id)?;
            self.ctx.next_page();
            if !ranking.is_expired() && !is_final(self.ctx, &ranking, self.player).await? {
                rankings.push(ranking);
            }
        }
        Ok(rankings)
    }

    /// Before anything changes, so that an entry does not leave one team and then find no room in the other.
    /// Returns the moves that tell later writes where such an entry has gone.
    async fn check_teams_take(&mut self, rankings: &[Ranking<'_>]) -> Result<Vec<Move>> {
        let (mut left, mut joined) = (Vec::new(), BTreeMap::<_, Vec<_>>::new());
        let (board, player) = (self.board, self.player);
        for team in rankings {
            self.ctx.next_page();
            let Some(Undoing { found, key, .. }) = self.undoing(team, &team.id).await? else { continue };
            let Some(key) = key else {
                left.push(&team.id);
                continue;
            };
            if found.is_none() {
                joined.entry(&team.id.period).or_default().push(&team.id.scope);
            }
            let values = board.codec.decode(&key, player)?;
            board.definition.check_team_member(&team.id.scope, &values)?;
            let found = found.map(|found| board.codec.decode(&found, player)).transpose()?;
            check_has_room(self.ctx, team, found.map(|found| found[0]), values[0]).await?;
        }
        let as_move = |id: &RankingId| {
            let [to] = joined.get(&id.period)?[..] else { return None };
            let current = Selector::current(board.name.clone(), self.ctx.now_s());
            let from = Selector { when: When::Id(id.period.clone()), scope: id.scope.clone(), ..current };
            Some(Move { from, player: player.into(), to: to.clone(), operator: None, request_id: None })
        };
        Ok(left.into_iter().filter_map(as_move).collect())
    }

    /// After the live rankings, so that a snapshot whose moment comes later has nothing to undo.
    async fn revert_snapshots(&mut self, since_ms: i64, steps: &StepCounter) -> Result<()> {
        let (ctx, sources) = (self.ctx, self.trail.rankings());
        if sources.is_empty() {
            return Ok(());
        }
        let list = finish_owed(ctx, self.board, Urgency::Waiting).await?;
        for snapshot in list.whole.iter().filter(|one| one.moment.0 >= since_ms && one.payout != Payout::Paid) {
            for source in sources.iter().filter(|source| source.period == snapshot.period) {
                let id = RankingId { period: snapshot.moment.stored_period(), scope: source.scope.clone() };
                let copy = Ranking::named(ctx, self.board, &id)?;
                ctx.next_page();
                if !has_payout_records(ctx, &copy).await? {
                    self.revert(&copy, source, steps).await?;
                }
            }
        }
        Ok(())
    }

    /// Whether it has changed the entry. It goes by the lines of `source`, which is the ranking or what that is a snapshot of.
    async fn revert(&mut self, ranking: &Ranking<'_>, source: &RankingId, steps: &StepCounter) -> Result<bool> {
        while let Some(Undoing { found, key, data }) = self.undoing(ranking, source).await? {
            let correction =
                Correction::Revert { key: key.as_deref(), found: found.as_deref(), data: data.as_deref(), steps };
            match correction.apply(self.ctx, ranking, &[], self.player).await? {
                RowStatus::Stale => {}
                RowStatus::TeamOverflow => return Err(team_rules::sum_overflows(&ranking.id.scope)),
                status => return Ok(status == RowStatus::Updated),
            }
        }
        Ok(false)
    }

    /// `None` if the entry is as it was.
    async fn undoing(&mut self, ranking: &Ranking<'_>, source: &RankingId) -> Result<Option<Undoing>> {
        let (ctx, player) = (self.ctx, self.player);
        let found = EntryState {
            key: lookup::positions(ctx, ranking, &[player], Hidden::Included).await?.pop().map(|found| found.key),
            data: data::fetch(ctx, ranking, Part::DATA, &[player]).await?.remove(0).unwrap_or_default(),
        };
        self.trail.catch_up(ctx).await?;
        let moment_ms = self.board.snapshots.load().stored_as(&ranking.id.period).map(|snapshot| snapshot.moment.0);
        let EntryState { key, data } = self.trail.walk_back(source, &found, moment_ms)?;
        let data = (key.is_some() && data != found.data).then_some(data);
        Ok((data.is_some() || !self.trail.are_same(&key, &found.key)?).then_some(Undoing {
            found: found.key,
            key,
            data,
        }))
    }
}

/// Whether the period's payout has begun, or the player's result in a league is fixed. The script looks again.
async fn is_final(ctx: &Context, ranking: &Ranking<'_>, player: &[u8]) -> Result<bool> {
    let (shard, period) = (ranking.board.shard_of(player), &ranking.id.period);
    let partition = &ranking.board.partitions[shard];
    let status = Command::read(partition.slot, "ZSCORE").arg(partition.own(Part::PERIODS)).arg(period);
    let has = |part| ranking.read_command(shard, "HEXISTS", part).arg(player);
    let reads = [status, stored_league::read_mark(partition, &ranking.id), has(Part::HIDDEN), has(Part::RESULT)];
    let [status, mark, is_hidden, has_result] = ranking.board.read_shard(ctx, shard, reads).await?;
    let is_settled = reply::optional(status)?.is_some_and(|score| Status::from_score(&score) == Status::Settled);
    let awaits_result = reply::count(&is_hidden)? > reply::count(&has_result)?;
    Ok(is_settled || reply::optional(mark)?.is_some() && !awaits_result || has_payout_records(ctx, ranking).await?)
}
