use std::ffi::{OsStr, OsString};
use std::path::PathBuf;

use clap::{Args, Parser, Subcommand, ValueEnum};
use jiff::{Span, SpanRelativeTo, Timestamp};

const AFTER_HELP: &str = "\
Without --url or --config, SHIELD_LEADERBOARD_CONFIG or SHIELD_LEADERBOARD_URL is used, which keeps a password out
of the process list.

Exit codes: 0 done, 1 failed, 2 wrong usage or configuration, 3 no such board or player, 4 worth retrying,
5 not confirmed.";

/// Looks at and looks after leaderboards in Redis.
#[derive(Parser)]
#[command(name = "shield-leaderboard", version, after_help = AFTER_HELP)]
pub struct Arguments {
    #[command(subcommand)]
    pub command: Command,
    /// redis://, rediss:// or unix://
    #[arg(long, global = true, conflicts_with_all = ["config", "binding"])]
    pub url: Option<String>,
    /// A YAML or JSON file shaped like Shield's app.yaml
    #[arg(long, global = true, value_name = "FILE")]
    pub config: Option<PathBuf>,
    /// A binding in that file [default: leaderboard.default]
    #[arg(long, global = true, value_name = "NAME")]
    pub binding: Option<String>,
    /// Only this realm's boards, by their names within it
    #[arg(long, global = true, value_name = "NAME")]
    pub realm: Option<OsString>,
    /// How the result is printed
    #[arg(long, global = true, value_enum, default_value_t = Format::Table)]
    pub format: Format,
    /// Do not ask before a destructive command
    #[arg(long, short, global = true)]
    pub yes: bool,
}

#[derive(Clone, Copy, ValueEnum)]
pub enum Format {
    Table,
    Json,
    Csv,
}

/// A ranking that can be written.
#[derive(Args)]
pub struct Place {
    /// "current", "previous" or an id such as 2026-W52 [default: current]
    #[arg(long)]
    pub period: Option<String>,
    #[arg(long)]
    pub scope: Option<OsString>,
}

/// Any ranking that can be read.
#[derive(Args)]
pub struct Ranking {
    pub board: OsString,
    #[command(flatten)]
    pub place: Place,
    /// "latest" or a snapshot's id, in place of --period
    #[arg(long, conflicts_with = "period")]
    pub snapshot: Option<OsString>,
    /// In a league, this player's group
    #[arg(long = "player", value_name = "PLAYER", conflicts_with = "scope")]
    pub group_of: Option<OsString>,
    /// The ranking of the teams
    #[arg(long, conflicts_with_all = ["scope", "group_of"])]
    pub teams: bool,
}

#[derive(Args)]
pub struct Ban {
    /// The board and the player; with --all-boards, only the player
    #[arg(required = true, num_args = 1..=2, value_names = ["BOARD", "PLAYER"])]
    pub words: Vec<OsString>,
    /// On every board, also on those that are created later
    #[arg(long, alias = "all")]
    pub all_boards: bool,
}

impl Ban {
    pub fn board(&self) -> Option<&OsStr> {
        (!self.all_boards).then_some(&self.words[0])
    }

    pub fn player(&self) -> &OsStr {
        &self.words[self.words.len() - 1]
    }
}

#[derive(Args)]
#[command(next_help_heading = "Spreadsheets")]
#[group(requires = "board", multiple = true)]
pub struct CsvImport {
    /// Read the file as CSV or .xlsx, and write its rows to this board
    #[arg(long, conflicts_with = "name")]
    pub board: Option<OsString>,
    /// "current", "previous" or an id such as 2026-W52 [default: current]
    #[arg(long)]
    pub period: Option<String>,
    #[arg(long)]
    pub scope: Option<OsString>,
    /// set, update, best or add [default: the board's]
    #[arg(long)]
    pub operator: Option<OsString>,
    /// The column with the players' ids [default: player_id]
    #[arg(long, value_name = "NAME")]
    pub id_column: Option<OsString>,
    /// Such as 分数=score. With nothing after the =, the column is left out; may be repeated
    #[arg(long = "column", value_name = "IN_FILE=NAME")]
    pub columns: Vec<String>,
    /// Write each row to the scope in its column "scope"
    #[arg(long, conflicts_with = "scope", num_args = 0..=1, require_equals = true, default_missing_value = "true")]
    pub scopes: Option<bool>,
    /// A workbook's sheet [default: the one that has the ids]
    #[arg(long, value_name = "NAME")]
    pub sheet: Option<String>,
    /// "." or "," [default: what each column shows]
    #[arg(long, value_name = "MARK")]
    pub decimal: Option<OsString>,
    /// Such as ";" or tab [default: the one in the header]
    #[arg(long)]
    pub delimiter: Option<OsString>,
    /// Such as gbk [default: utf-8]
    #[arg(long)]
    pub encoding: Option<OsString>,
    /// Imports with the same id count once [default: a hash of the file, its column names and the operator]
    #[arg(long, value_name = "ID")]
    pub import_id: Option<OsString>,
}

#[derive(Args)]
pub struct Merge {
    #[arg(required = true)]
    pub from: Vec<OsString>,
    #[arg(long, value_name = "TO")]
    pub into: OsString,
    /// CSV with realm, player_id and new_id. An empty new_id leaves the player out, and one who is not listed keeps their id
    #[arg(long, value_name = "FILE")]
    pub ids: Option<PathBuf>,
    /// The same for teams and other scopes, with realm, scope and new_scope
    #[arg(long, value_name = "FILE")]
    pub scope_ids: Option<PathBuf>,
    /// One id in two realms is one player
    #[arg(long)]
    pub same_players: bool,
    /// A board to leave out
    #[arg(long, value_name = "BOARD")]
    pub skip: Vec<OsString>,
    /// A new one merges the same realms again on purpose
    #[arg(long, value_name = "ID")]
    pub merge_id: Option<OsString>,
}

#[derive(Subcommand)]
pub enum Command {
    /// List the boards
    Boards,
    /// Show a board's definition, periods with their states, scopes and size
    Show(Ranking),
    /// Show the best entries
    Top {
        #[command(flatten)]
        ranking: Ranking,
        #[arg(default_value_t = 10, value_parser = clap::value_parser!(u16).range(1..=10_000))]
        n: u16,
    },
    /// Show one player's entry
    Rank {
        #[command(flatten)]
        ranking: Ranking,
        player: OsString,
    },
    /// Show the entries around a player
    Around {
        #[command(flatten)]
        ranking: Ranking,
        player: OsString,
        #[arg(default_value_t = 11, value_parser = clap::value_parser!(u16).range(1..=10_000))]
        n: u16,
    },
    /// Merge realms whole into another, after a preview
    Merge(Merge),
    /// Show every entry of a player
    Player {
        player: OsString,
        /// Only on this board; may be repeated [default: every board]
        #[arg(long = "board", value_name = "BOARD")]
        boards: Vec<OsString>,
    },
    /// Show what has changed a player's entries, newest first
    History {
        board: OsString,
        player: OsString,
        #[arg(default_value_t = 100, value_parser = clap::value_parser!(u16).range(1..=1000))]
        n: u16,
    },
    /// List the banned players
    Bans {
        /// [default: every board]
        board: Option<OsString>,
    },
    /// List the periods and snapshots that have ended and are not fully paid
    Unsettled {
        /// [default: every board]
        board: Option<OsString>,
    },
    /// List a board's snapshots
    Snapshots { board: OsString },
    /// Correct a player's entry, even a hidden one or one of a closed period
    Set {
        board: OsString,
        player: OsString,
        /// Such as score=500. The other fields stay as they are
        #[arg(required = true, value_name = "FIELD=VALUE")]
        values: Vec<String>,
        #[command(flatten)]
        place: Place,
    },
    /// Remove a player's entry from one ranking
    Remove {
        board: OsString,
        player: OsString,
        #[command(flatten)]
        place: Place,
    },
    /// Put a player's entries back as they were
    Revert {
        board: OsString,
        player: OsString,
        /// How long ago, as in 90m; or a time, as in 2026-12-26T21:00+08:00 or in Unix seconds
        #[arg(value_parser = parse_time)]
        since: Timestamp,
    },
    /// Hide a player on every ranking of a board, and ignore their writes
    #[command(
        override_usage = "shield-leaderboard ban BOARD PLAYER\n       shield-leaderboard ban --all-boards PLAYER"
    )]
    Ban(Ban),
    /// Bring a banned player back
    #[command(
        override_usage = "shield-leaderboard unban BOARD PLAYER\n       shield-leaderboard unban --all-boards PLAYER"
    )]
    Unban(Ban),
    /// Remove a player's entries, data and bans for good
    Erase {
        player: OsString,
        /// Only from this board; may be repeated [default: every board]
        #[arg(long = "board", value_name = "BOARD")]
        boards: Vec<OsString>,
    },
    /// End a period now, in every scope and for good
    Close {
        board: OsString,
        /// "current", "previous" or an id such as 2026-W52
        #[arg(long, default_value = "current")]
        period: String,
    },
    /// Write one ranking to a .csv or .xlsx file, or else back up the whole board as JSON Lines
    Export {
        #[command(flatten)]
        ranking: Ranking,
        file: PathBuf,
        /// Every scope, with a column "scope"
        #[arg(long)]
        scopes: bool,
    },
    /// Restore a backup into an absent or empty board, or with --board load a spreadsheet
    Import {
        file: PathBuf,
        /// The board's name [default: the one in the file]
        #[arg(long)]
        name: Option<OsString>,
        #[command(flatten)]
        csv: CsvImport,
    },
    /// Remove a board with all its periods and scopes
    Delete {
        board: OsString,
        /// With "drop", also if it owes a payout
        #[arg(long, value_name = "drop", value_parser = ["drop"])]
        unpaid: Option<String>,
    },
    /// Answer each line of the input, such as ["get_rank", "power", "ada"], with a line of JSON
    Call,
    /// Check every Redis node's version, rights, settings and clock, and what expires unpaid soon
    Doctor,
}

/// A date without its offset is refused, since the game, the player and this machine may each have another.
fn parse_time(text: &str) -> Result<Timestamp, &'static str> {
    let unix_seconds = || {
        Timestamp::from_millisecond(
            (text.parse::<f64>().ok().filter(|seconds| seconds.is_finite())? * 1000.0).round() as i64
        )
        .ok()
    };
    let ago = || {
        Timestamp::now()
            .checked_sub(text.parse::<Span>().ok()?.abs().to_duration(SpanRelativeTo::days_are_24_hours()).ok()?)
            .ok()
    };
    text.parse()
        .ok()
        .or_else(unix_seconds)
        .or_else(ago)
        .ok_or("write it as 90m, 2h, 3d, 2026-12-26T21:00+08:00 or Unix seconds")
}
