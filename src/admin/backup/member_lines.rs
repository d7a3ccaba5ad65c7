//! The line of a backup file for one member of a carried key, and back. What people may want to read has a line of its
//! own, and the rest stands as it is stored.

use serde_json::{Map, Value};

use super::change_line::ChangeLine;
use super::format::{BackupLine, Counter, RankingName};
use super::places::Places;
use super::raw_members::can_hold;
use super::text::Text;
use crate::admin::copy::changes::CopiedLine;
use crate::admin::copy::item::PartAddress;
use crate::board::calendar::LATEST_TIME_S;
use crate::board::field::Number;
use crate::board::selector::{RankingId, Scope};
use crate::codec::Codec;
use crate::error::{Error, Result, quote};
use crate::exec::reply;
use crate::features::events::stored_attempts::UsedAttempts;
use crate::features::idleness::stored_times::IdleTime;
use crate::features::payouts::stored_progress::{NOTE_FIELD, without_holder};
use crate::features::profiles::profile_script;
use crate::limits;
use crate::script::kind::ScriptKind;
use crate::store::board::Board;
use crate::store::jobs::job::DONE;
use crate::store::jobs::scan::Pair;
use crate::store::schema::{Home, Part};

pub fn to_line(
    board: &Board,
    PartAddress { part, shard, ranking }: &PartAddress,
    (member, mut value): Pair,
) -> Result<BackupLine> {
    let counter_since = |name, count: i64, since, player| {
        let value = if count.unsigned_abs() > limits::EXACT as u64 { count.to_string().into() } else { count.into() };
        BackupLine::Counter {
            name,
            ranking: RankingName::new(ranking.clone()),
            player_id: Text::new(player),
            value,
            since,
        }
    };
    let counter = |name, count, player| counter_since(name, count, None, player);
    let of_scope = |scope: Vec<u8>| RankingName::new(RankingId { period: ranking.period.clone(), scope: scope.into() });
    Ok(match part.name {
        "attempts" => {
            let UsedAttempts { count, since } = UsedAttempts::parse(&value)?;
            counter_since(Counter::Attempts, count as i64, since, member)
        }
        "versions" => counter(Counter::Version, reply::version(&value)?, member),
        "written" => match IdleTime::parse(&value)? {
            IdleTime::Since(time_ms) => counter(Counter::WrittenMs, time_ms, member),
            IdleTime::Paused(idle_ms) => counter(Counter::IdleMs, idle_ms, member),
        },
        "profiles" => {
            let values = serde_json::from_slice(&value).map_err(|_| Error::damaged("a profile is not JSON"))?;
            BackupLine::Profile { player_id: Text::new(member), values }
        }
        "journal" => {
            let change = CopiedLine::parse(&board.codec, &member)?;
            let ranking = RankingName::new(change.line.ranking.clone());
            BackupLine::Journal { ranking, change: ChangeLine::new(&board.definition, change)?.into() }
        }
        "left_out" => BackupLine::LeftOut { ranking: of_scope(member), entries: reply::parse(&value)? },
        "settlement" if value == DONE => BackupLine::Settled(of_scope(member)),
        name => {
            if *part == Part::SETTLEMENT && member != NOTE_FIELD {
                value = without_holder(&value)?;
            }
            let period = matches!(part.home, Home::Period | Home::Ranking).then(|| ranking.period.clone());
            let scope = (part.home == Home::Ranking).then(|| Text::new(ranking.scope.to_vec()));
            BackupLine::Field {
                hash: name.into(),
                shard: *shard,
                period,
                scope,
                name: Text::new(member),
                value: Text::new(value),
            }
        }
    })
}

/// `tie_stamp` goes to a journal's entry that has no time of its own.
pub fn from_line(places: &Places, codec: &Codec, tie_stamp: u64, line: BackupLine) -> Result<(PartAddress, Pair)> {
    let definition = places.definition;
    let player = |id: Text| id.into_bytes("player_id", limits::ID_BYTES);
    let by_scope = |part, place: RankingName, value: Vec<u8>| {
        let RankingId { period, scope } = places.ranking(place)?;
        Ok::<_, Error>((part, RankingId { period, scope: Scope::new() }, (scope.into_vec(), value)))
    };
    let mut in_shard = 0;
    let (part, ranking, pair) = match line {
        BackupLine::Settled(place) => by_scope(Part::SETTLEMENT, place, DONE.into())?,
        BackupLine::LeftOut { ranking, entries } => by_scope(Part::LEFT_OUT, ranking, entries.to_string().into())?,
        BackupLine::Counter { name, ranking, player_id, value, since } => {
            if since.is_some_and(|time| !definition.renews_attempts() || !(0..=LATEST_TIME_S).contains(&time)) {
                return Err(Error::invalid("since is a Unix time, and only for attempts that come back"));
            }
            let (ranking, (part, stored)) = (places.ranking(ranking)?, stored_count(name, &value, since)?);
            if ranking.is_snapshot() {
                return Err(Error::invalid("a snapshot keeps no counters"));
            }
            (part, ranking, (player(player_id)?, stored))
        }
        BackupLine::Profile { player_id, values } => {
            (Part::PROFILES, RankingId::default(), (player(player_id)?, stored_profile(values)?))
        }
        BackupLine::Journal { ranking, change } => {
            let change = change.into_change(definition, places.ranking(ranking)?)?;
            (Part::JOURNAL, RankingId::default(), (change.into_member(codec, tie_stamp), b"0".into()))
        }
        BackupLine::Field { hash, shard, period, scope, name, value } => {
            let is_meant = |part: &&Part| {
                let needs = (matches!(part.home, Home::Period | Home::Ranking), part.home == Home::Ranking);
                shard < definition.shards.into() && needs == (period.is_some(), scope.is_some())
            };
            let part = Part::named(&hash).filter(is_meant);
            let part = part.ok_or_else(|| Error::invalid("this board has no such hash, in this shard and period"))?;
            let (name, value) = (name.decode("name")?, value.decode("value")?);
            if !can_hold(part, definition, codec, &name, &value) {
                return Err(Error::invalid(format!("field {} of this hash cannot hold {}", quote(name), quote(value))));
            }
            let period = period.map(|id| places.period(&id)).transpose()?.unwrap_or_default();
            let scope = scope.map(|scope| scope.into_bytes("scope", limits::NAME_BYTES)).transpose()?;
            in_shard = shard;
            (part, RankingId { period, scope: scope.unwrap_or_default().into() }, (name, value))
        }
        _ => {
            return Err(Error::invalid(
                "out of order: one board comes first, then bans, then rankings with their entries",
            ));
        }
    };
    if !(part.exists)(ScriptKind::of_board(definition, codec)) {
        return Err(Error::invalid(format!("the board's definition has no {}", part.owner.unwrap_or(part.name))));
    }
    Ok((PartAddress { part, shard: in_shard, ranking }, pair))
}

fn stored_count(counter: Counter, value: &Value, since: Option<i64>) -> Result<(&'static Part, Vec<u8>)> {
    let is_time = |time_ms| (0..=LATEST_TIME_S * 1000).contains(&time_ms);
    match (counter, Number::from_json(value)) {
        (Counter::Version, Some(Number::Int(version))) => Ok((Part::VERSIONS, version.to_be_bytes().into())),
        (Counter::Attempts, Some(Number::Int(used @ 0..=limits::EXACT))) => {
            Ok((Part::ATTEMPTS, UsedAttempts { count: used as u64, since }.to_bytes()))
        }
        (Counter::WrittenMs, Some(Number::Int(time_ms))) if is_time(time_ms) => {
            Ok((Part::WRITTEN, time_ms.to_string().into()))
        }
        (Counter::IdleMs, Some(Number::Int(idle_ms))) if is_time(idle_ms) => {
            Ok((Part::WRITTEN, IdleTime::Paused(idle_ms).score().to_string().into()))
        }
        _ => Err(Error::invalid(
            "a counter's value must be a whole number in its range, and only a version may be negative",
        )),
    }
}

fn stored_profile(values: Map<String, Value>) -> Result<Vec<u8>> {
    let stored = profile_script::stored_text(&values);
    if Value::Object(values).to_string().len() > limits::DATA_BYTES {
        return Err(Error::invalid(format!("the profile is larger than the limit of {} bytes", limits::DATA_BYTES)));
    }
    Ok(stored)
}
