//! Where given players stand.

use std::collections::{BTreeMap, BTreeSet};

use futures_util::future::{try_join, try_join_all};
use redis::Value;

use super::data;
use super::gaps::{Gap, count_ahead, count_each};
use super::locate_script::{self, Detail, Standing};
use super::numberer::{Numberer, entry};
use super::window_script::{RanksByPlayer, Row};
use crate::board::definition::Numbering;
use crate::codec::position::Position;
use crate::error::Result;
use crate::exec::reply;
use crate::exec::response::{Entry, Response};
use crate::store::context::Context;
use crate::store::rankings::ranking::Ranking;
use crate::store::schema::Part;

const PLAYERS_PER_SCRIPT: usize = 256;
/// A player who may be in any source is looked for in each.
const LOOKS_PER_ROUND: usize = 65_536;

pub async fn rank(ctx: &Context, ranking: &Ranking<'_>, player: &[u8]) -> Result<Option<u64>> {
    let definition = &ranking.board.definition;
    if ranking.board.is_sharded() || definition.numbering != Numbering::Ordinal || definition.format.seats_players() {
        return Ok(Box::pin(standings(ctx, ranking, &[player], Detail::Nothing))
            .await?
            .first()
            .map(|standing| standing.above + 1));
    }
    match ranking.board.read_one(ctx, 0, locate_script::place_command(ranking, player)).await? {
        Value::Nil => Ok(None),
        index => Ok(Some(reply::count(&index)? + 1).filter(|&rank| rank <= ranking.cap())),
    }
}

/// 0 for those who are not ranked.
pub async fn ranks(ctx: &Context, ranking: &Ranking<'_>, players: &[&[u8]]) -> Result<RanksByPlayer> {
    let mut ranks: RanksByPlayer = players.iter().map(|player| (player.to_vec(), 0)).collect();
    let found = standings(ctx, ranking, players, Detail::Nothing).await?;
    ranks.extend(found.into_iter().map(|standing| (standing.position.player, standing.above + 1)));
    Ok(ranks)
}

/// The entries of those players who are ranked, best first.
pub async fn entries(ctx: &Context, ranking: &Ranking<'_>, players: &[&[u8]]) -> Result<Vec<Entry>> {
    ctx.spend_on_data(0)?;
    let are_few = players.len() <= data::ROWS_PER_COMMAND;
    let mut found = standings(ctx, ranking, players, if are_few { Detail::Data } else { Detail::Nothing }).await?;
    found.sort_by(|a, b| a.above.cmp(&b.above).then_with(|| ranking.board.codec.order(&a.position, &b.position)));
    let ranks: Vec<u64> = found.iter().map(|standing| standing.above + 1).collect();
    let to_row = |Standing { position, detail, .. }| {
        let [data, profile] = if let Value::Array(_) = detail { reply::tuple(detail)? } else { [detail, Value::Nil] };
        Ok(Row { position, data: reply::optional(data)?, profile: reply::optional(profile)? })
    };
    let mut rows: Vec<Row> = found.into_iter().map(to_row).collect::<Result<_>>()?;
    if are_few {
        ctx.spend_on_data(data::bytes(&rows))?;
        if ranking.sources().iter().any(|source| source.board.profiles_realm.is_some()) {
            Box::pin(data::fill_shared_profiles(ctx, ranking, &mut rows)).await?;
        }
    } else {
        Box::pin(data::fill(ctx, ranking, &mut rows)).await?;
    }
    rows.into_iter().zip(ranks).map(|(row, rank)| Ok(Entry { rank, ..entry(ranking.board, row)? })).collect()
}

pub async fn among(ctx: &Context, ranking: &Ranking<'_>, players: &[Vec<u8>]) -> Result<Vec<Entry>> {
    let mut players: Vec<&[u8]> = players.iter().map(Vec::as_slice).collect();
    players.sort_unstable();
    players.dedup();
    let mut found = entries(ctx, ranking, &players).await?;
    let mut numberer = Numberer::new(ranking.board, 0, 0);
    for entry in &mut found {
        entry.extra.push(("group_rank", Response::count(numberer.next(&entry.values))));
    }
    Ok(found)
}

pub async fn percentile(ctx: &Context, ranking: &Ranking<'_>, player: &[u8]) -> Result<Option<f64>> {
    if ranking.board.joined.is_some() {
        return Box::pin(percentile_among_sources(ctx, ranking, player)).await;
    }
    let (board, own_shard) = (ranking.board, ranking.board.shard_of(player));
    let mut reads = vec![(own_shard, locate_script::command(ranking, own_shard, &[player], Detail::CountBelow))];
    reads.extend(ranking.shards().map(|shard| (shard, ranking.read_command(shard, "ZCARD", Part::RANKS))));
    let mut replies = board.read(ctx, reads).await?;
    let (located, sizes) = (replies.remove(0), replies);
    let Some(own) = locate_script::parse(&[player], located)?.pop() else { return Ok(None) };

    // Those who are not below the player: the better ones, the player, and those who share their rank.
    let mut not_below = reply::count(&sizes[own_shard])?.saturating_sub(reply::count(&own.detail)?);
    let mut index = own.index;
    if board.is_sharded() {
        let leading = &board.codec.decode(&own.position.key, player)?;
        let mut gaps = vec![(Gap::Entry { position: &own.position, past: false }, Some(own_shard))];
        if board.definition.numbering != Numbering::Ordinal {
            gaps.push((Gap::Values { leading, past: true }, Some(own_shard)));
        }
        let counts = count_each(ctx, ranking, Part::RANKS, &gaps).await?;
        let placed_before = counts[0];
        index += placed_before;
        not_below += counts.get(1).unwrap_or(&placed_before);
    }
    let mut total = reply::sum(&sizes)?.min(ranking.cap());
    if ranking.id.is_snapshot() && ranking.max_entries.is_some() {
        total = ranking.size_before_top(ctx).await?;
    }
    let below = total.saturating_sub(not_below.min(ranking.cap()));
    Ok((index < ranking.cap()).then(|| below as f64 * 100.0 / total.max(1) as f64))
}

/// Each source's cap cuts its own count short, so the player's shard is counted with the others.
async fn percentile_among_sources(ctx: &Context, ranking: &Ranking<'_>, player: &[u8]) -> Result<Option<f64>> {
    let (mut found, total) =
        try_join(in_sources(ctx, ranking, &[player], Detail::Nothing), ranking.size_before_top(ctx)).await?;
    let Some(Standing { position, .. }) = &found.pop() else { return Ok(None) };
    let leading = &ranking.board.codec.decode(&position.key, player)?;
    let gap = match ranking.board.definition.numbering {
        Numbering::Ordinal => Gap::Entry { position, past: true },
        _ => Gap::Values { leading, past: true },
    };
    Ok(Some(total.saturating_sub(count_ahead(ctx, ranking, gap).await?) as f64 * 100.0 / total.max(1) as f64))
}

/// For each of these entries of a ranking with the same sources, its rank in this one, or 0.
pub async fn ranks_of_entries(ctx: &Context, ranking: &Ranking<'_>, entries: &[Entry]) -> Result<Vec<u64>> {
    let mut by_source: BTreeMap<usize, Vec<&[u8]>> = BTreeMap::new();
    entries.iter().for_each(|entry| by_source.entry(entry.source.into()).or_default().push(&entry.player));
    let looks = by_source.iter().map(|(&source, players)| in_source(ctx, ranking, source, players, Detail::Nothing));
    let mut found: Vec<Standing> = try_join_all(looks).await?.into_iter().flatten().collect();
    add_other_shards(ctx, ranking, &mut found).await?;
    let source = |position: &Position| ranking.board.codec.split_source(&position.key).0;
    let ranks: BTreeMap<_, _> =
        found.iter().map(|one| ((source(&one.position), &one.position.player), one.above + 1)).collect();
    Ok(entries.iter().map(|entry| ranks.get(&(entry.source.into(), &entry.player)).copied().unwrap_or(0)).collect())
}

/// The standings of those players who are ranked, over the whole ranking.
async fn standings(ctx: &Context, ranking: &Ranking<'_>, players: &[&[u8]], detail: Detail) -> Result<Vec<Standing>> {
    let mut found = match ranking.board.joined {
        Some(_) => Box::pin(in_sources(ctx, ranking, players, detail)).await?,
        None => in_own_shards(ctx, ranking, players, detail).await?,
    };
    add_other_shards(ctx, ranking, &mut found).await?;
    found.retain(|standing| standing.rank(ranking).is_some());
    Ok(found)
}

/// The entries that these ids mean among several sources, each with its standing in its own shard.
pub async fn in_sources(
    ctx: &Context,
    ranking: &Ranking<'_>,
    players: &[&[u8]],
    detail: Detail,
) -> Result<Vec<Standing>> {
    let sources = ranking.home.map_or(0..ranking.of_sources.len(), |home| home..home + 1);
    let (mut found, mut seen) = (Vec::new(), BTreeSet::new());
    for (nth, players) in players.chunks(LOOKS_PER_ROUND / sources.len()).enumerate() {
        if nth > 0 {
            ctx.next_page();
        }
        let looks = sources.clone().map(|source| in_source(ctx, ranking, source, players, detail));
        found.extend(
            try_join_all(looks).await?.into_iter().flatten().filter(|one| seen.insert(one.position.player.clone())),
        );
    }
    Ok(found)
}

/// Only those who are within the source's cap.
async fn in_source(
    ctx: &Context,
    ranking: &Ranking<'_>,
    source: usize,
    players: &[&[u8]],
    detail: Detail,
) -> Result<Vec<Standing>> {
    let own = &ranking.of_sources[source];
    let mut found = in_own_shards(ctx, own, players, detail).await?;
    if own.max_entries.is_some() {
        let copy = |one: &Standing| Standing { position: one.position.clone(), detail: Value::Nil, ..*one };
        let mut in_source: Vec<Standing> = found.iter().map(copy).collect();
        add_other_shards(ctx, own, &mut in_source).await?;
        let mut ranks = in_source.iter().map(|one| one.rank(own));
        found.retain(|_| ranks.next().flatten().is_some());
    }
    found
        .into_iter()
        .map(|one| Ok(Standing { position: ranking.position_from(source, one.position)?, ..one }))
        .collect()
}

async fn in_own_shards(
    ctx: &Context,
    ranking: &Ranking<'_>,
    players: &[&[u8]],
    detail: Detail,
) -> Result<Vec<Standing>> {
    let (mut groups, mut reads) = (Vec::new(), Vec::new());
    for (shard, places) in ranking.board.places_by_shard(players.iter().copied()) {
        for places in places.chunks(PLAYERS_PER_SCRIPT) {
            let group: Vec<&[u8]> = places.iter().map(|&at| players[at]).collect();
            reads.push((shard, locate_script::command(ranking, shard, &group, detail)));
            groups.push(group);
        }
    }
    let mut found = Vec::with_capacity(players.len());
    for (group, located) in groups.iter().zip(ranking.board.read(ctx, reads).await?) {
        found.extend(locate_script::parse(group, located)?);
    }
    Ok(found)
}

/// Turns standings within the players' own shards into standings in the ranking.
pub async fn add_other_shards(ctx: &Context, ranking: &Ranking<'_>, standings: &mut [Standing]) -> Result<()> {
    let board = ranking.board;
    if !board.is_sharded() {
        return Ok(());
    }
    let shares_ranks = board.definition.numbering != Numbering::Ordinal;
    // Under shared ranks, the exact place matters only to the cap.
    let needs_index = !shares_ranks || ranking.max_entries.is_some();
    let positions = || standings.iter().map(|standing| &standing.position);
    let decode = |position: &Position| board.codec.decode(&position.key, &position.player);
    let values = positions().filter(|_| shares_ranks).map(decode).collect::<Result<Vec<_>>>()?;
    let own_shards = || positions().map(|position| Some(ranking.shard_of(position)));
    let places = positions().filter(|_| needs_index).map(|position| Gap::Entry { position, past: false });
    let ranks = values.iter().map(|leading| Gap::Values { leading, past: false });
    let (places, ranks): (Vec<_>, Vec<_>) = (places.zip(own_shards()).collect(), ranks.zip(own_shards()).collect());
    let (placed_before, better) =
        try_join(count_each(ctx, ranking, Part::RANKS, &places), count_each(ctx, ranking, Part::RANKS, &ranks)).await?;
    for (at, standing) in standings.iter_mut().enumerate() {
        standing.index += placed_before.get(at).unwrap_or(&0);
        standing.above += if shares_ranks { better[at] } else { placed_before[at] };
    }
    Ok(())
}
