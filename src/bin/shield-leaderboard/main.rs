//! The command line for whoever runs the game.

mod arguments;
mod calls;
mod client;
mod commands;
mod doctor;
mod failure;
mod files;
mod json;
mod looking;
mod merging;
mod output;
mod repairing;
mod sheet;
mod usage;
mod workbook;

use std::io::{self, Write};
use std::process::ExitCode;

use leaderboard::error::Code;

use crate::failure::Failure;

fn main() -> ExitCode {
    let arguments = usage::parse(std::env::args_os().collect()).unwrap_or_else(|error| error.exit());
    let (code, message) = match commands::run(&arguments) {
        Ok(None) => return ExitCode::SUCCESS,
        Ok(Some(report)) => {
            let (mut text, exit_code) = (Vec::new(), ExitCode::from(u8::from(report.has_problems)));
            match report.write(arguments.format, &mut text).and_then(|()| io::stdout().write_all(&text)) {
                Err(cause) if cause.kind() != io::ErrorKind::BrokenPipe => {
                    (1, format!("cannot write the output: {cause}"))
                }
                _ => return exit_code,
            }
        }
        Err(Failure::NotFound(what)) => (3, what),
        Err(Failure::NotConfirmed) => {
            (5, "not confirmed, so nothing was changed; pass --yes to skip the question".into())
        }
        Err(Failure::Library(error)) => match error.code {
            Code::InvalidArgs | Code::InvalidConfig | Code::ModuleUnavailable => (2, error.to_string()),
            Code::BoardNotFound => (3, error.to_string()),
            _ => (if error.retryable { 4 } else { 1 }, error.to_string()),
        },
    };
    eprintln!(
        "shield-leaderboard: {}",
        Vec::from_iter(message.split('\n').map(|line| output::printable(line.as_bytes()))).join("\n")
    );
    ExitCode::from(code)
}
