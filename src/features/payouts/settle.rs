//! Payouts: every finished ranking goes to the caller's handler, a page at a time, at least once.
//!
//! Rankings that were never tried go first, and then the others, longest untried first. So however many keep failing,
//! each call gets further than the one before. An unpaid ranking holds up only the later periods of its own scope.

use std::collections::{HashMap, HashSet};
use std::rc::Rc;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};

use super::delivery::Delivery;
use super::unpaid_scopes::{UnpaidScopes, payouts_of};
use super::unsettled::Ended;
use super::{lasting, owed};
use crate::board::format::Format;
use crate::board::name::Name;
use crate::board::selector::{RankingId, Scope};
use crate::error::{Code, Error, FailedRanking, Result, quote};
use crate::features::leagues::fixing;
use crate::features::maintenance::do_what_is_due;
use crate::features::snapshots::overview::Urgency;
use crate::features::snapshots::paying;
use crate::features::snapshots::stored_list::{Payout, SnapshotList};
use crate::features::snapshots::upkeep::finish_owed;
use crate::features::teams;
use crate::store::agreement::current_board::with_board;
use crate::store::agreement::from_root::{Intent, check_exists};
use crate::store::board::Board;
use crate::store::context::Context;
use crate::store::jobs::job::{Holder, JobOutcome, Tried, Witness};
use crate::store::rankings::index::{self, Status};
use crate::store::rankings::ranking::Ranking;
use crate::store::rankings::removal::{self, ALL_PAGES};
use crate::store::token::token;

/// After this many in a row, the handler is likely to refuse the rest too.
const MOST_FAILURES_IN_A_ROW: usize = 5;
/// The first pages of several scopes are read ahead, and share their round trips.
const SCOPES_TOGETHER: usize = 32;
const ENTRIES_TOGETHER: usize = 16_000;
/// For how long a page that was read ahead may miss another server's ban.
const FRESH_FOR: Duration = Duration::from_millis(50);

pub struct SettleOptions {
    pub top: Option<u64>,
    pub page_size: usize,
    pub delay_s: u64,
    pub lease_ms: u64,
    /// Pays the snapshots, in place of the periods.
    pub snapshots: Option<bool>,
}

impl SettleOptions {
    fn pays_snapshots(&self) -> bool {
        self.snapshots == Some(true)
    }

    fn check_has_chosen(&self, board: &Board, list: &SnapshotList) -> Result<()> {
        let has_due = list.whole.iter().chain(&list.unfinished).any(|snapshot| snapshot.payout == Payout::Due);
        if self.snapshots.is_some() || !has_due && board.definition.snapshots.as_ref().is_none_or(|rules| !rules.pay) {
            return Ok(());
        }
        Err(Error::invalid(format!(
            "board {} pays snapshots; pass the option snapshots = true to pay those, or snapshots = false for its periods",
            quote(&board.name)
        )))
    }
}

/// Returns how many rankings this call finished.
pub async fn settle(ctx: &Context, name: &Name, options: &SettleOptions) -> Result<u64> {
    let holder = Holder { id: token(), lease_ms: options.lease_ms };
    let mut settler = Settler {
        ctx,
        options,
        holder,
        snapshots: Arc::default(),
        witnesses: HashMap::new(),
        paid: 0,
        failures: Vec::new(),
        failures_in_a_row: 0,
    };
    let outcome = with_board(ctx, name, Intent::WriteEvenSealed, async |board| {
        check_exists(ctx, board).await?;
        // Its players are paid where it was merged to.
        if board.seal.is_some() {
            return Ok(());
        }
        if options.pays_snapshots() {
            board.snapshot_rules()?;
            board.check_is_stored()?;
        }
        settler.snapshots = do_what_is_due(ctx, board, Urgency::Background, &mut 0).await?;
        options.check_has_chosen(board, &settler.snapshots)?;
        if !options.pays_snapshots() {
            lasting::make_periods_last(ctx, board).await?;
        }
        let had_due_snapshots = options.pays_snapshots() && !settler.due_snapshots().is_empty();
        while settler.pass(board).await? {}
        if had_due_snapshots {
            // Those that are paid now count against `keep`.
            finish_owed(ctx, board, Urgency::Background).await?;
        }
        Ok(())
    });
    let outcome = outcome.await;
    settler.result(outcome)
}

struct Settler<'a> {
    ctx: &'a Context,
    options: &'a SettleOptions,
    holder: Holder,
    /// As they stood when the payout began.
    snapshots: Arc<SnapshotList>,
    /// By the stored period of each snapshot whose payout has begun.
    witnesses: HashMap<String, Rc<Witness>>,
    paid: u64,
    failures: Vec<(RankingId, Error)>,
    failures_in_a_row: usize,
}

/// What one pass over the periods has found so far.
#[derive(Default)]
struct Pass {
    /// The scopes with an unpaid ranking in an earlier period.
    blocked: HashSet<Scope>,
    /// The rankings to try again, each after the end of its last lease.
    retries: Vec<(i64, RankingId)>,
}

impl Settler<'_> {
    /// True if it has paid a ranking that may have held up others.
    async fn pass(&mut self, board: &Board) -> Result<bool> {
        let mut pass = Pass::default();
        let due = if self.options.pays_snapshots() { self.due_snapshots() } else { self.due_periods(board).await? };
        if !due.is_empty() {
            owed::refuse_if_merge_is_unfinished(self.ctx, &board.name).await?;
        }
        for period in due {
            if !self.has_given_up() {
                self.first_attempts(&Ranking::named(self.ctx, board, &period)?, &mut pass).await?;
            }
        }
        let failed: HashSet<&RankingId> = self.failures.iter().map(|(id, _)| id).collect();
        pass.retries.retain(|(_, id)| !failed.contains(id));
        pass.retries.sort_unstable();
        let mut has_paid = false;
        for (_, id) in pass.retries {
            let ranking = Ranking::named(self.ctx, board, &id)?.of_scope(id.scope);
            has_paid |= !self.has_given_up() && self.pay(&[ranking]).await?[0];
        }
        Ok(has_paid && !self.has_given_up())
    }

    fn due_snapshots(&self) -> Vec<RankingId> {
        let due = self.snapshots.whole.iter().filter(|snapshot| snapshot.payout == Payout::Due);
        due.map(|snapshot| RankingId { period: snapshot.moment.stored_period(), scope: Scope::new() }).collect()
    }

    /// Oldest first. With none, it has taken one round trip.
    async fn due_periods(&self, board: &Board) -> Result<Vec<RankingId>> {
        let ended = Ended::read(self.ctx, board, self.options.delay_s).await?;
        if ended.has_expired {
            // Whatever fails here, a later call removes.
            removal::drop_expired(self.ctx, board, ALL_PAGES).await.ok();
        }
        Ok(ended.periods)
    }

    /// Closes the period, and pays those of its rankings that were never tried and that nothing holds up.
    async fn first_attempts(&mut self, period: &Ranking<'_>, pass: &mut Pass) -> Result<()> {
        let (ctx, board) = (self.ctx, period.board);
        // To begin would make it final, with nobody paid.
        if !pass.blocked.is_empty()
            && UnpaidScopes::load(ctx, period, None).await?.waits_for(ctx, &pass.blocked).await?
        {
            return Ok(());
        }
        let moment = self.snapshots.stored_as(&period.id.period).map(|snapshot| snapshot.moment);
        if let Some(moment) = moment {
            let Some(witness) = paying::begin(ctx, board, moment).await? else { return Ok(()) };
            self.witnesses.insert(period.id.period.clone(), witness.into());
        }
        let witness = self.witnesses.get(&period.id.period).cloned();
        index::mark_paying(ctx, board, &period.id.period).await?;
        match board.definition.format {
            Format::Teams(_) => teams::fix_results(ctx, period).await?,
            Format::League(_) if moment.is_none() => fixing::fix_period(ctx, period).await?,
            Format::Plain | Format::Span | Format::Ladder | Format::League(_) => {}
        }
        let most_together = (ENTRIES_TOGETHER / self.options.page_size).clamp(1, SCOPES_TOGETHER);
        let mut together = 1;
        let mut backlog = UnpaidScopes::load(ctx, period, witness.as_deref()).await?;
        while let Some(scopes) = backlog.next(ctx).await? {
            let mut untried = Vec::new();
            for (scope, attempt) in scopes {
                match attempt {
                    Tried::Finished => {}
                    _ if pass.blocked.contains(&scope) => backlog.unpaid.push(scope),
                    Tried::Never => untried.push(period.of_scope(scope)),
                    Tried::Unfinished { until_ms } => {
                        pass.retries
                            .push((until_ms, RankingId { period: period.id.period.clone(), scope: scope.clone() }));
                        backlog.unpaid.push(scope);
                    }
                }
            }
            let mut rest = &untried[..];
            while !rest.is_empty() {
                if self.has_given_up() {
                    return Ok(());
                }
                let (started, taken) = (Instant::now(), rest.len().min(together));
                let are_paid = self.pay(&rest[..taken]).await?;
                // Only as many as the handler gets through while they are fresh.
                let is_quick = started.elapsed() < FRESH_FOR / 2 && are_paid.len() == taken;
                together = if is_quick { most_together.min(2 * are_paid.len()) } else { are_paid.len().div_ceil(2) };
                let unpaid = rest.iter().zip(&are_paid).filter(|(_, is_paid)| !**is_paid);
                backlog.unpaid.extend(unpaid.map(|(ranking, _)| ranking.id.scope.clone()));
                rest = &rest[are_paid.len()..];
            }
        }
        if backlog.unpaid.is_empty() {
            match moment.zip(witness.as_deref()) {
                // Its records go when it is dropped.
                Some((moment, witness)) => paying::finish(ctx, board, moment, witness).await?,
                None => index::mark(ctx, board, &period.id.period, Status::Settled).await?,
            }
        }
        // A group's scope names other players in each period.
        if !board.definition.format.seats_players() {
            pass.blocked.extend(backlog.unpaid);
        }
        Ok(())
    }

    /// Takes rankings of one period. For the first of them and perhaps more, says whether each is paid now.
    async fn pay(&mut self, rankings: &[Ranking<'_>]) -> Result<Vec<bool>> {
        let (ctx, options, period) = (self.ctx, self.options, &rankings[0].id.period);
        ctx.next_page();
        let (snapshots, witness) = (self.snapshots.clone(), self.witnesses.get(period).cloned());
        let snapshot = snapshots.stored_as(period);
        let jobs: Vec<_> = rankings
            .iter()
            .map(|ranking| {
                (&ranking.id.scope[..], Delivery::new(ctx, ranking, snapshot, options.top, options.page_size))
            })
            .collect();
        let invalidations = || ctx.memory.cache.invalidations.load(Relaxed);
        let (started, invalidations_before) = (Instant::now(), invalidations());
        let fresh_for = FRESH_FOR.min(Duration::from_millis(options.lease_ms / 4));
        let are_fresh = || started.elapsed() < fresh_for && invalidations() == invalidations_before;
        let endings = payouts_of(ctx, &rankings[0], witness.as_deref()).run(&self.holder, &jobs, are_fresh).await;
        rankings.iter().zip(endings).map(|(ranking, ending)| self.note(ranking, ending)).collect()
    }

    /// Whether the ranking is paid. A failure of its own is noted, and one that would befall any is returned.
    fn note(&mut self, ranking: &Ranking<'_>, ending: Result<JobOutcome>) -> Result<bool> {
        match ending {
            Ok(JobOutcome::Finished) => {
                self.paid += 1;
                self.failures_in_a_row = 0;
                Ok(true)
            }
            Ok(JobOutcome::FinishedByAnother) => Ok(true),
            Ok(JobOutcome::HeldByAnother) => Ok(false),
            Err(error) if error.retryable || error.code == Code::ConnectionFailed => Err(error),
            Err(error) => {
                self.failures.push((ranking.id.clone(), error));
                self.failures_in_a_row += 1;
                Ok(false)
            }
        }
    }

    fn has_given_up(&self) -> bool {
        self.failures_in_a_row >= MOST_FAILURES_IN_A_ROW
    }

    fn result(self, outcome: Result<()>) -> Result<u64> {
        let shown_id = |id: &RankingId| self.snapshots.stored_as(&id.period).map_or(&id.period, |one| &one.id).clone();
        let error = match (outcome, self.failures.first()) {
            (Ok(()), None) => return Ok(self.paid),
            (Err(error), _) => error,
            (Ok(()), Some((id, first))) => {
                let scope = if id.scope.is_empty() { String::new() } else { format!(", scope {}", quote(&id.scope)) };
                let more = match self.failures.len() - 1 {
                    0 => String::new(),
                    others => format!(" (and {others} more in err.rankings)"),
                };
                let what = if id.is_snapshot() {
                    format!("snapshot {}", quote(shown_id(id)))
                } else {
                    format!("period {}", id.period)
                };
                first.clone().at(format!("{what}{scope}{more}"))
            }
        };
        let describe = |(id, error): (RankingId, Error)| FailedRanking {
            period: shown_id(&id),
            scope: id.scope.into_vec(),
            message: error.message,
        };
        Err(Error { rankings: self.failures.into_iter().map(describe).collect(), ..error })
    }
}
