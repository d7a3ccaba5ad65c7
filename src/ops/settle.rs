//! Payouts: every finished ranking goes to the caller's handler, a page at a time, at least once.

use std::cell::Cell;

use sha2::{Digest, Sha256};

use super::board::Board;
use super::context::{Callback, Context};
use super::index::{self, Status};
use super::lifecycle::tracker::{Intent, with_board};
use super::ranking::Ranking;
use super::read::numberer::Numberer;
use super::read::window::{Anchor, Cut, window};
use super::response::{Entries, Extra, Response};
use super::{periods, reply, scripts, token};
use crate::board::selector::{Name, RankingId, Scope};
use crate::codec::Position;
use crate::command::Command;
use crate::error::{Error, Result};

/// The mark of a scope that is paid, in a period that is not yet paid whole.
pub const DONE: &[u8] = b"done";

pub struct Options {
    pub top: Option<u64>,
    pub page_size: usize,
    pub delay_s: u64,
    pub lease_ms: u64,
}

/// Returns how many rankings this call finished.
pub async fn settle(ctx: &Context, name: &Name, options: &Options) -> Result<u64> {
    let settler = Settler { ctx, options, holder: token(), settled: Cell::new(0) };
    with_board(ctx, name, Intent::Write, async |board| settler.board(board).await).await?;
    Ok(settler.settled.get())
}

struct Settler<'a> {
    ctx: &'a Context,
    options: &'a Options,
    holder: String,
    settled: Cell<u64>,
}

enum Claim {
    Yours(Vec<u8>),
    Held,
    Done,
}

impl Settler<'_> {
    async fn board(&self, board: &Board) -> Result<()> {
        let ctx = self.ctx;
        let now_s = ctx.memory.clock.now_s();
        for (period, status) in index::periods(ctx, board, Status::Closed).await? {
            let whole = Ranking::named(ctx, board, &RankingId { period, scope: Scope::new() })?;
            if whole.is_expired() {
                periods::drop_expired(ctx, board).await;
                continue;
            }
            let ends_at = whole.period.as_ref().map_or(i64::MAX, |period| period.ends_at);
            let is_over = ends_at <= now_s - self.options.delay_s as i64;
            // A later period waits while someone else is still paying an earlier one.
            if (is_over || status == Status::Closed) && !self.period(&whole).await? {
                break;
            }
        }
        Ok(())
    }

    /// True if every scope is now paid.
    async fn period(&self, whole: &Ranking<'_>) -> Result<bool> {
        let (ctx, board) = (self.ctx, whole.board);
        index::mark(ctx, board, &whole.id.period, Status::Closed).await?;
        let mut complete = true;
        for scope in periods::scopes(ctx, whole).await? {
            ctx.next_page();
            let ranking = Ranking { id: RankingId { period: whole.id.period.clone(), scope }, ..whole.clone() };
            complete &= match self.claim(&ranking, "take", self.options.lease_ms, &[]).await? {
                Claim::Yours(progress) => self.ranking(&ranking, progress).await?,
                Claim::Held => false,
                Claim::Done => true,
            };
        }
        if complete {
            index::mark(ctx, board, &whole.id.period, Status::Settled).await?;
        }
        Ok(complete)
    }

    /// False if the lease ran out and another server took over.
    async fn ranking(&self, ranking: &Ranking<'_>, mut progress: Vec<u8>) -> Result<bool> {
        let paid = self.pages(ranking, &mut progress).await;
        if paid.is_err() {
            // So that a retry need not wait for the lease, which covers it if this fails too.
            self.claim(ranking, "advance", 0, &progress).await.ok();
        }
        paid
    }

    async fn pages(&self, ranking: &Ranking<'_>, progress: &mut Vec<u8>) -> Result<bool> {
        let (ctx, board) = (self.ctx, ranking.board);
        let top = self.options.top.unwrap_or(u64::MAX);
        let mut about = periods::describe(ranking);
        about.push(("count", Response::count(ranking.size(ctx).await?)));
        about.extend((!ranking.id.scope.is_empty()).then(|| ("scope", Response::text(&ranking.id.scope[..]))));
        // The cap goes by the places that the payout has counted, which bans and unbans do not shift.
        let uncapped = Ranking { max_entries: None, ..ranking.clone() };
        loop {
            let (anchor, mut numberer) = resume(board, progress)?;
            let mut rows = window(ctx, &uncapped, &anchor, self.options.page_size).await?.rows;
            rows.truncate(ranking.cap().saturating_sub(numberer.place).min(rows.len() as u64) as usize);
            let last = rows.last().map(|row| row.position.clone()).unwrap_or_default();
            let mut entries = numberer.entries(board, rows)?;
            entries.retain(|entry| entry.rank <= top);
            let may_have_more = entries.len() == self.options.page_size;
            for entry in &mut entries {
                entry.extra = Extra::GrantId(grant_id(&board.name, &ranking.id, &entry.player));
            }
            if !entries.is_empty() {
                let page = Response::Entries(Entries::new(&board.definition.fields, entries));
                ctx.ask(Callback::Handler, vec![page, Response::Record(about.clone())]).await?;
            }
            *progress = if may_have_more { record_progress(&numberer, &last) } else { Vec::new() };
            let action = if may_have_more { "advance" } else { "finish" };
            match self.claim(ranking, action, self.options.lease_ms, progress).await? {
                Claim::Yours(_) if may_have_more => {}
                Claim::Yours(_) => {
                    self.settled.set(self.settled.get() + 1);
                    return Ok(true);
                }
                Claim::Held => return Ok(false),
                Claim::Done => return Ok(true),
            }
        }
    }

    async fn claim(&self, ranking: &Ranking<'_>, action: &str, lease_ms: u64, progress: &[u8]) -> Result<Claim> {
        let (board, id) = (ranking.board, &ranking.id);
        let partition = &board.partitions[0];
        let keys = [partition.state.clone(), partition.periods(), partition.settlement(&id.period)];
        let command = Command::writing_script(partition.slot, &scripts::CLAIM, &keys)
            .args([
                board.epoch()?.as_bytes(),
                id.period.as_bytes(),
                &id.scope,
                self.holder.as_bytes(),
                action.as_bytes(),
            ])
            .arg(lease_ms)
            .arg(ranking.ttl_ms.unwrap_or(0))
            .arg(progress);
        let mut answer = reply::strings(self.ctx.one(command).await?)?.into_iter();
        match &answer.next().unwrap_or_default()[..] {
            b"yours" => Ok(Claim::Yours(answer.next().unwrap_or_default())),
            b"held" => Ok(Claim::Held),
            DONE => Ok(Claim::Done),
            _ => Err(Error::outdated()),
        }
    }
}

/// The last entry paid, with its place and rank. Numbering goes on from there rather than being counted afresh,
/// so that banning someone who was already paid gives no rank out twice.
fn record_progress(numberer: &Numberer, last: &Position) -> Vec<u8> {
    [&numberer.place.to_be_bytes()[..], &numberer.rank.to_be_bytes(), &[last.key.len() as u8], &last.key, &last.player]
        .concat()
}

fn resume(board: &Board, progress: &[u8]) -> Result<(Anchor, Numberer)> {
    let mut numberer = Numberer::new(board, 0, 0);
    let parse = || {
        let (place, rest) = progress.split_first_chunk()?;
        let (rank, rest) = rest.split_first_chunk()?;
        let (key_length, rest) = rest.split_first()?;
        let (key, player) = rest.split_at_checked((*key_length).into())?;
        Some((
            u64::from_be_bytes(*place),
            u64::from_be_bytes(*rank),
            Position { key: key.into(), player: player.into() },
        ))
    };
    let Some((place, rank, position)) = parse() else { return Ok((Anchor::Index(0), numberer)) };
    (numberer.place, numberer.rank) = (place, rank);
    numberer.last = Some(board.codec.decode(&position.key, &position.player)?);
    Ok((Anchor::After(Cut { position, past: true }), numberer))
}

/// Games store these, so the recipe never changes.
fn grant_id(name: &Name, ranking: &RankingId, player: &[u8]) -> String {
    let mut hash = Sha256::new();
    for part in [name.as_ref(), ranking.period.as_bytes(), &ranking.scope, player] {
        hash.update((part.len() as u16).to_be_bytes());
        hash.update(part);
    }
    hex::encode(&hash.finalize()[..16])
}
