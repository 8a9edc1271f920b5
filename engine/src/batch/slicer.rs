//! Runs a batch a part at a time on the calling thread, pausing inside a tile where needed.

use super::Work;
use super::mounted::Seat;

/// How far a batch has come.
#[derive(Default)]
pub(super) struct Slicer {
    tile: usize,
    step: usize,
    /// Held while the current tile is paused.
    seat: Option<Seat>,
    work_done: u64,
}

impl Slicer {
    pub(super) fn work_done(&self) -> u64 {
        self.work_done
    }

    /// Runs whole steps until at least `target` of the batch's cost is done, or all of it.
    pub(super) fn advance(&mut self, work: &Work, target: u64) {
        while self.work_done < target && self.tile < work.tile_count() {
            let (policy, rows) = work.tile(self.tile);
            let (costs, rows) = (&policy.costs_before, rows.len() as u64);
            let wanted = costs[self.step].saturating_add((target - self.work_done).div_ceil(rows));
            let end = costs.partition_point(|&cost| cost < wanted).min(policy.step_count());
            self.seat = work.run_steps(self.tile, self.seat.take(), self.step..end);
            // With no seat the tile is over, which after a panic is ahead of time.
            let reached = if self.seat.is_some() { end } else { policy.step_count() };
            self.work_done += rows * (costs[reached] - costs[self.step]);
            (self.tile, self.step) =
                if self.seat.is_some() { (self.tile, end) } else { (self.tile + 1, 0) };
        }
    }

    pub(super) fn cancel(self, work: &Work) {
        if let Some(seat) = self.seat {
            work.tile(self.tile).0.give_back(seat);
        }
    }
}
