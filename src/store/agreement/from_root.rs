//! How a process comes to know a board: from its root, or from a script that declares it.

use std::sync::Arc;
use std::time::{Duration, Instant};

use super::root::{AtName, LEASE, Paying, Root};
use crate::board::definition::Definition;
use crate::board::name::Name;
use crate::error::{Code, Error, Result, quote};
use crate::store::board::{Board, Logging, Origin};
use crate::store::caches::memory::Memory;
use crate::store::context::Context;

#[derive(Clone, Copy, PartialEq)]
pub enum Intent {
    Read,
    /// Changes or removes the definition.
    Redefine,
    /// The same, and waits while another process changes it.
    Revise,
    /// Stores the definition first, if Redis has none.
    Write,
    /// The same, for what must also reach the source of a merge, such as an erasure.
    WriteEvenSealed,
}

impl Intent {
    pub fn redefines(self) -> bool {
        matches!(self, Intent::Redefine | Intent::Revise)
    }

    pub fn writes(self) -> bool {
        matches!(self, Intent::Write | Intent::WriteEvenSealed)
    }

    /// A new definition is checked only if it comes to a change.
    pub fn check_is_allowed(self, ctx: &Context, board: &Board) -> Result<()> {
        if self == Intent::Write {
            board.check_is_unsealed()?;
        }
        if self.writes() { board.check_clock_may_change_it(ctx) } else { Ok(()) }
    }
}

/// The board that this root describes, which the process then remembers.
pub fn learn(ctx: &Context, root: &Root, intent: Intent) -> Result<Arc<Board>> {
    let board = board_of(ctx, root, intent)?;
    intent.check_is_allowed(ctx, &board).map(|()| board)
}

fn board_of(ctx: &Context, root: &Root, intent: Intent) -> Result<Arc<Board>> {
    let known = ctx.memory.board(&root.name);
    let logging = root.live_lease().and_then(|lease| {
        let until = Instant::now() + Duration::from_millis(lease.expires_at_ms - root.now_ms).min(LEASE);
        Some(Logging { mark: lease.log_mark.clone()?, until })
    });
    let shown_by_writes = logging.as_ref().map(|logging| &logging.mark[..]).or(root.epoch());
    if let Some(known) =
        known.as_ref().filter(|known| known.is_ready() && known.epoch_for_writes().ok() == shown_by_writes)
    {
        return Ok(known.clone());
    }
    if let (Some(version), Some(definition)) = (&root.record.current, root.definition()?) {
        let origin = Origin::Stored {
            generation: version.generation.clone(),
            epoch: version.epoch.clone(),
            logging,
            has_older_generation: version.generation_format.is_none(),
            is_in_older_format: root.record.is_in_older_format(),
        };
        let mut board = Board::new(&root.name, definition, origin);
        board.life = Some(root.record.life.clone());
        board.pays_periods = root.record.pays_periods().into();
        board.has_lasting_periods = (root.record.paying == Paying::Lasting).into();
        board.grants = root.record.grants();
        board.seal = root.record.merges.seal.clone();
        board.has_moved_clock = root.record.has_moved_clock;
        board.snapshots_since_ms = version.snapshots_since_ms.unwrap_or_default();
        return Ok(ctx.memory.remember(board));
    }
    let unstored = |definition, may_adopt| {
        let origin = Origin::Unstored {
            has_remains: !root.record.is_vacant(),
            zset_at_name: root.at_name == AtName::Zset,
            may_adopt,
        };
        Board::new(&root.name, definition, origin)
    };
    match known {
        Some(known) => {
            let mut board = unstored(known.definition.clone(), known.may_adopt_again());
            (board.life, board.grants) = (known.life.clone(), known.grants.clone());
            Ok(ctx.memory.remember(board))
        }
        None if ctx.strict && !intent.redefines() => Err(not_found(&root.name)),
        None => Ok(Arc::new(unstored(Definition::default(), false))),
    }
}

pub fn not_found(name: &Name) -> Error {
    Code::BoardNotFound.error(format!(
        "board {} does not exist: it was never created, or is deleted; check the name, or call create_board",
        quote(name)
    ))
}

/// For a call whose `true` would hide a mistyped name. A board that the process has declared may only have been lost.
pub async fn check_exists(ctx: &Context, board: &Board) -> Result<()> {
    if !board.is_absent() {
        return Ok(());
    }
    let root = Root::load(ctx, &board.name).await?;
    if root.epoch().is_some() {
        return Err(Error::outdated());
    }
    check_is_not_deleted(ctx, board, &root)?;
    if ctx.memory.is_kept(&board.name) { Ok(()) } else { Err(not_found(&board.name)) }
}

/// A definition that Redis has lost is stored again by the next write, but not one that somebody has deleted.
pub fn check_is_not_deleted(ctx: &Context, board: &Board, root: &Root) -> Result<()> {
    let life = &root.record.life;
    let is_deleted = !life.is_empty() && board.life.as_ref().is_some_and(|known| known != life);
    // Any process would make such a board by writing to it.
    let is_implicit = !ctx.strict && !ctx.memory.is_kept(&board.name) && board.is_defined_as(&Definition::default());
    if is_deleted && !is_implicit {
        let name = quote(&board.name);
        return Err(
            Code::BoardNotFound.error(format!("board {name} has been deleted; to have it again, call create_board"))
        );
    }
    Ok(())
}

/// Remembers a definition that Redis has not heard of yet, so that a write which gets there first stores it.
pub fn declare(memory: &Memory, name: &Name, definition: &Definition) {
    let known = memory.board(name);
    if !known.as_ref().is_some_and(|known| known.is_stored() && known.is_defined_as(definition)) {
        let origin = Origin::Unstored { has_remains: false, zset_at_name: false, may_adopt: definition.can_adopt() };
        let mut board = Board::new(name, definition.clone(), origin);
        board.grants = known.map(|known| known.grants.clone()).unwrap_or_default();
        memory.remember(board);
    }
    memory.keep(name);
}
