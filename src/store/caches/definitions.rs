//! The definitions that an instance remembers: those used lately, and those that its scripts gave.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use quick_cache::Weighter;
use quick_cache::unsync::Cache;

use crate::board::definition::Definition;
use crate::board::name::Name;
use crate::features::payouts::stored_grants::Grants;
use crate::store::board::{Board, Origin};

const CAPACITY_BYTES: u64 = 16 << 20;

#[derive(Clone)]
struct BySize;

impl Weighter<Name, Arc<Board>> for BySize {
    fn weight(&self, name: &Name, board: &Arc<Board>) -> u64 {
        let partition_bytes = 200 + 2 * name.as_ref().len();
        (600 + 200 * board.definition.fields.len() + partition_bytes * board.partitions.len()) as u64
    }
}

/// What it takes to store a board again. Boards that are defined alike share one.
#[derive(PartialEq, Eq, Hash)]
struct Kept {
    definition: serde_json::Value,
    may_adopt: bool,
    life: Option<String>,
    grants: Grants,
}

#[derive(Clone)]
pub struct DefinitionCache {
    recent: Cache<Name, Arc<Board>, BySize>,
    kept: HashMap<Name, Arc<Kept>>,
    distinct: HashSet<Arc<Kept>>,
}

impl Default for DefinitionCache {
    fn default() -> DefinitionCache {
        let recent = Cache::with_weighter(1024, CAPACITY_BYTES, BySize);
        DefinitionCache { recent, kept: HashMap::new(), distinct: HashSet::new() }
    }
}

impl DefinitionCache {
    /// A kept board that is not recent comes as if it had only been declared, so its root is read before it is used.
    pub fn get(&self, name: &Name) -> Option<Arc<Board>> {
        if let Some(board) = self.recent.get(name) {
            return Some(board.clone());
        }
        let kept = self.kept.get(name)?;
        let origin = Origin::Unstored { has_remains: false, zset_at_name: false, may_adopt: kept.may_adopt };
        let mut board = Board::new(name, Definition::parse_stored(&kept.definition).ok()?, origin);
        (board.life, board.grants) = (kept.life.clone(), kept.grants.clone());
        Some(board.into())
    }

    /// True if the board is new to the instance.
    pub fn insert(&mut self, board: Arc<Board>) -> bool {
        let name = board.name.clone();
        let is_new = self.recent.peek(&name).is_none();
        if self.kept.contains_key(&name) {
            self.keep_as(&board);
        }
        self.recent.insert(name, board);
        is_new
    }

    pub fn keep(&mut self, name: &Name) {
        if let Some(board) = self.recent.peek(name).cloned() {
            self.keep_as(&board);
        }
    }

    pub fn is_kept(&self, name: &Name) -> bool {
        self.kept.contains_key(name)
    }

    pub fn remove(&mut self, name: &Name) {
        self.recent.remove(name);
        self.release(name);
    }

    fn keep_as(&mut self, board: &Board) {
        self.release(&board.name);
        let kept = Kept {
            definition: board.definition.to_stored_json(),
            may_adopt: board.may_adopt_again(),
            life: board.life.clone(),
            grants: board.grants.clone(),
        };
        let shared = self.distinct.get(&kept).cloned().unwrap_or_else(|| Arc::new(kept));
        self.distinct.insert(shared.clone());
        self.kept.insert(board.name.clone(), shared);
    }

    fn release(&mut self, name: &Name) {
        // The two left are this one and the set's.
        if let Some(kept) = self.kept.remove(name).filter(|kept| Arc::strong_count(kept) == 2) {
            self.distinct.remove(&kept);
        }
    }
}
