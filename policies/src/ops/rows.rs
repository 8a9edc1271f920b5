//! One tensor for each agent of a tile, possibly with gaps between them.

use crate::kernels::copy::copy;
use std::ops::Range;

/// Rows of `width` values, `stride` apart. A constant has a stride of zero.
#[derive(Clone, Copy, Default)]
pub(crate) struct Rows<'a> {
    pub(crate) values: &'a [f32],
    pub(crate) width: usize,
    pub(crate) stride: usize,
}

impl<'a> Rows<'a> {
    pub(crate) fn gapless(values: &'a [f32], width: usize) -> Self {
        Self { values, width, stride: width }
    }

    pub(crate) fn constant(values: &'a [f32]) -> Self {
        Self { values, width: values.len(), stride: 0 }
    }

    pub(crate) fn is_gapless(&self) -> bool {
        self.stride == self.width
    }

    #[inline]
    pub(crate) fn row(&self, index: usize) -> &'a [f32] {
        &self.values[index * self.stride..][..self.width]
    }

    /// Several gapless rows as one slice.
    pub(crate) fn span(&self, rows: Range<usize>) -> &'a [f32] {
        &self.values[rows.start * self.stride..rows.end * self.stride]
    }
}

/// The writable counterpart of [`Rows`].
pub(crate) struct RowsMut<'a> {
    pub(crate) values: &'a mut [f32],
    pub(crate) width: usize,
    pub(crate) stride: usize,
}

impl RowsMut<'_> {
    pub(crate) fn is_gapless(&self) -> bool {
        self.stride == self.width
    }

    #[inline]
    pub(crate) fn row(&mut self, index: usize) -> &mut [f32] {
        &mut self.values[index * self.stride..][..self.width]
    }

    /// Several gapless rows as one slice.
    pub(crate) fn span(&mut self, rows: Range<usize>) -> &mut [f32] {
        &mut self.values[rows.start * self.stride..rows.end * self.stride]
    }

    pub(crate) fn copy_from(&mut self, source: Rows, rows: Range<usize>) {
        if self.is_gapless() && source.is_gapless() {
            self.span(rows.clone()).copy_from_slice(source.span(rows));
        } else {
            rows.for_each(|row| copy(source.row(row), self.row(row)));
        }
    }

    /// Calls `work` on the rows: once if they are gapless, or else per row.
    pub(crate) fn for_each_run(&mut self, rows: Range<usize>, mut work: impl FnMut(&mut [f32])) {
        if self.is_gapless() {
            work(self.span(rows));
        } else {
            rows.for_each(|row| work(self.row(row)));
        }
    }
}
