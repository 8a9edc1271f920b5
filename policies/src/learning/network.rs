//! A stack of dense layers, with its forward and backward passes.

use super::layer::{GradientScratch, Layer};
use super::orthogonal;
use crate::kernels::gradients::{swish_with_slopes, vectorized};
use crate::kernels::packed::packed_len;
use crate::kernels::unary::Unary;
use crate::{AlignedFloats, Draws, Kernel};
use serde::{Deserialize, Serialize};
use std::f32::consts::SQRT_2;

/// The function after each hidden layer.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Activation {
    /// `x * sigmoid(x)`.
    Swish,
    /// `max(x, 0)`.
    Relu,
}

/// The sizes of a [`Network`]. None of the layers is empty.
#[derive(Clone, Debug)]
pub struct Architecture {
    /// The values in an input row, in each hidden layer, and in an output row.
    pub widths: Vec<usize>,
    /// What follows each hidden layer.
    pub activation: Activation,
    /// Parameters that belong to no layer, and come after those that do.
    pub free_parameters: usize,
}

impl Architecture {
    /// The inputs and the outputs of each layer.
    fn layers(&self) -> impl Iterator<Item = (usize, usize)> {
        self.widths.windows(2).map(|pair| (pair[0], pair[1]))
    }

    /// How many parameters there are.
    pub fn parameters(&self) -> usize {
        let sizes = self.layers().map(|(inputs, outputs)| (inputs + 1).saturating_mul(outputs));
        sizes.fold(self.free_parameters, usize::saturating_add)
    }

    /// At least the memory of a network.
    pub fn network_bytes(&self) -> usize {
        let packed =
            |(inputs, outputs)| packed_len(inputs + 2, outputs) + packed_len(outputs, inputs);
        let floats = 2 * self.parameters() + self.layers().map(packed).sum::<usize>();
        floats.saturating_mul(size_of::<f32>())
    }

    /// At least the memory of a workspace for this many rows.
    pub fn workspace_bytes(&self, rows: usize) -> usize {
        let values: usize = self.widths.iter().sum();
        let slopes: usize = self.widths[1..].iter().sum();
        let row_floats = values + slopes + 3 * packed_len(1, self.widest_output()) + 2;
        let floats = row_floats.saturating_mul(rows).saturating_add(3 * values);
        floats.saturating_mul(size_of::<f32>())
    }

    fn widest_output(&self) -> usize {
        self.widths[1..].iter().copied().max().unwrap_or(0)
    }
}

/// Dense layers whose parameters are one flat list.
pub struct Network {
    architecture: Architecture,
    kernel: Kernel,
    parameters: Vec<f32>,
    layers: Vec<Layer>,
    /// Room to transpose the weights of any layer but the first.
    scratch: Vec<f32>,
}

/// What one thread needs to pass some rows through a [`Network`].
pub struct Workspace {
    rows: usize,
    /// The inputs, and then each layer's outputs.
    values: Vec<AlignedFloats>,
    /// For each hidden layer, the derivative of its swish. That of a ReLU shows in its output.
    slopes: Vec<AlignedFloats>,
    /// The gradient of the outputs of the layer that the backward pass has reached.
    gradient: AlignedFloats,
    next_gradient: AlignedFloats,
    scratch: GradientScratch,
}

impl Network {
    /// Starts with orthogonal weights, those of the last layer scaled by `output_gain`. Biases and
    /// free parameters are 0.
    pub fn new(architecture: Architecture, output_gain: f32, draws: Draws, kernel: Kernel) -> Self {
        let mut parameters = vec![0.0; architecture.parameters()];
        let mut layers: Vec<Layer> = Vec::new();
        for (index, (inputs, outputs)) in architecture.layers().enumerate() {
            let start = layers.last().map_or(0, |layer| layer.parameters().end);
            let is_last = index + 2 == architecture.widths.len();
            let gain = if is_last { output_gain } else { SQRT_2 };
            let weights = &mut parameters[start..start + inputs * outputs];
            orthogonal::fill(weights, outputs, gain, draws.fork(index as u64));
            layers.push(Layer::new(inputs, outputs, start));
        }
        let largest = layers[1..].iter().map(|layer| layer.parameters().len()).max();
        let scratch = vec![0.0; largest.unwrap_or(0)];
        let mut network = Self { architecture, kernel, parameters, layers, scratch };
        network.update(|_| {});
        network
    }

    /// The instruction set that it runs on.
    pub fn kernel(&self) -> Kernel {
        self.kernel
    }

    /// Its sizes.
    pub fn architecture(&self) -> &Architecture {
        &self.architecture
    }

    /// Each layer's weights, by input, and its biases; and then the free parameters.
    pub fn parameters(&self) -> &[f32] {
        &self.parameters
    }

    /// Where the free parameters begin.
    pub fn free_start(&self) -> usize {
        self.parameters.len() - self.architecture.free_parameters
    }

    pub(super) fn layers(&self) -> &[Layer] {
        &self.layers
    }

    /// Changes the parameters.
    pub fn update<T>(&mut self, change: impl FnOnce(&mut [f32]) -> T) -> T {
        let result = change(&mut self.parameters);
        for layer in &mut self.layers {
            layer.load(self.kernel, &self.parameters, &mut self.scratch);
        }
        result
    }

    /// Changes the last layer, so that each output `y` becomes `y * scale + offset`.
    pub fn rescale_outputs(&mut self, scale: f32, offset: f32) {
        let last = &self.layers[self.layers.len() - 1];
        let (all, bias_start) = (last.parameters(), last.bias_start());
        self.update(|parameters| {
            parameters[all.clone()].iter_mut().for_each(|value| *value *= scale);
            parameters[bias_start..all.end].iter_mut().for_each(|bias| *bias += offset);
        });
    }

    /// Makes a workspace for up to this many rows at a time.
    pub fn workspace(&self, max_rows: usize) -> Workspace {
        let architecture = &self.architecture;
        let widths = &architecture.widths;
        let room = |width: &usize| AlignedFloats::zeros(max_rows * width);
        Workspace {
            rows: 0,
            values: widths.iter().map(room).collect(),
            slopes: widths[1..widths.len() - 1].iter().map(room).collect(),
            gradient: room(&architecture.widest_output()),
            next_gradient: room(&architecture.widest_output()),
            scratch: GradientScratch::new(&self.layers, max_rows),
        }
    }

    /// Begins a pass of some rows, and returns the place for their inputs.
    pub fn inputs<'a>(&self, workspace: &'a mut Workspace, rows: usize) -> &'a mut [f32] {
        workspace.rows = rows;
        &mut workspace.values[0][..rows * self.layers[0].inputs()]
    }

    /// Computes the outputs of the rows that were given to [`Self::inputs`].
    pub fn forward<'a>(&self, workspace: &'a mut Workspace) -> &'a [f32] {
        self.run_layers(workspace, false);
        self.outputs(workspace).0
    }

    /// The same, but ready for [`Self::backward`]. It also returns the place for the gradient of
    /// the loss with respect to each output.
    pub fn forward_to_learn<'a>(&self, workspace: &'a mut Workspace) -> (&'a [f32], &'a mut [f32]) {
        self.run_layers(workspace, true);
        self.outputs(workspace)
    }

    fn run_layers(&self, workspace: &mut Workspace, keeps_slopes: bool) {
        let rows = workspace.rows;
        for (index, layer) in self.layers.iter().enumerate() {
            let (before, after) = workspace.values.split_at_mut(index + 1);
            let inputs = &before[index][..rows * layer.inputs()];
            let out = &mut after[0][..rows * layer.outputs()];
            let is_last = index + 1 == self.layers.len();
            match self.architecture.activation {
                _ if is_last => layer.forward(self.kernel, inputs, None, out),
                Activation::Relu => layer.forward(self.kernel, inputs, Some(Unary::Relu), out),
                Activation::Swish if keeps_slopes => {
                    layer.forward(self.kernel, inputs, None, out);
                    let slopes = &mut workspace.slopes[index][..out.len()];
                    swish_with_slopes(self.kernel, out, slopes);
                }
                Activation::Swish => layer.forward(self.kernel, inputs, Some(Unary::Swish), out),
            }
        }
    }

    fn outputs<'a>(&self, workspace: &'a mut Workspace) -> (&'a [f32], &'a mut [f32]) {
        let last = self.layers.len();
        let len = workspace.rows * self.architecture.widths[last];
        (&workspace.values[last][..len], &mut workspace.gradient[..len])
    }

    /// Writes the gradient of each layer's parameters, summed over the rows. The places of the free
    /// parameters are left as they are.
    pub fn backward(&self, workspace: &mut Workspace, of_parameters: &mut [f32]) {
        let Workspace { rows, values, slopes, gradient, next_gradient, scratch } = workspace;
        for (index, layer) in self.layers.iter().enumerate().rev() {
            let inputs = &values[index][..*rows * layer.inputs()];
            let of_outputs = &gradient[..*rows * layer.outputs()];
            let out = &mut of_parameters[layer.parameters()];
            layer.parameter_gradient(self.kernel, inputs, of_outputs, scratch, out);
            if index > 0 {
                let of_inputs = &mut next_gradient[..inputs.len()];
                layer.input_gradient(self.kernel, of_outputs, of_inputs);
                match self.architecture.activation {
                    Activation::Relu => {
                        scale_each(self.kernel, of_inputs, inputs, |value| f32::from(value > 0.0))
                    }
                    Activation::Swish => {
                        scale_each(self.kernel, of_inputs, &slopes[index - 1], |slope| slope)
                    }
                }
                std::mem::swap(gradient, next_gradient);
            }
        }
    }
}

/// Multiplies each value by the factor that its counterpart in `sources` gives.
#[inline]
fn scale_each(kernel: Kernel, values: &mut [f32], sources: &[f32], factor: impl Fn(f32) -> f32) {
    vectorized(
        kernel,
        #[inline(always)]
        || {
            for (value, &source) in values.iter_mut().zip(sources) {
                *value *= factor(source);
            }
        },
    );
}
