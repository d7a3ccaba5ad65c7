//! The commands that change nothing.

use std::ffi::{OsStr, OsString};

use leaderboard::api::request::{Action, Request};
use leaderboard::api::value::Value;
use leaderboard::board::name::Name;
use leaderboard::client::blocking;
use leaderboard::error::quote;
use leaderboard::exec::response::Response;
use leaderboard::features::payouts::unsettled;
use leaderboard::limits;
use serde_json::{Value as Json, json};

use crate::arguments::Ranking;
use crate::client::{Client, id};
use crate::failure::{Failure, Result};
use crate::json::{plain, text};
use crate::output::{Report, records};

/// How many other rankings a message names.
const MOST_HINTS: usize = 5;

pub fn show(client: &Client, ranking: &Ranking) -> Result<Report> {
    let (selector, name) = (client.selector(ranking)?, ranking.board.as_encoded_bytes());
    let (selector, described) = (Value::pairs(&selector), plain(client.call("describe_board", &[Value::Text(name)])?));
    let mut facts = vec![("name".into(), text(name)), ("layout".into(), described["layout"].clone())];
    facts.extend(described["definition"].as_object().cloned().unwrap_or_default());
    facts.push(("selected_period".into(), plain(client.call("get_period", &[selector])?)["id"].take()));
    let has_ranking =
        described["definition"]["league"].is_null() || ranking.place.scope.is_some() || ranking.group_of.is_some();
    if has_ranking {
        facts.push(("entries".into(), plain(client.call("count", &[selector])?)));
    }
    facts.extend([
        ("scopes".into(), plain(client.work("list_scopes", &[selector])?)),
        ("periods".into(), plain(client.work("list_periods", &[selector])?)),
        ("period_states".into(), period_states(client, client.full_name(name)?)?),
    ]);
    Ok(Report::facts(facts))
}

fn period_states(client: &Client, name: Name) -> Result<Json> {
    let action =
        Action::other(async move |ctx| Ok(Response::Json(unsettled::states(ctx, &name).await?.into_iter().collect())));
    let request = Request { action, board: None, writes: false, calls_back: false, timing: None };
    Ok(plain(blocking::call(&client.runtime.resources, &request)?))
}

pub fn top(client: &Client, ranking: &Ranking, n: u16) -> Result<Report> {
    Ok(listing(client.call("top_n", &[Value::pairs(&client.selector(ranking)?), Value::Integer(n.into())])?))
}

pub fn around(client: &Client, ranking: &Ranking, player: &OsStr, n: u16) -> Result<Report> {
    let (id, selector) = (id(player)?, client.selector(ranking)?);
    let found = client.call("around", &[Value::pairs(&selector), id, Value::Integer(n.into())])?;
    if !matches!(&found, Response::Entries(entries) if entries.as_slice().is_empty()) {
        return Ok(listing(found));
    }
    let shown = quote(player.as_encoded_bytes());
    Err(Failure::NotFound(if ranking.teams {
        format!("team {shown} is not ranked there")
    } else if client.is_banned(Value::Text(ranking.board.as_encoded_bytes()), id)? {
        format!("player {shown} is banned")
    } else {
        format!("player {shown} is not ranked there{}", elsewhere(client, &ranking.board, player))
    }))
}

/// Where else on the board the player has entries, as the end of a message. It is only a hint, so it does not fail.
pub fn elsewhere(client: &Client, board: &OsStr, player: &OsStr) -> String {
    let entries = client.find_player(player, &[board.into()]).unwrap_or_default();
    let describe = |entry: &Json| {
        let scope = if entry["scope"].is_null() { String::new() } else { format!(" --scope {}", entry["scope"]) };
        let rank = if entry["rank"] == 0 {
            "hidden, unqualified or past the cap".into()
        } else {
            format!("rank {}", entry["rank"])
        };
        format!("--period {}{scope} ({rank})", entry["period"].as_str().unwrap_or_default())
    };
    let places: Vec<String> = entries.iter().rev().take(MOST_HINTS).map(describe).collect();
    match entries.len() {
        0 => String::new(),
        count if count <= MOST_HINTS => format!(", but has an entry in: {}", places.join("; ")),
        count => format!(", but has an entry in: {}; and {} more", places.join("; "), count - MOST_HINTS),
    }
}

pub fn player(client: &Client, player: &OsStr, boards: &[OsString]) -> Result<Report> {
    let entries = client.find_player(player, boards)?;
    if entries.is_empty() {
        return Err(Failure::NotFound(format!("player {} has no entry", quote(player.as_encoded_bytes()))));
    }
    Ok(Report::records(&["board", "period", "scope", "rank", "fields", "hidden", "data"], entries))
}

pub fn history(client: &Client, board: &OsStr, player: &OsStr, n: u16) -> Result<Report> {
    let options = [(Value::text("limit"), Value::Integer(n.into()))];
    let lines = client.call("history", &[client.board(board)?, id(player)?, Value::pairs(&options)])?;
    Ok(Report::records(&["at", "period", "scope", "cause", "before", "after", "request_id"], records(lines)))
}

pub fn bans(client: &Client, board: Option<&OsStr>) -> Result<Report> {
    let mut found = Vec::new();
    for name in client.boards(board)? {
        let (mut page, mut players) = (Json::Null, Vec::new());
        while page.is_null() || page["next"].is_string() {
            let options = [
                (Value::text("limit"), Value::Integer(limits::ROWS as i64)),
                (Value::text("cursor"), page["next"].as_str().map_or(Value::Nil, Value::text)),
            ];
            page = plain(client.work("list_bans", &[Value::Text(&name), Value::pairs(&options)])?);
            players.extend(page["player_ids"].as_array().cloned().unwrap_or_default());
        }
        players.sort_by_cached_key(Json::to_string);
        players.dedup();
        found.extend(players.into_iter().map(|player| json!({ "board": text(&name), "player_id": player })));
    }
    Ok(Report::records(&["board", "player_id"], found))
}

pub fn unsettled(client: &Client, board: Option<&OsStr>) -> Result<Report> {
    let mut found = Vec::new();
    for name in client.boards(board)? {
        for mut unpaid in records(client.work("list_unsettled", &[Value::Text(&name)])?) {
            unpaid["board"] = text(&name);
            found.push(unpaid);
        }
    }
    Ok(Report::records(&["board", "id", "snapshot", "scopes_left", "expires_at"], found))
}

pub fn snapshots(client: &Client, board: &OsStr) -> Result<Report> {
    let (name, mut all) = (client.board(board)?, Vec::new());
    for is_pending in [false, true] {
        let options = [(Value::text("pending"), Value::Boolean(is_pending))];
        for mut snapshot in records(client.call("list_snapshots", &[name, Value::pairs(&options)])?) {
            snapshot["pending"] = is_pending.into();
            all.push(snapshot);
        }
    }
    Ok(Report::records(&["id", "taken_at", "pending"], all))
}

fn listing(response: Response) -> Report {
    let Response::Entries(entries) = response else { unreachable!("a listing is answered with entries") };
    Report::entries(&entries)
}
