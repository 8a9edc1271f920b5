//! One dense layer of a network, with its weights laid out for the kernels.

use crate::kernels::gradients::{pack_and_sum, sum_rows};
use crate::kernels::matrix::{Left, Product, Taps};
use crate::kernels::narrow::{Narrow, NarrowProduct};
use crate::kernels::packed::{Packed, Panels, packed_len};
use crate::kernels::transpose::transpose;
use crate::kernels::unary::Unary;
use crate::{AlignedFloats, Kernel};
use std::ops::Range;

/// Its parameters are a row-major matrix with a row for each input, and a last row of biases. They
/// belong to the network, which passes them to [`Layer::load`] whenever they change.
pub(super) struct Layer {
    /// Where they lie among the network's.
    parameters: Range<usize>,
    weights: Packed,
    /// Used in place of `weights` wherever a loaded model would do so.
    narrow: Option<Narrow>,
    /// Padded to whole panels.
    bias: Vec<f32>,
    /// For the gradient of its inputs, which a layer that reads the observations does not need.
    transposed: Option<Packed>,
}

/// What [`Layer::parameter_gradient`] works in.
pub(super) struct GradientScratch {
    /// The gradient of the outputs, packed; or the gradient of a few columns of weights.
    values: AlignedFloats,
    /// With these, the matrix kernel reads the columns of the inputs as its rows.
    column_starts: Vec<usize>,
    column_taps: Taps,
}

impl GradientScratch {
    /// For any of these layers, with up to this many rows.
    pub(super) fn new(layers: &[Layer], rows: usize) -> Self {
        let widest = layers.iter().map(Layer::inputs).max().unwrap_or(0);
        let packed = layers.iter().map(|layer| packed_len(rows, layer.outputs())).max();
        let mut column_taps = Taps::new(&[]);
        column_taps.set_to_column(rows, 1);
        Self {
            values: AlignedFloats::zeros(packed.unwrap_or(0).max(widest)),
            column_starts: (0..widest).collect(),
            column_taps,
        }
    }
}

impl Layer {
    /// A layer whose parameters begin at `start`.
    pub(super) fn new(
        inputs: usize,
        outputs: usize,
        start: usize,
        has_input_gradient: bool,
    ) -> Self {
        let zeros = |depth, columns| Packed::new(depth, columns, false, std::iter::empty());
        let weights = zeros(inputs, outputs);
        Self {
            parameters: start..start + (inputs + 1) * outputs,
            narrow: Narrow::new(&weights),
            weights,
            bias: vec![0.0; packed_len(1, outputs)],
            transposed: has_input_gradient.then(|| zeros(outputs, inputs)),
        }
    }

    pub(super) fn inputs(&self) -> usize {
        self.weights.depth()
    }

    pub(super) fn outputs(&self) -> usize {
        self.weights.columns()
    }

    pub(super) fn parameters(&self) -> Range<usize> {
        self.parameters.clone()
    }

    pub(super) fn has_input_gradient(&self) -> bool {
        self.transposed.is_some()
    }

    /// Where its weights end and its biases begin, among the network's parameters.
    pub(super) fn bias_start(&self) -> usize {
        self.parameters.end - self.outputs()
    }

    /// Takes its part of the network's parameters. `scratch` has room for its weights.
    pub(super) fn load(&mut self, kernel: Kernel, parameters: &[f32], scratch: &mut [f32]) {
        let (inputs, outputs) = (self.inputs(), self.outputs());
        let (weights, bias) = parameters[self.parameters()].split_at(inputs * outputs);
        self.bias[..outputs].copy_from_slice(bias);
        self.weights.refill(kernel, weights);
        if let Some(narrow) = &mut self.narrow {
            narrow.refill(&self.weights);
        }
        if let Some(transposed) = &mut self.transposed {
            let scratch = &mut scratch[..weights.len()];
            transpose(kernel, weights, (inputs, outputs), scratch);
            transposed.refill(kernel, scratch);
        }
    }

    /// `out = activation(values . weights + bias)`, for each row.
    pub(super) fn forward(
        &self,
        kernel: Kernel,
        values: &[f32],
        activation: Option<Unary>,
        out: &mut [f32],
    ) {
        let (stride, out_stride) = (self.inputs(), self.outputs());
        let (rows, bias) = (values.len() / stride, &self.bias[..]);
        let Some(matrix) = &self.narrow else {
            let product = Product { bias, activation, ..product(self.weights.panels(), out) };
            return product.run(kernel, &Left::Strided { values, rows, stride });
        };
        NarrowProduct { matrix, bias, values, rows, stride, out, out_stride }.multiply(kernel);
        if let Some(function) = activation {
            function.apply(kernel, out);
        }
    }

    /// The gradient of its inputs, from that of its outputs. It writes none unless it has one.
    pub(super) fn input_gradient(&self, kernel: Kernel, of_outputs: &[f32], out: &mut [f32]) {
        if let Some(transposed) = &self.transposed {
            let stride = self.outputs();
            let left =
                Left::Strided { values: of_outputs, rows: of_outputs.len() / stride, stride };
            product(transposed.panels(), out).run(kernel, &left);
        }
    }

    /// The gradient of its parameters, summed over the rows.
    pub(super) fn parameter_gradient(
        &self,
        kernel: Kernel,
        values: &[f32],
        of_outputs: &[f32],
        scratch: &mut GradientScratch,
        out: &mut [f32],
    ) {
        let (inputs, outputs) = (self.inputs(), self.outputs());
        let (of_weights, of_bias) = out.split_at_mut(inputs * outputs);
        let right = pack_and_sum(kernel, of_outputs, &mut scratch.values, of_bias);
        if self.narrow.is_some() {
            // The matrix kernel would leave most of its lanes empty.
            let sums = &mut scratch.values[..inputs];
            for column in 0..outputs {
                sum_rows(kernel, values, |row| of_outputs[row * outputs + column], sums);
                let slots = of_weights[column..].iter_mut().step_by(outputs);
                slots.zip(&*sums).for_each(|(slot, sum)| *slot = *sum);
            }
            return;
        }
        let rows = values.len() / inputs;
        scratch.column_taps.set_to_column(rows, inputs);
        let starts = &scratch.column_starts[..inputs];
        let left = Left::Gathered { values, starts, taps: &scratch.column_taps };
        product(right, of_weights).run(kernel, &left);
    }
}

/// A bare product into a gapless row-major matrix.
fn product<'a>(right: Panels<'a>, out: &'a mut [f32]) -> Product<'a> {
    let out_stride = right.columns;
    Product { right, bias: &[], activation: None, columns: 0..out_stride, out, out_stride }
}
