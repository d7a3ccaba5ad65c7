//! The wrappers of `read_league.lua` and `fix_groups.lua`, and the arguments of a league's modules.

use redis::Value;

use super::league_rules::{GroupResult, League, Tier};
use crate::board::selector::Scope;
use crate::error::{Error, Result};
use crate::exec::reply;
use crate::ranking::read::window_script::Window;
use crate::script::call::ScriptCall;
use crate::script::kind::ScriptKind;
use crate::script::library::{FIX_GROUPS, READ_LEAGUE};
use crate::script::packer::Packer;
use crate::script::pieces::Source;
use crate::store::context::Context;
use crate::store::rankings::ranking::Ranking;
use crate::store::script_args::pack_of_ranking;

/// Starts a call of a script that finds its groups' keys by itself. While the slot is moving, Redis refuses it whole.
pub fn call(source: &'static Source, kind: ScriptKind, period: &Ranking, shard: usize) -> ScriptCall {
    let partition = &period.board.partitions[shard];
    let call = ScriptCall::in_period(source, kind, partition, &period.id.period);
    call.declare([partition.never_stored()])
}

pub fn pack_of_period(ctx: &Context, period: &Ranking, shard: usize, name: &str, out: &mut Packer) {
    let (board, bounds) = (period.board, period.period.as_ref());
    match name {
        "stem" => out.text(&board.partitions[shard].stem),
        "shard" => out.integer(shard),
        "period" => out.text(&period.id.period),
        "number" => out.integer(bounds.map_or(0, |period| period.number)),
        "ends_at" => out.optional(period.bounds().ends_at, Packer::integer),
        "starts_at_ms" => {
            let by_redis_clock = bounds.filter(|_| !ctx.memory.clock.is_set());
            out.optional(by_redis_clock.map(|period| period.starts_at * 1000), Packer::integer);
        }
        "rules" => out.optional(board.definition.format.league(), |out, league| {
            out.text(pack_rules(league, board.partitions.len()).bytes());
        }),
        _ => pack_of_ranking(ctx, period, name, out),
    }
}

fn pack_rules(league: &League, shards: usize) -> Packer {
    let mut out = Packer::with_capacity(128);
    out.begin_record(6);
    out.text("names");
    out.list(&league.tiers, |out, tier| out.text(&tier.name));
    out.text("promote");
    out.list(&league.tiers, |out, tier| out.integer(tier.promote));
    out.text("demote");
    out.list(&league.tiers, |out, tier| out.integer(tier.demote));
    for (name, number) in [("size", league.size), ("idle_drop", league.idle_drop), ("shards", shards as u64)] {
        out.text(name);
        out.integer(number);
    }
    out
}

pub struct PlayersLeague<'a> {
    pub tier: &'a Tier,
    /// The scope, and the group as `Window::parse` gives it.
    pub group: Option<(Scope, (Window, usize))>,
    /// The id of the last earlier period that the player played, and how it went.
    pub last: Option<(Vec<u8>, &'a Tier, GroupResult)>,
}

pub async fn read<'a>(ctx: &Context, period: &Ranking<'a>, player: &[u8]) -> Result<PlayersLeague<'a>> {
    let (board, shard) = (period.board, period.board.shard_of(player));
    let league = board.league()?;
    let command = call(&READ_LEAGUE, board.kind, period, shard).read(|name, out| match name {
        "id" => out.text(player),
        _ => pack_of_period(ctx, period, shard, name, out),
    });
    let [tier, scope, window, last] = reply::tuple(board.read_one(ctx, shard, command).await?)?;
    let tier_of = |number: &Value| {
        let tier = (reply::count(number)? as usize).checked_sub(1).and_then(|index| league.tiers.get(index));
        tier.ok_or_else(|| Error::damaged("a player is in a tier that the league does not have"))
    };
    let group = match reply::optional(scope)? {
        Some(scope) => Some((scope.into(), Window::parse(&board.codec, window)?)),
        None => None,
    };
    let last = match last {
        Value::Nil => None,
        _ => {
            let [period, tier, result] = reply::tuple(last)?;
            Some((reply::bytes(period)?, tier_of(&tier)?, GroupResult::parse(&reply::bytes(result)?)?))
        }
    };
    Ok(PlayersLeague { tier: tier_of(&tier)?, group, last })
}

/// Fixes some more groups. Returns who did so last, or `None` once all are fixed.
pub async fn fix_page(ctx: &Context, period: &Ranking<'_>, shard: usize, fixer: &str) -> Result<Option<Vec<u8>>> {
    let epoch = period.board.epoch_for_writes()?;
    let command = call(&FIX_GROUPS, period.board.kind, period, shard).write(|name, out| match name {
        "epoch" => out.text(epoch),
        "fixer" => out.text(fixer),
        _ => pack_of_period(ctx, period, shard, name, out),
    });
    let [is_done, last_fixer] = reply::tuple(reply::unless_outdated(ctx.one(command).await?)?)?;
    if reply::count(&is_done)? == 1 { Ok(None) } else { reply::bytes(last_fixer).map(Some) }
}
