//! What agents carry from one decision to the next: their policy's state, and stacked frames.

use super::Capacity;
use crate::table::{Chunks, Table, TableChunk, grow};
use std::num::NonZeroU32;

/// A row of a batch in flight, whose deferred fields hold an agent's newest frames.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) struct AwaitedRow {
    /// The low bits of the tick on which it was observed, which tell the batches in flight apart.
    tick: NonZeroU32,
    row: u32,
}

impl AwaitedRow {
    pub(crate) fn new(tick: u64, row: usize) -> Self {
        Self { tick: NonZeroU32::MIN | (tick as u32) << 1, row: row as u32 }
    }

    pub(crate) fn row(self) -> usize {
        self.row as usize
    }

    pub(crate) fn was_observed_on(self, tick: u64) -> bool {
        self == Self::new(tick, self.row())
    }
}

pub(crate) struct RecurrentState {
    /// As wide as the widest policy needs. Users know it as the policy's memory.
    states: Table<f32>,
    /// The older frames of the stacked fields.
    frames: Table<f32>,
    /// By slot, once a field has been deferred. Where there is one, `frames` are a decision behind.
    awaited: Vec<Option<AwaitedRow>>,
    slots: usize,
}

impl RecurrentState {
    pub(crate) fn new(frames_width: usize) -> Self {
        Self {
            states: Table::default(),
            frames: Table::new(0, frames_width),
            awaited: Vec::new(),
            slots: 0,
        }
    }

    pub(crate) fn bytes(&self, capacity: &Capacity) -> usize {
        let floats = capacity.recurrent_size + self.frames.width();
        (size_of::<f32>() * floats).saturating_mul(capacity.slots)
    }

    pub(crate) fn grow(&mut self, capacity: &Capacity) {
        if capacity.recurrent_size != self.states.width() {
            let mut wider = Table::new(capacity.slots, capacity.recurrent_size);
            (0..self.slots).for_each(|slot| wider.set(slot, self.states.row(slot)));
            self.states = wider;
        }
        self.states.grow(capacity.slots);
        self.frames.grow(capacity.slots);
        self.slots = capacity.slots;
    }

    /// A snapshot holds [`Self::state`] and [`Self::frames`]. Its states may be of another width.
    pub(crate) fn restore(&mut self, slot: usize, state: &[f32], frames: &[f32]) {
        self.states.clear(slot);
        self.states.set(slot, state);
        self.frames.set(slot, frames);
        self.stop_awaiting(slot);
    }

    #[inline]
    pub(crate) fn state_width(&self) -> usize {
        self.states.width()
    }

    #[inline]
    pub(crate) fn state(&self, slot: usize) -> &[f32] {
        self.states.row(slot)
    }

    pub(crate) fn state_chunks(
        &mut self,
        chunks: Chunks,
    ) -> impl ExactSizeIterator<Item = TableChunk<'_, f32>> {
        self.states.chunks(chunks)
    }

    pub(crate) fn frames(&self, slot: usize) -> &[f32] {
        self.frames.row(slot)
    }

    #[inline]
    pub(crate) fn frames_mut(&mut self, slot: usize) -> &mut [f32] {
        self.frames.row_mut(slot)
    }

    pub(crate) fn clear_state(&mut self, slot: usize) {
        self.states.clear(slot);
    }

    pub(crate) fn clear_frames(&mut self, slot: usize) {
        self.frames.clear(slot);
        self.stop_awaiting(slot);
    }

    pub(crate) fn clear(&mut self, slot: usize) {
        self.clear_state(slot);
        self.clear_frames(slot);
    }
}

/// Frames that a batch is still computing. Their memory is counted with the batch's deferred fields.
impl RecurrentState {
    pub(crate) fn awaited_bytes(&self) -> usize {
        if self.frames.width() > 0 { size_of::<Option<AwaitedRow>>() * self.slots } else { 0 }
    }

    pub(crate) fn await_row(&mut self, slot: usize, row: AwaitedRow) {
        grow(&mut self.awaited, self.slots, None);
        self.awaited[slot] = Some(row);
    }

    #[inline]
    pub(crate) fn awaited(&self, slot: usize) -> Option<AwaitedRow> {
        *self.awaited.get(slot)?
    }

    #[inline]
    pub(crate) fn stop_awaiting(&mut self, slot: usize) {
        if let Some(awaited) = self.awaited.get_mut(slot) {
            *awaited = None;
        }
    }

    /// No slot may be awaiting a row.
    pub(crate) fn release_awaited(&mut self) {
        self.awaited = Vec::new();
    }
}
