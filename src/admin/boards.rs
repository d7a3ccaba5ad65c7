//! Creating, altering and describing boards.

use std::sync::Arc;

use futures_util::future::try_join;

use super::copy::progress::Progress;
use super::copy::rebuild::copy_board;
use super::losses::LossCheck;
use crate::board::alteration::Alteration;
use crate::board::definition::Definition;
use crate::board::field::Number;
use crate::board::name::Name;
use crate::error::{Code, Error, Result};
use crate::exec::response::Response;
use crate::features::payouts::{grants, owed};
use crate::features::profiles::sharing;
use crate::features::snapshots::overview::Urgency;
use crate::features::snapshots::upkeep::finish_owed;
use crate::settings::Word;
use crate::store::agreement::adoption::conflict_advice;
use crate::store::agreement::current_board::with_board;
use crate::store::agreement::first_definition::store_definition;
use crate::store::agreement::from_root::{Intent, declare, learn, not_found};
use crate::store::agreement::listed_names::register;
use crate::store::agreement::recovery;
use crate::store::agreement::root::Root;
use crate::store::agreement::transition::{self, Goal, Writes};
use crate::store::board::Board;
use crate::store::context::Context;

/// It answers "outdated" if the stored revision is higher.
pub async fn create(ctx: &Context, name: &Name, alteration: &Alteration) -> Result<Response> {
    let definition = &alteration.definition;
    let intent = if definition.revision > 0 { Intent::Revise } else { Intent::Redefine };
    let created = with_board(ctx, name, intent, async |board| {
        if !board.is_stored() {
            let may_adopt = definition.can_adopt() || board.owns_its_name() && board.is_defined_as(definition);
            return store_and_confirm(ctx, name, definition, may_adopt).await.map(|()| Response::Done);
        }
        let stored = &board.definition;
        if stored.revision > definition.revision {
            return Ok(Response::Word("outdated"));
        }
        definition.profiles.check_may_follow(stored.profiles, name)?;
        let Some(difference) = stored.difference(definition) else {
            return try_join(register(ctx, name), recovery::tidy(ctx, name)).await.map(|_| Response::Done);
        };
        let advice_if_in_use = if stored.revision == definition.revision {
            Some(conflict_advice(stored, definition, &difference))
        } else {
            stored.check_can_become(definition, name).err().map(|refusal| format!(", and {}", refusal.message))
        };
        let check = LossCheck { board, alteration, advice_if_in_use };
        redefine(ctx, &check, &mut Progress::silent()).await.map(|()| Response::Done)
    });
    created.await.inspect(|_| ctx.memory.keep(name)).inspect_err(|error| match error.code {
        Code::ConnectionFailed | Code::QueryFailed | Code::BoardBusy => declare(&ctx.memory, name, definition),
        // It was declared when it was queued, and must not decide how somebody else's ZSET is read.
        _ if ctx.memory.board(name).is_some_and(|known| !known.is_stored() && known.is_defined_as(definition)) => {
            ctx.memory.forget(name)
        }
        _ => {}
    })
}

pub async fn create_if_absent(ctx: &Context, name: &Name, definition: &Definition) -> Result<()> {
    let create = async |board: &Arc<Board>| {
        if board.is_stored() { Ok(()) } else { store_and_confirm(ctx, name, definition, false).await }
    };
    with_board(ctx, name, Intent::Redefine, create).await
}

async fn store_and_confirm(ctx: &Context, name: &Name, definition: &Definition, may_adopt: bool) -> Result<()> {
    store_definition(ctx, &mut Root::load(ctx, name).await?, definition, may_adopt).await?;
    let (root, ()) = try_join(Root::load(ctx, name), register(ctx, name)).await?;
    // If Redis has lost it already, it is stored again.
    root.epoch().map(drop).ok_or_else(Error::outdated)
}

pub async fn alter(ctx: &Context, name: &Name, alteration: &Alteration, reports: bool) -> Result<()> {
    let definition = &alteration.definition;
    with_board(ctx, name, Intent::Redefine, async |board| {
        if !board.is_stored() {
            let is_unknown = ctx.strict && ctx.memory.board(name).is_none();
            return if is_unknown {
                Err(not_found(name))
            } else {
                store_and_confirm(ctx, name, definition, false).await
            };
        }
        board.definition.check_can_become(definition, name)?;
        definition.profiles.check_may_follow(board.definition.profiles, name)?;
        // If it has the definition already, this may be a retry.
        if !board.is_defined_as(definition) {
            alteration.check_applies_to(&board.definition)?;
        }
        redefine(ctx, &LossCheck { board, alteration, advice_if_in_use: None }, &mut Progress::new(reports)).await
    })
    .await
    .inspect(|()| ctx.memory.keep(name))
}

/// Rebuilds a board whose keys lack something that an earlier format did not have.
pub async fn migrate(ctx: &Context, name: &Name) -> Result<()> {
    let migrated = with_board(ctx, name, Intent::Redefine, async |board| {
        if !board.lacks_times_of_teams() {
            return Ok(());
        }
        let alteration = &Alteration::new(&board.definition.to_json())?;
        redefine(ctx, &LossCheck { board, alteration, advice_if_in_use: None }, &mut Progress::silent()).await
    });
    // Another server is at it.
    migrated.await.or_else(|error| if error.code == Code::BoardBusy { Ok(()) } else { Err(error) })
}

async fn redefine(ctx: &Context, check: &LossCheck<'_>, progress: &mut Progress) -> Result<()> {
    let (board, alteration, definition) = (check.board, check.alteration, &check.alteration.definition);
    // First without freezing, so that a call which is refused does not disturb the writers.
    try_join(check.run(ctx), owed::refuse_if_merge_is_unfinished(ctx, &board.name)).await?;
    sharing::check_room(ctx, board, definition).await?;
    finish_owed(ctx, board, Urgency::BeforeChange).await?;
    let writes = if check.depends_on_contents() { Writes::Wait } else { Writes::Logged };
    let is_in_place = alteration.renamed(&board.definition).stores_like(definition) && !board.lacks_times_of_teams();
    let goal = if is_in_place { Goal::Relabel(definition) } else { Goal::Rebuild { definition, writes } };
    transition::change(ctx, board, goal, async |transition, new| {
        // And again as soon as writes are held.
        if !transition.logs_writes() {
            check.run(ctx).await?;
        }
        copy_board(ctx, transition, board, new, alteration, progress).await?;
        transition.grants = grants::after_change(ctx, board, definition).await?;
        if transition.logs_writes() { check.run(ctx).await } else { Ok(()) }
    })
    .await?;
    sharing::after_change(ctx, board).await
}

pub async fn describe(ctx: &Context, name: &Name) -> Result<Response> {
    let board = learn(ctx, &Root::load(ctx, name).await?, Intent::Redefine)?;
    if !board.is_stored() {
        return Ok(Response::Nil);
    }
    let bound = |number| match number {
        Number::Int(whole) => Response::Integer(whole),
        Number::Float(float) => Response::Float(float),
    };
    let range = |(min, max)| Response::Record(vec![("min", bound(min)), ("max", bound(max))]);
    let fields = board.definition.shown_fields();
    Ok(Response::Record(vec![
        ("definition", Response::Json(board.definition.to_json())),
        ("layout", Response::Word(board.definition.layout.word())),
        ("ranges", Response::ByField(fields.clone(), fields.iter().map(|field| range(field.kind.range())).collect())),
    ]))
}
