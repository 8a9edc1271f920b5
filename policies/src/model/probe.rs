//! Reads any tensor of a graph by name, to compare Throng with another runtime.

use super::ModelSource;
use super::inputs::{bind_empty_inputs, lay_out_inputs};
use crate::aligned::AlignedFloats;
use crate::error::Result;
use crate::graph::{Buffer, Graph, Value};
use crate::import::Importer;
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

/// Binds every input of the graph to its part of one row, and returns the layout of that row.
pub(super) fn bind_every_input<'a>(
    source: &'a ModelSource,
    importer: &mut Importer<'a>,
) -> Result<Layout> {
    let inputs = &source.document.inputs;
    let filled = inputs.iter().filter(|input| source.empty_shape(input).is_none());
    let names = filled.map(|input| &input.name);
    let values = lay_out_inputs(source, &mut importer.graph, Buffer::Observations, names.clone())?;
    bind_empty_inputs(source, importer)?;
    for (name, value) in names.zip(values) {
        importer.bind(name, value);
    }
    let mut layout = Layout::default();
    for input in inputs {
        let shape =
            source.empty_shape(input).map_or_else(|| source.input_shape(&input.name), Ok)?;
        layout.push(&input.name, shape.into());
    }
    Ok(layout)
}

impl Probe {
    pub(super) fn new(source: &ModelSource, tensors: &[impl AsRef<str>]) -> Result<Self> {
        let mut importer = source.importer();
        let inputs = bind_every_input(source, &mut importer)?;
        let mut outputs = Vec::new();
        for name in tensors.iter().map(AsRef::as_ref) {
            outputs.push((name, importer.tensor(name)?));
        }
        Self::compile(importer.graph, inputs, outputs, source.kernel)
    }

    /// `inputs` is the layout of the graph's observations.
    pub(super) fn compile(
        graph: Graph,
        inputs: Layout,
        tensors: Vec<(&str, Value)>,
        kernel: Kernel,
    ) -> Result<Self> {
        let mut outputs = Layout::default();
        let mut values = Vec::new();
        for (name, value) in tensors {
            outputs.push(name, value.shape.clone().into());
            values.push(value);
        }
        crate::limits::element_count(&[outputs.width()], crate::limits::SCRATCH_VALUES)?;
        let program = Program::compile(graph, &values)?;
        let (scratch, draws) = (program.scratch(), vec![Draws::default(); program.tile_rows()]);
        Ok(Self { program, kernel, inputs, outputs, scratch, draws })
    }

    /// The rough cost of making up one row and running it, in multiply-adds.
    pub(super) fn row_cost(&self) -> u64 {
        let copied = (self.inputs.width() + self.outputs.width()) as u64;
        self.program.step_costs().iter().sum::<u64>() + 60 * copied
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
            let tile =
                Inputs { kernel: self.kernel, buffers, draws, greedy: true, temperature: 1.0 };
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
