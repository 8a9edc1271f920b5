//! Products with very few columns, as dot products along each row.
//!
//! An action head of two would leave most of a panel empty, and wait on one long chain of
//! multiply-adds. Here each lane sums every eighth input, and the lanes are added at the end.

use super::lanes::{EIGHT, EightLanes, Lanes};
use super::packed::Packed;
use super::{Job, Kernel};

/// With more, the additions across lanes cost what the empty lanes of a panel would.
const MOST_COLUMNS: usize = 4;
const LEAST_DEPTH: usize = 4 * EIGHT;

/// For each eight inputs, their weights in each column.
pub(crate) struct Narrow {
    weights: Vec<[f32; EIGHT]>,
    depth: usize,
    columns: usize,
}

impl Narrow {
    /// `None` if the matrix kernel is faster for this shape.
    pub(crate) fn new(packed: &Packed) -> Option<Self> {
        let (depth, columns) = (packed.depth(), packed.columns());
        (columns <= MOST_COLUMNS && depth >= LEAST_DEPTH).then(|| {
            let weights = vec![[0.0; EIGHT]; depth.div_ceil(EIGHT) * columns];
            let mut narrow = Self { weights, depth, columns };
            narrow.refill(packed);
            narrow
        })
    }

    /// Replaces the weights with those of a matrix of the same shape.
    pub(crate) fn refill(&mut self, packed: &Packed) {
        for column in 0..self.columns {
            for (k, weight) in packed.column(column).enumerate() {
                self.weights[k / EIGHT * self.columns + column][k % EIGHT] = weight;
            }
        }
    }

    pub(crate) fn shape(&self) -> (usize, usize) {
        (self.depth, self.columns)
    }

    pub(crate) fn bytes(&self) -> usize {
        size_of_val(&self.weights[..])
    }
}

/// `out[row, column] = bias[column] + values[row, ..] . matrix[.., column]`.
pub(crate) struct NarrowProduct<'a> {
    pub(crate) matrix: &'a Narrow,
    /// Empty, or at least one for each column.
    pub(crate) bias: &'a [f32],
    pub(crate) values: &'a [f32],
    pub(crate) rows: usize,
    pub(crate) stride: usize,
    pub(crate) out: &'a mut [f32],
    pub(crate) out_stride: usize,
}

impl NarrowProduct<'_> {
    pub(crate) fn multiply(self, kernel: Kernel) {
        kernel.run(self);
    }

    /// Sixteen lanes take two rows at a time, eight lanes for each.
    #[inline(always)]
    fn with<V: Lanes, const COLUMNS: usize>(self) {
        let Narrow { ref weights, depth, .. } = *self.matrix;
        let (whole_lines, last_line) = weights.as_chunks::<COLUMNS>().0.split_at(depth / EIGHT);
        let rows_at_once = V::WIDTH / EIGHT;
        for first in (0..self.rows).step_by(rows_at_once) {
            // A last row with no partner is computed twice.
            let rows = [first, (first + rows_at_once - 1).min(self.rows - 1)];
            let inputs =
                rows.map(|row| self.values[row * self.stride..][..depth].as_chunks::<EIGHT>());
            let mut sums = [V::splat(0.0); COLUMNS];
            for (index, line) in whole_lines.iter().enumerate() {
                let x = V::from_eights(
                    #[inline(always)]
                    |half| V::Eight::load(&inputs[half].0[index]),
                );
                accumulate(&mut sums, x, line);
            }
            if let Some(line) = last_line.first() {
                let x = V::from_eights(
                    #[inline(always)]
                    |half| V::Eight::load_part(inputs[half].1, 0.0),
                );
                accumulate(&mut sums, x, line);
            }
            for (half, row) in rows.into_iter().enumerate().take(rows_at_once) {
                let out = &mut self.out[row * self.out_stride..][..COLUMNS];
                for (column, (slot, sum)) in out.iter_mut().zip(sums).enumerate() {
                    *slot = sum.eight(half).sum() + self.bias.get(column).unwrap_or(&0.0);
                }
            }
        }
    }
}

#[inline(always)]
fn accumulate<V: Lanes, const COLUMNS: usize>(
    sums: &mut [V; COLUMNS],
    x: V,
    line: &[[f32; EIGHT]; COLUMNS],
) {
    for (sum, weights) in sums.iter_mut().zip(line) {
        let weights = V::from_eights(
            #[inline(always)]
            |_| V::Eight::load(weights),
        );
        *sum = x.mul_add(weights, *sum);
    }
}

impl Job for NarrowProduct<'_> {
    #[inline(always)]
    fn run<V: Lanes>(self) {
        match self.matrix.columns {
            1 => self.with::<V, 1>(),
            2 => self.with::<V, 2>(),
            3 => self.with::<V, 3>(),
            _ => self.with::<V, MOST_COLUMNS>(),
        }
    }
}
