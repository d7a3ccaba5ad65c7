//! The names of the keys that `schema.rs` lists.

use super::schema::{Home, Part, Swept};
use crate::board::name::{Name, PREFIX};
use crate::board::realm::Realm;
use crate::board::selector::RankingId;
use crate::slot::{SLOTS, slot_of, tag_of};

/// Where formats 1 and 2 list the boards, as a SET.
pub const OLDER_CATALOGUE: &[u8] = b"__slb:boards";

pub type RedisKey = Vec<u8>;

/// The shard that holds a player, in every period and scope.
pub fn shard_of(player: &[u8], shards: usize) -> usize {
    if shards == 1 { 0 } else { crc32fast::hash(player) as usize % shards }
}

/// The slot of the keys that belong to no board and no realm. One script can reach them all.
pub fn common_slot() -> u16 {
    slot_of(OLDER_CATALOGUE)
}

/// A key in that slot.
pub fn common(name: &str) -> RedisKey {
    format!("{PREFIX}{{{}}}:{name}", tag_of(common_slot())).into()
}

/// The key of the definition, in the slot of the board's name.
pub fn root(name: &Name) -> RedisKey {
    [&stem(name, slot_of(name.as_ref())), &b"root"[..]].concat()
}

fn stem(name: &Name, slot: u16) -> RedisKey {
    let name = name.as_ref();
    [format!("{PREFIX}{{{}}}:{}:", tag_of(slot), name.len()).as_bytes(), name, b":"].concat()
}

/// One shard of a board with all its periods and scopes. Its keys share a slot, so one script reaches them all.
#[derive(Clone, Debug)]
pub struct Partition {
    pub slot: u16,
    pub state: RedisKey,
    /// What all its keys start with.
    pub stem: RedisKey,
    /// Where the total ranking's ZSET is, if that is the board's own name.
    own_name: Option<Name>,
    /// It stands for the teams' ranking, whose keys are those with `Home::Teams`.
    is_of_teams: bool,
}

impl Partition {
    pub fn all(name: &Name, generation: &str, shards: u16, at_its_name: bool) -> Vec<Partition> {
        let first_slot = u32::from(slot_of(name.as_ref()));
        let partition = |shard: u32| {
            let slot = ((first_slot + shard * u32::from(SLOTS) / u32::from(shards)) % u32::from(SLOTS)) as u16;
            let stem = [&stem(name, slot), format!("{generation}:{shard}:").as_bytes()].concat();
            Partition {
                slot,
                state: [&stem, Part::STATE.name.as_bytes()].concat(),
                stem,
                own_name: at_its_name.then(|| name.clone()),
                is_of_teams: false,
            }
        };
        (0..shards.into()).map(partition).collect()
    }

    /// What the boards of a realm share is kept as one more partition. No board's keys have a word in place of a length.
    pub fn of_realm(realm: &Realm) -> Partition {
        let (prefix, slot) = (realm.prefix(), slot_of(realm.prefix()));
        let stem = [format!("{PREFIX}{{{}}}:realm:{}:", tag_of(slot), prefix.len()).as_bytes(), prefix].concat();
        Partition {
            slot,
            state: [&stem, Part::STATE.name.as_bytes()].concat(),
            stem,
            own_name: None,
            is_of_teams: false,
        }
    }

    /// For a hash of the common slot that counts steps as a state does.
    pub fn of_common(state: RedisKey) -> Partition {
        Partition { slot: common_slot(), stem: state.clone(), state, own_name: None, is_of_teams: false }
    }

    pub fn of_teams(&self) -> Partition {
        Partition { is_of_teams: true, ..self.clone() }
    }

    /// It takes as much of the ranking's id as the part's home calls for.
    pub fn key(&self, part: &Part, ranking: &RankingId) -> RedisKey {
        match &self.own_name {
            _ if part.home != Home::Ranking => self.of_period(part, &ranking.period),
            _ if self.is_of_teams => self.key_of_teams(part, &ranking.period),
            Some(name) if part == Part::RANKS && ranking.is_total() => name.as_ref().to_vec(),
            _ => [&self.stem, part.name.as_bytes(), b":", ranking.period.as_bytes(), b":", &ranking.scope].concat(),
        }
    }

    /// The teams have no such thing as a hidden entry.
    fn key_of_teams(&self, part: &Part, period: &str) -> RedisKey {
        let counterpart = Part::all().find(|other| other.name.strip_prefix("team_") == Some(part.name));
        counterpart.map_or_else(|| self.never_stored(), |part| self.of_period(part, period))
    }

    /// For a part that is not a ranking's. One that the whole partition shares takes no notice of the period.
    pub fn of_period(&self, part: &Part, period: &str) -> RedisKey {
        match part.home {
            Home::Partition(_) => self.own(part),
            _ => [&self.stem, part.name.as_bytes(), b":", period.as_bytes()].concat(),
        }
    }

    /// For a part that the whole partition shares.
    pub fn own(&self, part: &Part) -> RedisKey {
        [&self.stem, part.name.as_bytes()].concat()
    }

    /// Every key that the ranking can have, whatever the definition.
    pub fn keys_of_ranking(&self, ranking: &RankingId) -> impl Iterator<Item = RedisKey> {
        Part::all().filter(|part| part.home == Home::Ranking).map(|part| self.key(part, ranking))
    }

    pub fn keys_of_period(&self, period: &str) -> impl Iterator<Item = RedisKey> {
        let parts = Part::all().filter(|part| matches!(part.home, Home::Period | Home::Teams));
        parts.map(move |part| self.of_period(part, period))
    }

    pub fn keys_swept(&self, when: Swept) -> impl Iterator<Item = RedisKey> {
        Part::all().filter(move |part| part.home == Home::Partition(when)).map(|part| self.own(part))
    }

    /// A key that never exists. While a slot is moving, Redis refuses a script that names one, and the call waits.
    /// Without it the script would run, and fail halfway at its first command on a key that it had emptied.
    pub fn never_stored(&self) -> RedisKey {
        [&self.stem[..], b"never"].concat()
    }
}
