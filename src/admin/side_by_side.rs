//! Does one piece of work on each of many boards, in round trips that they share.
//!
//! Most boards need a few small commands, and hundreds of those fit in one round trip. Hundreds of large ones would hold
//! Redis for too long. So each board is first tried with a ration, and those that overstep it start again, a few at a time.

use std::cell::RefCell;
use std::collections::BTreeSet;
use std::sync::Arc;

use futures_util::future::join_all;

use crate::board::name::Name;
use crate::error::Result;
use crate::exec::io::Ration;
use crate::store::board::Board;
use crate::store::context::Context;
use crate::store::jobs::steps::{self, StepCounter};

const RATIONED_AT_ONCE: usize = 512;
const CONFIRMED_AT_ONCE: usize = 1024;
const UNRATIONED_AT_ONCE: usize = 8;
/// Enough to reach a player in some fifty rankings.
pub const SMALL_CHANGE: Ration = Ration { bytes: 32 << 10, allows_writes: true };
/// For work whose writes may each be a page of a copy.
pub const ONLY_LOOKING: Ration = Ration { allows_writes: false, ..SMALL_CHANGE };

/// `work` must bear being cut short and run again. The results are in the order of the names.
///
/// It goes on past a board that has a fault of its own, such as a newer format, and then fails with the first.
pub async fn on_each<T>(
    ctx: &Context,
    names: &[Name],
    ration: Ration,
    work: impl AsyncFn(&Context, &Name) -> Result<T>,
) -> Result<Vec<T>> {
    let mut outcomes: Vec<Option<Result<T>>> = names.iter().map(|_| None).collect();
    for (at_once, ration) in [(RATIONED_AT_ONCE, Some(ration)), (UNRATIONED_AT_ONCE, None)] {
        let waiting: Vec<usize> = (0..names.len()).filter(|&at| outcomes[at].is_none()).collect();
        let attempt = async |&at: &usize| {
            let own = ration.map_or_else(|| ctx.branch(true), |ration| ctx.rationed(ration));
            let outcome = Box::pin(work(&own, &names[at])).await;
            (!own.has_overstepped_ration()).then_some(outcome)
        };
        for group in waiting.chunks(at_once) {
            for (&at, outcome) in group.iter().zip(join_all(group.iter().map(attempt)).await) {
                match outcome {
                    Some(Err(error)) if error.is_outage() => return Err(error),
                    _ => outcomes[at] = outcome,
                }
            }
            ctx.next_page();
        }
    }
    outcomes.into_iter().flatten().collect()
}

/// The steps on each board that is done. Its node may still go back while the others are worked on.
#[derive(Default)]
pub struct Unconfirmed(RefCell<Vec<(Arc<Board>, StepCounter)>>);

impl Unconfirmed {
    /// As `steps::counting`, but it keeps the steps of a job that succeeds.
    pub async fn counting(
        &self,
        ctx: &Context,
        board: &Arc<Board>,
        job: impl AsyncFnOnce(&StepCounter) -> Result<()>,
    ) -> Result<()> {
        steps::counting(ctx, async |steps| {
            job(steps).await?;
            self.0.borrow_mut().push((board.clone(), steps.hand_over()));
            Ok(())
        })
        .await
    }

    pub fn boards(&self) -> Vec<Arc<Board>> {
        self.0.borrow().iter().map(|(board, _)| board.clone()).collect()
    }

    /// Fails unless Redis has every step. Returns the boards that have been rebuilt or deleted since, for which nothing vouches.
    pub async fn confirm(&self, ctx: &Context) -> Result<BTreeSet<Name>> {
        let mut replaced = BTreeSet::new();
        for done in self.0.take().chunks(CONFIRMED_AT_ONCE) {
            ctx.next_page();
            let finish = async |(_, steps): &(_, StepCounter)| {
                let is_there = steps.finish(ctx).await;
                steps.discard(ctx).await;
                is_there
            };
            for ((board, _), is_there) in done.iter().zip(join_all(done.iter().map(finish)).await) {
                replaced.extend((!is_there?).then(|| board.name.clone()));
            }
        }
        Ok(replaced)
    }
}
