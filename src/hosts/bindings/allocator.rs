//! Allocates with `malloc` alone.
//!
//! skynet replaces the C allocator, and its `free` corrupts the heap when given a block from its own
//! `posix_memalign`. Rust would use that for anything aligned to a cache line, such as a channel.

use std::alloc::{GlobalAlloc, Layout, System};

/// What `malloc` gives, and the most that `System` serves from it.
const NATURAL: usize = 2 * size_of::<usize>();

struct MallocOnly;

#[global_allocator]
static ALLOCATOR: MallocOnly = MallocOnly;

/// A block with room to align `layout` and to keep the block's own address just before it.
fn padded(layout: Layout) -> Layout {
    // SAFETY: `NATURAL` is a power of two, and a valid layout's size plus its alignment cannot overflow.
    unsafe { Layout::from_size_align_unchecked(layout.size() + layout.align(), NATURAL) }
}

// SAFETY: an aligned address lies at least `NATURAL` bytes into its padded block, which leaves room for the pointer
// before it and for `layout.size()` bytes after it.
unsafe impl GlobalAlloc for MallocOnly {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        if layout.align() <= NATURAL {
            // SAFETY: the caller has vouched for the layout.
            return unsafe { System.alloc(layout) };
        }
        // SAFETY: the padded layout is larger, so not empty either.
        let block = unsafe { System.alloc(padded(layout)) };
        if block.is_null() {
            return block;
        }
        // SAFETY: see the note on this impl.
        unsafe {
            let aligned = block.add(layout.align() - block.addr() % layout.align());
            aligned.cast::<*mut u8>().sub(1).write(block);
            aligned
        }
    }

    unsafe fn dealloc(&self, address: *mut u8, layout: Layout) {
        if layout.align() <= NATURAL {
            // SAFETY: `alloc` got such a block from `System` as it is.
            return unsafe { System.dealloc(address, layout) };
        }
        // SAFETY: `alloc` put the padded block's address just before this one.
        unsafe { System.dealloc(address.cast::<*mut u8>().sub(1).read(), padded(layout)) }
    }

    unsafe fn realloc(&self, address: *mut u8, layout: Layout, size: usize) -> *mut u8 {
        if layout.align() <= NATURAL {
            // SAFETY: `alloc` got such a block from `System` as it is.
            return unsafe { System.realloc(address, layout, size) };
        }
        // SAFETY: the caller has vouched for the new size, and both blocks hold the bytes that are copied.
        unsafe {
            let moved = self.alloc(Layout::from_size_align_unchecked(size, layout.align()));
            if !moved.is_null() {
                moved.copy_from_nonoverlapping(address, layout.size().min(size));
                self.dealloc(address, layout);
            }
            moved
        }
    }
}
