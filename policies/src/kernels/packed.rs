//! The layout in which the matrix kernel reads its right-hand side.

use crate::aligned::AlignedFloats;

/// Columns in a panel: one or two vectors, and one cache line for each step of the sum.
pub(crate) const PANEL: usize = 16;

/// A `depth` by `columns` matrix, stored as zero-padded panels of `depth` by [`PANEL`].
#[derive(Debug)]
pub(crate) struct Packed {
    values: AlignedFloats,
    depth: usize,
    columns: usize,
}

/// A borrowed matrix in the layout of [`Packed`].
#[derive(Clone, Copy)]
pub(crate) struct Panels<'a> {
    pub(crate) values: &'a [f32],
    pub(crate) depth: usize,
    pub(crate) columns: usize,
}

/// How many floats a packed matrix takes.
pub(crate) fn packed_len(depth: usize, columns: usize) -> usize {
    depth.saturating_mul(columns.next_multiple_of(PANEL))
}

impl Packed {
    /// Packs values that arrive row by row, or column by column if `transposed`.
    pub(crate) fn new(
        depth: usize,
        columns: usize,
        transposed: bool,
        mut source: impl Iterator<Item = f32>,
    ) -> Self {
        let mut values = AlignedFloats::zeros(packed_len(depth, columns));
        let slots = &mut *values;
        let (lines, line_len) = if transposed { (columns, depth) } else { (depth, columns) };
        for line in 0..lines {
            for (along, value) in source.by_ref().take(line_len).enumerate() {
                let (row, column) = if transposed { (along, line) } else { (line, along) };
                slots[(column / PANEL * depth + row) * PANEL + column % PANEL] = value;
            }
        }
        Self { values, depth, columns }
    }

    /// Replaces the values with those of a row-major matrix of the same shape.
    #[cfg(feature = "learning")]
    pub(crate) fn refill(&mut self, kernel: super::Kernel, matrix: &[f32]) {
        super::gradients::vectorized(
            kernel,
            #[inline(always)]
            || {
                Panels::pack(matrix, self.depth, self.columns, &mut self.values);
            },
        );
    }

    pub(crate) fn panels(&self) -> Panels<'_> {
        Panels { values: &self.values, depth: self.depth, columns: self.columns }
    }

    /// The values that one output sums over.
    pub(crate) fn column(&self, column: usize) -> impl Iterator<Item = f32> {
        let panel = &self.values[column / PANEL * self.depth * PANEL..][..self.depth * PANEL];
        panel.chunks_exact(PANEL).map(move |line| line[column % PANEL])
    }

    pub(crate) fn depth(&self) -> usize {
        self.depth
    }

    pub(crate) fn columns(&self) -> usize {
        self.columns
    }

    pub(crate) fn bytes(&self) -> usize {
        self.values.bytes()
    }
}

impl<'a> Panels<'a> {
    /// Packs a row-major matrix into `space`.
    #[inline(always)]
    pub(crate) fn pack(matrix: &[f32], depth: usize, columns: usize, space: &'a mut [f32]) -> Self {
        let values = &mut space[..packed_len(depth, columns)];
        let lines = values.as_chunks_mut::<PANEL>().0;
        for (index, row) in matrix.chunks_exact(columns).take(depth).enumerate() {
            let (whole, tail) = row.as_chunks::<PANEL>();
            for (panel, part) in whole.iter().enumerate() {
                lines[panel * depth + index] = *part;
            }
            if !tail.is_empty() {
                let line = &mut lines[whole.len() * depth + index];
                *line = [0.0; PANEL];
                line[..tail.len()].copy_from_slice(tail);
            }
        }
        Self { values, depth, columns }
    }
}
