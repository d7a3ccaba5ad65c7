//! Small buffers that a thread keeps from one listing for the next.
//!
//! A listing takes hundreds at once, and `malloc` is quick for only the first few.

use std::cell::RefCell;

/// Enough for most ids, keys and profiles.
const CAPACITY: usize = 56;
const MOST_KEPT: usize = 512;

thread_local!(static SPARE: RefCell<Vec<Vec<u8>>> = const { RefCell::new(Vec::new()) });

pub fn copy_of(bytes: &[u8]) -> Vec<u8> {
    if bytes.len() > CAPACITY {
        return bytes.to_vec();
    }
    let spare = SPARE.try_with(|spare| spare.borrow_mut().pop()).ok().flatten();
    let mut buffer = spare.unwrap_or_else(|| Vec::with_capacity(CAPACITY));
    buffer.clear();
    buffer.extend_from_slice(bytes);
    buffer
}

pub fn give_back(buffer: Vec<u8>) {
    let keep = |spare: &RefCell<Vec<Vec<u8>>>| {
        let mut spare = spare.borrow_mut();
        if buffer.capacity() == CAPACITY && spare.len() < MOST_KEPT {
            spare.push(buffer);
        }
    };
    // A thread that is ending has no use for it.
    SPARE.try_with(keep).ok();
}
