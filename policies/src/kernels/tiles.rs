//! The matrix product's inner loops: which register tiles cover a block, and one tile.
//!
//! Bounds are checked once, by the constructors here, since a small layer's tile would otherwise
//! spend as long checking as multiplying.
#![expect(unsafe_code, reason = "the inner loop uses addresses that were checked up front")]

use super::Job;
use super::lanes::{LANES, Lanes};
use super::matrix::{Product, Taps};
use super::packed::{PANEL, packed_len};
use std::ops::Range;

/// The floats from the start of the first row to the end of the last.
fn span(rows: usize, stride: usize, width: usize) -> usize {
    rows.saturating_sub(1).saturating_mul(stride).saturating_add(width)
}

/// Rows of inputs. `row(index) + tap(k)` can be read for any `index` and `k` under the sizes.
///
/// # Safety
/// An implementation must keep that promise, and give the same sizes on every call.
pub(super) unsafe trait Addressing: Copy {
    fn rows(self) -> usize;
    fn depth(self) -> usize;
    fn row(self, index: usize) -> *const f32;
    fn tap(self, k: usize) -> usize;
}

#[derive(Clone, Copy)]
pub(super) struct StridedRows<'a> {
    values: &'a [f32],
    rows: usize,
    stride: usize,
    depth: usize,
}

impl<'a> StridedRows<'a> {
    pub(super) fn new(values: &'a [f32], rows: usize, stride: usize, depth: usize) -> Self {
        assert!(span(rows, stride, depth) <= values.len());
        Self { values, rows, stride, depth }
    }
}

// SAFETY: `new` has checked the end of the last row.
unsafe impl Addressing for StridedRows<'_> {
    #[inline(always)]
    fn rows(self) -> usize {
        self.rows
    }

    #[inline(always)]
    fn depth(self) -> usize {
        self.depth
    }

    #[inline(always)]
    fn row(self, index: usize) -> *const f32 {
        self.values.as_ptr().wrapping_add(index * self.stride)
    }

    #[inline(always)]
    fn tap(self, k: usize) -> usize {
        k
    }
}

#[derive(Clone, Copy)]
pub(super) struct GatheredRows<'a> {
    values: &'a [f32],
    starts: &'a [usize],
    offsets: &'a [u32],
}

impl<'a> GatheredRows<'a> {
    pub(super) fn new(values: &'a [f32], starts: &'a [usize], taps: &'a Taps) -> Self {
        assert!(starts.iter().all(|start| start.saturating_add(taps.reach()) <= values.len()));
        Self { values, starts, offsets: taps.offsets() }
    }
}

// SAFETY: `new` has checked the furthest tap of every row.
unsafe impl Addressing for GatheredRows<'_> {
    #[inline(always)]
    fn rows(self) -> usize {
        self.starts.len()
    }

    #[inline(always)]
    fn depth(self) -> usize {
        self.offsets.len()
    }

    #[inline(always)]
    fn row(self, index: usize) -> *const f32 {
        self.values.as_ptr().wrapping_add(self.starts[index])
    }

    #[inline(always)]
    fn tap(self, k: usize) -> usize {
        self.offsets[k] as usize
    }
}

/// What the 32 bits of an input or a weight mean.
pub(super) trait Arithmetic: Copy {
    /// Whether a step is one instruction. If not, it needs a register for the product.
    const IS_FUSED: bool;

    fn start<V: Lanes>(bias: V) -> V;
    fn step<V: Lanes>(input: V, weights: V, sums: V) -> V;
    fn finish<V: Lanes>(self, sums: V, bias: V, row: usize, column: usize) -> V;
}

#[derive(Clone, Copy)]
pub(super) struct Floats;

impl Arithmetic for Floats {
    const IS_FUSED: bool = true;

    #[inline(always)]
    fn start<V: Lanes>(bias: V) -> V {
        bias
    }

    #[inline(always)]
    fn step<V: Lanes>(input: V, weights: V, sums: V) -> V {
        input.mul_add(weights, sums)
    }

    #[inline(always)]
    fn finish<V: Lanes>(self, sums: V, _: V, _: usize, _: usize) -> V {
        sums
    }
}

#[derive(Clone, Copy)]
pub(super) struct Pairs<'a> {
    pub(super) row_scales: &'a [f32],
    pub(super) column_scales: &'a [f32],
}

impl Arithmetic for Pairs<'_> {
    const IS_FUSED: bool = false;

    #[inline(always)]
    fn start<V: Lanes>(_: V) -> V {
        V::splat(0.0)
    }

    #[inline(always)]
    fn step<V: Lanes>(input: V, weights: V, sums: V) -> V {
        input.dot_pairs(weights, sums)
    }

    #[inline(always)]
    fn finish<V: Lanes>(self, sums: V, bias: V, row: usize, column: usize) -> V {
        let scales = V::load(&self.column_scales.as_chunks().0[column / LANES]);
        (sums.integers_to_floats() * scales).mul_add(V::splat(self.row_scales[row]), bias)
    }
}

/// Some columns of all rows of a product.
///
/// [`Self::new`] checks that `columns` starts on a panel, that `weights` and any `bias` hold each
/// panel up to its end, and that `out` holds each row up to its end. Nothing changes them later.
pub(super) struct Group<'a, A, N> {
    left: A,
    numbers: N,
    weights: &'a [f32],
    bias: &'a [f32],
    out: &'a mut [f32],
    out_stride: usize,
    columns: Range<usize>,
}

impl<'a, A: Addressing, N> Group<'a, A, N> {
    pub(super) fn new(
        product: &'a mut Product,
        left: A,
        numbers: N,
        columns: Range<usize>,
    ) -> Self {
        let Product { right, bias, ref mut out, out_stride, .. } = *product;
        assert!(left.depth() == right.depth && columns.start.is_multiple_of(PANEL));
        assert!(columns.end <= right.columns);
        assert!(packed_len(right.depth, columns.end) <= right.values.len());
        assert!(bias.is_empty() || packed_len(1, columns.end) <= bias.len());
        assert!(span(left.rows(), out_stride, columns.end) <= out.len());
        Self { left, numbers, weights: right.values, bias, out, out_stride, columns }
    }
}

impl<A: Addressing, N: Arithmetic> Job for Group<'_, A, N> {
    #[inline(always)]
    fn run<V: Lanes>(mut self) {
        if const { V::ACCUMULATORS >= 12 } {
            self.with_twelve_sums::<V>();
        } else {
            for column in self.columns.clone().step_by(PANEL) {
                for row in (0..self.left.rows()).step_by(2) {
                    // SAFETY: the row exists, the tile may overhang, and `column` starts one of
                    // the group's panels.
                    unsafe { self.tile::<V, 2, 2>(row, column, 0) };
                }
            }
        }
    }
}

impl<A: Addressing, N: Arithmetic> Group<'_, A, N> {
    /// Two multiply-add units with a latency of four need eight independent sums. So six rows take
    /// one panel, fewer take several, and seven go as four and three, not six and one.
    #[inline(always)]
    fn with_twelve_sums<V: Lanes>(&mut self) {
        let (rows, Range { start, mut end }) = (self.left.rows(), self.columns.clone());
        if (1..=LANES).contains(&(end % PANEL)) {
            // A last panel that is half empty or more.
            end -= end % PANEL;
            for row in (0..rows).step_by(8) {
                // SAFETY: the row exists, the tile may overhang, and `end` now starts the last panel.
                unsafe { self.tile::<V, 8, 1>(row, end, 0) };
            }
        }
        let sixes = rows / 6 - usize::from(rows % 6 == 1 && rows > 1);
        // `rows` is `6 * sixes + middle + rest`, and `rest` is at most 3.
        let (middle, rest) = match rows - 6 * sixes {
            7 => (4, 3),
            left_over @ 4.. => (left_over, 0),
            left_over => (0, left_over),
        };
        // The six-row tiles of a panel share out the fetching of the next one.
        let share = PANEL.div_ceil(sixes.max(1));
        let mut column = start;
        while column < end {
            // `column` starts a panel, and this many panels from there on start before `end`.
            let panels = match (rest, (end - column).div_ceil(PANEL)) {
                (1, 4..) => 4,
                (1 | 2, 2..) => 2,
                (3, 2..) if N::IS_FUSED => 2,
                _ => 1,
            };
            for column in (column..).step_by(PANEL).take(panels) {
                for six in 0..sixes {
                    // SAFETY: the first `6 * sixes` rows exist, and the panel is one of `panels`.
                    unsafe { self.tile::<V, 6, 2>(6 * six, column, share) };
                }
                match middle {
                    // SAFETY: five rows follow the sixes, and the panel is one of `panels`.
                    5 => unsafe { self.tile::<V, 5, 2>(6 * sixes, column, 0) },
                    // SAFETY: four rows follow the sixes, and the panel is one of `panels`.
                    4 => unsafe { self.tile::<V, 4, 2>(6 * sixes, column, 0) },
                    _ => {}
                }
            }
            match (rest, panels) {
                (0, _) => {}
                // SAFETY: the last row exists, and so do four panels.
                (1, 4) => unsafe { self.tile::<V, 1, 8>(rows - 1, column, 0) },
                // SAFETY: the last row exists, and so do two panels.
                (1, 2) => unsafe { self.tile::<V, 1, 4>(rows - 1, column, 0) },
                // SAFETY: the last two rows exist, and so do two panels.
                (2, 2) => unsafe { self.tile::<V, 2, 4>(rows - 2, column, 0) },
                // SAFETY: `rest` is 3 here, so the last three rows exist, and so do two panels.
                (_, 2) if const { N::IS_FUSED } => unsafe {
                    self.tile::<V, 3, 4>(rows - 3, column, 0)
                },
                // SAFETY: `rest` is from 1 to `rows`, the tile may overhang, and one panel exists.
                _ => unsafe { self.tile::<V, 3, 2>(rows - rest, column, 0) },
            }
            column += panels * PANEL;
        }
    }

    /// Computes `ROWS` by `VECTORS` vectors of output in registers, and stores those that exist.
    /// With each step, a tile of six prefetches `share` floats of the next panel.
    ///
    /// # Safety
    /// - `row` is under the number of rows. So are the tile's other rows, unless it may overhang,
    ///   which those of 8 by 1, 2 by 2 and 3 by 2 may.
    /// - `column` is a multiple of [`PANEL`], and each of the `VECTORS.div_ceil(2)` panels from
    ///   there on starts before the end of the group's columns.
    #[inline(always)]
    unsafe fn tile<V: Lanes, const ROWS: usize, const VECTORS: usize>(
        &mut self,
        row: usize,
        column: usize,
        share: usize,
    ) {
        let (rows, depth) = (self.left.rows(), self.left.depth());
        debug_assert!(row < rows && column + (VECTORS - 1) / 2 * PANEL < self.columns.end);
        let weights = self.weights.as_ptr().wrapping_add(column * depth);
        // Only these shapes are used for fewer rows than they have.
        let may_overhang = matches!((ROWS, VECTORS), (8, 1) | (2 | 3, 2));
        let index =
            |offset: usize| if may_overhang { (row + offset).min(rows - 1) } else { row + offset };
        let inputs: [_; ROWS] = std::array::from_fn(|offset| self.left.row(index(offset)));
        // Seeing one stride, the compiler works the rows out again on every step of the loop.
        let inputs = if ROWS == 6 { std::hint::black_box(inputs) } else { inputs };
        let mut bias = [V::splat(0.0); VECTORS];
        if !self.bias.is_empty() {
            for (vector, lanes) in bias.iter_mut().enumerate() {
                // SAFETY: the caller keeps to the group's panels, and the bias covers them.
                *lanes =
                    V::load(unsafe { &*self.bias.as_ptr().add(column + vector * LANES).cast() });
            }
        }
        let mut first = bias;
        for lanes in &mut first {
            *lanes = N::start(*lanes);
        }
        let mut sums = [first; ROWS];
        let mut ahead = weights.wrapping_add((PANEL + row / 6 * share) * depth);
        for k in 0..depth {
            if ROWS == 6 {
                V::prefetch(ahead);
                ahead = ahead.wrapping_add(share);
            }
            let tap = self.left.tap(k);
            let line = |vector: usize| {
                let at = (vector / 2 * depth + k) * PANEL + vector % 2 * LANES;
                // SAFETY: the loops below keep `vector` under `VECTORS`, the caller keeps those to
                // the group's panels, and the weights hold `depth` lines of each.
                unsafe { &*weights.add(at).cast::<[f32; LANES]>() }
            };
            // SAFETY: the caller's rows exist and `k` is under the depth, as `Addressing` asks.
            let input = |offset: usize| unsafe { *inputs[offset].add(tap) };
            // The shorter side stays in registers, and the longer passes through one.
            if ROWS >= VECTORS {
                let mut held = [V::splat(0.0); VECTORS];
                for (vector, lanes) in held.iter_mut().enumerate() {
                    *lanes = V::load(line(vector));
                }
                for (offset, row_sums) in sums.iter_mut().enumerate() {
                    let x = V::splat(input(offset));
                    for (sum, weight) in row_sums.iter_mut().zip(held) {
                        *sum = N::step(x, weight, *sum);
                    }
                }
            } else {
                let mut held = [V::splat(0.0); ROWS];
                for (offset, lanes) in held.iter_mut().enumerate() {
                    *lanes = V::splat(input(offset));
                }
                for vector in 0..VECTORS {
                    let weight = V::load(line(vector));
                    for (row_sums, x) in sums.iter_mut().zip(held) {
                        row_sums[vector] = N::step(x, weight, row_sums[vector]);
                    }
                }
            }
        }
        for (offset, row_sums) in sums.iter_mut().enumerate() {
            for (vector, (sum, bias)) in row_sums.iter_mut().zip(bias).enumerate() {
                *sum = self.numbers.finish(*sum, bias, index(offset), column + vector * LANES);
            }
        }
        let width = (self.columns.end - column).min(VECTORS * LANES);
        if width == VECTORS * LANES && row + ROWS <= rows {
            for (offset, row_sums) in sums.into_iter().enumerate() {
                for (vector, sum) in row_sums.into_iter().enumerate() {
                    let at = (row + offset) * self.out_stride + column + vector * LANES;
                    // SAFETY: the row and the columns exist, and `new` has checked the last of them.
                    unsafe { *self.out.as_mut_ptr().add(at).cast() = sum.to_array() };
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
            for (values, row) in edge.iter().zip(row..rows) {
                let target = &mut self.out[row * self.out_stride + column..][..width];
                target.copy_from_slice(&values.as_flattened()[..width]);
            }
        }
    }
}
