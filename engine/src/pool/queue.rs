//! The list of jobs that callers and workers share. `PROTOCOL.md` gives its rules.

use super::sync::{Condvar, Mutex, MutexGuard};
use std::sync::PoisonError;

/// A handle to work that is made of numbered units.
pub(super) trait Units: Clone {
    /// Runs one unit. It must not unwind.
    fn run(self, unit: usize);
}

/// The order in which a job's units may run.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Order {
    Any,
    /// The others need the first, and start only when it has ended.
    FirstAlone,
    /// Each starts only when the one before it has ended.
    #[cfg_attr(
        not(feature = "play_learning"),
        allow(dead_code, reason = "only learning has steps")
    )]
    InTurn,
}

struct Job<W> {
    id: u64,
    work: W,
    units: usize,
    next: usize,
    running: usize,
    /// `FirstAlone` becomes `Any` when the first unit ends.
    order: Order,
    /// `None` once someone is waiting for it.
    deadline: Option<u64>,
}

impl<W> Job<W> {
    fn is_open(&self) -> bool {
        self.next < self.units && (self.order == Order::Any || self.running == 0)
    }
}

struct State<W> {
    jobs: Vec<Job<W>>,
    last_id: u64,
    sleepers: usize,
    stopping: bool,
}

impl<W> State<W> {
    fn position(&self, id: u64) -> Option<usize> {
        self.jobs.iter().position(|job| job.id == id)
    }
}

pub(super) struct JobQueue<W> {
    state: Mutex<State<W>>,
    posted: Condvar,
    drained: Condvar,
}

impl<W: Units> JobQueue<W> {
    pub(super) fn new() -> Self {
        let state = State { jobs: Vec::new(), last_id: 0, sleepers: 0, stopping: false };
        Self { state: Mutex::new(state), posted: Condvar::new(), drained: Condvar::new() }
    }

    fn lock(&self) -> MutexGuard<'_, State<W>> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Makes room for this many jobs in all.
    pub(super) fn reserve(&self, jobs: usize) {
        let mut state = self.lock();
        let more = jobs.saturating_sub(state.jobs.len());
        state.jobs.reserve(more);
    }

    pub(super) fn post(&self, work: W, units: usize, order: Order, deadline: Option<u64>) -> u64 {
        let mut state = self.lock();
        state.last_id += 1;
        let id = state.last_id;
        let sleepers = state.sleepers;
        state.jobs.push(Job { id, work, units, next: 0, running: 0, order, deadline });
        drop(state);
        let open_units = if order == Order::Any { units } else { 1 };
        match sleepers.min(open_units) {
            0 => {}
            1 => self.posted.notify_one(),
            _ => self.posted.notify_all(),
        }
        id
    }

    /// Claims and runs the next unit of an open job.
    fn run_unit<'a>(
        &'a self,
        mut state: MutexGuard<'a, State<W>>,
        position: usize,
    ) -> MutexGuard<'a, State<W>> {
        let job = &mut state.jobs[position];
        let id = job.id;
        let unit = job.next;
        let work = job.work.clone();
        job.next += 1;
        job.running += 1;
        drop(state);
        work.run(unit);
        let mut state = self.lock();
        if let Some(job) = state.jobs.iter_mut().find(|job| job.id == id) {
            job.running -= 1;
            if job.order == Order::FirstAlone {
                job.order = Order::Any;
                self.posted.notify_all();
                self.drained.notify_all();
            } else if job.deadline.is_none() && job.running == 0 && job.next == job.units {
                self.drained.notify_all();
            }
        }
        state
    }

    /// A worker's whole life.
    pub(super) fn serve(&self) {
        let mut state = self.lock();
        while !state.stopping {
            let open = state.jobs.iter().enumerate().filter(|(_, job)| job.is_open());
            if let Some((position, _)) = open.min_by_key(|(_, job)| job.deadline) {
                state = self.run_unit(state, position);
            } else {
                state.sleepers += 1;
                state = self.posted.wait(state).unwrap_or_else(PoisonError::into_inner);
                state.sleepers -= 1;
            }
        }
    }

    pub(super) fn is_done(&self, id: u64) -> bool {
        self.lock()
            .jobs
            .iter()
            .all(|job| job.id != id || (job.next == job.units && job.running == 0))
    }

    /// Helps with a job, waits for it and removes it.
    pub(super) fn finish(&self, id: u64) {
        let mut state = self.lock();
        while let Some(position) = state.position(id) {
            let job = &mut state.jobs[position];
            job.deadline = None;
            if job.is_open() {
                state = self.run_unit(state, position);
            } else if job.running > 0 {
                state = self.drained.wait(state).unwrap_or_else(PoisonError::into_inner);
            } else {
                state.jobs.remove(position);
            }
        }
    }

    /// Drops the units of a job that nobody has claimed.
    pub(super) fn cut_short(&self, id: u64) {
        if let Some(job) = self.lock().jobs.iter_mut().find(|job| job.id == id) {
            job.units = job.next;
        }
    }

    /// Removes a job without waiting. Its handle is returned, to be dropped outside the lock.
    pub(super) fn abandon(&self, id: u64) -> Option<W> {
        let mut state = self.lock();
        let position = state.position(id)?;
        Some(state.jobs.remove(position).work)
    }

    pub(super) fn stop(&self) {
        self.lock().stopping = true;
        self.posted.notify_all();
    }
}
