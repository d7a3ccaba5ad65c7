//! Merging one ranking into another: the source is read whole, and its entries then become ordinary writes.

mod source;

use std::collections::BTreeMap;

use self::source::MergeSource;
use super::bulk_load::{self, BulkLoad, LoadRow};
use super::copy::entry_sorter::SortedEntries;
use super::copy::item::{Progress, tie_stamp};
use super::copy::stored::{self, Stored};
use super::files::Aside;
use crate::board::definition::Definition;
use crate::board::field::Operator;
use crate::board::selector::Selector;
use crate::codec::Codec;
use crate::error::{Error, Result, quote};
use crate::exec::callback::{Callback, MappedFields};
use crate::exec::reply;
use crate::exec::response::{Entries, Entry, Response};
use crate::ranking::write::change::{Conditions, Update};
use crate::store::agreement::current_board::CurrentBoard;
use crate::store::agreement::from_root::Intent;
use crate::store::context::Context;
use crate::store::rankings::ledger::{LoadId, LoadKind};
use crate::store::rankings::ranking::Ranking;
use crate::store::rankings::restore_script::take_attachment;
use crate::store::schema::Part;

pub struct Merge {
    pub from: Selector,
    pub to: Selector,
    pub operator: Option<Operator>,
    pub merge_id: Option<Vec<u8>>,
    pub maps_ids: bool,
    pub maps_fields: bool,
    pub reports: bool,
}

/// How many entries were read, and beside it how many were left out for each reason.
pub async fn merge(ctx: &Context, merge: &Merge) -> Result<Response> {
    let target = CurrentBoard::reload(ctx, &merge.to.name, Intent::Read).await?.board;
    let to = Ranking::select(ctx, &target, &merge.to)?;
    to.check_can_change()?;
    let operators = || target.definition.operators(merge.operator);
    let adds = operators().any(|operator| operator == Operator::Add);
    // A sum or a best value loses nothing by coming late.
    let wants_versions =
        target.definition.has_versions && !adds && operators().any(|operator| operator != Operator::Best);
    let Some(source) = source::read(ctx, &merge.from, wants_versions, |from| merge.check(from, &to)).await? else {
        return Ok(Response::count(0));
    };
    let (count, mut left_out) = (source.count, BTreeMap::from([("banned", source.banned)]));
    if count > 0 {
        let id = adds.then(|| merge.merge_id.as_deref().map_or_else(|| source.load_id.clone(), LoadId::of_merge));
        let write =
            async |load: &BulkLoad| merge.write(ctx, load, source, tie_stamp(ctx, &target).await?, &mut left_out).await;
        bulk_load::run(ctx, &merge.to, id, LoadKind::Merge, write).await?;
    }
    Ok(Response::with_left_out(count, left_out))
}

impl Merge {
    /// False if there is nothing to do.
    fn check(&self, from: &Ranking, to: &Ranking) -> Result<bool> {
        let (source, target) = (from.board, to.board);
        if source.name == target.name && from.id == to.id {
            return Ok(false);
        }
        if source.name == target.name && source.definition.format.seats_players() && from.id.period == to.id.period {
            return Err(Error::invalid("a league's group cannot be merged into its own period"));
        }
        source.definition.check_has_scores("be merged")?;
        target.definition.check_has_scores("take a merge")?;
        let [from, to] = [source, target].map(|board| {
            let mut names: Vec<_> = board.definition.fields.iter().map(|field| field.name.as_str()).collect();
            names.sort_unstable();
            names
        });
        if from == to || self.maps_fields {
            return Ok(true);
        }
        let (source, target) = (quote(&source.name), quote(&target.name));
        Err(Error::invalid(format!(
            "merge_boards needs the same field names, but {source} has {from:?} and {target} has {to:?}; see map_fields"
        )))
    }

    async fn write(
        &self,
        ctx: &Context,
        load: &BulkLoad<'_>,
        source: MergeSource,
        tie_stamp: u64,
        left_out: &mut BTreeMap<&'static str, u64>,
    ) -> Result<()> {
        let (mut entries, codec) = (Aside::new(source.entries), Codec::new(&source.definition));
        let mut progress = Progress { total: source.count, ..Progress::new(self.reports) };
        while let Some(pages) = entries.with(ctx, SortedEntries::next_page).await? {
            let page: Vec<Stored> = stored::decode(&codec, pages)?.into_iter().flat_map(|(_, page)| page).collect();
            let read = page.len();
            let new_ids = self.new_ids(ctx, &page).await?;
            let (ids, page): (Vec<_>, Vec<_>) =
                new_ids.into_iter().zip(page).filter_map(|(id, entry)| Some((id?, entry))).unzip();
            *left_out.entry("dropped").or_default() += (read - page.len()) as u64;
            let fields = self.new_fields(ctx, &source.definition, &page).await?;
            let rows = ids
                .into_iter()
                .zip(fields)
                .zip(page)
                .map(|((id, fields), entry)| self.row(id, fields, entry, tie_stamp));
            let name_row = |_, player: &[u8]| format!("player {}", quote(player));
            for (_, reason) in load.write(rows.collect::<Result<_>>()?, name_row).await? {
                *left_out.entry(reason).or_default() += 1;
            }
            progress.advance(ctx, read).await?;
        }
        Ok(())
    }

    fn row(
        &self,
        player: Vec<u8>,
        (values, stamp): MappedFields,
        mut entry: Stored,
        tie_stamp: u64,
    ) -> Result<LoadRow> {
        let version = take_attachment(&mut entry.attachments, Part::VERSIONS)
            .map(|stored| reply::version(&stored))
            .transpose()?;
        let update = Update {
            values,
            operator: self.operator,
            data: take_attachment(&mut entry.attachments, Part::DATA),
            conditions: version.map(|_| Conditions { version, ..Conditions::default() }.into()),
            stamp: Some(stamp.or(entry.stamp).unwrap_or(tie_stamp)),
            is_copy: true,
            ..Update::default()
        };
        // The source's id, since two players may be mapped to one.
        let which = if player == entry.player { Vec::new() } else { entry.player };
        Ok(LoadRow { player, which, update })
    }

    /// `None` leaves a player out.
    async fn new_ids(&self, ctx: &Context, page: &[Stored]) -> Result<Vec<Option<Vec<u8>>>> {
        let ids = page.iter().map(|entry| entry.player.clone());
        if self.maps_ids {
            ctx.ask(Callback::MapIds, vec![Response::texts(ids)]).await.map(|mapped| mapped.ids)
        } else {
            Ok(ids.map(Some).collect())
        }
    }

    /// Each with the time that `map_fields` has given.
    async fn new_fields(&self, ctx: &Context, source: &Definition, page: &[Stored]) -> Result<Vec<MappedFields>> {
        if self.maps_fields {
            let show = |Stored { player, values, .. }: &Stored| Entry {
                player: player.clone(),
                rank: 0,
                values: values.clone(),
                data: None,
                extra: Vec::new(),
            };
            let entries = Entries::new(source.shown_fields(), page.iter().map(show).collect());
            return Ok(ctx.ask(Callback::MapFields, vec![Response::Entries(entries)]).await?.fields);
        }
        let names = || source.fields.iter().map(|field| field.name.as_bytes().into());
        Ok(page
            .iter()
            .map(|entry| (names().zip(entry.values.iter().map(|&value| value.into())).collect(), None))
            .collect())
    }
}
