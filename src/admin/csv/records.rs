//! A file's rows as cells of text, each with its line.

use std::io::{self, BufRead};

use csv::StringRecord;
use encoding_rs::Encoding;

use super::decoder::{Decoder, END_MARK};
use crate::error::{Code, Error, Result};

pub struct Records<R> {
    parser: csv::Reader<Decoder<R>>,
    pub record: StringRecord,
    /// Where `record` starts.
    pub line: u64,
}

impl<R: BufRead> Records<R> {
    pub fn new(source: R, encoding: &'static Encoding, delimiter: u8) -> Records<R> {
        let mut options = csv::ReaderBuilder::new();
        options.delimiter(delimiter).has_headers(false).flexible(true);
        Records {
            parser: options.from_reader(Decoder::new(source, encoding, delimiter)),
            record: StringRecord::new(),
            line: 1,
        }
    }

    /// Puts the line of the last row before the message.
    pub fn locate(&self, error: Error) -> Error {
        let code = if error.code == Code::InvalidArgs { Code::IoFailed } else { error.code };
        error.with_code(code).at(format!("line {}", self.line))
    }

    /// Passes over empty rows. False at the end.
    pub fn advance(&mut self) -> Result<bool> {
        loop {
            self.line = self.parser.position().line();
            let outcome = self.parser.read_record(&mut self.record);
            self.parser.get_mut().bytes_since_row = 0;
            let next_line = self.parser.position().line();
            if let Err(cause) = outcome {
                let is_undecodable =
                    matches!(cause.kind(), csv::ErrorKind::Io(cause) if cause.kind() == io::ErrorKind::InvalidData);
                self.line = if is_undecodable { next_line } else { self.line };
                return Err(Error::invalid(cause.to_string()));
            }
            if self.parser.is_done() {
                return Err(Error::invalid("the file could not be read to its end"));
            }
            // The parser passes over blank lines unseen, so the start is counted back from the end.
            let text = self.record.as_slice();
            self.line = next_line - text.bytes().filter(|&byte| byte == b'\n').count() as u64;
            if text != END_MARK && text.contains(END_MARK) {
                return Err(Error::invalid("a quote is opened here and never closed"));
            }
            self.line -= 1;
            if !text.trim().is_empty() {
                return Ok(text != END_MARK);
            }
        }
    }
}
