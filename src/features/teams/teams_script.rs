//! The wrapper of `fix_teams.lua`, and what it records.

use crate::error::Result;
use crate::exec::reply;
use crate::script::call::ScriptCall;
use crate::script::library::FIX_TEAMS;
use crate::store::context::Context;
use crate::store::rankings::ranking::Ranking;
use crate::store::script_args::pack_of_ranking;

const TEAMS_PER_SCRIPT: u64 = 256;

/// Records a page of the period's teams. Returns how many there are so far, or `None` once all are recorded.
pub async fn fix_page(ctx: &Context, period: &Ranking<'_>) -> Result<Option<u64>> {
    let (epoch, partition) = (period.board.epoch_for_writes()?, &period.board.partitions[0]);
    let call = ScriptCall::in_period(&FIX_TEAMS, period.script_kind(), partition, &period.id.period);
    let command =
        call.ranking(|part| period.key(0, part)).declare([partition.never_stored()]).write(|name, out| match name {
            "epoch" => out.text(epoch),
            "limit" => out.integer(TEAMS_PER_SCRIPT),
            _ => pack_of_ranking(ctx, period, name, out),
        });
    Ok(reply::integer(&reply::unless_outdated(ctx.one(command).await?)?)?.try_into().ok())
}

pub struct TeamResult {
    pub rank: u64,
    pub total: i64,
}

impl TeamResult {
    /// The rank, and the total's upper and lower 32 bits.
    pub fn parse(text: &[u8]) -> Option<TeamResult> {
        let mut numbers = str::from_utf8(text).ok()?.split(' ').map(str::parse::<u32>);
        let (rank, high, low) = (numbers.next()?.ok()?, numbers.next()?.ok()?, numbers.next()?.ok()?);
        Some(TeamResult { rank: rank.into(), total: i64::from(high).checked_mul(1 << 32)? + i64::from(low) })
    }
}
