//! An entry as a copy carries it.

use crate::board::field::Values;
use crate::board::selector::RankingId;
use crate::codec::Codec;
use crate::codec::position::Position;
use crate::error::Result;
use crate::store::rankings::restore_script::{Attachments, Restored};

/// An entry, free of any layout.
pub struct Stored {
    pub player: Vec<u8>,
    pub values: Values,
    /// When the fields last changed, in microseconds, if the board breaks ties by time.
    pub stamp: Option<u64>,
    pub attachments: Attachments,
}

impl Stored {
    pub fn at(codec: &Codec, position: Position) -> Result<Stored> {
        Stored::of(codec, Restored { position, attachments: Vec::new() })
    }

    pub fn of(codec: &Codec, Restored { position: Position { key, player }, attachments }: Restored) -> Result<Stored> {
        Ok(Stored { values: codec.decode(&key, &player)?, stamp: codec.stamp(&key), player, attachments })
    }

    /// `tie_stamp` goes to an entry that has no time of its own.
    pub fn key(&self, codec: &Codec, tie_stamp: u64) -> Vec<u8> {
        codec.encode_stamped(&self.values, self.stamp.unwrap_or(tie_stamp))
    }
}

/// Entries in their board's layout: a page in all, of one ranking or of several small ones.
pub type Pages = Vec<(RankingId, Vec<Restored>)>;

pub fn decode(codec: &Codec, pages: Pages) -> Result<Vec<(RankingId, Vec<Stored>)>> {
    let decode_page =
        |page: Vec<Restored>| page.into_iter().map(|entry| Stored::of(codec, entry)).collect::<Result<_>>();
    pages.into_iter().map(|(id, page)| Ok((id, decode_page(page)?))).collect()
}
