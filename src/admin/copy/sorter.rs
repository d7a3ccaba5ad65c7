//! Sorts more records than fit in memory, in runs that go to a temporary file. A record is a key and a value.

use std::cmp::Ordering;
use std::collections::BinaryHeap;
use std::collections::binary_heap::PeekMut;
use std::fs::File;
use std::io::{self, BufReader, BufWriter, Cursor, Read, Seek, SeekFrom, Write};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use crate::admin::files::io_failed;
use crate::error::{Error, Result};

const RUN_BYTES: usize = 8 << 20;
const BUFFER_BYTES: usize = 32 << 10;
/// The lengths of a record's key and value, which come before them.
const HEADER_BYTES: usize = 8;

pub struct Sorter {
    folder: PathBuf,
    is_descending: bool,
    run_bytes: usize,
    /// The records of the present run, and where each starts.
    records: Vec<u8>,
    starts: Vec<usize>,
    file: Option<File>,
    /// Where each run in the file ends.
    run_ends: Vec<u64>,
}

impl Sorter {
    pub fn new(folder: PathBuf, is_descending: bool) -> Sorter {
        let (records, starts, run_ends) = Default::default();
        Sorter { folder, is_descending, run_bytes: RUN_BYTES, records, starts, file: None, run_ends }
    }

    /// It takes the place of any earlier record with this key.
    pub fn push(&mut self, key: &[u8], value: &[u8]) -> Result<()> {
        if self.records.len() >= self.run_bytes {
            self.write_run().map_err(|cause| failed(&self.folder, cause))?;
        }
        self.starts.push(self.records.len());
        for part in [&(key.len() as u32).to_ne_bytes(), &(value.len() as u32).to_ne_bytes(), key, value] {
            self.records.extend_from_slice(part);
        }
        Ok(())
    }

    pub fn finish(self) -> Result<Sorted> {
        let folder = self.folder.clone();
        let runs = self.into_runs().map_err(|cause| failed(&folder, cause))?;
        Ok(Sorted { folder, runs, record: Vec::new() })
    }

    /// The last one stays in memory, so that few records need no file.
    fn into_runs(mut self) -> io::Result<BinaryHeap<Run>> {
        let mut last_run = Vec::with_capacity(self.records.len());
        self.sort_into(&mut last_run)?;
        let (mut readers, mut start): (Vec<Box<dyn Read + Send>>, u64) = (Vec::new(), 0);
        if let Some(file) = self.file.map(Arc::new) {
            for end in self.run_ends {
                let stretch = Stretch { file: file.clone(), offset: start }.take(end - start);
                readers.push(Box::new(BufReader::with_capacity(BUFFER_BYTES, stretch)));
                start = end;
            }
        }
        readers.push(Box::new(Cursor::new(last_run)));
        let mut runs = BinaryHeap::new();
        for (number, reader) in readers.into_iter().enumerate() {
            let mut run = Run { reader, number, is_descending: self.is_descending, record: Vec::new() };
            runs.extend(run.advance()?.then_some(run));
        }
        Ok(runs)
    }

    fn write_run(&mut self) -> io::Result<()> {
        let mut file = self.file.take().map_or_else(|| tempfile::tempfile_in(&self.folder), Ok)?;
        let mut out = BufWriter::with_capacity(BUFFER_BYTES, &file);
        self.sort_into(&mut out)?;
        out.into_inner()?;
        self.run_ends.push(file.stream_position()?);
        self.file = Some(file);
        Ok(())
    }

    /// Ends the present run.
    fn sort_into(&mut self, out: &mut impl Write) -> io::Result<()> {
        let key_at = |at: usize| split(&self.records[at..]).0;
        // Most pairs differ in the bytes after those that all keys share. Comparing those needs no trip to memory.
        let first = self.starts.first().map_or(&[][..], |&at| key_at(at));
        let shared = self.starts.iter().fold(first.len(), |shared, &at| {
            first[..shared].iter().zip(key_at(at)).take_while(|(a, b)| a == b).count()
        });
        let mut heads: Vec<(u64, usize)> = self.starts.drain(..).map(|at| (head(&key_at(at)[shared..]), at)).collect();
        heads.sort_unstable_by(|&(a, a_at), &(b, b_at)| {
            let by_key = a.cmp(&b).then_with(|| key_at(a_at).cmp(key_at(b_at)));
            in_direction(by_key, self.is_descending).then(b_at.cmp(&a_at))
        });
        for (_, at) in heads {
            let (key, value) = split(&self.records[at..]);
            out.write_all(&self.records[at..at + HEADER_BYTES + key.len() + value.len()])?;
        }
        self.records.clear();
        Ok(())
    }
}

fn failed(folder: &Path, cause: io::Error) -> Error {
    io_failed(folder, "use a temporary file in", cause)
}

fn in_direction(order: Ordering, is_descending: bool) -> Ordering {
    if is_descending { order.reverse() } else { order }
}

/// A number that sorts as the first eight bytes do.
fn head(bytes: &[u8]) -> u64 {
    let mut head = [0; 8];
    head.iter_mut().zip(bytes).for_each(|(place, byte)| *place = *byte);
    u64::from_be_bytes(head)
}

fn lengths(record: &[u8]) -> [usize; 2] {
    let (words, _) = record.as_chunks();
    [u32::from_ne_bytes(words[0]) as usize, u32::from_ne_bytes(words[1]) as usize]
}

/// The key and the value of the record that these bytes start with.
fn split(record: &[u8]) -> (&[u8], &[u8]) {
    let [key, value] = lengths(record);
    record[HEADER_BYTES..HEADER_BYTES + key + value].split_at(key)
}

pub struct Sorted {
    pub folder: PathBuf,
    runs: BinaryHeap<Run>,
    /// The one that was given last.
    record: Vec<u8>,
}

impl Sorted {
    pub fn next_record(&mut self) -> Result<Option<(&[u8], &[u8])>> {
        while let Some(mut run) = self.runs.peek_mut() {
            let is_replaced = !self.record.is_empty() && split(&self.record).0 == split(&run.record).0;
            std::mem::swap(&mut self.record, &mut run.record);
            if !run.advance().map_err(|cause| failed(&self.folder, cause))? {
                PeekMut::pop(run);
            }
            if !is_replaced {
                return Ok(Some(split(&self.record)));
            }
        }
        Ok(None)
    }
}

struct Run {
    reader: Box<dyn Read + Send>,
    number: usize,
    is_descending: bool,
    record: Vec<u8>,
}

impl Run {
    /// False at its end.
    fn advance(&mut self) -> io::Result<bool> {
        self.record.resize(HEADER_BYTES, 0);
        match self.reader.read_exact(&mut self.record) {
            Err(cause) if cause.kind() == io::ErrorKind::UnexpectedEof => return Ok(false),
            outcome => outcome?,
        }
        let [key, value] = lengths(&self.record);
        self.record.resize(HEADER_BYTES + key + value, 0);
        self.reader.read_exact(&mut self.record[HEADER_BYTES..]).map(|()| true)
    }
}

/// The greatest is the one whose record comes next: the first key, and of equal keys the later.
impl Ord for Run {
    fn cmp(&self, other: &Run) -> Ordering {
        in_direction(split(&other.record).0.cmp(split(&self.record).0), self.is_descending)
            .then(self.number.cmp(&other.number))
    }
}

impl PartialOrd for Run {
    fn partial_cmp(&self, other: &Run) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl PartialEq for Run {
    fn eq(&self, other: &Run) -> bool {
        self.cmp(other).is_eq()
    }
}

impl Eq for Run {}

/// Reads a file that others read too, from a place of its own.
struct Stretch {
    file: Arc<File>,
    offset: u64,
}

impl Read for Stretch {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.file.seek(SeekFrom::Start(self.offset))?;
        self.file.read(buffer).inspect(|&count| self.offset += count as u64)
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeMap;

    use proptest::collection::vec;
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(crate::seeded::seeded(100))]

        #[test]
        fn it_gives_what_a_map_would(
            records in vec((prop_oneof![vec(0..3u8, 0..4), vec(0..2u8, 8..12)], vec(any::<u8>(), 0..9)), 0..200),
            run_bytes in 1..600usize,
            is_descending: bool,
        ) {
            let mut sorter = Sorter { run_bytes, ..Sorter::new(std::env::temp_dir(), is_descending) };
            records.iter().try_for_each(|(key, value)| sorter.push(key, value)).unwrap();
            let mut sorted = sorter.finish().unwrap();
            let next = || sorted.next_record().unwrap().map(|(key, value)| (key.to_vec(), value.to_vec()));
            let mut found: Vec<_> = std::iter::from_fn(next).collect();
            if is_descending {
                found.reverse();
            }
            let map: BTreeMap<_, _> = records.into_iter().collect();
            prop_assert_eq!(found, map.into_iter().collect::<Vec<_>>());
        }
    }
}
