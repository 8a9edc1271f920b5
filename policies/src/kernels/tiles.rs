//! The matrix product's inner loop: one register tile.
//!
//! Bounds are checked once, when a [`Group`] is made, since a small layer's tile would otherwise
//! spend as long checking as multiplying.
#![expect(unsafe_code, reason = "the inner loop uses addresses that were checked up front")]

use super::addressing::{Addressing, span};
use super::arithmetic::Arithmetic;
use super::copy::copy_lines;
use super::epilogue::Epilogue;
use super::lanes::{EIGHT, Lanes};
use super::matrix::Product;
use super::packed::{PANEL, packed_len};
use std::ops::Range;
use std::slice;
use std::sync::atomic::{Ordering, compiler_fence};

/// Some columns of all rows of a product.
///
/// [`Self::new`] checks that `columns` starts on a panel, that `weights` and any `bias` hold each
/// panel up to its end, and that `out` holds each row up to its end. Nothing changes them later.
pub(super) struct Group<'a, A, N> {
    left: A,
    numbers: N,
    epilogue: Epilogue,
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
        epilogue: Epilogue,
        columns: Range<usize>,
    ) -> Self {
        let Product { right, bias, ref mut out, out_stride, .. } = *product;
        assert!(left.depth() == right.depth && columns.start.is_multiple_of(PANEL));
        assert!(columns.end <= right.columns);
        assert!(packed_len(right.depth, columns.end) <= right.values.len());
        assert!(bias.is_empty() || packed_len(1, columns.end) <= bias.len());
        assert!(span(left.rows(), out_stride, columns.end) <= out.len());
        Self { left, numbers, epilogue, weights: right.values, bias, out, out_stride, columns }
    }
}

impl<A: Addressing, N: Arithmetic> Group<'_, A, N> {
    #[inline(always)]
    pub(super) fn rows(&self) -> usize {
        self.left.rows()
    }

    #[inline(always)]
    pub(super) fn columns(&self) -> Range<usize> {
        self.columns.clone()
    }

    /// Computes `ROWS` by `VECTORS` vectors of output in registers, and stores those that exist.
    /// With each step, a tile of six prefetches `share` floats of the panels after its own.
    ///
    /// # Safety
    /// - `row` is under the number of rows. So are the tile's other rows, unless it may overhang,
    ///   as all of sixteen lanes may, and those of 8 by 1, 2 by 2 and 3 by 2.
    /// - `column` is a multiple of [`PANEL`], and each panel that the tile reaches
    ///   starts before the end of the group's columns.
    #[inline(always)]
    pub(super) unsafe fn tile<V: Lanes, const ROWS: usize, const VECTORS: usize>(
        &mut self,
        row: usize,
        column: usize,
        share: usize,
    ) {
        let (rows, depth) = (self.left.rows(), self.left.depth());
        let panels = (VECTORS * V::WIDTH).div_ceil(PANEL);
        debug_assert!(row < rows && column + (panels - 1) * PANEL < self.columns.end);
        let weights = self.weights.as_ptr().wrapping_add(column * depth);
        // Only these shapes are used for fewer rows than they have.
        let may_overhang = V::WIDTH > EIGHT || matches!((ROWS, VECTORS), (8, 1) | (2 | 3, 2));
        let index =
            |offset: usize| if may_overhang { (row + offset).min(rows - 1) } else { row + offset };
        let inputs: [_; ROWS] = std::array::from_fn(|offset| self.left.row(index(offset)));
        // Seeing one stride, the compiler works the rows out again on every step of the loop.
        let inputs = if ROWS == 6 { std::hint::black_box(inputs) } else { inputs };
        let mut bias = [V::splat(0.0); VECTORS];
        if !self.bias.is_empty() {
            for (vector, lanes) in bias.iter_mut().enumerate() {
                let start = column + vector * V::WIDTH;
                // SAFETY: the caller keeps to the group's panels, and the bias covers them.
                *lanes = V::load(unsafe { self.bias.get_unchecked(start..start + V::WIDTH) });
            }
        }
        let mut first = bias;
        for lanes in &mut first {
            *lanes = N::start(*lanes);
        }
        let mut sums = [first; ROWS];
        let mut ahead = weights.wrapping_add((panels * PANEL + row / 6 * share) * depth);
        for k in 0..self.left.steps() {
            if ROWS == 6 {
                V::prefetch(ahead);
                ahead = ahead.wrapping_add(share);
            }
            let (tap, in_panel) = (self.left.tap(k), self.left.weights(k));
            let line = |vector: usize| {
                let offset = vector * V::WIDTH;
                let at = offset / PANEL * depth * PANEL + offset % PANEL + in_panel;
                // SAFETY: the loops below keep `vector` under `VECTORS`, the caller keeps those to
                // the group's panels, and the weights hold `depth` lines of each.
                unsafe { slice::from_raw_parts(weights.add(at), V::WIDTH) }
            };
            // SAFETY: the caller's rows exist and `k` is one of the steps, as `Addressing` asks.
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
                    // The compiler would otherwise load every row's input first, and put sums on
                    // the stack to make room. The fence itself is no instruction.
                    if const { V::WIDTH > EIGHT && ROWS * VECTORS >= 24 } {
                        compiler_fence(Ordering::SeqCst);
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
                *sum = self.numbers.finish(*sum, bias, index(offset), column + vector * V::WIDTH);
            }
        }
        self.epilogue.apply(&mut sums);
        // SAFETY: the caller vouches for the tile's place.
        unsafe { self.store(sums, row, column) };
    }

    /// Stores those of a tile's sums whose row and column exist.
    ///
    /// # Safety
    /// `column` is under the end of the group's columns.
    #[inline(always)]
    unsafe fn store<V: Lanes, const ROWS: usize, const VECTORS: usize>(
        &mut self,
        sums: [[V; VECTORS]; ROWS],
        row: usize,
        column: usize,
    ) {
        let rows = self.left.rows();
        let width = (self.columns.end - column).min(VECTORS * V::WIDTH);
        let is_whole = width == VECTORS * V::WIDTH && row + ROWS <= rows;
        if is_whole {
            for (offset, row_sums) in sums.into_iter().enumerate() {
                let start = (row + offset) * self.out_stride + column;
                // SAFETY: the row and the columns exist, and `new` has checked the last of them.
                let out = unsafe { self.out.get_unchecked_mut(start..start + VECTORS * V::WIDTH) };
                for (vector, sum) in row_sums.into_iter().enumerate() {
                    sum.store(&mut out[vector * V::WIDTH..]);
                }
            }
        } else if const { V::WIDTH > EIGHT } {
            // Sixteen lanes have a masked store.
            for (offset, row_sums) in sums.into_iter().enumerate() {
                if row + offset < rows {
                    let out = &mut self.out[(row + offset) * self.out_stride + column..][..width];
                    for (vector, sum) in row_sums.into_iter().enumerate() {
                        sum.store_part(&mut out[vector * V::WIDTH..]);
                    }
                }
            }
        } else {
            // Going through memory keeps the sums in registers until here.
            let mut edge = [[[0.0; EIGHT]; VECTORS]; ROWS];
            for (slots, row_sums) in edge.iter_mut().zip(sums) {
                for (slot, sum) in slots.iter_mut().zip(row_sums) {
                    sum.store(slot);
                }
            }
            let lines = edge[..ROWS.min(rows - row)].as_flattened().as_flattened();
            let out = (&mut self.out[row * self.out_stride + column..], self.out_stride);
            copy_lines(lines, VECTORS * EIGHT, width, out);
        }
    }
}
