//! In which realms one player is banned.

use std::collections::BTreeMap;

use crate::board::name::Name;
use crate::board::realm::Realm;
use crate::error::{Error, Result};
use crate::store::prefixed::{put_text, take_text};

const BANNED: u8 = b'b';
const LIFTED: u8 = b'l';

/// Whether the player is banned, for each realm in which that differs from the realm around it.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Verdicts(BTreeMap<Realm, bool>);

impl Verdicts {
    pub fn parse(mut stored: &[u8]) -> Result<Verdicts> {
        let mut verdicts = Verdicts::default();
        while !stored.is_empty() {
            let realm = take_text(&mut stored).and_then(|prefix| Realm::with_prefix(prefix).ok());
            let (Some(realm), Some(&letter @ (BANNED | LIFTED))) = (realm, stored.split_off_first()) else {
                return Err(Error::damaged("a player's bans from realms cannot be read"));
            };
            verdicts.0.insert(realm, letter == BANNED);
        }
        Ok(verdicts)
    }

    /// `None` if there is nothing to store.
    pub fn to_bytes(&self) -> Option<Vec<u8>> {
        let mut bytes = Vec::new();
        for (realm, &is_banned) in &self.0 {
            put_text(&mut bytes, realm.prefix());
            bytes.push(if is_banned { BANNED } else { LIFTED });
        }
        (!bytes.is_empty()).then_some(bytes)
    }

    pub fn bans_from(&self, realm: &Realm) -> bool {
        // Of the realms around one, the innermost sorts last.
        self.0.iter().rfind(|(outer, _)| outer.contains(realm)).is_some_and(|(_, is_banned)| *is_banned)
    }

    pub fn bans_from_board(&self, board: &Name) -> bool {
        self.bans_from(&Realm::of_board(board))
    }

    /// The realms in which a ban begins.
    pub fn banning_realms(&self) -> impl Iterator<Item = &Realm> {
        self.0.iter().filter_map(|(realm, is_banned)| is_banned.then_some(realm))
    }

    /// It holds for the realms within too, whatever was decided there.
    pub fn decide(&mut self, realm: &Realm, is_banned: bool) {
        self.0.retain(|inner, _| !realm.contains(inner));
        if self.bans_from(realm) != is_banned {
            self.0.insert(realm.clone(), is_banned);
        }
    }

    /// Takes away the bans that begin in the realm. One from further out stays.
    pub fn erase_in(&mut self, realm: &Realm) {
        for (own, is_banned) in std::mem::take(&mut self.0) {
            if !(is_banned && realm.contains(&own)) {
                self.decide(&own, is_banned);
            }
        }
    }
}
