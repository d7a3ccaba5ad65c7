//! A file's rows as cells of text, each with its line.

use std::io::{self, Read};

use csv::{ByteRecord, StringRecord};
use encoding_rs::Encoding;
use encoding_rs_io::{DecodeReaderBytes, DecodeReaderBytesBuilder};

use crate::error::{Code, Error, Result};

/// Far more than an entry can hold. Without a limit, an open quote would make one cell of the whole file.
const LONGEST_ROW: usize = 1 << 20;

type Text<R> = io::Chain<DecodeReaderBytes<R, Vec<u8>>, &'static [u8]>;

pub struct Records<R> {
    parser: csv::Reader<Recording<Text<R>>>,
    /// `None` for UTF-8.
    encoding: Option<&'static Encoding>,
    pub record: StringRecord,
    /// Where `record` starts.
    pub line: u64,
    next_line: u64,
    follows_return: bool,
}

/// Keeps the text of the row that is being parsed.
struct Recording<R> {
    source: R,
    text: Vec<u8>,
    /// Where the row starts in `text`.
    start: usize,
}

impl<R: Read> Read for Recording<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.text.drain(..std::mem::take(&mut self.start));
        if self.text.len() > LONGEST_ROW {
            return Err(io::Error::other(format!("a row is longer than {LONGEST_ROW} bytes; is a quote left open?")));
        }
        self.source.read(buffer).inspect(|&count| self.text.extend_from_slice(&buffer[..count]))
    }
}

/// Puts the line before the message.
pub fn at_line(line: u64, error: Error) -> Error {
    let code = if error.code == Code::InvalidArgs { Code::IoFailed } else { error.code };
    error.with_code(code).at(format!("line {line}"))
}

impl<R: Read> Records<R> {
    /// A byte-order mark overrides the encoding.
    pub fn new(source: R, encoding: &'static Encoding, delimiter: u8) -> Records<R> {
        let encoding = Some(encoding).filter(|&encoding| encoding != encoding_rs::UTF_8);
        let text = DecodeReaderBytesBuilder::new()
            .encoding(encoding)
            .utf8_passthru(true)
            .strip_bom(true)
            .bom_override(true)
            .build(source);
        // With a last line end, a quote that is left open always swallows one.
        let recording = Recording { source: text.chain(&b"\n"[..]), text: Vec::new(), start: 0 };
        let parser =
            csv::ReaderBuilder::new().delimiter(delimiter).has_headers(false).flexible(true).from_reader(recording);
        Records { parser, encoding, record: StringRecord::new(), line: 1, next_line: 1, follows_return: false }
    }

    /// Passes over empty rows. False at the end. An error has its line.
    pub fn advance(&mut self) -> Result<bool> {
        while self.read_record().map_err(|error| at_line(self.line, error))? {
            if !self.record.as_slice().trim().is_empty() {
                return Ok(true);
            }
        }
        Ok(false)
    }

    fn read_record(&mut self) -> Result<bool> {
        let (mut cells, before) = (self.take_cells(), self.parser.position().byte());
        let outcome = self.parser.read_byte_record(&mut cells);
        let length = (self.parser.position().byte() - before) as usize;
        let Recording { text, start, .. } = self.parser.get_mut();
        let raw = &text[*start..*start + length];
        *start += length;

        let mut count_lines = |bytes: &[u8]| {
            let mut ends = 0;
            for &byte in bytes {
                ends += u64::from(byte == b'\r' || byte == b'\n' && !self.follows_return);
                self.follows_return = byte == b'\r';
            }
            ends
        };
        let (blank, row) = raw.split_at(raw.iter().take_while(|&&byte| byte == b'\r' || byte == b'\n').count());
        self.line = self.next_line + count_lines(blank);
        self.next_line = self.line + count_lines(row);
        if !outcome.map_err(|cause| Error::invalid(cause.to_string()))? {
            return Ok(false);
        }
        let record = StringRecord::from_byte_record(cells).ok().filter(|record| {
            !record.as_slice().contains(|c| c == '\0' || c == char::REPLACEMENT_CHARACTER && self.encoding.is_some())
        });
        self.record = record.ok_or_else(|| undecodable(row, self.encoding))?;
        if self.record.as_slice().contains(['\r', '\n']) {
            check_quotes(&self.record, &String::from_utf8_lossy(row))?;
            self.record = self.record.iter().map(|cell| cell.replace("\r\n", "\n").replace('\r', "\n")).collect();
        }
        Ok(true)
    }

    /// The last row's room, to use again.
    fn take_cells(&mut self) -> ByteRecord {
        std::mem::take(&mut self.record).into_byte_record()
    }
}

/// The parser lets a stray quote swallow rows. A cell that is meant to have several lines stands in the file as it would be written.
fn check_quotes(record: &StringRecord, mut raw: &str) -> Result<()> {
    for cell in record.iter().filter(|cell| cell.contains(['\r', '\n'])) {
        // Spaces may follow the closing quote.
        let spellings =
            [cell, cell.trim_end_matches([' ', '\t'])].map(|text| format!("\"{}\"", text.replace('"', "\"\"")));
        let found = spellings.iter().find_map(|written| raw.split_once(written));
        (_, raw) = found.ok_or_else(|| Error::invalid("a quote is opened here and never closed"))?;
    }
    Ok(())
}

fn undecodable(row: &[u8], encoding: Option<&'static Encoding>) -> Error {
    if row.starts_with(b"PK\x03\x04") {
        return Error::invalid("this is a workbook; import it with the command line, or save it as CSV");
    }
    if row.starts_with(b"\xd0\xcf\x11\xe0") {
        return Error::invalid("this is an old or an encrypted workbook; save it as .xlsx with no password, or as CSV");
    }
    if row.contains(&0) {
        return Error::invalid(
            "the text has a NUL character; if the file is UTF-16, pass the option encoding = \"utf-16le\"",
        );
    }
    let name = encoding.unwrap_or(encoding_rs::UTF_8).name();
    Error::invalid(format!(
        "the text is not {name}; pass the option encoding, such as \"gbk\" or \"windows-1252\", or save it as CSV in UTF-8"
    ))
}
