//! Which calls can be sent together, and still have the results that they would have one after another.

use std::sync::Arc;

use foldhash::{HashMap, HashSet};

use super::request::{Action, Request};
use crate::board::name::Name;
use crate::error::Result;
use crate::limits::{BATCH_DATA_BYTES, DATA_BYTES};
use crate::store::board::Board;
use crate::store::caches::memory::Memory;
use crate::store::rankings::ranking::COMMANDS_PER_ROUND;

/// What the reads of a board are portioned for, before its definition is known.
const SHARDS_UNTIL_KNOWN: usize = 64;
/// So that one round cannot fetch much more than a batch may.
const ROWS_WITH_DATA_PER_ROUND: usize = BATCH_DATA_BYTES / DATA_BYTES;

/// Each has a script of its own, and in the queue also a marker in Redis.
const CHANGES_PER_ROUND: usize = 256;

/// `None` while the stored definition of the request's board is not known, and for a league, whose calls take steps as
/// those of a sharded board do.
pub fn known_shards(memory: &Memory, request: &Request) -> Option<usize> {
    known_board(memory, request).as_deref().and_then(shards_of)
}

fn shards_of(board: &Board) -> Option<usize> {
    (!board.definition.format.seats_players()).then_some(board.partitions.len())
}

fn known_board(memory: &Memory, request: &Request) -> Option<Arc<Board>> {
    memory.board(request.board.as_ref()?).filter(|board| board.is_stored())
}

/// The request's board, if it sets a profile that other boards may have too.
pub fn board_of_shared_profile<'a>(memory: &Memory, request: &'a Request) -> Option<&'a Name> {
    let Action::SetProfile(name, _) = &request.action else { return None };
    memory.board(name).is_none_or(|board| board.profiles_realm.is_some()).then_some(name)
}

/// Splits a batch, whose boards go side by side, where calls on different boards must keep their order: between a write and a
/// read of several sources, and between changes of a shared profile. Each call comes with its place.
pub fn stages<'a>(memory: &Memory, calls: &'a [Result<Request>]) -> Vec<Vec<(usize, &'a Request)>> {
    #[derive(Default)]
    struct Stage<'a> {
        calls: Vec<(usize, &'a Request)>,
        writes: bool,
        reads_sources: bool,
        profile_boards: HashMap<&'a [u8], &'a Name>,
    }
    let (mut done, mut stage) = (Vec::new(), Stage::default());
    for (at, request) in calls.iter().enumerate().filter_map(|(at, call)| Some((at, call.as_ref().ok()?))) {
        let reads_sources = request.sources() > 1;
        let profile = match (&request.action, board_of_shared_profile(memory, request)) {
            (Action::SetProfile(_, change), Some(board)) => Some((&change.player[..], board)),
            _ => None,
        };
        if reads_sources && stage.writes
            || request.writes && stage.reads_sources
            || profile
                .is_some_and(|(player, board)| stage.profile_boards.get(player).is_some_and(|last| *last != board))
        {
            done.push(std::mem::take(&mut stage).calls);
        }
        stage.calls.push((at, request));
        stage.writes |= request.writes;
        stage.reads_sources |= reads_sources;
        stage.profile_boards.extend(profile);
    }
    done.push(stage.calls);
    done
}

/// Whether it can go to Redis in one script with other writes.
pub fn is_one_step_write(request: &Request, shards: impl FnOnce() -> Option<usize>) -> bool {
    let write = request.as_write().filter(|write| write.overtaken().is_none());
    write.is_some_and(|write| !write.wants_rank() || shards() == Some(1))
}

/// How many of these calls, from the first on, make one group. It is at least one.
///
/// Reads go with reads, as many as make a round, and writes with writes. The two mix only on a known, unsharded
/// board, where each call is one command on one connection.
pub fn group_length<'a>(memory: &Memory, requests: impl Iterator<Item = &'a Request> + Clone) -> usize {
    let Some(first) = requests.clone().next() else { return 1 };
    let board = known_board(memory, first);
    let has_scores = board.as_ref().is_some_and(|board| board.definition.format.has_scores());
    length_on(board.as_deref().and_then(shards_of), has_scores, requests)
}

fn length_on<'a>(
    shards: Option<usize>,
    has_scores: bool,
    requests: impl Iterator<Item = &'a Request> + Clone,
) -> usize {
    let writes = requests.clone().take_while(|request| is_one_step_write(request, || shards)).count();
    let alike = writes.max(count_reads(shards, requests.clone()));
    if requests.clone().nth(alike).is_none() {
        return alike;
    }
    let mixed = if shards == Some(1) { count_mixed(requests.clone()) } else { 0 };
    alike.max(mixed).max(count_changes_apart(shards, has_scores, requests)).max(1)
}

/// Changes that do not meet, since each is to another entry or another profile.
///
/// A move takes two steps, so a write would pass it, and on a ladder each move depends on those before it.
fn count_changes_apart<'a>(
    shards: Option<usize>,
    has_scores: bool,
    requests: impl Iterator<Item = &'a Request>,
) -> usize {
    let (mut profiles, mut moved, mut written) = (HashSet::default(), HashSet::default(), HashSet::default());
    let is_apart = |request: &&'a Request| match &request.action {
        Action::SetProfile(_, change) => profiles.insert(&change.player),
        Action::Move(plan) => has_scores && written.is_empty() && moved.insert(&plan.player),
        Action::Write(write) => {
            shards == Some(1) && moved.is_empty() && write.concerns_one_player() && written.insert(&write.player)
        }
        Action::Read(_) | Action::WriteRows(_) | Action::Create(..) | Action::Batch(_) | Action::Other(_) => false,
    };
    requests.take(CHANGES_PER_ROUND).take_while(is_apart).count()
}

fn count_reads<'a>(shards: Option<usize>, requests: impl Iterator<Item = &'a Request>) -> usize {
    let (mut commands, mut rows) = (0, 0);
    let fits_the_round = |request: &&Request| {
        let cost = request.read_cost().unwrap_or_default();
        rows += cost.rows_with_data();
        if shards != Some(1) || request.sources() > 1 {
            commands += cost.commands_per_shard() * shards.unwrap_or(SHARDS_UNTIL_KNOWN) * request.sources();
        }
        !request.writes && commands <= COMMANDS_PER_ROUND && rows <= ROWS_WITH_DATA_PER_ROUND
    };
    requests.take_while(fits_the_round).count()
}

/// No player is written twice, since a write may have to be sent again.
fn count_mixed<'a>(requests: impl Iterator<Item = &'a Request>) -> usize {
    let (mut written, mut takes_writes, mut rows) = (HashSet::default(), true, 0);
    let fits = |request: &&'a Request| match &request.action {
        Action::Write(write) => takes_writes && write.concerns_one_player() && written.insert(&write.player),
        Action::Read(query) if query.ranking.sources.is_some() => false,
        Action::Read(query) => {
            takes_writes &= !query.cost.has_steps;
            rows += query.cost.rows_with_data();
            rows <= ROWS_WITH_DATA_PER_ROUND
        }
        Action::WriteRows(_)
        | Action::SetProfile(..)
        | Action::Move(_)
        | Action::Create(..)
        | Action::Batch(_)
        | Action::Other(_) => false,
    };
    requests.take_while(fits).count()
}

#[cfg(test)]
pub mod tests {
    use super::*;
    use crate::api::method::Call;
    use crate::api::table::method_named;
    use crate::api::value::Value;

    /// A letter for the kind of call, then the player.
    pub fn request(call: &str) -> Request {
        let set = |option| [(Value::text(option), Value::Boolean(true))];
        let (with_rank, cached, no_fields) = (set("with_rank"), set("cached"), Value::pairs(&[]));
        let (method, third, fourth) = match &call[..1] {
            "w" => ("set_entry", no_fields, Value::Nil),
            "k" => ("set_entry", no_fields, Value::pairs(&with_rank)),
            "j" => ("join_ladder", Value::Nil, Value::Nil),
            "p" => ("set_profile", no_fields, Value::Nil),
            "m" => ("move_entry", Value::text("to"), Value::Nil),
            "r" => ("get_rank", Value::Nil, Value::Nil),
            "c" => ("get_rank", Value::pairs(&cached), Value::Nil),
            _ => ("set_data", Value::Nil, Value::Nil),
        };
        let arguments = [Value::text("b"), Value::text(&call[1..]), third, fourth, Value::Nil];
        method_named(method).request(&Call { arguments, now_s: 0, realm: &Default::default(), methods: &[] }).unwrap()
    }

    fn together(shards: Option<usize>, calls: &str) -> usize {
        length_on(shards, shards.is_some(), calls.split(' ').map(request).collect::<Vec<_>>().iter())
    }

    #[test]
    fn writes_go_with_writes_and_reads_with_reads() {
        for shards in [None, Some(4)] {
            assert_eq!(together(shards, "w1 w1 w2 r1"), 3);
            assert_eq!(together(shards, "r1 c2 w1"), 2);
        }
    }

    #[test]
    fn they_mix_on_an_unsharded_board_until_a_player_is_written_again() {
        assert_eq!(together(Some(1), "w1 r1 w2 r2"), 4);
        assert_eq!(together(Some(1), "w1 r1 w1"), 2);
    }

    #[test]
    fn no_write_follows_a_call_of_several_steps() {
        assert_eq!(together(Some(1), "w1 c1 r1 w2"), 3);
        assert_eq!(together(Some(1), "d1 w2"), 1);
        assert_eq!(together(Some(4), "k1 w2"), 1);
        assert_eq!(together(Some(1), "k1 w2"), 2);
    }

    #[test]
    fn the_moves_of_a_ladder_go_only_with_writes() {
        assert_eq!(together(Some(1), "j1 j2 r1 j3"), 2);
        assert_eq!(together(Some(1), "r1 j1"), 1);
    }

    #[test]
    fn profiles_go_with_moves_or_with_writes_until_one_is_changed_again() {
        assert_eq!(together(Some(4), "p1 m1 p2 m2 p1"), 4);
        assert_eq!(together(Some(4), "m1 m2 m1"), 2);
        assert_eq!(together(Some(1), "w1 p1 w2 p2 m3"), 4);
        assert_eq!(together(Some(1), "m1 p1 w2"), 2);
        assert_eq!(together(Some(1), "p1 r1"), 1);
        assert_eq!(together(None, "p1 p2 m1"), 2);
    }

    #[test]
    fn the_reads_of_many_shards_fill_one_round() {
        assert_eq!(together(Some(1024), &["r1"; 20].join(" ")), COMMANDS_PER_ROUND / 1024);
    }
}
