//! The few operations that every ONNX operator is lowered to.
//!
//! Each is described for one agent and runs over a tile of agents. All values are floats: truth
//! is 1 or 0, and an index is a whole number.

mod conv;
mod copy;
mod dense;
mod map;
mod matmul;
mod pool;
mod reduce;
mod rows;
mod sample;
mod windows;

pub(crate) use conv::{Conv, Filters, Groups, ImageToPairs, Region, Regions};
pub(crate) use copy::{Concat, Gather, Scatter, Take, Transpose};
pub(crate) use dense::Dense;
pub(crate) use map::{Lines, Map, Stage};
pub(crate) use matmul::MatMul;
pub(crate) use pool::Pool;
pub(crate) use reduce::{ArgMax, Axis, Reduce, TopK};
pub(crate) use rows::{Rows, RowsMut};
pub(crate) use sample::{Choose, Normal, Randomness, Uniform};
pub(crate) use windows::Windows;

use crate::{Draws, Kernel};
use std::ops::Range;

/// A large layer is cut into steps of about this many multiply-adds a row, which is 1 µs of AVX2.
const STEP_COST: usize = 32_768;

/// Something that computes one tensor for each agent.
pub(crate) trait Compute: Send + Sync {
    /// Computes the given parts of the output, for every row.
    fn run(&self, frame: Frame, parts: Range<usize>);

    /// A line for the printed plan.
    fn describe(&self) -> String;

    /// The rough cost for one agent, in multiply-adds, given the output's length.
    fn cost(&self, len: usize) -> u64;

    /// How many equal pieces the work can be paused between.
    fn parts(&self) -> usize {
        1
    }

    /// The floats of temporary space needed. They do not survive a pause.
    fn workspace(&self) -> usize {
        0
    }

    /// The memory held in weights and tables.
    fn bytes(&self) -> usize {
        0
    }

    /// What it draws from the rows' random streams.
    fn randomness(&self) -> Randomness {
        Randomness::default()
    }
}

/// What an operation reads and writes.
pub(crate) struct Frame<'a> {
    pub(crate) kernel: Kernel,
    /// One for each row.
    pub(crate) draws: &'a [Draws],
    pub(crate) greedy: bool,
    pub(crate) temperature: f32,
    pub(crate) input: &'a dyn Fn(usize) -> Rows<'a>,
    pub(crate) out: RowsMut<'a>,
    pub(crate) workspace: &'a mut [f32],
}

impl Frame<'_> {
    fn rows(&self) -> usize {
        self.draws.len()
    }

    /// Calls `work` with the first input and the output: once if both are gapless, or else per row.
    fn for_each_run(&mut self, mut work: impl FnMut(&[f32], &mut [f32])) {
        let (input, rows) = ((self.input)(0), self.rows());
        if input.is_gapless() && self.out.is_gapless() {
            work(input.span(0..rows), self.out.span(0..rows));
        } else {
            (0..rows).for_each(|row| work(input.row(row), self.out.row(row)));
        }
    }
}
