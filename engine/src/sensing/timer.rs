//! Adds up time that any thread may spend.

use crate::pool::is_worker;
use crate::stats::TimeSpent;
use bevy_platform::time::Instant;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;

/// Nanoseconds, apart for the pool's workers and for other threads.
#[derive(Default)]
pub(crate) struct Timer {
    on_caller: AtomicU64,
    on_workers: AtomicU64,
}

impl Timer {
    #[inline]
    pub(crate) fn time<T>(&self, work: impl FnOnce() -> T) -> T {
        let start = Instant::now();
        let outcome = work();
        let total = if is_worker() { &self.on_workers } else { &self.on_caller };
        total.fetch_add(start.elapsed().as_nanos() as u64, Ordering::Relaxed);
        outcome
    }

    /// For work whose share on the calling thread is timed as a whole.
    #[inline]
    pub(crate) fn time_on_workers<T>(&self, work: impl FnOnce() -> T) -> T {
        if is_worker() { self.time(work) } else { work() }
    }

    pub(crate) fn spent(&self) -> TimeSpent {
        let read = |nanos: &AtomicU64| Duration::from_nanos(nanos.load(Ordering::Relaxed));
        TimeSpent { on_caller: read(&self.on_caller), on_workers: read(&self.on_workers) }
    }

    /// Returns the time so far, and starts again from zero.
    pub(crate) fn take(&mut self) -> TimeSpent {
        std::mem::take(self).spent()
    }
}
