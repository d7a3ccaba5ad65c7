//! Every change of a stored definition takes the same steps: lease the root, freeze the partitions, fill a new
//! generation if there is one, swap the root, reopen and sweep. The swap is the only commit point.
//!
//! `alter_board` fills the generation first, while writes go into a change log, and freezes only to catch up.

use std::rc::Rc;
use std::time::Instant;

use futures_util::future::{try_join, try_join3};

use super::change_log::{self, Written};
use super::from_root::{Intent, learn};
use super::merges::MergeStep;
use super::root::{AtName, Generation, LEASE, Lease, Past, Root, Version, Zset};
use super::{listed_names, opening, recovery, replication};
use crate::board::definition::Definition;
use crate::board::name::Name;
use crate::board::selector::RankingId;
use crate::command::Command;
use crate::error::{Code, Error, Result, quote};
use crate::exec::reply;
use crate::features::payouts::stored_grants::Grants;
use crate::script::kind::Flag;
use crate::store::board::{Board, Origin};
use crate::store::context::Context;
use crate::store::guarded::Guarded;
use crate::store::jobs::steps::{self, StepCounter, lost_writes};
use crate::store::keys::Partition;
use crate::store::rankings::removal::ALL_PAGES;
use crate::store::schema::Part;
use crate::store::state;
use crate::store::token::token;

pub enum Goal<'a> {
    Delete,
    /// The entries stay where they are.
    Relabel(&'a Definition),
    /// The entries go to a new generation.
    Rebuild {
        definition: &'a Definition,
        writes: Writes,
    },
}

/// What becomes of other calls' writes during a rebuild.
#[derive(Clone, Copy, PartialEq)]
pub enum Writes {
    /// There are no entries to copy, so they wait a little.
    Wait,
    Refused,
    /// The work must end with `hold_writes` and a last `take_changes`.
    Logged,
}

pub struct Transition<'a> {
    /// Counts what is loaded into the new generation.
    pub steps: &'a StepCounter,
    /// Where a schedule of snapshots goes on. `None` starts it at the commit.
    pub snapshots_since_ms: Option<i64>,
    /// A restored board is the same as the one that was saved.
    pub restored: Option<Past>,
    /// `None` leaves them as they are.
    pub grants: Option<Grants>,
    pub merge_step: Option<MergeStep>,
    old: &'a Board,
    goal: Goal<'a>,
    staged: Option<Generation>,
    root: Root,
    lease: Lease,
    /// If writes are logged, what the old partitions have as `OPEN`.
    mark: String,
    /// Counts what is read from the old generation while it is written.
    read_steps: Rc<StepCounter>,
    /// The epoch of the new definition.
    epoch: String,
    renewed_at: Instant,
}

/// Takes the board from `old` to `goal`. `work` gets the new generation, if there is one.
pub async fn change<T>(
    ctx: &Context,
    old: &Board,
    goal: Goal<'_>,
    work: impl AsyncFnOnce(&mut Transition, Option<&Board>) -> Result<T>,
) -> Result<T> {
    steps::counting(ctx, async |steps| {
        let mut transition = Transition::begin(ctx, old, goal, steps).await?;
        let outcome = transition.run(ctx, work).await;
        // If the work ran out of time, cleaning up must not.
        ctx.next_page();
        ctx.read_steps.take();
        let finished = transition.finish(ctx).await;
        transition.read_steps.discard(ctx).await;
        let result = outcome?;
        finished?;
        transition.confirm(ctx).await.map(|()| result)
    })
    .await
}

impl<'a> Transition<'a> {
    /// `None` for a deletion.
    pub fn new_definition(&self) -> Option<&'a Definition> {
        match self.goal {
            Goal::Relabel(definition) | Goal::Rebuild { definition, .. } => Some(definition),
            Goal::Delete => None,
        }
    }

    async fn begin(ctx: &Context, old: &'a Board, goal: Goal<'a>, steps: &'a StepCounter) -> Result<Transition<'a>> {
        let mut root = Root::load(ctx, &old.name).await?;
        if root.epoch() != old.stored_epoch() || root.record.lease.is_some() {
            return Err(Error::outdated());
        }
        old.check_clock_may_change_it(ctx)?;
        check_name(&root, old, &goal)?;
        if !matches!(goal, Goal::Delete) {
            old.check_is_unsealed()?;
        }
        let staged = match goal {
            Goal::Rebuild { definition, .. } => {
                Some(Generation { id: token(), shards: definition.shards, deleted: false })
            }
            _ => None,
        };
        let is_logged = matches!(goal, Goal::Rebuild { writes: Writes::Logged, .. });
        let is_brief = !is_logged && !matches!(goal, Goal::Rebuild { writes: Writes::Refused, .. });
        let lease = Lease {
            holds_writes: is_logged || matches!(goal, Goal::Relabel(_)),
            log_mark: is_logged.then(state::new_log_mark),
            ..Lease::new(&root, is_brief, staged.clone())
        };
        let mut record = root.record.clone();
        record.lease = Some(lease.clone());
        if !root.swap(ctx, record, Zset::Keep, None).await? {
            return Err(Error::outdated());
        }
        Ok(Transition {
            steps,
            snapshots_since_ms: None,
            restored: None,
            grants: None,
            merge_step: None,
            old,
            goal,
            staged,
            root,
            mark: lease.log_mark.clone().unwrap_or_default(),
            lease,
            read_steps: Rc::default(),
            epoch: token(),
            renewed_at: Instant::now(),
        })
    }

    async fn run<T>(
        &mut self,
        ctx: &Context,
        work: impl AsyncFnOnce(&mut Transition, Option<&Board>) -> Result<T>,
    ) -> Result<T> {
        let new = self.freeze_and_stage(ctx).await?;
        // Any other generation gets the bans of the one before it.
        if let Some(new) = new.as_ref().filter(|_| !self.old.is_stored()) {
            listed_names::register(ctx, &new.name).await?;
            opening::inherit_bans(
                ctx,
                new,
                self.steps,
                |shard| new.change(shard).ok(),
                async || self.keep_alive(ctx).await,
            )
            .await?;
        }
        let result = work(self, new.as_ref()).await?;
        let old = self.old;
        let partitions: Vec<&Partition> = new.iter().chain([old]).flat_map(|board| &board.partitions).collect();
        // Entries that stay where they are cannot be lost between two nodes.
        let awaits_replicas =
            !matches!(self.goal, Goal::Relabel(_)) && replication::spans_nodes(ctx, partitions.iter().copied());
        if awaits_replicas {
            self.await_replicas(ctx, &partitions).await?;
        }
        self.commit(ctx, new.as_ref(), awaits_replicas).await?;
        if awaits_replicas {
            // Until the root's replicas have the commit, the old generation may become current again. So if they do
            // not get it, the lease is left to run out, unless the commit is lost already.
            if let Err(error) = self.await_replicas(ctx, &partitions[..1]).await {
                if self.root.epoch() == old.stored_epoch() {
                    return Err(error);
                }
                self.lease.token.clear();
                return Err(Error { maybe_applied: true, ..error });
            }
        }
        Ok(result)
    }

    /// Returns the new generation, if there is to be one.
    async fn freeze_and_stage(&self, ctx: &Context) -> Result<Option<Board>> {
        let mark = state::new_freeze_mark();
        let freeze = |p: &Partition| marked(p, &mark);
        if self.logs_writes() {
            change_log::begin(ctx, self.old, &self.mark).await?;
            ctx.read_steps.replace(Some(self.read_steps.clone()));
        } else {
            // A partition with no state takes no writes anyway.
            Guarded::try_each(ctx, self.old_partitions().iter().map(|p| freeze(p).expect_state()).collect()).await?;
        }
        let (Goal::Rebuild { definition, .. }, Some(generation)) = (&self.goal, &self.staged) else { return Ok(None) };
        let partitions = generation.partitions(&self.old.name);
        let stage = |p: &Partition| freeze(p).run("HSET", &p.state, &[state::EPOCH, self.epoch.as_bytes()]);
        Guarded::send(ctx, partitions.iter().map(stage).collect()).await?;
        // It is written under the freeze mark, and read under the epoch from the moment of the swap.
        let origin = Origin::Stored {
            generation: generation.id.clone(),
            epoch: mark.clone(),
            logging: None,
            is_in_older_format: false,
            has_older_generation: false,
        };
        let mut new = Board::new(&self.old.name, (*definition).clone(), origin);
        new.partitions = partitions;
        new.pays_periods = self.root.record.pays_periods().into();
        new.kind = new.kind.with(Flag::CatchesUp, self.logs_writes());
        Ok(Some(new))
    }

    pub fn logs_writes(&self) -> bool {
        self.lease.log_mark.is_some()
    }

    /// As `change_log::take`.
    pub async fn take_changes(&self, ctx: &Context, limit: usize) -> Result<(Vec<Written>, u64)> {
        change_log::take(ctx, self.old, &self.mark, &self.read_steps, limit).await
    }

    /// From here on nothing is added to the change log.
    pub async fn hold_writes(&mut self, ctx: &Context) -> Result<()> {
        self.replace_mark(ctx, state::frozen_log_mark(&self.mark)).await
    }

    pub async fn release_writes(&mut self, ctx: &Context) -> Result<()> {
        self.replace_mark(ctx, self.lease.log_mark.clone().unwrap_or_default()).await
    }

    async fn replace_mark(&mut self, ctx: &Context, mark: String) -> Result<()> {
        let before = std::mem::replace(&mut self.mark, mark);
        let replace = |p: &Partition| marked(p, &self.mark).expect(state::OPEN, before.as_bytes());
        let had_the_mark = Guarded::try_each(ctx, self.old.partitions.iter().map(replace).collect()).await?;
        if had_the_mark { Ok(()) } else { Err(lost_writes()) }
    }

    /// Lets the replicas get the bulk of the new generation, so that writes need not be held for that.
    pub async fn let_replicas_catch_up(&mut self, ctx: &Context, new: &Board) -> Result<()> {
        let partitions: Vec<&Partition> = new.partitions.iter().chain(&self.old.partitions).collect();
        if replication::spans_nodes(ctx, partitions.iter().copied()) {
            self.await_replicas(ctx, &partitions).await?;
        }
        Ok(())
    }

    fn old_partitions(&self) -> &'a [Partition] {
        if self.old.is_stored() { &self.old.partitions } else { &[] }
    }

    fn holds_lease(&self) -> bool {
        self.root.record.lease.as_ref().is_some_and(|lease| lease.token == self.lease.token)
    }

    fn check_lease(&self) -> Result<()> {
        if self.holds_lease() {
            return Ok(());
        }
        let (name, seconds) = (quote(&self.root.name), LEASE.as_secs());
        Err(Code::BoardBusy.error(format!(
            "the change of board {name} was undone, since it stood still for {seconds} s or Redis lost writes; retry"
        )))
    }

    /// Call between pages of long work.
    pub async fn keep_alive(&mut self, ctx: &Context) -> Result<()> {
        ctx.next_page();
        if self.renewed_at.elapsed() > LEASE / 5 {
            self.renew(ctx).await?;
            // A node that has lost the log mark turns every write away, so that must be noticed soon.
            self.read_steps.check(ctx).await?;
        }
        Ok(())
    }

    /// Always changes the root's text.
    async fn renew(&mut self, ctx: &Context) -> Result<()> {
        loop {
            self.root = Root::load(ctx, &self.root.name).await?;
            self.check_lease()?;
            // The root is on the other side of the commit, where this lease would retire the current generation.
            if self.root.record.lease.as_ref().is_some_and(|stored| stored.staged != self.lease.staged) {
                return Err(lost_writes());
            }
            let mut record = self.root.record.clone();
            self.lease.expires_at_ms = (self.root.now_ms + LEASE.as_millis() as u64).max(self.lease.expires_at_ms + 1);
            record.lease = Some(self.lease.clone());
            if self.root.swap(ctx, record, Zset::Keep, None).await? {
                self.renewed_at = Instant::now();
                return Ok(());
            }
        }
    }

    async fn await_replicas(&mut self, ctx: &Context, partitions: &[&Partition]) -> Result<()> {
        replication::await_replicas(ctx, &self.old.name, partitions, async || self.keep_alive(ctx).await).await
    }

    /// With `keeps_lease`, the old generation is retired only when the lease ends.
    async fn commit(&mut self, ctx: &Context, new: Option<&Board>, keeps_lease: bool) -> Result<()> {
        let old = self.old;
        let arrives_at_name = new.filter(|new| new.definition.lives_at_its_name());
        let staged_zset = arrives_at_name.map(|new| new.partitions[0].key(Part::RANKS, &RankingId::total()));
        let is_deletion = matches!(self.goal, Goal::Delete);
        let zset = match self.goal {
            Goal::Relabel(_) => Zset::Keep,
            _ if old.owns_its_name() || is_deletion && !old.is_stored() => Zset::Drop(&old.partitions[0]),
            _ if arrives_at_name.is_some() => Zset::Refuse,
            _ => Zset::Keep,
        };
        loop {
            // In this order, so that a Redis which goes back after the checks also fails the swap.
            self.renew(ctx).await?;
            try_join3(self.steps.check(ctx), self.read_steps.check(ctx), self.check_still_frozen(ctx)).await?;
            check_name(&self.root, old, &self.goal)?;

            let mut record = self.root.record.clone();
            record.lease = None;
            if let Some(past) = &self.restored {
                record.take_over(past.clone());
            }
            if let Some(step) = &self.merge_step {
                record.take_step(step);
            }
            record.grants = self.grants.clone().or(record.grants);
            if old.is_absent() && !is_deletion {
                record.has_moved_clock = ctx.memory.clock.is_set();
            }
            let old_generation = record.current.take().map(|version| version.generation);
            let (definition, generation, replaced) = match self.goal {
                Goal::Relabel(definition) => (Some(definition), old_generation, None),
                Goal::Rebuild { definition, .. } => {
                    (Some(definition), self.staged.as_ref().map(|staged| staged.id.clone()), old_generation)
                }
                Goal::Delete => (None, None, old_generation),
            };
            let since_ms = self.snapshots_since_ms.unwrap_or_else(|| self.root.snapshot_time_ms(ctx));
            record.current = definition.zip(generation).map(|(definition, generation)| {
                let profiles = definition.profiles.following(old.stored_profiles());
                Version::new(&Definition { profiles, ..definition.clone() }, generation, self.epoch.clone(), since_ms)
            });
            if let (Goal::Relabel(_), Some(new), Some(old)) =
                (&self.goal, &mut record.current, &self.root.record.current)
            {
                new.generation_format = old.generation_format;
            }
            let replaced = replaced.map(|id| Generation { id, shards: old.definition.shards, deleted: is_deletion });
            if is_deletion && !old.is_absent() {
                record.forget_past();
            }
            if keeps_lease {
                record.lease = Some(Lease { brief: true, staged: replaced, log_mark: None, ..self.lease.clone() });
            } else {
                record.retired.extend(replaced);
            }
            let kept_lease = record.lease.clone();
            if self.root.swap(ctx, record, zset, staged_zset.clone()).await? {
                self.lease = kept_lease.unwrap_or_else(|| self.lease.clone());
                return Ok(());
            }
        }
    }

    /// A partition that lost its freeze mark may have taken writes that were not copied.
    async fn check_still_frozen(&self, ctx: &Context) -> Result<()> {
        let read = |p: &Partition| Command::read(p.slot, "HGET").arg(&p.state).arg(state::OPEN);
        for open in ctx.all(self.old_partitions().iter().map(read).collect()).await? {
            if reply::optional(open)?.is_some_and(|open| !state::is_freeze_mark(&open)) {
                return Err(lost_writes());
            }
        }
        Ok(())
    }

    /// Leaves the board open and tidy, whether or not the change was committed.
    async fn finish(&mut self, ctx: &Context) -> Result<()> {
        while self.holds_lease() {
            recovery::abort(ctx, &mut self.root).await?;
        }
        // Whoever undid this change may have swept the staged generation before it was written.
        if let Some(staged) = &self.staged {
            recovery::retire(ctx, &mut self.root, staged).await?;
        }
        if self.root.epoch().is_some() {
            recovery::reopen(ctx, &*learn(ctx, &self.root, Intent::Redefine)?).await?;
        }
        recovery::sweep(ctx, &mut self.root, ALL_PAGES).await
    }

    /// Fails if Redis has lost the change since the commit.
    async fn confirm(&self, ctx: &Context) -> Result<()> {
        let (root, has_partitions) = try_join(Root::load(ctx, &self.old.name), self.steps.finish(ctx)).await?;
        let is_undone = match self.goal {
            Goal::Delete if self.old.is_stored() => root.epoch() == self.old.stored_epoch(),
            Goal::Delete => root.epoch().is_none() && root.at_name == AtName::Zset,
            _ if root.epoch() == Some(&self.epoch) => !has_partitions,
            // Any other epoch is that of a later change.
            _ => root.epoch() == self.old.stored_epoch(),
        };
        if is_undone { Err(lost_writes()) } else { Ok(()) }
    }
}

fn marked(partition: &Partition, mark: &str) -> Guarded {
    Guarded::new(partition).even_when_full().set_field(state::OPEN, Some(mark.into()))
}

/// A board that is to live at its name must not overwrite somebody else's key.
fn check_name(root: &Root, old: &Board, goal: &Goal) -> Result<()> {
    let is_ours = root.at_name == AtName::Zset && old.owns_its_name();
    match goal {
        Goal::Rebuild { definition, .. }
            if definition.lives_at_its_name() && root.at_name != AtName::Nothing && !is_ours =>
        {
            Err(name_is_taken(&root.name))
        }
        _ => Ok(()),
    }
}

pub fn name_is_taken(name: &Name) -> Error {
    Code::BoardConflict
        .error(format!("the key {} holds something that is not this board; choose another name", quote(name)))
}
