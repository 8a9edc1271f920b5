//! Products with very few columns, as dot products along each row.
//!
//! An action head of two would leave most of a panel empty, and wait on one long chain of
//! multiply-adds. Here each lane sums every eighth input, and the lanes are added at the end.

use super::lanes::{LANES, Lanes};
use super::packed::Packed;
use super::{Job, Kernel};

/// With more, the additions across lanes cost what the empty lanes of a panel would.
const MOST_COLUMNS: usize = 4;
const LEAST_DEPTH: usize = 4 * LANES;

/// For each eight inputs, their weights in each column.
pub(crate) struct Narrow {
    weights: Vec<[f32; LANES]>,
    depth: usize,
    columns: usize,
}

impl Narrow {
    /// `None` if the matrix kernel is faster for this shape.
    pub(crate) fn new(packed: &Packed) -> Option<Self> {
        let (depth, columns) = (packed.depth(), packed.columns());
        (columns <= MOST_COLUMNS && depth >= LEAST_DEPTH).then(|| {
            let mut weights = vec![[0.0; LANES]; depth.div_ceil(LANES) * columns];
            for column in 0..columns {
                for (k, weight) in packed.column(column).enumerate() {
                    weights[k / LANES * columns + column][k % LANES] = weight;
                }
            }
            Self { weights, depth, columns }
        })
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

    #[inline(always)]
    fn with<V: Lanes, const COLUMNS: usize>(self) {
        let lines = self.matrix.weights.as_chunks::<COLUMNS>().0;
        for row in 0..self.rows {
            let (whole, tail) = self.values[row * self.stride..][..self.matrix.depth].as_chunks();
            let mut sums = [V::splat(0.0); COLUMNS];
            for (values, line) in whole.iter().zip(lines) {
                accumulate(&mut sums, V::load(values), line);
            }
            if let Some(line) = lines.get(whole.len()) {
                accumulate(&mut sums, V::load_part(tail, 0.0), line);
            }
            let out = &mut self.out[row * self.out_stride..][..COLUMNS];
            for (column, (slot, sum)) in out.iter_mut().zip(sums).enumerate() {
                *slot = sum.sum() + self.bias.get(column).unwrap_or(&0.0);
            }
        }
    }
}

#[inline(always)]
fn accumulate<V: Lanes, const COLUMNS: usize>(
    sums: &mut [V; COLUMNS],
    x: V,
    line: &[[f32; LANES]; COLUMNS],
) {
    for (sum, weights) in sums.iter_mut().zip(line) {
        *sum = x.mul_add(V::load(weights), *sum);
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
