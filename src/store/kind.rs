//! What a script is composed for. A script asks `kind.dense` and the like, and gets only the branches that hold.

use crate::board::definition::{Definition, Layout, Numbering};
use crate::board::field::Kind;
use crate::codec::Codec;
use crate::settings::Word;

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
    /// That adds, and the rows' marks stand in for request ids.
    HasMarks,
    /// The caller wants every row's result, and not only the failures.
    Reports,
    /// The caller's clock keeps the rows out.
    Untimely,
    ManyPeriods,
    // Some row of a write.
    Replaces,
    Combines,
    Adds,
    Compares,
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
    // One script each.
    CountsBelow,
    Seeks,
    Swaps,
    DropsZset,
    MovesZset,
    ClosesPeriod,
    HasWitness,
}

impl Word for Flag {
    const WORDS: &'static [(&'static str, Flag)] = &[
        ("packed", Flag::Packed),
        ("descending", Flag::Descending),
        ("shares_ranks", Flag::SharesRanks),
        ("dense", Flag::Dense),
        ("stamped", Flag::Stamped),
        ("stamps_inverted", Flag::StampsInverted),
        ("lone_number", Flag::LoneNumber),
        ("first_is_number", Flag::FirstIsNumber),
        ("rounds", Flag::Rounds),
        ("capped", Flag::Capped),
        ("ladder", Flag::Ladder),
        ("has_snapshots", Flag::HasSnapshots),
        ("saves", Flag::Saves),
        ("teams", Flag::Teams),
        ("teams_top", Flag::TeamsTop),
        ("times_teams", Flag::TimesTeams),
        ("league", Flag::League),
        ("qualifies", Flag::Qualifies),
        ("attempts", Flag::Attempts),
        ("versions", Flag::Versions),
        ("idles", Flag::Idles),
        ("profiles", Flag::Profiles),
        ("journals", Flag::Journals),
        ("logs_changes", Flag::LogsChanges),
        ("catches_up", Flag::CatchesUp),
        ("restores", Flag::Restores),
        ("expires", Flag::Expires),
        ("indexed", Flag::Indexed),
        ("replayable", Flag::Replayable),
        ("counts_steps", Flag::CountsSteps),
        ("in_load", Flag::InLoad),
        ("has_marks", Flag::HasMarks),
        ("reports", Flag::Reports),
        ("untimely", Flag::Untimely),
        ("many_periods", Flag::ManyPeriods),
        ("replaces", Flag::Replaces),
        ("combines", Flag::Combines),
        ("adds", Flag::Adds),
        ("compares", Flag::Compares),
        ("removes", Flag::Removes),
        ("joins", Flag::Joins),
        ("ranks", Flag::Ranks),
        ("lists_overtaken", Flag::ListsOvertaken),
        ("has_requests", Flag::HasRequests),
        ("has_data", Flag::HasData),
        ("has_versions", Flag::HasVersions),
        ("copies_versions", Flag::CopiesVersions),
        ("expects", Flag::Expects),
        ("uses_attempts", Flag::UsesAttempts),
        ("only_sums", Flag::OnlySums),
        ("counts_below", Flag::CountsBelow),
        ("seeks", Flag::Seeks),
        ("swaps", Flag::Swaps),
        ("drops_zset", Flag::DropsZset),
        ("moves_zset", Flag::MovesZset),
        ("closes_period", Flag::ClosesPeriod),
        ("has_witness", Flag::HasWitness),
    ];
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct ScriptKind(u64);

impl ScriptKind {
    pub fn of_board(definition: &Definition, codec: &Codec) -> ScriptKind {
        let is_packed = definition.layout == Layout::Packed;
        ScriptKind::default()
            .with(Flag::Packed, is_packed)
            .with(Flag::Descending, codec.descending)
            .with(Flag::SharesRanks, definition.numbering != Numbering::Ordinal)
            .with(Flag::Dense, definition.numbering == Numbering::Dense)
            .with(Flag::Stamped, codec.stamp_sign != 0)
            .with(Flag::StampsInverted, codec.stamp_sign < 0)
            .with(Flag::LoneNumber, is_packed && definition.fields[0].kind == Kind::Number)
            .with(Flag::Capped, definition.max_entries.is_some())
            .with(Flag::Rounds, definition.fields[0].rounds)
            .with(Flag::Qualifies, definition.rules.qualifying.is_some())
            .with(Flag::Attempts, definition.rules.max_attempts.is_some())
            .with(Flag::Versions, definition.rules.has_versions)
            .with(Flag::Idles, definition.rules.idle_s.is_some())
            .with(Flag::Profiles, definition.has_profiles)
            .with(Flag::Journals, definition.journal_s.is_some())
            .with(Flag::Ladder, definition.is_ladder)
            .with(Flag::League, definition.league.is_some())
            .with(Flag::Teams, definition.teams.is_some())
            .with(Flag::TeamsTop, definition.teams.is_some_and(|teams| teams.top.is_some()))
            .with(Flag::TimesTeams, definition.teams.is_some() && codec.stamp_sign != 0)
            .with(Flag::FirstIsNumber, definition.fields[0].kind == Kind::Number)
            .with(Flag::HasSnapshots, definition.snapshots.is_some())
            .with(Flag::Saves, definition.snapshots.is_some())
    }

    /// Adds the flag if the condition holds.
    pub fn with(self, flag: Flag, condition: bool) -> ScriptKind {
        ScriptKind(self.0 | u64::from(condition) << flag as u8)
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

    pub fn has(self, flag: Flag) -> bool {
        self.0 & 1 << flag as u8 != 0
    }

    pub fn has_conditions(self) -> bool {
        self.has(Flag::HasVersions) || self.has(Flag::Expects) || self.has(Flag::UsesAttempts)
    }

    /// What `kind.NAME` is in a script: a flag, or something that follows from several.
    pub fn answer(self, name: &str) -> Option<bool> {
        let any = |flags: &[Flag]| flags.iter().any(|&flag| self.has(flag));
        let tracks_changes = any(&[Flag::Dense, Flag::Teams]);
        let has_conditions = self.has_conditions();
        let moves_singly = any(&[Flag::Teams, Flag::Qualifies]);
        let write_needs_old = tracks_changes
            || moves_singly
            || has_conditions
            || !self.has(Flag::Packed)
            || any(&[Flag::Combines, Flag::Journals]);
        Some(match name {
            "tracks_changes" => tracks_changes,
            "has_conditions" => has_conditions,
            "reads_profiles" => self.has(Flag::Profiles) && self.has(Flag::HasData),
            "moves_singly" => moves_singly,
            "follows_moves" => self.has(Flag::Teams) && !self.has(Flag::InLoad),
            "writes_in_turn" => moves_singly || has_conditions || any(&[Flag::Idles, Flag::Journals]),
            "records_removals" => any(&[Flag::Journals, Flag::Saves, Flag::HasVersions]),
            "watches_writes" => any(&[Flag::Saves, Flag::Idles]),
            "exact_number" => self.has(Flag::LoneNumber) && !self.has(Flag::Rounds),
            "only_sums" => self.has(Flag::Packed) && self.has(Flag::OnlySums),
            "has_steps" => self.has(Flag::Combines) && !self.has(Flag::OnlySums),
            "needs_old" => write_needs_old || self.has(Flag::Reports),
            "overwrites" => {
                !write_needs_old
                    && !any(&[
                        Flag::League,
                        Flag::ManyPeriods,
                        Flag::HasRequests,
                        Flag::HasData,
                        Flag::Removes,
                        Flag::Ranks,
                    ])
            }
            "needs_upkeep" => any(&[Flag::Stamped, Flag::Capped, Flag::HasRequests, Flag::Expires, Flag::Indexed]),
            _ => self.has(Flag::parse("flag", name.as_bytes()).ok()?),
        })
    }
}
