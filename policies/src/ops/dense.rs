//! Matrix products with constant weights.

use super::{Compute, Frame, Rows, RowsMut, STEP_COST};
use crate::kernels::matrix::{Left, Product};
use crate::kernels::narrow::{Narrow, NarrowProduct};
use crate::kernels::packed::{PANEL, Packed};
use crate::kernels::quantize::{Quantized, quantize};
use crate::kernels::unary::Unary;
use std::ops::Range;
use std::sync::Arc;

/// Lines that are converted to integers at a time: eight register tiles of six.
const INT16_BLOCK: usize = 48;

/// `activation(x W + bias)`, for each of an agent's `lines`.
///
/// A graph is built with [`Packed`] weights, and then changes them to another form where that is
/// faster.
pub(crate) struct Dense<W = Packed> {
    pub(crate) weights: Arc<W>,
    /// Empty, or padded to whole panels.
    pub(crate) bias: Vec<f32>,
    pub(crate) activation: Option<Unary>,
    pub(crate) lines: usize,
}

impl Dense {
    pub(crate) fn with_weights<W>(&self, weights: Arc<W>) -> Dense<W> {
        Dense { weights, bias: self.bias.clone(), activation: self.activation, lines: self.lines }
    }
}

/// Some lines of a layer's input, and the columns of their output that are to be computed.
pub(crate) struct Block<'a> {
    kernel: crate::Kernel,
    lines: usize,
    input: Rows<'a>,
    out: RowsMut<'a>,
    columns: Range<usize>,
    workspace: &'a mut [f32],
}

/// One form of a layer's weights.
pub(crate) trait Weights: Sized + Send + Sync {
    /// The inputs and the outputs of one line.
    fn shape(&self) -> (usize, usize);
    /// The cost of one line, without its activation.
    fn cost(&self) -> usize;
    fn bytes(&self) -> usize;
    fn multiply(layer: &Dense<Self>, block: Block);

    fn label(&self) -> &'static str {
        ""
    }

    fn workspace(&self) -> usize {
        0
    }
}

impl Weights for Packed {
    fn shape(&self) -> (usize, usize) {
        (self.depth(), self.columns())
    }

    fn cost(&self) -> usize {
        self.depth() * self.columns().next_multiple_of(PANEL / 2)
    }

    fn bytes(&self) -> usize {
        self.bytes()
    }

    fn multiply(layer: &Dense, Block { kernel, lines, input, out, columns, .. }: Block) {
        let (right, bias, activation) = (layer.weights.panels(), &layer.bias[..], layer.activation);
        Product { right, bias, activation, columns, out: out.values, out_stride: out.stride }.run(
            kernel,
            &Left::Strided { values: input.values, rows: lines, stride: input.stride },
        );
    }
}

impl Weights for Narrow {
    fn shape(&self) -> (usize, usize) {
        self.shape()
    }

    fn cost(&self) -> usize {
        let (depth, columns) = self.shape();
        (depth + 64) * columns * 2
    }

    fn bytes(&self) -> usize {
        self.bytes()
    }

    fn multiply(layer: &Dense<Self>, Block { kernel, lines, input, mut out, .. }: Block) {
        NarrowProduct {
            matrix: &layer.weights,
            bias: &layer.bias,
            values: input.values,
            rows: lines,
            stride: input.stride,
            out: out.values,
            out_stride: out.stride,
        }
        .multiply(kernel);
        if let Some(function) = layer.activation {
            out.for_each_run(0..lines, |run| function.apply(kernel, run));
        }
    }
}

impl Weights for Quantized {
    fn shape(&self) -> (usize, usize) {
        (self.depth, self.pairs.columns())
    }

    fn cost(&self) -> usize {
        self.pairs.cost() * 4 / 3 + 6 * self.depth
    }

    fn bytes(&self) -> usize {
        self.bytes()
    }

    fn label(&self) -> &'static str {
        ", int16"
    }

    fn workspace(&self) -> usize {
        INT16_BLOCK * (self.pairs.depth() + 1)
    }

    fn multiply(
        layer: &Dense<Self>,
        Block { kernel, lines, input, out, columns, workspace }: Block,
    ) {
        let Quantized { pairs, scales: column_scales, depth } = &*layer.weights;
        let (values, row_scales) = workspace.split_at_mut(INT16_BLOCK * pairs.depth());
        for first in (0..lines).step_by(INT16_BLOCK) {
            let row_scales = &mut row_scales[..INT16_BLOCK.min(lines - first)];
            quantize(
                kernel,
                &input.values[first * input.stride..],
                input.stride,
                *depth,
                values,
                row_scales,
            );
            Product {
                right: pairs.panels(),
                bias: &layer.bias,
                activation: layer.activation,
                columns: columns.clone(),
                out: &mut out.values[first * out.stride..],
                out_stride: out.stride,
            }
            .run(kernel, &Left::Pairs { values, row_scales, column_scales });
        }
    }
}

impl<W: Weights> Dense<W> {
    fn columns_per_part(&self) -> usize {
        // Two panels at least, which is what the kernel wants for a few rows.
        let columns = STEP_COST / (self.lines * self.weights.shape().0);
        columns.max(1).next_multiple_of(2 * PANEL)
    }
}

pub(super) fn describe_epilogue(has_bias: bool, activation: Option<Unary>) -> String {
    let bias = if has_bias { ", bias" } else { "" };
    activation.map_or(bias.to_owned(), |function| format!("{bias}, {}", function.name()))
}

impl<W: Weights> Compute for Dense<W> {
    fn run(&self, mut frame: Frame, parts: Range<usize>) {
        let ((depth, width), step) = (self.weights.shape(), self.columns_per_part());
        let (kernel, workspace) = (frame.kernel, std::mem::take(&mut frame.workspace));
        let columns = parts.start * step..width.min(parts.end * step);
        if self.lines == 1 {
            let (lines, input) = (frame.rows(), (frame.input)(0));
            W::multiply(self, Block { kernel, lines, input, out: frame.out, columns, workspace });
        } else {
            frame.for_each_run(|input, values| {
                let (lines, input) = (input.len() / depth, Rows::gapless(input, depth));
                let (out, columns) = (RowsMut { values, width, stride: width }, columns.clone());
                W::multiply(self, Block { kernel, lines, input, out, columns, workspace });
            });
        }
    }

    fn describe(&self) -> String {
        let lines = if self.lines > 1 { format!("{} x ", self.lines) } else { String::new() };
        let (depth, columns) = self.weights.shape();
        let epilogue = describe_epilogue(!self.bias.is_empty(), self.activation);
        format!("dense {lines}{depth} -> {columns}{}{epilogue}", self.weights.label())
    }

    fn cost(&self, len: usize) -> u64 {
        self.lines as u64 * self.weights.cost() as u64
            + len as u64 * self.activation.map_or(0, Unary::cost)
    }

    fn parts(&self) -> usize {
        self.weights.shape().1.div_ceil(self.columns_per_part())
    }

    fn workspace(&self) -> usize {
        self.weights.workspace()
    }

    fn bytes(&self) -> usize {
        // An unrolled recurrent layer shares its weights between steps.
        self.weights.bytes().div_ceil(Arc::strong_count(&self.weights))
            + size_of_val(&self.bias[..])
    }
}
