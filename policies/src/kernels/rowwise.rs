//! Kernels that look at a whole line of values: sums, softmax and standardisation.

use super::lanes::{EIGHT, EightLanes, Lanes, fold, map_in_place};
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
        let Self { function, values, width } = self;
        match function {
            LineFunction::Softmax => {
                for line in values.chunks_exact_mut(width) {
                    softmax::<V>(line);
                }
            }
            LineFunction::LogSoftmax => {
                for line in values.chunks_exact_mut(width) {
                    log_softmax::<V>(line);
                }
            }
            LineFunction::Standardize { epsilon } => {
                let mut groups = values.chunks_exact_mut(4 * width);
                for lines in &mut groups {
                    standardize::<V, 4>(lines, epsilon);
                }
                for line in groups.into_remainder().chunks_exact_mut(width) {
                    standardize::<V, 1>(line, epsilon);
                }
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

/// Sums each of `LINES` lines with `step(total, x, line)`, in the order that [`sum`] has. One line
/// alone would keep the CPU waiting for each step.
#[inline(always)]
fn sum_each<V: EightLanes, const LINES: usize>(
    values: &[f32],
    neutrals: [f32; LINES],
    step: impl Fn(V, V, usize) -> V,
) -> [f32; LINES] {
    let width = values.len() / LINES;
    let lines: [_; LINES] =
        std::array::from_fn(|line| values[line * width..][..width].as_chunks::<EIGHT>());
    let mut totals = [V::splat(0.0); LINES];
    for chunk in 0..width / EIGHT {
        for (line, total) in totals.iter_mut().enumerate() {
            *total = step(*total, V::load(&lines[line].0[chunk]), line);
        }
    }
    let mut sums = [0.0; LINES];
    for (line, (sum, mut total)) in sums.iter_mut().zip(totals).enumerate() {
        let (_, tail) = lines[line];
        if !tail.is_empty() {
            total = step(total, V::load_part(tail, neutrals[line]), line);
        }
        *sum = total.sum();
    }
    sums
}

#[inline(always)]
fn standardize<V: Lanes, const LINES: usize>(values: &mut [f32], epsilon: f32) {
    let width = values.len() / LINES;
    let sums = sum_each::<V::Eight, LINES>(
        values,
        [0.0; LINES],
        #[inline(always)]
        |total, x, _| total + x,
    );
    let means = sums.map(|sum| sum / width as f32);
    let squares = sum_each::<V::Eight, LINES>(
        values,
        means,
        #[inline(always)]
        |total, x, line| {
            let deviation = x - V::Eight::splat(means[line]);
            deviation.mul_add(deviation, total)
        },
    );
    let scales = squares.map(|squares| 1.0 / (squares / width as f32 + epsilon).sqrt());
    for (index, line) in values.chunks_exact_mut(width).enumerate() {
        let (mean, scale) = (V::splat(means[index]), V::splat(scales[index]));
        map_in_place(
            line,
            #[inline(always)]
            |x: V| (x - mean) * scale,
        );
    }
}
