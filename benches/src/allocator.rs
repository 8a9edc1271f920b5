//! A global allocator that counts, for all threads together.
//!
//! A binary installs it with `#[global_allocator] static ALLOCATOR: Counting = Counting::new();`.
//! A test binary that does so holds one test, because the harness allocates between tests.
#![expect(unsafe_code, reason = "`GlobalAlloc` is an unsafe trait")]

use std::alloc::{GlobalAlloc, Layout, System};
use std::cell::Cell;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

thread_local! {
    /// The main thread is the one that makes the process's first allocation.
    static IS_MAIN: Cell<bool> = const { Cell::new(false) };
}

/// The system's allocator, with counters.
#[derive(Debug, Default)]
pub struct Counting {
    allocations: AtomicUsize,
    by_main: AtomicUsize,
    live: AtomicUsize,
    peak: AtomicUsize,
}

impl Counting {
    /// Counters at zero.
    pub const fn new() -> Self {
        Self {
            allocations: AtomicUsize::new(0),
            by_main: AtomicUsize::new(0),
            live: AtomicUsize::new(0),
            peak: AtomicUsize::new(0),
        }
    }

    /// The bytes that are allocated now.
    pub fn live_bytes(&self) -> usize {
        self.live.load(Relaxed)
    }

    /// The allocations and reallocations that any thread makes while `work` runs.
    ///
    /// The main thread's count only if it is the caller. Otherwise it is the test harness, which
    /// allocates to say that a test has been running for a minute.
    pub fn allocations_in(&self, work: impl FnOnce()) -> usize {
        let of_harness = || if IS_MAIN.get() { 0 } else { self.by_main.load(Relaxed) };
        let so_far = || self.allocations.load(Relaxed).saturating_sub(of_harness());
        let before = so_far();
        work();
        so_far().saturating_sub(before)
    }

    /// The result of `work`, and the most bytes that were live during it beyond those before it.
    pub fn peak_bytes_in<T>(&self, work: impl FnOnce() -> T) -> (T, usize) {
        let before = self.live_bytes();
        self.peak.store(before, Relaxed);
        let result = work();
        (result, self.peak.load(Relaxed) - before)
    }

    fn count(&self, block: *mut u8, bytes: usize) -> *mut u8 {
        if !block.is_null() {
            if self.allocations.fetch_add(1, Relaxed) == 0 || IS_MAIN.get() {
                IS_MAIN.set(true);
                self.by_main.fetch_add(1, Relaxed);
            }
            self.peak.fetch_max(self.live.fetch_add(bytes, Relaxed) + bytes, Relaxed);
        }
        block
    }
}

// SAFETY: every call goes to `System` unchanged, and its result comes back unchanged.
unsafe impl GlobalAlloc for Counting {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        // SAFETY: the caller upholds the same contract.
        self.count(unsafe { System.alloc(layout) }, layout.size())
    }

    unsafe fn alloc_zeroed(&self, layout: Layout) -> *mut u8 {
        // SAFETY: the caller upholds the same contract.
        self.count(unsafe { System.alloc_zeroed(layout) }, layout.size())
    }

    unsafe fn realloc(&self, block: *mut u8, layout: Layout, bytes: usize) -> *mut u8 {
        // SAFETY: the caller upholds the same contract.
        let moved = self.count(unsafe { System.realloc(block, layout, bytes) }, bytes);
        // The peak includes both blocks, as it would if the data had to be copied.
        self.live.fetch_sub(if moved.is_null() { 0 } else { layout.size() }, Relaxed);
        moved
    }

    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        self.live.fetch_sub(layout.size(), Relaxed);
        // SAFETY: the caller upholds the same contract.
        unsafe { System.dealloc(block, layout) }
    }
}
