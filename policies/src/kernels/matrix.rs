//! The matrix product behind dense layers, convolutions and attention.
//!
//! Every output starts from its bias and is one multiply-add chain in input order. The shape of
//! the register tile therefore changes the speed and never the bits.

use super::Kernel;
use super::addressing::{GatheredRows, StridedRows};
use super::arithmetic::{Floats, Pairs};
use super::epilogue::Epilogue;
use super::packed::{PANEL, Panels};
use super::tiles::Group;
use super::unary::Unary;
use std::ops::Range;

/// Values finished before their activation runs: 24 kB, which stays in L1.
const GROUP_VALUES: usize = 48 * 8 * PANEL;

/// One step of a sum.
#[derive(Clone, Copy, Debug)]
pub(super) struct Tap {
    /// Where its input lies, from the start of the row.
    pub(super) offset: u32,
    /// Where its weights lie, from the start of a panel.
    pub(super) weights: u32,
}

/// The steps of a sum over inputs that are not side by side.
#[derive(Debug)]
pub(crate) struct Taps {
    steps: Vec<Tap>,
    depth: usize,
    reach: usize,
    is_filtered: bool,
}

impl Taps {
    /// From the offset of the input for each line of weights.
    pub(crate) fn new(offsets: &[u32]) -> Self {
        let reach = offsets.iter().max().map_or(0, |&last| (last as usize).saturating_add(1));
        let step = |(line, &offset)| Tap { offset, weights: (line * PANEL) as u32 };
        let steps = offsets.iter().enumerate().map(step).collect();
        Self { steps, depth: offsets.len(), reach, is_filtered: false }
    }

    /// Becomes the steps down a column of a row-major matrix. It allocates only to grow.
    #[cfg(feature = "learning")]
    pub(crate) fn set_to_column(&mut self, rows: usize, stride: usize) {
        let reach = super::addressing::span(rows, stride, 1);
        assert!(u32::try_from(reach.max(rows.saturating_mul(PANEL))).is_ok());
        let step = |row| Tap { offset: (row * stride) as u32, weights: (row * PANEL) as u32 };
        self.steps.clear();
        self.steps.extend((0..rows).map(step));
        self.depth = rows;
        self.reach = reach;
        self.is_filtered = false;
    }

    /// Only the steps whose line of weights passes a test.
    pub(crate) fn filtered(&self, keeps: impl Fn(usize) -> bool) -> Self {
        let mut steps = self.steps.clone();
        steps.retain(|step| keeps(step.weights as usize / PANEL));
        steps.shrink_to_fit();
        Self { steps, is_filtered: true, ..*self }
    }

    pub(crate) fn len(&self) -> usize {
        self.steps.len()
    }

    pub(crate) fn bytes(&self) -> usize {
        size_of_val(&self.steps[..])
    }

    pub(super) fn steps(&self) -> &[Tap] {
        &self.steps
    }

    /// The lines of weights, including those that are skipped.
    pub(super) fn depth(&self) -> usize {
        self.depth
    }

    /// More than the largest offset.
    pub(super) fn reach(&self) -> usize {
        self.reach
    }
}

/// The left-hand side of a product.
pub(crate) enum Left<'a> {
    /// Contiguous rows, `stride` apart.
    Strided { values: &'a [f32], rows: usize, stride: usize },
    /// Rows read in place through a table, so that a convolution needs no unfolded copy.
    Gathered { values: &'a [f32], starts: &'a [usize], taps: &'a Taps },
    /// Gapless rows of 16-bit pairs, for a right-hand side of the same. A sum is multiplied by its
    /// row's scale and its column's, which are padded to whole panels.
    Pairs { values: &'a [f32], row_scales: &'a [f32], column_scales: &'a [f32] },
    /// Both of those at once.
    GatheredPairs {
        values: &'a [f32],
        starts: &'a [usize],
        taps: &'a Taps,
        row_scales: &'a [f32],
        column_scales: &'a [f32],
    },
}

/// `out[row, column] = activation(bias[column] + left[row, ..] . right[.., column])`.
pub(crate) struct Product<'a> {
    pub(crate) right: Panels<'a>,
    /// Empty, or padded to whole panels.
    pub(crate) bias: &'a [f32],
    pub(crate) activation: Option<Unary>,
    /// The columns to compute. They start on a panel, and end on one or at the matrix's edge.
    pub(crate) columns: Range<usize>,
    pub(crate) out: &'a mut [f32],
    pub(crate) out_stride: usize,
}

impl Product<'_> {
    pub(crate) fn run(mut self, kernel: Kernel, left: &Left) {
        let depth = self.right.depth;
        let rows = match *left {
            Left::Strided { rows, .. } => rows,
            Left::Gathered { starts, .. } | Left::GatheredPairs { starts, .. } => starts.len(),
            Left::Pairs { row_scales, .. } => row_scales.len(),
        };
        if rows == 0 {
            return;
        }
        let clears_negative_zero = matches!(left, Left::Gathered { taps, .. } if taps.is_filtered);
        let has_relu = self.activation.take_if(|function| function.is_relu()).is_some();
        let epilogue = Epilogue { clears_negative_zero, has_relu };
        let group = match self.activation {
            Some(_) => (GROUP_VALUES / rows).max(1).next_multiple_of(4 * PANEL),
            None => self.columns.len().max(1),
        };
        for start in self.columns.clone().step_by(group) {
            let columns = start..self.columns.end.min(start + group);
            let (product, part) = (&mut self, columns.clone());
            match *left {
                Left::Strided { values, stride, .. } => {
                    let left = StridedRows::new(values, rows, stride, depth);
                    kernel.run(Group::new(product, left, Floats, epilogue, part));
                }
                Left::Gathered { values, starts, taps } => {
                    let left = GatheredRows::new(values, starts, taps);
                    kernel.run(Group::new(product, left, Floats, epilogue, part));
                }
                Left::Pairs { values, row_scales, column_scales } => {
                    let left = StridedRows::new(values, rows, depth, depth);
                    let numbers = Pairs { row_scales, column_scales };
                    kernel.run(Group::new(product, left, numbers, epilogue, part));
                }
                Left::GatheredPairs { values, starts, taps, row_scales, column_scales } => {
                    let left = GatheredRows::new(values, starts, taps);
                    let numbers = Pairs { row_scales, column_scales };
                    kernel.run(Group::new(product, left, numbers, epilogue, part));
                }
            }
            if let Some(activation) = self.activation {
                let block = &mut self.out[start..(rows - 1) * self.out_stride + columns.end];
                activation.apply_to_rows(kernel, block, columns.len(), self.out_stride);
            }
        }
    }
}
