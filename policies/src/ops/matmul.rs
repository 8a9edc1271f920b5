//! Matrix products between two computed tensors, as attention has.

use super::{Compute, Frame, STEP_COST};
use crate::kernels::matrix::{Left, Product};
use crate::kernels::packed::{Panels, packed_len};
use std::ops::Range;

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
