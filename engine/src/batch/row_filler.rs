//! Says whose each row of a newly opened batch is.

use crate::observe::{Row, RowState};
use crate::table::{copy, split_front};
use throng_policies::Draws;

/// Some rows of a batch, numbered from 0. Each must be set, and so must its draws.
pub(crate) struct RowFiller<'a> {
    pub(super) rows: &'a mut [Row],
    pub(super) states: &'a mut [RowState],
    pub(super) draws: &'a mut [Draws],
    pub(super) recurrent: &'a mut [f32],
    pub(super) recurrent_size: usize,
}

impl RowFiller<'_> {
    /// Takes the first `count` rows away.
    pub(crate) fn split_front(&mut self, count: usize) -> Self {
        Self {
            rows: split_front(&mut self.rows, count),
            states: split_front(&mut self.states, count),
            draws: split_front(&mut self.draws, count),
            recurrent: split_front(&mut self.recurrent, count * self.recurrent_size),
            recurrent_size: self.recurrent_size,
        }
    }

    #[inline]
    pub(crate) fn set(&mut self, index: usize, row: Row) {
        self.rows[index] = row;
        self.states[index] = RowState::default();
    }

    #[inline]
    pub(crate) fn set_draws(&mut self, index: usize, draws: Draws) {
        self.draws[index] = draws;
    }

    #[inline]
    pub(crate) fn set_recurrent(&mut self, index: usize, state: &[f32]) {
        copy(state, &mut self.recurrent[index * self.recurrent_size..][..self.recurrent_size]);
    }
}
