//! A window that is read without a script, which costs Redis less than half as much.
//!
//! Profiles are asked for in the same round trip, of the players who were last seen at those places. Only a newcomer's
//! takes a second one.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use foldhash::{HashMap, HashSet};
use futures_util::future::try_join;
use redis::Value;

use super::data::{self, ROWS_PER_COMMAND};
use super::window_script::{Anchor, Window, parse_rows};
use crate::board::definition::Numbering;
use crate::error::Result;
use crate::store::caches::memory::Places;
use crate::store::context::Context;
use crate::store::rankings::ranking::Ranking;
use crate::store::schema::Part;

/// After this long, a newcomer is too likely.
const PLAYERS_STAY_FOR: Duration = Duration::from_secs(10);

pub struct BareRange<'a> {
    ranking: &'a Ranking<'a>,
    first: u64,
    limit: usize,
}

impl<'a> BareRange<'a> {
    /// On an unsharded board. `None` if the window needs a script.
    pub fn of(ctx: &Context, ranking: &'a Ranking<'a>, anchor: &Anchor, limit: usize) -> Option<BareRange<'a>> {
        let (&Anchor::Index(first), definition) = (anchor, &ranking.board.definition) else { return None };
        let suits = (first == 0 || definition.numbering == Numbering::Ordinal)
            && !definition.format.seats_players()
            && (limit <= ROWS_PER_COMMAND || !definition.has_profiles())
            && !(ranking.board.has_data.load(Relaxed) || ctx.precedes_writes);
        suits.then_some(BareRange { ranking, first, limit })
    }

    /// `None` if the entries turn out to have data, or if it is not known whose profiles to ask for.
    pub async fn read(&self, ctx: &Context) -> Result<Option<Window>> {
        if !self.ranking.board.definition.has_profiles() {
            return self.rows(ctx).await;
        }
        match ctx.memory.last_listed.get(&self.places(), PLAYERS_STAY_FOR) {
            Some(expected) => Box::pin(self.rows_with_profiles(ctx, &expected)).await,
            None => Ok(None),
        }
    }

    pub fn remember_players(&self, ctx: &Context, window: &Window) {
        if self.ranking.board.definition.has_profiles() {
            let players = window.rows.iter().map(|row| row.position.player.clone());
            ctx.memory.last_listed.insert(self.places(), Arc::new(players.collect()));
        }
    }

    fn places(&self) -> Places {
        (self.ranking.key(0, Part::RANKS), self.first, self.limit)
    }

    async fn rows(&self, ctx: &Context) -> Result<Option<Window>> {
        let BareRange { ranking, first, limit } = *self;
        let end = (first + limit as u64).min(ranking.cap());
        let (from, to) = if end > first { (first, end - 1) } else { (1, 0) };
        let range = ranking.rows_command(0, Part::RANKS, from, to);
        let [listed, has_data] =
            ranking.board.read_shard(ctx, 0, [range, ranking.read_command(0, "EXISTS", Part::DATA)]).await?;
        if has_data != Value::Int(0) {
            ranking.board.has_data.store(true, Relaxed);
            return Ok(None);
        }
        let rows = parse_rows(&ranking.board.codec, listed, Vec::new())?;
        Ok(Some(Window { first, above: first, rows, results: Vec::new() }))
    }

    async fn rows_with_profiles(&self, ctx: &Context, expected: &HashSet<Vec<u8>>) -> Result<Option<Window>> {
        let (board, players) = (self.ranking.board, Vec::from_iter(expected.iter().map(Vec::as_slice)));
        let (Some(mut window), found) = try_join(self.rows(ctx), data::profiles(ctx, board, &players)).await? else {
            return Ok(None);
        };
        let (mut found, mut newcomers) = (HashMap::from_iter(players.into_iter().zip(found)), Vec::new());
        for row in &mut window.rows {
            match found.remove(&row.position.player[..]) {
                Some(profile) => row.profile = profile,
                None => newcomers.push(row),
            }
        }
        if !newcomers.is_empty() {
            data::fill_profiles_from(ctx, board, newcomers).await?;
            self.remember_players(ctx, &window);
        }
        Ok(Some(window))
    }
}
