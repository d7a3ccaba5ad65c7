//! Whether a Cluster's replicas have what their masters were sent.
//!
//! A failover takes one node back and leaves the others where they are. So before one node drops what another has
//! taken over, the other's replicas must have it. Within one node the order of the writes is enough.

use std::collections::HashMap;
use std::time::{Duration, Instant};

use redis::Value;

use super::root::LEASE;
use crate::board::name::Name;
use crate::command::Command;
use crate::error::{Code, Result, quote};
use crate::exec::reply;
use crate::store::context::Context;
use crate::store::guarded::Guarded;
use crate::store::keys::Partition;

/// What replicas are given when they cannot be asked whether they have caught up.
const ASSUMED_LAG: Duration = Duration::from_secs(1);

enum ReplicaWatch {
    CaughtUp,
    Behind,
    /// The user may not run `WAIT`.
    Unknown,
}

pub fn spans_nodes<'a>(ctx: &Context, partitions: impl IntoIterator<Item = &'a Partition>) -> bool {
    let mut nodes = partitions.into_iter().map(|partition| ctx.node_id(partition.slot));
    nodes.next().is_some_and(|first| nodes.any(|node| node != first))
}

/// Awaits the replicas of `needed`, unless those and the `others` that rely on them are all on one node.
pub async fn await_if_apart<'a>(
    ctx: &Context,
    name: &Name,
    needed: &[&'a Partition],
    others: impl IntoIterator<Item = &'a Partition>,
) -> Result<()> {
    if spans_nodes(ctx, needed.iter().copied().chain(others)) {
        await_replicas(ctx, name, needed, async || Ok(())).await?;
    }
    Ok(())
}

/// Fails unless the replicas of these partitions' masters catch up within the command timeout.
pub async fn await_replicas(
    ctx: &Context,
    name: &Name,
    partitions: &[&Partition],
    mut between_looks: impl AsyncFnMut() -> Result<()>,
) -> Result<()> {
    ctx.next_page();
    let (started, limit) = (Instant::now(), ctx.time_left());
    // WAIT holds up whatever shares its connection, so it is kept short at first.
    let mut timeout = Duration::from_millis(10);
    loop {
        match wait(ctx, partitions, timeout).await? {
            ReplicaWatch::CaughtUp => return Ok(()),
            ReplicaWatch::Unknown if started.elapsed() >= ASSUMED_LAG => return Ok(()),
            ReplicaWatch::Unknown => {
                ctx.pause(timeout).await;
            }
            ReplicaWatch::Behind if started.elapsed() < limit => {}
            ReplicaWatch::Behind => {
                let name = quote(name);
                let message = format!("a replica of board {name} did not catch up within command_timeout_ms; retry");
                return Err(Code::QueryFailed.error(message).retryable(true));
            }
        }
        timeout = (timeout * 2).min(limit / 4).min(LEASE / 20);
        ctx.next_page();
        between_looks().await?;
    }
}

/// Gives them up to `timeout`.
async fn wait(ctx: &Context, partitions: &[&Partition], timeout: Duration) -> Result<ReplicaWatch> {
    let masters = with_replicas(ctx, partitions).await?;
    let mut commands = Vec::new();
    for (partition, replicas) in &masters {
        // WAIT concerns the writes of its own connection, so one goes ahead of it.
        let write = Guarded::new(partition).even_when_full().run("HSET", &partition.state, &[b"replicated", b""]);
        commands.push(write.run("HDEL", &partition.state, &[b"replicated"]).into_command());
        commands.push(Command::read(partition.slot, "WAIT").arg(replicas).arg(timeout.as_millis() as u64));
    }
    // Other work may share the caller's context, and its rounds must not count.
    let ctx = ctx.branch(true);
    let mut replies = ctx.each(commands).await.into_iter();
    // A write that was sent again was not ahead of its WAIT.
    let mut caught_up = ctx.rounds() <= 1;
    for (_, replicas) in masters {
        let (Some(written), Some(acknowledged)) = (replies.next(), replies.next()) else { break };
        written?;
        match acknowledged {
            Ok(count) => caught_up &= reply::count(&count)? >= replicas as u64,
            Err(refusal) if !refusal.retryable => return Ok(ReplicaWatch::Unknown),
            Err(error) => return Err(error),
        }
    }
    Ok(if caught_up { ReplicaWatch::CaughtUp } else { ReplicaWatch::Behind })
}

/// One of the partitions on each master that has replicas, and how many it has.
async fn with_replicas<'a>(ctx: &Context, partitions: &[&'a Partition]) -> Result<Vec<(&'a Partition, usize)>> {
    let mut by_master = HashMap::new();
    for range in reply::list(ctx.one(Command::read(partitions[0].slot, "CLUSTER").arg("SLOTS")).await?)? {
        let range = reply::list(range)?;
        let [Value::Int(first), Value::Int(last), Value::Array(master), replicas @ ..] = &range[..] else { continue };
        let served = partitions.iter().find(|partition| (*first..=*last).contains(&partition.slot.into()));
        if let (Some(partition), Some(Value::BulkString(id)), 1..) = (served, master.get(2), replicas.len()) {
            by_master.insert(id.clone(), (*partition, replicas.len()));
        }
    }
    Ok(by_master.into_values().collect())
}
