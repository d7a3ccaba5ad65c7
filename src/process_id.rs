//! This process's id without a system call, since every call asks whether it has been forked.

use std::sync::Once;
use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::Relaxed;

use crate::system;

static ID: AtomicU32 = AtomicU32::new(0);
static WATCHES_FORKS: Once = Once::new();

pub fn process_id() -> u32 {
    WATCHES_FORKS.call_once(|| {
        refresh();
        system::in_each_forked_child(refresh);
    });
    ID.load(Relaxed)
}

extern "C" fn refresh() {
    ID.store(std::process::id(), Relaxed);
}
