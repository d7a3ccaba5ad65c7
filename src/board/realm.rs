//! A realm is the boards whose names start with its own name and a colon. Nothing else makes one, so realms nest.

use std::sync::Arc;

use super::name::{Name, PREFIX, check_length};
use crate::error::{Error, Result, quote};
use crate::limits;

const SEPARATOR: u8 = b':';

/// By default it is the outermost one, which holds every board.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Realm {
    prefix: Arc<[u8]>,
}

impl Realm {
    /// `name` may have colons itself, and then goes several realms down.
    pub fn inner(&self, name: &[u8]) -> Result<Realm> {
        check_length("a realm's name", name, limits::NAME_BYTES)?;
        if name.split(|&byte| byte == SEPARATOR).any(<[u8]>::is_empty) {
            return Err(Error::invalid(format!(
                "realm {} has a colon with no name on one side; write it as \"s17\", or nested as \"cn:s17\"",
                quote(name)
            )));
        }
        Realm::with_prefix(&[&self.prefix, name, &[SEPARATOR]].concat())
    }

    /// The realm that `relative` is when it is seen from this one.
    pub fn join(&self, relative: &Realm) -> Result<Realm> {
        if relative.is_outermost() {
            return Ok(self.clone());
        }
        if self.is_outermost() {
            return Ok(relative.clone());
        }
        Realm::with_prefix(&[&self.prefix[..], &relative.prefix].concat())
    }

    /// Takes what `prefix` gives.
    pub fn with_prefix(prefix: &[u8]) -> Result<Realm> {
        let realm = Realm { prefix: prefix.into() };
        if prefix.starts_with(PREFIX.as_bytes()) {
            return Err(Error::invalid(format!("realm {} is kept for the library's own keys", quote(realm.name()))));
        }
        if prefix.len() >= limits::NAME_BYTES {
            let (name, most) = (quote(realm.name()), limits::NAME_BYTES);
            return Err(Error::invalid(format!(
                "realm {name} is too long: with its colon and a board's name it must fit in {most} bytes"
            )));
        }
        Ok(realm)
    }

    /// The innermost one that holds the board.
    pub fn of_board(name: &Name) -> Realm {
        let name = &name.as_ref()[..name.as_ref().len() - 1];
        Realm { prefix: name[..name.iter().rposition(|&byte| byte == SEPARATOR).map_or(0, |at| at + 1)].into() }
    }

    /// Every realm that contains it, from the outermost to itself.
    pub fn with_outer(&self) -> impl Iterator<Item = Realm> + use<> {
        let ends = (0..=self.prefix.len()).filter(|&end| end == 0 || self.prefix[end - 1] == SEPARATOR);
        ends.map(|end| Realm { prefix: self.prefix[..end].into() }).collect::<Vec<_>>().into_iter()
    }

    /// How many realms are around it.
    pub fn depth(&self) -> usize {
        self.prefix.iter().filter(|&&byte| byte == SEPARATOR).count()
    }

    /// What its boards' full names start with.
    pub fn prefix(&self) -> &[u8] {
        &self.prefix
    }

    /// Its full name.
    pub fn name(&self) -> &[u8] {
        &self.prefix[..self.prefix.len().saturating_sub(1)]
    }

    pub fn is_outermost(&self) -> bool {
        self.prefix.is_empty()
    }

    /// The full name of its board.
    pub fn board(&self, name: &[u8]) -> Result<Name> {
        if self.is_outermost() {
            return Name::new(name);
        }
        check_length("a board name in this realm", name, limits::NAME_BYTES - self.prefix.len())?;
        Name::new(&[&self.prefix, name].concat())
    }

    pub fn holds(&self, board: &Name) -> bool {
        board.as_ref().len() > self.prefix.len() && board.as_ref().starts_with(&self.prefix)
    }

    /// A realm contains itself.
    pub fn contains(&self, other: &Realm) -> bool {
        other.prefix.starts_with(&self.prefix)
    }

    /// What a board that it holds is called within it.
    pub fn relative<'a>(&self, name: &'a Name) -> &'a [u8] {
        &name.as_ref()[self.prefix.len()..]
    }
}
