//! Carries a league's groups into another league. They stay whole, and are numbered on from those that are there.
//! `league.lua` describes the records.

use std::collections::BTreeMap;

use super::league_rules::League;
use super::stored_league;
use crate::board::definition::Definition;
use crate::board::selector::Scope;
use crate::command::Command;
use crate::error::{Error, Result, quote};
use crate::exec::reply;
use crate::store::board::Board;
use crate::store::context::Context;
use crate::store::jobs::scan::Pair;
use crate::store::rankings::index;
use crate::store::rankings::index::Status;
use crate::store::schema::Part;

const COUNT: &[u8] = b"count";

/// By shard and period.
pub type GroupCounts = BTreeMap<(usize, String), u64>;

pub async fn count_groups(ctx: &Context, board: &Board) -> Result<GroupCounts> {
    let mut counts = GroupCounts::new();
    if !board.definition.format.seats_players() {
        return Ok(counts);
    }
    let periods: Vec<String> = index::periods(ctx, board, Status::Settled).await?.into_keys().collect();
    for periods in periods.chunks(index::periods_per_round(board.partitions.len())) {
        let places =
            || (0..board.partitions.len()).flat_map(|shard| periods.iter().map(move |period| (shard, period.clone())));
        let read = |(shard, period): (usize, String)| {
            let partition = &board.partitions[shard];
            (shard, Command::read(partition.slot, "HGET").arg(stored_league::groups(partition, &period)).arg(COUNT))
        };
        for (place, count) in places().zip(board.read(ctx, places().map(read).collect()).await?) {
            counts.extend(
                reply::optional(count)?.map(|digits| reply::parse(&digits)).transpose()?.map(|count| (place, count)),
            );
        }
        ctx.next_page();
    }
    Ok(counts)
}

/// What becomes of one source's groups.
#[derive(Clone)]
pub struct Renumbering<'a> {
    pub league: &'a League,
    pub merged: &'a Definition,
    /// Of the periods that are carried.
    pub new_ids: &'a BTreeMap<String, String>,
    /// What a period's number gains.
    pub shift: i64,
    /// How many groups come before the source's, by the new ids.
    pub earlier: GroupCounts,
}

impl Renumbering<'_> {
    /// `period` is the source's id, as in all that follow.
    fn group(&self, period: &str, number: &str) -> Result<u64> {
        let (number, shards) = (reply::parse::<u64>(number.as_bytes())?, u64::from(self.merged.shards));
        let shard = (number.saturating_sub(1) % shards) as usize;
        let earlier = self.new_ids.get(period).and_then(|new_id| self.earlier.get(&(shard, new_id.clone())));
        Ok(number + earlier.unwrap_or(&0) * shards)
    }

    /// The empty scope is the period's own.
    pub fn scope(&self, period: &str, scope: &[u8]) -> Result<Scope> {
        match text(scope)?.rsplit_once(':').filter(|_| self.league.group(scope).is_some()) {
            Some((tier, number)) => Ok(format!("{tier}:{}", self.group(period, number)?).as_bytes().into()),
            None => Ok(scope.into()),
        }
    }

    fn record(&self, record: &str) -> Result<String> {
        let (number, period, tier, group, result) = match record.splitn(5, ' ').collect::<Vec<_>>()[..] {
            [""] => return Ok(String::new()),
            [number, period, tier, group] => (number, period, tier, group, None),
            [number, period, tier, group, result] => (number, period, tier, group, Some(result)),
            _ => return Err(Error::damaged(format!("{} is no record of a league", quote(record)))),
        };
        let number = reply::parse::<i64>(number.as_bytes())? + self.shift;
        let new_id =
            self.merged.calendar.as_ref().and_then(|calendar| calendar.numbered(number)).map(|period| period.id);
        // A group that stays behind can no longer give a result.
        let result = result.or((!self.new_ids.contains_key(period)).then_some("0 stay"));
        let record = format!("{number} {} {tier} {}", new_id.as_deref().unwrap_or(period), self.group(period, group)?);
        Ok(result.map_or_else(|| record.clone(), |result| format!("{record} {result}")))
    }

    /// Takes a field of one of the league's hashes, other than a player's id, which the caller renames. `None` leaves it behind.
    pub fn member(&self, part: &Part, period: &str, (field, value): Pair) -> Result<Option<Pair>> {
        if part == Part::LEAGUE_UNFIXED {
            let calendar = self.merged.calendar.as_ref();
            let period = self.new_ids.get(text(&field)?).and_then(|new_id| calendar?.named(new_id).ok());
            return Ok(period.map(|period| (period.id.into(), period.ends_at.to_string().into())));
        }
        let stored = text(&value)?;
        Ok(Some(if part == Part::LEAGUE_PLAYERS {
            (field, self.record(stored)?.into())
        } else if part == Part::SEATS {
            let (record, scope) = stored.split_once('|').unwrap_or((stored, ""));
            (field, [self.record(record)?.as_bytes(), b"|", &self.scope(period, scope.as_bytes())?].concat())
        } else if let Some(scope) = field.strip_prefix(stored_league::FIXED_PREFIX) {
            ([stored_league::FIXED_PREFIX, &self.scope(period, scope)?].concat(), value)
        } else if let Some((group, taken)) = stored.split_once(' ').filter(|_| field.starts_with(b"open:")) {
            (field, format!("{} {taken}", self.group(period, group)?).into())
        } else {
            match &field[..] {
                COUNT => (field, value),
                b"fixed_through" => (field, b"0".into()),
                b"fixer" => return Ok(None),
                number => (self.group(period, text(number)?)?.to_string().into(), self.record(stored)?.into()),
            }
        }))
    }
}

/// Whether each field of this hash is a player's id.
pub fn goes_by_player(part: &Part) -> bool {
    part == Part::SEATS || part == Part::LEAGUE_PLAYERS
}

/// The value of a field that two leagues have. Newcomers go on filling the first one's open groups.
pub fn fold(part: &Part, field: &[u8], earlier: Vec<u8>, later: &[u8]) -> Result<Vec<u8>> {
    let first_number = |value: &[u8]| reply::parse::<i64>(value.split(|&byte| byte == b' ').next().unwrap_or_default());
    Ok(if part == Part::GROUPS && field == COUNT {
        (first_number(&earlier)? + first_number(later)?).to_string().into()
    } else if part == Part::LEAGUE_PLAYERS && first_number(later)? > first_number(&earlier)? {
        later.into()
    } else {
        earlier
    })
}

fn text(bytes: &[u8]) -> Result<&str> {
    str::from_utf8(bytes).map_err(|_| Error::damaged(format!("{} is nothing that a league stores", quote(bytes))))
}
