//! Writes what a scan or a backup hands out into a generation that nobody else uses yet.

use std::collections::BTreeMap;

use super::item::{Item, PartAddress};
use super::stored::Stored;
use crate::board::selector::RankingId;
use crate::codec::position::Position;
use crate::error::{Error, Result, quote};
use crate::exec::reply;
use crate::features::idleness::stored_times::IdleTime;
use crate::features::journal::stored_lines::{COMPLETE_FROM, JournalLine};
use crate::features::leagues::stored_league;
use crate::features::snapshots::stored_snapshots::restore_list;
use crate::store::board::Board;
use crate::store::context::Context;
use crate::store::guarded::{Guarded, slices};
use crate::store::jobs::scan::Pair;
use crate::store::jobs::steps::StepCounter;
use crate::store::prefixed::take_text;
use crate::store::rankings::ranking::Ranking;
use crate::store::rankings::restore_script::{self, Restored};
use crate::store::rankings::{index, ledger};
use crate::store::schema::{Home, Part, Role, Routing, Shape};

pub const MEMBERS_PER_SCRIPT: usize = 128;

/// `tie_stamp` is the time now, and goes to the entries that have none. Since they share it, their ids go on deciding among them.
pub async fn load(ctx: &Context, board: &Board, steps: &StepCounter, mut item: Item, tie_stamp: u64) -> Result<()> {
    item.leave_out_lapsed_requests(tie_stamp.saturating_add_signed(-ctx.memory.clock.stamp_offset_us()) / 1000);
    let changes = match item {
        Item::Bans(players) => bans(board, &players)?,
        Item::Periods(periods) => {
            for periods in periods.chunks(index::periods_per_round(board.partitions.len())) {
                ctx.next_page();
                steps.send(ctx, index::marks(board, periods)?).await?;
            }
            return Ok(());
        }
        Item::Snapshots(list) => restore_list(board, &list)?,
        Item::JournalFrom(time_ms) => {
            let set = |shard| Ok(board.change(shard)?.set_field(COMPLETE_FROM, Some(time_ms.to_string().into())));
            (0..board.partitions.len()).map(set).collect::<Result<_>>()?
        }
        Item::Members(pages) => {
            let mut changes = Vec::new();
            for (address, pairs) in pages.iter().filter(|(_, pairs)| !pairs.is_empty()) {
                changes.extend(members(ctx, board, address, pairs)?);
            }
            changes
        }
        Item::Entries(pages) => return load_entries(ctx, board, steps, pages, tie_stamp).await,
    };
    steps.send(ctx, changes).await.map(drop)
}

async fn load_entries(
    ctx: &Context,
    board: &Board,
    steps: &StepCounter,
    pages: Vec<(RankingId, Vec<Stored>)>,
    tie_stamp: u64,
) -> Result<()> {
    let encode = |entry: Stored| {
        let key = entry.key(&board.codec, tie_stamp);
        Restored { position: Position { key, player: entry.player }, attachments: entry.attachments }
    };
    let mut restored = Vec::new();
    for (id, page) in pages.into_iter().filter(|(_, page)| !page.is_empty()) {
        let ranking = Ranking::named(ctx, board, &id)?;
        for entry in &page {
            board
                .definition
                .check_team_member(&id.scope, &entry.values)
                .map_err(|error| error.at(format!("player {}", quote(&entry.player))))?;
        }
        if board.definition.format.league().is_some_and(|league| league.group(&id.scope).is_none()) {
            return Err(Error::invalid(format!("scope {} is no group of this league", quote(&id.scope))));
        }
        if !ranking.is_expired() {
            restored.push((ranking, page.into_iter().map(encode).collect()));
        }
    }
    restore_script::restore(ctx, steps, &restored).await
}

fn bans(board: &Board, players: &[Vec<u8>]) -> Result<Vec<Guarded>> {
    let mut changes = Vec::new();
    for (shard, places) in board.places_by_shard(players.iter().map(Vec::as_slice)) {
        for places in places.chunks(MEMBERS_PER_SCRIPT) {
            changes.push(board.change(shard)?.mark_banned(places.iter().map(|&at| &players[at][..])));
        }
    }
    Ok(changes)
}

/// Sorts what was read at `address` into the shards of `board` where it belongs.
pub fn by_shard<'a, T>(
    board: &Board,
    address: &PartAddress,
    items: &'a [T],
    member_of: impl Fn(&T) -> &[u8],
) -> Result<BTreeMap<usize, Vec<&'a T>>> {
    let Role::Carried(routing, _) = address.part.role else { return Err(Error::internal("the key is not carried")) };
    let mut by_shard: BTreeMap<usize, Vec<&T>> = BTreeMap::new();
    for item in items {
        let mut member = member_of(item);
        let shard = match routing {
            Routing::Player => board.shard_of(member),
            Routing::Ledger => match ledger::player_of(member) {
                Some(player) => board.shard_of(player),
                None => {
                    (0..board.partitions.len()).for_each(|shard| by_shard.entry(shard).or_default().push(item));
                    continue;
                }
            },
            Routing::PlayerFirst => {
                let damaged = || Error::damaged(format!("a member of {} names no player", address.part.name));
                board.shard_of(take_text(&mut member).ok_or_else(damaged)?)
            }
            Routing::FirstShard | Routing::Summed => 0,
            Routing::SameShard => address.shard,
        };
        by_shard.entry(shard).or_default().push(item);
    }
    Ok(by_shard)
}

fn members(ctx: &Context, board: &Board, address: &PartAddress, pairs: &[Pair]) -> Result<Vec<Guarded>> {
    let (part, id) = (address.part, &address.ranking);
    let ranking = if matches!(part.home, Home::Partition(_)) { None } else { Some(Ranking::named(ctx, board, id)?) };
    if ranking.as_ref().is_some_and(Ranking::is_expired) {
        return Ok(Vec::new());
    }
    if part == Part::LEAGUE_UNFIXED {
        // These periods outlast `keep`. A backup names them before anything of theirs.
        for (_, ends_at) in pairs {
            ctx.stop_expiry_by(&board.name, reply::parse::<i64>(ends_at)? * 1000 - 1);
        }
    }
    // The payout has begun, so the entries are final.
    let is_of_payout = part == Part::SETTLEMENT || part == Part::TEAM_RESULTS;
    let mut changes = if is_of_payout { index::paying_marks(board, &id.period)? } else { Vec::new() };
    for (shard, pairs) in by_shard(board, address, pairs, |(member, _)| member)? {
        let address = PartAddress { shard, ..address.clone() };
        for pairs in pairs.chunks(MEMBERS_PER_SCRIPT) {
            let mut change = with_what_follows(store(board, &address, pairs)?, board, &address, pairs)?;
            if let Some(ranking) = &ranking {
                change = listed_and_expiring(change, &address, ranking);
            }
            changes.push(change);
        }
    }
    Ok(changes)
}

fn store(board: &Board, address: &PartAddress, pairs: &[&Pair]) -> Result<Guarded> {
    let (change, key, pairs) = (board.change(address.shard)?, address.key(board), pairs.iter());
    Ok(match (address.part.role, address.part.shape) {
        (Role::Carried(Routing::Summed, _), _) => {
            pairs.fold(change, |change, (field, count)| change.run("HINCRBY", &key, &[field, count]))
        }
        // A new generation counts its fixed groups anew.
        _ if address.part == Part::GROUPS => {
            let words =
                pairs.flat_map(|(field, value)| [&field[..], if stored_league::is_mark(field) { b"1" } else { value }]);
            change.run("HSET", &key, &words.collect::<Vec<_>>())
        }
        (_, Shape::Hash) => {
            change.run("HSET", &key, &pairs.flat_map(|(field, value)| [&field[..], value]).collect::<Vec<_>>())
        }
        (_, Shape::Zset) => {
            change.run("ZADD", &key, &pairs.flat_map(|(member, score)| [&score[..], member]).collect::<Vec<_>>())
        }
        (_, Shape::Set) => change.run("SADD", &key, &pairs.map(|(member, _)| &member[..]).collect::<Vec<_>>()),
    })
}

/// Adds what the script that first wrote these members did besides.
fn with_what_follows(change: Guarded, board: &Board, address: &PartAddress, pairs: &[&Pair]) -> Result<Guarded> {
    let (part, partition) = (address.part, &board.partitions[address.shard]);
    if part == Part::WRITTEN {
        let times = pairs.iter().map(|(_, score)| IdleTime::parse(score)).collect::<Result<Vec<_>>>()?;
        let oldest = times.into_iter().map(IdleTime::score).min().unwrap_or_default().to_string();
        Ok(change.run("ZADD", &partition.own(Part::IDLE), &[b"LT", oldest.as_bytes(), &address.ranking.to_bytes()]))
    } else if part == Part::JOURNAL {
        let mut words = vec![b"LT".to_vec()];
        for (member, _) in pairs {
            let line = JournalLine::parse(member)?;
            words.extend([line.at_ms.to_string().into(), line.player]);
        }
        Ok(change.run("ZADD", &partition.own(Part::JOURNALED), &slices(&words)))
    } else if part == Part::REQUESTS {
        Ok(change.run("EXPIRE", &address.key(board), &[board.definition.request_ttl_s.to_string().as_bytes()]))
    } else {
        Ok(change)
    }
}

/// The indexes lead a sweep to the key.
fn listed_and_expiring(change: Guarded, address: &PartAddress, ranking: &Ranking) -> Guarded {
    let (partition, id, key) = (&ranking.board.partitions[address.shard], &address.ranking, address.key(ranking.board));
    let change = match address.part.home {
        Home::Ranking if id.is_total() => return change,
        Home::Ranking => change.run("ZADD", &partition.own(Part::RANKINGS), &[b"0", &id.to_bytes()]),
        _ => change,
    };
    index::keep_with_period(change, partition, &key, &id.period, ranking.key_ttl_ms())
}
