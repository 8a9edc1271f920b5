#![doc = include_str!("PROTOCOL.md")]

mod loan;
#[cfg(test)]
mod model_check;
mod queue;

use crate::error::{Error, check_range};
pub(crate) use queue::Order;
use queue::{JobQueue, Units};
use std::cell::Cell;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Barrier, Mutex, MutexGuard, PoisonError};
use std::thread::JoinHandle;

/// The queue is also compiled against loom's types, in `model_check`.
mod sync {
    pub(super) use std::sync::{Condvar, Mutex, MutexGuard};
}

/// Locks a mutex whose contents stay valid if a holder panics.
pub(crate) fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

thread_local! {
    static IS_WORKER: Cell<bool> = const { Cell::new(false) };
}

/// Whether this thread is some pool's worker.
#[inline]
pub(crate) fn is_worker() -> bool {
    IS_WORKER.get()
}

/// Work that owns all that it touches, so that it can outlive a tick.
pub(crate) trait Job: Send + Sync {
    fn run_unit(&self, unit: usize);
}

#[derive(Clone)]
enum Work {
    Owned(Arc<dyn Job>),
    Lent(loan::Loan),
}

impl Units for Work {
    fn run(self, unit: usize) {
        // Both kinds deal with their own panics. This is for one raised while doing so.
        let outcome = catch_unwind(AssertUnwindSafe(move || match self {
            Self::Owned(job) => job.run_unit(unit),
            Self::Lent(loan) => loan.run(unit),
        }));
        // Dropping a payload could panic again.
        std::mem::forget(outcome);
    }
}

/// Background threads. Clones share them, and dropping the last clone joins them.
///
/// Give one pool to several worlds with [`Settings::pool`](crate::Settings::pool).
#[derive(Clone)]
pub struct Pool(Arc<Threads>);

struct Threads {
    queue: Arc<JobQueue<Work>>,
    /// How many jobs the pool's users may have posted at once.
    reserved_jobs: AtomicUsize,
    handles: Vec<JoinHandle<()>>,
}

impl Pool {
    /// The most workers that a pool can have.
    pub const MAX_WORKERS: usize = 255;

    /// Starts this many workers. With none, all work is done by the calling thread.
    ///
    /// # Errors
    /// If there are more than [`Self::MAX_WORKERS`], or the system cannot start a thread.
    pub fn new(workers: usize) -> Result<Self, Error> {
        check_range("the number of workers", workers, 0..=Self::MAX_WORKERS)?;
        let mut threads = Threads::none();
        for _ in 0..workers {
            threads.start_worker().map_err(|cause| Error::Threads { cause: cause.to_string() })?;
        }
        Ok(Self(Arc::new(threads)))
    }

    pub(crate) fn without_workers() -> Self {
        Self(Arc::new(Threads::none()))
    }

    /// The number of background threads.
    pub fn workers(&self) -> usize {
        self.0.handles.len()
    }

    /// Runs `work` on every item, on this thread and any idle workers, without allocating.
    ///
    /// Items should be chunks of at least some microseconds each. If `work` panics, so does this.
    pub fn for_each<I>(&self, items: I, work: impl Fn(I::Item) + Sync)
    where
        I: ExactSizeIterator + Send,
    {
        if self.workers() == 0 || items.len() < 2 {
            return items.for_each(work);
        }
        let count = items.len();
        let items = Mutex::new(items);
        loan::lend(&self.0.queue, count, &|_| {
            let item = lock(&items).next();
            if let Some(item) = item {
                work(item);
            }
        });
    }

    /// Starts a job in the background. Workers take the earliest deadline first.
    pub(crate) fn submit(
        &self,
        job: Arc<dyn Job>,
        units: usize,
        order: Order,
        deadline: u64,
    ) -> JobHandle {
        JobHandle {
            id: self.0.queue.post(Work::Owned(job), units, order, Some(deadline)),
            pool: self.clone(),
        }
    }

    /// Makes room for this many more jobs at once, for as long as the result is kept.
    pub(crate) fn reserve(&self, jobs: usize) -> Reservation {
        let reserved_before = self.0.reserved_jobs.fetch_add(jobs, Ordering::Relaxed);
        self.0.queue.reserve(reserved_before + jobs);
        Reservation { jobs, pool: self.clone() }
    }
}

impl std::fmt::Debug for Pool {
    fn fmt(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        formatter.debug_struct("Pool").field("workers", &self.workers()).finish()
    }
}

impl Threads {
    fn none() -> Self {
        Self {
            queue: Arc::new(JobQueue::new()),
            reserved_jobs: AtomicUsize::new(0),
            handles: Vec::new(),
        }
    }

    /// A worker is a plain thread. In a rayon pool it would receive the rayon jobs that a policy
    /// starts, and could not run them while it waits for that policy or for the queue.
    fn start_worker(&mut self) -> std::io::Result<()> {
        let queue = self.queue.clone();
        let started = Arc::new(Barrier::new(2));
        let worker_started = started.clone();
        let builder = std::thread::Builder::new().name(format!("throng-{}", self.handles.len()));
        let handle = builder.spawn(move || {
            IS_WORKER.set(true);
            worker_started.wait();
            queue.serve();
        })?;
        self.handles.push(handle);
        // A thread allocates as it starts, which must not happen during some later tick.
        started.wait();
        Ok(())
    }
}

impl Drop for Threads {
    fn drop(&mut self) {
        self.queue.stop();
        for handle in self.handles.drain(..) {
            // A policy that holds the last clone of its own pool is dropped on a worker.
            if handle.thread().id() != std::thread::current().id() {
                drop(handle.join());
            }
        }
    }
}

/// Room in the queue.
pub(crate) struct Reservation {
    jobs: usize,
    pool: Pool,
}

impl Drop for Reservation {
    fn drop(&mut self) {
        self.pool.0.reserved_jobs.fetch_sub(self.jobs, Ordering::Relaxed);
    }
}

/// A job in the background. Dropping the handle abandons it.
pub(crate) struct JobHandle {
    id: u64,
    pool: Pool,
}

impl JobHandle {
    pub(crate) fn is_done(&self) -> bool {
        self.pool.0.queue.is_done(self.id)
    }

    /// Helps until the job is done. The pool then holds no handle to it.
    pub(crate) fn finish(self) {
        self.pool.0.queue.finish(self.id);
    }

    /// Like [`Self::finish`], but waits only for the units that have started.
    pub(crate) fn cancel(self) {
        self.pool.0.queue.cut_short(self.id);
        self.finish();
    }
}

impl Drop for JobHandle {
    fn drop(&mut self) {
        self.pool.0.queue.abandon(self.id);
    }
}
