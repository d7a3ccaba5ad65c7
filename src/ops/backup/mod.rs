//! A board to a JSON Lines file and back, a page at a time.

pub mod format;
pub mod reader;

use std::fs::{File, Permissions};
use std::io::{self, BufReader, BufWriter, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use self::format::{Entry, Line, Place, Text};
use self::reader::Reader;
use super::board::Board;
use super::context::Context;
use super::copy::{self, Item, Progress, load::load, scan};
use super::lifecycle::root::FORMAT;
use super::lifecycle::tracker::{Intent, not_found, with_board};
use super::lifecycle::transition::{self, Goal};
use super::lifecycle::{holds_entries, not_adopted, register};
use crate::board::selector::Name;
use crate::error::{Code, Error, Result, quote};

fn io_failed(path: &Path, verb: &str, cause: io::Error) -> Error {
    Code::IoFailed.error(format!("cannot {verb} {path:?}: {cause}"))
}

/// Returns how many entries were written. The file gets its name only once it is whole and on disk.
pub async fn export(ctx: &Context, name: &Name, path: &Path, reports: bool) -> Result<u64> {
    let failed = |cause| io_failed(path, "write", cause);
    with_board(ctx, name, Intent::Read, async |board| {
        if board.is_absent() {
            return Err(not_found(name));
        }
        let mut unfinished = tempfile::Builder::new();
        unfinished.prefix(".shield-leaderboard-").permissions(Permissions::from_mode(0o666));
        let file = unfinished.tempfile_in(path.parent().unwrap_or(path)).map_err(failed)?;
        let mut out = BufWriter::new(file.as_file());
        let mut put = |line: Line| {
            serde_json::to_writer(&mut out, &line)
                .map_err(io::Error::from)
                .and_then(|()| out.write_all(b"\n"))
                .map_err(failed)
        };
        let entries = write_lines(ctx, board, &mut put, reports).await?;
        out.into_inner().map_err(io::Error::from).and_then(File::sync_all).map_err(failed)?;
        file.persist(path).map(|_| entries).map_err(|refusal| failed(refusal.error))
    })
    .await
}

async fn write_lines(
    ctx: &Context,
    board: &Board,
    put: &mut impl FnMut(Line) -> Result<()>,
    reports: bool,
) -> Result<u64> {
    let mut progress = Progress { total: scan::size(ctx, board).await?, ..Progress::new(reports) };
    let name = Text::new(board.name.as_ref().to_vec());
    put(Line::Board { format: FORMAT, name, definition: board.definition.to_json(), entries: progress.total })?;
    let mut current = None;
    let mut sink = async |item| match item {
        Item::Bans(players) => players.into_iter().try_for_each(|player| put(Line::Ban(Text::new(player)))),
        Item::Period(id, status) => put(Line::Period { id, status }),
        Item::Paid(id) => put(Line::Settled(Place::new(id))),
        Item::Requests(_) => Ok(()),
        Item::Entries(id, page) => {
            let entries = page.len();
            if entries > 0 && current.replace(id.clone()).is_none_or(|previous| previous != id) {
                put(Line::Ranking(Place::new(id)))?;
            }
            page.into_iter().try_for_each(|stored| put(Line::Entry(Entry::new(&board.definition, stored)?)))?;
            progress.advance(ctx, entries).await
        }
    };
    scan::board(ctx, board, &mut sink).await?;
    put(Line::End { entries: progress.done }).map(|()| progress.done)
}

/// Returns how many entries were read. They go to a new generation, which nobody sees unless the file is whole.
pub async fn import(ctx: &Context, path: &Path, name: Option<&Name>, reports: bool) -> Result<u64> {
    let in_file = |error: Error| error.at(format!("{path:?}"));
    let open = || {
        Reader::open(BufReader::new(File::open(path).map_err(|cause| io_failed(path, "read", cause))?)).map_err(in_file)
    };
    let (header, reader) = open()?;
    let (name, mut unread) = (name.unwrap_or(&header.name), Some(reader));
    with_board(ctx, name, Intent::Redefine, async |old| {
        if !old.is_stored() && !old.is_absent() {
            return Err(not_adopted(name));
        }
        let refuse_if_in_use = async || match old.is_stored() && holds_entries(ctx, old).await? {
            true => Err(Code::BoardConflict
                .error(format!("board {} holds entries; delete it, or import under another name", quote(name)))),
            false => Ok(()),
        };
        refuse_if_in_use().await?;
        transition::change(
            ctx,
            old,
            Goal::Rebuild { definition: &header.definition, brief: false },
            async |transition, new| {
                let new = new.ok_or_else(Error::outdated)?;
                refuse_if_in_use().await?;
                let mut reader = unread.take().map_or_else(|| open().map(|(_, again)| again), Ok)?;
                let mut progress = Progress { total: header.entries, ..Progress::new(reports) };
                let tie_stamp = copy::tie_stamp(ctx, new).await?;
                while let Some(item) = reader.next(&header.definition).map_err(in_file)? {
                    transition.keep_alive(ctx).await?;
                    let entries = if let Item::Entries(_, page) = &item { page.len() } else { 0 };
                    load(ctx, new, item, tie_stamp).await?;
                    progress.advance(ctx, entries).await?;
                }
                register(ctx, name).await.map(|()| progress.done)
            },
        )
        .await
    })
    .await
}
