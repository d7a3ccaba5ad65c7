//! Which of a closed period's rankings are still to be paid, without looking at those that are.
//!
//! The period's settlement keeps a note: every scope up to one is paid, but for some that it lists. A paid ranking
//! stays paid, so the note of any server is true however old it is.

use std::collections::{BTreeSet, HashSet};

use super::stored_progress::NOTE_FIELD;
use crate::board::calendar::TOTAL;
use crate::board::selector::{RankingId, Scope};
use crate::command::Command;
use crate::error::Result;
use crate::exec::reply;
use crate::store::context::Context;
use crate::store::jobs::job::{Jobs, Tried, Witness};
use crate::store::prefixed::{put_text, take_text};
use crate::store::rankings::index::list_rankings;
use crate::store::rankings::ranking::Ranking;
use crate::store::schema::Part;

const SCOPES_PER_PAGE: usize = 4096;
/// With more unpaid scopes than this, the note stays as it is.
const LONGEST_NOTE: usize = 10_000;

/// The payouts of this ranking's period: a job for each scope.
pub fn payouts_of<'a>(ctx: &'a Context, ranking: &'a Ranking<'a>, witness: Option<&'a Witness>) -> Jobs<'a> {
    let (board, period) = (ranking.whole_board, &ranking.id.period);
    Jobs {
        ctx,
        board,
        records: board.partitions[0].of_period(Part::SETTLEMENT, period),
        closes_period: Some(period),
        witness,
    }
}

pub struct UnpaidScopes<'a> {
    period: &'a Ranking<'a>,
    witness: Option<&'a Witness>,
    /// The last scope that was listed.
    listed_through: Option<Scope>,
    has_more: bool,
    /// The scopes of the stored note, until they have been handed out.
    noted: Option<Vec<Scope>>,
    stored_note: Vec<u8>,
    /// The scopes that were handed out and could not be paid.
    pub unpaid: Vec<Scope>,
}

impl<'a> UnpaidScopes<'a> {
    pub async fn load(
        ctx: &Context,
        period: &'a Ranking<'a>,
        witness: Option<&'a Witness>,
    ) -> Result<UnpaidScopes<'a>> {
        let partition = &period.board.partitions[0];
        let read = Command::read(partition.slot, "HGET")
            .arg(partition.of_period(Part::SETTLEMENT, &period.id.period))
            .arg(NOTE_FIELD);
        let stored_note = reply::optional(period.board.read_one(ctx, 0, read).await?)?.unwrap_or_default();
        let mut rest = &stored_note[..];
        let mut scopes = std::iter::from_fn(|| take_text(&mut rest).map(Scope::from));
        let (listed_through, noted) = (scopes.next(), scopes.collect());
        Ok(UnpaidScopes {
            period,
            witness,
            listed_through,
            has_more: true,
            noted: Some(noted),
            stored_note,
            unpaid: Vec::new(),
        })
    }

    /// Further unpaid scopes, in order. Each of them that stays unpaid must be in `unpaid` by the next call.
    pub async fn next(&mut self, ctx: &Context) -> Result<Option<Vec<(Scope, Tried)>>> {
        ctx.next_page();
        if let Some(noted) = self.noted.take() {
            return self.attempts(ctx, noted).await.map(Some);
        }
        if self.has_more || !self.unpaid.is_empty() {
            self.store_note(ctx).await?;
        }
        if !self.has_more {
            return Ok(None);
        }
        let scopes = self.list(ctx).await?;
        self.attempts(ctx, scopes).await.map(Some)
    }

    /// How many scopes are unpaid. It stores nothing.
    pub async fn count(mut self, ctx: &Context) -> Result<u64> {
        let (shards, period, mut count) = (self.period.board.partitions.len(), &self.period.id.period, 0);
        // One that is noted may have been cleared since.
        for noted in self.noted.take().unwrap_or_default().chunks(SCOPES_PER_PAGE.div_ceil(shards)) {
            ctx.next_page();
            let ids = noted.iter().map(|scope| RankingId { period: period.clone(), scope: scope.clone() });
            let scopes = self
                .holding(ctx, ids.flat_map(|id| (0..shards).map(move |shard| (id.clone(), shard))).collect())
                .await?;
            count += self.attempts(ctx, scopes).await?.len();
        }
        while self.has_more {
            ctx.next_page();
            let scopes = self.list(ctx).await?;
            count += self.attempts(ctx, scopes).await?.len();
        }
        Ok(count as u64)
    }

    /// Whether it has unpaid scopes, and all are among these. It stores nothing.
    pub async fn waits_for(mut self, ctx: &Context, scopes: &HashSet<Scope>) -> Result<bool> {
        let mut unpaid = self.noted.take().unwrap_or_default();
        let mut has_any = false;
        while unpaid.iter().all(|scope| scopes.contains(scope)) {
            has_any |= !unpaid.is_empty();
            if !self.has_more {
                return Ok(has_any);
            }
            ctx.next_page();
            unpaid = self.list(ctx).await?;
        }
        Ok(false)
    }

    async fn store_note(&mut self, ctx: &Context) -> Result<()> {
        let Some(listed_through) = self.listed_through.as_ref().filter(|_| self.unpaid.len() <= LONGEST_NOTE) else {
            return Ok(());
        };
        let mut note = Vec::new();
        for scope in [listed_through].into_iter().chain(&self.unpaid) {
            put_text(&mut note, scope);
        }
        if note != self.stored_note {
            payouts_of(ctx, self.period, self.witness).note(NOTE_FIELD, &note).await?;
            self.stored_note = note;
        }
        Ok(())
    }

    /// The next scopes that hold entries in some shard.
    async fn list(&mut self, ctx: &Context) -> Result<Vec<Scope>> {
        let (board, period) = (self.period.board, &self.period.id.period);
        let from = match &self.listed_through {
            Some(scope) => [format!("({period}:").as_bytes(), scope].concat(),
            None => format!("[{period}:").into(),
        };
        let (to, limit) = (format!("({period};"), (SCOPES_PER_PAGE / board.partitions.len()).max(8));
        let mut listed: Vec<(RankingId, usize)> = Vec::new();
        // Past the last scope of a full reply, that shard may have more.
        let mut complete_through: Option<Scope> = None;
        let replies = board.read_each(ctx, |partition| list_rankings(partition, &from, to.as_bytes(), limit)).await?;
        for (shard, members) in replies.into_iter().enumerate() {
            // The index leaves this one out.
            if self.listed_through.is_none() && period == TOTAL {
                listed.push((RankingId::total(), shard));
            }
            let members = reply::strings(members)?;
            for member in &members {
                listed.push((RankingId::from_bytes(member)?, shard));
            }
            if members.len() == limit {
                let last = listed.last().map(|(id, _)| id.scope.clone());
                complete_through = complete_through.into_iter().chain(last).min();
            }
        }
        listed.retain(|(id, _)| complete_through.as_ref().is_none_or(|last| id.scope <= *last));
        self.has_more = complete_through.is_some();
        self.listed_through = listed.iter().map(|(id, _)| id.scope.clone()).max().or(self.listed_through.take());
        self.holding(ctx, listed).await
    }

    /// The scopes of those that have entries in their shard.
    async fn holding(&self, ctx: &Context, listed: Vec<(RankingId, usize)>) -> Result<Vec<Scope>> {
        let board = self.period.board;
        let exists = |(id, shard): &(RankingId, usize)| {
            let partition = &board.partitions[*shard];
            (*shard, Command::read(partition.slot, "EXISTS").arg(partition.key(Part::RANKS, id)))
        };
        let found = board.read(ctx, listed.iter().map(exists).collect()).await?;
        let holding = listed.into_iter().zip(found).filter(|(_, found)| *found != redis::Value::Int(0));
        Ok(holding.map(|((id, _), _)| id.scope).collect::<BTreeSet<_>>().into_iter().collect())
    }

    /// Those of the scopes that are not paid.
    async fn attempts(&self, ctx: &Context, scopes: Vec<Scope>) -> Result<Vec<(Scope, Tried)>> {
        let tried = payouts_of(ctx, self.period, self.witness).tried(&scopes).await?;
        Ok(scopes.into_iter().zip(tried).filter(|(_, tried)| !matches!(tried, Tried::Finished)).collect())
    }
}
