//! Operations that rewrite a copy of their first input.

use super::{Compute, Frame, Rows};
use crate::kernels::copy::copy;
use crate::kernels::{binary::Binary, rowwise::LineFunction, unary::Unary};
use std::ops::Range;

/// Values taken through a whole chain at once: 8 kB, so that they and an operand stay in L1.
const BLOCK: usize = 2048;
const SHORT_ROW: usize = 32;

/// One link of a [`Map`].
#[derive(Clone, Copy, Debug)]
pub(crate) enum Stage {
    Unary(Unary),
    /// Uses the next input, each of whose values serves `repeat` outputs in turn, cyclically.
    Binary {
        function: Binary,
        repeat: usize,
    },
}

/// A chain of element-wise functions.
pub(crate) struct Map {
    pub(crate) stages: Vec<Stage>,
    /// Whether its first input was computed straight into the output.
    pub(crate) in_place: bool,
}

impl Map {
    pub(crate) fn new(stage: Stage) -> Self {
        Self { stages: vec![stage], in_place: false }
    }
}

/// Some rows as one slice. Short rows with gaps are copied, which costs less than a call for each.
fn gapless<'a>(source: Rows<'a>, rows: Range<usize>, space: &'a mut [f32]) -> Option<&'a [f32]> {
    if source.is_gapless() {
        return Some(source.span(rows));
    }
    if source.width > SHORT_ROW || rows.len() == 1 {
        return None;
    }
    let space = &mut space[..rows.len() * source.width];
    for (row, slots) in rows.zip(space.chunks_exact_mut(source.width)) {
        copy(source.row(row), slots);
    }
    Some(space)
}

impl Compute for Map {
    fn run(&self, mut frame: Frame, _: Range<usize>) {
        let (kernel, rows, width) = (frame.kernel, frame.rows(), frame.out.width);
        let block_rows = (BLOCK / width).max(1);
        for first in (0..rows).step_by(block_rows) {
            let block = first..rows.min(first + block_rows);
            if !self.in_place {
                frame.out.copy_from((frame.input)(0), block.clone());
            }
            let mut next_input = 0;
            for &stage in &self.stages {
                let (out, block) = (&mut frame.out, block.clone());
                match stage {
                    Stage::Unary(function) => {
                        out.for_each_run(block, |run| function.apply(kernel, run))
                    }
                    Stage::Binary { function, repeat } => {
                        next_input += 1;
                        let operand = (frame.input)(next_input);
                        if operand.stride == 0 {
                            out.for_each_run(block, |run| {
                                function.apply(kernel, run, operand.row(0), repeat)
                            });
                        } else if out.is_gapless()
                            && operand.width * repeat == width
                            && let Some(operand) = gapless(operand, block.clone(), frame.workspace)
                        {
                            function.apply(kernel, out.span(block), operand, repeat);
                        } else {
                            block.for_each(|row| {
                                function.apply(kernel, out.row(row), operand.row(row), repeat)
                            });
                        }
                    }
                }
            }
        }
    }

    fn describe(&self) -> String {
        let name = |stage: &Stage| match stage {
            Stage::Unary(function) => function.name(),
            Stage::Binary { function, .. } => format!("{function:?}").to_lowercase(),
        };
        format!("map {}", self.stages.iter().map(name).collect::<Vec<_>>().join(", "))
    }

    fn cost(&self, len: usize) -> u64 {
        let cost = |stage: &Stage| match stage {
            Stage::Unary(function) => function.cost(),
            Stage::Binary { function: Binary::Pow | Binary::Fmod | Binary::Mod, .. } => 200,
            Stage::Binary { .. } => 4,
        };
        len as u64 * (2 + self.stages.iter().map(cost).sum::<u64>())
    }

    fn workspace(&self) -> usize {
        BLOCK
    }
}

/// A function of each line of `width` values.
pub(crate) struct Lines {
    pub(crate) function: LineFunction,
    pub(crate) width: usize,
}

impl Compute for Lines {
    fn run(&self, mut frame: Frame, _: Range<usize>) {
        let rows = 0..frame.rows();
        frame.out.copy_from((frame.input)(0), rows.clone());
        frame.out.for_each_run(rows, |run| self.function.apply(frame.kernel, run, self.width));
    }

    fn describe(&self) -> String {
        let name = match self.function {
            LineFunction::Softmax => "softmax",
            LineFunction::LogSoftmax => "log-softmax",
            LineFunction::Standardize { .. } => "standardize",
        };
        format!("{name} over {}", self.width)
    }

    fn cost(&self, len: usize) -> u64 {
        (len / self.width) as u64 * (600 + 25 * self.width as u64)
    }
}
