//! A board as one process knows it.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Instant;

use arc_swap::ArcSwap;

use super::keys::{self, Partition};
use crate::board::definition::Definition;
use crate::board::name::Name;
use crate::board::realm::Realm;
use crate::board::sources::Sources;
use crate::codec::Codec;
use crate::error::{Code, Error, Result, quote};
use crate::features::leagues::league_rules::League;
use crate::features::payouts::stored_grants::Grants;
use crate::features::profiles::profile_rules::Profiles;
use crate::features::snapshots::snapshot_rules::{SnapshotChoice, SnapshotRules};
use crate::features::snapshots::stored_list::{Moment, Snapshot, SnapshotList};
use crate::script::kind::{Flag, ScriptKind};
use crate::store::agreement::merges::Seal;

#[derive(Clone, Debug)]
pub enum Origin {
    Stored {
        generation: String,
        epoch: String,
        /// Set while `alter_board` copies it.
        logging: Option<Logging>,
        /// It takes no writes until its root says that earlier releases cannot read it.
        is_in_older_format: bool,
        /// Its keys were made in format 1 or 2.
        has_older_generation: bool,
    },
    /// Redis has no definition, so this is the default or the one remembered.
    Unstored {
        /// A change is under way, or has left something to sweep.
        has_remains: bool,
        zset_at_name: bool,
        may_adopt: bool,
    },
}

#[derive(Clone, Debug)]
pub struct Logging {
    pub mark: String,
    /// When the lease must be looked at again, in case its holder has died.
    pub until: Instant,
}

#[derive(Debug)]
pub struct Board {
    pub name: Name,
    pub definition: Definition,
    pub codec: Codec,
    pub origin: Origin,
    /// That of the root when the process last saw this definition stored. `None` if it has only been declared.
    pub life: Option<String>,
    pub grants: Grants,
    pub partitions: Vec<Partition>,
    /// The realm whose profiles it shares.
    pub profiles_realm: Option<Realm>,
    pub kind: ScriptKind,
    /// Until some entry is seen to have data, a range is read without a script.
    pub has_data: AtomicBool,
    /// Whether the root is known to say that `settle` has been called for its periods.
    pub pays_periods: AtomicBool,
    /// And that none of their keys has an expiry any more.
    pub has_lasting_periods: AtomicBool,
    /// It was made after `set_time`.
    pub has_moved_clock: bool,
    pub seal: Option<Seal>,
    /// Only the scheduled moments after this one get a snapshot.
    pub snapshots_since_ms: i64,
    /// As they were last read.
    pub snapshots: Arc<ArcSwap<SnapshotList>>,
    /// The teams' ranking, as a board that can only be read.
    teams: Option<Box<Board>>,
    /// Each shard of a sharded league, since a group lies in one.
    single_shards: Vec<Board>,
    /// Set if it stands for several rankings. It can then only be read, and its shards are theirs, one source after another.
    pub joined: Option<Box<Joined>>,
}

#[derive(Debug)]
pub struct Joined {
    pub sources: Arc<Sources>,
    /// One for each source. One that does not exist has an unstored board in its place, whose keys are empty.
    pub boards: Vec<Arc<Board>>,
    /// Where each source's shards start, and then how many there are.
    first_shards: Vec<usize>,
    /// What share of the top each shard was last found to have. Unlike a hash, sources may spread it in any way.
    pub shares_of_top: ArcSwap<Vec<f64>>,
}

impl Joined {
    pub fn shards_of(&self, source: usize) -> Range<usize> {
        self.first_shards[source]..self.first_shards[source + 1]
    }

    /// Each source builds its own snapshots in its own time. One counts only when all have it that are to, and "latest" is the
    /// newest that does.
    pub fn choose_snapshot(&self, choice: &SnapshotChoice) -> SnapshotChoice {
        let lists: Vec<_> = self.boards.iter().map(|board| (board, board.snapshots.load_full())).collect();
        let with_rules = || lists.iter().filter_map(|(board, list)| Some((list, board.definition.snapshots.as_ref()?)));
        let is_whole = |snapshot: &&Snapshot| {
            lists.iter().all(|(board, list)| {
                // Nothing says whether a source was meant to have one that was taken by hand.
                let is_wanted = snapshot.moment.is_scheduled() || *choice == SnapshotChoice::Latest;
                !is_wanted || board.came_after(snapshot.moment) || list.named(&snapshot.id).is_some()
            })
        };
        let chosen = match choice {
            SnapshotChoice::Latest => with_rules()
                .find(|(list, rules)| list.latest_first(rules).next().is_some())
                .and_then(|(list, rules)| list.latest_first(rules).find(is_whole)),
            SnapshotChoice::Id(_) => with_rules().find_map(|(list, rules)| list.choose(rules, choice)).filter(is_whole),
        };
        // No snapshot has an empty id.
        SnapshotChoice::Id(chosen.map(|snapshot| snapshot.id.clone()).unwrap_or_default())
    }

    /// The source that has this shard, and its number there.
    pub fn locate(&self, shard: usize) -> (usize, usize) {
        let source = self.first_shards.partition_point(|&first| first <= shard) - 1;
        (source, shard - self.first_shards[source])
    }
}

impl Board {
    pub fn new(name: &Name, definition: Definition, origin: Origin) -> Board {
        let generation = if let Origin::Stored { generation, .. } = &origin { generation } else { "" };
        let partitions = Partition::all(name, generation, definition.shards, definition.lives_at_its_name());
        let mut board = Board::of_partitions(name, definition, origin, partitions);
        if board.lacks_times_of_teams() {
            board.kind = board.kind.without(Flag::TimesTeams);
        }
        if board.definition.format.teams().is_some() {
            board.teams = Some(
                board
                    .view(board.definition.of_teams(board.kind.has(Flag::TimesTeams)), board.partitions[0].of_teams())
                    .into(),
            );
        }
        if board.definition.format.seats_players() && board.is_sharded() {
            let view = |partition: &Partition| board.view(board.definition.clone(), partition.clone());
            board.single_shards = board.partitions.iter().map(view).collect();
        }
        board
    }

    /// Takes what `joined_definition` gives. It counts as absent if all the sources are.
    pub fn join(sources: Arc<Sources>, boards: Vec<Arc<Board>>, definition: Definition) -> Board {
        let origin = boards.iter().find(|board| board.is_stored()).unwrap_or(&boards[0]).origin.clone();
        let mut board = Board::of_partitions(&boards[0].name, definition, origin, Vec::new());
        let mut first_shards = vec![0];
        boards
            .iter()
            .for_each(|source| first_shards.push(first_shards[first_shards.len() - 1] + source.partitions.len()));
        board.codec = Codec::of_joined(&board.definition);
        board.joined = Some(Joined { sources, boards, first_shards, shares_of_top: ArcSwap::default() }.into());
        board
    }

    /// A part of this board that is read as an unsharded board of its own.
    fn view(&self, definition: Definition, partition: Partition) -> Board {
        let view = Board::of_partitions(&self.name, definition, self.origin.clone(), vec![partition]);
        Board { snapshots: self.snapshots.clone(), ..view }
    }

    fn of_partitions(name: &Name, definition: Definition, origin: Origin, partitions: Vec<Partition>) -> Board {
        let codec = Codec::new(&definition);
        Board {
            name: name.clone(),
            partitions,
            profiles_realm: definition.profiles.realm(name),
            kind: ScriptKind::of_board(&definition, &codec)
                .with(Flag::LogsChanges, matches!(origin, Origin::Stored { logging: Some(_), .. })),
            definition,
            codec,
            origin,
            life: None,
            grants: Grants::default(),
            has_data: AtomicBool::new(false),
            pays_periods: AtomicBool::new(false),
            has_lasting_periods: AtomicBool::new(false),
            has_moved_clock: false,
            seal: None,
            snapshots_since_ms: 0,
            snapshots: Arc::default(),
            teams: None,
            single_shards: Vec::new(),
            joined: None,
        }
    }

    /// What a write must show, in a script that is composed from `kind`: the epoch, or the mark of the change log.
    /// A board that is not stored in the present format has none, and has to be stored first.
    pub fn epoch_for_writes(&self) -> Result<&str> {
        match &self.origin {
            Origin::Unstored { .. } | Origin::Stored { is_in_older_format: true, .. } => Err(Error::outdated()),
            Origin::Stored { logging: Some(logging), .. } => Ok(&logging.mark),
            Origin::Stored { epoch, .. } => Ok(epoch),
        }
    }

    /// What the root has. It differs from `epoch_for_writes` only while `alter_board` copies the board.
    pub fn stored_epoch(&self) -> Option<&str> {
        if let Origin::Stored { epoch, .. } = &self.origin { Some(epoch) } else { None }
    }

    /// Whether a call may use it without reading the root first.
    pub fn is_ready(&self) -> bool {
        match &self.origin {
            Origin::Stored { logging, .. } => logging.as_ref().is_none_or(|logging| Instant::now() < logging.until),
            Origin::Unstored { .. } => false,
        }
    }

    /// Format 2 ordered tied teams by their scopes, whatever the tiebreak. A rebuild mends that.
    pub fn lacks_times_of_teams(&self) -> bool {
        let is_older = matches!(self.origin, Origin::Stored { has_older_generation: true, .. });
        is_older && self.definition.format.teams().is_some() && self.codec.stamp_sign != 0
    }

    pub fn is_stored(&self) -> bool {
        matches!(self.origin, Origin::Stored { .. })
    }

    /// Fails as outdated, on which a call that writes stores the board and starts again.
    pub fn check_is_stored(&self) -> Result<()> {
        if self.is_stored() { Ok(()) } else { Err(Error::outdated()) }
    }

    pub fn check_is_unsealed(&self) -> Result<()> {
        self.seal.as_ref().map_or(Ok(()), |seal| Err(seal.refusal(&self.name)))
    }

    /// Whether a period stays past `keep` until it is paid.
    pub fn keeps_unpaid_periods(&self) -> bool {
        self.definition.has_keep() && self.pays_periods.load(Relaxed)
    }

    /// If so, the library removes old periods, and Redis does not expire them.
    pub fn can_outlast_keep(&self) -> bool {
        self.definition.can_outlast_keep() || self.pays_periods.load(Relaxed)
    }

    /// A definition that is only remembered does not count.
    pub fn stored_profiles(&self) -> Profiles {
        if self.is_stored() { self.definition.profiles } else { Profiles::None }
    }

    pub fn is_defined_as(&self, definition: &Definition) -> bool {
        self.definition.difference(definition).is_none()
    }

    /// Whether Redis holds nothing of this board, so that there is nothing to remove or amend.
    pub fn is_absent(&self) -> bool {
        matches!(self.origin, Origin::Unstored { zset_at_name: false, .. })
    }

    /// Whether a ZSET at the board's name holds this board's entries.
    pub fn owns_its_name(&self) -> bool {
        let is_vouched_for = matches!(self.origin, Origin::Stored { .. } | Origin::Unstored { may_adopt: true, .. });
        is_vouched_for && self.definition.lives_at_its_name()
    }

    /// Whether it may take the ZSET at its name if Redis loses its definition. One that has outlived its definition
    /// was written under it.
    pub fn may_adopt_again(&self) -> bool {
        match self.origin {
            Origin::Stored { .. } => self.definition.lives_at_its_name(),
            Origin::Unstored { may_adopt, .. } => may_adopt,
        }
    }

    /// Whether the board, or its schedule of snapshots, was not there yet at this moment.
    pub fn came_after(&self, moment: Moment) -> bool {
        !self.is_stored() || self.snapshots_since_ms >= moment.0
    }

    pub fn snapshot_rules(&self) -> Result<&SnapshotRules> {
        self.definition.snapshots.as_ref().ok_or_else(|| {
            let example = "snapshots = { every = \"day\" }";
            Error::invalid(format!(
                "board {} has no snapshots; define it with some, as in {example}",
                quote(&self.name)
            ))
        })
    }

    /// The error for a call that needs a key which the definition does not have.
    pub fn lacks(&self, key: &str, reason: &str) -> Error {
        Code::Unsupported.error(format!("board {} is defined without {key}, and {reason}", quote(&self.name)))
    }

    pub fn teams(&self) -> Result<&Board> {
        self.teams.as_deref().ok_or_else(|| {
            Error::invalid(format!("board {} has no teams; define it with teams = true", quote(&self.name)))
        })
    }

    pub fn league(&self) -> Result<&League> {
        self.definition.format.league().ok_or_else(|| {
            Code::Unsupported.error(format!("board {} is not a league; define it with league", quote(&self.name)))
        })
    }

    /// One shard of a league.
    pub fn single_shard(&self, shard: usize) -> &Board {
        self.single_shards.get(shard).unwrap_or(self)
    }

    pub fn is_sharded(&self) -> bool {
        self.partitions.len() > 1 || self.joined.is_some()
    }

    pub fn shard_count(&self) -> usize {
        self.joined.as_ref().map_or(self.partitions.len(), |joined| joined.first_shards[joined.boards.len()])
    }

    /// Its sources' boards, or else itself.
    pub fn source_boards(&self) -> Vec<&Board> {
        self.joined.as_ref().map_or_else(|| vec![self], |joined| joined.boards.iter().map(Arc::as_ref).collect())
    }

    /// Whether it is a real period, or a snapshot that was whole when the list was last read.
    pub fn admits(&self, period: &str) -> bool {
        self.source_boards().iter().any(|board| board.snapshots.load().admits(period))
    }

    pub fn shard_of(&self, player: &[u8]) -> usize {
        keys::shard_of(player, self.partitions.len())
    }

    /// For each shard that has some of these players, their places in the list.
    pub fn places_by_shard<'p>(&self, players: impl Iterator<Item = &'p [u8]>) -> BTreeMap<usize, Vec<usize>> {
        let mut by_shard: BTreeMap<usize, Vec<usize>> = BTreeMap::new();
        for (at, player) in players.enumerate() {
            by_shard.entry(self.shard_of(player)).or_default().push(at);
        }
        by_shard
    }
}
