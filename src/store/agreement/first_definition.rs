//! Stores the definition of a board that has none.

use super::adoption::{adopt_as_dense, check_scores, not_adopted};
use super::from_root::{Intent, learn};
use super::listed_names::register;
use super::root::{AtName, Root, Version, Zset};
use super::transition::name_is_taken;
use super::{realm_seals, recovery};
use crate::board::definition::{Definition, Numbering};
use crate::board::realm::Realm;
use crate::error::{Error, Result};
use crate::features::payouts::stored_grants::Grants;
use crate::store::context::Context;
use crate::store::token::token;

/// Stores the first definition of a board that has none.
pub async fn store_definition(ctx: &Context, root: &mut Root, definition: &Definition, may_adopt: bool) -> Result<()> {
    if root.record.current.is_some() || root.record.lease.is_some() {
        return Err(Error::outdated());
    }
    match root.at_name {
        AtName::Other if definition.lives_at_its_name() => return Err(name_is_taken(&root.name)),
        AtName::Zset if !may_adopt => return Err(not_adopted(&root.name)),
        AtName::Zset => check_scores(ctx, &root.name, definition).await?,
        _ => {}
    }
    realm_seals::check_is_open(ctx, &Realm::of_board(&root.name)).await?;
    // In case this process dies.
    register(ctx, &root.name).await?;
    if root.at_name == AtName::Zset && definition.numbering == Numbering::Dense {
        adopt_as_dense(ctx, root, definition).await?;
        *root = Root::load(ctx, &root.name).await?;
        return Ok(());
    }
    let mut record = root.record.clone();
    record.origin = token();
    // Redis has lost the board. Without its salt it would repeat the grant ids of the first board of its name.
    if record.life.is_empty() {
        record.grants =
            ctx.memory.board(&root.name).map(|known| known.grants.clone()).filter(|known| *known != Grants::default());
    }
    record.has_moved_clock = ctx.memory.clock.is_set() && root.at_name != AtName::Zset;
    record.current = Some(Version::new(definition, token(), token(), root.snapshot_time_ms(ctx)));
    let zset = if root.at_name == AtName::Zset { Zset::Keep } else { Zset::Refuse };
    if !root.swap(ctx, record, zset, None).await? {
        return Err(Error::outdated());
    }
    let board = learn(ctx, root, Intent::Redefine)?;
    recovery::reopen(ctx, &board).await
}
