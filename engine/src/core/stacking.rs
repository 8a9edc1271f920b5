//! Keeps agents' stacked frames in step with their rows.
//!
//! A row takes its older frames in Dispatch. If it is complete, the agent's frames move on at once.
//! If it has deferred fields, the agent *awaits* it, and they move on when it lands, or earlier
//! if somebody needs them.

use super::recurrent::AwaitedRow;
use super::{BatchRing, Layout, RecurrentState};
use crate::batch::Batch;

pub(super) struct Stacking<'a> {
    layout: &'a Layout,
    recurrent: &'a mut RecurrentState,
}

impl<'a> Stacking<'a> {
    /// It is `None` if no field is stacked.
    #[inline]
    pub(super) fn new(layout: &'a Layout, recurrent: &'a mut RecurrentState) -> Option<Self> {
        (layout.history_width() > 0).then_some(Self { layout, recurrent })
    }

    /// Completes a row from its agent's frames. With `deferred`, the row's newest frame is to come.
    pub(super) fn stack(&mut self, slot: usize, values: &mut [f32], deferred: Option<AwaitedRow>) {
        let history = self.recurrent.frames_mut(slot);
        self.layout.stack(values, history);
        match deferred {
            Some(row) => self.recurrent.await_row(slot, row),
            None => self.layout.advance_history(history, values),
        }
    }

    /// Moves on the frames of every agent that awaits a row of this batch.
    pub(super) fn take_in_batch(&mut self, batch: &Batch) {
        if !batch.has_deferred_fields() {
            return;
        }
        for (index, row) in batch.rows().iter().enumerate() {
            let slot = row.slot as usize;
            if self.recurrent.awaited(slot) == Some(AwaitedRow::new(batch.observed(), index)) {
                self.take_in_row(slot, batch, index);
            }
        }
    }

    /// Does so for the agents of the open batch. One that was paused may still await an earlier row.
    pub(super) fn take_in_for_open_batch(&mut self, batches: &BatchRing) {
        let Some(open) = batches.open_batch() else { return };
        for slot in open.rows().iter().map(|row| row.slot as usize) {
            if let Some((batch, row)) = awaited_row(self.recurrent, batches, slot) {
                self.take_in_row(slot, batch, row);
            }
        }
    }

    /// A row with a fault leaves the frames as they were.
    fn take_in_row(&mut self, slot: usize, batch: &Batch, row: usize) {
        let history = self.recurrent.frames_mut(slot);
        batch.read_row(row, self.layout.spec(), |values| {
            self.layout.advance_history(history, values);
        });
        self.recurrent.stop_awaiting(slot);
    }
}

/// The batch in flight, and the row of it, that has a slot's newest frames.
#[inline]
pub(super) fn awaited_row<'a>(
    recurrent: &RecurrentState,
    batches: &'a BatchRing,
    slot: usize,
) -> Option<(&'a Batch, usize)> {
    let awaited = recurrent.awaited(slot)?;
    Some((batches.observed_on(|tick| awaited.was_observed_on(tick))?, awaited.row()))
}
