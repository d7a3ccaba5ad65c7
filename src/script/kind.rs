//! What a script is composed for. A script asks `kind.dense` and the like, and gets only the branches that hold.

use crate::board::definition::{Definition, Layout, Numbering};
use crate::board::field::Kind;
use crate::board::format::Format;
use crate::codec::Codec;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Flag {
    // The board.
    Packed,
    Descending,
    SharesRanks,
    Dense,
    Stamped,
    StampsInverted,
    /// The score is one field that may hold fractions.
    LoneNumber,
    FirstIsNumber,
    /// The first field has `rounds`.
    Rounds,
    Capped,
    Ladder,
    HasSnapshots,
    /// Before an entry changes, it is saved for the snapshots that are owed. A copy or a snapshot itself has no need.
    Saves,
    Teams,
    /// Only a team's best members count.
    TeamsTop,
    /// A team has a time for the tiebreak.
    TimesTeams,
    League,
    /// Entries that are short of `qualifying` are kept apart.
    Qualifies,
    Attempts,
    RenewsAttempts,
    Versions,
    Idles,
    Profiles,
    Journals,
    /// `alter_board` is copying it, and must learn what is written.
    LogsChanges,
    /// It is that copy. Two players of a ladder may share a place until it has caught up.
    CatchesUp,
    /// Entries are being put in a generation that nobody reads yet.
    Restores,
    // The ranking.
    Expires,
    Indexed,
    // The call.
    Replayable,
    CountsSteps,
    /// The rows are of a merge or an import.
    InLoad,
    /// Of a merge, which fills the very scope that it names.
    InMerge,
    /// The load adds, and the rows' marks stand in for request ids.
    HasMarks,
    /// The caller wants every row's result, and not only the failures.
    Reports,
    /// The caller's clock keeps the rows out.
    Untimely,
    ManyPeriods,
    /// Times for the tiebreak follow `set_time`.
    MovedClock,
    // Some row of a write.
    Replaces,
    Combines,
    Adds,
    Compares,
    /// A sum has a floor or a ceiling.
    Stops,
    Carries,
    Removes,
    Joins,
    Ranks,
    ListsOvertaken,
    HasRequests,
    HasData,
    HasVersions,
    /// The version is that of another entry, so it may be the same as the player's last.
    CopiesVersions,
    Expects,
    UsesAttempts,
    /// Every program of a write only adds to a packed board's integers.
    OnlySums,
    /// Every program of a write replaces the whole entry or leaves it, so that the keys alone decide.
    OnlyContests,
    // One script each.
    /// The partition is a realm's.
    SharesProfiles,
    CountsBelow,
    Seeks,
    Swaps,
    DropsZset,
    MovesZset,
    ClosesPeriod,
    HasWitness,
}

/// What follows from several flags.
#[derive(Clone, Copy)]
pub enum Inferred {
    TracksChanges,
    HasConditions,
    ReadsProfiles,
    MovesSingly,
    FollowsMoves,
    WritesInTurn,
    RecordsRemovals,
    WatchesWrites,
    ExactNumber,
    HasSteps,
    NeedsOld,
    Overwrites,
    NeedsTidying,
    NeedsUpkeep,
}

/// What a script can ask: `kind.has_data` is `Flag::HasData`, and `kind.needs_old` is `Inferred::NeedsOld`.
pub trait Question: Sync {
    fn holds_for(&self, kind: ScriptKind) -> bool;
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct ScriptKind(u128);

impl ScriptKind {
    pub fn of_board(definition: &Definition, codec: &Codec) -> ScriptKind {
        let is_packed = definition.layout == Layout::Packed;
        let none = ScriptKind::default();
        let of_format = match definition.format {
            Format::Plain | Format::Span => none,
            Format::Ladder => none.with(Flag::Ladder, true),
            Format::League(_) => none.with(Flag::League, true),
            Format::Teams(teams) => none
                .with(Flag::Teams, true)
                .with(Flag::TeamsTop, teams.top.is_some())
                .with(Flag::TimesTeams, codec.stamp_sign != 0),
        };
        of_format
            .with(Flag::Packed, is_packed)
            .with(Flag::Descending, codec.descending)
            .with(Flag::SharesRanks, definition.numbering != Numbering::Ordinal)
            .with(Flag::Dense, definition.numbering == Numbering::Dense)
            .with(Flag::Stamped, codec.stamp_sign != 0)
            .with(Flag::StampsInverted, codec.stamp_sign < 0)
            .with(Flag::LoneNumber, is_packed && definition.fields[0].kind == Kind::Number)
            .with(Flag::Capped, definition.max_entries.is_some())
            .with(Flag::Rounds, definition.fields[0].rounds)
            .with(Flag::Qualifies, definition.qualifying.is_some())
            .with(Flag::Attempts, definition.max_attempts.is_some())
            .with(Flag::RenewsAttempts, definition.renews_attempts())
            .with(Flag::Versions, definition.has_versions)
            .with(Flag::Idles, definition.idle_s.is_some())
            .with(Flag::Profiles, definition.has_profiles())
            .with(Flag::Journals, definition.journal_s.is_some())
            .with(Flag::FirstIsNumber, definition.fields[0].kind == Kind::Number)
            .with(Flag::HasSnapshots, definition.snapshots.is_some())
            .with(Flag::Saves, definition.snapshots.is_some())
    }

    /// Adds the flag if the condition holds.
    pub fn with(self, flag: Flag, condition: bool) -> ScriptKind {
        ScriptKind(self.0 | u128::from(condition) << flag as u8)
    }

    pub fn without(self, flag: Flag) -> ScriptKind {
        ScriptKind(self.0 & !(1 << flag as u8))
    }

    /// For a script that changes a snapshot, whose entries are not saved, timed or journaled.
    pub fn of_snapshot(self) -> ScriptKind {
        self.without(Flag::Saves).without(Flag::Idles).without(Flag::Journals)
    }

    pub fn union(self, other: ScriptKind) -> ScriptKind {
        ScriptKind(self.0 | other.0)
    }

    pub fn has(self, question: impl Question) -> bool {
        question.holds_for(self)
    }

    #[cfg(test)]
    pub fn from_bits(bits: u128) -> ScriptKind {
        ScriptKind(bits)
    }
}

impl Question for Flag {
    fn holds_for(&self, kind: ScriptKind) -> bool {
        kind.0 & 1 << *self as u8 != 0
    }
}

impl Question for Inferred {
    fn holds_for(&self, kind: ScriptKind) -> bool {
        use Flag::*;
        use Inferred::*;
        let any = |questions: &[&dyn Question]| questions.iter().any(|question| question.holds_for(kind));
        let write_needs_old =
            || !kind.has(Packed) || any(&[&TracksChanges, &MovesSingly, &HasConditions, &Combines, &Journals]);
        match self {
            TracksChanges => any(&[&Dense, &Teams]),
            HasConditions => kind.has(HasVersions) || kind.has(Expects) || kind.has(UsesAttempts),
            ReadsProfiles => kind.has(Profiles) && kind.has(HasData),
            MovesSingly => any(&[&Teams, &Qualifies]),
            FollowsMoves => kind.has(Teams) && !kind.has(InMerge),
            WritesInTurn => any(&[&MovesSingly, &HasConditions, &Idles, &Journals, &Carries]),
            RecordsRemovals => any(&[&Journals, &Saves, &HasVersions]),
            WatchesWrites => any(&[&Saves, &Idles]),
            ExactNumber => kind.has(LoneNumber) && !kind.has(Rounds),
            HasSteps => kind.has(Combines) && !any(&[&OnlySums, &OnlyContests]),
            NeedsOld => write_needs_old() || kind.has(Reports),
            Overwrites => {
                !write_needs_old() && !any(&[&League, &ManyPeriods, &HasRequests, &HasData, &Removes, &Ranks])
            }
            NeedsTidying => any(&[&Capped, &HasRequests, &Expires, &Indexed]),
            NeedsUpkeep => any(&[&Stamped, &NeedsTidying]),
        }
    }
}
