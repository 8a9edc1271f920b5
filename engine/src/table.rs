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

    /// The same as [`Self::row`], for a caller that has the table's width as a constant.
    #[inline]
    pub(crate) fn row_of_width(&self, row: usize, width: usize) -> &[T] {
        debug_assert_eq!(width, self.width);
        &self.values[row * width..(row + 1) * width]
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
        copy(source, self.row_mut(row));
    }

    pub(crate) fn chunks(
        &mut self,
        chunks: Chunks,
    ) -> impl ExactSizeIterator<Item = TableChunk<'_, T>> {
        let width = self.width;
        let parts = chunks.slots().zip(chunks.split(&mut self.values, width));
        parts.map(move |(slots, values)| TableChunk { values, width, first: slots.start })
    }

    pub(crate) fn copy_row(&mut self, from: usize, to: usize) {
        self.values.copy_within(from * self.width..(from + 1) * self.width, to * self.width);
    }

    pub(crate) fn clear(&mut self, row: usize) {
        self.row_mut(row).fill(T::default());
    }
}

/// Copies as much of `source` as fits, and leaves the rest.
#[inline]
pub(crate) fn copy<T: Copy>(source: &[T], target: &mut [T]) {
    // Most rows hold a few values or none, for which a call to `memcpy` costs more than the copy.
    match (target, source) {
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

/// A range of slots, cut into chunks that different threads can change.
#[derive(Clone, Copy)]
pub(crate) struct Chunks {
    start: usize,
    end: usize,
    len: usize,
}

impl Chunks {
    /// Each chunk starts at a multiple of this many slots.
    pub(crate) const ALIGNMENT: usize = 128;

    /// At most `count` chunks that cover `slots`.
    pub(crate) fn new(slots: Range<usize>, count: usize) -> Self {
        let start = slots.start - slots.start % Self::ALIGNMENT;
        let len = (slots.end - start).div_ceil(count).max(1).next_multiple_of(Self::ALIGNMENT);
        Self { start, end: slots.end, len }
    }

    /// The same chunks, counted in blocks of this many slots. It must divide the alignment.
    pub(crate) fn in_blocks(self, block: usize) -> Self {
        Self { start: self.start / block, end: self.end.div_ceil(block), len: self.len / block }
    }

    pub(crate) fn slots(self) -> impl ExactSizeIterator<Item = Range<usize>> {
        let starts = (self.start..self.end).step_by(self.len);
        starts.map(move |start| start..self.end.min(start + self.len))
    }

    /// Each chunk's part of an array that has `width` values for each slot.
    pub(crate) fn split<T>(
        self,
        values: &mut [T],
        width: usize,
    ) -> impl ExactSizeIterator<Item = &mut [T]> {
        let mut rest = &mut values[self.start * width..self.end * width];
        self.slots().map(move |slots| split_front(&mut rest, slots.len() * width))
    }
}

/// Takes the first `len` values away from a slice.
pub(crate) fn split_front<'a, T>(values: &mut &'a mut [T], len: usize) -> &'a mut [T] {
    values.split_off_mut(..len).expect("the parts add up to the whole")
}

/// Some rows of a [`Table`], under the numbers that they have there.
pub(crate) struct TableChunk<'a, T> {
    values: &'a mut [T],
    width: usize,
    first: usize,
}

impl<T: Copy> TableChunk<'_, T> {
    #[inline]
    pub(crate) fn width(&self) -> usize {
        self.width
    }

    /// Copies as much of `source` as fits into these rows, and leaves the rest.
    #[inline]
    pub(crate) fn set(&mut self, rows: Range<usize>, source: &[T]) {
        let start = (rows.start - self.first) * self.width;
        copy(source, &mut self.values[start..start + rows.len() * self.width]);
    }
}
