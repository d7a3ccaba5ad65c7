//! Reading entries.

use crate::api::check::{self, optional};
use crate::api::method::Call;
use crate::api::request::{Action, ReadCost};
use crate::api::value::Value;
use crate::board::field::Number;
use crate::board::selector::{Selector, When};
use crate::board::values::accepted;
use crate::error::{Error, Result};
use crate::exec::response::Response;
use crate::limits::{self, EXACT};
use crate::ranking::read::compare::{Listed, with_previous_ranks};
use crate::ranking::read::numberer::{self, listing};
use crate::ranking::read::sample::{self, Sample};
use crate::ranking::read::tally::ValueRange;
use crate::ranking::read::window::window;
use crate::ranking::read::window_script::Anchor;
use crate::ranking::read::{approximate, cache, locate, page, tally, unranked};

const DEFAULT_PAGE: usize = 20;

pub fn get_entry(call: &Call) -> Result<Action> {
    let [board, player_id, options, ..] = call.arguments;
    let (ranking, players) = (call.selector_or_sources(board)?, [check::player(player_id)?]);
    let [compare_to, unranked] = check::options(options, ["compare_to", "unranked"])?;
    let baseline = baseline(&ranking, compare_to)?;
    let cost = ReadCost { listed: 0, players: 1, has_steps: baseline.is_some() };
    if optional(unranked, |unranked| check::flag("unranked", unranked))? == Some(true) {
        let selector = ranking.clone();
        return Ok(Action::read(ranking, ReadCost { has_steps: true, ..cost }, async move |ctx, ranking| {
            unranked::entry(ctx, ranking, &selector, &players, baseline.as_ref()).await
        }));
    }
    Ok(Action::read(ranking, cost, async move |ctx, ranking| {
        let read = async || locate::entries(ctx, ranking, &[&players[0]]).await;
        let entry = with_previous_ranks(ctx, ranking, baseline.as_ref(), Listed::Players(&players), read).await?.pop();
        Ok(entry.map(|entry| Response::Entry(ranking.board.definition.shown_fields(), entry.into())).into())
    }))
}

pub fn get_rank(call: &Call) -> Result<Action> {
    let [board, player_id, options, ..] = call.arguments;
    let [cached, tolerance] = check::options(options, ["cached", "tolerance"])?;
    let (player, is_cached, tolerance) =
        (check::player(player_id)?, is_cached(cached)?, optional(tolerance, fraction)?);
    let action = Action::read(
        call.selector_or_sources(board)?,
        ReadCost { has_steps: is_cached, ..ReadCost::default() },
        async move |ctx, ranking| {
            if is_cached && let Some(rank) = Box::pin(cache::rank(ctx, ranking, &player)).await? {
                return Ok(Response::count(rank));
            }
            let rank = match tolerance {
                Some(tolerance) => Box::pin(approximate::rank(ctx, ranking, &player, tolerance)).await?,
                None => locate::rank(ctx, ranking, &player).await?,
            };
            Ok(Response::count(rank.unwrap_or(0)))
        },
    );
    Ok(if is_cached { action.through_cache() } else { action })
}

pub fn top_n(call: &Call) -> Result<Action> {
    let [board, n, options, ..] = call.arguments;
    let [cached, compare_to] = check::options(options, ["cached", "compare_to"])?;
    let (is_cached, n) = (is_cached(cached)?, check::how_many("n", n)?);
    let ranking = call.selector_or_sources(board)?;
    let baseline = baseline(&ranking, compare_to)?;
    if !is_cached {
        return Ok(read_places(ranking, 0, n, baseline));
    }
    let action =
        Action::read(ranking, ReadCost { listed: n, players: 0, has_steps: true }, async move |ctx, ranking| {
            let top = cache::top(ctx, ranking, n).await?.entries.first(n);
            if baseline.is_none() {
                return Ok(Response::Entries(top));
            }
            let read = async || Ok(top.as_slice().to_vec());
            Ok(listing(
                ranking.board,
                with_previous_ranks(ctx, ranking, baseline.as_ref(), Listed::Unknown, read).await?,
            ))
        });
    Ok(action.through_cache())
}

pub fn range(call: &Call) -> Result<Action> {
    let [board, first, last, options, ..] = call.arguments;
    let first = check::whole("first", first, 1..=EXACT as u64)?;
    let last = check::whole("last", last, first..=first + limits::ROWS as u64 - 1)?;
    let ranking = call.selector_or_sources(board)?;
    let baseline = only_baseline(&ranking, options)?;
    Ok(read_places(ranking, first - 1, (last - first + 1) as usize, baseline))
}

pub fn around(call: &Call) -> Result<Action> {
    let [board, player_id, n, options, ..] = call.arguments;
    let (player, n) = (check::player(player_id)?, check::how_many("n", n)?);
    let ranking = call.selector_or_sources(board)?;
    let baseline = only_baseline(&ranking, options)?;
    Ok(read_window(ranking, Anchor::Player(player), n, baseline))
}

pub fn page(call: &Call) -> Result<Action> {
    let [board, options, ..] = call.arguments;
    let [limit, cursor, min, max, compare_to] =
        check::options(options, ["limit", "cursor", "min", "max", "compare_to"])?;
    let range = value_range(min, max)?;
    let limit = optional(limit, |limit| check::how_many("limit", limit))?.unwrap_or(DEFAULT_PAGE);
    let cursor = optional(cursor, |cursor| check::text("cursor", cursor, 1024))?;
    let ranking = call.selector_or_sources(board)?;
    let baseline = baseline(&ranking, compare_to)?;
    let selector = ranking.clone();
    let cost = ReadCost { listed: limit, players: 0, has_steps: baseline.is_some() };
    Ok(Action::read(ranking, cost, async move |ctx, ranking| {
        page::page(ctx, ranking, &selector, (limit, range), cursor.as_deref(), baseline.as_ref()).await
    }))
}

pub fn among(call: &Call) -> Result<Action> {
    let [board, player_ids, options, ..] = call.arguments;
    let (players, ranking) = (check::players("player_ids", player_ids)?, call.selector_or_sources(board)?);
    let baseline = only_baseline(&ranking, options)?;
    let cost = ReadCost { listed: 0, players: players.len(), has_steps: baseline.is_some() };
    Ok(Action::read(ranking, cost, async move |ctx, ranking| {
        let read = async || locate::among(ctx, ranking, &players).await;
        let entries = with_previous_ranks(ctx, ranking, baseline.as_ref(), Listed::Players(&players), read).await?;
        Ok(listing(ranking.board, entries))
    }))
}

pub fn sample(call: &Call) -> Result<Action> {
    let [board, options, ..] = call.arguments;
    let [first, last, min, max, n, exclude] = check::options(options, ["first", "last", "min", "max", "n", "exclude"])?;
    let first = optional(first, |first| check::whole("first", first, 1..=EXACT as u64))?.unwrap_or(1);
    let last = optional(last, |last| check::whole("last", last, first..=EXACT as u64))?.unwrap_or(EXACT as u64);
    let sample = Sample {
        places: first - 1..last,
        values: value_range(min, max)?,
        n: optional(n, |n| check::how_many("n", n))?.unwrap_or(1),
        excluded: optional(exclude, |ids| check::players("exclude", ids))?.into_iter().flatten().collect(),
    };
    Ok(Action::read(
        call.selector_or_sources(board)?,
        ReadCost { listed: sample.most_rows(), players: 0, has_steps: true },
        async move |ctx, ranking| Ok(listing(ranking.board, sample::draw(ctx, ranking, &sample).await?)),
    ))
}

pub fn count(call: &Call) -> Result<Action> {
    let [board, options, ..] = call.arguments;
    let [min, max] = check::options(options, ["min", "max"])?;
    let range = value_range(min, max)?;
    Ok(Action::read(call.selector_or_sources(board)?, ReadCost::default(), async move |ctx, ranking| {
        tally::count(ctx, ranking, range).await.map(Response::count)
    }))
}

pub fn percentile(call: &Call) -> Result<Action> {
    let [board, player_id, options, ..] = call.arguments;
    let [tolerance] = check::options(options, ["tolerance"])?;
    let (player, tolerance) = (check::player(player_id)?, optional(tolerance, fraction)?);
    Ok(Action::read(call.selector_or_sources(board)?, ReadCost::default(), async move |ctx, ranking| {
        let percent = match tolerance {
            Some(tolerance) => approximate::percentile(ctx, ranking, &player, tolerance).await?,
            None => locate::percentile(ctx, ranking, &player).await?,
        };
        Ok(percent.map(Response::Float).into())
    }))
}

pub fn rank_for_fields(call: &Call) -> Result<Action> {
    let [board, fields, ..] = call.arguments;
    let fields = check::fields(fields)?;
    Ok(Action::read(call.selector_or_sources(board)?, ReadCost::default(), async move |ctx, ranking| {
        ranking.board.definition.check_has_scores("give a rank for fields")?;
        tally::rank_for(ctx, ranking, &accepted(&ranking.board.definition, &fields)?).await.map(Response::count)
    }))
}

pub fn estimate_rank(call: &Call) -> Result<Action> {
    let [board, player_id, fields, total_players, ..] = call.arguments;
    let players = check::whole("total_players", total_players, 1..=EXACT as u64)?;
    let (player, fields) = (check::player(player_id)?, check::fields(fields)?);
    Ok(Action::read(
        call.selector_or_sources(board)?,
        ReadCost { has_steps: true, ..ReadCost::default() },
        async move |ctx, ranking| {
            ranking.board.definition.check_has_scores("estimate a rank")?;
            tally::estimate(ctx, ranking, &player, &accepted(&ranking.board.definition, &fields)?, players).await
        },
    ))
}

fn read_places(ranking: Selector, first: u64, limit: usize, baseline: Option<Selector>) -> Action {
    let lists_only = baseline.is_none();
    let action = read_window(ranking, Anchor::Index(first), limit, baseline);
    if lists_only { action.listing_only((first, limit)) } else { action }
}

fn read_window(ranking: Selector, anchor: Anchor, limit: usize, baseline: Option<Selector>) -> Action {
    let cost = ReadCost { listed: limit, players: 0, has_steps: baseline.is_some() };
    Action::read(ranking, cost, async move |ctx, ranking| {
        let read = async || numberer::entries(ranking.board, window(ctx, ranking, &anchor, limit).await?);
        let entries =
            with_previous_ranks(ctx, ranking, baseline.as_ref(), Listed::Window(&anchor, limit), read).await?;
        Ok(listing(ranking.board, entries))
    })
}

fn value_range(min: Option<Value>, max: Option<Value>) -> Result<ValueRange> {
    Ok(ValueRange {
        min: optional(min, |min| check::bound("min", min))?,
        max: optional(max, |max| check::bound("max", max))?,
    })
}

fn is_cached(cached: Option<Value>) -> Result<bool> {
    Ok(optional(cached, |cached| check::flag("cached", cached))?.unwrap_or(false))
}

fn fraction(tolerance: Value) -> Result<f64> {
    let number = check::bound("tolerance", tolerance).ok().map(Number::as_f64);
    number
        .filter(|fraction| (0.0..1.0).contains(fraction))
        .ok_or_else(|| check::wrong("tolerance", "a fraction from 0 to below 1, such as 0.05", tolerance))
}

/// For a method whose only option is `compare_to`.
fn only_baseline(ranking: &Selector, options: Value) -> Result<Option<Selector>> {
    let [compare_to] = check::options(options, ["compare_to"])?;
    baseline(ranking, compare_to)
}

/// The ranking that `compare_to` names: the same scope at another time.
fn baseline(ranking: &Selector, compare_to: Option<Value>) -> Result<Option<Selector>> {
    const FORMS: &str = "{ snapshot = \"latest\" } or { period = \"previous\" }";
    let Some(compare_to) = compare_to else { return Ok(None) };
    if compare_to.as_table().is_none() {
        return Err(check::wrong("compare_to", &format!("a table such as {FORMS}"), compare_to));
    }
    let when = match check::record("compare_to", compare_to, ["snapshot", "period"])? {
        [Some(snapshot), None] => When::Snapshot(check::snapshot_choice("compare_to.snapshot", snapshot)?),
        [None, Some(period)] => When::parse(&check::id("compare_to.period", period, 64)?),
        _ => return Err(Error::invalid(format!("compare_to needs exactly one key, as in {FORMS}"))),
    };
    Ok(Some(Selector { when, ..ranking.clone() }))
}
