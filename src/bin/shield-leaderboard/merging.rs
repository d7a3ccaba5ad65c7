//! The command that merges realms.

use std::ffi::OsString;
use std::io;
use std::path::PathBuf;

use leaderboard::admin::csv::renamings::{self, Renamings};
use leaderboard::api::value::Value;
use leaderboard::error::quote;
use leaderboard::exec::callback::{Callback, Mapped};
use leaderboard::exec::response::Response;
use leaderboard::limits;

use crate::arguments::{Format, Merge};
use crate::client::{Client, option};
use crate::failure::Result;
use crate::files::ON_PROGRESS;
use crate::output::{Report, records, texts};

pub fn merge(client: &Client, merge: &Merge) -> Result<Report> {
    let (sources, target) =
        (Vec::from_iter(merge.from.iter().map(|realm| realm.as_encoded_bytes())), merge.into.as_encoded_bytes());
    let read = |file: &Option<PathBuf>, columns, longest_id| {
        file.as_ref().map(|file| renamings::read(file, columns, longest_id, &sources, target)).transpose()
    };
    let ids = read(&merge.ids, ["realm", "player_id", "new_id"], limits::ID_BYTES)?;
    let scopes = read(&merge.scope_ids, ["realm", "scope", "new_scope"], limits::NAME_BYTES)?;
    let run = |previews: bool| -> Result<Report> {
        let function = |file: &Option<Renamings>| if file.is_some() { Value::Function } else { Value::Nil };
        let skipped = list(&merge.skip);
        let options = [
            (Value::text("map_id"), function(&ids)),
            (Value::text("map_scope"), function(&scopes)),
            (Value::text("same_players"), Value::Boolean(merge.same_players)),
            (Value::text("skip"), Value::list(&skipped)),
            (Value::text("preview"), Value::Boolean(previews)),
            option("merge_id", merge.merge_id.as_deref()),
            ON_PROGRESS,
        ];
        let map = |function, arguments| rename(if function == Callback::MapIds { &ids } else { &scopes }, arguments);
        let boards = client.work_mapping(
            "merge_realms",
            &[Value::list(&list(&merge.from)), Value::Text(target), Value::pairs(&options)],
            map,
        )?;
        Ok(Report::records(&["board", "entries", "dropped"], records(boards)))
    };
    run(true)?.write(Format::Table, &mut io::stderr()).ok();
    let names = Vec::from_iter(sources.iter().map(quote)).join(", ");
    let is_new = !client.boards(None)?.iter().any(|name| name.starts_with(&[target, b":"].concat()));
    let remark = if is_new { ", which has no boards yet" } else { "" };
    client.confirm(format!("Merge {names} into {}{remark}? They will take no more writes.", quote(target)))?;
    run(false)
}

fn list(names: &[OsString]) -> Vec<Value<'_>> {
    names.iter().map(|name| Value::Text(name.as_encoded_bytes())).collect()
}

/// Takes what the library asks: some ids, and their realm.
fn rename(file: &Option<Renamings>, mut arguments: Vec<Response>) -> Mapped {
    let (Some(Response::Text(realm)), Some(ids)) = (arguments.pop(), arguments.pop()) else { return Mapped::default() };
    let listed = file.as_ref().and_then(|file| file.get(&realm[..]));
    let new_id = |id: Vec<u8>| listed.and_then(|listed| listed.get(&id).cloned()).unwrap_or(Some(id));
    Mapped { ids: texts(ids).into_iter().map(new_id).collect(), fields: Vec::new() }
}
