//! One ranking of a board: a period and a scope, across all shards.

use std::borrow::Cow;
use std::ops::Range;
use std::sync::Arc;

use futures_util::future::{try_join, try_join_all};

use crate::board::calendar::{Period, TOTAL};
use crate::board::definition::{Layout, Numbering};
use crate::board::selector::{RankingId, Scope, Selector, Subject, When};
use crate::board::sources::SourceKind;
use crate::codec::position::{Position, Span};
use crate::command::Command;
use crate::error::{Code, Error, Result, quote};
use crate::exec::reply;
use crate::features::bands::band_rules::Band;
use crate::features::events::opening_rules::Bounds;
use crate::features::snapshots::stored_list::{Moment, SnapshotList};
use crate::limits;
use crate::script::kind::{Flag, ScriptKind};
use crate::store::board::{Board, Joined};
use crate::store::context::Context;
use crate::store::keys::{Partition, RedisKey};
use crate::store::schema::Part;

/// Bounds the memory of a read that fans out over shards.
pub const COMMANDS_PER_ROUND: usize = 16_384;

#[derive(Clone)]
pub struct Ranking<'a> {
    /// What it is read through. That is `whole_board`, or one of its views.
    pub board: &'a Board,
    pub whole_board: &'a Board,
    pub id: RankingId,
    /// For a snapshot, the period that it was taken of.
    pub period: Option<Period>,
    /// When `keep` lets it go, and how long that is from now.
    pub expires_at: Option<i64>,
    pub ttl_ms: Option<i64>,
    pub max_entries: Option<u64>,
    /// On a board that stands for several rankings, each of those. The id and the period are then those of the first that exists.
    pub of_sources: Vec<Ranking<'a>>,
    /// The source in which a player's id is meant, if it is not the first that has them.
    pub home: Option<usize>,
}

impl<'a> Ranking<'a> {
    /// A snapshot is chosen from the list that the process remembers.
    pub fn select(ctx: &Context, board: &'a Board, selector: &Selector) -> Result<Ranking<'a>> {
        if let Some(joined) = &board.joined {
            return Ranking::select_sources(ctx, board, joined, selector);
        }
        let ranking = Ranking::of_members(ctx, board, selector)?;
        match selector.subject {
            Subject::Scope => Ok(ranking),
            // Only Redis knows which group that is; see `leagues::stored_seats`.
            Subject::GroupOf(_) if board.definition.format.seats_players() => Ok(ranking),
            Subject::GroupOf(_) => Err(Error::invalid(format!(
                "board {} is not a league, so no player picks a ranking",
                quote(&board.name)
            ))),
            Subject::Teams => Ok(Ranking { board: board.teams()?, ..ranking }),
        }
    }

    fn select_sources(ctx: &Context, board: &'a Board, joined: &'a Joined, selector: &Selector) -> Result<Ranking<'a>> {
        let when = match &selector.when {
            When::Snapshot(choice) => When::Snapshot(joined.choose_snapshot(choice)),
            when => when.clone(),
        };
        let is_absent = board.is_absent();
        let select = |(source, board): (usize, &'a Arc<Board>)| {
            let own = Selector { when: when.clone(), ..selector.of_source(&joined.sources, source) };
            // With no source at all, nothing says which periods or teams there are. It is empty all the same.
            let own = if is_absent { Selector::current(own.name, own.called_at_s) } else { own };
            Ranking::select(ctx, board, &own).map_err(|error| error.at(joined.sources.describe(source)))
        };
        let of_sources = joined.boards.iter().enumerate().map(select).collect::<Result<_>>()?;
        Ok(Ranking::join(board, of_sources, selector.home.map(usize::from)))
    }

    fn join(board: &'a Board, of_sources: Vec<Ranking<'a>>, home: Option<usize>) -> Ranking<'a> {
        let first = of_sources
            .iter()
            .find(|source| source.board.is_stored() && source.exists())
            .unwrap_or(&of_sources[0])
            .clone();
        let has_many_scopes = board.joined.as_ref().is_some_and(|joined| joined.sources.kind == SourceKind::Scope);
        let id =
            RankingId { scope: if has_many_scopes { Scope::new() } else { first.id.scope }, period: first.id.period };
        Ranking { board, whole_board: board, id, max_entries: None, of_sources, home, ..first }
    }

    fn of_members(ctx: &Context, board: &'a Board, selector: &Selector) -> Result<Ranking<'a>> {
        if let When::Snapshot(choice) = &selector.when {
            let list = board.snapshots.load();
            // No snapshot has the moment 0, so that one reads as empty.
            let moment = list.choose(board.snapshot_rules()?, choice).map_or(Moment(0), |snapshot| snapshot.moment);
            return Ranking::named(
                ctx,
                board,
                &RankingId { period: moment.stored_period(), scope: selector.scope.clone() },
            );
        }
        let period = selector.period(board.definition.calendar.as_ref())?;
        Ok(Ranking::new(ctx, board, period, selector.scope.clone()))
    }

    pub fn named(ctx: &Context, board: &'a Board, id: &RankingId) -> Result<Ranking<'a>> {
        if id.is_snapshot() {
            return Ok(Ranking::of_snapshot(board, id));
        }
        let period = match &board.definition.calendar {
            Some(calendar) => Some(calendar.named(&id.period)?),
            None if id.period == TOTAL => None,
            None => return Err(Error::invalid(format!("the board has no periods, so none is {}", quote(&id.period)))),
        };
        Ok(Ranking::new(ctx, board, period, id.scope.clone()))
    }

    fn of_snapshot(board: &'a Board, id: &RankingId) -> Ranking<'a> {
        let (list, definition) = (board.snapshots.load(), &board.definition);
        let snapshot = list.stored_as(&id.period);
        Ranking {
            board,
            whole_board: board,
            id: id.clone(),
            period: snapshot.and_then(|snapshot| definition.calendar.as_ref()?.named(&snapshot.period).ok()),
            max_entries: snapshot.and_then(|snapshot| snapshot.top).into_iter().chain(definition.max_entries).min(),
            expires_at: None,
            ttl_ms: None,
            of_sources: Vec::new(),
            home: None,
        }
    }

    fn new(ctx: &Context, board: &'a Board, period: Option<Period>, scope: Scope) -> Ranking<'a> {
        let expires_at = board.definition.calendar.as_ref().and_then(|calendar| calendar.expires_at(period.as_ref()?));
        Ranking {
            board,
            whole_board: board,
            id: RankingId { period: period.as_ref().map_or(TOTAL, |period| &period.id).to_owned(), scope },
            period,
            max_entries: board.definition.max_entries,
            expires_at,
            ttl_ms: expires_at.map(|at| at * 1000 - ctx.expiry_time_ms(&board.name)),
            of_sources: Vec::new(),
            home: None,
        }
    }

    pub fn is_expired(&self) -> bool {
        self.ttl_ms.is_some_and(|ttl| ttl <= 0)
    }

    /// False past `keep`, and for a snapshot that the board does not have.
    pub fn exists(&self) -> bool {
        !self.is_expired() && (!self.id.is_snapshot() || self.whole_board.admits(&self.id.period))
    }

    /// Those that it stands for, or else itself.
    pub fn sources(&self) -> &[Ranking<'a>] {
        if self.of_sources.is_empty() { std::slice::from_ref(self) } else { &self.of_sources }
    }

    /// The same scope, or the same teams, in another period or snapshot.
    pub fn in_period(&self, ctx: &Context, period: String) -> Result<Ranking<'a>> {
        if self.board.joined.is_some() {
            // Each source stores a snapshot under a moment of its own.
            let lists: Vec<_> = self.of_sources.iter().map(|source| source.board.snapshots.load_full()).collect();
            let id = lists.iter().find_map(|list| list.stored_as(&period)).map(|snapshot| &snapshot.id);
            let in_period = |(source, list): (&Ranking<'a>, &Arc<SnapshotList>)| {
                // By its own calendar, the source may have another id for it.
                if period == self.id.period {
                    return Ok(source.clone());
                }
                let own = id.and_then(|id| list.named(id)).map(|snapshot| snapshot.moment.stored_period());
                source.in_period(ctx, own.unwrap_or_else(|| period.clone()))
            };
            let of_sources = self.of_sources.iter().zip(&lists).map(in_period).collect::<Result<_>>()?;
            return Ok(Ranking::join(self.board, of_sources, self.home));
        }
        let id = RankingId { period, scope: self.id.scope.clone() };
        Ok(Ranking { board: self.board, ..Ranking::named(ctx, self.whole_board, &id)? })
    }

    /// The same scope, or the same teams, in the period before, by each source's own calendar. `None` without periods.
    pub fn before(&self, ctx: &Context) -> Result<Option<Ranking<'a>>> {
        if self.board.joined.is_some() {
            let before = |source: &Ranking<'a>| match source.before(ctx)? {
                None if !source.board.is_stored() => Ok(Some(source.clone())),
                found => Ok(found),
            };
            let of_sources = self.of_sources.iter().map(before).collect::<Result<Option<_>>>()?;
            return Ok(of_sources.map(|of_sources| Ranking::join(self.board, of_sources, self.home)));
        }
        let (Some(calendar), Some(period)) = (&self.whole_board.definition.calendar, &self.period) else {
            return Ok(None);
        };
        self.in_period(ctx, calendar.before(period)?.id).map(Some)
    }

    /// Another scope of the period. A league's group is read from its own shard alone.
    pub fn of_scope(&self, scope: Scope) -> Ranking<'a> {
        let whole = self.whole_board;
        let group = whole.definition.format.league().and_then(|league| league.group(&scope));
        let board = whole.single_shard(group.map_or(0, |group| group.shard(whole.partitions.len())));
        Ranking { board, id: RankingId { period: self.id.period.clone(), scope }, ..self.clone() }
    }

    pub fn is_of_teams(&self) -> bool {
        let first = &self.sources()[0];
        first.whole_board.definition.format.teams().is_some() && first.board.definition.format.teams().is_none()
    }

    pub fn check_can_change(&self) -> Result<()> {
        if self.is_of_teams() {
            return Err(Error::invalid("the teams' ranking follows from the members; give a team as the scope"));
        }
        if self.id.is_snapshot() {
            let name = quote(&self.board.name);
            return Err(Code::PeriodClosed.error(format!("a snapshot of board {name} cannot be changed")));
        }
        Ok(())
    }

    /// For a call that would do nothing, and say that it was done.
    pub fn check_is_there(&self) -> Result<()> {
        let (name, period) = (quote(&self.board.name), &self.id.period);
        if self.is_expired() {
            return Err(
                Code::PeriodClosed.error(format!("period {period} of board {name} has expired; raise its keep"))
            );
        }
        if !self.exists() {
            return Err(Code::PeriodClosed.error(format!(
                "board {name} has no such snapshot; see list_snapshots, and call maintain if it has only just fallen due"
            )));
        }
        Ok(())
    }

    pub fn closed(&self) -> Error {
        let fate = if self.is_expired() { "has expired" } else { "is closed" };
        let (period, name) = (&self.id.period, quote(&self.board.name));
        Code::PeriodClosed.error(format!("period {period} of board {name} {fate} and takes no more writes"))
    }

    pub fn slot(&self, shard: usize) -> u16 {
        self.board.partitions[shard].slot
    }

    /// An expired ranking's keys may linger, so it is given ones that never hold anything.
    pub fn key(&self, shard: usize, part: &Part) -> RedisKey {
        let partition = &self.board.partitions[shard];
        if self.is_expired() {
            return partition.key(part, &RankingId { period: "expired".into(), scope: Scope::new() });
        }
        partition.key(part, &self.id)
    }

    pub fn read_command(&self, shard: usize, name: &str, part: &Part) -> Command {
        Command::read(self.slot(shard), name).arg(self.key(shard, part))
    }

    pub fn rank_command(&self, shard: usize) -> Command {
        self.read_command(shard, if self.board.codec.descending { "ZREVRANK" } else { "ZRANK" }, Part::RANKS)
    }

    /// The members from one 0-based place to another, best first, as `parse_rows` reads them.
    pub fn rows_command(&self, shard: usize, part: &Part, from: u64, to: u64) -> Command {
        let with_scores = (self.board.codec.layout == Layout::Packed).then_some("WITHSCORES");
        let name = if self.board.codec.descending { "ZREVRANGE" } else { "ZRANGE" };
        self.read_command(shard, name, part).arg(from).arg(to).arg(with_scores)
    }

    /// After how long Redis is to expire its keys by itself.
    pub fn key_ttl_ms(&self) -> Option<i64> {
        self.ttl_ms.filter(|_| !self.whole_board.can_outlast_keep())
    }

    /// What the scripts that change this ranking are composed for.
    pub fn script_kind(&self) -> ScriptKind {
        let kind =
            self.board.kind.with(Flag::Expires, self.key_ttl_ms().is_some()).with(Flag::Indexed, !self.id.is_total());
        if self.id.is_snapshot() { kind.of_snapshot() } else { kind }
    }

    /// A snapshot's own, or else the board's.
    pub fn bands(&self) -> Cow<'a, [Band]> {
        let of_snapshot = |source: &Ranking| {
            source.whole_board.snapshots.load().stored_as(&source.id.period).map(|snapshot| snapshot.bands.clone())
        };
        self.sources().iter().find_map(of_snapshot).flatten().map_or(Cow::from(&self.board.definition.bands), Cow::from)
    }

    pub fn bounds(&self) -> Bounds {
        self.board.definition.bounds(self.period.as_ref())
    }

    /// On a board with a span, the periods after this one that may hold a write made up to the time `now_s`.
    ///
    /// One more is added with `for_removal`, in case another server's clock is ahead.
    pub fn later_periods(&self, ctx: &Context, now_s: i64, for_removal: bool) -> Result<Vec<Ranking<'a>>> {
        let definition = &self.board.definition;
        let (Some(calendar), Some(span), Some(first)) = (&definition.calendar, definition.span(), &self.period) else {
            return Ok(Vec::new());
        };
        let periods_ago = if for_removal { (calendar.at(now_s)?.number - first.number).max(0) } else { 0 };
        if periods_ago > limits::SPAN_REACH {
            let (id, most) = (&first.id, limits::SPAN_REACH);
            return Err(Error::invalid(format!(
                "period {id} is too long ago; with a span, a change can reach {most} periods back"
            )));
        }
        let (mut later, mut starts_at) = (Vec::new(), first.ends_at);
        for _ in 1..periods_ago as usize + span + usize::from(for_removal) {
            let period = calendar.at(starts_at)?;
            starts_at = period.ends_at;
            later.push(Ranking::new(ctx, self.board, Some(period), self.id.scope.clone()));
        }
        Ok(later)
    }

    pub fn shards(&self) -> Range<usize> {
        0..self.board.shard_count()
    }

    /// Each of `sources` with the numbers that its shards have here.
    pub fn sources_with_shards(&self) -> impl Iterator<Item = (usize, &Ranking<'a>, Range<usize>)> {
        let shards_of = |source| self.board.joined.as_ref().map_or(self.shards(), |joined| joined.shards_of(source));
        self.sources().iter().enumerate().map(move |(source, ranking)| (source, ranking, shards_of(source)))
    }

    /// Which of `sources` has this shard, and its number there.
    pub fn source_of_shard(&self, shard: usize) -> (usize, usize) {
        self.board.joined.as_ref().map_or((0, shard), |joined| joined.locate(shard))
    }

    pub fn shard_of(&self, position: &Position) -> usize {
        let Some(joined) = &self.board.joined else { return self.board.shard_of(&position.player) };
        let (source, _) = self.board.codec.split_source(&position.key);
        joined.shards_of(source).start + joined.boards[source].shard_of(&position.player)
    }

    /// A position in one of `sources` as it is here.
    pub fn position_from(&self, source: usize, position: Position) -> Result<Position> {
        match self.of_sources.get(source) {
            Some(own) => self.board.codec.widen(&own.board.codec, source, position),
            None => Ok(position),
        }
    }

    /// Adds up a count of the best entries of each shard. What lies past a source's cap is no part of this ranking.
    pub fn total(&self, by_shard: &[u64]) -> u64 {
        let of_source = |(_, source, shards): (usize, &Ranking, Range<usize>)| {
            let count: u64 = by_shard[shards].iter().sum();
            if self.of_sources.is_empty() { count } else { count.min(source.cap()) }
        };
        self.sources_with_shards().map(of_source).sum()
    }

    pub fn count_command(&self, shard: usize, part: &Part, span: &Span) -> (usize, Command) {
        let name = if self.board.codec.layout == Layout::Packed { "ZCOUNT" } else { "ZLEXCOUNT" };
        (shard, self.read_command(shard, name, part).arg(&span.min).arg(&span.max))
    }

    pub async fn shard_sizes(&self, ctx: &Context) -> Result<Vec<u64>> {
        let read = |shard| {
            let (source, own_shard) = self.source_of_shard(shard);
            (shard, self.sources()[source].read_command(own_shard, "ZCARD", Part::RANKS))
        };
        self.board.read(ctx, self.shards().map(read).collect()).await?.iter().map(reply::count).collect()
    }

    /// How many entries are ranked.
    pub async fn size(&self, ctx: &Context) -> Result<u64> {
        Ok(self.total(&self.shard_sizes(ctx).await?).min(self.cap()))
    }

    /// `size`, with the entries that a snapshot's `top` has left out, or that were banned after a group was fixed.
    pub async fn size_before_top(&self, ctx: &Context) -> Result<u64> {
        if self.board.definition.format.seats_players() {
            let fixed = self.board.read_one(ctx, 0, self.read_command(0, "HLEN", Part::RESULT));
            let (size, fixed) = try_join(self.size(ctx), fixed).await?;
            return Ok(size.max(reply::count(&fixed)?));
        }
        if !self.id.is_snapshot() {
            return self.size(ctx).await;
        }
        Ok(try_join_all(self.sources().iter().map(|source| source.size_when_taken(ctx))).await?.iter().sum())
    }

    async fn size_when_taken(&self, ctx: &Context) -> Result<u64> {
        let read = |p: &Partition| {
            Command::read(p.slot, "HGET").arg(p.of_period(Part::LEFT_OUT, &self.id.period)).arg(&self.id.scope[..])
        };
        let (kept, left_out) = try_join(self.shard_sizes(ctx), self.board.read_each(ctx, read)).await?;
        let mut size: u64 = kept.iter().sum();
        for count in left_out {
            size += reply::optional(count)?.map_or(Ok(0), |digits| reply::parse::<u64>(&digits))?;
        }
        Ok(size.min(self.board.definition.max_entries.unwrap_or(u64::MAX)))
    }

    /// Whether its cap is a snapshot's `top` that may cut through a shared rank. `ties::kept_whole` then widens it.
    pub fn may_cut_a_tie(&self) -> bool {
        self.board.definition.numbering != Numbering::Ordinal
            && self.sources().iter().any(|source| source.max_entries != source.board.definition.max_entries)
    }

    /// How many places are ranked.
    pub fn cap(&self) -> u64 {
        self.max_entries.unwrap_or(u64::MAX)
    }
}
