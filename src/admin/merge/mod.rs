//! Merging one ranking into another: the source is read whole, and its entries then become ordinary writes.

pub mod plan;
mod several;
mod source;

use std::collections::BTreeMap;

use self::plan::Merge;
use self::several::Member;
use self::source::MergeSource;
use super::bulk_load::{self, BulkLoad, LoadRow};
use super::copy::entry_sorter::SortedEntries;
use super::copy::progress::Progress;
use super::copy::redis_time::tie_stamp;
use super::copy::stored::{self, Stored};
use super::files::Aside;
use crate::board::definition::Definition;
use crate::board::field::Operator;
use crate::board::selector::Selector;
use crate::board::values::take_off_starts;
use crate::codec::Codec;
use crate::error::{Result, quote};
use crate::exec::callback::{Callback, MappedFields};
use crate::exec::reply;
use crate::exec::response::{Entries, Entry, Response};
use crate::ranking::write::change::{Conditions, Update};
use crate::store::agreement::current_board::CurrentBoard;
use crate::store::agreement::from_root::Intent;
use crate::store::board::Board;
use crate::store::context::Context;
use crate::store::rankings::ledger::{LoadId, LoadKind};
use crate::store::rankings::ranking::Ranking;
use crate::store::rankings::restore_script::take_attachment;
use crate::store::schema::Part;

/// What a merge has done so far.
struct Tally {
    progress: Progress,
    left_out: BTreeMap<&'static str, u64>,
}

/// How many entries were read, and beside it how many were left out for each reason.
pub async fn merge(ctx: &Context, merge: &Merge) -> Result<Response> {
    let target = CurrentBoard::reload(ctx, &merge.to.name, Intent::Read).await?.board;
    let to = Ranking::select(ctx, &target, &merge.to)?;
    to.check_can_change()?;
    let mut tally = Tally { progress: Progress::new(merge.reports), left_out: BTreeMap::new() };
    if merge.from.sources.is_none() {
        merge.take_in(ctx, &merge.from, None, &to, &mut tally).await?;
    } else {
        let (members, total) = several::choose(ctx, merge, &to).await?;
        tally.progress.total = total;
        for member in &members {
            merge.take_in(ctx, &member.selector, Some(member), &to, &mut tally).await?;
        }
    }
    Ok(Response::with_left_out(tally.progress.done, tally.left_out))
}

impl Merge {
    async fn take_in(
        &self,
        ctx: &Context,
        from: &Selector,
        member: Option<&Member>,
        to: &Ranking<'_>,
        tally: &mut Tally,
    ) -> Result<()> {
        let (target, label) = (to.whole_board, member.map(|member| &member.label[..]));
        let operators = || target.definition.operators(self.operator);
        let adds = operators().any(|operator| operator == Operator::Add);
        // A sum or a best value loses nothing by coming late.
        let wants_versions =
            target.definition.has_versions && !adds && operators().any(|operator| operator != Operator::Best);
        let Some(source) = source::read(ctx, from, wants_versions, |from| self.check(from, to)).await? else {
            return Ok(());
        };
        *tally.left_out.entry("banned").or_default() += source.banned;
        tally.progress.total = tally.progress.total.max(tally.progress.done + source.count);
        if source.count == 0 {
            return Ok(());
        }
        let own_id = self.merge_id.as_deref().map(|merge_id| LoadId::of_merge(merge_id, label));
        let id = adds.then(|| own_id.unwrap_or_else(|| source.load_id.clone()));
        let write = async |load: &BulkLoad| self.write(ctx, load, source, member, target, tally).await;
        bulk_load::run(ctx, &self.to, id, LoadKind::Merge, write).await
    }

    async fn write(
        &self,
        ctx: &Context,
        load: &BulkLoad<'_>,
        source: MergeSource,
        member: Option<&Member>,
        target: &Board,
        Tally { progress, left_out }: &mut Tally,
    ) -> Result<()> {
        let (mut entries, codec) = (Aside::new(source.entries), Codec::new(&source.definition));
        let (label, tie_stamp) = (member.map(|member| &member.label[..]), tie_stamp(ctx, target).await?);
        let mut places = (1..=source.count).rev();
        while let Some(pages) = entries.with(ctx, SortedEntries::next_page).await? {
            let mut page: Vec<Stored> = stored::decode(&codec, pages)?.into_iter().flat_map(|(_, page)| page).collect();
            let read = page.len();
            if let Some(member) = member {
                page.retain_mut(|entry| {
                    let place = places.next().unwrap_or_default();
                    entry.stamp.get_or_insert(member.stamp(place, target.definition.tiebreak));
                    place <= member.cap && source.definition.qualifies(entry.values[0])
                });
                *left_out.entry("unranked").or_default() += (read - page.len()) as u64;
            }
            let ranked = page.len();
            let new_ids = self.new_ids(ctx, &page, label).await?;
            let (ids, page): (Vec<_>, Vec<_>) =
                new_ids.into_iter().zip(page).filter_map(|(id, entry)| Some((id?, entry))).unzip();
            *left_out.entry("dropped").or_default() += (ranked - page.len()) as u64;
            let mut fields = self.new_fields(ctx, &source.definition, &page, label).await?;
            for (values, _) in &mut fields {
                take_off_starts(&source.definition, &target.definition, self.operator, values)?;
            }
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
    async fn new_ids(&self, ctx: &Context, page: &[Stored], label: Option<&[u8]>) -> Result<Vec<Option<Vec<u8>>>> {
        let ids = page.iter().map(|entry| entry.player.clone());
        if self.maps_ids {
            ctx.ask(Callback::MapIds, vec![Response::texts(ids), label.map(Response::text).into()])
                .await
                .map(|mapped| mapped.ids)
        } else {
            Ok(ids.map(Some).collect())
        }
    }

    /// Each with the time that `map_fields` has given.
    async fn new_fields(
        &self,
        ctx: &Context,
        source: &Definition,
        page: &[Stored],
        label: Option<&[u8]>,
    ) -> Result<Vec<MappedFields>> {
        if self.maps_fields {
            let show = |Stored { player, values, .. }: &Stored| Entry {
                player: player.clone(),
                values: values.clone(),
                ..Entry::default()
            };
            let entries = Entries::new(source.shown_fields(), page.iter().map(show).collect());
            return Ok(ctx
                .ask(Callback::MapFields, vec![Response::Entries(entries), label.map(Response::text).into()])
                .await?
                .fields);
        }
        let names = || source.fields.iter().map(|field| field.name.as_bytes().into());
        Ok(page
            .iter()
            .map(|entry| (names().zip(entry.values.iter().map(|&value| value.into())).collect(), None))
            .collect())
    }
}
