//! One tensor of a cases file.

use std::collections::TryReserveError;

/// Rows of floats, which need not be equally long.
#[derive(Default)]
pub(in crate::cli) struct Tensor {
    values: Vec<f32>,
    /// Where each row ends. A file within the limit has fewer than 2^30 values.
    row_ends: Vec<u32>,
}

impl Tensor {
    /// Adds a value to the row that is being read.
    pub(super) fn push(&mut self, value: f32) -> Result<(), TryReserveError> {
        self.values.try_reserve(1)?;
        self.values.push(value);
        Ok(())
    }

    pub(super) fn end_row(&mut self) -> Result<(), TryReserveError> {
        self.row_ends.try_reserve(1)?;
        self.row_ends.push(self.values.len() as u32);
        Ok(())
    }

    pub(super) fn shrink_to_fit(&mut self) {
        self.values.shrink_to_fit();
        self.row_ends.shrink_to_fit();
    }

    pub(super) fn row(&self, index: usize) -> &[f32] {
        let start = if index == 0 { 0 } else { self.row_ends[index - 1] };
        &self.values[start as usize..self.row_ends[index] as usize]
    }

    pub(in crate::cli) fn rows(&self) -> impl ExactSizeIterator<Item = &[f32]> {
        (0..self.row_ends.len()).map(|index| self.row(index))
    }
}
