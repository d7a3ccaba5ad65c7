//! The root: the one key that says what a board is, and whether it is being changed.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::merges::{MergeStep, Merges};
use super::root_script::{self, Swap};
use crate::board::definition::Definition;
use crate::board::name::Name;
use crate::error::{Code, Error, Result, quote};
use crate::exec::reply;
use crate::features::payouts::stored_grants::Grants;
use crate::store::agreement::merges::{Seal, TakenIn};
use crate::store::context::Context;
use crate::store::keys::{self, Partition, RedisKey};
use crate::store::token::token;

/// What this release writes. It reads every earlier format as it stands.
pub const FORMAT: u64 = 3;
/// How long a dead process keeps a board from being written.
pub const LEASE: Duration = Duration::from_secs(5);

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Record {
    format: u64,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub current: Option<Version>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub lease: Option<Lease>,
    /// Generations whose keys are still to be removed.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub retired: Vec<Generation>,
    /// Random, and new with each deletion, so that a later board of this name is not taken for the same. It is all that
    /// a deleted board leaves. A board that was never deleted has an empty one.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub life: String,
    /// Random, from when the board was made. It tells two boards apart that are restored under one name in turn. A board
    /// from format 1 or 2 has an empty one.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub origin: String,
    /// Only if they are not those that `life` gives.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub grants: Option<Grants>,
    #[serde(default, skip_serializing_if = "Paying::has_not_begun")]
    pub paying: Paying,
    /// The board was made after `set_time`, so it is no live game's.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub has_moved_clock: bool,
    #[serde(default, skip_serializing_if = "Merges::is_empty")]
    pub merges: Merges,
}

/// Once `settle` has been called for a board's periods, each that ends is owed a payout, and Redis must not expire it.
#[derive(Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Paying {
    #[default]
    No,
    /// Processes that do not know it yet may still give keys an expiry.
    Begun,
    /// The epoch has changed since, so all know it. Some keys may still have an expiry.
    Known,
    Lasting,
}

impl Paying {
    fn has_not_begun(&self) -> bool {
        *self == Paying::No
    }
}

/// What a backup carries of the root.
#[derive(Clone)]
pub struct Past {
    pub life: Option<String>,
    pub origin: String,
    pub pays_periods: bool,
    pub taken_in: Vec<TakenIn>,
    pub seal: Option<Seal>,
}

impl Record {
    pub fn forget_past(&mut self) {
        (self.life, self.origin, self.paying) = (token(), String::new(), Paying::No);
        (self.grants, self.has_moved_clock, self.merges) = (None, false, Merges::default());
    }

    /// Call it while the board that is replaced is still current.
    pub fn take_over(&mut self, past: Past) {
        let had_a_board = self.current.is_some() || !self.life.is_empty();
        self.origin = if past.origin.is_empty() && had_a_board { token() } else { past.origin };
        self.life = past.life.unwrap_or(std::mem::take(&mut self.life));
        (self.merges.taken_in, self.merges.seal) = (past.taken_in, past.seal);
        if past.pays_periods {
            self.paying = Paying::Lasting;
        }
    }

    pub fn take_step(&mut self, step: &MergeStep) {
        match step {
            MergeStep::Seal(seal) => self.merges.seal = Some(seal.clone()),
            MergeStep::TakeIn { sources, pays_periods } => {
                sources.iter().for_each(|taken| self.merges.take_in(taken.clone()));
                if *pays_periods {
                    self.paying = Paying::Lasting;
                }
            }
        }
    }

    pub fn grants(&self) -> Grants {
        self.grants.clone().unwrap_or_else(|| Grants { salt: self.life.clone(), earlier: Vec::new() })
    }

    pub fn pays_periods(&self) -> bool {
        self.paying != Paying::No
    }

    /// What no earlier board of this name has had.
    pub fn identity(&self) -> &str {
        if self.origin.is_empty() { &self.life } else { &self.origin }
    }

    pub fn is_in_older_format(&self) -> bool {
        self.format < FORMAT
    }

    /// Whether there is no board, and nothing is under way or left to sweep.
    pub fn is_vacant(&self) -> bool {
        self.current.is_none() && self.lease.is_none() && self.retired.is_empty()
    }

    /// Whether the generation is current, staged or retired.
    pub fn names(&self, generation: &str) -> bool {
        let staged = self.lease.iter().flat_map(|lease| &lease.staged);
        self.current.as_ref().is_some_and(|version| version.generation == generation)
            || staged.chain(&self.retired).any(|other| other.id == generation)
    }
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Version {
    pub definition: serde_json::Value,
    /// Names the keys. It changes when the entries are copied.
    pub generation: String,
    /// The format in which those keys were made. Formats 1 and 2 did not say.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub generation_format: Option<u64>,
    /// Random, and changed with every definition, so that an outdated process is always noticed.
    pub epoch: String,
    /// On a board with a schedule of snapshots, only the moments after this one get theirs.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub snapshots_since_ms: Option<i64>,
}

impl Version {
    pub fn new(definition: &Definition, generation: String, epoch: String, snapshots_since_ms: i64) -> Version {
        let snapshots_since_ms = definition.schedule().map(|_| snapshots_since_ms);
        Version {
            definition: definition.to_stored_json(),
            generation,
            generation_format: Some(FORMAT),
            epoch,
            snapshots_since_ms,
        }
    }
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Lease {
    pub token: String,
    pub expires_at_ms: u64,
    /// No entries are being copied, so it is worth waiting for.
    pub brief: bool,
    /// The generation that is retired when the lease ends: before the commit the new one, and after it the old.
    pub staged: Option<Generation>,
    /// It is an `alter_board`'s. A write that is turned away under it will soon be taken, and waits until its deadline.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub holds_writes: bool,
    /// With it, the board takes writes that go into its change log.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub log_mark: Option<String>,
}

impl Lease {
    pub fn new(root: &Root, brief: bool, staged: Option<Generation>) -> Lease {
        let expires_at_ms = root.now_ms + LEASE.as_millis() as u64;
        Lease { token: token(), expires_at_ms, brief, staged, holds_writes: false, log_mark: None }
    }
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct Generation {
    pub id: String,
    pub shards: u16,
    pub deleted: bool,
}

impl Generation {
    pub fn partitions(&self, name: &Name) -> Vec<Partition> {
        Partition::all(name, &self.id, self.shards.clamp(1, crate::limits::SHARDS), false)
    }
}

#[derive(Clone, Copy, PartialEq)]
pub enum AtName {
    Nothing,
    Zset,
    Other,
}

/// What a swap does about a ZSET at the board's name.
#[derive(Clone, Copy)]
pub enum Zset<'a> {
    Keep,
    Refuse,
    /// With this partition's state, which vouches for it to readers and must go in the same instant.
    Drop(&'a Partition),
}

pub struct Root {
    pub name: Name,
    pub text: Option<Vec<u8>>,
    pub record: Record,
    pub at_name: AtName,
    /// By the clock of Redis, which is the one that leases go by.
    pub now_ms: u64,
}

impl Root {
    pub async fn load(ctx: &Context, name: &Name) -> Result<Root> {
        Root::parse(name, ctx.one(root_script::read(name)).await?)
    }

    /// Stores `record` unless the root has changed since it was read, and reads it again either way.
    pub async fn swap(
        &mut self,
        ctx: &Context,
        record: Record,
        zset: Zset<'_>,
        move_to_name: Option<RedisKey>,
    ) -> Result<bool> {
        let is_empty = record.is_vacant() && record.life.is_empty() && record.merges.is_empty();
        let text = (!is_empty).then(|| serde_json::json!(Record { format: FORMAT, ..record }).to_string().into_bytes());
        let swap = Swap {
            expected: self.text.as_deref().unwrap_or_default(),
            new: text.as_deref().unwrap_or_default(),
            refuses_zset: matches!(zset, Zset::Refuse),
            drops_zset_of: if let Zset::Drop(partition) = zset { Some(partition) } else { None },
            moves_to_name: move_to_name,
        };
        let command = swap.command(&self.name);
        *self = Root::parse(&self.name, ctx.one(command).await?)?;
        Ok(self.text == text)
    }

    /// Stores what `change` makes of what it remembers of merges, unless that is the same.
    pub async fn change_merges(&mut self, ctx: &Context, change: impl Fn(&mut Merges)) -> Result<()> {
        loop {
            let mut record = self.record.clone();
            change(&mut record.merges);
            if record.merges == self.record.merges || self.swap(ctx, record, Zset::Keep, None).await? {
                return Ok(());
            }
        }
    }

    /// Puts it in the present format. The new epoch turns away any server of an earlier release that is still running.
    pub async fn upgrade(&mut self, ctx: &Context) -> Result<()> {
        let mut record = self.record.clone();
        if let Some(version) = record.current.as_mut().filter(|_| self.record.lease.is_none()) {
            version.epoch = token();
            self.swap(ctx, record, Zset::Keep, None).await?;
        }
        Ok(())
    }

    pub fn epoch(&self) -> Option<&str> {
        self.record.current.as_ref().map(|version| version.epoch.as_str())
    }

    /// When it was read, by the clock that snapshots go by.
    pub fn snapshot_time_ms(&self, ctx: &Context) -> i64 {
        ctx.memory.clock.set_time_ms().unwrap_or(self.now_ms as i64)
    }

    pub fn live_lease(&self) -> Option<&Lease> {
        self.record.lease.as_ref().filter(|lease| lease.expires_at_ms > self.now_ms)
    }

    pub fn definition(&self) -> Result<Option<Definition>> {
        let parse = |version: &Version| {
            Definition::parse_stored(&version.definition).map_err(|error| {
                let name = quote(&self.name);
                Code::BoardConflict
                    .error(format!("cannot use the stored definition of board {name}: {}", error.message))
            })
        };
        self.record.current.as_ref().map(parse).transpose()
    }

    fn parse(name: &Name, value: redis::Value) -> Result<Root> {
        let [text, kind, now_ms] = reply::tuple(value)?;
        let text = Some(reply::bytes(text)?).filter(|text| !text.is_empty());
        let at_name = match &reply::bytes(kind)?[..] {
            b"none" => AtName::Nothing,
            b"zset" => AtName::Zset,
            _ => AtName::Other,
        };
        let record = text.as_ref().map(|text| parse_record(name, text)).transpose()?.unwrap_or_default();
        Ok(Root { name: name.clone(), text, record, at_name, now_ms: reply::count(&now_ms)? })
    }
}

/// A root that cannot be read counts, so that its fault is reported and not overlooked.
pub fn is_defined(name: &Name, text: &[u8]) -> bool {
    parse_record(name, text).map_or(true, |record| record.current.is_some())
}

pub fn parse_record(name: &Name, text: &[u8]) -> Result<Record> {
    let damaged =
        |cause| Error::damaged(format!("the key {} is not a board's root ({cause})", quote(keys::root(name))));
    let document: serde_json::Value = serde_json::from_slice(text).map_err(damaged)?;
    match document["format"].as_u64() {
        Some(format) if format > FORMAT => Err(Code::BoardConflict.error(format!(
            "board {} is stored in format {format}, and this release reads up to {FORMAT}; upgrade the library",
            quote(name)
        ))),
        _ => serde_json::from_value(document).map_err(damaged),
    }
}
