//! Long work that any server may take up and any may die in: a lease, a cursor, and a page at a time.
//!
//! A job's record is a field of a hash in the board's first partition. The cursor is stored before each page is done,
//! so whoever takes over repeats that page and no other.

use futures_util::future::join_all;
use redis::Value;

use crate::error::{Error, Result};
use crate::exec::reply;
use crate::script::call::ScriptCall;
use crate::script::kind::{Flag, ScriptKind};
use crate::script::library::{CLAIM, TRIED};
use crate::script::packer::Packer;
use crate::store::board::Board;
use crate::store::context::Context;
use crate::store::guarded::Guarded;
use crate::store::keys::RedisKey;

/// The record of a job that is finished.
pub const DONE: &[u8] = b"done";
const FIELDS_PER_COMMAND: usize = 256;

pub trait JobCursor: Default {
    fn to_bytes(&self) -> Vec<u8>;
    fn from_bytes(bytes: &[u8]) -> Result<Self>;
}

pub trait Work {
    type Cursor: JobCursor;
    type Page;

    /// Decides the next page, and notes in the cursor whatever a repeat of it must know. `None` if nothing is left.
    async fn choose_page(&self, cursor: &mut Self::Cursor) -> Result<Option<Self::Page>>;
    /// Does the page, and moves the cursor past it. True if it was the last.
    async fn do_page(&self, page: Self::Page, cursor: &mut Self::Cursor) -> Result<bool>;
}

/// One server, as it holds leases.
pub struct Holder {
    pub id: String,
    pub lease_ms: u64,
}

#[derive(Clone, Copy, PartialEq)]
pub enum JobOutcome {
    Finished,
    FinishedByAnother,
    HeldByAnother,
}

pub enum Tried {
    Never,
    /// Its last lease ends or ended at this time.
    Unfinished {
        until_ms: i64,
    },
    Finished,
}

/// A field of the first partition's state, which must keep its value for the jobs' records to be true.
pub struct Witness {
    pub field: Vec<u8>,
    pub value: Vec<u8>,
}

impl Witness {
    pub fn require(&self, change: Guarded) -> Guarded {
        change.expect(&self.field, &self.value)
    }
}

/// The jobs whose records are in one hash.
pub struct Jobs<'a> {
    pub ctx: &'a Context,
    pub board: &'a Board,
    pub records: RedisKey,
    /// A period that stays closed while they run. Once it is settled, all of them count as finished.
    pub closes_period: Option<&'a str>,
    pub witness: Option<&'a Witness>,
}

struct Claim<'a> {
    action: &'static str,
    field: &'a [u8],
    cursor: &'a [u8],
    holder: &'a str,
    lease_ms: u64,
}

/// The stored cursor, or why the job is not this server's.
type Claimed = std::result::Result<Vec<u8>, JobOutcome>;

enum Next<P> {
    Page(P),
    Finish,
    NotOurs(JobOutcome),
}

enum Worked {
    /// More are left.
    OnePage,
    All,
    NotOurs(JobOutcome),
}

struct Running<'a, W: Work> {
    jobs: &'a Jobs<'a>,
    holder: &'a Holder,
    field: &'a [u8],
    work: &'a W,
    /// The cursor that was stored. `None` until the job is this server's.
    found: Option<Vec<u8>>,
    cursor: W::Cursor,
}

impl<W: Work> Running<'_, W> {
    async fn begin(&mut self) -> Result<Next<W::Page>> {
        match self.claim("take", &W::Cursor::default().to_bytes(), self.holder.lease_ms).await? {
            Ok(stored) => (self.cursor, self.found) = (W::Cursor::from_bytes(&stored)?, Some(stored)),
            Err(ending) => return Ok(Next::NotOurs(ending)),
        }
        self.next_page().await
    }

    async fn next_page(&mut self) -> Result<Next<W::Page>> {
        let Some(page) = self.work.choose_page(&mut self.cursor).await? else {
            return Ok(Next::Finish);
        };
        let claimed = self.claim("advance", &self.cursor.to_bytes(), self.holder.lease_ms).await?;
        Ok(claimed.map_or_else(Next::NotOurs, |_| Next::Page(page)))
    }

    async fn work_on(&mut self, next: Result<Next<W::Page>>) -> Result<Worked> {
        Ok(match next? {
            Next::Page(page) => {
                if self.work.do_page(page, &mut self.cursor).await? {
                    Worked::All
                } else {
                    Worked::OnePage
                }
            }
            Next::Finish => Worked::All,
            Next::NotOurs(ending) => Worked::NotOurs(ending),
        })
    }

    async fn work_on_the_rest(&mut self) -> Result<Worked> {
        loop {
            let next = self.next_page().await;
            match self.work_on(next).await? {
                Worked::OnePage => {}
                worked => return Ok(worked),
            }
        }
    }

    /// Finishes the job, or hands it back. `worked` is `None` if its turn never came.
    async fn end(&self, worked: Option<Result<Worked>>) -> Option<Result<JobOutcome>> {
        let ending = match worked {
            Some(Ok(Worked::NotOurs(ending))) => return Some(Ok(ending)),
            Some(Ok(Worked::OnePage)) => return None,
            Some(Ok(Worked::All)) => {
                let finished = self.claim("finish", &W::Cursor::default().to_bytes(), self.holder.lease_ms).await;
                Some(finished.map(|claimed| claimed.err().unwrap_or(JobOutcome::Finished)))
            }
            Some(Err(error)) => Some(Err(error)),
            None => None,
        };
        if let (None | Some(Err(_)), Some(found)) = (&ending, &self.found) {
            // A page that was chosen and never begun binds nobody.
            let cursor = if ending.is_none() { found } else { &self.cursor.to_bytes() };
            // So that a retry need not wait for the lease. If this fails too, the lease runs out.
            self.claim("advance", cursor, 0).await.ok();
        }
        ending
    }

    async fn claim(&self, action: &'static str, cursor: &[u8], lease_ms: u64) -> Result<Claimed> {
        let (field, holder) = (self.field, &self.holder.id);
        self.jobs.send(&Claim { action, field, cursor, holder, lease_ms }).await
    }
}

impl Jobs<'_> {
    /// Takes the jobs, and works on each in turn until it is finished or is no longer this server's.
    ///
    /// They share the round trips before their first page and after their last. It stops after a job that fails or has more pages, or
    /// when the first pages of the rest are no longer fresh, and hands those back. So it may end fewer than it was given.
    pub async fn run<W: Work>(
        &self,
        holder: &Holder,
        jobs: &[(&[u8], W)],
        are_fresh: impl Fn() -> bool,
    ) -> Vec<Result<JobOutcome>> {
        let mut running: Vec<_> = jobs
            .iter()
            .map(|(field, work)| Running { jobs: self, holder, field, work, found: None, cursor: W::Cursor::default() })
            .collect();
        let first_pages = join_all(running.iter_mut().map(Running::begin)).await;
        let mut worked = Vec::new();
        for (job, first_page) in running.iter_mut().zip(first_pages) {
            worked.push(job.work_on(first_page).await);
            if matches!(worked.last(), Some(Err(_) | Ok(Worked::OnePage))) || !are_fresh() {
                break;
            }
        }
        let long_job = worked.iter().position(|one| matches!(one, Ok(Worked::OnePage)));
        let mut worked = worked.into_iter();
        let mut endings = join_all(running.iter().map(|job| job.end(worked.next()))).await;
        // Only now, since nothing would renew the others' leases meanwhile.
        if let Some(at) = long_job {
            let worked = running[at].work_on_the_rest().await;
            endings[at] = running[at].end(Some(worked)).await;
        }
        endings.into_iter().flatten().collect()
    }

    /// Stores a field that is no job's.
    pub async fn note(&self, field: &[u8], text: &[u8]) -> Result<()> {
        self.send(&Claim { action: "note", field, cursor: text, holder: "", lease_ms: 0 }).await.map(drop)
    }

    /// How far each of these jobs has come.
    pub async fn tried(&self, fields: &[impl AsRef<[u8]>]) -> Result<Vec<Tried>> {
        let read = |fields| {
            let call =
                ScriptCall::new(&TRIED, ScriptKind::default(), self.board.partitions[0].slot, |_| self.records.clone());
            (0, call.read(|_, out| out.list(fields, Packer::text)))
        };
        let mut tried = Vec::new();
        for page in self.board.read(self.ctx, fields.chunks(FIELDS_PER_COMMAND).map(read).collect()).await? {
            for attempt in reply::list(page)? {
                tried.push(match reply::integer(&attempt)? {
                    ..0 => Tried::Finished,
                    0 => Tried::Never,
                    until_ms => Tried::Unfinished { until_ms },
                });
            }
        }
        Ok(tried)
    }

    async fn send(&self, claim: &Claim<'_>) -> Result<Claimed> {
        let (partition, epoch) = (&self.board.partitions[0], self.board.epoch_for_writes()?);
        let kind = self
            .board
            .kind
            .with(Flag::ClosesPeriod, self.closes_period.is_some())
            .with(Flag::HasWitness, self.witness.is_some());
        let command =
            ScriptCall::on(&CLAIM, kind, partition).with_key("records", self.records.clone()).write(|name, out| {
                match name {
                    "epoch" => out.text(epoch),
                    "action" => out.text(claim.action),
                    "field" => out.text(claim.field),
                    "cursor" => out.text(claim.cursor),
                    "holder" => out.text(claim.holder),
                    "lease_ms" => out.integer(claim.lease_ms),
                    "period" => out.optional(self.closes_period, Packer::text),
                    "witness_field" => out.optional(self.witness.map(|witness| &witness.field), Packer::text),
                    "witness" => out.optional(self.witness.map(|witness| &witness.value), Packer::text),
                    _ => out.unknown(name),
                }
            });
        parse_claim(self.ctx.one(command).await?)
    }
}

fn parse_claim(answer: Value) -> Result<Claimed> {
    let mut answer = reply::strings(reply::unless_outdated(answer)?)?.into_iter();
    match &answer.next().unwrap_or_default()[..] {
        b"yours" => Ok(Ok(answer.next().unwrap_or_default())),
        b"held" => Ok(Err(JobOutcome::HeldByAnother)),
        DONE => Ok(Err(JobOutcome::FinishedByAnother)),
        _ => Err(Error::internal("a claim has no such reply")),
    }
}
