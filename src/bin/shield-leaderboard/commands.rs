//! Sends each command to the function that does it.

use std::ffi::OsStr;

use super::calls;
use crate::arguments::{Arguments, Command};
use crate::client::Client;
use crate::failure::Result;
use crate::output::Report;
use crate::{doctor, files, looking, merging, repairing};

/// `None` if the command has printed for itself.
pub fn run(arguments: &Arguments) -> Result<Option<Report>> {
    let client = &Client::open(arguments)?;
    match &arguments.command {
        Command::Boards => Ok(Report::names("board", client.boards(None)?)),
        Command::Show(ranking) => looking::show(client, ranking),
        Command::Top { ranking, n } => looking::top(client, ranking, *n),
        Command::Rank { ranking, player } => looking::around(client, ranking, player, 1),
        Command::Around { ranking, player, n } => looking::around(client, ranking, player, *n),
        Command::Player { player, boards } => looking::player(client, player, boards),
        Command::History { board, player, n } => looking::history(client, board, player, *n),
        Command::Bans { board } => looking::bans(client, board.as_deref()),
        Command::Unsettled { board } => looking::unsettled(client, board.as_deref()),
        Command::Snapshots { board } => looking::snapshots(client, board),
        Command::Set { board, player, values, place } => repairing::correct(client, board, place, player, Some(values)),
        Command::Remove { board, player, place } => repairing::correct(client, board, place, player, None),
        Command::Revert { board, player, since } => repairing::revert(client, board, player, *since),
        Command::Ban(ban) => repairing::ban(client, ban),
        Command::Unban(ban) => repairing::unban(client, ban),
        Command::Erase { player, boards } => repairing::erase(client, player, boards),
        Command::Close { board, period } => repairing::close(client, board, period),
        Command::Delete { board, unpaid } => repairing::delete(client, board, unpaid.as_deref().map(OsStr::new)),
        Command::Export { ranking, file, scopes } => files::export(client, ranking, file, *scopes),
        Command::Import { file, name, csv } => match &csv.board {
            Some(board) => files::import_csv(client, file, board, csv),
            None => files::import_backup(client, file, name.as_deref()),
        },
        Command::Merge(merge) => merging::merge(client, merge),
        Command::Doctor => doctor::examine(client),
        Command::Call => return calls::serve(client).map(|()| None),
    }
    .map(Some)
}
