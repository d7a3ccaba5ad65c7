//! Reads a player's lines.

use super::stored_lines::{self, JournalLine, LINES_PER_READ};
use crate::board::name::Name;
use crate::command::Command;
use crate::error::Result;
use crate::exec::reply;
use crate::exec::response::Response;
use crate::settings::Word;
use crate::store::agreement::current_board::with_board;
use crate::store::agreement::from_root::Intent;
use crate::store::board::Board;
use crate::store::context::Context;
use crate::store::rankings::ledger::LoadKind;
use crate::store::rankings::request_ids::callers_id;

pub async fn history(ctx: &Context, name: &Name, player: &[u8], limit: usize) -> Result<Response> {
    with_board(ctx, name, Intent::Read, async |board| {
        let kept_from_ms = kept_from_ms(ctx, board, player).await?;
        let lines = read_lines(ctx, board, player, 0, limit, |_| false).await?;
        let kept = lines.iter().filter(|line| line.at_ms >= kept_from_ms);
        kept.map(|line| describe(board, line)).collect::<Result<_>>().map(Response::List)
    })
    .await
}

/// Where `journal_s` ends now, by the clock of the player's shard.
pub async fn kept_from_ms(ctx: &Context, board: &Board, player: &[u8]) -> Result<i64> {
    let journal_s = board.definition.journal_s.ok_or_else(|| board.lacks("journal_s", "remembers no changes"))?;
    let time = ctx.one(Command::read(board.partitions[board.shard_of(player)].slot, "TIME")).await?;
    Ok(ctx.shard_time_ms(time)? - journal_s * 1000)
}

/// The player's lines from this number on, newest first: `limit` of them, and more while `goes_on` says so of the last.
pub async fn read_lines(
    ctx: &Context,
    board: &Board,
    player: &[u8],
    first: u64,
    limit: usize,
    goes_on: impl Fn(&JournalLine) -> bool,
) -> Result<Vec<JournalLine>> {
    let (shard, mut lines) = (board.shard_of(player), Vec::<JournalLine>::new());
    loop {
        let past = lines.last().map_or(u64::MAX, |line| line.number);
        let wanted = if lines.len() < limit { LINES_PER_READ.min(limit - lines.len()) } else { LINES_PER_READ };
        let read = stored_lines::read_newest(&board.partitions[shard], player, first..past, wanted);
        let page = reply::strings(board.read_one(ctx, shard, read).await?)?;
        for line in &page {
            lines.push(JournalLine::parse(line)?);
        }
        if page.len() < wanted || lines.len() >= limit && !lines.last().is_some_and(&goes_on) {
            return Ok(lines);
        }
        ctx.next_page();
    }
}

pub fn fields(board: &Board, player: &[u8], key: &Option<Vec<u8>>) -> Result<Response> {
    let values = key.as_ref().map(|key| board.codec.decode(key, player)).transpose()?;
    Ok(values.map(|values| Response::Fields(board.definition.fields.clone(), values)).into())
}

fn describe(board: &Board, line: &JournalLine) -> Result<Response> {
    let cause = [LoadKind::Merge, LoadKind::Import]
        .into_iter()
        .find(|&kind| line.request.first() == Some(&(kind as u8)))
        .map_or(line.cause.word(), LoadKind::word);
    let [period, scope] = Response::place(&line.ranking);
    Ok(Response::Record(vec![
        ("at", Response::Float(line.at_ms as f64 / 1000.0)),
        period,
        scope,
        ("before", fields(board, &line.player, &line.before)?),
        ("after", fields(board, &line.player, &line.after)?),
        ("request_id", callers_id(&line.request).map(Response::text).into()),
        ("cause", Response::Word(cause)),
    ]))
}
