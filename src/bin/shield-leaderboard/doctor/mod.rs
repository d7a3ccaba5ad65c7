//! Looks for what would lose scores or rewards, on every node and every board.

mod finding;
mod node;
mod rights;

use std::time::Instant;

use jiff::Timestamp;
use leaderboard::api::value::Value;
use leaderboard::error::quote;

use self::finding::{Finding, Verdict};
use crate::client::Client;
use crate::failure::{Failure, Result};
use crate::output::{Report, records, time_text};

const SOON_S: i64 = 86_400;

pub fn examine(client: &Client) -> Result<Report> {
    let transport = client.runtime.resources.transport()?;
    let mut found = Vec::new();
    for address in transport.members(Instant::now() + transport.config.command_timeout)? {
        found.extend(node::examine(&transport, &address).into_iter().map(|finding| (address.to_string(), finding)));
    }
    match client.boards(None) {
        Ok(boards) => {
            for name in boards {
                let subject = format!("board {}", quote(&name));
                found.extend(examine_board(client, &name).into_iter().map(|finding| (subject.clone(), finding)));
            }
        }
        Err(failure) => found.push(("boards".into(), unreadable(failure))),
    }
    let has_problems = found.iter().any(|(_, finding)| finding.verdict == Verdict::Problem);
    let rows = found.into_iter().map(|(subject, finding)| finding.about(subject)).collect();
    let mut report = Report::records(&["subject", "check", "verdict", "found", "remedy"], rows);
    report.has_problems = has_problems;
    Ok(report)
}

/// Nothing if all is well.
fn examine_board(client: &Client, name: &[u8]) -> Vec<Finding> {
    let unpaid = match client.work("list_unsettled", &[Value::Text(name)]) {
        Ok(unpaid) => records(unpaid),
        Err(failure) => return vec![unreadable(failure)],
    };
    let soon = Timestamp::now().as_second() + SOON_S;
    let expiring = unpaid.iter().filter(|period| period["expires_at"].as_i64().is_some_and(|time| time < soon));
    let warn = |period: &serde_json::Value| {
        let (id, scopes, time) = (&period["id"], &period["scopes_left"], time_text(&period["expires_at"]));
        let found = format!("period {id} expires at {time}; unpaid rankings: {scopes}");
        Finding::warning("payout", found, "if the board gives rewards, run settle before then")
    };
    expiring.map(warn).collect()
}

fn unreadable(failure: Failure) -> Finding {
    let found = if let Failure::Library(error) = failure { error.to_string() } else { String::new() };
    Finding::problem("reading", found, "mend what the nodes' checks show, or what this message names")
}
