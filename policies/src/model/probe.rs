//! Reads any tensor of a graph by name, to compare Throng with another runtime.

use super::ModelSource;
use super::compile::lay_out_inputs;
use crate::aligned::AlignedFloats;
use crate::error::Result;
use crate::graph::Buffer;
use crate::ops::Rows;
use crate::program::{Inputs, Program};
use crate::{Draws, Kernel, Layout};

/// A graph compiled for chosen tensors, with no contract and the noise off.
///
/// Made by [`ModelSource::probe`]. Booleans and integers are written as floats.
pub struct Probe {
    program: Program,
    kernel: Kernel,
    inputs: Layout,
    outputs: Layout,
    scratch: AlignedFloats,
    draws: Vec<Draws>,
}

impl Probe {
    pub(super) fn new(source: &ModelSource, tensors: &[impl AsRef<str>]) -> Result<Self> {
        let mut importer = source.importer();
        let names = source.document.inputs.iter().map(|input| &input.name);
        let (mut inputs, mut outputs) = (Layout::default(), Layout::default());
        for (name, value) in names.clone().zip(lay_out_inputs(
            source,
            &mut importer.graph,
            Buffer::Observations,
            names,
        )?) {
            inputs.push(name, value.shape.clone().into());
            importer.bind(name, value);
        }
        let mut values = Vec::new();
        for name in tensors {
            let value = importer.tensor(name.as_ref())?;
            outputs.push(name.as_ref(), value.shape.clone().into());
            values.push(value);
        }
        crate::limits::element_count(&[outputs.width()], crate::limits::SCRATCH_VALUES)?;
        let program = Program::compile(importer.graph, &values)?;
        let (scratch, draws) = (program.scratch(), vec![Draws::default(); program.tile_rows()]);
        Ok(Self { program, kernel: source.kernel, inputs, outputs, scratch, draws })
    }

    /// An input row: every graph input, with its shape at batch 1.
    pub fn inputs(&self) -> &Layout {
        &self.inputs
    }

    /// An output row: the tensors that were asked for.
    pub fn outputs(&self) -> &Layout {
        &self.outputs
    }

    /// Runs `rows` rows as one batch, without allocating.
    ///
    /// # Panics
    /// If a slice does not hold `rows` rows of its layout.
    pub fn run(&mut self, rows: usize, inputs: &[f32], outputs: &mut [f32]) {
        let (input_width, output_width) = (self.inputs.width(), self.outputs.width());
        assert_eq!((inputs.len(), outputs.len()), (rows * input_width, rows * output_width));
        for first in (0..rows).step_by(self.draws.len()) {
            let draws = &self.draws[..self.draws.len().min(rows - first)];
            let buffers = [
                Rows::gapless(&inputs[first * input_width..], input_width),
                Rows::default(),
                Rows::default(),
            ];
            let tile = Inputs { kernel: self.kernel, buffers, draws, greedy: true };
            self.program.run(&mut self.scratch, &tile, 0..usize::MAX);
            for (index, field) in self.outputs.fields().iter().enumerate() {
                let tensor = self.program.output(index, &self.scratch, &tile);
                for row in 0..draws.len() {
                    outputs[(first + row) * output_width..][field.columns()]
                        .copy_from_slice(tensor.row(row));
                }
            }
        }
    }
}
