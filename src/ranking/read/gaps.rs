//! A gap between the entries of a ranking, as each of its shards is asked about it.
//!
//! A board's own shards all take the same question. Sources may be laid out differently, and of those who tie with an entry,
//! an earlier source has all ahead of it and a later one none.

use redis::Value;

use super::window_script::{Anchor, Cut, Window, WindowQuery, parse_rows};
use crate::board::definition::Layout;
use crate::board::field::Number;
use crate::codec::position::{Position, Span};
use crate::command::Command;
use crate::error::Result;
use crate::exec::reply;
use crate::store::context::Context;
use crate::store::rankings::ranking::{COMMANDS_PER_ROUND, Ranking};
use crate::store::schema::Part;

#[derive(Clone, Copy)]
pub enum Gap<'a> {
    Start,
    /// Just before the entries with these leading fields, or just past them.
    Values {
        leading: &'a [Number],
        past: bool,
    },
    /// Only in a ranking that is wide.
    Entry {
        position: &'a Position,
        past: bool,
    },
}

impl<'a> From<&'a Cut> for Gap<'a> {
    fn from(cut: &'a Cut) -> Gap<'a> {
        Gap::Entry { position: &cut.position, past: cut.past }
    }
}

#[derive(Clone, Copy, PartialEq)]
pub enum Direction {
    Ahead,
    Behind,
}

/// The entries of one source on one side of a gap.
pub struct Side<'r> {
    source: &'r Ranking<'r>,
    direction: Direction,
    extent: Extent,
}

enum Extent {
    Span(Span),
    /// On a packed board, no span of scores parts the entries that tie.
    FromCut(Cut),
}

impl<'r> Side<'r> {
    pub fn new(ranking: &'r Ranking<'r>, source: usize, gap: Gap, direction: Direction) -> Result<Side<'r>> {
        let (whole, own) = (&ranking.board.codec, &ranking.sources()[source]);
        let (codec, side) = (&own.board.codec, |extent| Ok(Side { source: own, direction, extent }));
        let (ties, past) = match gap {
            Gap::Start => return side(Extent::Span(codec.everything())),
            Gap::Values { leading, past } => (codec.ties_of_values(leading), past),
            Gap::Entry { position: position @ Position { key, player }, past } => {
                let (its_source, own_key) = whole.split_source(key);
                match codec.layout {
                    Layout::Wide if ranking.board.joined.is_none() => (codec.only(position), past),
                    Layout::Wide if source == its_source => {
                        (codec.only(&Position { key: own_key.into(), player: player.clone() }), past)
                    }
                    Layout::Wide => (codec.ties_of_key(own_key), source < its_source),
                    Layout::Packed => {
                        let values = whole.decode(key, player)?;
                        if source == its_source && codec.holds(&values) {
                            let position = Position { key: codec.encode(&values), player: player.clone() };
                            return side(Extent::FromCut(Cut { position, past }));
                        }
                        (codec.ties_of_values(&values), source < its_source)
                    }
                }
            }
        };
        side(Extent::Span(match direction {
            Direction::Ahead => codec.ahead(ties, past),
            Direction::Behind => codec.behind(ties, !past),
        }))
    }

    /// For a side that lies ahead. `shard` counts within the source, as in the next.
    fn count_command(&self, shard: usize, part: &Part) -> Command {
        match &self.extent {
            Extent::Span(span) => self.source.count_command(shard, part, span).1,
            Extent::FromCut(cut) => self.window_command(&Anchor::After(cut.clone()), 0),
        }
    }

    /// The entries that are nearest to the gap.
    pub fn rows_command(&self, shard: usize, limit: usize) -> Command {
        let codec = &self.source.board.codec;
        let span = match (&self.extent, self.direction) {
            (Extent::Span(span), _) => span,
            (Extent::FromCut(cut), Direction::Ahead) => {
                return self.window_command(&Anchor::Before(cut.clone()), limit);
            }
            (Extent::FromCut(cut), Direction::Behind) => {
                return self.window_command(&Anchor::After(cut.clone()), limit);
            }
        };
        let is_downward = codec.descending == (self.direction == Direction::Behind);
        let (name, with_scores) = match (codec.layout, is_downward) {
            (Layout::Wide, true) => ("ZREVRANGEBYLEX", None),
            (Layout::Wide, false) => ("ZRANGEBYLEX", None),
            (Layout::Packed, true) => ("ZREVRANGEBYSCORE", Some("WITHSCORES")),
            (Layout::Packed, false) => ("ZRANGEBYSCORE", Some("WITHSCORES")),
        };
        let (start, end) = if is_downward { (&span.max, &span.min) } else { (&span.min, &span.max) };
        self.source
            .read_command(shard, name, Part::RANKS)
            .arg(start)
            .arg(end)
            .arg(with_scores)
            .arg("LIMIT")
            .arg(0)
            .arg(limit)
    }

    /// Takes the reply to `rows_command`. They come nearest first, as their source has them.
    pub fn parse_rows(&self, listed: Value) -> Result<Vec<Position>> {
        let codec = &self.source.board.codec;
        let mut rows = match self.extent {
            Extent::Span(_) => parse_rows(codec, listed, Vec::new())?,
            Extent::FromCut(_) => Window::parse(codec, listed)?.0.rows,
        };
        if matches!(self.extent, Extent::FromCut(_)) && self.direction == Direction::Ahead {
            rows.reverse();
        }
        Ok(rows.into_iter().map(|row| row.position).collect())
    }

    fn window_command(&self, anchor: &Anchor, limit: usize) -> Command {
        WindowQuery { anchor, limit, cap: None, wants_data: false }.command(self.source, 0)
    }
}

pub async fn count_ahead(ctx: &Context, ranking: &Ranking<'_>, gap: Gap<'_>) -> Result<u64> {
    Ok(count_each(ctx, ranking, Part::RANKS, &[(gap, None)]).await?[0])
}

/// For each gap, how many members of `part` lie ahead of it over all shards but the one named beside it.
pub async fn count_each(
    ctx: &Context,
    ranking: &Ranking<'_>,
    part: &Part,
    gaps: &[(Gap<'_>, Option<usize>)],
) -> Result<Vec<u64>> {
    let (mut counts, shards) = (Vec::with_capacity(gaps.len()), ranking.shards().len());
    for gaps in gaps.chunks(COMMANDS_PER_ROUND / shards) {
        if !counts.is_empty() {
            ctx.next_page();
        }
        counts.extend(
            count_by_shard(ctx, ranking, part, gaps).await?.chunks(shards).map(|by_shard| ranking.total(by_shard)),
        );
    }
    Ok(counts)
}

/// The same, with a count for each shard. One that is left out has 0.
pub async fn count_by_shard(
    ctx: &Context,
    ranking: &Ranking<'_>,
    part: &Part,
    gaps: &[(Gap<'_>, Option<usize>)],
) -> Result<Vec<u64>> {
    let mut reads = Vec::with_capacity(gaps.len() * ranking.shards().len());
    for &(gap, except) in gaps {
        for (source, _, shards) in ranking.sources_with_shards() {
            let side = Side::new(ranking, source, gap, Direction::Ahead)?;
            let asked = shards.enumerate().filter(|(_, shard)| Some(*shard) != except);
            reads.extend(asked.map(|(own_shard, shard)| (shard, side.count_command(own_shard, part))));
        }
    }
    let mut replies = ranking.board.read(ctx, reads).await?.into_iter();
    let is_asked = gaps.iter().flat_map(|(_, except)| ranking.shards().map(|shard| Some(shard) != *except));
    let count = |is_asked: bool| match is_asked.then(|| replies.next()).flatten() {
        None => Ok(0),
        // A window starts with the number of entries before it.
        Some(Value::Array(window)) => reply::count(window.first().unwrap_or(&Value::Nil)),
        Some(count) => reply::count(&count),
    };
    is_asked.map(count).collect()
}
