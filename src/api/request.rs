//! A call as a value: owned data that any executor can run.

use std::time::{Duration, Instant};

use futures_util::future::LocalBoxFuture;

use crate::board::alteration::Alteration;
use crate::board::name::Name;
use crate::board::selector::Selector;
use crate::error::Result;
use crate::exec::response::Response;
use crate::features::profiles::profile_script::ProfileChange;
use crate::ranking::read::data::ROWS_PER_COMMAND;
use crate::ranking::write::change::Write;
use crate::ranking::write::move_entry::Move;
use crate::store::context::Context;
use crate::store::rankings::ranking::Ranking;

pub struct Request {
    pub action: Action,
    /// The board among whose calls this one keeps its place in a batch or a queue.
    pub board: Option<Name>,
    pub writes: bool,
    /// Whether running it calls functions of the caller's.
    pub calls_back: bool,
    /// `None` for a part of a batch.
    pub timing: Option<Timing>,
}

/// What the metrics need of a call when it ends.
#[derive(Clone, Copy)]
pub struct Timing {
    /// The method's place in the table.
    pub method: usize,
    pub started: Instant,
}

/// The kinds that the batch and the queue must look into have a variant each.
pub enum Action {
    Write(Write),
    WriteRows(Vec<Write>),
    Read(Query),
    SetProfile(Name, ProfileChange),
    Move(Box<Move>),
    Create(Name, Box<Alteration>),
    /// Each call, or why it was refused.
    Batch(Vec<Result<Request>>),
    Other(Box<dyn Operation>),
}

/// A call that the instance answers by itself.
pub enum InstanceCall {
    Stats,
    Metrics,
    SetTime { now_ms: Option<i64> },
    Flush { timeout: Option<Duration> },
}

pub struct Query {
    pub ranking: Selector,
    pub cost: ReadCost,
    pub read: Box<dyn ReadOperation>,
    /// Set if it lists these places and nothing else, so that equal calls can share one answer.
    pub range: Option<RankRange>,
    /// The player whom the method names. In a league, they pick the group if nothing else does.
    pub player: Option<Vec<u8>>,
    /// The cached top is taken from the master, so that it is never older than `cache_ms`.
    pub uses_cache: bool,
}

/// The first place, from 0, and how many.
pub type RankRange = (u64, usize);

/// What decides how many reads go in one round.
#[derive(Clone, Copy, Default)]
pub struct ReadCost {
    /// How many neighbouring entries it asks for.
    pub listed: usize,
    /// How many players' entries it asks for by id.
    pub players: usize,
    /// Whether an unsharded board may take more than one round for it.
    pub has_steps: bool,
}

impl ReadCost {
    /// How many entries' data it may fetch at once, if all of it is as large as can be.
    pub fn rows_with_data(self) -> usize {
        (self.listed + self.players).min(ROWS_PER_COMMAND)
    }

    pub fn commands_per_shard(self) -> usize {
        self.players.max(1)
    }
}

impl Action {
    pub fn other(operation: impl AsyncFn(&Context) -> Result<Response> + Send + 'static) -> Action {
        Action::Other(Box::new(operation))
    }

    /// For an operation that has no result.
    pub fn without_result(operation: impl AsyncFn(&Context) -> Result<()> + Send + 'static) -> Action {
        Action::other(async move |ctx| operation(ctx).await.map(|()| Response::Done))
    }

    /// `read` runs again if the board's definition has changed.
    pub fn read(
        ranking: Selector,
        cost: ReadCost,
        read: impl AsyncFn(&Context, &Ranking) -> Result<Response> + Send + 'static,
    ) -> Action {
        Action::Read(Query { ranking, cost, read: Box::new(read), range: None, player: None, uses_cache: false })
    }

    pub fn through_cache(mut self) -> Action {
        if let Action::Read(query) = &mut self {
            query.uses_cache = true;
        }
        self
    }

    pub fn listing_only(mut self, range: RankRange) -> Action {
        if let Action::Read(query) = &mut self {
            query.range = Some(range);
        }
        self
    }
}

pub trait Operation: Send {
    fn run<'a>(&'a self, ctx: &'a Context) -> LocalBoxFuture<'a, Result<Response>>;
}

impl<F: AsyncFn(&Context) -> Result<Response> + Send> Operation for F {
    fn run<'a>(&'a self, ctx: &'a Context) -> LocalBoxFuture<'a, Result<Response>> {
        Box::pin(self(ctx))
    }
}

pub trait ReadOperation: Send {
    fn run<'a>(&'a self, ctx: &'a Context, ranking: &'a Ranking<'a>) -> LocalBoxFuture<'a, Result<Response>>;
}

impl<F: AsyncFn(&Context, &Ranking) -> Result<Response> + Send> ReadOperation for F {
    fn run<'a>(&'a self, ctx: &'a Context, ranking: &'a Ranking<'a>) -> LocalBoxFuture<'a, Result<Response>> {
        Box::pin(self(ctx, ranking))
    }
}

impl Request {
    pub fn as_write(&self) -> Option<&Write> {
        if let Action::Write(write) = &self.action { Some(write) } else { None }
    }

    /// A write that may pass, or be passed by, those for other players.
    pub fn as_one_players_write(&self) -> Option<&Write> {
        self.as_write().filter(|write| write.concerns_one_player())
    }

    pub fn as_rank_range(&self) -> Option<(&Selector, RankRange)> {
        if let Action::Read(query) = &self.action { Some((&query.ranking, query.range?)) } else { None }
    }

    /// How many rankings a read takes as one.
    pub fn sources(&self) -> usize {
        let Action::Read(query) = &self.action else { return 1 };
        query.ranking.sources.as_ref().map_or(1, |sources| sources.list.len())
    }

    pub fn read_cost(&self) -> Option<ReadCost> {
        if let Action::Read(query) = &self.action { Some(query.cost) } else { None }
    }
}
