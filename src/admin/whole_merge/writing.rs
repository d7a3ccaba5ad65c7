//! Gives one target a new generation, which has its sources in it.

use std::sync::atomic::Ordering::Relaxed;

use super::fold::Folder;
use super::pairing::{self, Pairing, Source};
use super::reading::{self, Purpose, Reading};
use super::run::{Counts, Run};
use crate::admin::copy::item::Item;
use crate::admin::copy::load::load;
use crate::admin::copy::members;
use crate::admin::copy::rebuild::carry_schedule;
use crate::admin::copy::redis_time::tie_stamp;
use crate::error::{Error, Result};
use crate::features::profiles::sharing;
use crate::features::snapshots::overview::Urgency;
use crate::features::snapshots::upkeep::finish_owed;
use crate::store::agreement::current_board::with_board;
use crate::store::agreement::from_root::Intent;
use crate::store::agreement::merges::{MergeStep, TakenIn};
use crate::store::agreement::recovery;
use crate::store::agreement::root::Root;
use crate::store::agreement::transition::{self, Goal, Transition, Writes};
use crate::store::board::Board;
use crate::store::jobs::scan::PAGE;
use crate::store::schema::{Merging, Part, Role};

pub async fn write(run: &Run<'_>, pairing: &Pairing) -> Result<()> {
    let (ctx, name) = (run.ctx, &pairing.target.name);
    if pairing.sources.is_empty() {
        return Ok(());
    }
    let written = with_board(ctx, name, Intent::Revise, async |old| {
        let merges = Root::load(ctx, name).await?.record.merges;
        let left: Vec<&Source> = pairing.sources.iter().filter(|source| merges.find(&source.mark).is_none()).collect();
        if left.is_empty() {
            // What an earlier run may have left undone.
            recovery::tidy(ctx, name).await?;
            return sharing::hand_over(ctx, old).await;
        }
        if !old.is_stored()
            || left.iter().any(|source| !pairing::differences(&source.board.definition, &old.definition).is_empty())
        {
            return Err(pairing::changed(name));
        }
        finish_owed(ctx, old, Urgency::BeforeChange).await?;
        let goal = Goal::Rebuild { definition: &old.definition, writes: Writes::Refused };
        transition::change(ctx, old, goal, async |transition, new| {
            let new = new.ok_or_else(|| Error::internal("no generation was staged"))?;
            carry_schedule(ctx, transition, old).await?;
            let reading =
                reading::read(run, pairing, old, &left, Purpose::Merge, async || transition.keep_alive(ctx).await)
                    .await?;
            run.refuse_if_any_reason()?;
            // Their debts are the target's now.
            let pays_periods = left.iter().any(|source| source.board.pays_periods.load(Relaxed));
            new.pays_periods.fetch_or(pays_periods, Relaxed);
            let counts = Filling { run, pairing, transition, old, new, now_us: tie_stamp(ctx, new).await? }
                .fill(reading)
                .await?;
            let taken = |(source, Counts { entries, dropped }): (&&Source, Counts)| TakenIn {
                mark: source.mark.clone(),
                entries,
                dropped,
            };
            transition.merge_step =
                Some(MergeStep::TakeIn { sources: left.iter().zip(counts).map(taken).collect(), pays_periods });
            Ok(())
        })
        .await?;
        sharing::after_change(ctx, old).await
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
    async fn fill(&mut self, Reading { holdings, statuses, banned, folder }: Reading) -> Result<Vec<Counts>> {
        let (run, ctx, old) = (self.run, self.run.ctx, self.old);
        let mut folder = folder.ok_or_else(|| Error::internal("nothing was spooled"))?;
        members::scan_periods(ctx, old, &holdings.snapshots, &mut async |item| self.put(item).await).await?;
        let is_the_targets_alone =
            |part: &&Part| matches!(part.role, Role::Carried(..)) && part.merging == Merging::StaysBehind;
        let parts: Vec<&Part> = Part::of_kind(old.kind).filter(is_the_targets_alone).collect();
        members::scan_parts(ctx, old, &parts, &holdings, &mut async |item| self.put(item).await).await?;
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

    async fn put(&mut self, item: Item) -> Result<()> {
        load(self.run.ctx, self.new, self.transition.steps, item, self.now_us).await?;
        self.transition.keep_alive(self.run.ctx).await
    }
}
