//! Writes a live board to a file. The file has the bans as they were at the start, and each entry once.

use std::path::Path;
use std::sync::Arc;

use super::format::BackupLine;
use super::text::Text;
use super::writer::BackupWriter;
use crate::admin::copy::entry_sorter::{EntrySorter, SortedEntries};
use crate::admin::copy::gather::{Extent, gather};
use crate::admin::copy::item::{Item, PartAddress};
use crate::admin::copy::progress::Progress;
use crate::admin::copy::sources::Holdings;
use crate::admin::copy::stored::{self, Pages};
use crate::admin::copy::{changes, entries, members};
use crate::admin::files::Aside;
use crate::board::name::Name;
use crate::board::selector::RankingId;
use crate::command::Command;
use crate::error::{Error, Result};
use crate::exec::reply;
use crate::features::leagues::stored_league::{FixedSoFar, parse_seat, read_mark, read_seat};
use crate::features::maintenance::do_what_is_due;
use crate::features::profiles::handover_preview::HandoverPreview;
use crate::features::profiles::stored_profiles::SharedProfiles;
use crate::features::snapshots::overview::Urgency;
use crate::features::snapshots::stored_snapshots::{read_list, read_owed_and_list};
use crate::store::agreement::current_board::with_board;
use crate::store::agreement::from_root::{Intent, not_found};
use crate::store::agreement::root::{FORMAT, Root};
use crate::store::board::Board;
use crate::store::context::Context;
use crate::store::keys::Partition;
use crate::store::rankings::kept_periods::KeptPeriods;
use crate::store::rankings::{bans, ledger};
use crate::store::schema::{Part, Turn};

/// Returns how many entries were written.
pub async fn export(ctx: &Context, name: &Name, path: &Path, reports: bool) -> Result<u64> {
    with_board(ctx, name, Intent::Read, async |board| {
        if board.is_absent() {
            return Err(not_found(name));
        }
        do_what_is_due(ctx, board, Urgency::Waiting, &mut 0).await?;
        let (owed, snapshots) = read_owed_and_list(ctx, board).await?;
        let holdings = &Holdings { periods: KeptPeriods::read(ctx, board).await?, snapshots };
        let total = entries::count(ctx, board, holdings, async || Ok(())).await?;
        let time = ctx.one(Command::read(board.partitions[0].slot, "TIME")).await?;
        let root = Root::load(ctx, name).await?;
        let header = BackupLine::Board {
            format: FORMAT,
            name: Text::new(name.as_ref().to_vec()),
            definition: board.definition.to_stored_json(),
            entries: total,
            exported_at_ms: Some(ctx.shard_time_ms(time.clone())? as u64),
            kept_as_at_ms: holdings.periods.as_at_ms.map(|time| time as u64),
            snapshots_since_ms: owed.carried_since_ms(board).map(|time| time as u64),
            pays_periods: root.record.pays_periods(),
            grants: root.record.grants(),
            life: Some(root.record.life),
            origin: root.record.origin,
            taken_in: root.record.merges.taken_in,
            seal: root.record.merges.seal.map(Box::new),
        };
        let (own_board, path) = (Arc::clone(board), path.to_owned());
        let writer = Aside::new(ctx.aside(move || BackupWriter::create(own_board, path, header)).await?);
        let started_ms = reply::microseconds(time)? / 1000;
        let handover = HandoverPreview::of(ctx, board, SharedProfiles::of_board(board)).await?;
        let export = Export { ctx, board, holdings, writer, started_ms, fixed: None, handover };
        export.run(Progress { total, ..Progress::new(reports) }).await
    })
    .await
}

struct Export<'a> {
    ctx: &'a Context,
    board: &'a Board,
    /// The periods and the whole snapshots that there were at the start.
    holdings: &'a Holdings,
    writer: Aside<BackupWriter>,
    /// By Redis's clock.
    started_ms: u64,
    /// In a league, the groups that were fixed before any entry was read. The file has the others as not fixed.
    fixed: Option<FixedSoFar>,
    handover: Option<HandoverPreview<'a>>,
}

impl Export<'_> {
    async fn run(mut self, mut progress: Progress) -> Result<u64> {
        let (ctx, board, snapshots) = (self.ctx, self.board, &self.holdings.snapshots);
        let loads_before = self.count_changes_by_loads().await?;
        bans::each_page(ctx, board, async |players| self.write(Item::Bans(players)).await).await?;
        members::scan_periods(ctx, board, snapshots, &mut async |item| self.write(item).await).await?;
        if board.definition.format.seats_players() {
            // An import must know first which periods outlast `keep`.
            self.write_parts(&[Part::LEAGUE_UNFIXED]).await?;
        }
        self.write_parts(&members::parts(board, Turn::BeforeEntries)).await?;

        let folder = self.writer.with(ctx, |writer| Ok(writer.folder())).await?;
        let report =
            async |pages: &mut Pages| progress.advance(ctx, pages.iter().map(|(_, page)| page.len()).sum()).await;
        self.fixed = FixedSoFar::read(ctx, board).await?;
        let entries = gather(ctx, board, Extent::Board(self.holdings), &folder, report).await?;

        self.write_parts(&members::parts(board, Turn::AfterEntries)).await?;
        if board.definition.journal_s.is_some() {
            self.write(Item::JournalFrom(changes::complete_from_ms(ctx, board).await?)).await?;
        }
        let snapshots_now = read_list(ctx, board).await?;
        let has_lost_a_snapshot = snapshots.whole.iter().any(|snapshot| snapshots_now.at(snapshot.moment).is_none());
        if has_lost_a_snapshot || self.count_changes_by_loads().await? != loads_before {
            return Err(Error::outdated());
        }
        let players = self.write_entries(entries, &folder).await?;
        if let Some(shared) = SharedProfiles::of_board(board) {
            self.write_shared_profiles(&shared, players).await?;
        }
        self.writer.finish(ctx, BackupWriter::finish).await
    }

    /// The file must have all or nothing of a merge's or an import's rows, with their marks.
    async fn count_changes_by_loads(&self) -> Result<u64> {
        let read = |p: &Partition| Command::read(p.slot, "HGET").arg(&p.state).arg(ledger::CHANGES);
        let count = |stored| reply::optional(stored)?.map_or(Ok(0), |digits| reply::parse::<u64>(&digits));
        self.board.read_each(self.ctx, read).await?.into_iter().map(count).sum()
    }

    async fn write_parts(&mut self, parts: &[&'static Part]) -> Result<()> {
        members::scan_parts(self.ctx, self.board, parts, self.holdings, &mut async |item| self.write(item).await).await
    }

    /// On a board that shares profiles it returns the players, each once.
    async fn write_entries(&mut self, entries: SortedEntries, folder: &Path) -> Result<SortedEntries> {
        let (mut entries, mut players) = (Aside::new(entries), Aside::new(EntrySorter::new(folder)));
        while let Some(mut pages) = entries.with(self.ctx, SortedEntries::next_page).await? {
            if let Some(fixed) = &self.fixed {
                self.leave_out_unseated(&mut pages).await?;
                self.leave_out_later_results(fixed, &mut pages).await?;
            }
            if self.board.profiles_realm.is_some() {
                let ids: Vec<Vec<u8>> =
                    pages.iter().flat_map(|(_, page)| page).map(|entry| entry.position.player.clone()).collect();
                players.with(self.ctx, move |sorter| ids.into_iter().try_for_each(|id| sorter.add_player(id))).await?;
            }
            let codec = self.board.codec.clone();
            self.writer
                .with(self.ctx, move |writer| writer.item(Item::Entries(stored::decode(&codec, pages)?)))
                .await?;
        }
        players.finish(self.ctx, EntrySorter::finish).await
    }

    async fn write_shared_profiles(&mut self, shared: &SharedProfiles, players: SortedEntries) -> Result<()> {
        let mut players = Aside::new(players);
        while let Some(pages) = players.with(self.ctx, SortedEntries::next_page).await? {
            let ids: Vec<&[u8]> = pages.iter().flat_map(|(_, page)| page).map(|one| &one.position.player[..]).collect();
            let found = ids.iter().zip(shared.fetch(self.ctx, &ids).await?);
            let pairs = found.filter_map(|(id, profile)| Some((id.to_vec(), profile?))).collect();
            let address = PartAddress { part: Part::PROFILES, shard: 0, ranking: RankingId::default() };
            self.write(Item::Members(vec![(address, pairs)])).await?;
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

    async fn leave_out_later_results(&self, fixed: &FixedSoFar, pages: &mut Pages) -> Result<()> {
        let has_result = |part: &(&Part, _)| part.0 == Part::RESULT;
        let with_results =
            pages.iter_mut().filter(|(_, page)| page.iter().any(|entry| entry.attachments.iter().any(has_result)));
        let groups: Vec<_> =
            with_results.map(|(group, page)| (self.board.shard_of(&page[0].position.player), group, page)).collect();
        let reads = groups.iter().map(|(shard, group, _)| (*shard, read_mark(&self.board.partitions[*shard], group)));
        let marks = self.board.read(self.ctx, reads.collect()).await?;
        for ((shard, _, page), mark) in groups.into_iter().zip(marks) {
            if !reply::optional(mark)?.is_some_and(|mark| fixed.includes(shard, &mark)) {
                page.iter_mut().for_each(|entry| entry.attachments.retain(|part| !has_result(part)));
            }
        }
        Ok(())
    }

    async fn write(&mut self, mut item: Item) -> Result<()> {
        if let Some(fixed) = &self.fixed {
            item.pages_of(Part::GROUPS).for_each(|(address, page)| fixed.undo_later_ones(address.shard, page));
        }
        if let Some(handover) = &self.handover {
            for (_, page) in item.pages_of(Part::PROFILES) {
                handover.apply(self.ctx, page).await?;
            }
        }
        item.leave_out_lapsed_requests(self.started_ms);
        self.writer.with(self.ctx, move |writer| writer.item(item)).await
    }
}
