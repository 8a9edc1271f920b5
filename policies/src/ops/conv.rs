//! Convolution, over padded images whose channels come last.

use super::dense::describe_epilogue;
use super::windows::{BLOCK, Block};
use super::{Compute, Frame, Windows};
use crate::kernels::channelwise::Channelwise;
use crate::kernels::matrix::{Left, Product, Taps};
use crate::kernels::packed::{PANEL, Packed};
use crate::kernels::quantize::{Quantized, quantize_image};
use crate::kernels::unary::Unary;
use std::ops::Range;

/// Matrix products whose rows are windows, read in place.
pub(crate) struct Conv {
    pub(crate) windows: Windows,
    /// What a window reads for its first group. Each group reads the channels after the last one's.
    pub(crate) taps: Taps,
    pub(crate) filters: Filters,
    pub(crate) activation: Option<Unary>,
}

pub(crate) enum Filters {
    Floats(Groups<Packed>),
    /// Their input comes from [`ImageToPairs`].
    Int16(Groups<Quantized>),
    /// Each channel is a group. The weights are by tap and then by channel.
    Depthwise {
        weights: Vec<f32>,
        bias: Vec<f32>,
    },
}

pub(crate) struct Groups<W> {
    /// The channels that each group reads.
    pub(crate) inputs: usize,
    /// The channels that each group writes.
    pub(crate) outputs: usize,
    /// Each group's weights, and its bias, which is empty or padded to whole panels.
    pub(crate) each: Vec<(W, Vec<f32>)>,
}

impl<W> Groups<W> {
    fn channels(&self) -> usize {
        self.each.len() * self.outputs
    }

    /// The lanes that a tap keeps busy.
    fn lanes(&self) -> usize {
        self.each.len() * self.outputs.next_multiple_of(PANEL / 2)
    }

    fn has_bias(&self) -> bool {
        !self.each[0].1.is_empty()
    }

    fn bytes(&self, of_weights: impl Fn(&W) -> usize) -> usize {
        self.each.iter().map(|(weights, bias)| of_weights(weights) + size_of_val(&bias[..])).sum()
    }
}

impl Conv {
    /// The rough cost of one window, without its activation.
    fn window_cost(&self) -> usize {
        let per_tap = match &self.filters {
            Filters::Floats(groups) => groups.lanes(),
            Filters::Int16(groups) => groups.lanes() * 4 / 3,
            Filters::Depthwise { bias, .. } => 2 * bias.len().max(PANEL / 2),
        };
        per_tap.saturating_mul(self.taps.len())
    }

    fn multiply_floats(&self, groups: &Groups<Packed>, block: &mut Block) {
        for (group, (weights, bias)) in groups.each.iter().enumerate() {
            let values = &block.values[group * groups.inputs..];
            let left = Left::Gathered { values, starts: block.starts, taps: &self.taps };
            let product = Product {
                right: weights.panels(),
                bias,
                activation: None,
                columns: 0..groups.outputs,
                out: &mut block.out[group * groups.outputs..],
                out_stride: groups.channels(),
            };
            product.run(block.kernel, &left);
        }
    }

    fn multiply_pairs(&self, groups: &Groups<Quantized>, block: &mut Block) {
        let mut row_scales = [0.0; BLOCK];
        for (scale, &end) in row_scales.iter_mut().zip(block.image_ends) {
            *scale = block.values[end - 1];
        }
        for (group, (weights, bias)) in groups.each.iter().enumerate() {
            let left = Left::GatheredPairs {
                values: &block.values[group * groups.inputs..],
                starts: block.starts,
                taps: &self.taps,
                row_scales: &row_scales,
                column_scales: &weights.scales,
            };
            let product = Product {
                right: weights.pairs.panels(),
                bias,
                activation: None,
                columns: 0..groups.outputs,
                out: &mut block.out[group * groups.outputs..],
                out_stride: groups.channels(),
            };
            product.run(block.kernel, &left);
        }
    }
}

impl Compute for Conv {
    fn run(&self, frame: Frame, parts: Range<usize>) {
        let windows = self.windows.in_parts(parts, self.window_cost());
        self.windows.for_each_block(frame, windows, |mut block| {
            match &self.filters {
                Filters::Floats(groups) => self.multiply_floats(groups, &mut block),
                Filters::Int16(groups) => self.multiply_pairs(groups, &mut block),
                Filters::Depthwise { weights, bias } => {
                    let Block { kernel, values, starts, ref mut out, .. } = block;
                    Channelwise { values, starts, taps: &self.taps, channels: bias.len(), out }
                        .convolve(kernel, weights, bias);
                }
            }
            if let Some(activation) = self.activation {
                activation.apply(block.kernel, block.out);
            }
        });
    }

    fn describe(&self) -> String {
        let (taps, channels, form, has_bias) = match &self.filters {
            Filters::Floats(groups) => (self.taps.len(), groups.channels(), "", groups.has_bias()),
            Filters::Int16(groups) => {
                (groups.each[0].0.depth, groups.channels(), ", int16", groups.has_bias())
            }
            Filters::Depthwise { bias, .. } => {
                (self.taps.len(), bias.len(), ", depthwise", bias.iter().any(|&bias| bias != 0.0))
            }
        };
        let epilogue = describe_epilogue(has_bias, self.activation);
        format!("conv {} x {taps} -> {channels}{form}{epilogue}", self.windows.count())
    }

    fn cost(&self, len: usize) -> u64 {
        let products = (self.windows.count() as u64).saturating_mul(self.window_cost() as u64);
        products.saturating_add(len as u64 * (4 + self.activation.map_or(0, Unary::cost)))
    }

    fn parts(&self) -> usize {
        self.windows.parts(self.window_cost())
    }

    fn bytes(&self) -> usize {
        let filters = match &self.filters {
            Filters::Floats(groups) => groups.bytes(Packed::bytes),
            Filters::Int16(groups) => groups.bytes(Quantized::bytes),
            Filters::Depthwise { weights, bias } => size_of::<f32>() * (weights.len() + bias.len()),
        };
        filters + self.windows.bytes() + self.taps.bytes()
    }
}

/// Converts each image to 16-bit integers. Each place holds its own value and the next one, and the
/// last place of an image's room holds its scale.
pub(crate) struct ImageToPairs {
    pub(crate) image_len: usize,
    /// The values in a window.
    pub(crate) depth: usize,
}

impl ImageToPairs {
    /// The floats that one image becomes: whole cache lines, with one to spare.
    pub(crate) fn room(&self) -> usize {
        (self.image_len + 1).next_multiple_of(PANEL)
    }
}

impl Compute for ImageToPairs {
    fn run(&self, mut frame: Frame, _: Range<usize>) {
        let kernel = frame.kernel;
        frame.for_each_run(|input, out| {
            let rooms = out.chunks_exact_mut(self.room());
            for (image, room) in input.chunks_exact(self.image_len).zip(rooms) {
                let scale = quantize_image(kernel, image, self.depth, &mut room[..image.len()]);
                room[room.len() - 1] = scale;
            }
        });
    }

    fn describe(&self) -> String {
        "convert to int16".into()
    }

    fn cost(&self, len: usize) -> u64 {
        8 * len as u64
    }
}
