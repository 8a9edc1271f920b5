//! Convolution and pooling, over inputs that are already padded.

use super::dense::describe_epilogue;
use super::{Compute, Frame, STEP_COST};
use crate::kernels::matrix::{Left, Product, Taps};
use crate::kernels::packed::{PANEL, Packed};
use crate::kernels::unary::Unary;
use std::ops::Range;

/// Output positions that go through the matrix kernel together: eight tiles of six.
const BLOCK: usize = 48;

/// Where a sliding window lies within one channel.
pub(crate) struct Windows {
    /// The values in a channel of the input.
    pub(crate) plane: usize,
    /// The window's first value, for each output position.
    pub(crate) starts: Vec<u32>,
    /// The window's values, relative to its start.
    pub(crate) taps: Vec<u32>,
}

/// A matrix product whose rows are windows, read in place.
pub(crate) struct Conv {
    /// Each group's weights, and its bias padded to whole panels.
    pub(crate) groups: Vec<(Packed, Vec<f32>)>,
    pub(crate) activation: Option<Unary>,
    /// The images that one agent has.
    pub(crate) images: usize,
    /// The input values that one group covers in one image.
    pub(crate) group_len: usize,
    pub(crate) starts: Vec<u32>,
    pub(crate) taps: Taps,
}

impl Conv {
    fn group_channels(&self) -> usize {
        self.groups[0].0.columns()
    }

    fn positions_per_part(&self) -> usize {
        let each = (self.groups.len() * self.group_channels()).saturating_mul(self.taps.len());
        (STEP_COST / each).max(1).next_multiple_of(6)
    }

    /// Computes the windows at `sources` into the output positions at `targets`.
    fn run_block(&self, frame: &mut Frame, sources: &[usize], targets: &[usize]) {
        let (channels, positions) = (self.group_channels(), self.starts.len());
        for (group, (weights, bias)) in self.groups.iter().enumerate() {
            let values = &(frame.input)(0).values[group * self.group_len..];
            let (right, activation, out) =
                (weights.panels(), self.activation, &mut *frame.workspace);
            Product { right, bias, activation, columns: 0..channels, out, out_stride: channels }
                .run(frame.kernel, &Left::Gathered { values, starts: sources, taps: &self.taps });
            for channel in 0..channels {
                let plane = &mut frame.out.values[(group * channels + channel) * positions..];
                for (&target, &value) in
                    targets.iter().zip(frame.workspace[channel..].iter().step_by(channels))
                {
                    plane[target] = value;
                }
            }
        }
    }
}

impl Compute for Conv {
    fn run(&self, mut frame: Frame, parts: Range<usize>) {
        let step = self.positions_per_part();
        let input = (frame.input)(0);
        let (image_in, image_out) = (input.width / self.images, frame.out.width / self.images);
        let (mut sources, mut targets, mut count) = ([0; BLOCK], [0; BLOCK], 0);
        for row in 0..frame.rows() {
            for image in 0..self.images {
                for position in parts.start * step..self.starts.len().min(parts.end * step) {
                    sources[count] =
                        row * input.stride + image * image_in + self.starts[position] as usize;
                    targets[count] = row * frame.out.stride + image * image_out + position;
                    count += 1;
                    if count == BLOCK {
                        self.run_block(&mut frame, &sources, &targets);
                        count = 0;
                    }
                }
            }
        }
        self.run_block(&mut frame, &sources[..count], &targets[..count]);
    }

    fn describe(&self) -> String {
        let (taps, channels) = (self.taps.len(), self.groups.len() * self.group_channels());
        let epilogue = describe_epilogue(!self.groups[0].1.is_empty(), self.activation);
        format!("conv {} x {taps} -> {channels}{epilogue}", self.images * self.starts.len())
    }

    fn cost(&self, len: usize) -> u64 {
        let padded = (len / self.group_channels()
            * self.group_channels().next_multiple_of(PANEL / 2)) as u64;
        padded * self.taps.len() as u64 + len as u64 * (16 + self.activation.map_or(0, Unary::cost))
    }

    fn parts(&self) -> usize {
        self.starts.len().div_ceil(self.positions_per_part())
    }

    fn workspace(&self) -> usize {
        BLOCK * self.group_channels()
    }

    fn bytes(&self) -> usize {
        let weights = self.groups.iter().map(|(weights, bias)| weights.bytes() + 4 * bias.len());
        weights.sum::<usize>() + 4 * (self.starts.len() + self.taps.len())
    }
}

/// The largest value, or the sum, of each window of each channel.
pub(crate) struct Pool {
    pub(crate) windows: Windows,
    pub(crate) largest: bool,
}

impl Compute for Pool {
    fn run(&self, mut frame: Frame, _: Range<usize>) {
        let Windows { plane, starts, taps } = &self.windows;
        frame.for_each_run(|input, out| {
            for (plane, out) in input.chunks_exact(*plane).zip(out.chunks_exact_mut(starts.len())) {
                for (&start, result) in starts.iter().zip(out) {
                    let window = taps.iter().map(|&tap| plane[(start + tap) as usize]);
                    *result = match self.largest {
                        true => window.fold(f32::NEG_INFINITY, super::reduce::larger),
                        false => window.sum(),
                    };
                }
            }
        });
    }

    fn describe(&self) -> String {
        format!(
            "{}-pool over {}",
            if self.largest { "max" } else { "sum" },
            self.windows.taps.len()
        )
    }

    fn cost(&self, len: usize) -> u64 {
        len as u64 * self.windows.taps.len() as u64 * 24
    }

    fn bytes(&self) -> usize {
        4 * (self.windows.starts.len() + self.windows.taps.len())
    }
}
