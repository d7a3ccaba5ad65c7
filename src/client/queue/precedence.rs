//! Keeps a call from overtaking the writes that were queued before it, where it is not in their board's queue.

use std::hash::BuildHasher;
use std::sync::Arc;
use std::time::Duration;

use foldhash::fast::FixedState;

use super::call::Accounts;
use super::caller::Caller;
use crate::api::request::{Action, Request};
use crate::board::name::Name;
use crate::error::{Code, Result};
use crate::store::context::Context;
use crate::threads::lock;

const FIRST_PAUSE: Duration = Duration::from_micros(50);
const LONGEST_PAUSE: Duration = Duration::from_millis(2);

pub fn hash_of(board: &Name) -> u64 {
    FixedState::default().hash_one(board)
}

pub struct EarlierWrites {
    accounts: Arc<Accounts>,
    before_id: u64,
    /// `None` for any, as with `boards`.
    caller: Option<usize>,
    boards: Option<Vec<u64>>,
}

impl EarlierWrites {
    pub fn new(accounts: &Arc<Accounts>, caller: Option<&Arc<Caller>>, boards: Option<&[Name]>) -> EarlierWrites {
        let mut boards: Option<Vec<u64>> = boards.map(|names| names.iter().map(hash_of).collect());
        boards.iter_mut().for_each(|hashes| hashes.sort_unstable());
        let (before_id, caller) = (lock(&accounts.ledger).next_id(), caller.map(|one| Arc::as_ptr(one).addr()));
        EarlierWrites { accounts: accounts.clone(), before_id, caller, boards }
    }

    /// The wait is part of the request, so that it blocks or yields as that does.
    pub fn put_ahead_of(self, request: Request) -> Request {
        if !self.are_queued() {
            return request;
        }
        let Request { writes, calls_back, timing, .. } = request;
        let board = request.board.clone();
        let action = Action::other(async move |ctx| {
            self.wait(ctx).await?;
            Box::pin(request.run(ctx)).await
        });
        Request { action, board, writes, calls_back, timing }
    }

    async fn wait(&self, ctx: &Context) -> Result<()> {
        let mut pause = FIRST_PAUSE;
        while self.are_queued() {
            if !ctx.pause(pause).await {
                let message = "the call timed out behind queued writes to its board, which Redis has not taken yet; \
                               it has changed nothing, so retry";
                return Err(Code::QueryFailed.error(message).retryable(true));
            }
            pause = LONGEST_PAUSE.min(pause * 2);
        }
        Ok(())
    }

    fn are_queued(&self) -> bool {
        lock(&self.accounts.ledger).has_write_before(self.before_id, |write| {
            self.caller.is_none_or(|caller| caller == write.caller)
                && self.boards.as_ref().is_none_or(|boards| boards.binary_search(&write.board).is_ok())
        })
    }
}
