//! Pays one ranking, a page at a time. Each page's ranks are stored before the handler sees them.

use std::borrow::Cow;
use std::cell::OnceCell;
use std::collections::HashMap;

use super::stored_grants::Occasion;
use super::stored_progress::{Cursor, PayoutProgress};
use crate::error::Result;
use crate::exec::callback::Callback;
use crate::exec::response::{Entry, Response};
use crate::features::bands::band_rules::{self, Band, Bands};
use crate::features::leagues::league_rules::GroupResult;
use crate::features::leagues::{self, stored_seats};
use crate::features::snapshots::stored_list::Snapshot;
use crate::features::{snapshots, teams};
use crate::ranking::periods;
use crate::ranking::read::lookup::{self, Hidden};
use crate::ranking::read::numberer::{Numberer, entry, listing};
use crate::ranking::read::window::window;
use crate::ranking::read::window_script::{Anchor, Cut, Row};
use crate::ranking::read::{data, ties};
use crate::store::context::Context;
use crate::store::jobs::job::Work;
use crate::store::rankings::ranking::Ranking;
use crate::store::schema::Part;

pub struct Delivery<'a> {
    ctx: &'a Context,
    ranking: &'a Ranking<'a>,
    snapshot: Option<&'a Snapshot>,
    top: u64,
    page_size: usize,
    bands: Cow<'a, [Band]>,
    /// The handler's second argument. It is read once the ranking is this server's.
    about: OnceCell<Response>,
}

impl Work for Delivery<'_> {
    type Cursor = PayoutProgress;
    type Page = Vec<Entry>;

    async fn choose_page(&self, progress: &mut PayoutProgress) -> Result<Option<Vec<Entry>>> {
        if self.about.get().is_none() {
            let Some(about) = self.describe().await? else { return Ok(None) };
            self.about.set(about).ok();
        }
        if !band_rules::go_by_percent(&self.bands) {
            progress.count = None;
        } else if progress.count.is_none() {
            progress.count = Some(self.ranking.size_before_top(self.ctx).await?);
        }
        let repeated = progress.offered.len().min(self.page_size);
        let mut entries = self.repeat(&progress.offered[..repeated]).await?;
        let may_rank_more = progress.offered.is_empty() || progress.ranked.is_some();
        if repeated < self.page_size && may_rank_more {
            entries.extend(self.rank_more(progress, self.page_size - repeated).await?);
        }
        Ok((!progress.offered.is_empty()).then_some(entries))
    }

    async fn do_page(&self, entries: Vec<Entry>, progress: &mut PayoutProgress) -> Result<bool> {
        self.deliver(entries, progress.count).await?;
        if progress.offered.len() > self.page_size {
            progress.offered.drain(..self.page_size);
            return Ok(false);
        }
        if !progress.is_last_page {
            progress.offered.clear();
            progress.paid = progress.ranked.clone();
        }
        Ok(progress.is_last_page)
    }
}

impl<'a> Delivery<'a> {
    pub fn new(
        ctx: &'a Context,
        ranking: &'a Ranking<'a>,
        snapshot: Option<&'a Snapshot>,
        top: Option<u64>,
        page_size: usize,
    ) -> Delivery<'a> {
        let (top, bands) = (top.unwrap_or(u64::MAX), ranking.bands());
        Delivery { ctx, ranking, snapshot, top, page_size, bands, about: OnceCell::new() }
    }

    /// `None` for a team that had no rank when the payout began, and so is owed nothing.
    async fn describe(&self) -> Result<Option<Response>> {
        let mut about = self.snapshot.map_or_else(|| periods::describe(self.ranking), snapshots::describe);
        about.push(("count", Response::count(ties::kept_whole(self.ctx, self.ranking).await?.size(self.ctx).await?)));
        if !self.ranking.id.scope.is_empty() {
            about.push(("scope", Response::text(&self.ranking.id.scope[..])));
        }
        if self.ranking.board.definition.format.seats_players() {
            about.push(("tier", stored_seats::tier(self.ranking)));
        }
        if self.ranking.board.definition.format.teams().is_some() {
            let Some(team) = teams::fixed_result(self.ctx, self.ranking).await? else { return Ok(None) };
            about.extend([("team_rank", Response::count(team.rank)), ("team_total", Response::Integer(team.total))]);
        }
        Ok(Some(Response::Record(about)))
    }

    fn has_fixed_results(&self) -> bool {
        self.ranking.board.definition.format.seats_players() && self.snapshot.is_none()
    }

    /// The entries that were offered before, with the ranks that they had then. Those banned since are left out.
    async fn repeat(&self, offered: &[(u64, Vec<u8>)]) -> Result<Vec<Entry>> {
        let players: Vec<&[u8]> = offered.iter().map(|(_, player)| &player[..]).collect();
        let ranks: HashMap<&[u8], u64> = offered.iter().map(|(rank, player)| (&player[..], *rank)).collect();
        let positions = lookup::positions(self.ctx, self.ranking, &players, Hidden::LeftOut).await?;
        let mut rows: Vec<Row> = positions.into_iter().map(Row::at).collect();
        data::fill(self.ctx, self.ranking, &mut rows).await?;
        let mut entries = Vec::new();
        for row in rows {
            let rank = ranks[&row.position.player[..]];
            if rank <= self.top {
                entries.push(Entry { rank, ..entry(self.ranking.board, row)? });
            }
        }
        if self.has_fixed_results() {
            let players: Vec<&[u8]> = entries.iter().map(|entry| &entry.player[..]).collect();
            let results = data::fetch(self.ctx, self.ranking, Part::RESULT, &players).await?;
            for (entry, result) in entries.iter_mut().zip(results) {
                leagues::add_result(self.ranking, entry, result.map(|text| GroupResult::parse(&text)).transpose()?)?;
            }
        }
        Ok(entries)
    }

    /// Gives ranks to up to `limit` further entries, and adds them to those offered.
    async fn rank_more(&self, progress: &mut PayoutProgress, limit: usize) -> Result<Vec<Entry>> {
        let board = self.ranking.board;
        let (mut anchor, mut numberer) = (Anchor::Index(0), Numberer::new(board, 0, 0));
        if let Some(Cursor { place, rank, position }) = progress.ranked.clone() {
            (numberer.place, numberer.rank) = (place, rank);
            numberer.last = Some(board.codec.decode(&position.key, &position.player)?);
            anchor = Anchor::After(Cut { position, past: true });
        }
        // The cap goes by the places that the payout has counted, which bans and unbans do not shift. A snapshot's
        // `top` does not part those who share a rank.
        let uncapped = Ranking { max_entries: None, ..self.ranking.clone() };
        let mut entries = Vec::new();
        let found = window(self.ctx, &uncapped, &anchor, limit).await?;
        let mut results = found.results.into_iter();
        for row in found.rows {
            let position = row.position.clone();
            let mut entry = entry(board, row)?;
            let rank_before = numberer.rank;
            entry.rank = numberer.next(&entry.values);
            let cap = if entry.rank == rank_before { board.definition.max_entries } else { self.ranking.max_entries };
            if self.has_fixed_results() {
                leagues::add_result(self.ranking, &mut entry, results.next())?;
            }
            if entry.rank > self.top || cap.is_some_and(|cap| numberer.place > cap) {
                break;
            }
            progress.offered.push((entry.rank, entry.player.clone()));
            progress.ranked = Some(Cursor { place: numberer.place, rank: entry.rank, position });
            entries.push(entry);
        }
        progress.is_last_page = entries.len() < limit;
        Ok(entries)
    }

    async fn deliver(&self, mut entries: Vec<Entry>, count: Option<u64>) -> Result<()> {
        if entries.is_empty() {
            return Ok(());
        }
        let board = self.ranking.board;
        let occasion = match self.snapshot {
            Some(snapshot) => Occasion::Snapshot { id: &snapshot.id, moment: snapshot.moment },
            None => Occasion::Period { id: &self.ranking.id.period, period: self.ranking.period.as_ref() },
        };
        let grant_ids = self.ranking.whole_board.grants.of_ranking(&board.name, &occasion, &self.ranking.id.scope);
        let bands = Bands { list: &self.bands, ..board.definition.bands_among(count.unwrap_or_default()) };
        for entry in &mut entries {
            if let Some(place) = bands.find(entry.rank, &entry.values) {
                entry.extra.push(("band", Response::text(bands.list[place].name.as_str())));
            }
            entry.extra.push(("grant_id", Response::text(grant_ids.of_player(&entry.player))));
        }
        let page = listing(board, entries);
        self.ctx.ask(Callback::Handler, vec![page, self.about.get().cloned().into()]).await.map(drop)
    }
}
