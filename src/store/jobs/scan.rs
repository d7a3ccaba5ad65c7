//! The one way to walk a collection that has no order. It gives every member that is there throughout, through restarts,
//! failovers and slot moves. `scan.lua` says how.

use foldhash::HashSet;
use redis::Value;

use crate::command::Command;
use crate::error::{Code, Result};
use crate::exec::reply;
use crate::script::call::ScriptCall;
use crate::script::kind::ScriptKind;
use crate::script::library::SCAN_PAGE;
use crate::store::board::Board;
use crate::store::context::Context;
use crate::store::keys::RedisKey;
use crate::store::schema::Shape;

pub const PAGE: usize = 1024;
/// The place of a scan that has not begun.
pub const START: &str = "0";
/// It starts again when Redis changes, or when much of the collection goes between two pages.
const MOST_STARTS: u32 = 100;

/// A field of a hash and its value, or a member of a ZSET and its score. A set's member has an empty value.
pub type Pair = (Vec<u8>, Vec<u8>);

/// Whether a text that comes from a caller may be given to the script as a place.
pub fn is_place(text: &str) -> bool {
    let cursor = text.split(':').next().unwrap_or_default();
    cursor.parse::<u64>().is_ok_and(|number| number.to_string() == cursor)
}

pub struct Scan {
    slot: u16,
    key: RedisKey,
    shape: Shape,
    page_size: usize,
    /// `None` after the last page.
    pub place: Option<String>,
    pub starts: u32,
    /// Only if it must not repeat a member.
    given: Option<HashSet<Vec<u8>>>,
}

impl Scan {
    /// It gives a member twice if it starts again, or if Redis shrinks its table.
    pub fn may_repeat(slot: u16, key: RedisKey, shape: Shape, page_size: usize) -> Scan {
        Scan { slot, key, shape, page_size, place: Some(START.into()), starts: 1, given: None }
    }

    /// For that it keeps every member's name in memory.
    pub fn without_repeats(self) -> Scan {
        Scan { given: Some(HashSet::default()), ..self }
    }

    pub fn is_finished(&self) -> bool {
        self.place.is_none()
    }

    /// The next page of a key of this shard. It may be empty before the end.
    pub async fn next(&mut self, ctx: &Context, board: &Board, shard: usize) -> Result<Vec<Pair>> {
        ctx.next_page();
        if let Some(page) = self.next_outside_script(ctx, board, shard).await? {
            return Ok(page);
        }
        self.take(board.read_one(ctx, shard, self.command(self.page_size)).await?)
    }

    /// The same for a key that is no board's.
    pub async fn next_unchecked(&mut self, ctx: &Context) -> Result<Vec<Pair>> {
        ctx.next_page();
        self.take(ctx.one(self.command(self.page_size)).await?)
    }

    /// Saves Redis a quarter of its time: a bare command reads the page, and the script only checks the place. That
    /// will not do for the first page or the last, which need a check on both sides.
    async fn next_outside_script(&mut self, ctx: &Context, board: &Board, shard: usize) -> Result<Option<Vec<Pair>>> {
        let Some((cursor, _)) = self.place.as_deref().and_then(|place| place.split_once(':')) else { return Ok(None) };
        let read = Command::read(self.slot, self.shape.scan_command()).arg(&self.key).arg(cursor).arg("COUNT");
        let [page, check] = board.read_shard(ctx, shard, [read.arg(self.page_size), self.command(0)]).await?;
        let ([cursor, listed], [_, witnesses, has_started_again]) = (reply::tuple(page)?, reply::tuple(check)?);
        match (reply::optional(cursor)?, reply::optional(witnesses)?, has_started_again) {
            (Some(cursor), Some(witnesses), Value::Nil) if cursor != START.as_bytes() => {
                let place = Value::BulkString([cursor, witnesses].concat());
                self.take(Value::Array(vec![listed, place, Value::Nil])).map(Some)
            }
            _ => Ok(None),
        }
    }

    fn command(&self, count: usize) -> Command {
        ScriptCall::new(&SCAN_PAGE, ScriptKind::default(), self.slot, |_| self.key.clone()).read(|name, out| match name
        {
            "scan_command" => out.text(self.shape.scan_command()),
            "size_command" => out.text(self.shape.size_command()),
            "place" => out.text(self.place.as_deref().unwrap_or(START)),
            "count" => out.text(count.to_string()),
            _ => out.unknown(name),
        })
    }

    fn take(&mut self, answer: Value) -> Result<Vec<Pair>> {
        let [listed, place, has_started_again] = reply::tuple(answer)?;
        self.place = reply::optional(place)?.map(|text| reply::parse(&text)).transpose()?;
        self.starts += u32::from(has_started_again != Value::Nil);
        if self.starts > MOST_STARTS {
            let message = "a key changes faster than it can be read, or its pages come from different Redis servers";
            return Err(Code::QueryFailed.error(message).retryable(true));
        }
        let mut page = match self.shape {
            Shape::Hash | Shape::Zset => reply::pairs(listed)?,
            Shape::Set => reply::strings(listed)?.into_iter().map(|member| (member, Vec::new())).collect(),
        };
        if let Some(given) = &mut self.given {
            page.retain(|(member, _)| given.insert(member.clone()));
        }
        Ok(page)
    }
}
