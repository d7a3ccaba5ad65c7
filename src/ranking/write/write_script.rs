//! The wrapper of the write scripts: some rows for one ranking of one partition.

use super::write_row::{WriteRow, pack_conditions, pack_program, pack_row, pack_run};
use crate::board::format::Format;
use crate::command::Command;
use crate::error::Result;
use crate::features::events::opening_rules::Untimely;
use crate::features::leagues::league_script;
use crate::features::ratings::carry_script;
use crate::script::call::ScriptCall;
use crate::script::kind::Flag;
use crate::script::library::{WRITE_LADDER, WRITE_LEAGUE, WRITE_MANY, WRITE_ONE, WRITE_SPAN};
use crate::script::packer::Packer;
use crate::store::caches::memory::QueueWriter;
use crate::store::context::Context;
use crate::store::jobs::steps::StepCounter;
use crate::store::rankings::ledger::{LoadKind, Marks};
use crate::store::rankings::ranking::Ranking;
use crate::store::schema::Part;
use crate::store::script_args::{pack_marker, pack_periods, pack_untimely, runs};

/// The merge or the import that some rows are part of.
#[derive(Clone, Copy)]
pub struct LoadJob<'a> {
    pub kind: LoadKind,
    pub steps: &'a StepCounter,
    /// If it adds. Each row's request is then its mark.
    pub marks: Option<&'a Marks>,
}

pub struct Chunk<'a> {
    pub ranking: &'a Ranking<'a>,
    /// With a span, the same scope in the periods that follow.
    pub later: &'a [Ranking<'a>],
    pub untimely: Option<Untimely>,
    pub shard: usize,
    pub rows: &'a [&'a WriteRow<'a>],
    /// Whether every row's result is wanted, and not only the failures.
    pub reports: bool,
    pub writer: Option<&'a QueueWriter<'a>>,
    pub job: Option<LoadJob<'a>>,
}

impl Chunk<'_> {
    pub fn command(&self, ctx: &Context) -> Result<Command> {
        let (ranking, board) = (self.ranking, self.ranking.board);
        let (epoch, partition, first) = (board.epoch_for_writes()?, &board.partitions[self.shard], self.rows[0]);
        let marks = self.job.and_then(|job| job.marks);
        let mut programs = self.rows.iter().filter_map(|row| row.program.as_ref());
        let has_programs = programs.clone().next().is_some();
        let kind = self
            .rows
            .iter()
            .fold(ranking.script_kind(), |kind, row| kind.union(row.needs()))
            .with(Flag::Carries, has_programs && board.definition.carries())
            .with(Flag::OnlySums, has_programs && programs.clone().all(|program| program.is_sum(board)))
            .with(Flag::OnlyContests, has_programs && programs.all(|program| program.is_contest(board)))
            .with(Flag::Untimely, self.untimely.is_some())
            .with(Flag::ManyPeriods, !self.later.is_empty())
            .with(Flag::MovedClock, ctx.memory.clock.is_set())
            .with(Flag::Reports, self.reports)
            .with(Flag::Replayable, self.writer.is_some())
            .with(Flag::InLoad, self.job.is_some())
            .with(Flag::InMerge, self.job.is_some_and(|job| matches!(job.kind, LoadKind::Merge)))
            .with(Flag::HasMarks, marks.is_some())
            .with(Flag::CountsSteps, self.job.is_some());
        let source = match board.definition.format {
            Format::League(_) => &WRITE_LEAGUE,
            Format::Ladder => &WRITE_LADDER,
            Format::Span if !self.later.is_empty() => &WRITE_SPAN,
            Format::Plain | Format::Span | Format::Teams(_) => {
                if self.rows.len() == 1 && self.reports && self.job.is_none() { &WRITE_ONE } else { &WRITE_MANY }
            }
        };
        let mut call = if board.definition.format.seats_players() {
            league_script::call(source, kind, ranking, self.shard)
        } else {
            let may_empty_a_key = kind.has(Flag::Removes) || kind.has(Flag::Capped) || kind.has(Flag::Qualifies);
            let mut call = ScriptCall::on(source, kind, partition).ranking(|part| ranking.key(self.shard, part));
            for later in self.later {
                call = call.ranking(|part| later.key(self.shard, part));
            }
            call.declare(may_empty_a_key.then(|| partition.never_stored()))
        };
        if kind.has(Flag::Carries) {
            call = carry_script::with_previous_keys(ctx, call, ranking, self.shard)?;
        }
        if let Some(marks) = marks {
            call = call.with_key(Part::REQUESTS.name, partition.of_period(Part::LOADS, &marks.period));
        }
        let call = call.expecting(128 + 96 * self.rows.len());
        Ok(call.write(|name, out| match name {
            "epoch" => out.text(epoch),
            "id" => out.text(first.player),
            "key" => out.optional(first.key.as_ref(), Packer::text),
            "program" => pack_program(out, first, board, kind),
            "carry" => carry_script::pack_steps(board, out),
            "stamp" => out.optional(first.stamp, Packer::integer),
            "request" => out.optional(first.request.as_ref(), Packer::text),
            "data" => out.optional(first.data, Packer::text),
            "conditions" => pack_conditions(out, first),
            "untimely" => pack_untimely(self.untimely, out),
            "closed_fields" | "later_ms" => pack_periods(ranking, self.later, name, out),
            "overtaken_among" => out.optional(first.overtaken_among, Packer::integer),
            "runs" => {
                out.list(runs(self.rows, |row| (row.player, row.action)), |out, run| pack_run(out, run, board, kind))
            }
            "rows" => out.list(self.rows, |out, row| pack_row(out, row, board, kind)),
            "scores" => {
                out.begin_list(2 * self.rows.len());
                for row in self.rows {
                    out.optional(row.key.as_ref(), Packer::text);
                    out.text(row.player);
                }
            }
            "steps_field" => out.optional(self.job.map(|job| &job.steps.field), Packer::text),
            "load_letter" => out.optional(self.job, |out, job| out.text([job.kind as u8])),
            "finished_mark" => out.optional(marks.map(Marks::finished), Packer::text),
            "marks_period" => out.optional(marks.map(|marks| &marks.period), Packer::text),
            "marks_ttl_ms" => out
                .optional(marks.and_then(|marks| marks.ttl_ms(ctx, board)), |out, ttl_ms| out.text(ttl_ms.to_string())),
            "writer" | "sequence" | "marker_ttl_ms" => pack_marker(ctx, self.writer, name, out),
            _ => league_script::pack_of_period(ctx, ranking, self.shard, name, out),
        }))
    }
}
