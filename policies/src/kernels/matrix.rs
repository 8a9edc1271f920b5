//! The matrix product behind dense layers, convolutions and attention.
//!
//! Every output starts from its bias and is one multiply-add chain in input order. The shape of
//! the register tile therefore changes the speed and never the bits.
#![expect(unsafe_code, reason = "the inner loop reads inputs whose bounds were checked up front")]

use super::lanes::{LANES, Lanes};
use super::packed::{PANEL, Panels, packed_len};
use super::unary::Unary;
use super::{Job, Kernel};
use std::ops::Range;

/// Columns finished before their activation runs: for 48 rows, 12 kB, which stays in L1.
const GROUP: usize = 4 * PANEL;

/// Where a row's inputs lie, relative to the row's start.
#[derive(Debug)]
pub(crate) struct Taps {
    offsets: Vec<u32>,
    reach: usize,
}

impl Taps {
    pub(crate) fn new(offsets: Vec<u32>) -> Self {
        let reach = offsets.iter().max().map_or(0, |&last| last as usize + 1);
        Self { offsets, reach }
    }

    pub(crate) fn len(&self) -> usize {
        self.offsets.len()
    }
}

/// The left-hand side of a product.
pub(crate) enum Left<'a> {
    /// Contiguous rows, `stride` apart.
    Strided { values: &'a [f32], rows: usize, stride: usize },
    /// Rows read in place through a table, so that a convolution needs no unfolded copy.
    Gathered { values: &'a [f32], starts: &'a [usize], taps: &'a Taps },
}

/// `out[row, column] = activation(bias[column] + left[row, ..] . right[.., column])`.
pub(crate) struct Product<'a> {
    pub(crate) right: Panels<'a>,
    /// Empty, or padded to whole panels.
    pub(crate) bias: &'a [f32],
    pub(crate) activation: Option<Unary>,
    /// The columns to compute. They start on a panel, and end on one or at the matrix's edge.
    pub(crate) columns: Range<usize>,
    pub(crate) out: &'a mut [f32],
    pub(crate) out_stride: usize,
}

impl Product<'_> {
    pub(crate) fn run(mut self, kernel: Kernel, left: &Left) {
        let depth = self.right.depth;
        assert!(self.right.values.len() >= packed_len(depth, self.right.columns));
        assert!(self.columns.start.is_multiple_of(PANEL) && self.columns.end <= self.right.columns);
        let rows = match *left {
            Left::Strided { rows, .. } => rows,
            Left::Gathered { starts, taps, .. } => {
                assert_eq!(taps.len(), depth);
                starts.len()
            }
        };
        if rows == 0 {
            return;
        }
        for start in self.columns.clone().step_by(GROUP) {
            let columns = start..self.columns.end.min(start + GROUP);
            let (product, group) = (&mut self, columns.clone());
            match *left {
                Left::Strided { values, stride, .. } => {
                    let left = StridedRows { values, stride, depth };
                    kernel.run(Group { product, left, rows, columns: group });
                }
                Left::Gathered { values, starts, taps } => {
                    let left = GatheredRows { values, starts, taps };
                    kernel.run(Group { product, left, rows, columns: group });
                }
            }
            if let Some(activation) = self.activation {
                let block = &mut self.out[start..(rows - 1) * self.out_stride + columns.end];
                activation.apply_to_rows(kernel, block, columns.len(), self.out_stride);
            }
        }
    }
}

/// For every `k` under the product's depth, `tap(k)` is within the slice that `row` returns.
trait Addressing: Copy {
    fn row(&self, index: usize) -> &[f32];
    fn tap(&self, k: usize) -> usize;
}

#[derive(Clone, Copy)]
struct StridedRows<'a> {
    values: &'a [f32],
    stride: usize,
    depth: usize,
}

impl Addressing for StridedRows<'_> {
    #[inline(always)]
    fn row(&self, index: usize) -> &[f32] {
        &self.values[index * self.stride..][..self.depth]
    }

    #[inline(always)]
    fn tap(&self, k: usize) -> usize {
        k
    }
}

#[derive(Clone, Copy)]
struct GatheredRows<'a> {
    values: &'a [f32],
    starts: &'a [usize],
    taps: &'a Taps,
}

impl Addressing for GatheredRows<'_> {
    #[inline(always)]
    fn row(&self, index: usize) -> &[f32] {
        &self.values[self.starts[index]..][..self.taps.reach]
    }

    #[inline(always)]
    fn tap(&self, k: usize) -> usize {
        self.taps.offsets[k] as usize
    }
}

/// Up to [`GROUP`] columns of all rows.
struct Group<'a, 'b, A> {
    product: &'a mut Product<'b>,
    left: A,
    rows: usize,
    columns: Range<usize>,
}

impl<A: Addressing> Job for Group<'_, '_, A> {
    #[inline(always)]
    fn run<V: Lanes>(mut self) {
        let Range { start, mut end } = self.columns;
        if (1..=LANES).contains(&(end % PANEL)) {
            // A last panel that is half empty or more: go down it eight rows at a time.
            end -= end % PANEL;
            for row in (0..self.rows).step_by(V::ACCUMULATORS.min(8)) {
                match V::ACCUMULATORS {
                    8.. => self.tile::<V, 8, 1>(row, end),
                    _ => self.tile::<V, 4, 1>(row, end),
                }
            }
        }
        // Two multiply-add units with a latency of four need eight independent sums. So six rows
        // take one panel, fewer take several, and seven go as four and three, not six and one.
        let tall = V::ACCUMULATORS / 2;
        let mut body = self.rows / tall * tall;
        if tall == 6 && self.rows % 6 == 1 && body > 0 {
            body -= 6;
        }
        let mut rest = body;
        for column in (start..end).step_by(PANEL) {
            for row in (0..body).step_by(tall) {
                match tall {
                    6 => self.tile::<V, 6, 2>(row, column),
                    _ => self.tile::<V, 2, 2>(row, column),
                }
            }
            if tall == 6 && self.rows - body == 5 {
                self.tile::<V, 5, 2>(body, column);
                rest = body + 5;
            } else if tall == 6 && self.rows - body >= 4 {
                self.tile::<V, 4, 2>(body, column);
                rest = body + 4;
            }
        }
        let mut column = start;
        while column < end && rest < self.rows {
            let panels = (end - column).div_ceil(PANEL).min(tall);
            column += match (self.rows - rest, panels) {
                (1, 4..) => self.wide_tile::<V, 1, 8>(rest, column),
                (1, 2..) => self.wide_tile::<V, 1, 4>(rest, column),
                (1, _) => self.wide_tile::<V, 1, 2>(rest, column),
                (2, 2..) if tall == 6 => self.wide_tile::<V, 2, 4>(rest, column),
                (3, 2..) if tall == 6 => self.wide_tile::<V, 3, 4>(rest, column),
                _ => self.wide_tile::<V, 3, 2>(rest, column),
            };
        }
    }
}

impl<A: Addressing> Group<'_, '_, A> {
    /// Computes a tile and returns its width.
    #[inline(always)]
    fn wide_tile<V: Lanes, const ROWS: usize, const VECTORS: usize>(
        &mut self,
        row: usize,
        column: usize,
    ) -> usize {
        self.tile::<V, ROWS, VECTORS>(row, column);
        VECTORS * LANES
    }

    /// Computes `ROWS` by `VECTORS` vectors of output in registers, and stores those that exist.
    #[inline(always)]
    fn tile<V: Lanes, const ROWS: usize, const VECTORS: usize>(
        &mut self,
        row: usize,
        column: usize,
    ) {
        let Product { right, bias, out, out_stride, .. } = self.product;
        let depth = right.depth;
        let weights = &right.values[column * depth..][..VECTORS.div_ceil(2) * PANEL * depth];
        let mut inputs = [&[][..]; ROWS];
        for (offset, input) in inputs.iter_mut().enumerate() {
            *input = self.left.row((row + offset).min(self.rows - 1));
        }
        let mut sums = [[V::splat(0.0); VECTORS]; ROWS];
        if !bias.is_empty() {
            let bias = bias[column..][..VECTORS * LANES].as_chunks::<LANES>().0;
            for row_sums in &mut sums {
                for (sum, start) in row_sums.iter_mut().zip(bias) {
                    *sum = V::load(start);
                }
            }
        }
        for k in 0..depth {
            let tap = self.left.tap(k);
            let mut line = [V::splat(0.0); VECTORS];
            for (vector, lanes) in line.iter_mut().enumerate() {
                let at = (vector / 2 * depth + k) * PANEL + vector % 2 * LANES;
                // SAFETY: `weights` holds `depth` lines of each panel that these vectors touch.
                *lanes = V::load(unsafe { &*weights.as_ptr().add(at).cast() });
            }
            for (row_sums, input) in sums.iter_mut().zip(inputs) {
                // SAFETY: `Addressing` keeps each tap under `depth` within its row.
                let x = V::splat(unsafe { *input.get_unchecked(tap) });
                for (sum, weight) in row_sums.iter_mut().zip(line) {
                    *sum = x.mul_add(weight, *sum);
                }
            }
        }
        let width = (self.columns.end - column).min(VECTORS * LANES);
        if width == VECTORS * LANES && row + ROWS <= self.rows {
            for (offset, row_sums) in sums.into_iter().enumerate() {
                let target = &mut out[(row + offset) * *out_stride + column..][..VECTORS * LANES];
                for (slot, sum) in target.as_chunks_mut().0.iter_mut().zip(row_sums) {
                    *slot = sum.to_array();
                }
            }
        } else {
            // Going through memory keeps the sums above in registers.
            let mut edge = [[[0.0; LANES]; VECTORS]; ROWS];
            for (slots, row_sums) in edge.iter_mut().zip(sums) {
                for (slot, sum) in slots.iter_mut().zip(row_sums) {
                    *slot = sum.to_array();
                }
            }
            for (values, row) in edge.iter().zip(row..self.rows) {
                let target = &mut out[row * *out_stride + column..][..width];
                target.copy_from_slice(&values.as_flattened()[..width]);
            }
        }
    }
}
