//! What a board's rankings are. Whatever depends on it matches every format, so the compiler lists what a new one must handle.

use std::sync::Arc;

use serde_json::Value;

use super::calendar::Calendar;
use crate::error::{Code, Result};
use crate::features::leagues::league_rules::League;
use crate::features::teams::team_rules::Teams;
use crate::settings::Settings;

#[derive(Clone, Debug)]
pub enum Format {
    Plain,
    /// A write also goes to some later periods. The calendar says how many.
    Span,
    /// Its one field is the place that a player took on joining or by a win. Callers never see it.
    Ladder,
    League(Arc<League>),
    Teams(Teams),
}

impl Format {
    pub fn parse(settings: &Settings, calendar: Option<&Calendar>) -> Result<Format> {
        let given = [
            calendar.and_then(|calendar| calendar.span).map(|_| Format::Span),
            settings.flag("ladder")?.unwrap_or(false).then_some(Format::Ladder),
            settings.get("league").map(League::parse).transpose()?.map(|league| Format::League(league.into())),
            settings.get("teams").map(Teams::parse).transpose()?.flatten().map(Format::Teams),
        ];
        let mut given = given.into_iter().flatten();
        match (given.next(), given.next()) {
            (format, None) => Ok(format.unwrap_or(Format::Plain)),
            _ => Err(Code::Unsupported.error("a board is at most one of league, ladder, teams and period.span")),
        }
    }

    /// Its key in a definition, if it has one of its own.
    pub fn show(&self) -> Option<(&'static str, Value)> {
        match self {
            Format::Plain | Format::Span => None,
            Format::Ladder => Some(("ladder", true.into())),
            Format::League(league) => Some(("league", league.to_json())),
            Format::Teams(teams) => Some(("teams", teams.to_json())),
        }
    }

    pub fn has_scores(&self) -> bool {
        match self {
            Format::Plain | Format::Span | Format::League(_) | Format::Teams(_) => true,
            Format::Ladder => false,
        }
    }

    /// Whether a period's scopes are parts of one whole, in which a player is meant to have one entry.
    pub fn joins_its_scopes(&self) -> bool {
        match self {
            Format::Plain | Format::Span | Format::Ladder => false,
            Format::League(_) | Format::Teams(_) => true,
        }
    }

    /// Whether only Redis knows which ranking a player is in, and fixes the ranks there when the period is over.
    pub fn seats_players(&self) -> bool {
        match self {
            Format::Plain | Format::Span | Format::Ladder | Format::Teams(_) => false,
            Format::League(_) => true,
        }
    }

    pub fn league(&self) -> Option<&League> {
        if let Format::League(league) = self { Some(league) } else { None }
    }

    pub fn teams(&self) -> Option<Teams> {
        if let Format::Teams(teams) = self { Some(*teams) } else { None }
    }
}
