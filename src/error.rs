//! The one error type. Its codes are the API's.

use std::fmt;

pub type Result<T, E = Error> = std::result::Result<T, E>;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Code {
    InvalidArgs,
    OutOfRange,
    InvalidConfig,
    ModuleUnavailable,
    ConnectionFailed,
    QueryFailed,
    BoardConflict,
    BoardNotFound,
    BoardBusy,
    PeriodClosed,
    NotOpen,
    HandlerFailed,
    IoFailed,
    QueueFull,
    Unsupported,
    /// Redis no longer honours the definition that a step used. Operations reload it and try again.
    Outdated,
}

impl Code {
    pub const COUNT: usize = Code::Outdated as usize + 1;

    pub fn as_str(self) -> &'static str {
        match self {
            Code::InvalidArgs => "invalid_args",
            Code::OutOfRange => "out_of_range",
            Code::InvalidConfig => "invalid_config",
            Code::ModuleUnavailable => "module_unavailable",
            Code::ConnectionFailed => "connection_failed",
            Code::QueryFailed => "lb_query_failed",
            Code::BoardConflict => "board_conflict",
            Code::BoardNotFound => "board_not_found",
            Code::BoardBusy | Code::Outdated => "board_busy",
            Code::PeriodClosed => "period_closed",
            Code::NotOpen => "not_open",
            Code::HandlerFailed => "handler_failed",
            Code::IoFailed => "io_failed",
            Code::QueueFull => "queue_full",
            Code::Unsupported => "unsupported",
        }
    }

    pub fn error(self, message: impl Into<String>) -> Error {
        let retryable = matches!(self, Code::ConnectionFailed | Code::BoardBusy | Code::Outdated | Code::QueueFull);
        Error { code: self, message: message.into(), retryable, maybe_applied: false, rows: None, rankings: Vec::new() }
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct Error {
    pub code: Code,
    pub message: String,
    /// The same call may succeed later, and repeating it is safe.
    pub retryable: bool,
    /// A write was sent and not answered.
    pub maybe_applied: bool,
    pub rows: Option<Box<FailedRows>>,
    /// The rankings whose payout failed.
    pub rankings: Vec<FailedRanking>,
}

/// The rows of a bulk write that have not succeeded, from 1.
#[derive(Clone, Debug, PartialEq)]
pub struct FailedRows {
    /// Those that it is safe to send again.
    pub to_send_again: Vec<usize>,
    /// Those that were sent and not answered.
    pub maybe_applied: Vec<usize>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct FailedRanking {
    pub period: String,
    /// Empty for the ranking that has none.
    pub scope: Vec<u8>,
    pub message: String,
}

impl Error {
    pub fn invalid(message: impl Into<String>) -> Error {
        Code::InvalidArgs.error(message)
    }

    pub fn outdated() -> Error {
        Code::Outdated.error("the board was changed during the call; retry")
    }

    pub fn internal(what: &str) -> Error {
        Code::QueryFailed.error(format!("internal error: {what}"))
    }

    pub fn damaged(what: impl fmt::Display) -> Error {
        Code::QueryFailed.error(format!("{what}; was a key of this board changed outside the library?"))
    }

    pub fn retryable(self, retryable: bool) -> Error {
        Error { retryable, ..self }
    }

    /// Whether Redis did not answer, so that further calls would only wait as well.
    pub fn is_outage(&self) -> bool {
        self.code == Code::ConnectionFailed || self.code == Code::QueryFailed && self.retryable
    }

    /// For a caller who has not seen the rows that it names.
    pub fn without_rows(self) -> Error {
        Error { rows: None, ..self }
    }

    pub fn with_code(self, code: Code) -> Error {
        Error { code, ..self }
    }

    /// Says where the fault lies, such as in which row.
    pub fn at(self, place: impl fmt::Display) -> Error {
        Error { message: format!("{place}: {}", self.message), ..self }
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}: {}", self.code.as_str(), self.message)
    }
}

impl std::error::Error for Error {}

/// A caller's text as a message may show it: quoted, escaped and short.
pub fn quote(text: impl AsRef<[u8]>) -> String {
    const SHOWN: usize = 120;
    let text = text.as_ref();
    let ellipsis = if text.len() > SHOWN { "..." } else { "" };
    format!("{:?}{ellipsis}", String::from_utf8_lossy(&text[..text.len().min(SHOWN)]))
}

/// The error for a name that is not among `valid`.
pub fn unknown<'a>(what: &str, name: impl AsRef<[u8]>, valid: impl IntoIterator<Item = &'a str>) -> Error {
    let valid: Vec<_> = valid.into_iter().collect();
    Error::invalid(format!("unknown {what} {}; use one of: {}", quote(name), valid.join(", ")))
}
