//! What teams need beside their totals, which `teams.lua` keeps: their data, and their ranks for a payout.

pub mod team_rules;
pub(crate) mod teams_script;

use self::team_rules::sum_overflows;
use self::teams_script::TeamResult;
use crate::board::field::Number;
use crate::board::name::Name;
use crate::codec::Codec;
use crate::command::Command;
use crate::error::{Code, Error, Result, quote};
use crate::exec::reply;
use crate::store::agreement::current_board::with_board;
use crate::store::agreement::from_root::Intent;
use crate::store::context::Context;
use crate::store::rankings::ranking::Ranking;
use crate::store::schema::Part;

/// Only bans and erasure change a closed period, so this many in one call mean a wave of them.
const MOST_RESTARTS: u32 = 20;

/// `None` removes it.
pub async fn set_data(ctx: &Context, name: &Name, team: &[u8], data: Option<&[u8]>) -> Result<()> {
    let changed = with_board(ctx, name, Intent::Write, async |board| {
        board.teams()?;
        let (change, partition) = (board.change(0)?, &board.partitions[0]);
        let change = match data {
            Some(data) => change.run("HSET", &partition.own(Part::TEAM_DATA), &[team, data]),
            None => change.run("HDEL", &partition.own(Part::TEAM_DATA), &[team]),
        };
        change.send_once(ctx, partition).await.map(drop)
    });
    let changed = changed.await;
    ctx.memory.cache.forget(name);
    changed
}

/// Whether the sum of the team's members still fits once one of them has gone from `old` to `new`.
pub async fn check_has_room(ctx: &Context, team: &Ranking<'_>, old: Option<Number>, new: Number) -> Result<()> {
    let scope = &team.id.scope[..];
    let read = team.read_command(0, "HGET", Part::TEAM_SUMS).arg(scope);
    let Some(sum) = reply::optional(team.board.read_one(ctx, 0, read).await?)? else { return Ok(()) };
    match (Codec::new(&team.board.definition.of_teams(false)).decode(&sum, scope)?[0], old.unwrap_or(Number::ZERO), new)
    {
        (Number::Int(sum), Number::Int(old), Number::Int(new)) if (sum - old).checked_add(new).is_none() => {
            Err(sum_overflows(scope))
        }
        _ => Ok(()),
    }
}

/// Fixes every team's rank and total for the payout of a closed period, unless that is done.
pub async fn fix_results(ctx: &Context, period: &Ranking<'_>) -> Result<()> {
    let (mut reached, mut restarts) = (0, 0);
    while let Some(recorded) = teams_script::fix_page(ctx, period).await? {
        restarts += u32::from(recorded <= reached);
        if restarts > MOST_RESTARTS {
            let name = quote(&period.board.name);
            return Err(
                Code::BoardBusy.error(format!("the teams of board {name} keep changing, so their payout waits; retry"))
            );
        }
        reached = recorded;
        ctx.next_page();
    }
    Ok(())
}

/// `None` if the team was not ranked when the payout began.
pub async fn fixed_result(ctx: &Context, team: &Ranking<'_>) -> Result<Option<TeamResult>> {
    let partition = &team.board.partitions[0];
    let read = Command::read(partition.slot, "HMGET").arg(partition.of_period(Part::TEAM_RESULTS, &team.id.period));
    let [is_whole, result] = reply::tuple(team.board.read_one(ctx, 0, read.arg("").arg(&team.id.scope[..])).await?)?;
    // Redis has lost them, and they are to be fixed again.
    reply::optional(is_whole)?.ok_or_else(Error::outdated)?;
    let parse =
        |text: Vec<u8>| TeamResult::parse(&text).ok_or_else(|| Error::damaged("a team's result cannot be read"));
    reply::optional(result)?.map(parse).transpose()
}
