//! Runs the real queue under loom, which tries the interleavings of its threads.

use loom::thread;
use queue::{JobQueue, Order, Units};
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

mod sync {
    pub(super) use loom::sync::{Condvar, Mutex, MutexGuard};
}

#[expect(clippy::duplicate_mod, reason = "the same source, over loom's mutex")]
#[path = "queue.rs"]
mod queue;

/// Counts the runs of each unit.
#[derive(Clone)]
struct Counters(Arc<[AtomicUsize; 2]>);

impl Counters {
    fn new() -> Self {
        Self(Arc::default())
    }

    /// The counts, read as the engine reads a batch: only as the sole holder.
    fn settled(mut self) -> [usize; 2] {
        Arc::get_mut(&mut self.0)
            .expect("a handle outlived its job")
            .each_mut()
            .map(|count| *count.get_mut())
    }
}

impl Units for Counters {
    fn run(self, unit: usize) {
        thread::yield_now();
        self.0[unit].fetch_add(1, Ordering::Relaxed);
    }
}

fn with_workers<W: Units + Send + 'static>(
    workers: usize,
    owner: impl Fn(&Arc<JobQueue<W>>) + Send + Sync + 'static,
) {
    let mut model = loom::model::Builder::new();
    model.preemption_bound = Some(3);
    model.check(move || {
        let queue = Arc::new(JobQueue::new());
        queue.reserve(2);
        let serve = |queue: Arc<JobQueue<W>>| thread::spawn(move || queue.serve());
        let threads: Vec<_> = (0..workers).map(|_| serve(queue.clone())).collect();
        owner(&queue);
        queue.stop();
        threads.into_iter().for_each(|thread| thread.join().unwrap());
    });
}

fn post_and_finish(queue: &JobQueue<Counters>, awaited: bool) {
    let counters = Counters::new();
    queue.finish(queue.post(counters.clone(), 2, Order::Any, (!awaited).then_some(0)));
    assert_eq!(counters.settled(), [1, 1]);
}

#[test]
fn every_unit_runs_once_and_the_owner_gets_the_job_back() {
    with_workers(2, |queue| post_and_finish(queue, false));
}

#[test]
fn two_owners_can_share_a_worker() {
    with_workers(1, |queue| {
        let shared = queue.clone();
        let other = thread::spawn(move || post_and_finish(&shared, true));
        post_and_finish(queue, false);
        other.join().unwrap();
    });
}

#[test]
fn a_sleeping_worker_is_woken_with_no_help_from_the_owner() {
    with_workers(1, |queue| {
        let counters = Counters::new();
        let id = queue.post(counters.clone(), 2, Order::Any, Some(0));
        while !queue.is_done(id) {
            thread::yield_now();
        }
        queue.finish(id);
        assert_eq!(counters.settled(), [1, 1]);
    });
}

/// Its later units count only if the first has been counted.
#[derive(Clone)]
struct Dependent(Counters);

impl Units for Dependent {
    fn run(self, unit: usize) {
        if unit == 0 || self.0.0[0].load(Ordering::Relaxed) == 1 {
            self.0.run(unit);
        }
    }
}

#[test]
fn the_other_units_wait_for_a_first_that_runs_alone() {
    for owner_helps in [true, false] {
        with_workers(1 + usize::from(owner_helps), move |queue| {
            let counters = Counters::new();
            let id = queue.post(Dependent(counters.clone()), 2, Order::FirstAlone, Some(0));
            while !owner_helps && !queue.is_done(id) {
                thread::yield_now();
            }
            queue.finish(id);
            assert_eq!(counters.settled(), [1, 1]);
        });
    }
}

#[test]
fn units_in_turn_never_overlap_whoever_runs_them() {
    for owner_helps in [true, false] {
        with_workers(1 + usize::from(owner_helps), move |queue| {
            let counters = Counters::new();
            let id = queue.post(Dependent(counters.clone()), 2, Order::InTurn, Some(u64::MAX));
            while !owner_helps && !queue.is_done(id) {
                thread::yield_now();
            }
            queue.finish(id);
            assert_eq!(counters.settled(), [1, 1]);
        });
    }
}

#[test]
fn abandoned_and_cancelled_jobs_block_nobody() {
    with_workers(1, |queue| {
        queue.abandon(queue.post(Counters::new(), 2, Order::Any, Some(0)));
        let counters = Counters::new();
        let id = queue.post(counters.clone(), 2, Order::Any, Some(0));
        queue.cut_short(id);
        queue.finish(id);
        assert!(matches!(counters.settled(), [0, 0] | [1, 0] | [1, 1]));
        post_and_finish(queue, true);
    });
}
