//! Flat arrays that grow by exactly what is asked, so that their memory can be counted.

use std::ops::Range;

/// Lengthens a column to exactly `len`, where `resize` would double its capacity.
pub(crate) fn grow<T: Clone>(column: &mut Vec<T>, len: usize, fill: T) {
    if len > column.len() {
        column.reserve_exact(len - column.len());
        column.resize(len, fill);
    }
}

/// Gives a list room for exactly `len` entries in all.
pub(crate) fn make_room<T>(list: &mut Vec<T>, len: usize) {
    list.reserve_exact(len.saturating_sub(list.len()));
}

/// Fixed-width rows in one allocation.
#[derive(Clone, Debug, Default)]
pub(crate) struct Table<T> {
    values: Vec<T>,
    width: usize,
}

impl<T: Copy + Default> Table<T> {
    pub(crate) fn new(rows: usize, width: usize) -> Self {
        Self { values: vec![T::default(); rows * width], width }
    }

    #[inline]
    pub(crate) fn width(&self) -> usize {
        self.width
    }

    pub(crate) fn grow(&mut self, rows: usize) {
        grow(&mut self.values, rows * self.width, T::default());
    }

    #[inline]
    pub(crate) fn row(&self, row: usize) -> &[T] {
        self.rows(row..row + 1)
    }

    #[inline]
    pub(crate) fn row_mut(&mut self, row: usize) -> &mut [T] {
        self.rows_mut(row..row + 1)
    }

    #[inline]
    pub(crate) fn rows(&self, rows: Range<usize>) -> &[T] {
        &self.values[rows.start * self.width..rows.end * self.width]
    }

    #[inline]
    pub(crate) fn rows_mut(&mut self, rows: Range<usize>) -> &mut [T] {
        &mut self.values[rows.start * self.width..rows.end * self.width]
    }

    /// Copies as much of `source` as fits into a row, and leaves the rest.
    #[inline]
    pub(crate) fn set(&mut self, row: usize, source: &[T]) {
        // Most rows hold a few values or none, for which a call to `memcpy` costs more than the copy.
        match (self.row_mut(row), source) {
            ([], _) => {}
            ([only], [value]) => *only = *value,
            ([first, second], &[one, two]) => {
                *first = one;
                *second = two;
            }
            (target, _) => {
                let len = target.len().min(source.len());
                target[..len].copy_from_slice(&source[..len]);
            }
        }
    }

    pub(crate) fn copy_row(&mut self, from: usize, to: usize) {
        self.values.copy_within(from * self.width..(from + 1) * self.width, to * self.width);
    }

    pub(crate) fn clear(&mut self, row: usize) {
        self.row_mut(row).fill(T::default());
    }
}
