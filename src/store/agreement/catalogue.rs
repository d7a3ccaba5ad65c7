//! The set of board names. It may list a board that is gone, so each name is checked against its root.

use std::collections::BTreeMap;

use super::recovery;
use super::root::{self, Lease, Root, Zset};
use crate::board::selector::Name;
use crate::command::Command;
use crate::error::Result;
use crate::exec::reply;
use crate::slot::slot_of;
use crate::store::context::Context;
use crate::store::jobs::scan::{PAGE, Scan};
use crate::store::keys::{self, REGISTRY};
use crate::store::schema::Shape;

/// It looks first, since a full Redis would refuse even a write that changes nothing.
pub async fn register(ctx: &Context, name: &Name) -> Result<()> {
    let is_listed = ctx.one(Command::read(slot_of(REGISTRY), "SISMEMBER").arg(REGISTRY).arg(name.as_ref())).await?;
    if reply::count(&is_listed)? == 0 {
        ctx.one(Command::write(slot_of(REGISTRY), "SADD").arg(REGISTRY).arg(name.as_ref())).await?;
    }
    Ok(())
}

/// Takes the name off the list, if it has no board. It holds a lease meanwhile, so that nobody stores the board again
/// between the look and the removal.
pub async fn unregister(ctx: &Context, root: &mut Root) -> Result<()> {
    let lease = Lease::new(root, true, None);
    let mut record = root.record.clone();
    record.lease = Some(lease.clone());
    if !root.record.is_vacant() || !root.swap(ctx, record, Zset::Keep, None).await? {
        return Ok(());
    }
    let name = root.name.clone();
    ctx.one(Command::write(slot_of(REGISTRY), "SREM").arg(REGISTRY).arg(name.as_ref())).await?;
    while root.record.lease.as_ref().is_some_and(|held| held.token == lease.token) {
        recovery::abort(ctx, root).await?;
    }
    // The removal may have been delayed until the lease had run out.
    if !root.record.is_vacant() {
        register(ctx, &name).await?;
    }
    Ok(())
}

/// Sweeps what a change of a board that does not exist has left, and then takes its name off the list.
pub async fn forget_if_vacant(ctx: &Context, name: &Name) -> Result<()> {
    recovery::tidy(ctx, name).await?;
    unregister(ctx, &mut Root::load(ctx, name).await?).await
}

pub async fn boards(ctx: &Context) -> Result<Vec<Name>> {
    Ok(roots(ctx).await?.into_iter().filter_map(|(name, is_defined)| is_defined.then_some(name)).collect())
}

/// Goes on past a board that has a fault of its own, such as a newer format, and then fails with the first.
pub async fn on_each(ctx: &Context, names: &[Name], mut work: impl AsyncFnMut(&Name) -> Result<()>) -> Result<()> {
    let mut first_failure = None;
    for name in names {
        match work(name).await {
            Ok(()) => {}
            Err(error) if error.is_outage() => return Err(error),
            Err(error) => first_failure = first_failure.or(Some(error)),
        }
        ctx.next_page();
    }
    first_failure.map_or(Ok(()), Err)
}

/// Each name that has a root, and whether that defines a board. If not, it is what an unfinished deletion or import has left.
pub async fn roots(ctx: &Context) -> Result<BTreeMap<Name, bool>> {
    let (mut found, mut scan) =
        (BTreeMap::new(), Scan::may_repeat(slot_of(REGISTRY), REGISTRY.into(), Shape::Set, PAGE));
    while !scan.is_finished() {
        let page = scan.next_unchecked(ctx).await?;
        let names: Vec<Name> = page.iter().filter_map(|(name, _)| Name::new(name).ok()).collect();
        let get = |name: &Name| Command::read(slot_of(name.as_ref()), "GET").arg(keys::root(name));
        let texts = ctx.all(names.iter().map(get).collect()).await?;
        for (name, text) in names.into_iter().zip(texts) {
            found.extend(reply::optional(text)?.map(|text| (name.clone(), root::is_defined(&name, &text))));
        }
    }
    Ok(found)
}
