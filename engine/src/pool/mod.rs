#![doc = include_str!("PROTOCOL.md")]

mod board;
mod loan;
#[cfg(test)]
mod model_check;

use crate::Error;
use board::{Board, Units};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::thread::JoinHandle;

/// The board is also compiled against loom's types, in `model_check`.
mod sync {
    pub(super) use std::sync::{Condvar, Mutex, MutexGuard};
}

/// Locks a mutex whose contents stay valid if a holder panics.
pub(crate) fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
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
    board: Arc<Board<Work>>,
    /// How many jobs the pool's users may have posted at once.
    reserved_jobs: AtomicUsize,
    rayon: Option<rayon::ThreadPool>,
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
        crate::error::check_range("the number of workers", workers, 0..=Self::MAX_WORKERS)?;
        if workers == 0 {
            return Ok(Self::without_workers());
        }
        let mut threads = Threads::none();
        let rayon = rayon::ThreadPoolBuilder::new()
            .num_threads(workers)
            .spawn_handler(|thread| {
                let builder =
                    std::thread::Builder::new().name(format!("throng-{}", thread.index()));
                threads.handles.push(builder.spawn(|| thread.run())?);
                Ok(())
            })
            .build()
            .map_err(|cause| Error::Threads { cause: cause.to_string() })?;
        // Each worker enters the claim loop once and stays there, so `install` would never return.
        let (board, started) =
            (threads.board.clone(), Arc::new(std::sync::Barrier::new(workers + 1)));
        let all_started = started.clone();
        rayon.spawn_broadcast(move |_| {
            started.wait();
            board.serve();
        });
        // A thread allocates as it starts, which must not happen during some later tick.
        all_started.wait();
        threads.rayon = Some(rayon);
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
        let (count, items) = (items.len(), Mutex::new(items));
        loan::lend(&self.0.board, count, &|_| {
            let item = lock(&items).next();
            item.into_iter().for_each(&work);
        });
    }

    /// Starts a job in the background. Workers take the earliest deadline first.
    pub(crate) fn submit(&self, job: Arc<dyn Job>, units: usize, deadline: u64) -> Ticket {
        Ticket {
            id: self.0.board.post(Work::Owned(job), units, Some(deadline)),
            pool: self.clone(),
        }
    }

    /// Makes room for this many more jobs at once, for as long as the result is kept.
    pub(crate) fn reserve(&self, jobs: usize) -> Reservation {
        self.0.board.reserve(self.0.reserved_jobs.fetch_add(jobs, Ordering::Relaxed) + jobs);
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
            board: Arc::new(Board::new()),
            reserved_jobs: AtomicUsize::new(0),
            rayon: None,
            handles: Vec::new(),
        }
    }
}

impl Drop for Threads {
    fn drop(&mut self) {
        self.board.stop();
        self.rayon = None;
        for handle in self.handles.drain(..) {
            // A policy that holds the last clone of its own pool is dropped on a worker.
            if handle.thread().id() != std::thread::current().id() {
                drop(handle.join());
            }
        }
    }
}

/// Room on the board.
pub(crate) struct Reservation {
    jobs: usize,
    pool: Pool,
}

impl Drop for Reservation {
    fn drop(&mut self) {
        self.pool.0.reserved_jobs.fetch_sub(self.jobs, Ordering::Relaxed);
    }
}

/// A job in the background. Dropping the ticket abandons it.
pub(crate) struct Ticket {
    id: u64,
    pool: Pool,
}

impl Ticket {
    pub(crate) fn is_done(&self) -> bool {
        self.pool.0.board.is_done(self.id)
    }

    /// Helps until the job is done. The pool then holds no handle to it.
    pub(crate) fn finish(self) {
        self.pool.0.board.finish(self.id);
    }

    /// Like [`Self::finish`], but waits only for the units that have started.
    pub(crate) fn cancel(self) {
        self.pool.0.board.cut_short(self.id);
        self.finish();
    }
}

impl Drop for Ticket {
    fn drop(&mut self) {
        self.pool.0.board.abandon(self.id);
    }
}
