//! What a board's grant ids are made from. Games store the ids, so a debt must keep its own, and no other may get it.

use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use crate::board::calendar::Period;
use crate::board::name::Name;
use crate::features::snapshots::stored_list::Moment;

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Grants {
    /// It sets this board's ids apart from those of earlier boards of its name. The first has an empty one.
    pub salt: String,
    /// Oldest first.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub earlier: Vec<EarlierGrants>,
}

/// The name and the salt that a board had, and what had ended by the time that it lost them.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct EarlierGrants {
    /// In hex, since a name may be any bytes.
    name: String,
    salt: String,
    until_ms: i64,
    /// The periods that were over before their time.
    closed: Vec<String>,
}

/// A period, or a snapshot, as a payout is of it.
pub enum Occasion<'a> {
    Period { id: &'a str, period: Option<&'a Period> },
    Snapshot { id: &'a str, moment: Moment },
}

/// The hash of all that the ids of one ranking share.
pub struct GrantIds<'a> {
    start: Sha256,
    salt: &'a str,
}

impl Grants {
    /// What has ended keeps its ids under this name, and whatever follows gets the new salt.
    pub fn followed_by(mut self, salt: String, name: &Name, until_ms: i64, closed: Vec<String>) -> Grants {
        let salt = std::mem::replace(&mut self.salt, salt);
        self.earlier.push(EarlierGrants { name: hex::encode(name), salt, until_ms, closed });
        self
    }

    /// The recipe never changes.
    pub fn of_ranking(&self, name: &Name, occasion: &Occasion, scope: &[u8]) -> GrantIds<'_> {
        let (name, salt) = match self.earlier.iter().find(|earlier| earlier.covers(occasion)) {
            Some(earlier) => (hex::decode(&earlier.name).unwrap_or_default(), &earlier.salt),
            None => (name.as_ref().to_vec(), &self.salt),
        };
        let occasion = match occasion {
            Occasion::Period { id, .. } => (*id).to_owned(),
            // No period's id has a colon.
            Occasion::Snapshot { id, .. } => format!("snapshot:{id}"),
        };
        GrantIds { start: [&name, occasion.as_bytes(), scope].into_iter().fold(Sha256::new(), with_part), salt }
    }
}

impl EarlierGrants {
    fn covers(&self, occasion: &Occasion) -> bool {
        match occasion {
            Occasion::Period { id, period } => {
                period.is_some_and(|period| period.ends_at * 1000 <= self.until_ms)
                    || self.closed.iter().any(|closed| closed == id)
            }
            Occasion::Snapshot { moment, .. } => moment.0 <= self.until_ms,
        }
    }
}

impl GrantIds<'_> {
    pub fn of_player(&self, player: &[u8]) -> [u8; 32] {
        let mut hash = with_part(self.start.clone(), player);
        if !self.salt.is_empty() {
            hash = with_part(hash, self.salt.as_bytes());
        }
        let mut digits = [0; 32];
        hex::encode_to_slice(&hash.finalize()[..16], &mut digits).expect("two digits for each byte");
        digits
    }
}

fn with_part(hash: Sha256, part: &[u8]) -> Sha256 {
    hash.chain_update((part.len() as u16).to_be_bytes()).chain_update(part)
}
