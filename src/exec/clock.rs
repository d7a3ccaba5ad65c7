//! The instance's clock, and how far it may be trusted.

use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicI64};

/// The process's clock, as `set_time` has moved it.
#[derive(Default)]
pub struct Clock {
    offset_ms: AtomicI64,
    is_set: AtomicBool,
    /// It is set, on an instance whose Redis may be that of a live game.
    is_confined: AtomicBool,
}

impl Clock {
    pub fn now_ms(&self) -> i64 {
        jiff::Timestamp::now().as_millisecond() + self.offset_ms.load(Relaxed)
    }

    pub fn now_s(&self) -> i64 {
        self.now_ms().div_euclid(1000)
    }

    pub fn set(&self, now_ms: Option<i64>, is_for_testing: bool) {
        self.is_confined.store(now_ms.is_some() && !is_for_testing, Relaxed);
        self.offset_ms.store(now_ms.map_or(0, |now| now - jiff::Timestamp::now().as_millisecond()), Relaxed);
        self.is_set.store(now_ms.is_some(), Relaxed);
    }

    /// For a change of the setting `testing`.
    pub fn set_testing(&self, is_for_testing: bool) {
        self.is_confined.store(self.is_set() && !is_for_testing, Relaxed);
    }

    /// The time, if it overrides Redis's.
    pub fn set_time_ms(&self) -> Option<i64> {
        self.is_set().then(|| self.now_ms())
    }

    /// What makes a reading of Redis's clock into a time for the tiebreak. Such a time must fit a double.
    pub fn stamp_offset_us(&self) -> i64 {
        const A_CENTURY_MS: i64 = 100 * 366 * 86_400_000;
        self.offset_ms.load(Relaxed).min(A_CENTURY_MS) * 1000
    }

    /// A clock that was set on purpose needs no agreement from Redis's.
    pub fn is_set(&self) -> bool {
        self.is_set.load(Relaxed)
    }

    /// Whether it may change only the boards that were made on a moved clock.
    pub fn is_confined(&self) -> bool {
        self.is_confined.load(Relaxed)
    }
}

impl Clone for Clock {
    fn clone(&self) -> Clock {
        Clock {
            offset_ms: self.offset_ms.load(Relaxed).into(),
            is_set: self.is_set().into(),
            is_confined: self.is_confined().into(),
        }
    }
}
