//! A compiled graph: instructions over one arena of scratch memory, run a range of steps at a time.

mod arena;
mod plan;

use crate::aligned::AlignedFloats;
use crate::graph::{Buffer, Op};
use crate::ops::{Frame, Rows, RowsMut};
use crate::{Draws, Kernel};
use std::ops::Range;
use std::sync::Arc;

/// Where a tile's rows of one tensor lie in the arena.
#[derive(Clone)]
struct Region {
    /// The whole allocation, which may be shared with neighbours in a concatenation.
    block: Range<usize>,
    offset: usize,
    width: usize,
    stride: usize,
}

/// Where a tensor is read from.
#[derive(Clone)]
enum Place {
    Arena(Region),
    Input { buffer: Buffer, offset: usize, width: usize },
    Constant(Arc<Vec<f32>>),
}

struct Instruction {
    op: Op,
    inputs: Vec<Place>,
    out: Region,
    steps: Range<usize>,
}

/// The rows that a program runs on.
pub(crate) struct Inputs<'a> {
    pub(crate) kernel: Kernel,
    /// Indexed by [`Buffer`].
    pub(crate) buffers: [Rows<'a>; 3],
    /// One for each row.
    pub(crate) draws: &'a [Draws],
    pub(crate) greedy: bool,
    pub(crate) temperature: f32,
}

impl Place {
    /// `arena` gives the scratch memory from an index on.
    #[inline]
    fn rows<'a>(&'a self, inputs: &Inputs<'a>, arena: impl FnOnce(usize) -> &'a [f32]) -> Rows<'a> {
        match *self {
            Self::Arena(Region { ref block, offset, width, stride }) => {
                Rows { values: arena(block.start + offset), width, stride }
            }
            Self::Input { buffer, offset, width } => {
                let whole = inputs.buffers[buffer as usize];
                Rows { values: &whole.values[offset..], width, stride: whole.stride }
            }
            Self::Constant(ref values) => Rows::constant(values),
        }
    }
}

pub(crate) struct Program {
    instructions: Vec<Instruction>,
    outputs: Vec<Place>,
    step_costs: Vec<u64>,
    tile_rows: usize,
    arena_len: usize,
    workspace_len: usize,
    weight_bytes: usize,
}

impl Program {
    pub(crate) fn step_costs(&self) -> &[u64] {
        &self.step_costs
    }

    pub(crate) fn tile_rows(&self) -> usize {
        self.tile_rows
    }

    pub(crate) fn weight_bytes(&self) -> usize {
        self.weight_bytes
    }

    pub(crate) fn scratch(&self) -> AlignedFloats {
        AlignedFloats::zeros(self.arena_len + self.workspace_len)
    }

    /// Runs the steps in `steps` that exist, on one to [`Self::tile_rows`] rows.
    pub(crate) fn run(&self, scratch: &mut [f32], inputs: &Inputs, steps: Range<usize>) {
        let (arena, workspace) = scratch.split_at_mut(self.arena_len);
        let first =
            self.instructions.partition_point(|instruction| instruction.steps.end <= steps.start);
        for instruction in
            self.instructions[first..].iter().take_while(|next| next.steps.start < steps.end)
        {
            let Some(compute) = instruction.op.compute() else { continue };
            let Region { ref block, offset, width, stride } = instruction.out;
            // Each input lies wholly below or above the output, or is in place and is never fetched.
            let (below, rest) = arena.split_at_mut(block.start);
            let (out, above) = rest.split_at_mut(block.len());
            let (below, above) = (&*below, &*above);
            let from =
                |at: usize| if at < block.start { &below[at..] } else { &above[at - block.end..] };
            let frame = Frame {
                kernel: inputs.kernel,
                draws: inputs.draws,
                greedy: inputs.greedy,
                temperature: inputs.temperature,
                input: &|index| instruction.inputs[index].rows(inputs, from),
                out: RowsMut { values: &mut out[offset..], width, stride },
                workspace,
            };
            let own = &instruction.steps;
            compute.run(
                frame,
                steps.start.saturating_sub(own.start)..steps.end.min(own.end) - own.start,
            );
        }
    }

    /// An output, once every step has run.
    pub(crate) fn output<'a>(
        &'a self,
        index: usize,
        scratch: &'a [f32],
        inputs: &Inputs<'a>,
    ) -> Rows<'a> {
        self.outputs[index].rows(inputs, |at| &scratch[at..])
    }

    /// One line for each instruction.
    pub(crate) fn describe(&self) -> impl Iterator<Item = String> {
        self.instructions.iter().filter_map(|Instruction { op, out, steps, .. }| {
            let split =
                if steps.len() > 1 { format!(", in {} steps", steps.len()) } else { String::new() };
            Some(format!("{} ({} values{split})", op.compute()?.describe(), out.width))
        })
    }
}
