//! Operations that collapse one axis.

use super::{Compute, Frame};
use crate::kernels::rowwise;
use crate::sampling::most_likely;
use std::ops::Range;

/// An axis of `size` entries, each `inner` values after the last.
#[derive(Clone, Copy)]
pub(crate) struct Axis {
    pub(crate) size: usize,
    pub(crate) inner: usize,
}

impl Axis {
    /// The axes in `range`, taken as one.
    pub(crate) fn of(shape: &[usize], range: Range<usize>) -> Self {
        Self { inner: shape[range.end..].iter().product(), size: shape[range].iter().product() }
    }
}

/// The sum or the largest value of each line. Other axes are folded by a [`Pool`](super::Pool).
pub(crate) struct Reduce {
    pub(crate) width: usize,
    pub(crate) is_sum: bool,
}

impl Compute for Reduce {
    fn run(&self, mut frame: Frame, _: Range<usize>) {
        let kernel = frame.kernel;
        let reduce = if self.is_sum { rowwise::sum_lines } else { rowwise::max_lines };
        frame.for_each_run(|input, out| reduce(kernel, input, self.width, out));
    }

    fn describe(&self) -> String {
        format!("reduce by {} over {}", if self.is_sum { "add" } else { "max" }, self.width)
    }

    fn cost(&self, len: usize) -> u64 {
        len as u64 * self.width as u64 * 6
    }
}

/// The index of the largest value on an axis. A NaN gives NaN, so that it is seen as a fault.
pub(crate) struct ArgMax {
    pub(crate) axis: Axis,
    pub(crate) prefer_last: bool,
}

impl Compute for ArgMax {
    fn run(&self, mut frame: Frame, _: Range<usize>) {
        let Axis { size, inner } = self.axis;
        frame.for_each_run(|input, out| {
            for (block, out) in input.chunks_exact(size * inner).zip(out.chunks_exact_mut(inner)) {
                for (offset, result) in out.iter_mut().enumerate() {
                    let scores = block[offset..].iter().copied().step_by(inner);
                    let best = match self.prefer_last {
                        true => most_likely(scores.rev()).map(|index| size - 1 - index),
                        false => most_likely(scores),
                    };
                    *result = best.map_or(f32::NAN, |index| index as f32);
                }
            }
        });
    }

    fn describe(&self) -> String {
        format!("arg-max over {}", self.axis.size)
    }

    fn cost(&self, len: usize) -> u64 {
        len as u64 * self.axis.size as u64 * 30
    }
}

/// The indices of the `count` largest values on an axis, largest first. A NaN gives NaN.
pub(crate) struct TopK {
    pub(crate) axis: Axis,
    pub(crate) count: usize,
}

impl Compute for TopK {
    fn run(&self, mut frame: Frame, _: Range<usize>) {
        let Axis { size, inner } = self.axis;
        frame.for_each_run(|input, out| {
            let blocks = input.chunks_exact(size * inner);
            for (block, out) in blocks.zip(out.chunks_exact_mut(self.count * inner)) {
                for offset in 0..inner {
                    let scores = block[offset..].iter().copied().step_by(inner);
                    let is_valid = !scores.clone().any(f32::is_nan);
                    // Each pick is the best of what ranks after the last one, so nothing is sorted.
                    let mut last = None;
                    for result in out[offset..].iter_mut().step_by(inner) {
                        let ranks = scores.clone().map(|score| -score).zip(0..size);
                        last = ranks
                            .filter(|&rank| last.is_none_or(|last| rank > last))
                            .reduce(|best, rank| if rank < best { rank } else { best });
                        *result = last.filter(|_| is_valid).map_or(f32::NAN, |rank| rank.1 as f32);
                    }
                }
            }
        });
    }

    fn describe(&self) -> String {
        format!("top {} of {}", self.count, self.axis.size)
    }

    fn cost(&self, len: usize) -> u64 {
        len as u64 * self.axis.size as u64 * 40
    }
}
