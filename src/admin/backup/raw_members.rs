//! Checks the members that a backup holds as they are stored, so that no file gives the scripts what they cannot read.

use crate::board::calendar::LATEST_TIME_S;
use crate::board::definition::Definition;
use crate::board::name::check_length;
use crate::codec::Codec;
use crate::features::payouts::stored_progress::{NOTE_FIELD, split_record};
use crate::features::teams::teams_script::TeamResult;
use crate::limits;
use crate::store::rankings::ledger;
use crate::store::rankings::request_ids::convert_request;
use crate::store::schema::Part;

pub fn can_hold(part: &Part, definition: &Definition, codec: &Codec, member: &[u8], value: &[u8]) -> bool {
    let text = str::from_utf8(value).unwrap_or("?");
    let is_score = || text.parse().is_ok_and(|score: f64| (0.0..=limits::EXACT as f64).contains(&score));
    match part.name {
        "requests" => convert_request(definition, member).is_some() && is_score(),
        "loads" => ledger::is_mark(member) && text == "0",
        "clearings" => member.len() <= limits::NAME_BYTES && is_score(),
        "journaled" => check_length("", member, limits::ID_BYTES).is_ok() && is_score(),
        "settlement" => {
            member == NOTE_FIELD
                || split_record(value).is_ok_and(|(_, progress)| {
                    let mut positions = progress.paid.iter().chain(&progress.ranked).map(|cursor| &cursor.position);
                    positions.all(|position| codec.decode(&position.key, &position.player).is_ok())
                })
        }
        "team_data" => value.len() <= limits::DATA_BYTES && serde_json::from_slice::<serde_json::Value>(value).is_ok(),
        "moved_to" => [member, value].iter().all(|id| check_length("", id, limits::ID_BYTES).is_ok()),
        "team_results" => TeamResult::parse(value).is_some(),
        _ => league_can_hold(part, definition, member, text),
    }
}

fn league_can_hold(part: &Part, definition: &Definition, field: &[u8], text: &str) -> bool {
    let (Some(league), Some(calendar)) = (definition.format.league(), &definition.calendar) else { return false };
    let is_number = |text: &str| text.parse::<u32>().is_ok();
    let is_tier = |text: &str| text.parse().is_ok_and(|tier| (1..=league.tiers.len()).contains(&tier));
    let is_record = |text: &str| match text.split(' ').collect::<Vec<_>>()[..] {
        [number, period, tier, group, ref result @ ..] => {
            let has_result = matches!(*result, [rank, "promote" | "stay" | "demote"] if is_number(rank));
            calendar.named(period).is_ok_and(|period| number.parse() == Ok(period.number))
                && is_tier(tier)
                && is_number(group)
                && (result.is_empty() || has_result)
        }
        _ => false,
    };
    match part.name {
        "seats" => text.split_once('|').is_some_and(|(last, scope)| {
            (last.is_empty() || is_record(last)) && league.group(scope.as_bytes()).is_some()
        }),
        "groups" if field.first().is_some_and(u8::is_ascii_digit) => is_record(text),
        "groups" => field == b"fixer" || text.split(' ').all(is_number),
        "league_players" => is_record(text),
        "league_tiers" => is_tier(text),
        "league_unfixed" => {
            str::from_utf8(field).is_ok_and(|id| calendar.named(id).is_ok())
                && text.parse().is_ok_and(|end| (0..=LATEST_TIME_S).contains(&end))
        }
        _ => false,
    }
}
