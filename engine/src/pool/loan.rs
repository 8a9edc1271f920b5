//! Lends a borrowed closure to the workers for the length of one call.
#![expect(unsafe_code, reason = "erases the lifetime of a borrow that outlives every use of it")]

use super::board::Board;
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

/// Runs `task` for each of `0..units`, here and on the workers, and returns when all have ended.
pub(super) fn lend(board: &Board<Work>, units: usize, task: Task) {
    let first_panic = Mutex::new(None);
    let guarded = |unit| {
        if let Err(payload) = catch_unwind(AssertUnwindSafe(|| task(unit))) {
            lock(&first_panic).get_or_insert(payload);
        }
    };
    // SAFETY: the loan is held only by its job and by the threads running its units. `finish`
    // returns only when the job is removed and no unit is running, and nothing between `post` and
    // that return can unwind, because every unit catches its panics. So no use outlives `guarded`.
    let loan = Loan(unsafe { std::mem::transmute::<Task<'_>, Task<'static>>(&guarded) });
    board.finish(board.post(Work::Lent(loan), units, None));
    if let Some(payload) = lock(&first_panic).take() {
        resume_unwind(payload);
    }
}
