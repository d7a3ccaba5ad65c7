//! The first `settle` of a board's periods, from which on Redis must expire none of them.
//!
//! The root says how far this has come, so any later `settle` carries on. The writers are told by a new epoch.

use std::sync::atomic::Ordering::Relaxed;

use crate::error::{Error, Result};
use crate::store::agreement::from_root::{Intent, learn};
use crate::store::agreement::recovery;
use crate::store::agreement::root::{Paying, Root, Zset};
use crate::store::board::Board;
use crate::store::context::Context;
use crate::store::guarded::Guarded;
use crate::store::jobs::steps::{self, StepCounter};
use crate::store::keys::RedisKey;
use crate::store::rankings::index;
use crate::store::rankings::removal::{self, ALL_PAGES};
use crate::store::rankings::walk::Walk;
use crate::store::schema::{Home, Part};
use crate::store::token::token;

const KEYS_PER_SCRIPT: usize = 128;

/// It fails as outdated once, when it has changed the epoch.
pub async fn make_periods_last(ctx: &Context, board: &Board) -> Result<()> {
    if !board.is_stored() || board.has_lasting_periods.load(Relaxed) {
        return Ok(());
    }
    let mut root = Root::load(ctx, &board.name).await?;
    loop {
        if root.epoch() != board.stored_epoch() {
            return Err(Error::outdated());
        }
        let mut record = root.record.clone();
        board.pays_periods.store(record.pays_periods(), Relaxed);
        record.paying = match record.paying {
            Paying::No => {
                // What has expired already is owed nothing, even if its keys are still there.
                removal::drop_expired(ctx, board, ALL_PAGES).await?;
                Paying::Begun
            }
            Paying::Lasting => {
                board.has_lasting_periods.store(true, Relaxed);
                return Ok(());
            }
            // The change that is under way may be giving its copy expiries.
            _ if record.lease.is_some() => return Ok(()),
            _ if !board.definition.has_keep() => Paying::Lasting,
            Paying::Begun => {
                record.current.iter_mut().for_each(|version| version.epoch = token());
                Paying::Known
            }
            Paying::Known => {
                steps::counting(ctx, async |steps| lift_expiries(ctx, board, steps).await).await?;
                Paying::Lasting
            }
        };
        if root.swap(ctx, record, Zset::Keep, None).await? && root.record.paying == Paying::Known {
            recovery::reopen(ctx, &*learn(ctx, &root, Intent::WriteEvenSealed)?).await?;
        }
    }
}

/// A period's own keys come last, since a ban hands a ranking's expiry on to them.
async fn lift_expiries(ctx: &Context, board: &Board, steps: &StepCounter) -> Result<()> {
    let persist = async |shard: usize, keys: Vec<RedisKey>| {
        let change = |keys: &[RedisKey]| {
            Ok(keys.iter().fold(board.change(shard)?.even_when_full(), |change, key| change.run("PERSIST", key, &[])))
        };
        ctx.next_page();
        steps.send(ctx, keys.chunks(KEYS_PER_SCRIPT).map(change).collect::<Result<Vec<Guarded>>>()?).await
    };
    // Every shard must be turning away the writers that do not know.
    board.change_each(ctx, |change, _| change).await?;
    for (shard, partition) in board.partitions.iter().enumerate() {
        let mut walk = Walk::shard(board, shard).without_snapshots();
        while let Some(page) = walk.next(ctx).await? {
            let parts = || Part::of_kind(board.kind).filter(|part| part.home == Home::Ranking);
            persist(shard, page.iter().flat_map(|(_, id)| parts().map(|part| partition.key(part, id))).collect())
                .await?;
        }
        for periods in index::periods_of_shard(ctx, board, shard).await?.chunks(index::RANKINGS_PER_PAGE) {
            persist(shard, periods.iter().flat_map(|period| partition.keys_of_period(period)).collect()).await?;
        }
    }
    if steps.finish(ctx).await? { Ok(()) } else { Err(Error::outdated()) }
}
