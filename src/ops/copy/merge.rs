//! Merging one ranking into another: a scan whose pages become ordinary writes.

use sha2::{Digest, Sha256};

use super::{Progress, Stored, scan, tie_stamp};
use crate::board::field::Operator;
use crate::board::selector::{Selector, When};
use crate::error::{Error, Result, quote};
use crate::ops::board::Board;
use crate::ops::context::{Callback, Context};
use crate::ops::lifecycle::tracker::{Intent, Tracker, with_board};
use crate::ops::ranking::Ranking;
use crate::ops::response::Response;
use crate::ops::write::{self, Change, Update, Write};

pub struct Merge {
    pub from: Selector,
    pub to: Selector,
    pub operator: Option<Operator>,
    pub merge_id: Option<Vec<u8>>,
    pub maps_ids: bool,
    pub reports: bool,
}

/// Returns how many entries were read.
pub async fn merge(ctx: &Context, merge: &Merge) -> Result<u64> {
    let target = Tracker::reload(ctx, &merge.to.name, Intent::Read).await?.board;
    let to = Ranking::select(ctx, &target, &merge.to)?;
    let selector = Selector { when: When::Id(to.id.period.clone()), ..merge.to.clone() };
    with_board(ctx, &merge.from.name, Intent::Read, async |source| {
        let from = Ranking::select(ctx, source, &merge.from)?;
        if source.name == target.name && from.id == to.id {
            return Ok(0);
        }
        check_fields(source, &target)?;
        let mut progress = Progress::new(merge.reports);
        progress.total = from.shard_sizes(ctx).await?.iter().sum();
        let (tag, tie_stamp) = (request_tag(merge, &from, &to), tie_stamp(ctx, &target).await?);
        for shard in from.shards() {
            let mut entries = scan::Entries::new(&from, shard);
            while let Some(page) = entries.next(ctx).await? {
                let to_write = |(player, entry): (Vec<u8>, Stored)| {
                    let names = source.definition.fields.iter().map(|field| field.name.as_bytes().into());
                    let update = Update {
                        values: names.zip(entry.values.into_iter().map(Into::into)).collect(),
                        operator: merge.operator,
                        data: entry.data,
                        // The source's id, since two players may be mapped to one.
                        request_id: Some([&tag[..], if player == entry.player { &[] } else { &entry.player }].concat()),
                        with_rank: false,
                        stamp: entry.stamp.unwrap_or(tie_stamp),
                    };
                    Write { ranking: selector.clone(), player, change: Change::Update(update) }
                };
                let writes: Vec<Write> =
                    new_ids(ctx, merge, &page).await?.into_iter().zip(page).map(to_write).collect();
                let written = write::bulk(ctx, &writes, |at| format!("player {}", quote(&writes[at].player))).await;
                written.map_err(|error| Error { rows: Vec::new(), ..error })?;
                progress.advance(ctx, writes.len()).await?;
            }
        }
        Ok(progress.done)
    })
    .await
}

fn check_fields(source: &Board, target: &Board) -> Result<()> {
    let [from, to] = [source, target].map(|board| {
        let mut names: Vec<_> = board.definition.fields.iter().map(|field| field.name.as_str()).collect();
        names.sort_unstable();
        names
    });
    if from == to {
        return Ok(());
    }
    let (source, target) = (quote(&source.name), quote(&target.name));
    Err(Error::invalid(format!(
        "merge_boards needs the same field names, but {source} has {from:?} and {target} has {to:?}"
    )))
}

/// Request ids span a board's periods, and a merge is into one period, so the tag names it.
fn request_tag(merge: &Merge, from: &Ranking, to: &Ranking) -> Vec<u8> {
    let source = [from.board.name.as_ref(), &from.id.to_bytes()].map(<[u8]>::to_vec);
    let parts = merge.merge_id.as_ref().map_or(&source[..], std::slice::from_ref);
    let mut hash = Sha256::new_with_prefix(&to.id.period);
    for part in parts {
        hash.update((part.len() as u16).to_be_bytes());
        hash.update(part);
    }
    [b"m", &hash.finalize()[..12]].concat()
}

async fn new_ids(ctx: &Context, merge: &Merge, page: &[Stored]) -> Result<Vec<Vec<u8>>> {
    let ids = page.iter().map(|entry| entry.player.clone());
    if merge.maps_ids { ctx.ask(Callback::MapIds, vec![Response::texts(ids)]).await } else { Ok(ids.collect()) }
}
