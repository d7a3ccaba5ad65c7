//! The profiles that the boards of a realm share. They are in a partition of the realm's own, which the first write makes.

use std::collections::BTreeSet;

use crate::board::name::Name;
use crate::board::realm::Realm;
use crate::command::Command;
use crate::error::Result;
use crate::exec::reply;
use crate::store::board::Board;
use crate::store::context::Context;
use crate::store::guarded::Guarded;
use crate::store::keys::Partition;
use crate::store::schema::Part;
use crate::store::state;
use crate::store::token::random_bits;

/// What its state has as `OPEN`. No definition applies to it.
pub const EPOCH: &str = "shared";
/// A count that rises with every write. It starts at random, so that no later state has the same.
const CHANGES: &[u8] = b"changes";
/// It rises with each handover of a board's own profiles, and with each erasure.
const HANDOVERS: &[u8] = b"handovers";
/// Each may be as large as an entry's data.
pub const PROFILES_PER_COMMAND: usize = 128;

pub struct SharedProfiles {
    pub realm: Realm,
    pub partition: Partition,
}

impl SharedProfiles {
    pub fn of(realm: &Realm) -> SharedProfiles {
        SharedProfiles { realm: realm.clone(), partition: Partition::of_realm(realm) }
    }

    pub fn of_board(board: &Board) -> Option<SharedProfiles> {
        board.profiles_realm.as_ref().map(SharedProfiles::of)
    }

    /// Of every realm within `realm` that holds one of these boards, and of that itself.
    pub fn all_around(realm: &Realm, boards: &[Name]) -> Vec<SharedProfiles> {
        let innermost: BTreeSet<Realm> = boards.iter().map(Realm::of_board).chain([realm.clone()]).collect();
        let realms: BTreeSet<Realm> = innermost.iter().flat_map(Realm::with_outer).collect();
        realms.iter().filter(|inner| realm.contains(inner)).map(SharedProfiles::of).collect()
    }

    /// Takes up to a page of players.
    pub async fn fetch(&self, ctx: &Context, players: &[&[u8]]) -> Result<Vec<Option<Vec<u8>>>> {
        let reads = players.chunks(PROFILES_PER_COMMAND).map(|players| self.read("HMGET").args(players)).collect();
        // A replica of a Cluster would read a key that has been moved as empty.
        let replies = if ctx.is_on_replicas_of_a_cluster() {
            ctx.branch(false).all(reads).await?
        } else {
            ctx.all(reads).await?
        };
        let mut profiles = Vec::with_capacity(players.len());
        for found in replies {
            profiles.extend(reply::list(found)?.into_iter().map(reply::optional).collect::<Result<Vec<_>>>()?);
        }
        Ok(profiles)
    }

    pub async fn is_empty(&self, ctx: &Context) -> Result<bool> {
        Ok(reply::count(&ctx.one(self.read("EXISTS")).await?)? == 0)
    }

    /// Makes the state if there is none, and returns the count of handovers.
    pub async fn open(&self, ctx: &Context) -> Result<Vec<u8>> {
        let start = (random_bits() >> 12).to_string().into_bytes();
        loop {
            if let Some(handovers) = reply::optional(ctx.one(self.read_state(HANDOVERS)).await?)? {
                return Ok(handovers);
            }
            let fields = [state::OPEN, EPOCH.as_bytes(), CHANGES, &start, HANDOVERS, &start];
            let create = Guarded::new(&self.partition).expect_no_state().run("HSET", &self.partition.state, &fields);
            Guarded::try_each(ctx, vec![create]).await?;
        }
    }

    /// Its reply is nil if nothing is stored.
    pub fn read_changes(&self) -> Command {
        self.read_state(CHANGES)
    }

    /// A handover that has read these players' profiles from a board must then read them again.
    pub fn erase(&self, players: &[&[u8]]) -> Guarded {
        let change =
            Guarded::new(&self.partition).expect_state().run("HDEL", &self.partition.own(Part::PROFILES), players);
        change.run("HINCRBY", &self.partition.state, &[HANDOVERS, b"1"])
    }

    /// Removes them all, unless one was written since `read_changes` gave this.
    pub fn remove_all(&self, changes: &[u8]) -> Guarded {
        let keys = [Part::PROFILES, Part::REPLAYS].map(|part| self.partition.own(part));
        Guarded::new(&self.partition).expect(CHANGES, changes).unlink(keys.into()).run(
            "UNLINK",
            &self.partition.state,
            &[],
        )
    }

    fn read(&self, name: &str) -> Command {
        Command::read(self.partition.slot, name).arg(self.partition.own(Part::PROFILES))
    }

    fn read_state(&self, field: &[u8]) -> Command {
        Command::read(self.partition.slot, "HGET").arg(&self.partition.state).arg(field)
    }
}
