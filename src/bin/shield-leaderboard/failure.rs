//! Why a command did not succeed.

use leaderboard::error::Error;

pub enum Failure {
    Library(Error),
    NotFound(String),
    NotConfirmed,
}

impl From<Error> for Failure {
    fn from(error: Error) -> Failure {
        Failure::Library(error)
    }
}

pub type Result<T> = std::result::Result<T, Failure>;
