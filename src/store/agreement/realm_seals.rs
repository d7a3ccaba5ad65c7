//! A realm that is merged into another takes no new board and no ban, since neither would reach the target.
//!
//! A field beside the bans says so. It holds for as long as the realm has a board that this merge has sealed.

use super::root::parse_record;
use super::{catalogue, realm_bans};
use crate::board::name::Name;
use crate::board::realm::Realm;
use crate::command::Command;
use crate::error::{Code, Error, Result, quote};
use crate::exec::reply;
use crate::store::context::Context;
use crate::store::guarded::Guarded;
use crate::store::prefixed::{put_text, take_text};
use crate::store::token::token;

fn field(realm: &Realm) -> Vec<u8> {
    [b"sealed:", realm.prefix()].concat()
}

/// Their boards must be sealed already.
pub async fn seal(ctx: &Context, sources: &[Realm], target: &Realm) -> Result<()> {
    let mut value = Vec::new();
    put_text(&mut value, target.prefix());
    // So that whoever is about to remove an earlier seal leaves this one.
    value.extend(token().bytes());
    let set = |change: Guarded, source| change.set_field(&field(source), Some(value.clone()));
    Guarded::send(ctx, vec![sources.iter().fold(realm_bans::change(), set)]).await.map(drop)
}

/// Refuses a realm that is sealed, or lies within one.
pub async fn check_is_open(ctx: &Context, realm: &Realm) -> Result<()> {
    let realms: Vec<Realm> = realm.with_outer().filter(|one| !one.is_outermost()).collect();
    if realms.is_empty() {
        return Ok(());
    }
    let home = realm_bans::partition();
    let read = Command::read(home.slot, "HMGET").arg(&home.state).args(realms.iter().map(field));
    for (realm, value) in realms.iter().zip(reply::list(ctx.one(read).await?)?) {
        let Some(value) = reply::optional(value)? else { continue };
        let target = take_text(&mut &value[..]).and_then(|prefix| Realm::with_prefix(prefix).ok());
        let target = target.ok_or_else(|| Error::damaged("a realm's seal cannot be read"))?;
        if has_board_sealed_for(ctx, realm, &target).await? {
            let (name, target) = (quote(realm.name()), quote(target.name()));
            let message = format!("realm {name} is merged into {target}, and takes no new boards and no bans");
            return Err(Code::PeriodClosed.error(message));
        }
        let removal = realm_bans::change().expect(&field(realm), &value).set_field(&field(realm), None);
        Guarded::try_each(ctx, vec![removal]).await?;
    }
    Ok(())
}

async fn has_board_sealed_for(ctx: &Context, realm: &Realm, target: &Realm) -> Result<bool> {
    let is_sealed = |name: &Name, root: &[u8]| {
        let seal = parse_record(name, root).ok().and_then(|record| record.merges.seal);
        seal.is_some_and(|seal| seal.terms.is_of_realm && seal.target().is_ok_and(|into| target.holds(&into)))
    };
    Ok(!catalogue::whose_root(ctx, realm, is_sealed).await?.is_empty())
}
