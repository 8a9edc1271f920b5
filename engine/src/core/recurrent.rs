//! What agents carry from one decision to the next: their policy's state, and stacked frames.

use super::Capacity;
use crate::table::Table;

pub(crate) struct RecurrentState {
    /// As wide as the widest policy needs. Users know it as the policy's memory.
    states: Table<f32>,
    /// The older frames of the stacked fields.
    frames: Table<f32>,
    slots: usize,
}

impl RecurrentState {
    pub(crate) fn new(frames_width: usize) -> Self {
        Self { states: Table::default(), frames: Table::new(0, frames_width), slots: 0 }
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
    }

    pub(crate) fn state_width(&self) -> usize {
        self.states.width()
    }

    #[inline]
    pub(crate) fn state(&self, slot: usize) -> &[f32] {
        self.states.row(slot)
    }

    #[inline]
    pub(crate) fn set_state(&mut self, slot: usize, state: &[f32]) {
        self.states.set(slot, state);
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
    }

    pub(crate) fn clear(&mut self, slot: usize) {
        self.clear_state(slot);
        self.clear_frames(slot);
    }
}
