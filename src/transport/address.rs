//! Where a server is.

use std::fmt;
use std::path::PathBuf;

use crate::settings::unless_secret;

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Address {
    Tcp(String, u16),
    Unix(PathBuf),
}

impl Address {
    /// Reads `host:port`, where an IPv6 host may be in brackets.
    pub fn parse(text: &str) -> Option<Address> {
        let (host, port) = text.trim().rsplit_once(':')?;
        let host = host.trim_start_matches('[').trim_end_matches(']');
        Some(Address::Tcp(host.to_owned(), port.parse().ok().filter(|&port| port > 0)?))
    }

    pub fn host(&self) -> Option<&str> {
        match self {
            Address::Tcp(host, _) => Some(host),
            Address::Unix(_) => None,
        }
    }
}

impl fmt::Display for Address {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Address::Tcp(host, port) => write!(f, "{host}:{port}"),
            Address::Unix(path) => f.write_str(unless_secret(&path.to_string_lossy())),
        }
    }
}
