//! The names of the boards, in order, so that a realm's lie together. A board that is gone may still be listed.

use std::collections::BTreeSet;

use redis::Value;

use crate::board::name::Name;
use crate::board::realm::Realm;
use crate::command::Command;
use crate::error::Result;
use crate::exec::reply;
use crate::store::context::Context;
use crate::store::guarded::{Guarded, slices};
use crate::store::jobs::scan::{PAGE, Scan};
use crate::store::keys::{self, OLDER_CATALOGUE, RedisKey, common_slot};
use crate::store::schema::Shape;

fn key() -> RedisKey {
    keys::common("names")
}

/// It looks first, since a full Redis would refuse even a write that changes nothing.
pub async fn register(ctx: &Context, name: &Name) -> Result<()> {
    let look = Command::read(common_slot(), "ZSCORE").arg(key()).arg(name.as_ref());
    let look_in_older = Command::read(common_slot(), "SISMEMBER").arg(OLDER_CATALOGUE).arg(name.as_ref());
    // In the order in which `take_over_older` moves a name.
    if ctx.all(vec![look_in_older, look]).await? == [Value::Int(0), Value::Nil] {
        ctx.one(Command::write(common_slot(), "ZADD").arg(key()).arg(0).arg(name.as_ref())).await?;
    }
    Ok(())
}

pub async fn remove(ctx: &Context, name: &Name) -> Result<()> {
    let remove = |command, key: &[u8]| Command::write(common_slot(), command).arg(key).arg(name.as_ref());
    ctx.all(vec![remove("SREM", OLDER_CATALOGUE), remove("ZREM", &key())]).await.map(drop)
}

/// All that are listed, in order. Beside the boards, these are what an unfinished deletion or import has left.
pub async fn in_realm(ctx: &Context, realm: &Realm) -> Result<Vec<Name>> {
    let end = if realm.is_outermost() { b"+".into() } else { [b"(", realm.name(), b";"].concat() };
    let read_after = |last: &[u8]| {
        let command = Command::read(common_slot(), "ZRANGEBYLEX").arg(key()).arg([b"(", last].concat());
        command.arg(&end).arg("LIMIT").arg(0).arg(PAGE)
    };
    let count_older = Command::read(common_slot(), "SCARD").arg(OLDER_CATALOGUE);
    let [older, mut page] = reply::tuple(Value::Array(ctx.all(vec![count_older, read_after(realm.prefix())]).await?))?;
    let mut found = BTreeSet::new();
    if reply::count(&older)? > 0 {
        // It comes first, since names move from there to the other.
        let mut scan = scan_older();
        while !scan.is_finished() {
            let listed = scan.next_unchecked(ctx).await?.into_iter().map(|(name, _)| name);
            found.extend(listed.filter(|name| Name::new(name).is_ok_and(|name| realm.holds(&name))));
        }
        page = ctx.one(read_after(realm.prefix())).await?;
    }
    loop {
        let listed = reply::strings(page)?;
        let next = listed.get(PAGE - 1).map(|last| read_after(last));
        found.extend(listed);
        let Some(next) = next else { return Ok(found.iter().filter_map(|name| Name::new(name).ok()).collect()) };
        ctx.next_page();
        page = ctx.one(next).await?;
    }
}

/// Moves the names from where formats 1 and 2 have them. Until then, listing any realm costs as much as listing all.
pub async fn take_over_older(ctx: &Context) -> Result<()> {
    let mut scan = scan_older();
    while !scan.is_finished() {
        let names: Vec<Vec<u8>> = scan.next_unchecked(ctx).await?.into_iter().map(|(name, _)| name).collect();
        if !names.is_empty() {
            let scored: Vec<&[u8]> = names.iter().flat_map(|name| [b"0", &name[..]]).collect();
            // A first write that takes no memory lets the script through on a full Redis.
            let change = Guarded::on_state(common_slot(), key()).run("ZREM", &key(), &[b""]);
            let change = change.run("ZADD", &key(), &scored).run("SREM", OLDER_CATALOGUE, &slices(&names));
            Guarded::send(ctx, vec![change]).await?;
        }
    }
    Ok(())
}

fn scan_older() -> Scan {
    Scan::may_repeat(common_slot(), OLDER_CATALOGUE.into(), Shape::Set, PAGE)
}
