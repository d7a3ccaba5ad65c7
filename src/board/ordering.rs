//! How entries are stored, ordered among equals, and numbered.

use crate::settings::Word;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Layout {
    Packed,
    Wide,
}

impl Word for Layout {
    const WORDS: &'static [(&'static str, Layout)] = &[("packed", Layout::Packed), ("wide", Layout::Wide)];
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Tiebreak {
    PlayerId,
    Earliest,
    Latest,
}

impl Word for Tiebreak {
    const WORDS: &'static [(&'static str, Tiebreak)] =
        &[("player_id", Tiebreak::PlayerId), ("earliest", Tiebreak::Earliest), ("latest", Tiebreak::Latest)];
}

/// How equal entries are numbered.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Numbering {
    Ordinal,
    Competition,
    Dense,
}

impl Word for Numbering {
    const WORDS: &'static [(&'static str, Numbering)] =
        &[("ordinal", Numbering::Ordinal), ("competition", Numbering::Competition), ("dense", Numbering::Dense)];
}
