//! Notices when Redis has lost writes that it had acknowledged to a job of several steps.
//!
//! A restart or a failover can take a node back to an earlier moment, after which the job's later steps succeed as
//! if nothing had happened. So each step also adds 1 to a field of its partition's state, in the same script, and the
//! job compares that with its own count before it reports success.

pub use super::step_counter::StepCounter;
use crate::command::Command;
use crate::error::{Code, Error, Result};
use crate::exec::reply;
use crate::store::context::Context;
use crate::store::guarded::Guarded;
use crate::store::keys::RedisKey;

impl StepCounter {
    /// As `Guarded::send`, with each change a step.
    pub async fn send(&self, ctx: &Context, changes: Vec<Guarded>) -> Result<bool> {
        self.send_as(ctx, changes, Guarded::into_command).await
    }

    pub async fn send_as(
        &self,
        ctx: &Context,
        changes: Vec<Guarded>,
        command: impl Fn(Guarded) -> Command,
    ) -> Result<bool> {
        let partitions: Vec<_> = changes.iter().map(|change| (change.slot(), change.state().clone())).collect();
        let counted =
            |(change, (_, state)): (Guarded, &(u16, RedisKey))| change.run("HINCRBY", state, &[&self.field, b"1"]);
        let commands = changes.into_iter().zip(&partitions).map(counted).map(command).collect();
        let all_ran = Guarded::outcome(&ctx.all(commands).await?)?;
        if all_ran {
            partitions.into_iter().for_each(|partition| self.add(partition));
        }
        Ok(all_ran)
    }

    /// Makes the change depend on Redis having every step so far in its partition.
    pub fn require_earlier_steps(&self, change: Guarded) -> Guarded {
        match self.counts.borrow().get(&(change.slot(), change.state().clone())) {
            Some(count) => change.expect(&self.field, count.to_string().as_bytes()),
            None => change,
        }
    }

    /// Fails unless Redis has every step.
    pub async fn check(&self, ctx: &Context) -> Result<()> {
        let counts = self.counts.borrow().clone();
        let read = |(slot, state): &(u16, RedisKey)| Command::read(*slot, "HGET").arg(state).arg(&self.field);
        for (stored, count) in ctx.all(counts.keys().map(read).collect()).await?.into_iter().zip(counts.values()) {
            if reply::optional(stored)? != Some(count.to_string().into()) {
                return Err(lost_writes());
            }
        }
        Ok(())
    }

    /// Removes the counts from Redis, and fails unless it had every step. It must be the job's last round trip.
    ///
    /// False if a partition is gone, as after a rebuild or a deletion, so that nothing can be said of its steps.
    pub async fn finish(&self, ctx: &Context) -> Result<bool> {
        const GONE: u64 = 1;
        let compare = |((slot, state), count): (&(u16, RedisKey), &u64)| {
            let change = Guarded::on_state(*slot, state.clone()).expect_state();
            change.expect(&self.field, count.to_string().as_bytes()).run("HDEL", state, &[&self.field]).into_command()
        };
        let commands = self.counts.borrow().iter().map(compare).collect();
        let failed_checks = ctx.all(commands).await?.iter().map(reply::count).collect::<Result<Vec<_>>>()?;
        if failed_checks.iter().any(|&check| check > GONE) {
            return Err(lost_writes());
        }
        self.counts.take();
        Ok(!failed_checks.contains(&GONE))
    }

    /// Moves the counts to a counter that outlives the job, to be finished later.
    pub fn hand_over(&self) -> StepCounter {
        StepCounter { field: self.field.clone(), counts: self.counts.take().into() }
    }

    /// Removes the counts of a job that failed. One that is left behind does no harm, and goes with its board.
    pub async fn discard(&self, ctx: &Context) {
        let remove = |(slot, state): (u16, RedisKey)| Command::write(slot, "HDEL").arg(state).arg(&self.field);
        let removals: Vec<Command> = self.counts.take().into_keys().map(remove).collect();
        if !removals.is_empty() {
            // A branch has no ration, which may be what the job has failed on.
            ctx.branch(true).each(removals).await;
        }
    }
}

/// Runs a job, and leaves no count behind if it fails.
pub async fn counting<T>(ctx: &Context, job: impl AsyncFnOnce(&StepCounter) -> Result<T>) -> Result<T> {
    let steps = StepCounter::default();
    let outcome = job(&steps).await;
    steps.discard(ctx).await;
    outcome
}

pub fn lost_writes() -> Error {
    Code::QueryFailed
        .error("Redis lost some of this call's writes, as it does in a restart or a failover; run the call again")
        .retryable(true)
}
