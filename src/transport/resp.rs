//! Reads replies.
//!
//! The redis crate's parser clears a buffer for each reply, and costs a top 100 more than all the rest of the call. So
//! it gets only the rare lines that are a status or an error.

use std::io::{self, BufRead, ErrorKind, Read};

use redis::Value;

use crate::digits::parse_digits;
use crate::spare_buffers;

/// These bound what a server that is not Redis can make us allocate before it has sent as much.
const LONGEST_LINE: u64 = 64 << 10;
const MOST_RESERVED: usize = 16 << 10;
const DEEPEST: usize = 16;

pub fn read_reply(source: &mut impl BufRead) -> io::Result<Value> {
    read_value(source, &mut Vec::new(), 0)
}

fn read_value(source: &mut impl BufRead, line: &mut Vec<u8>, depth: usize) -> io::Result<Value> {
    if let Some((bytes, length)) = whole_bulk(source.fill_buf()?) {
        source.consume(length);
        return Ok(Value::BulkString(bytes));
    }
    line.clear();
    source.take(LONGEST_LINE).read_until(b'\n', line)?;
    let Some([kind, text @ ..]) = line.strip_suffix(b"\r\n") else {
        let is_cut_short = !line.ends_with(b"\n") && (line.len() as u64) < LONGEST_LINE;
        return Err(if is_cut_short { ErrorKind::UnexpectedEof.into() } else { not_redis() });
    };
    if matches!(kind, b'+' | b'-') {
        return redis::parse_redis_value(line).map_err(|_| not_redis());
    }
    let number: i64 = str::from_utf8(text).ok().and_then(|digits| digits.parse().ok()).ok_or_else(not_redis)?;
    match (*kind, usize::try_from(number)) {
        (b':', _) => Ok(Value::Int(number)),
        (b'$' | b'*', Err(_)) => Ok(Value::Nil),
        (b'$', Ok(length)) => read_bulk(source, length).map(Value::BulkString),
        (b'*', Ok(length)) if depth < DEEPEST => {
            let mut items = Vec::with_capacity(length.min(MOST_RESERVED));
            while items.len() < length {
                let (arrived, mut taken) = (source.fill_buf()?, 0);
                while items.len() < length
                    && let Some((bytes, size)) = whole_bulk(&arrived[taken..])
                {
                    items.push(Value::BulkString(bytes));
                    taken += size;
                }
                source.consume(taken);
                if taken == 0 {
                    items.push(read_value(source, line, depth + 1)?);
                }
            }
            Ok(Value::Array(items))
        }
        _ => Err(not_redis()),
    }
}

/// The common case: a string that has arrived whole, and how many bytes it takes up.
#[inline]
fn whole_bulk(arrived: &[u8]) -> Option<(Vec<u8>, usize)> {
    let header = arrived.strip_prefix(b"$")?;
    let digits = header.iter().position(|byte| !byte.is_ascii_digit())?;
    let rest = header[digits..].strip_prefix(b"\r\n")?;
    let (bytes, rest) = rest.split_at_checked(parse_digits(&header[..digits])? as usize)?;
    let rest = rest.strip_prefix(b"\r\n")?;
    Some((spare_buffers::copy_of(bytes), arrived.len() - rest.len()))
}

fn read_bulk(source: &mut impl BufRead, length: usize) -> io::Result<Vec<u8>> {
    let (mut bytes, wanted) = (Vec::with_capacity(length.min(MOST_RESERVED) + 2), length + 2);
    while bytes.len() < wanted {
        let arrived = source.fill_buf()?;
        let taken = arrived.len().min(wanted - bytes.len());
        if taken == 0 {
            return Err(ErrorKind::UnexpectedEof.into());
        }
        bytes.extend_from_slice(&arrived[..taken]);
        source.consume(taken);
    }
    if !bytes.ends_with(b"\r\n") {
        return Err(not_redis());
    }
    bytes.truncate(length);
    Ok(bytes)
}

fn not_redis() -> io::Error {
    io::Error::other("what it sent is not the Redis protocol")
}

#[cfg(test)]
mod tests {
    use super::*;

    const REPLY: &[u8] = b"*7\r\n:-12\r\n$4\r\na\r\nb\r\n$-1\r\n*-1\r\n*1\r\n$0\r\n\r\n+OK\r\n-MOVED 1 host:1\r\n";

    #[test]
    fn it_reads_as_the_redis_crate_does_however_the_bytes_arrive() {
        for buffer_bytes in 1..REPLY.len() {
            let read = read_reply(&mut io::BufReader::with_capacity(buffer_bytes, REPLY));
            assert_eq!(read.unwrap(), redis::parse_redis_value(REPLY).unwrap());
        }
    }

    #[test]
    fn a_reply_that_is_cut_short_is_a_closed_connection() {
        for length in 0..REPLY.len() {
            assert_eq!(read_reply(&mut &REPLY[..length]).unwrap_err().kind(), ErrorKind::UnexpectedEof);
        }
    }

    #[test]
    fn other_protocols_are_refused() {
        for text in ["HTTP/1.1 400\r\n", "$1\r\nabc\r\n", "\n", &"*1\r\n".repeat(100), &"x".repeat(100_000)] {
            assert_eq!(read_reply(&mut text.as_bytes()).unwrap_err().to_string(), not_redis().to_string());
        }
    }
}
