//! Gives one target a new generation, which has its sources in it.

use std::collections::BTreeSet;
use std::sync::atomic::Ordering::Relaxed;

use super::fold::Folder;
use super::pairing::{Pairing, Source};
use super::reading::{self, Purpose, Reading};
use super::realm_bans::CarriedBan;
use super::run::{Counts, Run};
use crate::admin::copy::item::{Item, tie_stamp};
use crate::admin::copy::load::load;
use crate::admin::copy::members;
use crate::admin::copy::rebuild::carry_schedule;
use crate::error::{Code, Error, Result, quote};
use crate::features::profiles::sharing;
use crate::features::snapshots::overview::Urgency;
use crate::features::snapshots::upkeep::finish_owed;
use crate::store::agreement::current_board::with_board;
use crate::store::agreement::from_root::Intent;
use crate::store::agreement::merges::MergeStep;
use crate::store::agreement::recovery;
use crate::store::agreement::root::Root;
use crate::store::agreement::transition::{self, Goal, Transition, Writes};
use crate::store::board::Board;
use crate::store::jobs::scan::PAGE;
use crate::store::schema::{Merging, Part, Role};
use crate::store::state::ban_field;

/// `None` if not all of the sources are merged by this call.
pub async fn write(run: &Run<'_>, pairing: &Pairing, bans: &[CarriedBan]) -> Result<Option<Counts>> {
    let (ctx, name) = (run.ctx, &pairing.target.name);
    if pairing.sources.is_empty() {
        return Ok(None);
    }
    let written = with_board(ctx, name, Intent::Revise, async |old| {
        let taken_in = Root::load(ctx, name).await?.record.merges.taken_in;
        let left: Vec<&Source> = pairing.sources.iter().filter(|source| !taken_in.contains(&source.mark)).collect();
        if left.is_empty() {
            // What an earlier run may have left undone.
            recovery::tidy(ctx, name).await?;
            return sharing::hand_over(ctx, old).await.map(|()| None);
        }
        let definition = &pairing.definition(old);
        if left.iter().any(|source| !super::pairing::differences(&source.board.definition, definition).is_empty()) {
            return Err(
                Code::BoardBusy.error(format!("board {} was changed during the merge; merge again", quote(name)))
            );
        }
        finish_owed(ctx, old, Urgency::BeforeChange).await?;
        let counts = transition::change(
            ctx,
            old,
            Goal::Rebuild { definition, writes: Writes::Refused },
            async |transition, new| {
                let new = new.ok_or_else(|| Error::internal("no generation was staged"))?;
                carry_schedule(ctx, transition, old).await?;
                let reading =
                    reading::read(run, pairing, old, &left, Purpose::Merge, async || transition.keep_alive(ctx).await)
                        .await?;
                run.refuse_if_any_reason()?;
                // Their debts are the target's now.
                let pays_periods = left.iter().any(|source| source.board.pays_periods.load(Relaxed));
                new.pays_periods.fetch_or(pays_periods, Relaxed);
                let sources = left.iter().map(|source| (source.board.name.clone(), source.mark.clone())).collect();
                transition.merge_step = Some(MergeStep::TakeIn { sources, pays_periods });
                Filling { run, pairing, transition, old, new, now_us: tie_stamp(ctx, new).await? }
                    .fill(reading, bans)
                    .await
            },
        )
        .await?;
        sharing::after_change(ctx, old).await?;
        Ok((left.len() == pairing.sources.len()).then_some(counts))
    });
    let written = written.await;
    ctx.memory.cache.forget(name);
    written
}

struct Filling<'a, 't> {
    run: &'a Run<'a>,
    pairing: &'a Pairing,
    transition: &'a mut Transition<'t>,
    old: &'a Board,
    new: &'a Board,
    now_us: u64,
}

impl Filling<'_, '_> {
    async fn fill(
        &mut self,
        Reading { holdings, statuses, banned, folder }: Reading,
        bans: &[CarriedBan],
    ) -> Result<Counts> {
        let (run, ctx, old) = (self.run, self.run.ctx, self.old);
        let mut folder = folder.ok_or_else(|| Error::internal("nothing was spooled"))?;
        if old.is_stored() {
            members::scan_periods(ctx, old, &holdings.snapshots, &mut async |item| self.put(item).await).await?;
            let is_the_targets_alone =
                |part: &&Part| matches!(part.role, Role::Carried(..)) && part.merging == Merging::StaysBehind;
            let parts: Vec<&Part> = Part::of_kind(old.kind).filter(is_the_targets_alone).collect();
            members::scan_parts(ctx, old, &parts, &holdings, &mut async |item| self.put(item).await).await?;
        } else {
            self.keep_lifted(&banned, bans).await?;
        }
        // They decide which of the entries after them are hidden.
        for players in Vec::from_iter(banned).chunks(PAGE) {
            self.put(Item::Bans(players.into())).await?;
        }
        self.put(Item::Periods(statuses)).await?;
        while let Some(page) = folder.with(ctx, Folder::next_page).await? {
            let handled = page.handled;
            for item in page.into_items() {
                self.put(item).await?;
            }
            run.report(handled).await?;
        }
        if self.new.definition.journal_s.is_some() {
            self.put(Item::JournalFrom(self.new.upkeep_time_ms(ctx).await?)).await?;
        }
        let counts = reading::finish(run, self.pairing, folder).await?;
        run.refuse_if_any_reason().map(|()| counts)
    }

    /// A board that is created has inherited its realm's bans, also those that were lifted on its source.
    async fn keep_lifted(&mut self, banned: &BTreeSet<Vec<u8>>, bans: &[CarriedBan]) -> Result<()> {
        let has_source = |ban: &&CarriedBan| self.pairing.sources.iter().any(|source| source.number == ban.source);
        let lifted = bans.iter().filter(has_source).filter(|ban| !banned.contains(&ban.player));
        let lift = |ban: &CarriedBan| {
            Ok(self.new.change(self.new.shard_of(&ban.player))?.set_field(&ban_field(&ban.player), None))
        };
        self.transition.steps.send(self.run.ctx, lifted.map(lift).collect::<Result<_>>()?).await.map(drop)
    }

    async fn put(&mut self, item: Item) -> Result<()> {
        load(self.run.ctx, self.new, self.transition.steps, item, self.now_us).await?;
        self.transition.keep_alive(self.run.ctx).await
    }
}
