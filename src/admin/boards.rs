//! Creating, describing, altering and deleting boards.

use futures_util::future::try_join;

use super::copy::item::Progress;
use super::copy::rebuild::copy_board;
use crate::board::definition::Definition;
use crate::board::field::Number;
use crate::board::selector::Name;
use crate::command::Command;
use crate::error::{Code, Error, Result, quote};
use crate::exec::reply;
use crate::exec::response::Response;
use crate::features::snapshots::overview::Urgency;
use crate::features::snapshots::upkeep::finish_owed;
use crate::settings::Word;
use crate::store::adoption::conflict_advice;
use crate::store::board::{Board, Origin};
use crate::store::catalogue::{self, register};
use crate::store::context::Context;
use crate::store::first_definition::store_definition;
use crate::store::kept_periods::keep_owed_periods;
use crate::store::keys::Partition;
use crate::store::learning::{Intent, declare, learn, not_found};
use crate::store::recovery;
use crate::store::removal::ALL_PAGES;
use crate::store::root::Root;
use crate::store::schema::Part;
use crate::store::steps::lost_writes;
use crate::store::tracker::with_board;
use crate::store::transition::{self, Goal, Writes};
use crate::store::walk::Walk;

pub async fn create(ctx: &Context, name: &Name, definition: &Definition) -> Result<()> {
    let created = with_board(ctx, name, Intent::Redefine, async |board| {
        if !board.is_stored() {
            let may_adopt = definition.can_adopt() || board.owns_its_name() && board.is_defined_as(definition);
            return store_and_confirm(ctx, name, definition, may_adopt).await;
        }
        let Some(difference) = board.definition.difference(definition) else {
            return try_join(register(ctx, name), recovery::tidy(ctx, name)).await.map(drop);
        };
        let conflict = conflict_advice(&board.definition, definition, &difference);
        // First without freezing, so that a server on old code does not disturb the writers.
        refuse_if_in_use(ctx, board, &conflict).await?;
        finish_owed(ctx, board, Urgency::BeforeChange).await?;
        transition::change(ctx, board, goal(board, definition, Writes::Wait), async |transition, new| {
            refuse_if_in_use(ctx, board, &conflict).await?;
            copy_board(ctx, transition, board, new, &mut Progress::silent()).await
        })
        .await
    });
    created.await.inspect(|()| ctx.memory.keep(name)).inspect_err(|error| match error.code {
        Code::ConnectionFailed | Code::QueryFailed | Code::BoardBusy => declare(&ctx.memory, name, definition),
        // It was declared when it was queued, and must not decide how somebody else's ZSET is read.
        _ if ctx.memory.board(name).is_some_and(|known| !known.is_stored() && known.is_defined_as(definition)) => {
            ctx.memory.forget(name)
        }
        _ => {}
    })
}

async fn store_and_confirm(ctx: &Context, name: &Name, definition: &Definition, may_adopt: bool) -> Result<()> {
    store_definition(ctx, &mut Root::load(ctx, name).await?, definition, may_adopt).await?;
    let (root, ()) = try_join(Root::load(ctx, name), register(ctx, name)).await?;
    // If Redis has lost it already, it is stored again.
    root.epoch().map(drop).ok_or_else(Error::outdated)
}

pub async fn alter(ctx: &Context, name: &Name, definition: &Definition, reports: bool) -> Result<()> {
    with_board(ctx, name, Intent::Redefine, async |board| match board.origin {
        Origin::Unstored { .. } if ctx.strict && ctx.memory.board(name).is_none() => Err(not_found(name)),
        Origin::Unstored { .. } => store_and_confirm(ctx, name, definition, false).await,
        Origin::Stored { .. } if board.definition.calendar != definition.calendar => Err(Error::invalid(format!(
            "alter_board cannot change the period of board {}; repeat it as describe_board gives it, \
             or create another board and use merge_boards",
            quote(name)
        ))),
        Origin::Stored { .. } if board.definition.is_ladder != definition.is_ladder => Err(Code::Unsupported.error(
            format!("alter_board cannot change whether board {} is a ladder; create another board", quote(name)),
        )),
        Origin::Stored { .. } if board.definition.teams.is_some() && definition.teams.is_none() => {
            Err(Code::Unsupported
                .error(format!("alter_board cannot take the teams from board {}; create another board", quote(name))))
        }
        Origin::Stored { .. } if !board.definition.seats_like(definition) => Err(Code::Unsupported.error(format!(
            "alter_board cannot change whether board {} is a league, nor a league's shards or the names of its tiers",
            quote(name)
        ))),
        Origin::Stored { .. } => rebuild(ctx, board, definition, &mut Progress::new(reports)).await,
    })
    .await
    .inspect(|()| ctx.memory.keep(name))
}

async fn rebuild(ctx: &Context, board: &Board, definition: &Definition, progress: &mut Progress) -> Result<()> {
    finish_owed(ctx, board, Urgency::BeforeChange).await?;
    transition::change(ctx, board, goal(board, definition, Writes::Logged), async |transition, new| {
        copy_board(ctx, transition, board, new, progress).await
    })
    .await
}

fn goal<'a>(board: &Board, definition: &'a Definition, writes: Writes) -> Goal<'a> {
    if board.definition.stores_like(definition) {
        Goal::Relabel(definition)
    } else {
        Goal::Rebuild { definition, writes }
    }
}

pub async fn delete(ctx: &Context, name: &Name) -> Result<()> {
    let deleted_epoch = with_board(ctx, name, Intent::Redefine, async |board| {
        if !matches!(board.origin, Origin::Unstored { has_remains: false, zset_at_name: false, .. }) {
            transition::change(ctx, board, Goal::Delete, async |_, _| Ok(())).await?;
        }
        Ok(board.stored_epoch().map(str::to_owned))
    })
    .await?;
    ctx.memory.forget(name);
    let mut root = Root::load(ctx, name).await?;
    catalogue::unregister(ctx, &mut root).await?;
    if deleted_epoch.is_some() && root.epoch() == deleted_epoch.as_deref() {
        return Err(lost_writes());
    }
    recovery::sweep(ctx, &mut root, ALL_PAGES).await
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

/// Hidden entries count, since they can come back.
pub async fn refuse_if_in_use(ctx: &Context, board: &Board, advice: &str) -> Result<()> {
    board.consult_redis_clock(ctx).await?;
    keep_owed_periods(ctx, board).await?;
    if board.definition.league.is_some() && board.is_stored() {
        let read = |p: &Partition| Command::read(p.slot, "EXISTS").arg(p.own(Part::LEAGUE_PLAYERS));
        if reply::sum(&board.read_each(ctx, read).await?)? > 0 {
            return Err(
                Code::BoardConflict.error(format!("board {} holds its players' tiers{advice}", quote(&board.name)))
            );
        }
    }
    let mut walk = Walk::kept(ctx, board);
    while board.is_stored()
        && let Some(page) = walk.next_holding(ctx, &[Part::RANKS, Part::HIDDEN, Part::UNQUALIFIED, Part::SAVED]).await?
    {
        if !page.is_empty() {
            return Err(Code::BoardConflict.error(format!("board {} holds entries{advice}", quote(&board.name))));
        }
    }
    Ok(())
}
