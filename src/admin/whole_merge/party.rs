//! One board of a pairing, and what its entries and members are called on the merged board.

use super::identities::Side;
use super::pairing::SharedUse;
use super::periods::NewIds;
use super::request::Ends;
use super::run::{Run, Subject};
use super::spool::Record;
use crate::admin::copy::item::PartAddress;
use crate::admin::copy::sources::Holdings;
use crate::board::definition::Definition;
use crate::board::field::{Number, Values};
use crate::board::name::Name;
use crate::board::selector::{RankingId, Scope};
use crate::codec::Codec;
use crate::codec::position::Position;
use crate::error::{Result, quote};
use crate::features::leagues::merging::{self, Renumbering};
use crate::features::profiles::stored_profiles::SharedProfiles;
use crate::store::board::Board;
use crate::store::jobs::scan::Pair;
use crate::store::keys;
use crate::store::prefixed::take_text;
use crate::store::rankings::request_ids::request_member;
use crate::store::schema::{Merging, Part, Role, Routing};

#[derive(Clone)]
pub struct Party<'a> {
    pub run: &'a Run<'a>,
    /// The pairing's.
    pub label: &'a [u8],
    pub merged: &'a Definition,
    pub board: &'a Board,
    pub side: Side,
    /// As a `Record` has it.
    pub number: usize,
    pub holdings: Holdings,
    /// For a source.
    pub new_ids: Option<&'a NewIds>,
    /// For a source that is a league.
    pub groups: Option<Renumbering<'a>>,
    pub shared_profiles: SharedUse,
    /// It brings one period of a source once more, for a snapshot that the target took while the merge stood still.
    pub fills_a_snapshot: bool,
}

impl Party<'_> {
    /// A key of the whole partition has no period.
    pub fn carries(&self, period: &str) -> bool {
        period.is_empty() || self.new_ids.is_none_or(|new_ids| new_ids.contains_key(period))
    }

    /// For a source, the realm's profiles whose keys win over its own, as they would if it had shared them before the merge.
    pub fn outranking_profiles(&self, target: &Name) -> Option<SharedProfiles> {
        let (source, name) = (self.side?, &self.board.name);
        SharedProfiles::of_board(self.board).or_else(|| {
            let Ends::Realms { sources, .. } = &self.run.request.ends else { return None };
            let realm = self.merged.profiles.renamed(target, name).realm(name)?;
            // Further out, the same id may be another player's.
            (self.board.definition.has_profiles() && sources[source].contains(&realm))
                .then(|| SharedProfiles::of(&realm))
        })
    }

    /// Asks the caller's functions about those that are new.
    pub async fn look_up<'i>(
        &self,
        players: impl Iterator<Item = &'i [u8]>,
        scopes: impl Iterator<Item = &'i [u8]>,
    ) -> Result<()> {
        self.run.look_up(&self.run.players, self.side, players).await?;
        self.run
            .look_up(&self.run.scopes, self.side, scopes.filter(|scope| !scope.is_empty() && self.groups.is_none()))
            .await
    }

    /// `None` if they are left out.
    pub fn player(&self, id: &[u8]) -> Option<Vec<u8>> {
        let (new_id, shards) =
            (self.run.claim(self.label, Subject::Player, self.side, id)?, self.board.partitions.len());
        if self.groups.is_some() && keys::shard_of(&new_id, shards) != keys::shard_of(id, shards) {
            self.refuse(
                "is a league with shards, whose groups cannot stay whole when map_id moves a player to another",
            );
        }
        Some(new_id)
    }

    /// `None` if it is left out.
    fn scope(&self, period: &str, scope: &[u8]) -> Result<Option<Scope>> {
        Ok(match &self.groups {
            _ if scope.is_empty() => Some(Scope::new()),
            Some(groups) => Some(groups.scope(period, scope)?),
            None if self.merged.format.teams().is_some() => {
                self.run.claim(self.label, Subject::Team, self.side, scope).map(Scope::from)
            }
            None => self.run.scopes.rename(self.side, scope).map(Scope::from),
        })
    }

    pub fn ranking(&self, RankingId { period, scope }: &RankingId) -> Result<Option<RankingId>> {
        let new_id = self.new_ids.and_then(|new_ids| new_ids.get(period)).unwrap_or(period);
        Ok(self.scope(period, scope)?.map(|scope| RankingId { period: new_id.clone(), scope }))
    }

    /// The player and the scope that a member names, beside that of its ranking.
    pub fn names_in<'p>(part: &Part, (member, value): &'p Pair) -> [Option<&'p [u8]>; 2] {
        let mut rest = &member[..];
        match part.merging {
            Merging::OfPlayer(_) => [Some(member), None],
            Merging::Address => [Some(member), Some(value)],
            Merging::OfTeam => [None, Some(member)],
            Merging::Request => [take_text(&mut rest), take_text(&mut rest)],
            Merging::League => [merging::goes_by_player(part).then_some(member), None],
            Merging::StaysBehind | Merging::ByRole => [None, None],
        }
    }

    /// `ranking` is what `ranking` gave. `None` if the member is left out.
    pub fn member(&self, address: &PartAddress, ranking: &RankingId, pair: Pair) -> Result<Option<Record>> {
        let (part, period) = (address.part, &address.ranking.period);
        let [player, scope] = Party::names_in(part, &pair);
        let named_bytes = [player, scope].iter().flatten().map(|name| 2 + name.len()).sum();
        let (player, scope) =
            (player.map(|id| self.player(id)), scope.map(|scope| self.scope(period, scope)).transpose()?);
        if player == Some(None) || scope == Some(None) {
            return Ok(None);
        }
        let (player, scope, (member, value)) = (player.flatten(), scope.flatten().unwrap_or_default(), pair);
        let renamed = match (part.merging, &self.groups) {
            (Merging::Request, _) => {
                let id = member.get(named_bytes..).unwrap_or_default();
                Some((request_member(self.merged, &player.unwrap_or_default(), &scope, id), value))
            }
            (Merging::OfTeam, _) => Some((scope.into_vec(), value)),
            (Merging::Address, _) => Some((player.unwrap_or(member), scope.into_vec())),
            (Merging::League, Some(groups)) => groups.member(part, period, (player.unwrap_or(member), value))?,
            _ => Some((player.unwrap_or(member), value)),
        };
        let shard = if matches!(part.role, Role::Carried(Routing::SameShard, _)) { address.shard } else { 0 };
        let (party, ranking, attachments) = (self.number, ranking.clone(), Vec::new());
        Ok(renamed.map(|(member, value)| Record { part, ranking, shard, member, party, value, attachments }))
    }

    /// The sort key on the merged board, whose codec this is.
    pub fn convert_key(&self, codec: &Codec, position: &Position) -> Result<Vec<u8>> {
        let values = self.board.codec.decode(&position.key, &position.player)?;
        let fitting = self.merged.fields.iter().zip(values).map(|(field, value)| field.accept(value.into()));
        let values = fitting.collect::<Result<Values>>().unwrap_or_else(|_| {
            self.refuse("has values that the target's fields cannot hold");
            self.merged.fields.iter().map(|_| Number::ZERO).collect()
        });
        Ok(codec.encode_stamped(&values, self.board.codec.stamp(&position.key).unwrap_or_default()))
    }

    pub fn refuse(&self, reason: &str) {
        self.run.refuse(self.label, format!("{} {reason}", quote(&self.board.name)));
    }
}
