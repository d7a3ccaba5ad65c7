//! The new ids of the sources' players, or the new scopes of their teams, and whose each is.

use std::cell::RefCell;
use std::hash::BuildHasher;

use foldhash::quality::RandomState;
use foldhash::{HashMap, HashSet};

use crate::exec::callback::Callback;

/// A source by its number, or with `None` the target.
pub type Side = Option<usize>;

type Id = Box<[u8]>;

#[derive(Clone, Copy, PartialEq)]
struct Owner {
    side: Option<u16>,
    /// A hash of what the id was there.
    old_id: u32,
}

pub struct Identities {
    /// The caller's function, if there is one. It is asked once about each id of each source.
    pub callback: Option<Callback>,
    renamed: RefCell<Vec<HashMap<Id, Option<Id>>>>,
    /// These go by a hash of the new id. At worst two that collide refuse one run, since the next has other hashes.
    first_owners: RefCell<HashMap<u64, Owner>>,
    further_owners: RefCell<HashMap<u64, Vec<Owner>>>,
    hashes: RandomState,
}

impl Identities {
    pub fn new(callback: Option<Callback>, sources: usize) -> Identities {
        let renamed = RefCell::new(vec![HashMap::default(); sources]);
        Identities {
            callback,
            renamed,
            first_owners: RefCell::default(),
            further_owners: RefCell::default(),
            hashes: RandomState::default(),
        }
    }

    /// Those that the function is still to be asked about.
    pub fn unknown<'a>(&self, source: usize, ids: impl Iterator<Item = &'a [u8]>) -> Vec<&'a [u8]> {
        let (renamed, mut seen) = (&self.renamed.borrow()[source], HashSet::default());
        ids.filter(|&id| self.callback.is_some() && !renamed.contains_key(id) && seen.insert(id)).collect()
    }

    pub fn learn(&self, source: usize, ids: &[&[u8]], new_ids: Vec<Option<Vec<u8>>>) {
        let learnt = ids.iter().zip(new_ids).map(|(&id, new_id)| (id.into(), new_id.map(Id::from)));
        self.renamed.borrow_mut()[source].extend(learnt);
    }

    /// `None` if it is left out.
    pub fn rename(&self, side: Side, id: &[u8]) -> Option<Vec<u8>> {
        match side.filter(|_| self.callback.is_some()) {
            Some(source) => self.renamed.borrow()[source].get(id)?.as_deref().map(Vec::from),
            None => Some(id.into()),
        }
    }

    /// Notes that this side has the new id. Returns the side of each other id that has become the same.
    pub fn claim(&self, side: Side, old_id: &[u8], new_id: &[u8]) -> Vec<Side> {
        let owner = Owner { side: side.map(|source| source as u16), old_id: self.hashes.hash_one(old_id) as u32 };
        let new_id = self.hashes.hash_one(new_id);
        let mut first_owners = self.first_owners.borrow_mut();
        let Some(&first) = first_owners.get(&new_id) else {
            first_owners.insert(new_id, owner);
            return Vec::new();
        };
        let mut further_owners = self.further_owners.borrow_mut();
        if first != owner {
            let further = further_owners.entry(new_id).or_default();
            // Two of one side show every kind of clash, and more would make each claim slower.
            if !further.contains(&owner) && further.iter().filter(|other| other.side == owner.side).count() < 2 {
                further.push(owner);
            }
        }
        let all = [&first].into_iter().chain(further_owners.get(&new_id).into_iter().flatten());
        all.filter(|other| **other != owner).map(|other| other.side.map(usize::from)).collect()
    }
}
