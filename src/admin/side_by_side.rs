//! Does one piece of work on each of many boards, in round trips that they share.
//!
//! Most boards need a few small commands, and hundreds of those fit in one round trip. Hundreds of large ones would hold
//! Redis for too long. So each board is first tried with a ration, and those that overstep it start again, a few at a time.

use futures_util::future::join_all;

use crate::board::name::Name;
use crate::error::Result;
use crate::exec::io::Ration;
use crate::store::context::Context;

const RATIONED_AT_ONCE: usize = 512;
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
