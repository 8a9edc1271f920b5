//! Swaps the rows and the columns of matrices, eight by eight.

use super::lanes::{EIGHT, EightLanes, Lanes};
use super::{Job, Kernel};

/// Transposes each of the `rows` by `columns` matrices that lie end to end in `values`.
pub(crate) fn transpose(
    kernel: Kernel,
    values: &[f32],
    (rows, columns): (usize, usize),
    out: &mut [f32],
) {
    kernel.run(Transposition { values, rows, columns, out });
}

struct Transposition<'a> {
    values: &'a [f32],
    rows: usize,
    columns: usize,
    out: &'a mut [f32],
}

/// Where the blocks along a side start. The last one overlaps the one before it.
#[inline(always)]
fn block_starts(side: usize) -> impl Iterator<Item = usize> {
    (0..side.div_ceil(EIGHT)).map(move |block| (block * EIGHT).min(side.saturating_sub(EIGHT)))
}

impl Transposition<'_> {
    /// With under eight rows, a store runs on into places that later stores put right.
    #[inline(always)]
    fn block<V: EightLanes>(&mut self, matrix: usize, row: usize, column: usize) {
        let mut lines = [V::splat(0.0); EIGHT];
        for (offset, line) in lines.iter_mut().enumerate() {
            let row = (row + offset).min(self.rows - 1);
            let rest = &self.values[matrix + row * self.columns + column..];
            *line = if rest.len() >= EIGHT { V::load(rest) } else { V::load_part(rest, 0.0) };
        }
        for (offset, line) in V::transpose(lines).into_iter().enumerate() {
            if offset < self.columns {
                let rest = &mut self.out[matrix + (column + offset) * self.rows + row..];
                if rest.len() >= EIGHT { line.store(rest) } else { line.store_part(rest) }
            }
        }
    }
}

impl Job for Transposition<'_> {
    #[inline(always)]
    fn run<V: Lanes>(mut self) {
        for matrix in (0..self.values.len()).step_by(self.rows * self.columns) {
            for column in block_starts(self.columns) {
                for row in block_starts(self.rows) {
                    self.block::<V::Eight>(matrix, row, column);
                }
            }
        }
    }
}
