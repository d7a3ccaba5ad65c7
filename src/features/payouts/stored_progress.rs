//! How far one ranking's payout has come, as its record in the period's settlement holds it.

use crate::codec::position::Position;
use crate::command::Command;
use crate::error::{Error, Result};
use crate::exec::reply;
use crate::limits::NAME_BYTES;
use crate::store::context::Context;
use crate::store::jobs::job::JobCursor;
use crate::store::prefixed::{put_text, take_text};
use crate::store::rankings::ranking::Ranking;
use crate::store::schema::Part;

/// The field of a period's settlement that notes which rankings are unpaid. It is one byte longer than any scope, since
/// the other fields are scopes.
pub const NOTE_FIELD: &[u8] = &[b'*'; NAME_BYTES + 1];

/// Progress otherwise starts with a cursor's length, which is never this.
const HAS_COUNT: &[u8] = b"\xff\xff";

/// An entry with its place and rank. Numbering goes on from there rather than being counted afresh, so that banning
/// someone who was already paid gives no rank out twice.
#[derive(Clone, Debug, PartialEq)]
pub struct Cursor {
    pub place: u64,
    pub rank: u64,
    pub position: Position,
}

#[derive(Debug, Default, PartialEq)]
pub struct PayoutProgress {
    /// The size of the ranking when the payout began, on a board with bands by percent.
    pub count: Option<u64>,
    /// The last entry of the pages that the handler has accepted.
    pub paid: Option<Cursor>,
    /// The ranks and players that the handler may have seen since. They keep these ranks however often they repeat.
    pub offered: Vec<(u64, Vec<u8>)>,
    /// The last entry that was given a rank. While some are offered, `None` means that no more are to be.
    pub ranked: Option<Cursor>,
    /// Nobody was due after those offered.
    pub is_last_page: bool,
}

impl JobCursor for PayoutProgress {
    fn to_bytes(&self) -> Vec<u8> {
        let mut bytes = Vec::new();
        if let Some(count) = self.count {
            bytes.extend(HAS_COUNT);
            bytes.extend(count.to_be_bytes());
        }
        put_cursor(&mut bytes, &self.paid);
        if !self.offered.is_empty() {
            bytes.push(self.is_last_page.into());
            put_cursor(&mut bytes, &self.ranked);
            for (rank, player) in &self.offered {
                bytes.extend(rank.to_be_bytes());
                put_text(&mut bytes, player);
            }
        }
        bytes
    }

    fn from_bytes(mut bytes: &[u8]) -> Result<PayoutProgress> {
        let mut parse = || {
            let mut count = None;
            if let Some(rest) = bytes.strip_prefix(HAS_COUNT) {
                bytes = rest;
                count = Some(take_number(&mut bytes)?);
            }
            let paid = take_cursor(&mut bytes)?;
            let Some(&is_last_page) = bytes.split_off_first() else {
                return Some(PayoutProgress { count, ranked: paid.clone(), paid, ..PayoutProgress::default() });
            };
            let (ranked, mut offered) = (take_cursor(&mut bytes)?, Vec::new());
            while !bytes.is_empty() {
                offered.push((take_number(&mut bytes)?, take_text(&mut bytes)?.to_vec()));
            }
            Some(PayoutProgress { count, paid, offered, ranked, is_last_page: is_last_page != 0 })
        };
        parse().ok_or_else(damaged)
    }
}

/// Splits an unfinished payout's record into its holder and lease, and its progress.
pub fn split_record(record: &[u8]) -> Result<(&[u8], PayoutProgress)> {
    let lease_bytes = 1 + usize::from(*record.first().ok_or_else(damaged)?) + size_of::<f64>();
    let (lease, progress) = record.split_at_checked(lease_bytes).ok_or_else(damaged)?;
    Ok((lease, PayoutProgress::from_bytes(progress)?))
}

/// The record with a lease that nobody holds, and that has ended.
pub fn without_holder(record: &[u8]) -> Result<Vec<u8>> {
    Ok([&[0][..], &1f64.to_be_bytes(), &record[split_record(record)?.0.len()..]].concat())
}

fn damaged() -> Error {
    Error::damaged("the record of a payout cannot be read")
}

fn take_number(bytes: &mut &[u8]) -> Option<u64> {
    Some(u64::from_be_bytes(bytes.split_off(..8)?.try_into().ok()?))
}

fn put_cursor(bytes: &mut Vec<u8>, cursor: &Option<Cursor>) {
    let text = cursor.as_ref().map(|Cursor { place, rank, position: Position { key, player } }| {
        [&place.to_be_bytes()[..], &rank.to_be_bytes(), &[key.len() as u8], key, player].concat()
    });
    put_text(bytes, &text.unwrap_or_default());
}

/// The outer `None` is for bytes that are no cursor, and the inner for an empty one.
fn take_cursor(bytes: &mut &[u8]) -> Option<Option<Cursor>> {
    let mut text = take_text(bytes)?;
    if text.is_empty() {
        return Some(None);
    }
    let (place, rank, key_length) = (take_number(&mut text)?, take_number(&mut text)?, *text.split_off_first()?);
    let (key, player) = text.split_at_checked(key_length.into())?;
    Some(Some(Cursor { place, rank, position: Position { key: key.into(), player: player.into() } }))
}

/// Whether the period's payout has stored anything. One that was begun in format 1 has no `paying` mark, so only this tells.
pub async fn has_payout_records(ctx: &Context, ranking: &Ranking<'_>) -> Result<bool> {
    let (partition, period) = (&ranking.board.partitions[0], &ranking.id.period);
    let read = Command::read(partition.slot, "EXISTS")
        .args([partition.of_period(Part::SETTLEMENT, period), partition.of_period(Part::TEAM_RESULTS, period)]);
    Ok(reply::count(&ranking.board.read_one(ctx, 0, read).await?)? > 0)
}
