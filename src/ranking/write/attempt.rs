//! One attempt at some writes, under one definition.

use std::cell::{Cell, RefCell};
use std::collections::BTreeMap;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use futures_util::future::{join_all, select_ok};
use smallvec::SmallVec;

use super::change::{Change, Deliver, Mode, Write};
use super::waves::{self, Route};
use super::write_reply::{Applied, RowResult, RowStatus};
use super::write_row::{RowAction, WriteRow};
use super::write_script::{Chunk, LoadJob};
use super::{outcome, plan};
use crate::board::selector::{Scope, Selector};
use crate::command::Command;
use crate::error::{Code, Error, Result};
use crate::exec::reply;
use crate::exec::response::Response;
use crate::features::events::opening_rules::Untimely;
use crate::script::kind::Flag;
use crate::store::board::Board;
use crate::store::context::Context;
use crate::store::rankings::ranking::Ranking;
use crate::store::rankings::{index, removal};
use crate::store::script_args::CHUNK_ROWS;

/// How much of the timeout a chunk is allowed. The slowest kinds take a fifth of that.
const TIME_PER_CHUNK: Duration = Duration::from_millis(25);

pub struct Planned<'a> {
    at: usize,
    shard: usize,
    target: usize,
    row: WriteRow<'a>,
}

/// Where neighbouring writes go.
struct Target<'a> {
    selector: &'a Selector,
    /// With a span, a removal reaches other periods than a write does.
    removes: bool,
    /// It is not the team that the selector names.
    follows_a_move: bool,
    ranking: Ranking<'a>,
    later: Vec<Ranking<'a>>,
    untimely: Option<Untimely>,
    attempts_renewed_at: Option<i64>,
    /// The period before has expired.
    has_lost_its_carry: bool,
}

pub struct Attempt<'a> {
    ctx: &'a Context,
    board: &'a Board,
    writes: &'a [&'a Write],
    mode: Mode,
    job: Option<LoadJob<'a>>,
    deliver: Deliver<'a>,
    /// By a write's place in the list, the team that its player has moved to.
    new_teams: &'a RefCell<BTreeMap<usize, Scope>>,
    targets: SmallVec<[Target<'a>; 1]>,
    /// The oldest rankings that the scripts reported.
    oldest: RefCell<Vec<Vec<u8>>>,
    /// How long the rows that Redis has put off must wait, if it has put off any.
    pub wait: Cell<Option<Duration>>,
}

impl<'a> Attempt<'a> {
    pub fn new(
        ctx: &'a Context,
        board: &'a Board,
        writes: &'a [&'a Write],
        mode: Mode,
        job: Option<LoadJob<'a>>,
        deliver: Deliver<'a>,
        new_teams: &'a RefCell<BTreeMap<usize, Scope>>,
    ) -> Attempt<'a> {
        Attempt {
            ctx,
            board,
            writes,
            mode,
            job,
            deliver,
            new_teams,
            targets: SmallVec::new(),
            oldest: RefCell::default(),
            wait: Cell::new(None),
        }
    }

    /// Checks the write at this place in the list.
    pub fn plan(&mut self, at: usize) -> Result<Planned<'a>> {
        let (write, definition) = (self.writes[at], &self.board.definition);
        let removes = definition.span().is_some() && matches!(write.change, Change::Remove { .. });
        let follows_a_move = definition.format.teams().is_some() && self.new_teams.borrow().contains_key(&at);
        let differs = |last: &Target| *last.selector != write.ranking || last.removes != removes || last.follows_a_move;
        if follows_a_move || self.targets.last().is_none_or(differs) {
            let (selector, mut ranking) = (&write.ranking, Ranking::select(self.ctx, self.board, &write.ranking)?);
            if follows_a_move {
                ranking.id.scope = self.new_teams.borrow()[&at].clone();
            }
            ranking.check_can_change()?;
            if ranking.is_expired() {
                return Err(ranking.closed());
            }
            let has_lost_its_carry =
                definition.carries() && ranking.before(self.ctx)?.is_some_and(|before| before.is_expired());
            let later = ranking.later_periods(self.ctx, selector.called_at_s, removes)?;
            let untimely = definition.untimely(selector, ranking.period.as_ref(), removes);
            let attempts_renewed_at = match &definition.max_attempts {
                Some(attempts) => attempts.renewed_at(selector.latest_time(ranking.period.as_ref()))?,
                None => None,
            };
            self.targets.push(Target {
                selector,
                removes,
                follows_a_move,
                ranking,
                later,
                untimely,
                attempts_renewed_at,
                has_lost_its_carry,
            });
        }
        let (target, mut row) = (self.targets.len() - 1, plan::row(self.board, write)?);
        if self.targets[target].has_lost_its_carry && row.program.is_some() {
            let period = &self.targets[target].ranking.id.period;
            return Err(Code::PeriodClosed.error(format!("the carry into period {period} has expired; raise the keep")));
        }
        row.conditions.renewed_at = self.targets[target].attempts_renewed_at;
        if definition.has_versions && self.job.is_none() {
            plan::check_has_version(self.board, &row)?;
        }
        if let Some(league) = definition.format.league() {
            row.seating = plan::seating(league, self.targets[target].ranking.bounds(), write);
        }
        if row.data.is_some() {
            self.board.has_data.store(true, Relaxed);
        }
        Ok(Planned { at, shard: self.board.shard_of(&write.player), target, row })
    }

    /// Returns the writes that must wait, for another definition or for `wait`, in order.
    pub async fn send(&self, mut planned: Vec<Planned<'a>>) -> Vec<usize> {
        if self.board.is_absent() && planned.iter().all(|one| one.row.action == RowAction::Remove) {
            planned.drain(..).for_each(|one| (self.deliver)(one.at, Ok(Response::Bool(false))));
        }
        if planned.is_empty() || !self.board.is_stored() {
            return planned.iter().map(|one| one.at).collect();
        }
        let mut left = if planned.iter().all(|one| one.shard == planned[0].shard) {
            self.send_to_shard(&planned, 1).await
        } else {
            if self.board.codec.stamp_sign != 0 {
                Box::pin(self.stamp_in_order(&mut planned)).await;
            }
            planned.sort_by_key(|one| one.shard);
            let by_shard: Vec<&[Planned]> = planned.chunk_by(|a, b| a.shard == b.shard).collect();
            Box::pin(join_all(by_shard.iter().map(|rows| self.send_to_shard(rows, by_shard.len())))).await.concat()
        };
        if !self.oldest.borrow().is_empty() {
            Box::pin(self.drop_expired()).await;
        }
        left.sort_unstable();
        left
    }

    /// Shards are written side by side, so rows keep their order among ties only if they share one reading of a clock.
    async fn stamp_in_order(&self, planned: &mut [Planned<'a>]) {
        if planned.iter().all(|one| one.row.stamp.is_some()) {
            return;
        }
        let nodes = self.board.one_per_node(self.ctx, &planned.iter().map(|one| one.shard).collect::<Vec<_>>());
        let time = |&shard: &usize| Box::pin(self.ctx.one(Command::read(self.board.partitions[shard].slot, "TIME")));
        let Ok(now) = select_ok(nodes.iter().map(time)).await.and_then(|(time, _)| reply::microseconds(time)) else {
            return;
        };
        for (stamp, one) in (now.saturating_add_signed(self.ctx.memory.clock.stamp_offset_us())..).zip(planned) {
            one.row.stamp = Some(stamp);
        }
    }

    /// `shards` are written side by side, and share the time of a round trip.
    async fn send_to_shard(&self, mut rest: &[Planned<'a>], shards: usize) -> Vec<usize> {
        let mut left = Vec::new();
        while !rest.is_empty() && left.is_empty() {
            let chunks = self.next_wave(&mut rest, shards);
            let writers: Vec<_> =
                chunks.iter().filter(|_| self.ctx.is_queued()).map(|_| self.ctx.memory.writer()).collect();
            let command = |(number, chunk): (usize, &waves::ChunkRows<Planned>)| {
                let rows: SmallVec<[&WriteRow; 1]> = chunk.iter().map(|one| &one.row).collect();
                let (shard, reports) = (chunk[0].shard, self.mode == Mode::Detailed);
                let Target { ranking, later, untimely, .. } = &self.targets[chunk[0].target];
                Chunk {
                    ranking,
                    later,
                    untimely: *untimely,
                    shard,
                    rows: &rows,
                    reports,
                    writer: writers.get(number),
                    job: self.job,
                }
                .command(self.ctx)
            };
            let Ok(commands) = chunks.iter().enumerate().map(command).collect() else {
                left.extend(chunks.iter().flatten().map(|one| one.at));
                break;
            };
            let mut outage = None;
            for (chunk, reply) in chunks.iter().zip(self.ctx.each(commands).await) {
                match reply.and_then(Applied::parse) {
                    Ok(mut applied) => {
                        let decided = self.put_off(&mut applied).unwrap_or(chunk.len());
                        left.extend(chunk[decided..].iter().map(|one| one.at));
                        self.report(chunk, decided, applied, &mut left).await;
                    }
                    Err(error) if error.code == Code::Outdated => left.extend(chunk.iter().map(|one| one.at)),
                    Err(error) => {
                        chunk.iter().for_each(|one| self.fail(one, &error));
                        outage = outage.or(error.retryable.then_some(error));
                    }
                }
            }
            // A write that may yet land must not be overtaken by the player's next one.
            if let Some(error) = outage {
                std::mem::take(&mut rest)
                    .iter()
                    .for_each(|one| self.fail(one, &Error { maybe_applied: false, ..error.clone() }));
            } else if !rest.is_empty() && left.is_empty() {
                self.ctx.next_page();
            }
        }
        left.extend(rest.iter().map(|one| one.at));
        left
    }

    /// Takes it off the front of `rest`.
    fn next_wave<'p>(&self, rest: &mut &'p [Planned<'a>], shards: usize) -> waves::Wave<'p, Planned<'a>> {
        let definition = &self.board.definition;
        let most_chunks = (self.ctx.timeout().div_duration_f32(TIME_PER_CHUNK) as usize / shards).max(1);
        // Ties between teams go by the order of writes to different rankings.
        let times_teams = self.board.kind.has(Flag::TimesTeams);
        waves::next_wave(rest, definition.format.joins_its_scopes(), most_chunks, |one| {
            let Target { ranking, later, untimely, .. } = &self.targets[one.target];
            Route {
                ranking: &ranking.id,
                // On a ladder each move depends on all before it, as if they were one player's.
                player: if !definition.format.has_scores() { &[] } else { one.row.player },
                // With a span, the rankings of different periods overlap.
                variant: (
                    *untimely,
                    later.first().map(|next| (&next.id.period, later.len())),
                    times_teams.then_some(&ranking.id),
                ),
                chunk_rows: if later.is_empty() { CHUNK_ROWS } else { CHUNK_ROWS.div_ceil(1 + later.len()) },
            }
        })
    }

    fn ranking(&self, one: &Planned) -> &Ranking<'a> {
        &self.targets[one.target].ranking
    }

    /// Takes off the results of the rows that are to be sent again, and returns the place of the first. Rows that cannot
    /// wait so long keep theirs.
    fn put_off(&self, applied: &mut Applied) -> Option<usize> {
        let RowStatus::Later(wait_ms) = applied.results.last()?.1.status else { return None };
        let wait = Duration::from_millis(wait_ms);
        if wait.is_zero() {
            self.ctx.next_page();
        } else if !self.ctx.has_time_after(wait) {
            return None;
        }
        self.wait.set(self.wait.get().max(Some(wait)));
        let first = applied.results.iter().position(|(_, result)| matches!(result.status, RowStatus::Later(_)))?;
        applied.results.drain(first..).next().map(|(place, _)| place)
    }

    /// Has the write sent again at once, to the team whose scope this is.
    fn follow(&self, one: &Planned, team: Vec<u8>, left: &mut Vec<usize>) {
        self.new_teams.borrow_mut().insert(one.at, team.into());
        self.wait.set(self.wait.get().max(Some(Duration::ZERO)));
        left.push(one.at);
    }

    /// Answers the first `decided` rows of the chunk, but adds those that must follow their player to `left`.
    async fn report(&self, chunk: &[&Planned<'a>], decided: usize, applied: Applied, left: &mut Vec<usize>) {
        if let Some(job) = self.job {
            job.steps.count(&self.board.partitions[chunk[0].shard]);
        }
        self.oldest.borrow_mut().extend(applied.oldest_ranking);
        if self.mode == Mode::Bulk {
            for (place, result) in applied.results {
                let one = chunk[place];
                if result.status == RowStatus::Moved {
                    self.follow(one, result.key, left);
                    continue;
                }
                let outcome = outcome::check(self.ranking(one), self.writes[one.at], result.status);
                if !matches!(result.status, RowStatus::Updated | RowStatus::Unchanged) {
                    (self.deliver)(one.at, outcome.map(Response::Word));
                }
            }
            return;
        }
        let mut results = applied.results.into_iter().peekable();
        for (place, one) in chunk[..decided].iter().enumerate() {
            let result =
                results.next_if(|(own, _)| *own == place).map_or_else(RowResult::default, |(_, result)| result);
            if result.status == RowStatus::Moved {
                self.follow(one, result.key, left);
                continue;
            }
            let Target { ranking, follows_a_move, .. } = &self.targets[one.target];
            let mut response = outcome::response(self.ctx, ranking, self.writes[one.at], &one.row, result).await;
            if *follows_a_move && let Ok(Response::Record(record)) = &mut response {
                record.push(("scope", Response::text(&ranking.id.scope[..])));
            }
            (self.deliver)(one.at, response);
        }
    }

    fn fail(&self, one: &Planned, error: &Error) {
        let mut error = error.clone();
        if error.maybe_applied && one.row.accumulates() {
            error.retryable = false;
            let effect = match (one.row.loser, one.row.conditions.max_attempts) {
                (Some(_), _) => "places may have been swapped",
                (_, Some(_)) => "attempt may have been used",
                _ => "amount may have been added",
            };
            error.message += &format!("; the {effect}, so pass a request_id to make retries safe");
        }
        (self.deliver)(one.at, Err(error));
    }

    /// Each new ranking clears a page of expired ones from the index, which so keeps pace without a timer.
    async fn drop_expired(&self) {
        let Some(last) = self.writes.last() else { return };
        let ctx = self.ctx.after_answer(last.ranking.called_at_s);
        let Some(kept) = index::oldest_kept(&ctx, self.board) else { return };
        if self.oldest.borrow().iter().any(|oldest| &oldest[..] < kept.as_bytes()) {
            // The writes have succeeded, and a later call will clear what this one could not.
            removal::drop_expired(&ctx, self.board, 1).await.ok();
        }
    }
}
