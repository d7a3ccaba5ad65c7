//! The definition key `profiles`.

use serde_json::Value;

use crate::board::name::Name;
use crate::board::realm::Realm;
use crate::error::{Code, Result, quote};
use crate::settings::Settings;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Profiles {
    None,
    Own,
    /// With the realm that lies this deep around the board.
    Shared {
        depth: usize,
    },
}

impl Profiles {
    /// No definition that a caller gives says which realm is meant. See `within`.
    pub fn parse(settings: &Settings, key: &str) -> Result<Option<Profiles>> {
        match settings.get(key) {
            Some(word) if word == "realm" => Ok(Some(Profiles::Shared { depth: 0 })),
            _ => match settings.flag(key).map_err(|_| settings.refuse(key, "must be true, false or \"realm\""))? {
                Some(true) => Ok(Some(Profiles::Own)),
                _ => Ok(None),
            },
        }
    }

    pub fn to_json(self) -> Value {
        match self {
            Profiles::None => Value::Null,
            Profiles::Own => true.into(),
            Profiles::Shared { .. } => "realm".into(),
        }
    }

    /// What it means to a proxy whose realm lies this deep, and which must not reach further out.
    pub fn within(self, least_depth: usize) -> Profiles {
        match self {
            Profiles::Shared { depth } => Profiles::Shared { depth: depth.max(least_depth) },
            other => other,
        }
    }

    /// A board that goes on sharing stays with its realm, whichever proxy changes it.
    pub fn following(self, stored: Profiles) -> Profiles {
        if self.is_shared() && stored.is_shared() { stored } else { self }
    }

    /// For a copy of the board under another name, which shares with the realm that is as many levels out from it.
    pub fn renamed(self, old: &Name, new: &Name) -> Profiles {
        let Profiles::Shared { depth } = self else { return self };
        let levels_out = Realm::of_board(old).depth().saturating_sub(depth);
        Profiles::Shared { depth: Realm::of_board(new).depth().saturating_sub(levels_out) }
    }

    /// A realm's proxy that declares a board would else take other realms' profiles for its own.
    pub fn check_may_follow(self, stored: Profiles, board: &Name) -> Result<()> {
        match (self, stored) {
            (Profiles::Shared { depth }, Profiles::Shared { depth: stored_depth }) if stored_depth < depth => {
                Err(Code::BoardConflict.error(format!(
                    "board {} shares its profiles with a realm further out, whose proxy has defined it; use that proxy, \
                     or stop the sharing with alter_board and the option drop",
                    quote(board)
                )))
            }
            _ => Ok(()),
        }
    }

    pub fn is_shared(self) -> bool {
        matches!(self, Profiles::Shared { .. })
    }

    /// The one that this board shares them with.
    pub fn realm(self, board: &Name) -> Option<Realm> {
        let Profiles::Shared { depth } = self else { return None };
        Realm::of_board(board).with_outer().take(depth.saturating_add(1)).last()
    }
}
