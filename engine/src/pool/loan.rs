//! Lends a borrowed closure to the workers for the length of one call.
#![expect(unsafe_code, reason = "erases the lifetime of a borrow that outlives every use of it")]

use super::queue::{JobQueue, Order};
use super::{Work, lock};
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::sync::Mutex;

type Task<'a> = &'a (dyn Fn(usize) + Sync);

/// A closure on the lender's stack. Only [`lend`] makes one.
#[derive(Clone, Copy)]
pub(super) struct Loan(Task<'static>);

impl Loan {
    pub(super) fn run(self, unit: usize) {
        (self.0)(unit);
    }
}

/// Ends the process if it is dropped, so that unwinding cannot free what a worker may still use.
///
/// Units catch their own panics, so this can only fire on a fault in the queue itself.
struct AbortOnUnwind;

impl AbortOnUnwind {
    fn disarm(self) {
        std::mem::forget(self);
    }
}

impl Drop for AbortOnUnwind {
    fn drop(&mut self) {
        std::process::abort();
    }
}

/// Runs `task` for each of `0..units`, here and on the workers, and returns when all have ended.
pub(super) fn lend(queue: &JobQueue<Work>, units: usize, task: Task) {
    let first_panic = Mutex::new(None);
    let guarded = |unit| {
        if let Err(payload) = catch_unwind(AssertUnwindSafe(|| task(unit))) {
            lock(&first_panic).get_or_insert(payload);
        }
    };
    let guard = AbortOnUnwind;
    // SAFETY: the loan is held only by its job and by the threads that run its units. `finish`
    // returns only when the job is removed and no unit is running. Until then, `guard` keeps this
    // frame from being left by unwinding. So no use of the loan outlives `guarded`.
    let loan = Loan(unsafe { std::mem::transmute::<Task<'_>, Task<'static>>(&guarded) });
    let job = queue.post(Work::Lent(loan), units, Order::Any, None);
    queue.finish(job);
    guard.disarm();
    if let Some(payload) = lock(&first_panic).take() {
        resume_unwind(payload);
    }
}
