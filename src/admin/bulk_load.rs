//! What a merge and a CSV import share: pages of rows go into one ranking, and each row that adds counts once.

use std::cell::Cell;

use crate::board::selector::{Selector, When};
use crate::error::{Code, Error, Result, quote};
use crate::ranking::write::bulk;
use crate::ranking::write::change::{Change, Update, Write};
use crate::ranking::write::write_script::LoadJob;
use crate::store::agreement::current_board::with_board;
use crate::store::agreement::from_root::Intent;
use crate::store::board::Board;
use crate::store::context::Context;
use crate::store::jobs::steps::{self, StepCounter};
use crate::store::rankings::clearings;
use crate::store::rankings::ledger::{self, Ledger, LoadId, LoadKind};
use crate::store::rankings::ranking::Ranking;

pub struct LoadRow {
    pub player: Vec<u8>,
    /// Tells it from the player's other rows.
    pub which: Vec<u8>,
    pub update: Update,
}

pub struct BulkLoad<'a> {
    ctx: &'a Context,
    kind: LoadKind,
    selector: &'a Selector,
    steps: &'a StepCounter,
    ledger: Option<Ledger>,
    has_begun: Cell<bool>,
}

/// `id` is for rows that add. The others can be written again, so nothing is remembered of them.
pub async fn run(
    ctx: &Context,
    selector: &Selector,
    id: Option<LoadId>,
    kind: LoadKind,
    write: impl AsyncFnOnce(&BulkLoad) -> Result<()>,
) -> Result<()> {
    let (target, clearing, ledger) = with_board(ctx, &selector.name, Intent::Read, async |board| {
        let target = Ranking::select(ctx, board, selector)?;
        let clearing = clearings::read(ctx, board, &target.id).await?;
        let ledger = match &id {
            Some(id) => {
                refuse_if_begun_before_reset(ctx, board, selector, id, kind).await?;
                Some(Ledger::open(ctx, &target, &target.later_periods(ctx, selector.called_at_s, false)?, id).await?)
            }
            None => None,
        };
        Ok((target.id, clearing, ledger))
    })
    .await?;
    // All rows go to this period, however long they take.
    let selector = &Selector { when: When::Id(target.period.clone()), ..selector.clone() };
    let (name, what) = (quote(&selector.name), kind.word());
    let replaced = || {
        Code::BoardBusy.error(format!(
            "board {name} was deleted or rebuilt during the {what}, so it may lack entries; {what} again"
        ))
    };
    steps::counting(ctx, async |steps| {
        let load = BulkLoad { ctx, kind, selector, steps, ledger, has_begun: Cell::new(false) };
        write(&load).await?;
        let finish = async |board: &Board| {
            if !steps.are_all_in(&board.partitions) {
                return Err(replaced());
            }
            if clearings::read(ctx, board, &target).await? != clearing {
                let message = format!("board {name} was cleared during the {what}, and has only its later rows; clear it again, and then {what} again");
                return Err(Code::BoardBusy.error(message).retryable(false));
            }
            match &load.ledger {
                Some(ledger) => ledger.finish(ctx, board, steps).await,
                None => Ok(()),
            }
        };
        if !steps.is_empty() {
            ctx.next_page();
            with_board(ctx, &selector.name, Intent::Read, async |board| finish(board).await).await?;
        }
        if steps.finish(ctx).await? { Ok(()) } else { Err(replaced()) }
    })
    .await
}

/// Its first rows would count in both periods. A span's ledger follows it across a reset.
async fn refuse_if_begun_before_reset(
    ctx: &Context,
    board: &Board,
    selector: &Selector,
    id: &LoadId,
    kind: LoadKind,
) -> Result<()> {
    let definition = &board.definition;
    if !matches!(selector.when, When::Current) || definition.calendar.is_none() || definition.span().is_some() {
        return Ok(());
    }
    let Ok(previous) = Ranking::select(ctx, board, &Selector { when: When::Previous, ..selector.clone() }) else {
        return Ok(());
    };
    if previous.is_expired() || !ledger::is_unfinished(ctx, &previous, id).await? {
        return Ok(());
    }
    let (what, period) = (kind.word(), &previous.id.period);
    Err(Error::invalid(format!(
        "this {what} stopped halfway in period {period}; name that period to finish it, or the current one to add every row there"
    )))
}

impl BulkLoad<'_> {
    /// Before the first write: whether an earlier run has stopped halfway.
    pub async fn resumes(&self) -> Result<bool> {
        let Some(ledger) = &self.ledger else { return Ok(false) };
        with_board(self.ctx, &self.selector.name, Intent::Read, async |board| {
            ledger.is_unfinished(self.ctx, board).await
        })
        .await
    }

    /// Returns the rows, from 1, that were left out, each with the reason. `name_row` takes a row's place and its player.
    pub async fn write(
        &self,
        rows: Vec<LoadRow>,
        name_row: impl Fn(usize, &[u8]) -> String,
    ) -> Result<Vec<(usize, &'static str)>> {
        let (ctx, selector, steps) = (self.ctx, self.selector, self.steps);
        if !rows.is_empty() && !self.has_begun.replace(true) {
            with_board(ctx, &selector.name, Intent::Write, async |board| {
                let target = Ranking::select(ctx, board, selector)?;
                let later = target.later_periods(ctx, selector.called_at_s, false)?;
                clearings::watch(ctx, board, &[vec![target], later].concat()).await
            })
            .await?;
        }
        if let Some(ledger) = self.ledger.as_ref().filter(|ledger| ledger.may_have_request_ids()) {
            let rows: Vec<(&[u8], &[u8])> = rows.iter().map(|row| (&row.player[..], &row.which[..])).collect();
            with_board(ctx, &selector.name, Intent::Read, async |board| {
                ledger.take_over_request_ids(ctx, board, &selector.scope, &rows, steps).await
            })
            .await?;
        }
        let marks = self.ledger.as_ref().map(|ledger| &ledger.marks);
        let as_write = |LoadRow { player, which, mut update }| {
            if let Some(marks) = marks {
                update.conditions.get_or_insert_default().mark = Some(marks.of_row(&player, &which));
            }
            Write { ranking: selector.clone(), player, change: Change::Update(update) }
        };
        let writes: Vec<Write> = rows.into_iter().map(as_write).collect();
        let written = bulk::all(ctx, &writes, Some(LoadJob { kind: self.kind, steps, marks }), |at| {
            name_row(at, &writes[at].player)
        })
        .await;
        written.map_err(Error::without_rows)
    }
}
