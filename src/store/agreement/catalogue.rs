//! Which of the listed names are boards, and how a name that is none leaves the list.

use super::root::{self, Lease, Root, Zset};
use super::{listed_names, recovery};
use crate::board::name::Name;
use crate::board::realm::Realm;
use crate::command::Command;
use crate::error::Result;
use crate::exec::reply;
use crate::slot::slot_of;
use crate::store::context::Context;
use crate::store::jobs::scan::PAGE;
use crate::store::keys;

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
    listed_names::remove(ctx, &name).await?;
    while root.record.lease.as_ref().is_some_and(|held| held.token == lease.token) {
        recovery::abort(ctx, root).await?;
    }
    // The removal may have been delayed until the lease had run out.
    if !root.record.is_vacant() {
        listed_names::register(ctx, &name).await?;
    }
    Ok(())
}

/// Sweeps what a change of a board that does not exist has left, and then takes its name off the list.
pub async fn forget_if_vacant(ctx: &Context, name: &Name) -> Result<()> {
    recovery::tidy(ctx, name).await?;
    unregister(ctx, &mut Root::load(ctx, name).await?).await
}

/// Those that are defined.
pub async fn boards(ctx: &Context, realm: &Realm) -> Result<Vec<Name>> {
    whose_root(ctx, realm, root::is_defined).await
}

/// The listed names that have a root whose text is like this.
pub async fn whose_root(ctx: &Context, realm: &Realm, is_wanted: impl Fn(&Name, &[u8]) -> bool) -> Result<Vec<Name>> {
    let mut found = Vec::new();
    for page in listed_names::in_realm(ctx, realm).await?.chunks(PAGE) {
        ctx.next_page();
        let get = |name: &Name| Command::read(slot_of(name.as_ref()), "GET").arg(keys::root(name));
        for (name, text) in page.iter().zip(ctx.all(page.iter().map(get).collect()).await?) {
            found.extend(reply::optional(text)?.filter(|text| is_wanted(name, text)).map(|_| name.clone()));
        }
    }
    Ok(found)
}
