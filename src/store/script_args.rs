//! The arguments that modules read of the board and of a ranking, whichever script they are in.

use foldhash::{HashSet, HashSetExt};

use super::board::Board;
use super::caches::memory::QueueWriter;
use super::context::Context;
use super::rankings::ranking::Ranking;
use super::{program, state};
use crate::features::events::opening_rules::Untimely;
use crate::limits;
use crate::script::packer::Packer;

/// Few enough that one script holds Redis for about a millisecond.
pub const CHUNK_ROWS: usize = 128;

pub fn pack_of_board(ctx: &Context, board: &Board, name: &str, out: &mut Packer) {
    let definition = &board.definition;
    match name {
        "key_bytes" => out.integer(board.codec.key_bytes()),
        "capacity" => out.optional(definition.shard_capacity(), Packer::integer),
        "max_entries" => out.optional(definition.max_entries, Packer::integer),
        "request_ttl_ms" => out.integer(definition.request_ttl_s * 1000),
        "first_unit" => out.integer(program::unit(&definition.fields, 0) as i64),
        "team_top" => out.optional(definition.format.teams().and_then(|teams| teams.top), Packer::integer),
        "qualifying" => out.optional(definition.qualifying, |out, least| out.text(board.codec.cell(0, least))),
        "journal_lines" => out.integer(limits::JOURNAL_LINES),
        "remembered_moves" => out.integer(limits::MOVE_NOTES),
        "span" => out.optional(definition.span(), Packer::integer),
        "set_time_ms" => out.optional(ctx.memory.clock.set_time_ms(), Packer::integer),
        "stamp_offset_us" => out.integer(ctx.memory.clock.stamp_offset_us()),
        "schedule" => pack_schedule(ctx, board, out),
        _ => out.unknown(name),
    }
}

pub fn pack_of_ranking(ctx: &Context, ranking: &Ranking, name: &str, out: &mut Packer) {
    match name {
        "closed_field" => out.text(state::closed_field(&ranking.id.period)),
        "ranking" => out.text(ranking.id.to_bytes()),
        "scope" => out.text(&ranking.id.scope),
        "ttl_ms" => out.optional(ranking.ttl_ms, Packer::integer),
        "expires_at_ms" => {
            let by_redis_clock = ranking.expires_at.filter(|_| !ctx.memory.clock.is_set());
            out.optional(by_redis_clock.map(|seconds| seconds * 1000), Packer::integer);
        }
        _ => pack_of_board(ctx, ranking.board, name, out),
    }
}

/// The arguments of `spans.lua`.
pub fn pack_periods(first: &Ranking, later: &[Ranking], name: &str, out: &mut Packer) {
    out.begin_list(1 + later.len());
    for ranking in [first].into_iter().chain(later) {
        match name {
            "closed_fields" => out.text(state::closed_field(&ranking.id.period)),
            _ => out.integer(ranking.ttl_ms.zip(first.ttl_ms).map_or(0, |(own, first)| own - first)),
        }
    }
}

/// As `status.lua` spells it.
pub fn pack_untimely(untimely: Option<Untimely>, out: &mut Packer) {
    out.optional(untimely, |out, untimely| out.text(if untimely == Untimely::TooLate { "c" } else { "e" }));
}

/// The arguments of `replay.lua`.
pub fn pack_marker(ctx: &Context, writer: Option<&QueueWriter>, name: &str, out: &mut Packer) {
    match (name, writer) {
        ("writer", Some(writer)) => out.text(&writer.id),
        ("sequence", Some(writer)) => out.integer(writer.sequence),
        ("marker_ttl_ms", _) => out.integer(ctx.marker_ttl_ms()),
        _ => out.unknown(name),
    }
}

/// When the schedule began, its moments on either side of now or else zeros, and the time if it was set or else -1.
fn pack_schedule(ctx: &Context, board: &Board, out: &mut Packer) {
    let (clock, rules) = (&ctx.memory.clock, board.definition.snapshots.as_ref());
    let now_ms = clock.now_ms();
    let (last, next) = rules.and_then(|rules| rules.moments_around(now_ms)).unwrap_or_default();
    let numbers = [board.snapshots_since_ms, last, next, if clock.is_set() { now_ms } else { -1 }];
    out.text(numbers.map(|number| (number as f64).to_be_bytes()).as_flattened());
}

/// Splits rows where a player comes again or the action changes. Each run is read and written with one command.
pub fn runs<'r, 'p, R, A: PartialEq>(rows: &'r [R], describe: impl Fn(&R) -> (&'p [u8], A)) -> Vec<&'r [R]> {
    let (mut runs, mut start, mut players) = (Vec::new(), 0, HashSet::with_capacity(rows.len()));
    for (at, row) in rows.iter().enumerate() {
        let (player, action) = describe(row);
        if action != describe(&rows[start]).1 || !players.insert(player) {
            runs.push(&rows[start..at]);
            start = at;
            players.clear();
            players.insert(player);
        }
    }
    runs.push(&rows[start..]);
    runs
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_run_ends_where_a_player_comes_again_or_the_action_changes() {
        let rows = ["aw", "bw", "aw", "bw", "cr", "ar", "aw"];
        let runs = super::runs(&rows, |row| (&row.as_bytes()[..1], &row[1..]));
        assert_eq!(runs, [&rows[..2], &rows[2..4], &rows[4..6], &rows[6..]]);
    }
}
