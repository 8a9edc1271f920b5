//! Convolution, from padded images to images whose channels come last.

use super::dense::describe_epilogue;
use super::windows::{BLOCK, Block};
use super::{Compute, Frame, Windows};
use crate::AlignedFloats;
use crate::kernels::channelwise::Channelwise;
use crate::kernels::matrix::{Left, Product, Taps};
use crate::kernels::packed::{PANEL, Packed, Panels};
use crate::kernels::quantize::{Quantized, quantize_image};
use crate::kernels::unary::Unary;
use std::ops::Range;

/// With fewer images in a tile, the corners alone would not fill a register tile.
const MANY_IMAGES: usize = 4;

/// Matrix products whose rows are windows, read in place.
pub(crate) struct Conv {
    pub(crate) windows: Windows,
    /// What a window reads for its first group. Each group reads the channels after the last one's.
    pub(crate) taps: Taps,
    /// The same without the taps on padding, if that is worthwhile.
    pub(crate) regions: Option<Regions>,
    pub(crate) filters: Filters,
    pub(crate) activation: Option<Unary>,
}

/// Two ways to cover an image: for a tile of few images, and for one of many.
pub(crate) struct Regions {
    pub(crate) for_few: Vec<Region>,
    pub(crate) for_many: Vec<Region>,
}

/// Windows that need the same taps.
pub(crate) struct Region {
    pub(crate) windows: Range<usize>,
    pub(crate) taps: Taps,
}

pub(crate) enum Filters {
    Floats(Groups<Packed>),
    /// Their input comes from [`ImageToPairs`].
    Int16(Groups<Quantized>),
    /// Each channel is a group. The weights are by tap and then by channel.
    Depthwise {
        weights: AlignedFloats,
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

    /// Skipping taps would lose the sign of such a bias, where the image is all zeros.
    pub(crate) fn has_bias_of_negative_zero(&self) -> bool {
        let mut biases = self.each.iter().flat_map(|(_, bias)| bias);
        biases.any(|&bias| bias == 0.0 && bias.is_sign_negative())
    }

    /// Computes one group's channels of a block.
    fn multiply(
        &self,
        group: usize,
        left: &Left,
        right: Panels,
        activation: Option<Unary>,
        block: &mut Block,
    ) {
        let (_, bias) = &self.each[group];
        let product = Product {
            right,
            bias,
            activation,
            columns: 0..self.outputs,
            out: &mut block.out[group * self.outputs..],
            out_stride: self.channels(),
        };
        product.run(block.kernel, left);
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

    fn multiply_floats(
        groups: &Groups<Packed>,
        taps: &Taps,
        activation: Option<Unary>,
        block: &mut Block,
    ) {
        for (group, (weights, _)) in groups.each.iter().enumerate() {
            let values = &block.values[group * groups.inputs..];
            let left = Left::Gathered { values, starts: block.starts, taps };
            groups.multiply(group, &left, weights.panels(), activation, block);
        }
    }

    fn multiply_pairs(
        groups: &Groups<Quantized>,
        taps: &Taps,
        activation: Option<Unary>,
        block: &mut Block,
    ) {
        let mut row_scales = [0.0; BLOCK];
        let mut next = 0;
        for piece in block.pieces {
            row_scales[next..next + piece.len].fill(block.values[piece.image_end - 1]);
            next += piece.len;
        }
        for (group, (weights, _)) in groups.each.iter().enumerate() {
            let left = Left::GatheredPairs {
                values: &block.values[group * groups.inputs..],
                starts: block.starts,
                taps,
                row_scales: &row_scales,
                column_scales: &weights.scales,
            };
            groups.multiply(group, &left, weights.pairs.panels(), activation, block);
        }
    }

    fn run_windows(&self, frame: &mut Frame, windows: Range<usize>, taps: &Taps) {
        // Any other function is faster over all groups at once.
        let relu = self.activation.filter(Unary::is_relu);
        let afterwards = self.activation.filter(|function| !function.is_relu());
        self.windows.for_each_block(frame, windows, |mut block| {
            match &self.filters {
                Filters::Floats(groups) => Self::multiply_floats(groups, taps, relu, &mut block),
                Filters::Int16(groups) => Self::multiply_pairs(groups, taps, relu, &mut block),
                Filters::Depthwise { weights, bias } => {
                    let Block { kernel, values, starts, ref mut out, .. } = block;
                    Channelwise { values, starts, taps, channels: bias.len(), out }.convolve(
                        kernel,
                        weights,
                        bias,
                        relu.is_some(),
                    );
                }
            }
            if let Some(activation) = afterwards {
                activation.apply(block.kernel, block.out);
            }
        });
    }

    fn channels(&self) -> usize {
        match &self.filters {
            Filters::Floats(groups) => groups.channels(),
            Filters::Int16(groups) => groups.channels(),
            Filters::Depthwise { bias, .. } => bias.len(),
        }
    }
}

impl Compute for Conv {
    fn run(&self, mut frame: Frame, parts: Range<usize>) {
        let wanted = self.windows.in_parts(parts, self.window_cost());
        let Some(Regions { for_few, for_many }) = &self.regions else {
            return self.run_windows(&mut frame, wanted, &self.taps);
        };
        let has_many = frame.rows() * self.windows.images >= MANY_IMAGES;
        for Region { windows, taps } in if has_many { for_many } else { for_few } {
            let windows = windows.start.max(wanted.start)..windows.end.min(wanted.end);
            if !windows.is_empty() {
                self.run_windows(&mut frame, windows, taps);
            }
        }
    }

    fn describe(&self) -> String {
        let (taps, form, has_bias) = match &self.filters {
            Filters::Floats(groups) => (self.taps.len(), "", groups.has_bias()),
            Filters::Int16(groups) => (groups.each[0].0.depth, ", int16", groups.has_bias()),
            Filters::Depthwise { bias, .. } => {
                (self.taps.len(), ", depthwise", bias.iter().any(|&bias| bias != 0.0))
            }
        };
        let channels = self.channels();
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

    fn workspace(&self) -> usize {
        self.windows.workspace(self.channels())
    }

    fn bytes(&self) -> usize {
        let regions = self.regions.iter().flat_map(|all| all.for_few.iter().chain(&all.for_many));
        let tables = self.taps.bytes() + regions.map(|region| region.taps.bytes()).sum::<usize>();
        let filters = match &self.filters {
            Filters::Floats(groups) => groups.bytes(Packed::bytes),
            Filters::Int16(groups) => groups.bytes(Quantized::bytes),
            Filters::Depthwise { weights, bias } => size_of::<f32>() * (weights.len() + bias.len()),
        };
        filters + self.windows.bytes() + tables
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
