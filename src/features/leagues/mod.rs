//! Leagues: a player's own view, and setting a tier. The seating itself is part of the write script.

pub mod fixing;
pub mod league_methods;
pub mod league_rules;
pub mod league_script;
pub mod merging;
pub mod stored_league;
pub mod stored_seats;

use self::league_rules::GroupResult;
use crate::board::name::Name;
use crate::board::selector::{Selector, Subject};
use crate::error::{Error, Result};
use crate::exec::response::{Entry, Response};
use crate::ranking::read::numberer;
use crate::ranking::read::window::fill_rest;
use crate::store::agreement::current_board::with_board;
use crate::store::agreement::from_root::Intent;
use crate::store::context::Context;
use crate::store::rankings::ranking::Ranking;
use crate::store::rankings::replica_reads;

pub async fn get(ctx: &Context, selector: &Selector, player: &[u8]) -> Result<Response> {
    if !selector.scope.is_empty() || selector.subject != Subject::Scope {
        return Err(Error::invalid("get_league finds the player's group by itself; give the board no scope or player"));
    }
    replica_reads::with_ranking(ctx, selector, true, async |ctx, period| {
        // Its script finds the group's keys by itself, so nothing could tell that a replica lacks them.
        if ctx.is_on_replicas_of_a_cluster() {
            return Err(Error::outdated());
        }
        let found = league_script::read(ctx, period, player).await?;
        let (mut record, mut entries) = (Vec::new(), Vec::new());
        match found.group.filter(|_| !period.is_expired()) {
            Some((scope, (mut window, with_data))) => {
                let group = period.of_scope(scope);
                fill_rest(ctx, &group, &mut window, with_data).await?;
                let results = window.results.clone();
                entries = numberer::entries(group.board, window)?;
                for (entry, GroupResult(_, zone)) in entries.iter_mut().zip(results) {
                    entry.extra.push(("zone", Response::Word(zone.word())));
                }
                record.extend(stored_seats::describe(&group));
            }
            None => record.push(("tier", Response::text(found.tier.name.as_str()))),
        }
        record.push(("entries", numberer::listing(period.board, entries)));
        if let Some((id, tier, GroupResult(rank, zone))) = found.last {
            let last = vec![
                ("period", Response::Text(id)),
                ("tier", Response::text(tier.name.as_str())),
                ("rank", Response::count(rank)),
                ("zone", Response::Word(zone.word())),
            ];
            record.push(("last", Response::Record(last)));
        }
        Ok(Response::Record(record))
    })
    .await
}

pub async fn set_tier(ctx: &Context, name: &Name, player: &[u8], tier: &[u8]) -> Result<()> {
    with_board(ctx, name, Intent::Write, async |board| {
        let (number, shard) = ((board.league()?.tier_index(tier)? + 1).to_string(), board.shard_of(player));
        let partition = &board.partitions[shard];
        let change = board.change(shard)?.run("HSET", &stored_league::tiers(partition), &[player, number.as_bytes()]);
        change.send_once(ctx, partition).await.map(drop)
    })
    .await
}

/// Gives an entry of a fixed group what a payout says of it.
pub fn add_result(group: &Ranking, entry: &mut Entry, result: Option<GroupResult>) -> Result<()> {
    // Redis has lost it, and the group is to be fixed again.
    let GroupResult(rank, zone) = result.ok_or_else(Error::outdated)?;
    let league = group.board.league()?;
    let found =
        league.group(&group.id.scope).ok_or_else(|| Error::damaged("a league has a scope that is no group's"))?;
    entry.rank = rank;
    entry.extra.push(("zone", Response::Word(zone.word())));
    entry.extra.push(("next_tier", Response::text(league.tier_after(&found, zone).name.as_str())));
    Ok(())
}
