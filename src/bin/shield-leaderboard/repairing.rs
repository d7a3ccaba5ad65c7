//! The commands that change a board.

use std::ffi::{OsStr, OsString};

use jiff::Timestamp;
use leaderboard::admin::csv::numbers::{Decimal, NumberColumn};
use leaderboard::api::value::Value;
use leaderboard::board::definition::Definition;
use leaderboard::board::field::{Field, Number};
use leaderboard::board::values::{may_be_left_out, missing};
use leaderboard::error::{Error, quote};
use leaderboard::features::teams::team_rules;
use serde_json::{Value as Json, json};

use crate::arguments::{Ban, Place};
use crate::client::{Client, id, option};
use crate::failure::{Failure, Result};
use crate::json::{plain, text};
use crate::looking::elsewhere;
use crate::output::{Report, fields_text, printable, records};

/// With no values, it removes the entry.
pub fn correct(
    client: &Client,
    board: &OsStr,
    place: &Place,
    player: &OsStr,
    values: Option<&[String]>,
) -> Result<Report> {
    let period = client.period_id(board, place.period.as_deref())?;
    let described = plain(client.call("describe_board", &[client.board(board)?])?);
    let definition =
        if described.is_null() { Definition::default() } else { Definition::parse(&described["definition"])? };
    if definition.format.teams().is_some() {
        team_rules::check_scope(place.scope.as_deref().unwrap_or_default().as_encoded_bytes())?;
    }
    let scope = place.scope.as_ref().map_or(Json::Null, |scope| text(scope.as_encoded_bytes()));
    let is_meant = |entry: &Json| {
        entry["period"] == period && (entry["scope"] == scope || scope.is_null() && definition.format.seats_players())
    };
    let found = client.find_player(player, &[board.into()])?.into_iter().find(is_meant).unwrap_or_default();
    let shown = quote(player.as_encoded_bytes());
    if found.is_null() {
        let message = format!("player {shown} has no entry there{}", elsewhere(client, board, player));
        values.ok_or_else(|| Failure::NotFound(message.clone()))?;
        if definition.format.seats_players() {
            check_seat(client, board, &period, &scope, player)?;
        }
        eprintln!("{}", printable(message.as_bytes()));
    }
    let mut base = found["fields"].clone();
    if found.is_null() && definition.carries() {
        let (selector, options) = (
            client.place(board, Some(&period), place.scope.as_deref())?,
            [(Value::text("unranked"), Value::Boolean(true))],
        );
        base =
            plain(client.call("get_entry", &[Value::pairs(&selector), id(player)?, Value::pairs(&options)])?)["fields"]
                .take();
    }
    let after = values.map(|values| new_fields(&definition, &base, values)).transpose()?;
    let scope = if found.is_null() { scope } else { found["scope"].clone() };
    let after_json: Option<Json> =
        after.as_ref().map(|pairs| pairs.iter().map(|&(name, value)| (name, value.to_json())).collect());
    let change = json!({ "period": period, "scope": scope, "before": found["fields"], "after": after_json });
    show_change(&change);
    let reach =
        if definition.span().is_some() && values.is_none() { ", in that period and all later ones" } else { "" };
    client
        .confirm(format!("Change the entry of player {shown} on board {}{reach}?", quote(board.as_encoded_bytes())))?;

    let as_value = |&(name, number): &(_, Number)| match number {
        Number::Int(whole) => (Value::text(name), Value::Integer(whole)),
        Number::Float(float) => (Value::text(name), Value::Float(float)),
    };
    // The others may have been written while the question waited.
    let is_given = |(name, _): &&(&str, Number)| {
        values.into_iter().flatten().any(|pair| pair.rsplit_once('=').is_some_and(|(given, _)| given == *name))
    };
    let fields: Option<Vec<_>> = after.map(|pairs| pairs.iter().filter(is_given).map(as_value).collect());
    let selector = client.place(board, Some(&period), place.scope.as_deref())?;
    let fields = fields.as_deref().map_or(Value::Boolean(false), Value::pairs);
    Ok(Report::fact("changed", plain(client.call("correct_entry", &[Value::pairs(&selector), id(player)?, fields])?)))
}

/// A league takes a correction only in the player's own group. Saying so first spares a question that leads nowhere.
fn check_seat(client: &Client, board: &OsStr, period: &str, scope: &Json, player: &OsStr) -> Result<()> {
    let selector = client.place(board, Some(period), None)?;
    let own = &plain(client.call("get_league", &[Value::pairs(&selector), id(player)?])?)["scope"];
    if own.is_null() || !scope.is_null() && scope != own {
        let hint = elsewhere(client, board, player);
        return Err(
            Error::invalid(format!("player {} has no seat there{hint}", quote(player.as_encoded_bytes()))).into()
        );
    }
    Ok(())
}

/// `before` with the values that were given as `FIELD=VALUE`.
fn new_fields<'d>(definition: &'d Definition, before: &Json, given: &[String]) -> Result<Vec<(&'d str, Number)>> {
    definition.check_has_scores("take a corrected score")?;
    let mut values: Vec<_> = definition.fields.iter().map(|field| Number::from_json(&before[&field.name])).collect();
    let first = &definition.fields[0].name;
    for pair in given {
        let example = || Error::invalid(format!("{} is not a field and its value, such as {first}=500", quote(pair)));
        let (name, value) = pair.rsplit_once('=').ok_or_else(example)?;
        let index = definition.field_index(name.as_bytes())?;
        let field = &definition.fields[index];
        // Whoever types a comma may mean either.
        let number = NumberColumn::new(Some(Decimal::Point)).read(field, value, 1)?.filter(|_| !value.contains(','));
        values[index] = Some(field.accept(number.ok_or_else(example)?)?);
    }
    let or_start = |(field, value): (&'d Field, Option<Number>)| {
        let start = may_be_left_out(definition, field, None).then_some(field.sum.start());
        Ok((field.name.as_str(), value.or(start).ok_or_else(|| missing(field))?))
    };
    definition.fields.iter().zip(values).map(or_start).collect()
}

fn show_change(change: &Json) {
    let scope = if change["scope"].is_null() { String::new() } else { format!(", scope {}", change["scope"]) };
    let [before, after] = ["before", "after"].map(|key| match &change[key] {
        Json::Null => "no entry".into(),
        fields => Some(fields_text(fields)).filter(|text| !text.is_empty()).unwrap_or("on the ladder".into()),
    });
    let line = format!("period {}{scope}: {before} -> {after}", change["period"].as_str().unwrap_or_default());
    eprintln!("{}", printable(line.as_bytes()));
}

pub fn revert(client: &Client, board: &OsStr, player: &OsStr, since: Timestamp) -> Result<Report> {
    let (name, id, time) = (client.board(board)?, id(player)?, Value::Float(since.as_millisecond() as f64 / 1000.0));
    let preview = [(Value::text("preview"), Value::Boolean(true))];
    let changes = records(client.work("revert_player", &[name, id, time, Value::pairs(&preview)])?);
    // The preview leaves out the snapshots.
    if changes.is_empty() && plain(client.call("describe_board", &[name])?)["definition"]["snapshots"].is_null() {
        return Ok(Report::fact("reverted", 0.into()));
    }
    changes.iter().for_each(show_change);
    client.confirm(format!(
        "Put the entries of player {} back as they were at {since:.0}?",
        quote(player.as_encoded_bytes())
    ))?;
    Ok(Report::fact("reverted", plain(client.work("revert_player", &[name, id, time])?)))
}

pub fn ban(client: &Client, ban: &Ban) -> Result<Report> {
    change_ban(client, ban, "ban_player", "banned", client.boards(ban.board())?)
}

pub fn unban(client: &Client, ban: &Ban) -> Result<Report> {
    let (id, mut boards) = (id(ban.player())?, Vec::new());
    for name in client.boards(ban.board())? {
        boards.extend(client.is_banned(Value::Text(&name), id)?.then_some(name));
    }
    if boards.is_empty() && !(ban.all_boards && client.is_banned(Value::pairs(&all_boards()), id)?) {
        return Err(Failure::NotFound(format!("player {} is not banned", quote(ban.player().as_encoded_bytes()))));
    }
    change_ban(client, ban, "unban_player", "unbanned", boards)
}

/// `boards` are those that it changes.
fn change_ban(client: &Client, ban: &Ban, method: &str, outcome: &str, boards: Vec<Vec<u8>>) -> Result<Report> {
    let all = all_boards();
    let name = ban.board().map_or(Value::pairs(&all), |board| Value::Text(board.as_encoded_bytes()));
    client.work(method, &[name, id(ban.player())?])?;
    let boards = ban.all_boards.then(|| ("boards".into(), boards.iter().map(|name| text(name)).collect()));
    Ok(Report::facts([(outcome.into(), text(ban.player().as_encoded_bytes()))].into_iter().chain(boards).collect()))
}

fn all_boards() -> [(Value<'static>, Value<'static>); 1] {
    [(Value::text("all"), Value::Boolean(true))]
}

pub fn erase(client: &Client, player: &OsStr, boards: &[OsString]) -> Result<Report> {
    let (id, names) = (id(player)?, client.board_list(boards)?);
    let (from, chosen) = if boards.is_empty() {
        ("every board".into(), Value::Nil)
    } else {
        (boards.iter().map(|board| quote(board.as_encoded_bytes())).collect::<Vec<_>>().join(", "), Value::list(&names))
    };
    client.confirm(format!("Erase player {} from {from}, for good?", quote(player.as_encoded_bytes())))?;
    let erased = client.work("erase_player", &[id, Value::pairs(&[(Value::text("boards"), chosen)])])?;
    Ok(Report::fact("erased", plain(erased)))
}

pub fn close(client: &Client, board: &OsStr, period: &str) -> Result<Report> {
    let id = client.period_id(board, Some(period))?;
    client.confirm(format!(
        "Close period {id:?} of board {}, in every scope and for good?",
        quote(board.as_encoded_bytes())
    ))?;
    client.work("close_board", &[Value::pairs(&client.place(board, Some(&id), None)?)])?;
    Ok(Report::fact("closed", id.into()))
}

pub fn delete(client: &Client, board: &OsStr, unpaid: Option<&OsStr>) -> Result<Report> {
    let name = client.board(board)?;
    client.confirm(format!("Delete board {}, with all its periods and scopes?", quote(board.as_encoded_bytes())))?;
    client.work("delete_board", &[name, Value::pairs(&[option("unpaid", unpaid)])])?;
    Ok(Report::fact("deleted", text(board.as_encoded_bytes())))
}
