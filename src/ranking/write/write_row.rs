//! One row of a write, and how the scripts get it.

use crate::script::kind::{Flag, Inferred, ScriptKind};
use crate::script::packer::Packer;
use crate::store::board::Board;
use crate::store::program::Program;

#[derive(Clone, Copy, PartialEq)]
pub enum RowAction {
    Write,
    WriteAndRank,
    Remove,
    Join,
    Swap,
}

/// Whose place on a ladder a winner takes.
pub struct Loser {
    pub player: Vec<u8>,
    pub expected_rank: Option<u64>,
}

/// `conditions.lua` describes them.
#[derive(Default)]
pub struct RowConditions {
    pub version: Option<i64>,
    pub is_version_copied: bool,
    pub expect: Option<Vec<u8>>,
    pub max_attempts: Option<u64>,
    pub renewed_at: Option<i64>,
}

pub struct WriteRow<'a> {
    pub player: &'a [u8],
    pub action: RowAction,
    /// The key that a newcomer gets; `None` if the values do not fit alone, and empty if they may on top of a carry.
    pub key: Option<Vec<u8>>,
    /// How to combine with an entry that is there; `None` to replace it.
    pub program: Option<Program>,
    /// `None` for the time at which Redis applies the row.
    pub stamp: Option<u64>,
    pub request: Option<Vec<u8>>,
    pub data: Option<&'a [u8]>,
    pub loser: Option<&'a Loser>,
    /// How many leaders to look through for those whom it overtakes. Such a row has a script to itself.
    pub overtaken_among: Option<u64>,
    /// In a league, where the player would be seated: their bracket, and how many seats a group has now.
    pub seating: Option<(&'a [u8], u64)>,
    pub conditions: RowConditions,
}

impl WriteRow<'_> {
    /// Whether sending it twice would count it twice.
    pub fn accumulates(&self) -> bool {
        let counts = self.loser.is_some()
            || self.conditions.max_attempts.is_some()
            || self.program.as_ref().is_some_and(Program::adds);
        counts && self.request.is_none() && self.conditions.version.is_none()
    }

    pub fn needs(&self) -> ScriptKind {
        let program = self.program.as_ref();
        ScriptKind::default()
            .with(Flag::Removes, self.action == RowAction::Remove)
            .with(Flag::Joins, self.action == RowAction::Join)
            .with(Flag::Ranks, self.action == RowAction::WriteAndRank)
            .with(Flag::ListsOvertaken, self.overtaken_among.is_some())
            .with(Flag::Replaces, self.action != RowAction::Remove && program.is_none())
            .with(Flag::Combines, program.is_some())
            .with(Flag::Adds, program.is_some_and(Program::adds))
            .with(Flag::Compares, program.is_some_and(Program::compares))
            .with(Flag::Stops, program.is_some_and(Program::stops))
            .with(Flag::HasRequests, self.request.is_some())
            .with(Flag::HasData, self.data.is_some())
            .with(Flag::HasVersions, self.conditions.version.is_some())
            .with(Flag::CopiesVersions, self.conditions.is_version_copied)
            .with(Flag::Expects, self.conditions.expect.is_some())
            .with(Flag::UsesAttempts, self.conditions.max_attempts.is_some())
    }
}

pub fn pack_program(out: &mut Packer, row: &WriteRow, board: &Board, kind: ScriptKind) {
    if kind.has(Flag::OnlyContests) {
        return out.flag(row.program.is_some());
    }
    let pack = if kind.has(Flag::OnlySums) { Program::pack_sum } else { Program::pack_steps };
    out.optional(row.program.as_ref(), |out, program| pack(program, board, out));
}

pub fn pack_conditions(out: &mut Packer, row: &WriteRow) {
    let RowConditions { version, expect, max_attempts, renewed_at, .. } = &row.conditions;
    out.begin_record(
        [version.is_some(), expect.is_some(), max_attempts.is_some(), renewed_at.is_some()]
            .into_iter()
            .filter(|&has| has)
            .count(),
    );
    if let Some(version) = version {
        out.text("version");
        out.text(version.to_be_bytes());
    }
    if let Some(expect) = expect {
        out.text("expect");
        out.text(expect);
    }
    if let Some(most) = max_attempts {
        out.text("max_attempts");
        out.integer(*most);
    }
    if let Some(time) = renewed_at {
        out.text("renewed_at");
        out.integer(*time);
    }
}

/// As a record of only what it has.
pub fn pack_row(out: &mut Packer, row: &WriteRow, board: &Board, kind: ScriptKind) {
    let mark = |action| (row.action == action).then_some(&[][..]);
    let texts = [
        ("id", Some(row.player)),
        ("key", row.key.as_deref()),
        ("data", row.data),
        ("request", row.request.as_deref()),
        ("loser", row.loser.map(|loser| &loser.player[..])),
        ("bracket", row.seating.map(|(bracket, _)| bracket).filter(|bracket| !bracket.is_empty())),
        ("removes", mark(RowAction::Remove)),
        ("ranks", mark(RowAction::WriteAndRank)),
    ];
    let numbers = [
        ("stamp", row.stamp),
        ("expected_rank", row.loser.and_then(|loser| loser.expected_rank)),
        ("seats", row.seating.map(|(_, seats)| seats)),
    ];
    let texts = texts.iter().filter_map(|&(name, text)| Some((name, text?)));
    let numbers = numbers.iter().filter_map(|&(name, number)| Some((name, number?)));
    out.begin_record(
        texts.clone().count()
            + numbers.clone().count()
            + usize::from(row.program.is_some())
            + usize::from(kind.has(Inferred::HasConditions)),
    );
    if kind.has(Inferred::HasConditions) {
        out.text("conditions");
        pack_conditions(out, row);
    }
    for (name, text) in texts {
        out.text(name);
        out.text(text);
    }
    for (name, number) in numbers {
        out.text(name);
        out.integer(number);
    }
    if row.program.is_some() {
        out.text("program");
        pack_program(out, row, board, kind);
    }
}

pub fn pack_run(out: &mut Packer, run: &[&WriteRow], board: &Board, kind: ScriptKind) {
    type Column<'a> = (&'static str, bool, &'a dyn Fn(&mut Packer, &&WriteRow));
    let columns: [Column; 7] = [
        ("ids", true, &|out, row| out.text(row.player)),
        ("keys", true, &|out, row| out.optional(row.key.as_ref(), Packer::text)),
        ("programs", kind.has(Flag::Combines), &|out, row| pack_program(out, row, board, kind)),
        ("stamps", kind.has(Flag::Stamped), &|out, row| out.optional(row.stamp, Packer::integer)),
        ("requests", kind.has(Flag::HasRequests), &|out, row| out.text(row.request.as_deref().unwrap_or_default())),
        ("conditions", kind.has(Inferred::HasConditions), &|out, row| pack_conditions(out, row)),
        ("data", kind.has(Flag::HasData), &|out, row| out.optional(row.data, Packer::text)),
    ];
    let wanted = columns.iter().filter(|(_, is_wanted, _)| *is_wanted);
    out.begin_record(1 + wanted.clone().count());
    out.text("action");
    out.text(match run[0].action {
        RowAction::Write | RowAction::Join | RowAction::Swap => "write",
        RowAction::WriteAndRank => "rank",
        RowAction::Remove => "remove",
    });
    for (name, _, pack) in wanted {
        out.text(name);
        out.list(run, pack);
    }
}
