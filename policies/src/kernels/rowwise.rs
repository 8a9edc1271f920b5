//! Kernels that look at a whole line of values: sums, softmax and standardisation.

use super::lanes::{Lanes, fold, map_in_place};
use super::{Job, Kernel, math};

/// A function that rewrites each line in place.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum LineFunction {
    Softmax,
    LogSoftmax,
    /// Zero mean and unit variance.
    Standardize {
        epsilon: f32,
    },
}

impl LineFunction {
    pub(crate) fn apply(self, kernel: Kernel, values: &mut [f32], width: usize) {
        kernel.run(Rewrite { function: self, values, width });
    }
}

/// Writes the sum of each line of `width` values.
pub(crate) fn sum_lines(kernel: Kernel, values: &[f32], width: usize, out: &mut [f32]) {
    kernel.run(Sums { values, width, out });
}

#[inline(always)]
fn sum<V: Lanes>(line: &[f32]) -> f32 {
    fold(
        line,
        V::splat(0.0),
        0.0,
        #[inline(always)]
        |total, x| total + x,
    )
    .sum()
}

#[inline(always)]
fn largest<V: Lanes>(line: &[f32]) -> V {
    let lowest = f32::NEG_INFINITY;
    let lanes = fold(
        line,
        V::splat(lowest),
        lowest,
        #[inline(always)]
        |best, x| x.max(best),
    );
    V::splat(lanes.to_array().into_iter().fold(lowest, |best, x| if x > best { x } else { best }))
}

struct Sums<'a> {
    values: &'a [f32],
    width: usize,
    out: &'a mut [f32],
}

impl Job for Sums<'_> {
    #[inline(always)]
    fn run<V: Lanes>(self) {
        for (line, total) in self.values.chunks_exact(self.width).zip(self.out) {
            *total = sum::<V>(line);
        }
    }
}

struct Rewrite<'a> {
    function: LineFunction,
    values: &'a mut [f32],
    width: usize,
}

impl Job for Rewrite<'_> {
    #[inline(always)]
    fn run<V: Lanes>(self) {
        let zero = V::splat(0.0);
        for line in self.values.chunks_exact_mut(self.width) {
            match self.function {
                LineFunction::Softmax => {
                    let peak = largest::<V>(line);
                    map_in_place(
                        line,
                        #[inline(always)]
                        |x: V| math::exp(x - peak),
                    );
                    let total = V::splat(sum::<V>(line));
                    map_in_place(
                        line,
                        #[inline(always)]
                        |x: V| x / total,
                    );
                }
                LineFunction::LogSoftmax => {
                    let peak = largest::<V>(line);
                    let weights = fold(
                        line,
                        zero,
                        f32::NEG_INFINITY,
                        #[inline(always)]
                        |total, x| total + math::exp(x - peak),
                    );
                    let log_total = math::ln(V::splat(weights.sum()));
                    map_in_place(
                        line,
                        #[inline(always)]
                        |x: V| x - peak - log_total,
                    );
                }
                LineFunction::Standardize { epsilon } => {
                    let count = self.width as f32;
                    let mean = sum::<V>(line) / count;
                    let centre = V::splat(mean);
                    let squares = fold(
                        line,
                        zero,
                        mean,
                        #[inline(always)]
                        |total, x| (x - centre).mul_add(x - centre, total),
                    );
                    let scale = V::splat(1.0 / (squares.sum() / count + epsilon).sqrt());
                    map_in_place(
                        line,
                        #[inline(always)]
                        |x: V| (x - centre) * scale,
                    );
                }
            }
        }
    }
}
