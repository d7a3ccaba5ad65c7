//! Creating, describing, altering and deleting boards.

mod recovery;
pub mod root;
pub mod tracker;
pub mod transition;

use self::recovery::ALL_PAGES;
use self::root::{AtName, Root, Version, Zset};
use self::tracker::{Intent, learn, not_found, with_board};
use self::transition::Goal;
use super::board::{Board, Origin};
use super::context::Context;
use super::copy::{self, Progress};
use super::index::{Walk, oldest_kept};
use super::response::Response;
use super::{reply, token};
use crate::board::definition::{Definition, Numbering};
use crate::board::field::Number;
use crate::board::keys::{self, Part, REGISTRY};
use crate::board::selector::Name;
use crate::command::Command;
use crate::error::{Code, Error, Result, quote};
use crate::settings::Word;
use crate::slot::slot_of;

pub async fn create(ctx: &Context, name: &Name, definition: &Definition) -> Result<()> {
    let created = with_board(ctx, name, Intent::Redefine, async |board| {
        if !board.is_stored() {
            return store(ctx, &mut Root::load(ctx, name).await?, definition, definition.can_adopt()).await;
        }
        let Some(difference) = board.definition.difference(definition) else { return register(ctx, name).await };
        let refuse_if_in_use = async || match holds_entries(ctx, board).await? {
            true => Err(Code::BoardConflict.error(format!(
                "board {} holds entries under another definition: {difference}; use alter_board, or delete it first",
                quote(name)
            ))),
            false => Ok(()),
        };
        // First without freezing, so that a server on old code does not disturb the writers.
        refuse_if_in_use().await?;
        transition::change(ctx, board, goal(board, definition, true), async |transition, new| {
            refuse_if_in_use().await?;
            copy::rebuild(ctx, transition, board, new, &mut Progress::silent()).await
        })
        .await
    });
    created.await.inspect_err(|error| {
        if matches!(error.code, Code::ConnectionFailed | Code::QueryFailed | Code::BoardBusy) {
            let origin = Origin::Unstored { has_root: false, zset_at_name: false, may_adopt: definition.can_adopt() };
            ctx.memory.remember(Board::new(name, definition.clone(), origin));
        }
    })
}

/// Stores the first definition of a board that has none.
async fn store(ctx: &Context, root: &mut Root, definition: &Definition, may_adopt: bool) -> Result<()> {
    if root.record.current.is_some() || root.record.lease.is_some() {
        return Err(Error::outdated());
    }
    match root.at_name {
        AtName::Other if definition.lives_at_its_name() => return Err(name_is_taken(&root.name)),
        AtName::Zset if !may_adopt => return Err(not_adopted(&root.name)),
        _ => {}
    }
    // Before, in case this process dies; after, in case a deletion was just ending.
    register(ctx, &root.name).await?;
    // Dense ranks need an index that an adopted ZSET lacks, and a rebuild makes it.
    if root.at_name == AtName::Zset && definition.numbering == Numbering::Dense {
        let origin = Origin::Unstored { has_root: root.text.is_some(), zset_at_name: true, may_adopt };
        let as_it_is =
            Board::new(&root.name, Definition { numbering: Numbering::Ordinal, ..definition.clone() }, origin);
        rebuild(ctx, &as_it_is, definition, &mut Progress::silent()).await?;
        *root = Root::load(ctx, &root.name).await?;
        return Ok(());
    }
    let mut record = root.record.clone();
    record.current = Some(Version { definition: definition.to_json(), generation: token(), epoch: token() });
    let zset = if root.at_name == AtName::Zset { Zset::Keep } else { Zset::Refuse };
    if !root.swap(ctx, record, zset, None).await? {
        return Err(Error::outdated());
    }
    let board = learn(ctx, root, Intent::Redefine)?;
    futures_util::future::try_join(register(ctx, &root.name), recovery::reopen(ctx, &board)).await.map(drop)
}

pub async fn alter(ctx: &Context, name: &Name, definition: &Definition, reports: bool) -> Result<()> {
    with_board(ctx, name, Intent::Redefine, async |board| match board.origin {
        Origin::Unstored { .. } if ctx.strict && ctx.memory.board(name).is_none() => Err(not_found(name)),
        Origin::Unstored { .. } => store(ctx, &mut Root::load(ctx, name).await?, definition, false).await,
        Origin::Stored { .. } if board.definition.calendar != definition.calendar => Err(Error::invalid(format!(
            "alter_board cannot change the period of board {}; repeat it as describe_board gives it, \
             or create another board and use merge_boards",
            quote(name)
        ))),
        Origin::Stored { .. } => rebuild(ctx, board, definition, &mut Progress::new(reports)).await,
    })
    .await
}

async fn rebuild(ctx: &Context, board: &Board, definition: &Definition, progress: &mut Progress) -> Result<()> {
    transition::change(ctx, board, goal(board, definition, false), async |transition, new| {
        copy::rebuild(ctx, transition, board, new, progress).await
    })
    .await
}

fn goal<'a>(board: &Board, definition: &'a Definition, brief: bool) -> Goal<'a> {
    if board.definition.stores_like(definition) {
        Goal::Relabel(definition)
    } else {
        Goal::Rebuild { definition, brief }
    }
}

pub async fn delete(ctx: &Context, name: &Name) -> Result<()> {
    with_board(ctx, name, Intent::Redefine, async |board| match board.origin {
        Origin::Unstored { has_root: false, zset_at_name: false, .. } => Ok(()),
        _ => transition::change(ctx, board, Goal::Delete, async |_, _| Ok(())).await,
    })
    .await?;
    ctx.memory.forget(name);
    ctx.one(Command::write(slot_of(REGISTRY), "SREM").arg(REGISTRY).arg(name.as_ref())).await?;
    // Another process may have stored the board again already.
    let mut root = Root::load(ctx, name).await?;
    if root.text.is_some() {
        register(ctx, name).await?;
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
    let fields = &board.definition.fields;
    Ok(Response::Record(vec![
        ("definition", Response::Json(board.definition.to_json())),
        ("layout", Response::Word(board.definition.layout.word())),
        ("ranges", Response::ByField(fields.clone(), fields.iter().map(|field| range(field.kind.range())).collect())),
    ]))
}

/// The registry may list a board that is gone, so each name is checked against its root.
pub async fn list(ctx: &Context) -> Result<Vec<Name>> {
    let (mut listed, mut cursor) = (Vec::new(), b"0".to_vec());
    loop {
        let scan = Command::read(slot_of(REGISTRY), "SSCAN").arg(REGISTRY).arg(cursor).arg("COUNT").arg(1000);
        let [next, page] = reply::tuple(ctx.one(scan).await?)?;
        let names: Vec<Name> = reply::strings(page)?.iter().filter_map(|name| Name::new(name).ok()).collect();
        let get = |name: &Name| Command::read(slot_of(name.as_ref()), "GET").arg(keys::root(name));
        let roots = ctx.all(names.iter().map(get).collect()).await?;
        for (name, text) in names.into_iter().zip(roots) {
            if reply::optional(text)?.is_some_and(|text| root::is_defined(&name, &text)) {
                listed.push(name);
            }
        }
        cursor = reply::bytes(next)?;
        if cursor == b"0" {
            listed.sort();
            listed.dedup();
            return Ok(listed);
        }
        ctx.next_page();
    }
}

/// Hidden entries count, since they can come back.
pub async fn holds_entries(ctx: &Context, board: &Board) -> Result<bool> {
    let mut walk = Walk::all(board).starting_at(oldest_kept(ctx, board).as_deref());
    while let Some(page) = walk.next_holding(ctx, &[Part::Ranks, Part::Hidden]).await? {
        if !page.is_empty() {
            return Ok(true);
        }
    }
    Ok(false)
}

pub async fn register(ctx: &Context, name: &Name) -> Result<()> {
    ctx.one(Command::write(slot_of(REGISTRY), "SADD").arg(REGISTRY).arg(name.as_ref())).await.map(drop)
}

fn name_is_taken(name: &Name) -> Error {
    Code::BoardConflict
        .error(format!("the key {} holds something that is not this board; choose another name", quote(name)))
}

pub fn not_adopted(name: &Name) -> Error {
    Code::BoardConflict.error(format!(
        "{} is a ZSET with no definition; adopt it first, by create_board with the fields that wrote it \
         (packed, no period, 16-bit later fields, one direction), then use alter_board",
        quote(name)
    ))
}
