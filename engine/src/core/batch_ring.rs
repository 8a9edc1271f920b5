//! A behaviour's batches. Each goes from spare to open, to in flight, and back to spare.

use super::Capacity;
use crate::batch::{Batch, BatchSize, BatchTime, SensingCosts};
use crate::pool::{Pool, Reservation};
use crate::schedule::Latency;
use std::collections::VecDeque;
use std::time::Duration;
use throng_policies::Spec;

/// On the pool, "when ready" gives way to fixed latencies for this many ticks.
const WHEN_READY_DEADLINE: u64 = 16;
/// However small a budget is, a call to a policy is not cut to less than this.
const MIN_CALL_LIMIT: Duration = Duration::from_micros(20);

pub(crate) struct BatchRing {
    spec: Spec,
    /// The size of new batches. One in flight may still have an earlier size.
    size: BatchSize,
    count: usize,
    /// The batch between Select and Dispatch.
    open: Option<Batch>,
    /// Oldest first.
    in_flight: VecDeque<Batch>,
    /// The one that was used last is at the back.
    spare: VecDeque<Batch>,
    queue_room: Option<Reservation>,
    /// The calling thread's time in these batches since this tick's Collect began.
    time: BatchTime,
    last_call_read_zero: bool,
}

/// Memory and snapshots.
impl BatchRing {
    pub(super) fn new(spec: Spec) -> Self {
        Self {
            spec,
            size: BatchSize::default(),
            count: 0,
            open: None,
            in_flight: VecDeque::new(),
            spare: VecDeque::new(),
            queue_room: None,
            time: BatchTime::default(),
            last_call_read_zero: false,
        }
    }

    pub(super) fn bytes(&self, capacity: &Capacity) -> usize {
        Batch::bytes(&self.spec, capacity.batch_size()).saturating_mul(capacity.batches)
    }

    pub(super) fn grow(&mut self, capacity: &Capacity, pool: &Pool) {
        if capacity.batches != self.count {
            self.count = capacity.batches;
            // Each may share a view's step. One more is for a parallel fill or an inline batch.
            self.queue_room = Some(pool.reserve(2 * self.count + 1));
            self.in_flight.reserve(self.count);
            self.spare.reserve_exact(self.count.saturating_sub(self.spare.len()));
        }
        self.size = capacity.batch_size();
        self.spare.retain(|batch| batch.size() == self.size);
        self.add_missing_batches();
    }

    fn add_missing_batches(&mut self) {
        let in_use = self.in_flight.len() + usize::from(self.open.is_some());
        while self.spare.len() + in_use < self.count {
            self.spare.push_back(Batch::new(&self.spec, self.size));
        }
    }

    /// Has every batch that is not running make room to explain this many rows.
    pub(super) fn make_room_to_explain(&mut self, rows: usize) {
        for batch in self.spare.iter_mut().chain(&mut self.open) {
            batch.make_room_to_explain(rows, self.spec.actions().choices());
        }
    }

    /// Completes the batches in flight, so that they can be saved. They still land when due.
    pub(super) fn finish_all(&mut self) {
        for batch in &mut self.in_flight {
            batch.finish();
        }
    }

    pub(super) fn sensing_bytes(&self) -> usize {
        let batches = self.spare.iter().chain(&self.in_flight).chain(&self.open);
        batches.map(Batch::sensing_bytes).sum()
    }

    /// Completes the batches in flight, and frees what all but the open one hold for sensors.
    pub(super) fn release_sensing(&mut self) {
        for batch in self.spare.iter_mut().chain(&mut self.in_flight) {
            if batch.sensing_bytes() > 0 {
                self.time += batch.finish();
                batch.release_sensing();
            }
        }
    }

    pub(super) fn cancel_all(&mut self) {
        while let Some(mut batch) = self.in_flight.pop_front() {
            batch.cancel();
            self.recycle(batch);
        }
    }

    /// Puts a spare batch in flight, for the caller to fill with saved rows.
    pub(super) fn restore(&mut self, observed: u64, due: Option<u64>) -> Option<&mut Batch> {
        let mut batch = self.spare.pop_back()?;
        batch.restore(observed, due);
        self.in_flight.push_back(batch);
        self.in_flight.back_mut()
    }
}

/// A batch's way round.
impl BatchRing {
    pub(super) fn has_spare(&self) -> bool {
        !self.spare.is_empty()
    }

    pub(crate) fn in_flight(&self) -> impl ExactSizeIterator<Item = &Batch> {
        self.in_flight.iter()
    }

    /// The batch in flight whose tick of observation passes a test.
    pub(super) fn observed_on(&self, is_tick: impl Fn(u64) -> bool) -> Option<&Batch> {
        self.in_flight.iter().find(|batch| is_tick(batch.observed()))
    }

    /// Makes a spare batch the open one.
    pub(super) fn open(&mut self) -> Option<&mut Batch> {
        // The last one is still in cache. But a batch allocates when it first defers a field, so
        // with sensors they take turns, and all have done so after the first few ticks.
        let defers = self.spare.back().is_some_and(|batch| batch.sensing_bytes() > 0);
        self.open = if defers { self.spare.pop_front() } else { self.spare.pop_back() };
        self.open.as_mut()
    }

    pub(crate) fn open_batch(&self) -> Option<&Batch> {
        self.open.as_ref()
    }

    pub(super) fn open_batch_mut(&mut self) -> Option<&mut Batch> {
        self.open.as_mut()
    }

    /// Runs the open batch now. Its dispatch then has nothing left to start.
    pub(super) fn run_open_batch(&mut self, pool: &Pool) {
        if let Some(batch) = &mut self.open {
            self.time += batch.run_now(pool);
        }
    }

    /// Starts the open batch. With no latency it is run at once, and returned to be landed.
    pub(super) fn dispatch(
        &mut self,
        latency: Latency,
        tick: u64,
        costs: SensingCosts,
        pool: &Pool,
    ) -> Option<Batch> {
        let mut batch = self.open.take()?;
        let due = match latency {
            Latency::Ticks(ticks) => Some(tick + u64::from(ticks)),
            Latency::WhenReady => None,
        };
        batch.schedule(due, costs, pool);
        if due == Some(tick) {
            self.time += batch.run_now(pool);
            return Some(batch);
        }
        batch.start(pool, due.unwrap_or(tick + WHEN_READY_DEADLINE));
        self.in_flight.push_back(batch);
        None
    }

    /// Finishes the oldest batch that is due. Also says whether the pool was late with it.
    pub(super) fn collect(&mut self, tick: u64) -> Option<(Batch, bool)> {
        let is_due = |batch: &Batch| match batch.due() {
            Some(due) => due <= tick,
            None => batch.is_done(),
        };
        let position = self.in_flight.iter().position(is_due)?;
        let mut batch = self.in_flight.remove(position)?;
        let is_late = batch.is_on_pool() && !batch.is_done();
        self.time += batch.finish();
        Some((batch, is_late))
    }

    /// Keeps a finished batch for reuse, or replaces it if the behaviour has outgrown it.
    pub(super) fn recycle(&mut self, mut batch: Batch) {
        if batch.size() == self.size {
            batch.clear();
            self.spare.push_back(batch);
        } else {
            drop(batch);
            self.add_missing_batches();
        }
    }
}

/// Running them with no workers.
impl BatchRing {
    pub(super) fn time(&self) -> BatchTime {
        self.time
    }

    pub(super) fn begin_tick(&mut self) {
        self.time = BatchTime::default();
    }

    /// Brings each batch of fixed latency to `fraction` of this tick's share.
    pub(super) fn run_fixed_slices(&mut self, tick: u64, fraction: f64) {
        for batch in &mut self.in_flight {
            let Some(due) = batch.due() else { continue };
            let ticks_spent = (tick - batch.observed()) as f64 + fraction;
            self.time += batch.slice_to(ticks_spent / (due - batch.observed()) as f64);
        }
    }

    /// Spends up to `allowed`, out of a tick's `budget`, on the batches that land when they are
    /// ready. Some work is done on every tick, however small the budget.
    pub(super) fn run_timed_slices(&mut self, mut allowed: Duration, budget: Duration) {
        // A call cannot be interrupted, so each must be a small part of the budget.
        let call_limit = (budget / 4).max(MIN_CALL_LIMIT);
        let mut next_call = Duration::ZERO;
        for batch in self.in_flight.iter_mut().filter(|batch| batch.due().is_none()) {
            while batch.has_slices_left() {
                if allowed <= next_call && !self.time.total().is_zero() {
                    return;
                }
                let mut call = batch.slice_for(call_limit);
                // On a coarse clock, as in a browser, most calls show no time and one shows a whole
                // step. Going on to the next step is then right if half of it fits.
                next_call = if self.last_call_read_zero { call.total() / 2 } else { call.total() };
                self.last_call_read_zero = call.total().is_zero();
                call.policy = call.policy.max(Duration::from_nanos(1));
                allowed = allowed.saturating_sub(call.total());
                self.time += call;
            }
        }
    }
}
