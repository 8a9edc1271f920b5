//! Dispatch: checks the rows that were written, starts the batch, and runs slices of those in flight.

use super::{Crowd, Shared};
use crate::batch::{Batch, Row};
use crate::held::Held;
use crate::observe::{Flaw, RowState};
use crate::{Fault, FaultKind, Latency};
use bevy_platform::time::Instant;
use std::time::Duration;

/// Work between two looks at the clock: about 8 µs of AVX2.
const SLICE_QUANTUM: u64 = 250_000;
const PATIENCE_WHEN_READY: u64 = 16;

impl Crowd {
    pub(crate) fn dispatch(&mut self, shared: &mut Shared, held: &mut Held) {
        let Some(mut batch) = self.open.take() else { return };
        batch.due = match self.timing.latency {
            Latency::Ticks(ticks) => Some(shared.tick + u64::from(ticks)),
            Latency::WhenReady => None,
        };
        if batch.due == Some(shared.tick) {
            self.policy_time += timed(&mut batch, |batch| batch.run_now(&shared.pool));
            self.land(batch, shared, held);
        } else {
            // "When ready" gives way to fixed latencies for a while, but not for ever.
            let deadline = batch.due.unwrap_or(shared.tick + PATIENCE_WHEN_READY);
            batch.start(&shared.pool, deadline);
            self.flying.push_back(batch);
        }
    }

    /// Stacks the good rows. A bad one is reported and replaced, so that it cannot upset its tile.
    pub(crate) fn check_rows(&mut self, shared: &mut Shared) {
        let Some(mut batch) = self.open.take() else { return };
        let (work, rows, states) = batch.parts();
        let mut has_bad_rows = false;
        let all_fields = self.all_fields();
        let tensor = work.observations.chunks_exact_mut(self.spec.observations().width());
        for (index, ((row, state), values)) in rows.iter().zip(&mut *states).zip(tensor).enumerate()
        {
            let mask = work.masks.row_mut(index);
            let empty_branch = self
                .spec
                .actions()
                .branch_columns()
                .position(|branch| !mask[branch].contains(&true));
            if state.written != all_fields || state.flaw.is_some() || empty_branch.is_some() {
                if self.is_wanted(row) {
                    shared.faults.report(self.row_fault(row, state, empty_branch));
                }
                state.flaw = Some(Flaw::Reported);
                has_bad_rows = true;
                values.fill(0.0);
                mask.fill(true);
            } else if self.frames.width() > 0 && self.is_wanted(row) {
                self.stack(values, row.slot as usize);
            }
        }
        if has_bad_rows {
            work.stand_in_for(|row| states[row].flaw.is_some());
        }
        self.open = Some(batch);
    }

    /// [`RowState::written`] of a complete row.
    pub(crate) fn all_fields(&self) -> u64 {
        u64::MAX >> (64 - self.fields.len())
    }

    /// Completes a row's stacked fields from an agent's history.
    pub(crate) fn stack(&mut self, values: &mut [f32], slot: usize) {
        for field in self.fields.iter().filter(|field| !field.history.is_empty()) {
            field.stack(values, self.frames.row_mut(slot));
        }
    }

    /// Whether the agent and the episode that a row was selected for are still there.
    #[inline]
    pub(crate) fn is_wanted(&self, row: &Row) -> bool {
        self.roster[row.slot as usize].epoch == row.epoch
    }

    #[cold]
    fn row_fault(&self, row: &Row, state: &RowState, empty_branch: Option<usize>) -> Fault {
        let first_unwritten = state.written.trailing_ones() as usize;
        let (kind, field) = match (
            state.flaw.and_then(|flaw| flaw.explain(|field| self.fields[field].newest().len())),
            empty_branch,
        ) {
            (Some(flaw), _) => flaw,
            (None, Some(branch)) if first_unwritten >= self.fields.len() => {
                (FaultKind::EmptyMask { branch }, None)
            }
            (None, _) => (FaultKind::Unwritten, Some(first_unwritten)),
        };
        Fault {
            field: field.map(|field| self.fields[field].name.clone()),
            ..self.fault(kind, Some(row.slot as usize))
        }
    }

    /// With no workers, brings each batch of fixed latency to `fraction` of this tick's share.
    pub(crate) fn run_fixed_slices(&mut self, tick: u64, fraction: f64) {
        for batch in &mut self.flying {
            let (Some(due), Some(done)) = (batch.due, batch.sliced_work()) else { continue };
            let share = ((tick - batch.observed) as f64 + fraction) / (due - batch.observed) as f64;
            let target = if share >= 1.0 {
                batch.work().cost()
            } else {
                (share * batch.work().cost() as f64) as u64
            };
            if done < target {
                self.policy_time += timed(batch, |batch| batch.slice_until(target));
            }
        }
    }

    /// With no workers, spends up to `allowed` on the batches that land when they are ready.
    /// Some work is done on every tick, however small the budget.
    pub(crate) fn run_timed_slices(&mut self, mut allowed: Duration) {
        let mut last = Duration::ZERO;
        for batch in self.flying.iter_mut().filter(|batch| batch.due.is_none()) {
            while let Some(done) = batch.sliced_work().filter(|_| !batch.is_done()) {
                if allowed <= last && !self.policy_time.is_zero() {
                    return;
                }
                // A coarse clock may show no time passing, as in a browser.
                last = timed(batch, |batch| batch.slice_until(done + SLICE_QUANTUM))
                    .max(Duration::from_nanos(1));
                allowed = allowed.saturating_sub(last);
                self.policy_time += last;
            }
        }
    }
}

/// Does some of a batch's work, and charges the time to it.
pub(super) fn timed(batch: &mut Batch, work: impl FnOnce(&mut Batch)) -> Duration {
    let start = Instant::now();
    work(batch);
    let elapsed = start.elapsed();
    batch.policy_time += elapsed;
    elapsed
}
