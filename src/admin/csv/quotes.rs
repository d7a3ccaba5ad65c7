//! Finds text after a closing quote. The parser would let it pass, and a stray quote could then swallow rows.

#[derive(Clone, Copy, PartialEq)]
enum QuoteState {
    CellStart,
    Unquoted,
    Quoted,
    /// After a quote within quotes, which closes them unless another follows.
    AfterQuote,
}

pub struct QuoteCheck {
    delimiter: u8,
    place: QuoteState,
}

impl QuoteCheck {
    pub fn new(delimiter: u8) -> QuoteCheck {
        QuoteCheck { delimiter, place: QuoteState::CellStart }
    }

    /// Takes each piece of the file in turn. Gives the place of the first byte that must not follow a closing quote.
    pub fn find_stray(&mut self, text: &[u8]) -> Option<usize> {
        // Away from quotes, only the last byte decides where the next piece starts.
        let is_plain = self.place != QuoteState::AfterQuote && !text.contains(&b'"');
        let first = if is_plain { text.len().saturating_sub(1) } else { 0 };
        (first..text.len()).find(|&at| self.is_stray(text[at]))
    }

    fn is_stray(&mut self, byte: u8) -> bool {
        self.place = match (self.place, byte) {
            (QuoteState::Quoted, b'"') => QuoteState::AfterQuote,
            (QuoteState::Quoted, _) | (QuoteState::CellStart | QuoteState::AfterQuote, b'"') => QuoteState::Quoted,
            _ if byte == self.delimiter || byte == b'\n' => QuoteState::CellStart,
            (QuoteState::AfterQuote, b' ' | b'\t') => QuoteState::AfterQuote,
            (QuoteState::AfterQuote, _) => return true,
            (QuoteState::CellStart | QuoteState::Unquoted, _) => QuoteState::Unquoted,
        };
        false
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(crate::seeded::seeded(2000))]

        #[test]
        fn where_the_pieces_end_makes_no_difference(text in "[\"a, \n]{0,16}", piece_length in 1..8usize) {
            let (mut by_byte, mut by_piece) = (QuoteCheck::new(b','), QuoteCheck::new(b','));
            let mut pieces = text.as_bytes().chunks(piece_length).enumerate();
            let found = pieces.find_map(|(nth, piece)| Some(nth * piece_length + by_piece.find_stray(piece)?));
            prop_assert_eq!(found, text.bytes().position(|byte| by_byte.is_stray(byte)));
        }
    }
}
