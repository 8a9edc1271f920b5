//! Keeps images in the layout that convolutions want, for as long as that is possible.
//!
//! ONNX puts an image's channels first, and the kernels want them last. So a convolution or a
//! pooling is added between two transpositions, and the second one is an [`Op::ChannelsFirst`]. An
//! operation that can work in either layout reads what is behind such a node, and ends in a new one.
//! Most of them are then never read, and are dropped.

use super::{Graph, Op, Precision, Value};
use crate::error::Result;
use crate::limits;
use crate::ops::Transpose;

/// The ways of a typical L1 cache.
const MOST_PLANES: usize = 8;

/// The sizes of a tensor of images, with all the spatial axes as one.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) struct ImageSizes {
    pub(crate) images: usize,
    pub(crate) channels: usize,
    pub(crate) pixels: usize,
}

impl ImageSizes {
    /// Of a shape whose channels come first.
    pub(crate) fn of(shape: &[usize]) -> Option<Self> {
        let [images, channels, ref space @ ..] = *shape else { return None };
        Some(Self { images, channels, pixels: space.iter().product() })
    }

    /// Takes `x` as images of these sizes, and puts their channels last.
    pub(super) fn channels_last(self, graph: &mut Graph, x: &Value) -> Result<Value> {
        channels_last(graph, &x.reshaped([self.images, self.channels, self.pixels])?)
    }

    /// The shape, by image, channel and pixel, of an operand of `len` values that each serve `repeat`
    /// of these in turn. It is `None` if the operand covers part of an axis.
    pub(super) fn of_operand(self, len: usize, repeat: usize) -> Option<[usize; 3]> {
        let Self { images, channels, pixels } = self;
        let axes = [(images, channels * pixels), (channels, pixels), (pixels, 1)];
        let shape = axes.map(|(size, stride)| {
            let is_covered = repeat <= stride && stride * size <= repeat * len;
            if is_covered { size } else { 1 }
        });
        (shape.iter().product::<usize>() == len).then_some(shape)
    }
}

/// Which axis of a shape with its channels first is this axis with them last.
pub(super) fn axis_with_channels_first(axis: usize, rank: usize) -> usize {
    match axis {
        0 => 0,
        _ if axis == rank - 1 => 1,
        _ => axis + 1,
    }
}

pub(super) fn with_channels_last(shape: &[usize]) -> Vec<usize> {
    (0..shape.len()).map(|axis| shape[axis_with_channels_first(axis, shape.len())]).collect()
}

/// The sizes of a value that is at hand with its channels last.
pub(super) fn hidden_image(graph: &Graph, x: &Value) -> Option<ImageSizes> {
    // Transpositions count towards no limit, so no rewrite adds them to a graph that is very large.
    let may_rewrite = graph.optimize && graph.nodes.len() < limits::OPERATIONS;
    match graph.nodes[x.node].op {
        Op::ChannelsFirst(Transpose { rows, columns }) if may_rewrite => {
            Some(ImageSizes { images: x.len() / (rows * columns), channels: columns, pixels: rows })
        }
        _ => None,
    }
}

/// Whether it is, and its own shape still says which axis has the channels.
pub(super) fn is_hidden_image(graph: &Graph, x: &Value) -> bool {
    hidden_image(graph, x).is_some_and(|sizes| Some(sizes) == ImageSizes::of(&x.shape))
}

/// Whether a convolution should read `x` with its channels first, as from a camera. That saves a
/// transposition, but int16 needs one, and many planes would push one another out of the cache.
pub(crate) fn is_best_left_in_planes(graph: &Graph, x: &Value) -> bool {
    let is_transposed = matches!(graph.nodes[x.node].op, Op::Transpose(_) | Op::ChannelsFirst(_));
    graph.optimize
        && graph.precision != Precision::Int16Conv
        && !is_transposed
        && x.shape[1] <= MOST_PLANES
}

/// Moves the second axis of `x` to the end.
pub(crate) fn channels_last(graph: &mut Graph, x: &Value) -> Result<Value> {
    let shape = with_channels_last(&x.shape);
    let wanted = Transpose { rows: x.shape[1], columns: x.shape[2..].iter().product() };
    let node = &graph.nodes[x.node];
    match node.op {
        _ if wanted.moves_nothing() => x.reshaped(shape),
        Op::Transpose(done) | Op::ChannelsFirst(done)
            if graph.optimize && done == wanted.inverse() =>
        {
            Ok(Value { node: node.inputs[0], shape, kind: x.kind })
        }
        _ => graph.add(Op::Transpose(wanted), &[x], shape, x.kind),
    }
}

/// Moves the last axis of `x` to second place.
pub(crate) fn channels_first(graph: &mut Graph, x: &Value) -> Result<Value> {
    let mut shape = x.shape.clone();
    shape[1..].rotate_right(1);
    let transpose = Transpose { rows: shape[2..].iter().product(), columns: shape[1] };
    if transpose.moves_nothing() {
        return x.reshaped(shape);
    }
    graph.add(Op::ChannelsFirst(transpose), &[x], shape, x.kind)
}
