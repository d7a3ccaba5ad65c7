//! Reads all that one party brings, and renames it.

use std::collections::BTreeSet;

use super::pairing::SharedUse;
use super::party::Party;
use super::renaming;
use super::spool::{Record, Spool};
use crate::admin::copy::entry_sorter::{Direction, SortedEntries};
use crate::admin::copy::gather::{Extent, gather};
use crate::admin::copy::item::{Item, PartAddress};
use crate::admin::copy::stored::Pages;
use crate::admin::copy::{entries, members, sources};
use crate::admin::files::Aside;
use crate::board::field::Number;
use crate::board::selector::{RankingId, Scope};
use crate::codec::Codec;
use crate::codec::position::Position;
use crate::error::Result;
use crate::features::ladders::interleaving::Interleaving;
use crate::features::profiles::handover_preview::HandoverPreview;
use crate::features::profiles::stored_profiles::{PROFILES_PER_COMMAND, SharedProfiles};
use crate::script::kind::ScriptKind;
use crate::store::agreement::merges::Renaming;
use crate::store::jobs::scan::{Pair, Scan};
use crate::store::rankings::bans;
use crate::store::rankings::restore_script::Restored;
use crate::store::schema::{Merging, Part, Shape, Worth};

pub struct Scanner<'a, F> {
    pub party: &'a Party<'a>,
    /// How many boards take turns on a ladder: the target and its sources.
    pub boards: usize,
    /// `None` if only the ids are to be checked.
    pub spool: &'a mut Option<Aside<Spool>>,
    /// By their new ids.
    pub banned: &'a mut BTreeSet<Vec<u8>>,
    /// By their old ids.
    pub banned_from_outside: BTreeSet<Vec<u8>>,
    /// For a source that is being checked.
    pub renaming: Option<Renaming>,
    pub handover: Option<HandoverPreview<'a>>,
    /// Request ids that lapse before this are left out.
    pub now_ms: u64,
    pub between_pages: F,
}

impl<F: AsyncFnMut() -> Result<()>> Scanner<'_, F> {
    pub async fn scan(&mut self) -> Result<()> {
        let (party @ Party { board, holdings, .. }, ctx) = (self.party, self.party.run.ctx);
        bans::each_page(ctx, board, async |mut players| {
            self.banned_from_outside.extend(party.run.take_banned_from_outside(party.side, &mut players).await?);
            party.look_up(players.iter().map(Vec::as_slice), [].into_iter()).await?;
            self.banned.extend(players.iter().filter_map(|id| party.player(id)));
            (self.between_pages)().await
        })
        .await?;
        let is_carried = |part: &&Part| match part.merging {
            _ if party.fills_a_snapshot => *part == Part::SEATS,
            Merging::StaysBehind | Merging::ByRole => false,
            Merging::OfPlayer(_) | Merging::Address | Merging::OfTeam | Merging::Request | Merging::League => true,
        };
        for part in Part::of_kind(board.kind).filter(is_carried) {
            sources::each_page_of_addresses(ctx, board, part, holdings, async |mut addresses| {
                addresses.retain(|address| party.carries(&address.ranking.period));
                members::scan(ctx, board, addresses, &mut async |item| self.add_members(item).await).await
            })
            .await?;
        }
        if board.definition.format.has_scores() {
            self.scan_entries().await?
        } else {
            self.scan_ladder().await?
        }
        self.banned.extend(self.banned_from_outside.iter().filter_map(|id| party.run.players.rename(party.side, id)));
        if party.shared_profiles == SharedUse::All { self.scan_shared_profiles().await } else { Ok(()) }
    }

    async fn scan_entries(&mut self) -> Result<()> {
        let (party @ Party { board, holdings, .. }, ctx) = (self.party, self.party.run.ctx);
        let codec = Codec::new(party.merged);
        let is_stored_alike = codec.signature() == board.codec.signature();
        for part in Part::entries_by_id(board.kind) {
            sources::each_page_of_addresses(ctx, board, part, holdings, async |mut addresses| {
                addresses.retain(|address| party.carries(&address.ranking.period));
                entries::scan(ctx, board, addresses, async |pages| {
                    let key = |_: &RankingId, position: Position, _: bool| {
                        if is_stored_alike { Ok(position.key) } else { party.convert_key(&codec, &position) }
                    };
                    self.add_entries(pages, key).await
                })
                .await
            })
            .await?;
        }
        Ok(())
    }

    async fn scan_ladder(&mut self) -> Result<()> {
        let (party @ Party { board, holdings, .. }, ctx, boards) = (self.party, self.party.run.ctx, self.boards);
        let folder = std::env::temp_dir();
        let by_id =
            gather(ctx, board, Extent::Board(holdings), &folder, async |_| (self.between_pages)().await).await?;
        let codec = board.codec.clone();
        let mut by_rank = Aside::new(ctx.aside(move || by_id.by_rank(&codec, Direction::BestFirst)).await?.0);
        let (mut ladder, mut places) = (RankingId::default(), Interleaving::new(boards, party.number));
        while let Some(mut pages) = by_rank.with(ctx, SortedEntries::next_page).await? {
            pages.retain(|(id, _)| party.carries(&id.period));
            let key = |id: &RankingId, _: Position, is_hidden: bool| {
                if *id != ladder {
                    (ladder, places) = (id.clone(), Interleaving::new(boards, party.number));
                }
                Ok(board.codec.encode(&[Number::Int(places.next_place(is_hidden))]))
            };
            self.add_entries(pages, key).await?;
        }
        Ok(())
    }

    async fn scan_shared_profiles(&mut self) -> Result<()> {
        let (party, ctx) = (self.party, self.party.run.ctx);
        let Some(SharedProfiles { partition, .. }) = SharedProfiles::of_board(party.board) else { return Ok(()) };
        let mut scan =
            Scan::may_repeat(partition.slot, partition.own(Part::PROFILES), Shape::Hash, PROFILES_PER_COMMAND);
        while !scan.is_finished() {
            let profiles = scan.next_unchecked(ctx).await?;
            match party.side {
                Some(_) => self.add_shared_profiles(profiles).await?,
                // The target's stay where they are, and only their ids count.
                None => profiles.iter().for_each(|(id, _)| drop(party.player(id))),
            }
            (self.between_pages)().await?;
        }
        Ok(())
    }

    async fn add_shared_profiles(&mut self, profiles: Vec<Pair>) -> Result<()> {
        let address = PartAddress { part: Part::PROFILES, shard: 0, ranking: RankingId::default() };
        self.add_members(Item::Members(vec![(address, profiles)])).await
    }

    /// `key` takes an entry's ranking and position as they were, and whether the player is banned.
    async fn add_entries(
        &mut self,
        pages: Pages,
        mut key: impl FnMut(&RankingId, Position, bool) -> Result<Vec<u8>>,
    ) -> Result<()> {
        let party = self.party;
        let players = || pages.iter().flat_map(|(_, page)| page).map(|entry| &entry.position.player[..]);
        party.look_up(players(), pages.iter().map(|(id, _)| &id.scope[..])).await?;
        if let Some((source, renaming)) = party.side.zip(self.renaming.as_mut()) {
            renaming::add(party.run, source, party.board, &pages, renaming).await?;
        }
        if let Some(shared) =
            SharedProfiles::of_board(party.board).filter(|_| party.shared_profiles == SharedUse::OfItsPlayers)
        {
            let players: Vec<&[u8]> = players().collect();
            let found = players.iter().zip(shared.fetch(party.run.ctx, &players).await?);
            self.add_shared_profiles(found.filter_map(|(id, profile)| Some((id.to_vec(), profile?))).collect()).await?;
        }
        let mut records = Vec::with_capacity(players().count());
        for (id, page) in pages {
            let new_ranking = party.ranking(&id)?;
            for Restored { position, attachments } in page {
                let (ranking, member, value) = match (&new_ranking, party.player(&position.player)) {
                    (Some(ranking), Some(player)) => {
                        let is_hidden =
                            self.banned.contains(&player) || self.banned_from_outside.contains(&position.player);
                        (ranking, player, key(&id, position, is_hidden)?)
                    }
                    _ if party.fills_a_snapshot => continue,
                    _ => (&id, position.player, Vec::new()),
                };
                let (part, ranking, party) = (Part::RANKS, ranking.clone(), party.number);
                records.push((Record { part, ranking, shard: 0, member, party, value, attachments }, id.scope.clone()));
            }
        }
        party.run.report(if party.side.is_some() && !party.fills_a_snapshot { records.len() } else { 0 }).await?;
        self.add(records).await
    }

    async fn add_members(&mut self, mut item: Item) -> Result<()> {
        if let Some(handover) = &self.handover {
            for (_, page) in item.pages_of(Part::PROFILES) {
                handover.apply(self.party.run.ctx, page).await?;
            }
        }
        item.leave_out_lapsed_requests(self.now_ms);
        let (party, Item::Members(pages)) = (self.party, item) else { return Ok(()) };
        let names = |nth: usize| {
            pages.iter().flat_map(move |(address, pairs)| {
                pairs.iter().filter_map(move |pair| Party::names_in(address.part, pair)[nth])
            })
        };
        party.look_up(names(0), names(1).chain(pages.iter().map(|(address, _)| &address.ranking.scope[..]))).await?;
        let (kind, mut records) = (ScriptKind::of_board(party.merged, &Codec::new(party.merged)), Vec::new());
        for (address, pairs) in pages.into_iter().filter(|(_, pairs)| !pairs.is_empty()) {
            let Some(ranking) = party.ranking(&address.ranking)? else { continue };
            match (address.part.worth, address.part.owner) {
                _ if (address.part.exists)(kind) => {}
                (Worth::Extra(what) | Worth::Standing(what), Some(key)) => {
                    party.refuse(&format!("has {what}, and the target is defined without {key}"));
                    continue;
                }
                _ => continue,
            }
            for pair in pairs {
                records.extend(
                    party.member(&address, &ranking, pair)?.map(|record| (record, address.ranking.scope.clone())),
                );
            }
        }
        self.add(records).await
    }

    async fn add(&mut self, records: Vec<(Record, Scope)>) -> Result<()> {
        if let Some(spool) = self.spool.as_mut().filter(|_| !records.is_empty()) {
            spool.with(self.party.run.ctx, move |spool| spool.add(&records)).await?;
        }
        (self.between_pages)().await
    }
}
