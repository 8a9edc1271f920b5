//! Runs a batch a little at a time on the calling thread.
//!
//! It pauses between a view's steps, between the rows that sensors compute, and between a policy's
//! steps. Where one step of a whole tile would be too much, it also cuts the tile into *parts* of
//! fewer rows, which changes no result.

use super::Work;
use super::loaded_policy::TileRunner;
use super::sensing::COST_OF_A_NANOSECOND;
use super::work::StepOutcome;
use bevy_platform::time::Instant;
use std::ops::Range;
use std::time::Duration;

/// The work after which a call ends, to look at the clock: about 8 µs of AVX2.
const TIMED_CALL_COST: u64 = 250_000;
/// The same for sensors, which have more to set up for each call.
const TIMED_SENSING: Duration = Duration::from_micros(50);

/// How far a batch has come.
#[derive(Default)]
pub(super) struct Slicer {
    are_views_ready: bool,
    tile: usize,
    /// How many of that tile's rows the sensors have computed.
    rows_sensed: usize,
    /// How many of them are finished.
    rows_done: usize,
    paused: Option<PausedPart>,
    /// The longest timed call so far in the part that is under way.
    longest_call: Duration,
    work_done: u64,
}

struct PausedPart {
    rows: Range<usize>,
    next_step: usize,
    runner: TileRunner,
}

impl Slicer {
    pub(super) fn work_done(&self) -> u64 {
        self.work_done
    }

    /// Runs whole steps until at least `target` of the batch's cost is done, or all of it.
    pub(super) fn run_until(&mut self, work: &Work, target: u64) {
        while self.work_done < target && self.tile < work.tile_count() {
            let cost = target - self.work_done;
            if self.sense(work, cost) {
                continue;
            }
            let (policy, _) = work.tile(self.tile);
            // A policy of one step, such as a script, can only be paused between rows.
            let max_rows = if policy.step_count() == 1 {
                usize::try_from(cost.div_ceil(policy.row_cost())).unwrap_or(usize::MAX)
            } else {
                usize::MAX
            };
            self.call_policy(work, cost, max_rows);
        }
    }

    /// Makes one call that should take `limit` at most, in an unfinished batch.
    pub(super) fn run_timed(&mut self, work: &Work, limit: Duration) {
        if self.sense(work, limit.min(TIMED_SENSING).as_nanos() as u64 * COST_OF_A_NANOSECOND) {
            return;
        }
        let (policy, _) = work.tile(self.tile);
        let start = Instant::now();
        let rows = self.call_policy(work, TIMED_CALL_COST, policy.timed_rows());
        self.longest_call = self.longest_call.max(start.elapsed());
        if self.paused.is_none() && rows > 0 {
            policy.adapt_timed_rows(rows, self.longest_call, limit);
            self.longest_call = Duration::ZERO;
        }
    }

    /// Runs a view's step, or computes rows of about this cost. Returns false if the present tile
    /// is ready for its policy.
    fn sense(&mut self, work: &Work, cost: u64) -> bool {
        if !work.sensing.is_running() {
            return false;
        }
        let costs = work.sensing_costs();
        if !self.are_views_ready {
            if work.sensing.view_steps_left() > 0 {
                work.sensing.run_view_step();
                self.work_done = work.view_cost().min(self.work_done + costs.view_step);
            } else {
                // Another batch may have run some of the steps.
                self.work_done = work.view_cost();
                self.are_views_ready = true;
            }
            return true;
        }
        let (_, tile_rows) = work.tile(self.tile);
        let rows_left = (tile_rows.len() - self.rows_sensed) as u64;
        let rows = cost.div_ceil(costs.row).min(rows_left);
        if rows == 0 {
            return false;
        }
        self.rows_sensed += rows as usize;
        self.work_done += rows * costs.row;
        work.sensing.compute(self.tile, self.rows_sensed);
        true
    }

    /// Runs steps that cost at least `cost`, of the paused part or of a new one of up to `max_rows`
    /// rows. It stops at the end of the part. Returns how many rows the part has.
    fn call_policy(&mut self, work: &Work, cost: u64, max_rows: usize) -> usize {
        let (policy, tile_rows) = work.tile(self.tile);
        let (rows, first_step, runner) = match self.paused.take() {
            Some(part) => (part.rows, part.next_step, Some(part.runner)),
            None => (self.next_part(work, max_rows), 0, None),
        };
        let count = rows.len();
        if count > 0 {
            let cost_so_far = policy.cost_before(first_step);
            let end_step =
                policy.steps_to_reach(cost_so_far.saturating_add(cost.div_ceil(count as u64)));
            match work.run_steps(self.tile, rows.clone(), runner, first_step..end_step) {
                StepOutcome::Paused(runner) => {
                    self.work_done += count as u64 * (policy.cost_before(end_step) - cost_so_far);
                    self.paused = Some(PausedPart { rows, next_step: end_step, runner });
                }
                StepOutcome::Finished => {
                    self.work_done += count as u64 * (policy.row_cost() - cost_so_far);
                    self.rows_done += count;
                }
                StepOutcome::Panicked => {
                    let rows_left = (tile_rows.end - rows.start) as u64;
                    self.work_done += rows_left * policy.row_cost() - count as u64 * cost_so_far;
                    self.rows_done = tile_rows.len();
                }
            }
        }
        if self.rows_done == tile_rows.len() {
            self.tile += 1;
            self.rows_sensed = 0;
            self.rows_done = 0;
        }
        count
    }

    /// Skips the rows that lost their decisions to a sensor, and returns up to `max_rows` that follow.
    fn next_part(&mut self, work: &Work, max_rows: usize) -> Range<usize> {
        let (policy, tile_rows) = work.tile(self.tile);
        let first = tile_rows.start + self.rows_done;
        let good = work.sensing.good_rows(first..tile_rows.end);
        let skipped = good.start - first;
        self.rows_done += skipped;
        self.work_done += skipped as u64 * policy.row_cost();
        good.start..good.start + good.len().min(max_rows)
    }

    pub(super) fn cancel(self, work: &Work) {
        if let Some(part) = self.paused {
            let (policy, _) = work.tile(self.tile);
            policy.give_back(part.runner);
        }
    }
}
