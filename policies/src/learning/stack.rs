//! A stack of dense layers, with its forward and backward passes.

use super::Activation;
use super::layer::{GradientScratch, Layer};
use crate::kernels::gradients::{swish_with_slopes, vectorized};
use crate::kernels::unary::Unary;
use crate::{AlignedFloats, Kernel};

/// The activation follows each layer but the last.
pub(super) struct Stack {
    layers: Vec<Layer>,
    activation: Activation,
}

/// Whether a pass keeps what the backward pass needs.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Pass {
    Act,
    Learn,
}

pub(super) struct StackWorkspace {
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

impl Stack {
    /// A stack whose parameters begin at `start`. Only one whose inputs come from other layers
    /// `needs_input_gradient`.
    pub(super) fn new(
        widths: &[usize],
        activation: Activation,
        mut start: usize,
        needs_input_gradient: bool,
    ) -> Self {
        let mut layers = Vec::new();
        for (index, pair) in widths.windows(2).enumerate() {
            let layer = Layer::new(pair[0], pair[1], start, index > 0 || needs_input_gradient);
            start = layer.parameters().end;
            layers.push(layer);
        }
        Self { layers, activation }
    }

    pub(super) fn layers(&self) -> &[Layer] {
        &self.layers
    }

    pub(super) fn layers_mut(&mut self) -> &mut [Layer] {
        &mut self.layers
    }

    pub(super) fn last(&self) -> &Layer {
        &self.layers[self.layers.len() - 1]
    }

    pub(super) fn workspace(&self, max_rows: usize) -> StackWorkspace {
        let room = |width: usize| AlignedFloats::zeros(max_rows * width);
        let outputs = || self.layers.iter().map(Layer::outputs);
        let first = &self.layers[0];
        let of_inputs = if first.has_input_gradient() { first.inputs() } else { 0 };
        let widest = outputs().fold(of_inputs, usize::max);
        StackWorkspace {
            rows: 0,
            values: [first.inputs()].into_iter().chain(outputs()).map(room).collect(),
            slopes: outputs().take(self.layers.len() - 1).map(room).collect(),
            gradient: room(widest),
            next_gradient: room(widest),
            scratch: GradientScratch::new(&self.layers, max_rows),
        }
    }

    /// Begins a pass of some rows, and returns the place for their inputs.
    pub(super) fn inputs<'a>(
        &self,
        workspace: &'a mut StackWorkspace,
        rows: usize,
    ) -> &'a mut [f32] {
        workspace.rows = rows;
        &mut workspace.values[0][..rows * self.layers[0].inputs()]
    }

    pub(super) fn forward(&self, kernel: Kernel, workspace: &mut StackWorkspace, pass: Pass) {
        let rows = workspace.rows;
        for (index, layer) in self.layers.iter().enumerate() {
            let (before, after) = workspace.values.split_at_mut(index + 1);
            let inputs = &before[index][..rows * layer.inputs()];
            let out = &mut after[0][..rows * layer.outputs()];
            let is_last = index + 1 == self.layers.len();
            match self.activation {
                _ if is_last => layer.forward(kernel, inputs, None, out),
                Activation::Relu => layer.forward(kernel, inputs, Some(Unary::Relu), out),
                Activation::Swish if pass == Pass::Learn => {
                    layer.forward(kernel, inputs, None, out);
                    swish_with_slopes(kernel, out, &mut workspace.slopes[index][..out.len()]);
                }
                Activation::Swish => layer.forward(kernel, inputs, Some(Unary::Swish), out),
            }
        }
    }

    /// The outputs of the last forward pass.
    pub(super) fn outputs<'a>(&self, workspace: &'a StackWorkspace) -> &'a [f32] {
        &workspace.values[self.layers.len()][..workspace.rows * self.last().outputs()]
    }

    /// The same, with the place for the gradient of the loss with respect to each.
    pub(super) fn outputs_and_gradient<'a>(
        &self,
        workspace: &'a mut StackWorkspace,
    ) -> (&'a [f32], &'a mut [f32]) {
        let len = workspace.rows * self.last().outputs();
        (&workspace.values[self.layers.len()][..len], &mut workspace.gradient[..len])
    }

    /// Writes the gradient of each layer's parameters, summed over the rows.
    pub(super) fn backward(
        &self,
        kernel: Kernel,
        workspace: &mut StackWorkspace,
        of_parameters: &mut [f32],
    ) {
        let StackWorkspace { rows, values, slopes, gradient, next_gradient, scratch } = workspace;
        for (index, layer) in self.layers.iter().enumerate().rev() {
            let inputs = &values[index][..*rows * layer.inputs()];
            let of_outputs = &gradient[..*rows * layer.outputs()];
            let out = &mut of_parameters[layer.parameters()];
            layer.parameter_gradient(kernel, inputs, of_outputs, scratch, out);
            if !layer.has_input_gradient() {
                return;
            }
            let of_inputs = &mut next_gradient[..inputs.len()];
            layer.input_gradient(kernel, of_outputs, of_inputs);
            match self.activation {
                _ if index == 0 => {}
                Activation::Relu => {
                    scale_each(kernel, of_inputs, inputs, |value| f32::from(value > 0.0))
                }
                Activation::Swish => {
                    scale_each(kernel, of_inputs, &slopes[index - 1], |slope| slope)
                }
            }
            std::mem::swap(gradient, next_gradient);
        }
    }

    /// What the backward pass has found, in a stack that needs it.
    pub(super) fn input_gradient<'a>(&self, workspace: &'a StackWorkspace) -> &'a [f32] {
        &workspace.gradient[..workspace.rows * self.layers[0].inputs()]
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
