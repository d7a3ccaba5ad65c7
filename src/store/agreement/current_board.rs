//! Keeps an operation on the definition that Redis holds.

use std::sync::Arc;
use std::time::Duration;

use super::first_definition::store_definition;
use super::from_root::{Intent, check_is_not_deleted, learn};
use super::recovery::{self, SOME_PAGES};
use super::root::Root;
use crate::board::name::Name;
use crate::error::{Code, Error, Result, quote};
use crate::store::board::{Board, Origin};
use crate::store::context::Context;

/// With `Context::back_off`, about a quarter of a second.
const MOST_RETRIES: u32 = 18;
/// How often a write looks whether `alter_board` still holds it.
const HOLD_INTERVAL: Duration = Duration::from_millis(5);

/// How often `create_board` looks whether another process is still altering the board.
const REVISION_INTERVAL: Duration = Duration::from_millis(20);

/// Runs `operation` until it has done so under the stored definition.
pub async fn with_board<T>(
    ctx: &Context,
    name: &Name,
    intent: Intent,
    mut operation: impl AsyncFnMut(&Arc<Board>) -> Result<T>,
) -> Result<T> {
    let mut tracker = CurrentBoard::open(ctx, name, intent).await?;
    loop {
        match operation(&tracker.board).await {
            Err(error) => tracker.recover(ctx, error, intent).await?,
            done => return done,
        }
    }
}

/// `with_board` for a name from the catalogue. `None` if no board has it, and then none is made.
pub async fn with_stored_board<T>(
    ctx: &Context,
    name: &Name,
    intent: Intent,
    mut operation: impl AsyncFnMut(&Arc<Board>) -> Result<T>,
) -> Result<Option<T>> {
    let if_stored =
        async |board: &Arc<Board>| if board.is_stored() { operation(board).await.map(Some) } else { Ok(None) };
    match with_board(ctx, name, intent, if_stored).await {
        Err(error) if error.code == Code::BoardNotFound => Ok(None),
        outcome => outcome,
    }
}

pub struct CurrentBoard {
    pub board: Arc<Board>,
    /// The definition was read during this call.
    fresh: bool,
    retries: u32,
}

impl CurrentBoard {
    pub async fn open(ctx: &Context, name: &Name, intent: Intent) -> Result<CurrentBoard> {
        let will_do =
            |board: &Arc<Board>| board.is_ready() && !intent.redefines() && intent.check_is_allowed(ctx, board).is_ok();
        match ctx.memory.board(name).filter(will_do) {
            Some(board) => Ok(CurrentBoard { board, fresh: false, retries: 0 }),
            None => Box::pin(CurrentBoard::reload(ctx, name, intent)).await,
        }
    }

    pub async fn reload(ctx: &Context, name: &Name, intent: Intent) -> Result<CurrentBoard> {
        Ok(CurrentBoard { board: learn(ctx, &Root::load(ctx, name).await?, intent)?, fresh: true, retries: 0 })
    }

    /// `Ok` if the operation that failed with `error` should be tried again, on what is now `self.board`.
    pub async fn recover(&mut self, ctx: &Context, error: Error, intent: Intent) -> Result<()> {
        // A refusal that rests on a remembered definition stands only if that is still the stored one.
        if error.code != Code::Outdated && (self.fresh || !is_refusal(&error)) {
            return Err(error);
        }
        // Whatever goes unanswered from here on is not the caller's write.
        Box::pin(self.reload_after(ctx, error, intent)).await.map_err(|error| Error { maybe_applied: false, ..error })
    }

    async fn reload_after(&mut self, ctx: &Context, error: Error, intent: Intent) -> Result<()> {
        let mut root = Root::load(ctx, &self.board.name).await?;
        let name = quote(&self.board.name);
        let busy = || Code::BoardBusy.error(format!("board {name} is being rebuilt; retry"));
        while intent == Intent::Revise && error.code == Code::Outdated && root.live_lease().is_some() {
            if !ctx.pause(REVISION_INTERVAL).await {
                return Err(busy());
            }
            root = Root::load(ctx, &self.board.name).await?;
        }
        let before = std::mem::replace(&mut self.board, learn(ctx, &root, intent)?);
        self.fresh = true;
        if error.code != Code::Outdated && root.epoch() == before.stored_epoch() {
            return Err(error);
        }
        let has_changed = self.board.epoch_for_writes().ok() != before.epoch_for_writes().ok();
        let can_go_on = has_changed || intent == Intent::Read && !self.board.is_stored();
        let lease = root.live_lease().filter(|_| !can_go_on);
        if !intent.redefines() && lease.is_some_and(|lease| lease.holds_writes) {
            return if ctx.pause(HOLD_INTERVAL).await { Ok(()) } else { Err(busy()) };
        }
        self.retries += 1;
        let is_hopeless = self.retries > MOST_RETRIES || lease.is_some_and(|lease| !lease.brief);
        let must_wait = lease.is_some() || self.retries > 3;
        if is_hopeless && !ctx.waits_out_faults() || must_wait && !ctx.back_off(self.retries).await {
            return Err(busy());
        }
        if can_go_on || lease.is_some() {
            return Ok(());
        }
        self.mend(ctx, root, intent).await
    }

    /// Nobody is changing the board, and it still turns the call away. So this undoes a dead change, stores or upgrades the
    /// definition, and opens the partitions.
    async fn mend(&mut self, ctx: &Context, mut root: Root, intent: Intent) -> Result<()> {
        if root.record.lease.is_some() && !recovery::abort(ctx, &mut root).await? {
            return Ok(());
        }
        match self.board.origin {
            Origin::Unstored { may_adopt, .. } if intent.writes() => {
                check_is_not_deleted(ctx, &self.board, &root)?;
                match Box::pin(store_definition(ctx, &mut root, &self.board.definition, may_adopt)).await {
                    Err(error) if error.code != Code::Outdated => return Err(error),
                    _ => self.board = learn(ctx, &root, intent)?,
                }
            }
            Origin::Stored { is_in_older_format: true, .. } => {
                root.upgrade(ctx).await?;
                self.board = learn(ctx, &root, intent)?;
                recovery::reopen(ctx, &self.board).await?;
            }
            _ => recovery::reopen(ctx, &self.board).await?,
        }
        recovery::sweep(ctx, &mut root, SOME_PAGES).await
    }
}

pub fn is_refusal(error: &Error) -> bool {
    matches!(error.code, Code::InvalidArgs | Code::OutOfRange | Code::Unsupported | Code::PeriodClosed)
}
