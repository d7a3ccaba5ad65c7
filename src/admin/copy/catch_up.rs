//! Copies again what has been written since it was copied.
//!
//! A change leaves the log before it is read. So if it changes again meanwhile, it is in the log again.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Instant;

use futures_util::future::{try_join, try_join_all};

use super::copier::Copier;
use super::item::{Item, PartAddress};
use super::load::{MEMBERS_PER_SCRIPT, by_shard};
use super::pace::{NextStep, Pace};
use super::stale::{Members, Stale};
use super::{entries, members, sources};
use crate::board::selector::RankingId;
use crate::command::Command;
use crate::error::{Code, Result, quote};
use crate::exec::reply;
use crate::features::leagues::stored_league;
use crate::ranking::read::lookup::{self, Hidden};
use crate::store::guarded::Guarded;
use crate::store::jobs::scan::PAGE;
use crate::store::keys::Partition;
use crate::store::rankings::index::{self, Status};
use crate::store::rankings::ranking::Ranking;
use crate::store::rankings::restore_script;
use crate::store::rankings::walk::Walk;
use crate::store::schema::{Home, Part, Role};
use crate::store::state::ban_field;

/// How often writes are let in again, because the last changes turn out to take long.
const MOST_RELEASES: u32 = 3;

impl Copier<'_, '_> {
    /// Ends with writes held, and the copy equal to the board.
    pub async fn catch_up_and_hold(&mut self) -> Result<()> {
        self.transition.let_replicas_catch_up(self.ctx, self.conversion.new).await?;
        let mut releases = 0;
        self.shorten_log_and_hold().await?;
        loop {
            let (stale, left) = self.take_stale().await?;
            if stale.may_take_long() && releases < MOST_RELEASES {
                releases += 1;
                self.transition.release_writes(self.ctx).await?;
                self.copy_again(stale).await?;
                self.shorten_log_and_hold().await?;
                continue;
            }
            self.copy_again(stale).await?;
            if left == 0 {
                return Ok(());
            }
        }
    }

    async fn shorten_log_and_hold(&mut self) -> Result<()> {
        let mut pace = Pace::new(Instant::now());
        loop {
            let (stale, left) = self.take_stale().await?;
            let copied = if stale.may_take_long() { usize::MAX } else { stale.count() };
            self.copy_again(stale).await?;
            match pace.after_round(copied, left, Instant::now()) {
                NextStep::GoOn => {}
                NextStep::Hold => return self.transition.hold_writes(self.ctx).await,
                NextStep::GiveUp => {
                    let name = quote(&self.conversion.old.name);
                    return Err(Code::BoardBusy.error(format!(
                        "board {name} is written faster than it can be copied; alter it at a quieter time"
                    )));
                }
            }
        }
    }

    /// A page of the log, and how many changes it still has.
    async fn take_stale(&mut self) -> Result<(Stale, u64)> {
        let ((taken, left), mut stale) = (self.transition.take_changes(self.ctx, 2 * PAGE).await?, Stale::default());
        for written in taken.into_iter().filter(|written| self.holdings.snapshots.admits(&written.period)) {
            stale.add(&self.conversion, written)?;
        }
        Ok((stale, left))
    }

    async fn copy_again(&mut self, mut stale: Stale) -> Result<()> {
        // Bans go first, since they decide which of the entries after them are hidden.
        for (ranking, player) in self.copy_bans(&stale.bans).await? {
            stale.add_entry(&self.conversion, ranking, player);
        }
        for id in &stale.cleared_rankings {
            self.copy_ranking(id).await?;
        }
        for (part, id) in &stale.whole_keys {
            if part.home != Home::Ranking || !stale.cleared_rankings.contains(id) {
                self.copy_key(part, id).await?;
            }
        }
        self.copy_entries(&stale.entries).await?;
        self.copy_members(&stale.members).await?;
        self.copy_periods(&stale.periods).await?;
        self.transition.keep_alive(self.ctx).await
    }

    /// Returns where the players have entries, since the copy hides all of them at once.
    async fn copy_bans(&mut self, players: &Members) -> Result<Vec<(RankingId, Vec<u8>)>> {
        let (ctx, old, new) = (self.ctx, self.conversion.old, self.conversion.new);
        let players: Vec<&[u8]> = players.iter().map(Vec::as_slice).collect();
        let read = |&player: &&[u8]| {
            let (shard, field) = (old.shard_of(player), ban_field(player));
            (shard, Command::read(old.partitions[shard].slot, "HEXISTS").arg(&old.partitions[shard].state).arg(field))
        };
        let mut changes = Vec::new();
        for (&player, is_banned) in players.iter().zip(old.read(ctx, players.iter().map(read).collect()).await?) {
            let shard = new.shard_of(player);
            changes.push(match reply::count(&is_banned)? {
                0 => new.change(shard)?.set_field(&ban_field(player), None),
                _ => new.change(shard)?.mark_banned([player]),
            });
        }
        self.transition.steps.send(ctx, changes).await?;

        let mut entries = Vec::new();
        if old.definition.format.seats_players() {
            for &player in &players {
                let groups = stored_league::rankings_of(ctx, old, player).await?.into_iter();
                let copied = groups.filter(|group| !group.is_total() && self.holdings.snapshots.admits(&group.period));
                entries.extend(copied.map(|group| (group, player.to_vec())));
                self.transition.keep_alive(ctx).await?;
            }
            return Ok(entries);
        }
        for (shard, places) in old.places_by_shard(players.iter().copied()) {
            let (players, mut walk) =
                (places.iter().map(|&at| players[at]).collect::<Vec<_>>(), Walk::shard(old, shard));
            while let Some(mut listed) = walk.next(ctx).await? {
                listed.retain(|(_, id)| self.holdings.snapshots.admits(&id.period));
                let find = async |(_, id): &(usize, RankingId)| {
                    lookup::positions(ctx, &Ranking::named(ctx, old, id)?, &players, Hidden::Included).await
                };
                for ((_, id), found) in listed.iter().zip(try_join_all(listed.iter().map(find)).await?) {
                    entries.extend(found.into_iter().map(|position| (id.clone(), position.player)));
                }
                self.transition.keep_alive(ctx).await?;
            }
        }
        Ok(entries)
    }

    async fn copy_ranking(&mut self, id: &RankingId) -> Result<()> {
        let (ctx, old, new) = (self.ctx, self.conversion.old, self.conversion.new);
        let clear = |(shard, partition): (usize, &Partition)| {
            Ok(new.change(shard)?.unlink(partition.keys_of_ranking(id).collect()))
        };
        let command = |change: Guarded| match new.definition.format.teams() {
            Some(_) => change.into_command_disbanding(new, id),
            None => change.into_command(),
        };
        let changes = new.partitions.iter().enumerate().map(clear).collect::<Result<_>>()?;
        self.transition.steps.send_as(ctx, changes, command).await?;

        for part in Part::all().filter(|part| part.home == Home::Ranking && matches!(part.role, Role::Carried(..))) {
            if self.conversion.keeps(part) {
                members::scan(ctx, old, sources::in_its_shards(old, part, id), &mut async |item| self.put(item).await)
                    .await?;
            }
        }
        for part in Part::entries_by_id(old.kind) {
            entries::scan(ctx, old, sources::in_its_shards(old, part, id), async |pages| self.put_entries(pages).await)
                .await?;
        }
        Ok(())
    }

    async fn copy_entries(&mut self, entries: &BTreeMap<RankingId, Members>) -> Result<()> {
        let (ctx, old, new) = (self.ctx, self.conversion.old, self.conversion.new);
        let pages: Vec<(_, Vec<&[u8]>)> =
            entries.iter().map(|(id, ids)| (id, ids.iter().map(Vec::as_slice).collect())).collect();
        for pages in pages.chunks(PAGE) {
            let read = async |(id, players): &(&RankingId, Vec<&[u8]>)| {
                entries::of_players(ctx, &Ranking::named(ctx, old, id)?, players).await
            };
            let in_copy = pages.iter().map(|(id, players)| Ok((Ranking::named(ctx, new, id)?, &players[..])));
            let in_copy = in_copy.collect::<Result<Vec<_>>>()?;
            let forget = restore_script::forget(ctx, self.transition.steps, &in_copy);
            let (found, ()) = try_join(try_join_all(pages.iter().map(read)), forget).await?;
            self.put_entries(found).await?;
        }
        Ok(())
    }

    async fn copy_key(&mut self, part: &'static Part, id: &RankingId) -> Result<()> {
        let (ctx, old, new) = (self.ctx, self.conversion.old, self.conversion.new);
        let clear = |address: PartAddress| Ok(new.change(address.shard)?.unlink(vec![address.key(new)]));
        let changes = sources::in_its_shards(new, part, id).into_iter().map(clear).collect::<Result<_>>()?;
        self.transition.steps.send(ctx, changes).await?;
        members::scan(ctx, old, sources::in_its_shards(old, part, id), &mut async |item| self.put(item).await).await
    }

    async fn copy_members(&mut self, stale: &BTreeMap<PartAddress, Members>) -> Result<()> {
        let (ctx, old) = (self.ctx, self.conversion.old);
        let read = |(address, members): (&PartAddress, &Members)| {
            let command = Command::read(old.partitions[address.shard].slot, address.part.shape.read_command());
            (address.shard, command.arg(address.key(old)).args(members))
        };
        let (mut removals, mut pages) = (Vec::new(), Vec::new());
        for ((address, members), found) in stale.iter().zip(old.read(ctx, stale.iter().map(read).collect()).await?) {
            let (mut pairs, mut gone) = (Vec::new(), Vec::new());
            for (member, value) in members.iter().cloned().zip(reply::list(found)?) {
                match reply::optional(value)? {
                    Some(value) => pairs.push((member, value)),
                    None => gone.extend(self.conversion.member(address.part, member)?),
                }
            }
            removals.extend(self.removals(address, &gone)?);
            pages.push((address.clone(), pairs));
        }
        self.transition.steps.send(ctx, removals).await?;
        self.put(Item::Members(pages)).await
    }

    /// What takes the members that the board has lost out of the copy.
    fn removals(&self, address: &PartAddress, gone: &[Vec<u8>]) -> Result<Vec<Guarded>> {
        let (new, mut changes) = (self.conversion.new, Vec::new());
        for (shard, members) in by_shard(new, address, gone, |member| member)? {
            let key = PartAddress { shard, ..address.clone() }.key(new);
            for members in members.chunks(MEMBERS_PER_SCRIPT) {
                let members: Vec<&[u8]> = members.iter().map(|member| &member[..]).collect();
                changes.push(new.change(shard)?.run(address.part.shape.remove_command(), &key, &members));
            }
        }
        Ok(changes)
    }

    async fn copy_periods(&mut self, stale: &BTreeSet<String>) -> Result<()> {
        if stale.is_empty() {
            return Ok(());
        }
        let mut periods = index::periods(self.ctx, self.conversion.old, Status::Settled).await?;
        periods.retain(|period, status| {
            stale.contains(period) && *status != Status::Open && self.holdings.snapshots.admits(period)
        });
        self.put(Item::Periods(periods.into_iter().collect())).await
    }
}
