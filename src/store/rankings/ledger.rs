//! What a ranking remembers of the merges and imports that add to it, so that each row counts once.
//!
//! The marks are the members of the period's `loads`, which sorts by name. While a load is unfinished, each row that has
//! counted has one. A finished load has a single mark in each shard, which stands for all its rows.

use futures_util::future::{join_all, try_join_all};
use sha2::{Digest, Sha256};

use super::clearings;
use super::index::{self, RANKINGS_PER_PAGE};
use super::ranking::Ranking;
use super::request_ids::request_member;
use crate::board::name::Name;
use crate::board::selector::{RankingId, Scope};
use crate::command::Command;
use crate::error::{Error, Result};
use crate::exec::reply;
use crate::store::board::Board;
use crate::store::context::Context;
use crate::store::guarded::{Guarded, slices};
use crate::store::jobs::steps::{StepCounter, lost_writes};
use crate::store::prefixed::{put_text, take_text};
use crate::store::schema::Part;

/// The field of the state that rises with each change of the marks. `requests.lua` has the same name.
pub const CHANGES: &[u8] = b"ledger_changes";
/// A mark is one of these letters, a hash of the target, and a hash of the load's id. A row's goes on with its player,
/// after the length, and a hash of what tells it from the player's other rows.
const FINISHED: u8 = b'f';
const ROW: u8 = b'r';
const HASH_BYTES: usize = 12;
const PREFIX_BYTES: usize = 1 + 2 * HASH_BYTES;
const MARKS_PER_COMMAND: usize = 1024;

/// Each is stored as its letter, which a line of the journal has in place of a request id.
#[derive(Clone, Copy)]
#[repr(u8)]
pub enum LoadKind {
    Merge = b'm',
    Import = b'i',
}

impl LoadKind {
    pub fn word(self) -> &'static str {
        match self {
            LoadKind::Merge => "merge",
            LoadKind::Import => "import",
        }
    }
}

/// What names a merge or an import.
#[derive(Clone)]
pub struct LoadId {
    kind: LoadKind,
    parts: Vec<Vec<u8>>,
}

impl LoadId {
    /// `source` is the realm or the scope, if the merge has several.
    pub fn of_merge(merge_id: &[u8], source: Option<&[u8]>) -> LoadId {
        LoadId { kind: LoadKind::Merge, parts: [merge_id].into_iter().chain(source).map(Vec::from).collect() }
    }

    /// On a board as format 1 or 2 has left it, `identity` and `clearing` are empty.
    pub fn of_source(name: &Name, id: &RankingId, identity: &str, clearing: &[u8]) -> LoadId {
        let parts = [name.as_ref(), &id.to_bytes(), identity.as_bytes(), clearing];
        LoadId {
            kind: LoadKind::Merge,
            parts: parts.into_iter().filter(|part| !part.is_empty()).map(Vec::from).collect(),
        }
    }

    pub fn of_import(import_id: &[u8]) -> LoadId {
        LoadId { kind: LoadKind::Import, parts: vec![import_id.into()] }
    }

    /// What the request ids of its rows start with in formats 1 and 2.
    fn request_tag(&self, period: &str) -> Vec<u8> {
        [&[self.kind as u8][..], &hash(period.as_bytes(), &self.parts)].concat()
    }
}

fn hash(start: &[u8], parts: &[impl AsRef<[u8]>]) -> Vec<u8> {
    let mut bytes = start.to_vec();
    parts.iter().for_each(|part| put_text(&mut bytes, part.as_ref()));
    Sha256::digest(bytes)[..HASH_BYTES].into()
}

fn target_hash(id: &RankingId, clearing: &[u8]) -> Vec<u8> {
    hash(b"", &[&id.scope[..], clearing])
}

#[derive(PartialEq)]
enum Stage {
    NotBegun,
    Unfinished,
    Finished,
}

/// Where one load's marks are.
#[derive(Clone)]
pub struct Marks {
    pub period: String,
    hashes: Vec<u8>,
}

impl Marks {
    async fn of(ctx: &Context, ranking: &Ranking<'_>, id: &LoadId) -> Result<Marks> {
        let (board, mut target) = (ranking.whole_board, ranking.id.clone());
        // A league's rows go to many groups, so its marks go by the period alone.
        if board.definition.format.seats_players() {
            target.scope = Scope::new();
        }
        let clearing = clearings::read(ctx, board, &target).await?;
        let hashes = [target_hash(&target, &clearing), hash(&[id.kind as u8], &id.parts)].concat();
        Ok(Marks { period: ranking.id.period.clone(), hashes })
    }

    pub fn finished(&self) -> Vec<u8> {
        self.prefix(FINISHED)
    }

    pub fn of_row(&self, player: &[u8], which: &[u8]) -> Vec<u8> {
        let mut mark = self.prefix(ROW);
        put_text(&mut mark, player);
        // It may be the player's id in another board, which erasing that id would not find here.
        mark.extend(if which.is_empty() { Vec::new() } else { hash(b"", &[which]) });
        mark
    }

    /// After how long Redis is to expire them.
    pub fn ttl_ms(&self, ctx: &Context, board: &Board) -> Option<i64> {
        Ranking::named(ctx, board, &RankingId { period: self.period.clone(), scope: Scope::new() }).ok()?.key_ttl_ms()
    }

    fn prefix(&self, letter: u8) -> Vec<u8> {
        [&[letter][..], &self.hashes].concat()
    }

    async fn stage(&self, ctx: &Context, board: &Board) -> Result<Stage> {
        let mut reads = Vec::new();
        for shard in 0..board.partitions.len() {
            reads.extend(
                [FINISHED, ROW].map(|letter| (shard, list(board, shard, &self.period, &self.prefix(letter), 1))),
            );
        }
        let found = board.read(ctx, reads).await?;
        let has =
            |letter: usize| found.iter().skip(letter).step_by(2).any(|marks| *marks != redis::Value::Array(Vec::new()));
        Ok(match (has(0), has(1)) {
            (false, false) => Stage::NotBegun,
            (true, false) => Stage::Finished,
            (_, true) => Stage::Unfinished,
        })
    }

    fn store(&self, ctx: &Context, board: &Board, shard: usize, change: Guarded, marks: &[Vec<u8>]) -> Guarded {
        let partition = &board.partitions[shard];
        let key = partition.of_period(Part::LOADS, &self.period);
        let words: Vec<&[u8]> = marks.iter().flat_map(|mark| [&b"0"[..], mark]).collect();
        let change = change.run("ZADD", &key, &words).run("HINCRBY", &partition.state, &[CHANGES, b"1"]);
        index::keep_with_period(change, partition, &key, &self.period, self.ttl_ms(ctx, board))
    }
}

pub struct Ledger {
    pub marks: Marks,
    /// With a span, the last period that this run writes, if that is another.
    last: Option<Marks>,
    /// Only if the target may have such request ids.
    request_tag: Option<Vec<u8>>,
}

impl Ledger {
    /// `later` are the further periods that a span writes. The marks go in the last, which a run on a later day still
    /// has among its own, and then takes over.
    pub async fn open(ctx: &Context, target: &Ranking<'_>, later: &[Ranking<'_>], id: &LoadId) -> Result<Ledger> {
        let board = target.whole_board;
        let mut last = Some(Marks::of(ctx, later.last().unwrap_or(target), id).await?);
        let mut begun = None;
        for earlier in [target].into_iter().chain(later).take(later.len()) {
            ctx.next_page();
            let marks = Marks::of(ctx, earlier, id).await?;
            let stage = marks.stage(ctx, board).await?;
            if stage != Stage::NotBegun {
                // A run that adds nothing must not make it remembered for longer.
                (begun, last) = (Some(marks), last.filter(|_| stage == Stage::Unfinished));
                break;
            }
        }
        let requests = board.read_each(ctx, |p| Command::read(p.slot, "EXISTS").arg(p.own(Part::REQUESTS))).await?;
        let has_requests = reply::sum(&requests)? > 0 && clearings::read(ctx, board, &target.id).await?.is_empty();
        let marks = begun.or_else(|| last.take()).expect("the last period's marks are taken only here");
        Ok(Ledger { marks, last, request_tag: has_requests.then(|| id.request_tag(&target.id.period)) })
    }

    /// Whether a run has begun and not ended.
    pub async fn is_unfinished(&self, ctx: &Context, board: &Board) -> Result<bool> {
        Ok(self.marks.stage(ctx, board).await? == Stage::Unfinished)
    }

    pub fn may_have_request_ids(&self) -> bool {
        self.request_tag.is_some()
    }

    /// Marks those of these rows that a run in format 1 or 2 has counted. Each is a player, and which row of theirs.
    pub async fn take_over_request_ids(
        &self,
        ctx: &Context,
        board: &Board,
        scope: &[u8],
        rows: &[(&[u8], &[u8])],
        steps: &StepCounter,
    ) -> Result<()> {
        let Some(tag) = &self.request_tag else { return Ok(()) };
        let by_shard = board.places_by_shard(rows.iter().map(|(player, _)| *player));
        let request =
            |&at: &usize| request_member(&board.definition, rows[at].0, scope, &[&tag[..], rows[at].1].concat());
        let read = |(&shard, places): (&usize, &Vec<usize>)| {
            let partition = &board.partitions[shard];
            (
                shard,
                Command::read(partition.slot, "ZMSCORE")
                    .arg(partition.own(Part::REQUESTS))
                    .args(places.iter().map(request)),
            )
        };
        let mut changes = Vec::new();
        for ((&shard, places), scores) in
            by_shard.iter().zip(board.read(ctx, by_shard.iter().map(read).collect()).await?)
        {
            let counted = places.iter().zip(reply::list(scores)?).filter(|(_, score)| *score != redis::Value::Nil);
            let marks: Vec<_> = counted.map(|(&at, _)| self.marks.of_row(rows[at].0, rows[at].1)).collect();
            if !marks.is_empty() {
                changes.push(self.marks.store(ctx, board, shard, board.change(shard)?, &marks));
            }
        }
        steps.send(ctx, changes).await.map(drop)
    }

    /// Puts one mark in place of the rows'. That must not stand for a row which Redis has lost.
    pub async fn finish(&self, ctx: &Context, board: &Board, steps: &StepCounter) -> Result<()> {
        steps.check(ctx).await?;
        let mark = |shard| {
            let change = steps.require_earlier_steps(board.change(shard)?);
            let all = [&self.marks].into_iter().chain(&self.last);
            Ok(all.fold(change, |change, marks| marks.store(ctx, board, shard, change, &[marks.finished()])))
        };
        if !steps.send(ctx, (0..board.partitions.len()).map(mark).collect::<Result<_>>()?).await? {
            return Err(lost_writes());
        }
        remove_everywhere(ctx, board, &self.marks.period, &self.marks.prefix(ROW), steps).await
    }
}

pub async fn is_unfinished(ctx: &Context, target: &Ranking<'_>, id: &LoadId) -> Result<bool> {
    Ok(Marks::of(ctx, target, id).await?.stage(ctx, target.whole_board).await? == Stage::Unfinished)
}

/// Removes what a ranking remembered before it was cleared. `clearing` is the token that it had.
pub async fn forget_ranking(
    ctx: &Context,
    board: &Board,
    id: &RankingId,
    clearing: &[u8],
    steps: &StepCounter,
) -> Result<()> {
    let target = target_hash(id, clearing);
    for letter in [FINISHED, ROW] {
        remove_everywhere(ctx, board, &id.period, &[&[letter][..], &target].concat(), steps).await?;
    }
    Ok(())
}

/// Takes the rows of these players of one shard out of every unfinished load.
pub async fn forget_players(
    ctx: &Context,
    board: &Board,
    shard: usize,
    players: &[&[u8]],
    steps: &StepCounter,
) -> Result<()> {
    for periods in index::periods_of_shard(ctx, board, shard).await?.chunks(RANKINGS_PER_PAGE) {
        ctx.next_page();
        let first_rows = periods.iter().map(|period| (shard, list(board, shard, period, &[ROW], 1)));
        for (period, first_row) in periods.iter().zip(board.read(ctx, first_rows.collect()).await?) {
            let mut next_row = reply::strings(first_row)?.pop();
            while let Some(mut prefix) = next_row {
                prefix.truncate(PREFIX_BYTES);
                let later_loads =
                    list_between(board, shard, period, [bounds(&prefix)[1].clone(), bounds(&[ROW])[1].clone()], 1);
                next_row = reply::strings(board.read_one(ctx, shard, later_loads).await?)?.pop();
                let forget = async |player: &&[u8]| {
                    let mut prefix = prefix.clone();
                    put_text(&mut prefix, player);
                    while let Some(change) = removal(ctx, board, shard, period, &prefix).await? {
                        steps.send(ctx, vec![change]).await?;
                    }
                    Ok::<_, Error>(())
                };
                join_all(players.iter().map(forget)).await.into_iter().collect::<Result<()>>()?;
            }
        }
    }
    Ok(())
}

/// `None` for the mark of a finished load.
pub fn player_of(mark: &[u8]) -> Option<&[u8]> {
    take_text(&mut mark.get(PREFIX_BYTES..)?)
}

pub fn is_mark(member: &[u8]) -> bool {
    match member.first() {
        Some(&FINISHED) => member.len() == PREFIX_BYTES,
        first => first == Some(&ROW) && player_of(member).is_some(),
    }
}

/// The marks must stay if Redis has lost the step that made them needless.
async fn remove_everywhere(
    ctx: &Context,
    board: &Board,
    period: &str,
    prefix: &[u8],
    steps: &StepCounter,
) -> Result<()> {
    let in_shard = async |shard: usize| {
        while let Some(change) = removal(ctx, board, shard, period, prefix).await? {
            let change = change.run("HINCRBY", &board.partitions[shard].state, &[CHANGES, b"1"]);
            if !Guarded::send(ctx, vec![steps.require_earlier_steps(change)]).await? {
                return Err(lost_writes());
            }
        }
        Ok(())
    };
    try_join_all((0..board.partitions.len()).map(in_shard)).await.map(drop)
}

/// What removes a page of the marks that start so. `None` if there are none.
async fn removal(ctx: &Context, board: &Board, shard: usize, period: &str, prefix: &[u8]) -> Result<Option<Guarded>> {
    ctx.next_page();
    let limit = (MARKS_PER_COMMAND / board.partitions.len()).max(16);
    let page = reply::strings(board.read_one(ctx, shard, list(board, shard, period, prefix, limit)).await?)?;
    let (Some(first), Some(last)) = (page.first(), page.last()) else { return Ok(None) };
    let range = [first, last].map(|mark| [&b"["[..], mark].concat());
    let key = board.partitions[shard].of_period(Part::LOADS, period);
    Ok(Some(board.change(shard)?.run("ZREMRANGEBYLEX", &key, &slices(&range))))
}

fn list(board: &Board, shard: usize, period: &str, prefix: &[u8], limit: usize) -> Command {
    list_between(board, shard, period, bounds(prefix), limit)
}

fn list_between(board: &Board, shard: usize, period: &str, bounds: [Vec<u8>; 2], limit: usize) -> Command {
    let partition = &board.partitions[shard];
    let command = Command::read(partition.slot, "ZRANGEBYLEX").arg(partition.of_period(Part::LOADS, period));
    command.args(bounds).arg("LIMIT").arg(0).arg(limit)
}

/// Of the marks that start so. What follows the hashes is an id and a hash.
fn bounds(prefix: &[u8]) -> [Vec<u8>; 2] {
    [[b"[", prefix].concat(), [b"(", prefix, &[0xff; 2 * PREFIX_BYTES + crate::limits::ID_BYTES]].concat()]
}
