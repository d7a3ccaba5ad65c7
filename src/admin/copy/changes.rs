//! The journal's lines, free of any layout.

use super::stored::Stored;
use crate::codec::Codec;
use crate::codec::position::Position;
use crate::error::Result;
use crate::features::journal::stored_lines::{self, JournalLine};
use crate::store::board::Board;
use crate::store::context::Context;

pub struct CopiedLine {
    /// Its keys mean nothing here.
    pub line: JournalLine,
    pub before: Option<Stored>,
    pub after: Option<Stored>,
}

impl CopiedLine {
    pub fn parse(codec: &Codec, member: &[u8]) -> Result<CopiedLine> {
        let mut line = JournalLine::parse(member)?;
        let [before, after] = [line.before.take(), line.after.take()]
            .map(|key| key.map(|key| Stored::at(codec, Position { key, player: line.player.clone() })).transpose());
        Ok(CopiedLine { line, before: before?, after: after? })
    }

    pub fn into_member(self, codec: &Codec, tie_stamp: u64) -> Vec<u8> {
        let [before, after] = [self.before, self.after].map(|entry| entry.map(|entry| entry.key(codec, tie_stamp)));
        JournalLine { before, after, ..self.line }.to_bytes()
    }
}

/// The millisecond from which no line is missing.
pub async fn complete_from_ms(ctx: &Context, board: &Board) -> Result<i64> {
    let mut complete_from_ms = 0;
    for stored in board.read_each(ctx, stored_lines::read_complete_from).await? {
        complete_from_ms = complete_from_ms.max(stored_lines::parse_complete_from(stored)?);
    }
    Ok(complete_from_ms)
}
