//! Where the bans from whole realms are kept, for the boards that are still to come. A board that is there has its own.
//!
//! One hash has each player's verdicts. A ZSET lists the same bans by realm, and one script changes both.

use std::collections::BTreeSet;

use super::verdicts::Verdicts;
use crate::board::realm::Realm;
use crate::command::Command;
use crate::error::{Code, Result};
use crate::exec::reply;
use crate::limits::ID_BYTES;
use crate::store::context::Context;
use crate::store::guarded::Guarded;
use crate::store::jobs::scan::PAGE;
use crate::store::jobs::steps::StepCounter;
use crate::store::keys::{self, Partition, RedisKey, common_slot};
use crate::store::prefixed::{put_text, take_text};
use crate::store::state;

fn verdicts_key() -> RedisKey {
    keys::common("verdicts")
}

pub fn partition() -> Partition {
    Partition::of_common(verdicts_key())
}

fn listing_key() -> RedisKey {
    keys::common("banned")
}

/// The hash counts a job's steps as a partition's state does, so ids need a prefix there too.
fn field(player: &[u8]) -> Vec<u8> {
    state::ban_field(player)
}

fn listed_as(realm: &Realm, player: &[u8]) -> Vec<u8> {
    let mut member = Vec::new();
    put_text(&mut member, realm.prefix());
    member.extend(player);
    member
}

pub async fn read(ctx: &Context, player: &[u8]) -> Result<Verdicts> {
    Ok(read_many(ctx, &[player]).await?.remove(0))
}

/// Takes up to a page of players.
pub async fn read_many(ctx: &Context, players: &[impl AsRef<[u8]>]) -> Result<Vec<Verdicts>> {
    if players.is_empty() {
        return Ok(Vec::new());
    }
    let fields = players.iter().map(|player| field(player.as_ref()));
    let stored = ctx.one(Command::read(common_slot(), "HMGET").arg(verdicts_key()).args(fields)).await?;
    reply::list(stored)?.into_iter().map(|one| Verdicts::parse(&reply::optional(one)?.unwrap_or_default())).collect()
}

/// By itself it changes nothing, and can count as a step.
pub fn change() -> Guarded {
    Guarded::on_state(common_slot(), verdicts_key()).even_when_full().set_field(state::OPEN, Some(b"1".into()))
}

fn receipt_field(source: &Realm) -> Vec<u8> {
    [b"merged:", source.prefix()].concat()
}

/// For each realm, what the last merge that has carried its bans left to say so.
pub async fn read_receipts(ctx: &Context, sources: &[Realm]) -> Result<Vec<Option<Vec<u8>>>> {
    let read = Command::read(common_slot(), "HMGET").arg(verdicts_key()).args(sources.iter().map(receipt_field));
    reply::list(ctx.one(read).await?)?.into_iter().map(reply::optional).collect()
}

pub fn set_receipt(change: Guarded, source: &Realm, receipt: Option<Vec<u8>>) -> Guarded {
    change.set_field(&receipt_field(source), receipt)
}

/// Stores what `decide` makes of the player's verdicts, as a step even if that is the same, and returns it.
pub async fn update(
    ctx: &Context,
    steps: &StepCounter,
    player: &[u8],
    decide: impl Fn(&mut Verdicts),
) -> Result<Verdicts> {
    loop {
        let old = read(ctx, player).await?;
        let mut new = old.clone();
        decide(&mut new);
        let mut update =
            change().expect_as_read(&field(player), old.to_bytes()).set_field(&field(player), new.to_bytes());
        for realm in old.banning_realms() {
            update = update.run("ZREM", &listing_key(), &[&listed_as(realm, player)]);
        }
        for realm in new.banning_realms() {
            update = update.run("ZADD", &listing_key(), &[b"0", &listed_as(realm, player)]);
        }
        match steps.send(ctx, vec![update]).await {
            Err(error) if error.code == Code::Outdated => {}
            sent => return sent.map(|_| new),
        }
    }
}

/// Pages through the players who are banned from a realm, in the order of their ids.
pub struct BannedFrom {
    realm: Realm,
    /// The last id so far, which is empty at first. `None` after the last page.
    pub after: Option<Vec<u8>>,
}

impl BannedFrom {
    pub fn new(realm: Realm) -> BannedFrom {
        BannedFrom { realm, after: Some(Vec::new()) }
    }

    /// No more than `limit`. A page may be empty before the end.
    pub async fn next(&mut self, ctx: &Context, limit: usize) -> Result<Option<Vec<Vec<u8>>>> {
        let Some(after) = self.after.take() else { return Ok(None) };
        let limit = limit.min(PAGE);
        let list = |realm: Realm| {
            let [start, end] =
                [&after[..], &[u8::MAX; ID_BYTES + 1]].map(|id| [b"(", &listed_as(&realm, id)[..]].concat());
            Command::read(common_slot(), "ZRANGEBYLEX")
                .arg(listing_key())
                .arg(start)
                .arg(end)
                .arg("LIMIT")
                .arg(0)
                .arg(limit + 1)
        };
        let mut listed = BTreeSet::new();
        for members in ctx.all(self.realm.with_outer().map(list).collect()).await? {
            for member in reply::strings(members)? {
                let mut player = &member[..];
                listed.extend(take_text(&mut player).map(|_| player.to_vec()));
            }
        }
        let has_more = listed.len() > limit;
        let players: Vec<Vec<u8>> = listed.into_iter().take(limit).collect();
        self.after = players.last().filter(|_| has_more).cloned();
        // The ban may have been lifted further in.
        let verdicts = read_many(ctx, &players).await?;
        let banned = players.into_iter().zip(verdicts).filter(|(_, verdicts)| verdicts.bans_from(&self.realm));
        Ok(Some(banned.map(|(player, _)| player).collect()))
    }
}
