//! The element-wise loops of training.

use super::lanes::{EightLanes, Lanes, fold};
use super::packed::{PANEL, Panels, packed_len};
use super::{Job, Kernel, math};

/// Replaces each value with its swish, and writes the derivative there to `slopes`.
pub(crate) fn swish_with_slopes(kernel: Kernel, values: &mut [f32], slopes: &mut [f32]) {
    kernel.run(SwishWithSlopes { values, slopes });
}

struct SwishWithSlopes<'a> {
    values: &'a mut [f32],
    slopes: &'a mut [f32],
}

#[inline(always)]
fn swish_and_slope<V: Lanes>(x: V) -> (V, V) {
    let one = V::splat(1.0);
    let sigmoid = math::times_sigmoid(one, x);
    let swish = x * sigmoid;
    (swish, swish.mul_add(one - sigmoid, sigmoid))
}

impl Job for SwishWithSlopes<'_> {
    #[inline(always)]
    fn run<V: Lanes>(self) {
        let mut values = self.values.chunks_exact_mut(V::WIDTH);
        let mut slopes = self.slopes.chunks_exact_mut(V::WIDTH);
        for (values, slopes) in values.by_ref().zip(slopes.by_ref()) {
            let (swish, slope) = swish_and_slope(V::load(values));
            swish.store(values);
            slope.store(slopes);
        }
        let values = values.into_remainder();
        let (swish, slope) = swish_and_slope(V::load_part(values, 0.0));
        swish.store_part(values);
        slope.store_part(slopes.into_remainder());
    }
}

/// Runs a plain loop, which the compiler then vectorises for the kernel's instruction set. The
/// closure must be `#[inline(always)]`.
#[inline]
pub(crate) fn vectorized(kernel: Kernel, work: impl FnOnce()) {
    struct Plain<F>(F);

    impl<F: FnOnce()> Job for Plain<F> {
        #[inline(always)]
        fn run<V: Lanes>(self) {
            (self.0)();
        }
    }

    kernel.run(Plain(work));
}

/// Writes `clip((x - mean) * scale)` for each value of each row, with the rows end to end.
#[inline]
pub(crate) fn normalize_rows<'a>(
    kernel: Kernel,
    rows: impl Iterator<Item = &'a [f32]>,
    [means, scales]: [&[f32]; 2],
    limit: f32,
    out: &mut [f32],
) {
    kernel.run(Normalize { rows, means, scales, limit, out });
}

struct Normalize<'a, I> {
    rows: I,
    means: &'a [f32],
    scales: &'a [f32],
    limit: f32,
    out: &'a mut [f32],
}

impl<'a, I: Iterator<Item = &'a [f32]>> Job for Normalize<'_, I> {
    #[inline(always)]
    fn run<V: Lanes>(self) {
        let Self { rows, means, scales, limit, out } = self;
        let whole = means.len() - means.len() % V::WIDTH;
        let last_means = V::load_part(&means[whole..], 0.0);
        let last_scales = V::load_part(&scales[whole..], 0.0);
        for (row, out) in rows.zip(out.chunks_exact_mut(means.len())) {
            for start in (0..whole).step_by(V::WIDTH) {
                let centered = V::load(&row[start..]) - V::load(&means[start..]);
                let scaled = centered * V::load(&scales[start..]);
                scaled.clamp(-limit, limit).store(&mut out[start..]);
            }
            let scaled = (V::load_part(&row[whole..], 0.0) - last_means) * last_scales;
            scaled.clamp(-limit, limit).store_part(&mut out[whole..]);
        }
    }
}

/// Packs a row-major matrix as [`Panels::pack`] does, and sums each column on the way.
pub(crate) fn pack_and_sum<'a>(
    kernel: Kernel,
    matrix: &[f32],
    space: &'a mut [f32],
    sums: &mut [f32],
) -> Panels<'a> {
    let (depth, columns) = (matrix.len() / sums.len(), sums.len());
    let values = &mut space[..packed_len(depth, columns)];
    kernel.run(PackAndSum { matrix, values, sums });
    Panels { values, depth, columns }
}

struct PackAndSum<'a> {
    matrix: &'a [f32],
    values: &'a mut [f32],
    sums: &'a mut [f32],
}

impl Job for PackAndSum<'_> {
    #[inline(always)]
    fn run<V: Lanes>(self) {
        let columns = self.sums.len();
        let panel_len = self.matrix.len() / columns * PANEL;
        for (index, panel) in self.values.chunks_exact_mut(panel_len).enumerate() {
            for offset in (0..PANEL).step_by(V::WIDTH) {
                let start = (index * PANEL + offset).min(columns);
                let is_whole = start + V::WIDTH <= columns;
                let mut sum = V::splat(0.0);
                for (row, line) in
                    self.matrix.chunks_exact(columns).zip(panel.as_chunks_mut::<PANEL>().0)
                {
                    let part = &row[start..];
                    let lanes = if is_whole { V::load(part) } else { V::load_part(part, 0.0) };
                    lanes.store(&mut line[offset..]);
                    sum = sum + lanes;
                }
                sum.store_part(&mut self.sums[start..]);
            }
        }
    }
}

/// The sum of the squares of `values`.
pub(crate) fn sum_of_squares(kernel: Kernel, values: &[f32]) -> f32 {
    let mut total = 0.0;
    kernel.run(SumOfSquares { values, total: &mut total });
    total
}

struct SumOfSquares<'a> {
    values: &'a [f32],
    total: &'a mut f32,
}

impl Job for SumOfSquares<'_> {
    #[inline(always)]
    fn run<V: Lanes>(self) {
        let sums = fold(
            self.values,
            V::Eight::splat(0.0),
            0.0,
            #[inline(always)]
            |sums, x| x.mul_add(x, sums),
        );
        *self.total = sums.sum();
    }
}

/// `out[column] = sum of weight(row) * values[row, column]`, over the rows of a row-major matrix.
#[inline]
pub(crate) fn sum_rows(
    kernel: Kernel,
    values: &[f32],
    weight: impl Fn(usize) -> f32,
    out: &mut [f32],
) {
    kernel.run(RowSum { values, weight, out });
}

struct RowSum<'a, F> {
    values: &'a [f32],
    weight: F,
    out: &'a mut [f32],
}

impl<F: Fn(usize) -> f32> Job for RowSum<'_, F> {
    #[inline(always)]
    fn run<V: Lanes>(self) {
        /// Sums that do not wait for one another.
        const VECTORS: usize = 4;
        let width = self.out.len();
        let rows = || self.values.chunks_exact(width).enumerate();
        let mut column = 0;
        while column + VECTORS * V::WIDTH <= width {
            let mut sums = [V::splat(0.0); VECTORS];
            for (index, row) in rows() {
                let weight = V::splat((self.weight)(index));
                let part = &row[column..][..VECTORS * V::WIDTH];
                for (vector, sum) in sums.iter_mut().enumerate() {
                    *sum = V::load(&part[vector * V::WIDTH..]).mul_add(weight, *sum);
                }
            }
            for sum in sums {
                sum.store(&mut self.out[column..]);
                column += V::WIDTH;
            }
        }
        for column in (column..width).step_by(V::WIDTH) {
            let mut sum = V::splat(0.0);
            for (index, row) in rows() {
                sum =
                    V::load_part(&row[column..], 0.0).mul_add(V::splat((self.weight)(index)), sum);
            }
            sum.store_part(&mut self.out[column..]);
        }
    }
}
