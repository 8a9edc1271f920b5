//! Matrix products: with packed weights, and between two computed tensors.

use super::{Compute, Frame, STEP_COST};
use crate::kernels::matrix::{Left, Product};
use crate::kernels::packed::{PANEL, Packed, Panels, packed_len};
use crate::kernels::unary::Unary;
use std::ops::Range;
use std::sync::Arc;

/// `activation(x W + bias)`, for each of an agent's `lines`.
pub(crate) struct Dense {
    pub(crate) weights: Arc<Packed>,
    /// Empty, or padded to whole panels.
    pub(crate) bias: Vec<f32>,
    pub(crate) activation: Option<Unary>,
    pub(crate) lines: usize,
}

impl Dense {
    fn columns_per_part(&self) -> usize {
        // Two panels at least, which is what the kernel wants for a few rows.
        let columns = STEP_COST / (self.lines * self.weights.depth());
        columns.max(1).next_multiple_of(2 * PANEL)
    }
}

pub(super) fn describe_epilogue(has_bias: bool, activation: Option<Unary>) -> String {
    let bias = if has_bias { ", bias" } else { "" };
    activation.map_or(bias.to_owned(), |function| format!("{bias}, {}", function.name()))
}

impl Compute for Dense {
    fn run(&self, mut frame: Frame, parts: Range<usize>) {
        let (right, kernel) = (self.weights.panels(), frame.kernel);
        let step = self.columns_per_part();
        let multiply = |left: Left, out: &mut [f32], out_stride: usize| {
            let columns = parts.start * step..right.columns.min(parts.end * step);
            let (bias, activation) = (&self.bias[..], self.activation);
            Product { right, bias, activation, columns, out, out_stride }.run(kernel, &left);
        };
        if self.lines == 1 {
            let input = (frame.input)(0);
            let left =
                Left::Strided { values: input.values, rows: frame.rows(), stride: input.stride };
            multiply(left, frame.out.values, frame.out.stride);
        } else {
            frame.for_each_run(|values, out| {
                let left =
                    Left::Strided { values, rows: values.len() / right.depth, stride: right.depth };
                multiply(left, out, right.columns);
            });
        }
    }

    fn describe(&self) -> String {
        let lines = if self.lines > 1 { format!("{} x ", self.lines) } else { String::new() };
        let epilogue = describe_epilogue(!self.bias.is_empty(), self.activation);
        format!("dense {lines}{} -> {}{epilogue}", self.weights.depth(), self.weights.columns())
    }

    fn cost(&self, len: usize) -> u64 {
        let padded = (self.lines * self.weights.columns().next_multiple_of(PANEL / 2)) as u64;
        padded * self.weights.depth() as u64 + len as u64 * self.activation.map_or(0, Unary::cost)
    }

    fn parts(&self) -> usize {
        self.weights.columns().div_ceil(self.columns_per_part())
    }

    fn bytes(&self) -> usize {
        // An unrolled recurrent layer shares its weights between steps.
        self.weights.bytes().div_ceil(Arc::strong_count(&self.weights))
            + size_of_val(&self.bias[..])
    }
}

/// Products of `lines` by `depth` matrices with `depth` by `columns` ones.
pub(crate) struct MatMul {
    /// For each product, which matrix of each input it takes.
    pub(crate) pairs: Vec<(usize, usize)>,
    pub(crate) lines: usize,
    pub(crate) depth: usize,
    pub(crate) columns: usize,
}

impl MatMul {
    fn pairs_per_part(&self) -> usize {
        (STEP_COST / self.lines.saturating_mul(self.depth * self.columns)).max(1)
    }
}

impl Compute for MatMul {
    fn run(&self, mut frame: Frame, parts: Range<usize>) {
        let Self { lines, depth, columns, .. } = *self;
        let step = self.pairs_per_part();
        for row in 0..frame.rows() {
            let (lefts, rights) = ((frame.input)(0).row(row), (frame.input)(1).row(row));
            let products =
                self.pairs.iter().zip(frame.out.row(row).chunks_exact_mut(lines * columns));
            for (&(left, right), out) in products.take(parts.end * step).skip(parts.start * step) {
                let right = Panels::pack(
                    &rights[right * depth * columns..],
                    depth,
                    columns,
                    frame.workspace,
                );
                let left = Left::Strided {
                    values: &lefts[left * lines * depth..],
                    rows: lines,
                    stride: depth,
                };
                Product {
                    right,
                    bias: &[],
                    activation: None,
                    columns: 0..columns,
                    out,
                    out_stride: columns,
                }
                .run(frame.kernel, &left);
            }
        }
    }

    fn describe(&self) -> String {
        let Self { pairs, lines, depth, columns } = self;
        format!("matmul {} x [{lines}, {depth}] [{depth}, {columns}]", pairs.len())
    }

    fn cost(&self, _: usize) -> u64 {
        (self.pairs.len() as u64 * (self.lines as u64 + 4)).saturating_mul(self.workspace() as u64)
    }

    fn parts(&self) -> usize {
        self.pairs.len().div_ceil(self.pairs_per_part())
    }

    fn workspace(&self) -> usize {
        packed_len(self.depth, self.columns)
    }

    fn bytes(&self) -> usize {
        size_of_val(&self.pairs[..])
    }
}
