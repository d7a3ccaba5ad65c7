//! Reads the command line, and refuses wrong usage without showing a password that is in the wrong place.

use std::ffi::OsString;

use clap::error::{ContextKind, ContextValue, ErrorKind};
use clap::{CommandFactory, Parser};
use leaderboard::settings::{HIDDEN, may_hold_password};

use crate::arguments::{Arguments, Command, Format};
use crate::files::FileKind;

pub fn parse(words: Vec<OsString>) -> Result<Arguments, clap::Error> {
    let refuse = |reason: &str| Arguments::command().error(ErrorKind::InvalidValue, reason);
    if has_stray_url(&words) {
        return Err(refuse("a Redis URL goes after --url, or in SHIELD_LEADERBOARD_URL"));
    }
    let arguments = Arguments::try_parse_from(words).map_err(hide_passwords)?;
    match &arguments.command {
        Command::Export { file, .. }
            if matches!(arguments.format, Format::Csv) && FileKind::of(file) == FileKind::Backup =>
        {
            return Err(refuse(
                "this would write a backup in JSON Lines; for a ranking as CSV, end the file's name in .csv",
            ));
        }
        Command::Export { file, scopes: true, .. } if FileKind::of(file) == FileKind::Backup => {
            return Err(refuse(
                "a backup always has every scope; for a spreadsheet, end the file's name in .csv or .xlsx",
            ));
        }
        Command::Import { csv, .. } if csv.columns.iter().any(|pair| !pair.contains('=')) => {
            return Err(refuse(
                "--column takes the name in the file and the name that it stands for, as in 分数=score",
            ));
        }
        Command::Ban(ban) | Command::Unban(ban) if ban.all_boards != (ban.words.len() == 1) => {
            return Err(refuse("give a board and a player, or --all-boards and a player"));
        }
        _ => {}
    }
    Ok(arguments)
}

/// Such a word would be taken for a board, a player or a file, and then shown. After `--` that is what was meant.
fn has_stray_url(words: &[OsString]) -> bool {
    const SCHEMES: [&str; 5] = ["redis:/", "rediss:/", "valkey:/", "valkeys:/", "unix:/"];
    const OPTIONS_THAT_TAKE_ONE: [&str; 2] = ["--url", "--binding"];
    let mut words = words.iter().skip(1).map(|word| word.to_string_lossy().to_lowercase());
    while let Some(word) = words.next() {
        match word.split_once('=') {
            None if word == "--" => break,
            None if OPTIONS_THAT_TAKE_ONE.contains(&word.as_str()) => {
                words.next();
            }
            Some((option, _)) if OPTIONS_THAT_TAKE_ONE.contains(&option) => {}
            _ if SCHEMES.iter().any(|scheme| word.contains(scheme)) => return true,
            _ => {}
        }
    }
    false
}

/// clap quotes the word that it refuses.
fn hide_passwords(mut error: clap::Error) -> clap::Error {
    let place = match error.kind() {
        ErrorKind::UnknownArgument => ContextKind::InvalidArg,
        ErrorKind::InvalidSubcommand => ContextKind::InvalidSubcommand,
        _ => ContextKind::InvalidValue,
    };
    if matches!(error.get(place), Some(ContextValue::String(word)) if may_hold_password(word)) {
        error.insert(place, ContextValue::String(HIDDEN.to_owned()));
        // Its tip repeats the word.
        error.remove(ContextKind::Suggested);
    }
    error
}
