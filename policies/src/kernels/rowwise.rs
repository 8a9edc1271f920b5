//! Kernels that look at a whole line of values: sums, softmax and standardisation.

use super::lanes::{EightLanes, Lanes, fold, map_in_place};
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

/// Writes the largest value of each line: the first of equal ones, or NaN if there is any.
pub(crate) fn max_lines(kernel: Kernel, values: &[f32], width: usize, out: &mut [f32]) {
    kernel.run(Maxima { values, width, out });
}

#[inline(always)]
fn sum<V: EightLanes>(line: &[f32]) -> f32 {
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
fn largest<V: EightLanes>(line: &[f32]) -> f32 {
    let lowest = f32::NEG_INFINITY;
    let lanes = fold(
        line,
        V::splat(lowest),
        lowest,
        #[inline(always)]
        |best, x| x.max(best),
    );
    lanes.to_array().into_iter().fold(lowest, |best, x| if x > best { x } else { best })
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
            *total = sum::<V::Eight>(line);
        }
    }
}

struct Maxima<'a> {
    values: &'a [f32],
    width: usize,
    out: &'a mut [f32],
}

impl Job for Maxima<'_> {
    #[inline(always)]
    fn run<V: Lanes>(self) {
        for (line, result) in self.values.chunks_exact(self.width).zip(self.out) {
            let has_nan = line.iter().fold(false, |found, value| found | value.is_nan());
            *result = match largest::<V::Eight>(line) {
                _ if has_nan => f32::NAN,
                // The lanes do not keep track of which zero came first.
                0.0 => line.iter().copied().find(|&value| value == 0.0).unwrap_or(0.0),
                peak => peak,
            };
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
        for line in self.values.chunks_exact_mut(self.width) {
            match self.function {
                LineFunction::Softmax => softmax::<V>(line),
                LineFunction::LogSoftmax => log_softmax::<V>(line),
                LineFunction::Standardize { epsilon } => standardize::<V>(line, epsilon),
            }
        }
    }
}

#[inline(always)]
fn softmax<V: Lanes>(line: &mut [f32]) {
    let peak = V::splat(largest::<V::Eight>(line));
    map_in_place(
        line,
        #[inline(always)]
        |x: V| math::exp(x - peak),
    );
    let total = V::splat(sum::<V::Eight>(line));
    map_in_place(
        line,
        #[inline(always)]
        |x: V| x / total,
    );
}

#[inline(always)]
fn log_softmax<V: Lanes>(line: &mut [f32]) {
    let peak = largest::<V::Eight>(line);
    let weights = fold(
        line,
        V::Eight::splat(0.0),
        f32::NEG_INFINITY,
        #[inline(always)]
        |total, x| total + math::exp(x - V::Eight::splat(peak)),
    );
    let log_total = math::ln(V::splat(weights.sum()));
    map_in_place(
        line,
        #[inline(always)]
        |x: V| x - V::splat(peak) - log_total,
    );
}

#[inline(always)]
fn standardize<V: Lanes>(line: &mut [f32], epsilon: f32) {
    let count = line.len() as f32;
    let mean = sum::<V::Eight>(line) / count;
    let squares = fold(
        line,
        V::Eight::splat(0.0),
        mean,
        #[inline(always)]
        |total, x| {
            let deviation = x - V::Eight::splat(mean);
            deviation.mul_add(deviation, total)
        },
    );
    let scale = V::splat(1.0 / (squares.sum() / count + epsilon).sqrt());
    map_in_place(
        line,
        #[inline(always)]
        |x: V| (x - V::splat(mean)) * scale,
    );
}
