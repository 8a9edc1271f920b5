//! A gated recurrent unit (GRU), with backpropagation through time.
//!
//! With `a = features . W + b` and `c = memory . U + d`, each cut into three parts:
//!
//! ```text
//! reset     = sigmoid(a0 + c0)
//! update    = sigmoid(a1 + c1)
//! candidate = tanh(a2 + reset * c2)
//! new       = candidate + update * (memory - candidate)
//! ```
//!
//! A row either brings its own memory, or goes on from the row before it. Its *step* is how many
//! rows it is from the start of its sequence. The rows of one step are computed together.

use super::architecture::GATES;
use super::layer::{GradientScratch, Layer};
use crate::Kernel;
use crate::kernels::unary::Unary;

/// The update gate starts at about three quarters, so that memory lasts long enough to be of use.
const FIRST_UPDATE_BIAS: f32 = 1.0;

pub(super) struct Recurrent {
    /// The one that reads the features, and the one that reads the memory.
    layers: [Layer; 2],
}

/// The rows of one pass.
#[derive(Clone, Copy)]
pub(super) struct Sequences<'a> {
    pub(super) features: &'a [f32],
    /// Each row's step.
    pub(super) steps: &'a [usize],
}

impl Sequences<'_> {
    fn step_count(self) -> usize {
        self.steps.iter().max().map_or(0, |last| last + 1)
    }

    fn rows_at(self, step: usize) -> impl Iterator<Item = usize> + Clone {
        (0..self.steps.len()).filter(move |&row| self.steps[row] == step)
    }
}

/// A table with a row for each row of the pass, or of one step.
struct Rows {
    values: Vec<f32>,
    width: usize,
}

impl Rows {
    fn get(&self, row: usize) -> &[f32] {
        &self.values[row * self.width..][..self.width]
    }

    fn get_mut(&mut self, row: usize) -> &mut [f32] {
        &mut self.values[row * self.width..][..self.width]
    }

    fn first(&mut self, rows: usize) -> &mut [f32] {
        &mut self.values[..rows * self.width]
    }
}

pub(super) struct RecurrentWorkspace {
    /// At first `a`, then the two gates and the candidate, and at last the gradient of `a`.
    gates: Rows,
    /// At first `c`, and then its gradient.
    from_memory: Rows,
    new_memory: Rows,
    /// One step's memory and its `c`, or their gradients.
    step_memory: Rows,
    step_gates: Rows,
    scratch: GradientScratch,
}

impl Recurrent {
    /// One whose parameters begin at `start`.
    pub(super) fn new(features: usize, memory: usize, start: usize) -> Self {
        let on_features = Layer::new(features, GATES * memory, start, true);
        let on_memory = Layer::new(memory, GATES * memory, on_features.parameters().end, true);
        Self { layers: [on_features, on_memory] }
    }

    pub(super) fn layers(&self) -> &[Layer; 2] {
        &self.layers
    }

    pub(super) fn layers_mut(&mut self) -> &mut [Layer; 2] {
        &mut self.layers
    }

    /// The floats of memory.
    pub(super) fn width(&self) -> usize {
        self.layers[1].inputs()
    }

    pub(super) fn set_first_biases(&self, parameters: &mut [f32]) {
        let update_start = self.layers[0].bias_start() + self.width();
        parameters[update_start..][..self.width()].fill(FIRST_UPDATE_BIAS);
    }

    pub(super) fn workspace(&self, max_rows: usize) -> RecurrentWorkspace {
        let rows = |width: usize| Rows { values: vec![0.0; max_rows * width], width };
        let width = self.width();
        RecurrentWorkspace {
            gates: rows(GATES * width),
            from_memory: rows(GATES * width),
            new_memory: rows(width),
            step_memory: rows(width),
            step_gates: rows(GATES * width),
            scratch: GradientScratch::new(&self.layers, max_rows),
        }
    }

    /// The memory that each of `rows` rows came out with.
    pub(super) fn new_memory<'a>(
        &self,
        workspace: &'a RecurrentWorkspace,
        rows: usize,
    ) -> &'a [f32] {
        &workspace.new_memory.values[..rows * self.width()]
    }

    /// Computes each row's new memory. In `memory`, it fills in the rows that go on from another.
    pub(super) fn forward(
        &self,
        kernel: Kernel,
        sequences: Sequences,
        memory: &mut [f32],
        workspace: &mut RecurrentWorkspace,
    ) {
        let RecurrentWorkspace { gates, from_memory, new_memory, step_memory, step_gates, .. } =
            workspace;
        let [on_features, on_memory] = &self.layers;
        let width = self.width();
        on_features.forward(kernel, sequences.features, None, gates.first(sequences.steps.len()));
        for step in 0..sequences.step_count() {
            let rows = sequences.rows_at(step).enumerate();
            for (index, row) in rows.clone() {
                let memory = &mut memory[row * width..][..width];
                if step > 0 {
                    memory.copy_from_slice(new_memory.get(row - 1));
                }
                step_memory.get_mut(index).copy_from_slice(memory);
            }
            let count = rows.clone().count();
            on_memory.forward(kernel, step_memory.first(count), None, step_gates.first(count));
            for (index, row) in rows {
                from_memory.get_mut(row).copy_from_slice(step_gates.get(index));
                open_gates(kernel, gates.get_mut(row), from_memory.get(row));
                renew(gates.get(row), step_memory.get(index), new_memory.get_mut(row));
            }
        }
    }

    /// Writes the gradient of its parameters. `of_new_memory` holds the part of that gradient which
    /// came through the dense layers, and the part from later rows is added to it.
    pub(super) fn backward(
        &self,
        kernel: Kernel,
        sequences: Sequences,
        (memory, of_new_memory): (&[f32], &mut [f32]),
        workspace: &mut RecurrentWorkspace,
        of_parameters: &mut [f32],
    ) {
        let RecurrentWorkspace { gates, from_memory, step_memory, step_gates, scratch, .. } =
            workspace;
        let [on_features, on_memory] = &self.layers;
        let width = self.width();
        for step in (0..sequences.step_count()).rev() {
            let rows = sequences.rows_at(step).enumerate();
            for (index, row) in rows.clone() {
                let columns = row * width..(row + 1) * width;
                let (memory, gradient) = (&memory[columns.clone()], &mut of_new_memory[columns]);
                back_through_gates(gates.get_mut(row), from_memory.get_mut(row), memory, gradient);
                step_gates.get_mut(index).copy_from_slice(from_memory.get(row));
            }
            if step == 0 {
                break;
            }
            let count = rows.clone().count();
            on_memory.input_gradient(kernel, step_gates.first(count), step_memory.first(count));
            for (index, row) in rows {
                let (earlier, kept) = of_new_memory[(row - 1) * width..].split_at_mut(width);
                for ((sum, kept), gated) in earlier.iter_mut().zip(kept).zip(step_memory.get(index))
                {
                    *sum += *kept + gated;
                }
            }
        }
        let rows = sequences.steps.len();
        let out = &mut of_parameters[on_features.parameters()];
        on_features.parameter_gradient(kernel, sequences.features, gates.first(rows), scratch, out);
        let out = &mut of_parameters[on_memory.parameters()];
        on_memory.parameter_gradient(kernel, memory, from_memory.first(rows), scratch, out);
    }

    /// After [`Self::backward`], writes the gradient of the features.
    pub(super) fn feature_gradient(
        &self,
        kernel: Kernel,
        workspace: &mut RecurrentWorkspace,
        out: &mut [f32],
    ) {
        let rows = out.len() / self.layers[0].inputs();
        self.layers[0].input_gradient(kernel, workspace.gates.first(rows), out);
    }
}

/// Turns one row's `a` into its two gates and its candidate.
fn open_gates(kernel: Kernel, gates: &mut [f32], from_memory: &[f32]) {
    let width = gates.len() / GATES;
    let (both, candidate) = gates.split_at_mut(2 * width);
    both.iter_mut().zip(from_memory).for_each(|(gate, value)| *gate += value);
    Unary::Sigmoid.apply(kernel, both);
    for ((candidate, reset), value) in candidate.iter_mut().zip(both).zip(&from_memory[2 * width..])
    {
        *candidate += *reset * value;
    }
    Unary::Tanh.apply(kernel, candidate);
}

fn renew(gates: &[f32], memory: &[f32], new_memory: &mut [f32]) {
    let (update, candidate) = gates[memory.len()..].split_at(memory.len());
    for (((new, old), update), candidate) in
        new_memory.iter_mut().zip(memory).zip(update).zip(candidate)
    {
        *new = candidate + update * (old - candidate);
    }
}

/// For one row, replaces `gates` by the gradient of `a`, and `from_memory` by that of `c`.
/// `gradient` goes from that of the new memory to the part that reaches the old one directly.
fn back_through_gates(
    gates: &mut [f32],
    from_memory: &mut [f32],
    memory: &[f32],
    gradient: &mut [f32],
) {
    let width = memory.len();
    let [resets, updates, candidates] = thirds(gates);
    let [to_resets, to_updates, to_candidates] = thirds(from_memory);
    for unit in 0..width {
        let (reset, update, candidate) = (resets[unit], updates[unit], candidates[unit]);
        let of_candidate = gradient[unit] * (1.0 - update) * (1.0 - candidate * candidate);
        let of_update = gradient[unit] * (memory[unit] - candidate) * update * (1.0 - update);
        let of_reset = of_candidate * to_candidates[unit] * reset * (1.0 - reset);
        resets[unit] = of_reset;
        updates[unit] = of_update;
        candidates[unit] = of_candidate;
        to_resets[unit] = of_reset;
        to_updates[unit] = of_update;
        to_candidates[unit] = of_candidate * reset;
        gradient[unit] *= update;
    }
}

#[inline]
fn thirds(values: &mut [f32]) -> [&mut [f32]; GATES] {
    let (first, rest) = values.split_at_mut(values.len() / GATES);
    let (second, third) = rest.split_at_mut(first.len());
    [first, second, third]
}
