//! What a merge and a CSV import share: pages of rows go into one ranking, and each row that adds counts once.

use crate::board::selector::{Name, RankingId, Selector};
use crate::error::{Code, Error, Result, quote};
use crate::ranking::write::bulk;
use crate::ranking::write::change::{Change, Update, Write};
use crate::store::context::Context;
use crate::store::ranking::Ranking;
use crate::store::request_ids::load_tag;
use crate::store::steps::{self, StepCounter};

pub struct LoadId(u8, Vec<Vec<u8>>);

impl LoadId {
    pub fn of_merge(merge_id: Option<&[u8]>, name: &Name, source: &RankingId) -> LoadId {
        LoadId(b'm', merge_id.map_or_else(|| vec![name.as_ref().into(), source.to_bytes()], |id| vec![id.into()]))
    }

    pub fn of_import(import_id: &[u8]) -> LoadId {
        LoadId(b'i', vec![import_id.into()])
    }
}

pub struct Row {
    pub player: Vec<u8>,
    /// Tells it from the player's other rows.
    pub which: Vec<u8>,
    pub update: Update,
}

pub struct BulkLoad<'a> {
    ctx: &'a Context,
    selector: &'a Selector,
    steps: &'a StepCounter,
    tag: Option<Vec<u8>>,
}

/// `id` is for rows that add. The others can be written again, so nothing is remembered of them.
pub async fn run(
    ctx: &Context,
    to: &Ranking<'_>,
    selector: &Selector,
    id: Option<LoadId>,
    what: &str,
    write: impl AsyncFnOnce(&mut BulkLoad) -> Result<()>,
) -> Result<()> {
    steps::counting(ctx, async |steps| {
        let tag = id.map(|LoadId(letter, parts)| load_tag(letter, &to.id.period, &parts));
        write(&mut BulkLoad { ctx, selector, steps, tag }).await?;
        if steps.finish(ctx).await? {
            return Ok(());
        }
        let name = quote(&selector.name);
        Err(Code::BoardBusy.error(format!(
            "board {name} was deleted or rebuilt during the {what}, so it may lack entries; {what} again"
        )))
    })
    .await
}

impl BulkLoad<'_> {
    /// Returns the rows, from 1, that were left out, each with the reason. `name_row` takes a row's place and its player.
    pub async fn write(
        &mut self,
        rows: Vec<Row>,
        name_row: impl Fn(usize, &[u8]) -> String,
    ) -> Result<Vec<(usize, &'static str)>> {
        let as_write = |Row { player, which, mut update }| {
            update.request_id = self.tag.as_ref().map(|tag| [&tag[..], &which].concat());
            Write { ranking: self.selector.clone(), player, change: Change::Update(update) }
        };
        let writes: Vec<Write> = rows.into_iter().map(as_write).collect();
        let written = bulk::all(self.ctx, &writes, Some(self.steps), |at| name_row(at, &writes[at].player)).await;
        written.map_err(Error::without_rows)
    }
}
