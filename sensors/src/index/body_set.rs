//! A set of bodies that is captured on one thread, sorted in steps on any, and then read by all.

use super::bodies::Bodies;
use super::groups::max_groups;
use super::sorter::Sorter;
use super::store::Store;
use std::collections::TryReserveError;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Mutex, OnceLock, PoisonError};
use throng::{Pool, View};

/// The effort of one step: about 20 µs.
const STEP_EFFORT: usize = 8192;

/// What a set should have room for.
#[derive(Clone, Copy, Default)]
pub(super) struct Room {
    pub(super) bodies: usize,
    pub(super) arenas: usize,
}

#[derive(Default)]
struct Unsorted {
    store: Store,
    sorter: Sorter,
}

impl Unsorted {
    fn reserve(&mut self, bodies: usize, arenas: usize) -> Result<(), TryReserveError> {
        let groups = max_groups(bodies, arenas);
        self.store.reserve(bodies, groups)?;
        self.sorter.reserve(bodies, groups)
    }
}

#[derive(Default)]
pub(crate) struct BodySet {
    /// It has the store until that is sorted.
    unsorted: Mutex<Unsorted>,
    sorted: OnceLock<Store>,
    steps_left: AtomicUsize,
    bytes: usize,
}

impl BodySet {
    fn unsorted_mut(&mut self) -> &mut Unsorted {
        let unsorted = self.unsorted.get_mut().unwrap_or_else(PoisonError::into_inner);
        if let Some(store) = self.sorted.take() {
            unsorted.store = store;
        }
        unsorted
    }

    /// Allocates ahead, and keeps the bodies that it has.
    pub(super) fn reserve(&mut self, room: Room) -> Result<(), TryReserveError> {
        self.unsorted_mut().reserve(room.bodies, room.arenas)
    }

    /// Replaces the bodies with those that `fill` adds, of which there are `count` at most.
    pub(super) fn capture(&mut self, room: Room, count: usize, fill: impl FnOnce(&mut Bodies)) {
        let unsorted = self.unsorted_mut();
        let mut capacity = unsorted.store.bodies.capacity().max(room.bodies);
        if count > capacity {
            capacity = count + count / 8 + 8;
        }
        // A refusal does no harm here, since the lists grow as they are filled.
        unsorted.store.bodies.reserve(capacity).ok();
        unsorted.store.bodies.clear();
        fill(&mut unsorted.store.bodies);

        // Room for the worst that these bodies can need, so that merely moving never allocates.
        let arenas = room.arenas.max(max_distinct(unsorted.store.bodies.arenas()));
        unsorted.reserve(capacity, arenas).ok();
        unsorted.sorter.begin(&unsorted.store.bodies);
        let bytes = unsorted.store.bytes() + unsorted.sorter.bytes();
        *self.steps_left.get_mut() = steps_for(&self.unsorted_mut().sorter);
        self.bytes = bytes;
    }

    fn sort(&self, effort: usize, pool: Option<&Pool>) {
        let mut unsorted = self.unsorted.lock().unwrap_or_else(PoisonError::into_inner);
        if self.sorted.get().is_some() {
            return;
        }
        let Unsorted { store, sorter } = &mut *unsorted;
        sorter.run(store, effort, pool);
        if sorter.is_done() {
            self.sorted.get_or_init(|| std::mem::take(store));
        }
        self.steps_left.store(steps_for(sorter), Ordering::Release);
    }

    /// Sorts the bodies now, if no batch has done so yet.
    #[inline]
    pub(super) fn store(&self) -> &Store {
        match self.sorted.get() {
            Some(store) => store,
            None => self.sort_now(),
        }
    }

    #[cold]
    fn sort_now(&self) -> &Store {
        self.sort(usize::MAX, None);
        self.sorted.get_or_init(Store::default)
    }
}

fn steps_for(sorter: &Sorter) -> usize {
    if sorter.is_done() { 0 } else { sorter.effort_left().div_ceil(STEP_EFFORT).max(1) }
}

/// No fewer than the distinct arenas, and just as many if they are numbered or spawned in order.
fn max_distinct(arenas: &[crate::Arena]) -> usize {
    let changes: u32 = arenas.windows(2).map(|pair| u32::from(pair[0] != pair[1])).sum();
    if changes == 0 {
        return 1;
    }
    let numbers = arenas.iter().map(|arena| arena.0);
    let spanned = numbers.clone().max().unwrap_or(0) - numbers.min().unwrap_or(0);
    // It is rounded up, so that a little more mixing does not allocate.
    (changes.min(spanned) as usize + 1).next_power_of_two()
}

impl View for BodySet {
    fn bytes(&self) -> usize {
        self.bytes
    }

    fn steps_left(&self) -> usize {
        self.steps_left.load(Ordering::Acquire)
    }

    fn run_step(&self, pool: &Pool) {
        self.sort(if pool.workers() > 0 { usize::MAX } else { STEP_EFFORT }, Some(pool));
    }
}
