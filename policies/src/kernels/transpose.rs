//! Swaps the rows and the columns of matrices.
#![expect(unsafe_code, reason = "a block's addresses are checked once, and not line by line")]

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
    /// Eight rows by eight columns. With fewer rows, a store runs on into places that later stores
    /// put right.
    #[inline(always)]
    fn block<V: EightLanes>(&mut self, matrix: usize, row: usize, column: usize) {
        let Self { values, rows, columns, ref mut out } = *self;
        let (height, width) = (rows.min(EIGHT), columns.min(EIGHT));
        let source = &values[matrix + row * columns + column..];
        let target = &mut out[matrix + column * rows + row..];
        let read_end = (height - 1) * columns + EIGHT;
        let write_end = (width - 1) * rows + EIGHT;
        if read_end > source.len() || write_end > target.len() {
            return one_by_one(source, (height, columns), target, (width, rows));
        }
        let mut lines = [V::splat(0.0); EIGHT];
        for (index, line) in lines.iter_mut().enumerate() {
            let start = index.min(height - 1) * columns;
            // SAFETY: this ends at `read_end` at the latest, which is within the source.
            *line = V::load(unsafe { source.get_unchecked(start..start + EIGHT) });
        }
        let lines = V::transpose(lines);
        // Written out, so that the lines stay in their registers.
        macro_rules! store {
            ($($index:literal)*) => {$(
                if $index < width {
                    let start = $index * rows;
                    // SAFETY: this ends at `write_end` at the latest, which is within the target.
                    lines[$index].store(unsafe { target.get_unchecked_mut(start..start + EIGHT) });
                }
            )*};
        }
        store!(0 1 2 3 4 5 6 7);
    }

    /// For the few channels of a camera. The compiler turns this loop into shuffles.
    #[inline(always)]
    fn interleave<const ROWS: usize>(self) {
        let len = ROWS * self.columns;
        for (matrix, out) in self.values.chunks_exact(len).zip(self.out.chunks_exact_mut(len)) {
            let pixels = &mut out.as_chunks_mut::<ROWS>().0[..self.columns];
            let planes: [_; ROWS] =
                std::array::from_fn(|row| &matrix[row * self.columns..][..self.columns]);
            for column in 0..self.columns {
                for row in 0..ROWS {
                    pixels[column][row] = planes[row][column];
                }
            }
        }
    }
}

/// A block so near the end that a vector would run past it. Each pair is a count and a stride.
#[cold]
fn one_by_one(
    source: &[f32],
    (height, source_stride): (usize, usize),
    target: &mut [f32],
    (width, target_stride): (usize, usize),
) {
    for column in 0..width {
        for row in 0..height {
            target[column * target_stride + row] = source[row * source_stride + column];
        }
    }
}

impl Job for Transposition<'_> {
    #[inline(always)]
    fn run<V: Lanes>(mut self) {
        match self.rows {
            2 => return self.interleave::<2>(),
            3 => return self.interleave::<3>(),
            4 => return self.interleave::<4>(),
            _ => {}
        }
        for matrix in (0..self.values.len()).step_by(self.rows * self.columns) {
            for column in block_starts(self.columns) {
                for row in block_starts(self.rows) {
                    self.block::<V::Eight>(matrix, row, column);
                }
            }
        }
    }
}
