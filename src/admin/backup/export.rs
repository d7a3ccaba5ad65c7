//! Writes a live board to a file. The file has the bans as they were at the start, and each entry once.

use std::path::Path;
use std::sync::Arc;

use super::format::Line;
use super::text::Text;
use super::writer::Writer;
use crate::admin::copy::entry_sorter::SortedEntries;
use crate::admin::copy::gather::{Extent, gather};
use crate::admin::copy::item::{Item, Progress};
use crate::admin::copy::stored::{self, Pages};
use crate::admin::copy::{changes, entries, members};
use crate::admin::files::Aside;
use crate::board::selector::Name;
use crate::command::Command;
use crate::error::{Error, Result};
use crate::exec::reply;
use crate::features::maintenance::do_what_is_due;
use crate::features::snapshots::overview::Urgency;
use crate::store::board::Board;
use crate::store::context::Context;
use crate::store::kept_periods::last_safe_ms;
use crate::store::keys::Partition;
use crate::store::league_state::{self, parse_seat, read_seat};
use crate::store::learning::{Intent, not_found};
use crate::store::root::{FORMAT, Root};
use crate::store::schema::{Part, Turn};
use crate::store::snapshot_list::SnapshotList;
use crate::store::snapshot_state::{read_list, read_owed_and_list};
use crate::store::tracker::with_board;
use crate::store::{bans, ledger};

/// Returns how many entries were written.
pub async fn export(ctx: &Context, name: &Name, path: &Path, reports: bool) -> Result<u64> {
    with_board(ctx, name, Intent::Read, async |board| {
        if board.is_absent() {
            return Err(not_found(name));
        }
        do_what_is_due(ctx, board, Urgency::Waiting, &mut 0).await?;
        let (owed, snapshots) = read_owed_and_list(ctx, board).await?;
        board.consult_redis_clock(ctx).await?;
        let kept_as_at_ms = last_safe_ms(ctx, board, &board.definition).await?;
        ctx.stop_expiry_at(name, kept_as_at_ms.unwrap_or(i64::MAX));
        let total = entries::count(ctx, board, &snapshots, async || Ok(())).await?;
        let time = ctx.one(Command::read(board.partitions[0].slot, "TIME")).await?;
        let root = Root::load(ctx, name).await?;
        let header = Line::Board {
            format: FORMAT,
            name: Text::new(name.as_ref().to_vec()),
            definition: board.definition.to_json(),
            entries: total,
            exported_at_ms: Some(ctx.shard_time_ms(time.clone())? as u64),
            kept_as_at_ms: kept_as_at_ms.map(|time| time as u64),
            snapshots_since_ms: owed.carried_since_ms(board).map(|time| time as u64),
            pays_periods: root.record.pays_periods(),
            grants: root.record.grants(),
            life: Some(root.record.life),
            origin: root.record.origin,
        };
        let (own_board, path) = (Arc::clone(board), path.to_owned());
        let writer = Aside::new(ctx.aside(move || Writer::create(own_board, path, header)).await?);
        let started_ms = reply::microseconds(time)? / 1000;
        let export = Export { ctx, board, snapshots: &snapshots, writer, started_ms };
        export.run(Progress { total, ..Progress::new(reports) }).await
    })
    .await
}

struct Export<'a> {
    ctx: &'a Context,
    board: &'a Board,
    /// Those that were whole at the start.
    snapshots: &'a SnapshotList,
    writer: Aside<Writer>,
    /// By Redis's clock.
    started_ms: u64,
}

impl Export<'_> {
    async fn run(mut self, mut progress: Progress) -> Result<u64> {
        let (ctx, board, snapshots) = (self.ctx, self.board, self.snapshots);
        let changes_before = self.count_changes_to_many_keys().await?;
        bans::each_page(ctx, board, async |players| self.write(Item::Bans(players)).await).await?;
        members::scan_periods(ctx, board, snapshots, &mut async |item| self.write(item).await).await?;
        if board.definition.league.is_some() {
            // An import must know first which periods outlast `keep`.
            self.write_parts(&[Part::LEAGUE_UNFIXED]).await?;
        }
        self.write_parts(&members::parts(board, Turn::BeforeEntries)).await?;

        let folder = self.writer.with(ctx, |writer| Ok(writer.folder())).await?;
        let report =
            async |pages: &mut Pages| progress.advance(ctx, pages.iter().map(|(_, page)| page.len()).sum()).await;
        let entries = gather(ctx, board, Extent::Board(snapshots), &folder, report).await?;

        self.write_parts(&members::parts(board, Turn::AfterEntries)).await?;
        if board.definition.journal_s.is_some() {
            self.write(Item::JournalFrom(changes::complete_from_ms(ctx, board).await?)).await?;
        }
        let snapshots_now = read_list(ctx, board).await?;
        let has_lost_a_snapshot = snapshots.whole.iter().any(|snapshot| snapshots_now.at(snapshot.moment).is_none());
        if has_lost_a_snapshot || self.count_changes_to_many_keys().await? != changes_before {
            return Err(Error::outdated());
        }
        self.write_entries(entries).await?;
        self.writer.finish(ctx, Writer::finish).await
    }

    /// It rises with each change of which the file must have all or nothing: the fixing of a league's group, and
    /// the rows of a merge or an import with their marks.
    async fn count_changes_to_many_keys(&self) -> Result<u64> {
        let read =
            |p: &Partition| Command::read(p.slot, "HMGET").arg(&p.state).args([league_state::CHANGES, ledger::CHANGES]);
        let mut sum = 0;
        for counts in self.board.read_each(self.ctx, read).await? {
            for count in reply::list(counts)? {
                sum += reply::optional(count)?.map_or(Ok(0), |digits| reply::parse::<u64>(&digits))?;
            }
        }
        Ok(sum)
    }

    async fn write_parts(&mut self, parts: &[&'static Part]) -> Result<()> {
        members::scan_parts(self.ctx, self.board, parts, self.snapshots, &mut async |item| self.write(item).await).await
    }

    async fn write_entries(&mut self, entries: SortedEntries) -> Result<()> {
        let mut entries = Aside::new(entries);
        while let Some(mut pages) = entries.with(self.ctx, SortedEntries::next_page).await? {
            if self.board.definition.league.is_some() {
                self.leave_out_unseated(&mut pages).await?;
            }
            let codec = self.board.codec.clone();
            self.writer
                .with(self.ctx, move |writer| writer.item(Item::Entries(stored::decode(&codec, pages)?)))
                .await?;
        }
        Ok(())
    }

    /// The file may lack the seat of a player who was erased meanwhile, and nothing would lead to their entry.
    async fn leave_out_unseated(&self, pages: &mut Pages) -> Result<()> {
        let (board, mut reads) = (self.board, Vec::new());
        for (group, page) in pages.iter() {
            for player in page.iter().map(|entry| &entry.position.player) {
                let shard = board.shard_of(player);
                reads.push((shard, read_seat(&board.partitions[shard], &group.period, player)));
            }
        }
        let seats = board.read(self.ctx, reads).await?.into_iter().map(parse_seat).collect::<Result<Vec<_>>>()?;
        let mut seats = seats.into_iter();
        for (group, page) in pages {
            page.retain(|_| seats.next().flatten().as_ref() == Some(&group.scope));
        }
        Ok(())
    }

    async fn write(&mut self, mut item: Item) -> Result<()> {
        item.leave_out_lapsed_requests(self.started_ms);
        self.writer.with(self.ctx, move |writer| writer.item(item)).await
    }
}
