//! Keeps a read of several sources on the definitions that Redis holds.

use std::sync::Arc;
use std::time::Duration;

use futures_util::future::try_join_all;

use super::adoption::not_adopted;
use super::current_board::{is_refusal, with_board};
use super::from_root::{Intent, not_found};
use crate::board::definition::Definition;
use crate::board::format::Format;
use crate::board::name::Name;
use crate::board::selector::Subject;
use crate::board::sources::{SourceKind, Sources, joined_definition};
use crate::command::Command;
use crate::error::{Code, Error, Result};
use crate::limits;
use crate::store::agreement::root::{AtName, Root};
use crate::store::board::{Board, Origin};
use crate::store::context::Context;

/// `with_board`, for the board that stands for the sources.
pub async fn with_joined_board<T>(
    ctx: &Context,
    sources: &Arc<Sources>,
    subject: &Subject,
    mut operation: impl AsyncFnMut(&Arc<Board>) -> Result<T>,
) -> Result<T> {
    let mut known = remembered(ctx, sources, subject);
    for attempt in 0.. {
        let is_confirmed = attempt > 0;
        let board = match known.take() {
            Some(board) => Ok(board),
            None => join(ctx, sources, *subject == Subject::Teams, is_confirmed).await,
        };
        let error = match async { operation(&board?).await }.await {
            Ok(result) => return Ok(result),
            Err(error) => error,
        };
        let rests_on_memory =
            !is_confirmed && (is_refusal(&error) || matches!(error.code, Code::BoardConflict | Code::BoardNotFound));
        if error.code != Code::Outdated && !rests_on_memory || is_confirmed && !ctx.back_off(attempt).await {
            return Err(error);
        }
    }
    Err(Error::outdated())
}

pub fn remembered(ctx: &Context, sources: &Arc<Sources>, subject: &Subject) -> Option<Arc<Board>> {
    ctx.memory.joined_boards.get(&(sources.clone(), *subject == Subject::Teams), Duration::MAX)
}

async fn join(ctx: &Context, sources: &Arc<Sources>, of_teams: bool, confirms: bool) -> Result<Arc<Board>> {
    let distinct = if sources.kind == SourceKind::Scope { &sources.list[..1] } else { &sources.list };
    let found = try_join_all(distinct.iter().map(|source| stored_board(ctx, &source.board, confirms))).await?;
    let (mut definitions, default) = (Vec::new(), Definition::default());
    for board in found.iter().flatten() {
        definitions.push((&board.name, if of_teams { &board.teams()?.definition } else { &board.definition }));
    }
    if definitions.is_empty() {
        if ctx.strict {
            return Err(not_found(&distinct[0].board));
        }
        definitions.push((&distinct[0].board, &default));
    }
    let definition = joined_definition(&definitions)?;
    let format = found.iter().flatten().next().map_or(Format::Plain, |first| first.definition.format.clone());
    let board_of = |source: usize| {
        found[source % found.len()].clone().unwrap_or_else(|| {
            let origin = Origin::Unstored { has_remains: false, zset_at_name: false, may_adopt: false };
            Board::new(&sources.list[source].board, Definition { format: format.clone(), ..definition.clone() }, origin)
                .into()
        })
    };
    let boards = (0..sources.list.len()).map(board_of).collect();
    let board = Arc::new(Board::join(sources.clone(), boards, definition));
    if board.shard_count() > limits::SHARDS_OF_SOURCES {
        let (shards, most) = (board.shard_count(), limits::SHARDS_OF_SOURCES);
        return Err(Error::invalid(format!("the sources have {shards} shards between them; the limit is {most}")));
    }
    ctx.memory.joined_boards.insert((sources.clone(), of_teams), board.clone());
    Ok(board)
}

/// With `confirms`, each of its shards is asked whether that is the definition.
async fn stored_board(ctx: &Context, name: &Name, confirms: bool) -> Result<Option<Arc<Board>>> {
    let found = with_board(ctx, name, Intent::Read, async |board| {
        let asked = board.partitions.iter().enumerate().filter(|_| confirms && board.is_stored());
        try_join_all(asked.map(|(shard, p)| board.read_one(ctx, shard, Command::read(p.slot, "EXISTS").arg(&p.state))))
            .await?;
        Ok(board.clone())
    });
    match found.await {
        Ok(board) if board.is_stored() => Ok(Some(board)),
        Ok(board) if board.is_absent() => Ok(None),
        Ok(_) => Err(not_adopted(name)),
        // A strict instance says no more of a board that has no definition.
        Err(error) if error.code == Code::BoardNotFound => match Root::load(ctx, name).await?.at_name {
            AtName::Zset => Err(not_adopted(name)),
            AtName::Nothing | AtName::Other => Ok(None),
        },
        Err(error) => Err(error),
    }
}
