//! The one table of what a board stores. Expiry, erasure, copies, backups, merges and the question "is it empty?" all walk it,
//! and a key can be named only through its row. `docs/stored-format.md` says what each holds.

use std::cmp::Ordering;

use crate::script::kind::{Flag, ScriptKind};

/// One kind of key that a partition has.
#[derive(Debug)]
pub struct Part {
    pub name: &'static str,
    pub shape: Shape,
    pub home: Home,
    pub role: Role,
    pub erasure: Erasure,
    pub merging: Merging,
    pub worth: Worth,
    /// The definition key that brings it. Every board may have one without.
    pub owner: Option<&'static str>,
    /// Whether a board of this kind has it.
    pub exists: fn(ScriptKind) -> bool,
    /// Whether a write of this kind may create it later than the ranks, and must then give it their expiry.
    pub may_come_late: fn(ScriptKind) -> bool,
    /// A member may be as large as an entry's data, so fewer make a page.
    pub has_large_members: bool,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Shape {
    Hash,
    Zset,
    Set,
}

/// What there is one for, which decides its name and when it goes.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Home {
    /// `NAME:PERIOD:SCOPE`, and to scripts `ranking.NAME`. It goes when the ranking expires or is cleared.
    Ranking,
    /// `NAME:PERIOD`, and to scripts `ranking.NAME`: all the rankings of a period share it.
    Teams,
    /// `NAME:PERIOD`, and to scripts `keys.NAME`. It goes with its period.
    Period,
    /// `NAME`, and to scripts `keys.NAME`.
    Partition(Swept),
}

/// When a partition's own key is removed.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Swept {
    /// Before the rest of its generation, which turns readers and writers away.
    First,
    /// It lists other keys, and shrinks as they go.
    AsItEmpties,
    WithItsGeneration,
    /// After a rebuild, a queued write may still come to ask whether it was applied. The key expires by itself.
    WithItsBoard,
}

/// What a rebuild and a backup do with it. A ban moves entries between those with `Entries`, and leaves the rest.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Role {
    /// It has the players' sort keys, which are carried as values and stored anew.
    Entries,
    /// A hash from a player's id to JSON that travels with their entry.
    Attachment,
    /// It follows from what is carried, and is built again as that is stored.
    Derived,
    /// It is carried member by member.
    Carried(Routing, Turn),
    /// It serves work that is under way, and is left behind.
    Passing,
    /// Each field has its row in `STATE_FIELDS`.
    State,
}

/// In which shard a carried member belongs.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Routing {
    /// The member is a player's id.
    Player,
    /// The member starts with a player's id, after its length.
    PlayerFirst,
    /// A row's mark goes with its player, and the mark of a finished load to every shard.
    Ledger,
    FirstShard,
    /// Each shard has a count, and readers add them up. So the first can hold their sum.
    Summed,
    /// A board that has such a key keeps its shards.
    SameShard,
}

/// When a backup of a live board reads it, so that the file fits together.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Turn {
    /// It may lag behind the entries in the file.
    BeforeEntries,
    /// It must cover all that the entries in the file show.
    AfterEntries,
}

/// How an erased player leaves it.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Erasure {
    NamesNoPlayer,
    /// As by any removal of the entry.
    WithEntry,
    /// It outlives a removal, so `erase.lua` takes the player's field as well.
    BesideEntry,
    /// By `league.unseat`.
    WithSeat,
    /// The member that is their id goes.
    Member,
    /// Their ban is lifted, unless a realm that the erasure does not cover has banned them.
    Ban,
    /// The members that start with their id go.
    Lines,
    /// By `moves::forget`.
    Moves,
    /// By `ledger::forget_players`.
    Marks,
    /// Their id stays until it lapses, since work that is under way needs it.
    Lapses,
}

/// What a whole merge does with a source's. The target's own is carried as in a rebuild.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Merging {
    StaysBehind,
    /// Its role says it all: it is part of the entries, follows from them, or is the state.
    ByRole,
    /// Each member is a player's id.
    OfPlayer(Fold),
    /// The same, with a team as the value.
    Address,
    /// Each member is a team's scope.
    OfTeam,
    /// Each member starts with a player's id and a scope.
    Request,
    /// The groups get new numbers, as `features/leagues/merging.rs` says.
    League,
}

/// What becomes of the values that several boards have for one player.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Fold {
    SumOfAttempts,
    LatestTime,
    LatestVersion,
    /// The target's, or else the first source's.
    First,
    /// The same, for each key of a profile.
    FirstOfEachKey,
}

/// Whether a board that has it counts as empty. The text names it to the user.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Worth {
    /// It means nothing without other keys.
    Bookkeeping,
    /// Players have a standing on the board, so only `alter_board` or a higher revision can change it.
    Standing(&'static str),
    /// Another definition may replace the board's, as long as this stays or is named in `drop`.
    Extra(&'static str),
}

const OWN: Home = Home::Partition(Swept::WithItsGeneration);
const ENTRIES: Worth = Worth::Standing("entries");

#[rustfmt::skip]
mod rows {
    use crate::store::schema::{ENTRIES, Erasure::*, Flag, Fold::*, Merging::*, Home, Home::*, OWN, Part, Role::*, Routing::*, Shape::*, Swept, Turn::*, Worth::*};

    /// Declares each row as a constant, and lists them all.
    macro_rules! table {
        ($($(#[$about:meta])* $constant:ident = $row:expr;)*) => {
            impl Part {
                $($(#[$about])* pub const $constant: &Part = &$row;)*
                /// A backup reads them in this order.
                pub const ALL: &[&Part] = &[$(Part::$constant),*];
            }
        };
    }

    table! {
        RANKS = Part::new("ranks", Zset, Ranking, Entries, WithEntry, ByRole).worth(ENTRIES);
        POSITIONS = Part::new("positions", Hash, Ranking, Entries, WithEntry, ByRole).only(|kind| !kind.has(Flag::Packed));
        HIDDEN = Part::new("hidden", Hash, Ranking, Entries, WithEntry, ByRole).worth(ENTRIES);
        UNQUALIFIED = Part::new("unqualified", Hash, Ranking, Entries, WithEntry, ByRole).worth(ENTRIES)
            .of("qualifying", |kind| kind.has(Flag::Qualifies)).late(|kind| kind.has(Flag::Qualifies));
        LEVELS = Part::new("levels", Zset, Ranking, Derived, NamesNoPlayer, ByRole).of("ranking", |kind| kind.has(Flag::Dense));
        DATA = Part::new("data", Hash, Ranking, Attachment, WithEntry, ByRole).late(|kind| kind.has(Flag::HasData));
        ATTEMPTS = Part::new("attempts", Hash, Ranking, Carried(Player, BeforeEntries), BesideEntry, OfPlayer(SumOfAttempts))
            .worth(Extra("attempts")).of("max_attempts", |kind| kind.has(Flag::Attempts))
            .late(|kind| kind.has(Flag::UsesAttempts));
        VERSIONS = Part::new("versions", Hash, Ranking, Carried(Player, BeforeEntries), BesideEntry, OfPlayer(LatestVersion))
            .worth(Extra("versions")).of("versions", |kind| kind.has(Flag::Versions))
            .late(|kind| kind.has(Flag::HasVersions));
        WRITTEN = Part::new("written", Zset, Ranking, Carried(Player, BeforeEntries), WithEntry, OfPlayer(LatestTime))
            .of("idle_s", |kind| kind.has(Flag::Idles)).late(|kind| kind.has(Flag::Idles));
        IDLE = Part::new("idle", Zset, OWN, Derived, NamesNoPlayer, ByRole).of("idle_s", |kind| kind.has(Flag::Idles));

        STATE = Part::new("state", Hash, Partition(Swept::First), State, Ban, ByRole);
        RANKINGS = Part::new("rankings", Zset, Partition(Swept::AsItEmpties), Derived, NamesNoPlayer, ByRole);
        PERIODS = Part::new("periods", Zset, Partition(Swept::AsItEmpties), Derived, NamesNoPlayer, ByRole);
        REQUESTS = Part::new("requests", Zset, OWN, Carried(PlayerFirst, AfterEntries), Lapses, Request);
        LOADS = Part::new("loads", Zset, Period, Carried(Ledger, AfterEntries), Marks, StaysBehind);
        CLEARINGS = Part::new("clearings", Zset, Period, Carried(FirstShard, BeforeEntries), NamesNoPlayer, StaysBehind);
        SETTLEMENT = Part::new("settlement", Hash, Period, Carried(FirstShard, BeforeEntries), Lapses, StaysBehind).large();
        CHANGED = Part::new("changed", Set, OWN, Passing, Lapses, StaysBehind);
        MOVES = Part::new("moves", Zset, OWN, Passing, Moves, StaysBehind);
        REPLAYS = Part::new("replays", Hash, Partition(Swept::WithItsBoard), Passing, Lapses, StaysBehind);

        PROFILES = Part::new("profiles", Hash, OWN, Carried(Player, BeforeEntries), Member, OfPlayer(FirstOfEachKey)).large()
            .worth(Extra("profiles")).of("profiles", |kind| kind.has(Flag::Profiles));
        /// It comes before the lines, since storing one may lower its player's time.
        JOURNALED = Part::new("journaled", Zset, OWN, Carried(Player, AfterEntries), Member, StaysBehind)
            .of("journal_s", |kind| kind.has(Flag::Journals));
        JOURNAL = Part::new("journal", Zset, OWN, Carried(PlayerFirst, AfterEntries), Lines, StaysBehind).large()
            .worth(Extra("a journal")).of("journal_s", |kind| kind.has(Flag::Journals));

        /// What is owed is built before any copy begins.
        SAVED = Part::new("saved", Hash, Ranking, Passing, BesideEntry, StaysBehind).worth(ENTRIES).of_snapshots();
        SAVING = Part::new("saving", Set, OWN, Passing, NamesNoPlayer, StaysBehind).of_snapshots();
        LEFT_OUT = Part::new("left_out", Hash, Period, Carried(Summed, BeforeEntries), NamesNoPlayer, StaysBehind).of_snapshots();

        MOVED_TO = Part::new("moved_to", Hash, Ranking, Carried(Player, AfterEntries), BesideEntry, Address)
            .worth(Extra("moves between teams")).of_teams();

        MEMBER_TIMES = Part::new("member_times", Zset, Ranking, Derived, WithEntry, ByRole)
            .of("teams", |kind| kind.has(Flag::TimesTeams) && !kind.has(Flag::TeamsTop)).late(|_| true);
        TEAM_RANKS = Part::new("team_ranks", Zset, Home::Teams, Derived, NamesNoPlayer, ByRole).of_teams();
        TEAM_POSITIONS = Part::new("team_positions", Hash, Home::Teams, Derived, NamesNoPlayer, ByRole).of_teams();
        TEAM_LEVELS = Part::new("team_levels", Zset, Home::Teams, Derived, NamesNoPlayer, ByRole)
            .of("teams", |kind| kind.has(Flag::Teams) && kind.has(Flag::Dense));
        TEAM_SUMS = Part::new("team_sums", Hash, Home::Teams, Derived, NamesNoPlayer, ByRole).of_teams()
            .late(|kind| kind.has(Flag::Teams));
        TEAM_DATA = Part::new("team_data", Hash, OWN, Carried(FirstShard, BeforeEntries), NamesNoPlayer, OfTeam).large()
            .worth(Extra("its teams' data")).of_teams();
        TEAM_RESULTS = Part::new("team_results", Hash, Period, Carried(FirstShard, BeforeEntries), NamesNoPlayer, StaysBehind).of_teams();

        RESULT = Part::new("result", Hash, Ranking, Attachment, WithEntry, ByRole).of_league();
        /// Each of these has all that the one before it needs.
        SEATS = Part::new("seats", Hash, Period, Carried(SameShard, AfterEntries), WithSeat, League).of_league();
        GROUPS = Part::new("groups", Hash, Period, Carried(SameShard, AfterEntries), NamesNoPlayer, League).of_league();
        LEAGUE_PLAYERS = Part::new("league_players", Hash, OWN, Carried(SameShard, AfterEntries), WithSeat, League)
            .worth(Standing("its players' tiers")).of_league();
        LEAGUE_TIERS = Part::new("league_tiers", Hash, OWN, Carried(SameShard, AfterEntries), WithSeat, OfPlayer(First))
            .worth(Extra("tiers from set_tier")).of_league();
        LEAGUE_UNFIXED = Part::new("league_unfixed", Hash, OWN, Carried(SameShard, AfterEntries), NamesNoPlayer, League).of_league();
    }
}

/// What a copy does with a field of a partition's state.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum StateRole {
    Ban,
    ClosedPeriod,
    SnapshotList,
    /// It is read once, when the copy ends.
    CarriedLast,
    /// It follows from what is carried, or serves work that is under way.
    NotCarried,
}

/// A name that ends in a colon stands for all that start with it.
const STATE_FIELDS: &[(&str, StateRole)] = &[
    ("ban:", StateRole::Ban),
    ("closed:", StateRole::ClosedPeriod),
    ("snapshots", StateRole::SnapshotList),
    ("snapshots:", StateRole::CarriedLast),
    ("journal_from", StateRole::CarriedLast),
    ("epoch", StateRole::NotCarried),
    ("open", StateRole::NotCarried),
    ("stamp", StateRole::NotCarried),
    ("place", StateRole::NotCarried),
    ("bans", StateRole::NotCarried),
    ("ledger_changes", StateRole::NotCarried),
    ("league_changes", StateRole::NotCarried),
    ("steps:", StateRole::NotCarried),
    ("retired:", StateRole::NotCarried),
];

pub fn state_role(field: &[u8]) -> Option<StateRole> {
    let matches = |name: &str| field == name.as_bytes() || name.ends_with(':') && field.starts_with(name.as_bytes());
    STATE_FIELDS.iter().find(|(name, _)| matches(name)).map(|(_, role)| *role)
}

impl Part {
    const fn new(name: &'static str, shape: Shape, home: Home, role: Role, erasure: Erasure, merging: Merging) -> Part {
        let (worth, owner, has_large_members) = (Worth::Bookkeeping, None, false);
        Part {
            name,
            shape,
            home,
            role,
            erasure,
            merging,
            worth,
            owner,
            exists: |_| true,
            may_come_late: |_| false,
            has_large_members,
        }
    }

    const fn worth(self, worth: Worth) -> Part {
        Part { worth, ..self }
    }

    const fn only(self, exists: fn(ScriptKind) -> bool) -> Part {
        Part { exists, ..self }
    }

    const fn of(self, owner: &'static str, exists: fn(ScriptKind) -> bool) -> Part {
        Part { owner: Some(owner), exists, ..self }
    }

    const fn of_snapshots(self) -> Part {
        self.of("snapshots", |kind| kind.has(Flag::HasSnapshots))
    }

    const fn of_teams(self) -> Part {
        self.of("teams", |kind| kind.has(Flag::Teams))
    }

    const fn of_league(self) -> Part {
        self.of("league", |kind| kind.has(Flag::League))
    }

    const fn late(self, may_come_late: fn(ScriptKind) -> bool) -> Part {
        Part { may_come_late, ..self }
    }

    const fn large(self) -> Part {
        Part { has_large_members: true, ..self }
    }

    pub fn named(name: &str) -> Option<&'static Part> {
        Part::all().find(|part| part.name == name)
    }

    /// Its place in `ALL`.
    pub fn number(&self) -> u8 {
        Part::all().position(|part| part == self).unwrap_or_default() as u8
    }

    pub fn all() -> impl Iterator<Item = &'static Part> + Clone {
        Part::ALL.iter().copied()
    }

    /// Those that a board of this kind has.
    pub fn of_kind(kind: ScriptKind) -> impl Iterator<Item = &'static Part> + Clone {
        Part::all().filter(move |part| (part.exists)(kind))
    }

    pub fn attachments(kind: ScriptKind) -> impl Iterator<Item = &'static Part> {
        Part::of_kind(kind).filter(|part| part.role == Role::Attachment)
    }

    /// Where a board of this kind has its entries by id: those short of `qualifying`, the ranked, and the hidden.
    pub fn entries_by_id(kind: ScriptKind) -> Vec<&'static Part> {
        let parts = [Part::UNQUALIFIED, Part::ranked_by_id(kind), Part::HIDDEN];
        parts.into_iter().filter(|part| (part.exists)(kind)).collect()
    }

    pub fn ranked_by_id(kind: ScriptKind) -> &'static Part {
        if kind.has(Flag::Packed) { Part::RANKS } else { Part::POSITIONS }
    }

    /// Whether its name or its members speak of periods or of a league's groups.
    pub fn names_rankings(&self) -> bool {
        !matches!(self.home, Home::Partition(_)) || matches!(self.owner, Some("journal_s" | "league"))
    }

    /// Whether scripts know it as `ranking.NAME`.
    pub fn is_of_ranking(&self) -> bool {
        matches!(self.home, Home::Ranking | Home::Teams)
    }
}

impl Shape {
    /// The command that gives some members' values or scores.
    pub fn read_command(self) -> &'static str {
        match self {
            Shape::Hash => "HMGET",
            Shape::Zset => "ZMSCORE",
            Shape::Set => "SMISMEMBER",
        }
    }

    pub fn remove_command(self) -> &'static str {
        match self {
            Shape::Hash => "HDEL",
            Shape::Zset => "ZREM",
            Shape::Set => "SREM",
        }
    }

    pub fn size_command(self) -> &'static str {
        match self {
            Shape::Hash => "HLEN",
            Shape::Zset => "ZCARD",
            Shape::Set => "SCARD",
        }
    }

    pub fn scan_command(self) -> &'static str {
        match self {
            Shape::Hash => "HSCAN",
            Shape::Zset => "ZSCAN",
            Shape::Set => "SSCAN",
        }
    }
}

impl PartialEq for Part {
    fn eq(&self, other: &Part) -> bool {
        self.name == other.name
    }
}

impl Eq for Part {}

impl PartialOrd for Part {
    fn partial_cmp(&self, other: &Part) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl Ord for Part {
    fn cmp(&self, other: &Part) -> Ordering {
        self.name.cmp(other.name)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const MANUAL: &str = include_str!("../../docs/stored-format.md");

    /// The specs read the table there, and compare it with what Redis holds.
    #[test]
    fn the_manual_has_the_same_rows() {
        let describe = |part: &Part| {
            let one_for_each = match part.home {
                Home::Ranking => "ranking",
                Home::Teams | Home::Period => "period",
                Home::Partition(_) => "partition",
            };
            let in_a_copy = match part.role {
                Role::Entries | Role::Attachment | Role::Carried(..) | Role::State => "carried",
                Role::Derived => "derived",
                Role::Passing => "passing",
            };
            format!("| `{}` | {:?} | {one_for_each} | {in_a_copy}", part.name, part.shape).to_lowercase()
        };
        let rows = MANUAL.lines().skip_while(|line| !line.starts_with("| `PART` |")).skip(2);
        let rows = rows.map_while(|line| Some(line.rsplit_once(" | ")?.0));
        assert_eq!(rows.collect::<Vec<_>>(), Part::all().map(describe).collect::<Vec<_>>());
    }

    #[test]
    fn the_manual_has_every_field_of_the_state() {
        for (name, _) in STATE_FIELDS {
            assert!(MANUAL.contains(&format!("| `{name}")), "{name}");
        }
    }
}
