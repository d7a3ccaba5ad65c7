//! A file's text as the CSV parser is given it: UTF-8, with one kind of line end, and a last line of our own.

use std::io::{self, BufRead, Read};

use encoding_rs::{DecoderResult, Encoding};

use super::BYTE_ORDER_MARK;
use super::quotes::QuoteCheck;

/// No file has this line, since NUL is refused. If the parser does not give it as a row, a quote was left open.
pub const END_MARK: &str = "\0";
/// Far more than an entry can hold. Without a limit, an open quote would make one cell of the whole file.
const LONGEST_ROW: usize = 1 << 20;

pub struct Decoder<R> {
    source: R,
    decoder: encoding_rs::Decoder,
    text: io::Cursor<Vec<u8>>,
    has_begun: bool,
    follows_return: bool,
    quotes: QuoteCheck,
    /// What comes once `text` has been read.
    ending: Option<EndOfText>,
    /// The reader sets it back after each row.
    pub bytes_since_row: usize,
}

#[derive(Clone, Copy)]
enum EndOfText {
    Whole,
    Undecodable,
    StrayQuote,
}

impl<R: BufRead> Decoder<R> {
    /// A byte-order mark overrides the encoding.
    pub fn new(source: R, encoding: &'static Encoding, delimiter: u8) -> Decoder<R> {
        let (decoder, text) = (encoding.new_decoder(), io::Cursor::default());
        Decoder {
            source,
            decoder,
            text,
            has_begun: false,
            follows_return: false,
            quotes: QuoteCheck::new(delimiter),
            ending: None,
            bytes_since_row: 0,
        }
    }

    fn decode_more(&mut self) -> io::Result<()> {
        let bytes = self.source.fill_buf()?;
        let (is_last, mut text) = (bytes.is_empty(), vec![0; 3 * bytes.len() + 16]);
        let (result, read, written) = self.decoder.decode_to_utf8_without_replacement(bytes, &mut text, is_last);
        self.source.consume(read);
        let nul_at = text[..written].iter().position(|&byte| byte == 0);
        text.truncate(nul_at.unwrap_or(written));
        self.drop_leading_marks(&mut text);
        self.unify_line_ends(&mut text);
        if let Some(stray) = self.quotes.find_stray(&text) {
            text.truncate(stray);
            self.ending = Some(EndOfText::StrayQuote);
        } else if nul_at.is_some() || matches!(result, DecoderResult::Malformed(..)) {
            self.ending = Some(EndOfText::Undecodable);
        } else if is_last {
            text.extend(format!("\n{END_MARK}\n").bytes());
            self.ending = Some(EndOfText::Whole);
        }
        self.text = io::Cursor::new(text);
        Ok(())
    }

    /// The parser would drop one itself, and take a piece that holds nothing else for the end of the file.
    fn drop_leading_marks(&mut self, text: &mut Vec<u8>) {
        if self.has_begun {
            return;
        }
        let mark = BYTE_ORDER_MARK.as_bytes();
        let marks = text.chunks(mark.len()).take_while(|bytes| *bytes == mark).count();
        text.drain(..marks * mark.len());
        self.has_begun = !text.is_empty();
    }

    fn unify_line_ends(&mut self, text: &mut Vec<u8>) {
        if !self.follows_return && !text.contains(&b'\r') {
            return;
        }
        text.retain_mut(|byte| {
            let is_second_of_pair = std::mem::replace(&mut self.follows_return, *byte == b'\r') && *byte == b'\n';
            *byte = if *byte == b'\r' { b'\n' } else { *byte };
            !is_second_of_pair
        });
    }
}

impl<R: BufRead> Read for Decoder<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        if self.bytes_since_row > LONGEST_ROW {
            return Err(io::Error::other(format!("a row is longer than {LONGEST_ROW} bytes; is a quote left open?")));
        }
        while self.text.fill_buf()?.is_empty() {
            match self.ending {
                None => self.decode_more()?,
                Some(EndOfText::Whole) => break,
                Some(EndOfText::StrayQuote) => {
                    let message =
                        "text follows a closing quote; does a quote lack its pair, or is the delimiter another?";
                    return Err(io::Error::new(io::ErrorKind::InvalidData, message));
                }
                Some(EndOfText::Undecodable) => {
                    let encoding = self.decoder.encoding().name();
                    let message = format!(
                        "this is a workbook, or other than {encoding} text; save it as CSV in UTF-8, \
                         or pass the option encoding, such as \"gbk\""
                    );
                    return Err(io::Error::new(io::ErrorKind::InvalidData, message));
                }
            }
        }
        self.text.read(buffer).inspect(|count| self.bytes_since_row += count)
    }
}
