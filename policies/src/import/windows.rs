//! Convolution and pooling, in any number of dimensions.

use super::call::{Call, size, sizes};
use super::linear::finite_input;
use crate::error::{Result, ensure, error};
use crate::graph::{
    AxisReach, ConvLayer, Graph, Kind, Op, Value, channels_first, channels_last,
    is_best_left_in_planes, strides,
};
use crate::kernels::{binary::Binary, channelwise::Fold, matrix::Taps};
use crate::limits;
use crate::ops::{Pool, Windows};

/// How a window slides along one spatial axis.
struct Slide {
    kernel: usize,
    stride: usize,
    dilation: usize,
    pads: (usize, usize),
    /// Padding beyond `pads`, for a last window that `ceil_mode` lets hang over the edge.
    overhang: usize,
    positions: usize,
}

impl Slide {
    /// Where the window is within an image of this length.
    fn reach(&self, length: usize) -> AxisReach {
        let inside = |position: usize| {
            let first_at = |edge: usize| {
                edge.saturating_sub(position * self.stride).div_ceil(self.dilation).min(self.kernel)
            };
            first_at(self.pads.0)..first_at(self.pads.0 + length)
        };
        AxisReach { kernel: self.kernel, inside: (0..self.positions).map(inside).collect() }
    }
}

fn slides(call: &Call, x: &Value, kernel: &[usize]) -> Result<Vec<Slide>> {
    let rank = kernel.len();
    ensure!(
        rank > 0 && x.rank() == rank + 2,
        Invalid,
        "a window of {rank} dimensions does not fit {:?}",
        x.shape
    );
    let list = |name: &str, len: usize, default: i64| {
        let values = call
            .ints(name)?
            .filter(|values| !values.is_empty())
            .unwrap_or_else(|| vec![default; len]);
        let valid = values.len() == len && values.iter().all(|&value| value >= default);
        ensure!(valid, Invalid, "`{name}` must be {len} numbers of at least {default}");
        sizes(&values).map(|_| values)
    };
    let (strides, dilations, pads) =
        (list("strides", rank, 1)?, list("dilations", rank, 1)?, list("pads", 2 * rank, 0)?);
    let (auto_pad, ceil_mode) = (call.text("auto_pad", "NOTSET")?, call.flag("ceil_mode", false)?);
    let slide = |axis: usize| {
        let (length, stride) = (x.shape[2 + axis] as i64, strides[axis]);
        let extent = (kernel[axis] as i64 - 1) * dilations[axis] + 1;
        let same = ((length - 1) / stride * stride + extent - length).max(0);
        let (before, after) = match auto_pad.as_str() {
            "NOTSET" | "" => (pads[axis], pads[rank + axis]),
            "VALID" => (0, 0),
            "SAME_UPPER" => (same / 2, same - same / 2),
            "SAME_LOWER" => (same - same / 2, same / 2),
            other => return Err(error!(Invalid, "unknown `auto_pad` value `{other}`")),
        };
        let room = length + before + after - extent;
        let mut last = room.div_euclid(stride);
        if ceil_mode && room % stride != 0 && (last + 1) * stride < length + before {
            last += 1;
        }
        ensure!(
            kernel[axis] > 0 && length > 0 && last >= 0,
            Invalid,
            "a window of {kernel:?} does not fit {:?}",
            x.shape
        );
        Ok(Slide {
            kernel: kernel[axis],
            stride: size(stride)?,
            dilation: size(dilations[axis])?,
            pads: (size(before)?, size(after)?),
            overhang: size((last * stride - room).max(0))?,
            positions: size(last + 1)?,
        })
    };
    (0..rank).map(slide).collect()
}

/// Pads an image whose channels come last.
fn pad(
    graph: &mut Graph,
    image: &Value,
    slides: &[Slide],
    fill: f32,
    amount: fn(&Slide) -> (usize, usize),
) -> Result<Value> {
    let mut pads = vec![(0, 0); image.rank()];
    for (pad, slide) in pads[1..].iter_mut().zip(slides) {
        *pad = amount(slide);
    }
    graph.pad(image, &pads, fill)
}

fn all_padding(slide: &Slide) -> (usize, usize) {
    (slide.pads.0, slide.pads.1 + slide.overhang)
}

/// The windows over padded images whose channels come last, and where each pixel of one lies.
fn windows(graph: &mut Graph, shape: &[usize], slides: &[Slide]) -> Result<(Windows, Vec<u32>)> {
    let distances = strides(shape);
    let mut grid = |walk: fn(&Slide) -> (usize, usize)| -> Result<Vec<u32>> {
        let counts: Vec<_> = slides.iter().map(|slide| walk(slide).0).collect();
        graph.budget.charge(limits::element_count(&counts, limits::ACTIVATION_VALUES)?)?;
        Ok(slides.iter().zip(&distances[1..]).fold(vec![0], |outer, (slide, &distance)| {
            let (count, step) = walk(slide);
            let along =
                |start: u32| (0..count).map(move |index| start + (index * step * distance) as u32);
            outer.into_iter().flat_map(along).collect()
        }))
    };
    let starts = grid(|slide| (slide.positions, slide.stride))?;
    let pixels = grid(|slide| (slide.kernel, slide.dilation))?;
    Ok((Windows { images: shape[0], starts, pixels: Vec::new() }, pixels))
}

fn output_shape(images: usize, channels: usize, slides: &[Slide]) -> Vec<usize> {
    let positions = slides.iter().map(|slide| slide.positions);
    [images].into_iter().chain(positions).chain([channels]).collect()
}

pub(super) fn conv(call: &mut Call) -> Result<Value> {
    let (x, weights, bias) = (call.input(0)?, call.input(1)?, finite_input(call, 2)?);
    let group_count = size(call.int("group", 1)?)?;
    let misfit = || {
        error!(
            Invalid,
            "weights of {:?} in {group_count} groups do not fit {:?}", weights.shape, x.shape
        )
    };
    let [channels, inputs, ref kernel @ ..] = weights.shape[..] else { return Err(misfit()) };
    let slides = slides(call, &x, kernel)?;
    if weights.len() == 0
        || x.len() == 0
        || inputs.checked_mul(group_count) != Some(x.shape[1])
        || channels % group_count != 0
    {
        return Err(misfit());
    }
    let bias = bias.map(|bias| bias.reshaped([channels])).transpose()?;
    let graph = &mut *call.graph;
    let has_padding = slides.iter().any(|slide| all_padding(slide) != (0, 0));
    let (image, shape, channel_distance);
    if group_count == 1 && !has_padding && is_best_left_in_planes(graph, &x) {
        shape = [&x.shape[..1], &x.shape[2..], &[1]].concat();
        channel_distance = x.shape[2..].iter().product();
        image = x.clone();
    } else {
        let unpadded = channels_last(graph, &x)?;
        image = pad(graph, &unpadded, &slides, 0.0, all_padding)?;
        shape = image.shape.clone();
        channel_distance = 1;
    }
    let (windows, pixels) = windows(graph, &shape, &slides)?;
    let reach_values =
        slides.iter().map(|slide| slide.positions.saturating_mul(4)).fold(0, usize::saturating_add);
    let mut axes = Vec::new();
    if has_padding && graph.budget.charge_if_spare(reach_values) {
        axes.extend(slides.iter().zip(&x.shape[2..]).map(|(slide, &length)| slide.reach(length)));
    }
    let layer =
        ConvLayer { weights, bias, groups: group_count, windows, pixels, channel_distance, axes };
    let result = layer.add(graph, &image, output_shape(x.shape[0], channels, &slides))?;
    channels_first(graph, &result)
}

fn pool_slides(call: &Call, x: &Value) -> Result<Vec<Slide>> {
    slides(call, x, &sizes(&call.ints("kernel_shape")?.unwrap_or_default())?)
}

fn pool(graph: &mut Graph, padded: &Value, slides: &[Slide], fold: Fold) -> Result<Value> {
    let (windows, pixels) = windows(graph, &padded.shape, slides)?;
    let channels = padded.shape[padded.rank() - 1];
    let pool = Pool { windows, taps: Taps::new(&pixels), channels, fold };
    let shape = output_shape(padded.shape[0], channels, slides);
    graph.add(Op::other(pool), &[padded], shape, padded.kind)
}

pub(super) fn max_pool(call: &mut Call) -> Result<Value> {
    let x = call.input(0)?;
    let slides = pool_slides(call, &x)?;
    let graph = &mut *call.graph;
    let image = channels_last(graph, &x)?;
    let padded = pad(graph, &image, &slides, f32::NEG_INFINITY, all_padding)?;
    let maxima = pool(graph, &padded, &slides, Fold::FirstLargest)?;
    channels_first(graph, &maxima)
}

pub(super) fn average_pool(call: &mut Call) -> Result<Value> {
    let x = call.input(0)?;
    let (slides, padding_counts) = (pool_slides(call, &x)?, call.flag("count_include_pad", false)?);
    let graph = &mut *call.graph;
    let image = channels_last(graph, &x)?;
    let padded = pad(graph, &image, &slides, 0.0, all_padding)?;
    let sums = pool(graph, &padded, &slides, Fold::Sum)?;
    // Pooling a channel of ones gives the number of values that count in each window.
    let ones = graph.filled([&[1], &x.shape[2..], &[1]].concat(), 1.0, Kind::Float)?;
    let ones = pad(graph, &ones, &slides, padding_counts.into(), |slide| slide.pads)?;
    let ones = pad(graph, &ones, &slides, 0.0, |slide| (0, slide.overhang))?;
    let counts = pool(graph, &ones, &slides, Fold::Sum)?;
    let means = match graph.as_uniform(&counts) {
        Some(count) => graph.binary_scalar(&sums, Binary::Div, count)?,
        None => graph.binary(&sums, Binary::Div, &counts)?,
    };
    channels_first(graph, &means)
}
