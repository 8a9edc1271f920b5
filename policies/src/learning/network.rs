//! A whole network: its features, any recurrent layer, and then its dense layers.

use super::features::{Features, FeaturesWorkspace};
use super::layer::Layer;
use super::recurrent::{Recurrent, RecurrentWorkspace, Sequences};
use super::stack::{Pass, Stack, StackWorkspace};
use super::{Architecture, orthogonal};
use crate::{Draws, Kernel};
use std::f32::consts::SQRT_2;

/// Its parameters are one flat list, in the order in which the layers run.
pub struct Network {
    architecture: Architecture,
    kernel: Kernel,
    parameters: Vec<f32>,
    features: Features,
    recurrent: Option<Recurrent>,
    dense: Stack,
    /// Room to transpose the weights of a layer.
    scratch: Vec<f32>,
}

/// What one thread needs to pass some rows through a [`Network`].
pub struct Workspace {
    rows: usize,
    /// Empty if the network has only dense layers, which are then given the inputs directly.
    features: FeaturesWorkspace,
    /// The memory that each row comes with, and the gradient of what the dense layers read.
    memory: Vec<f32>,
    memory_gradient: Vec<f32>,
    /// For each row, how many rows it is from the start of its sequence.
    steps: Vec<usize>,
    recurrent: Option<RecurrentWorkspace>,
    dense: StackWorkspace,
}

impl Workspace {
    /// Makes a row take its memory from the row before it, so that gradients flow back to that one.
    /// Call it for rows in rising order.
    #[inline]
    pub fn continue_sequence(&mut self, row: usize) {
        self.steps[row] = self.steps[row - 1] + 1;
    }
}

/// Making and changing it.
impl Network {
    /// Starts with orthogonal weights, those of the last layer scaled by `output_gain`.
    pub fn new(architecture: Architecture, output_gain: f32, draws: Draws, kernel: Kernel) -> Self {
        let mut network = Self::zeros(architecture, kernel);
        let mut parameters = vec![0.0; network.parameters.len()];
        let mut fill = |layer: &Layer, gain: f32, label: usize| {
            let weights = &mut parameters[layer.parameters().start..layer.bias_start()];
            orthogonal::fill(weights, layer.outputs(), gain, draws.fork(label as u64));
        };
        let dense = network.dense.layers();
        for (index, layer) in dense.iter().enumerate() {
            fill(layer, if index + 1 == dense.len() { output_gain } else { SQRT_2 }, index);
        }
        for (index, layer) in network.layers_before_dense().enumerate() {
            fill(layer, 1.0, dense.len() + index);
        }
        if let Some(recurrent) = &network.recurrent {
            recurrent.set_first_biases(&mut parameters);
        }
        network.update(|own| own.copy_from_slice(&parameters));
        network
    }

    /// One whose parameters are all 0.
    pub(super) fn zeros(architecture: Architecture, kernel: Kernel) -> Self {
        let features = Features::new(&architecture);
        let mut dense_start = features.parameter_count();
        let recurrent = architecture.is_recurrent.then(|| {
            let recurrent = Recurrent::new(features.width(), architecture.memory, dense_start);
            dense_start = recurrent.layers()[1].parameters().end;
            recurrent
        });
        let follows_layers = dense_start > 0;
        let widths = architecture.dense_widths();
        let mut network = Self {
            dense: Stack::new(&widths, architecture.activation, dense_start, follows_layers),
            parameters: vec![0.0; architecture.parameters()],
            scratch: Vec::new(),
            architecture,
            kernel,
            features,
            recurrent,
        };
        let layers = network.layers_before_dense().chain(network.dense.layers());
        let transposed = layers.filter(|layer| layer.has_input_gradient());
        network.scratch = vec![0.0; transposed.map(|it| it.parameters().len()).max().unwrap_or(0)];
        network
    }

    fn layers_before_dense(&self) -> impl Iterator<Item = &Layer> {
        let encoders = self.features.encoders().iter().flat_map(|it| it.stack().layers());
        encoders.chain(self.recurrent.iter().flat_map(Recurrent::layers))
    }

    /// Changes the parameters.
    pub fn update<T>(&mut self, change: impl FnOnce(&mut [f32]) -> T) -> T {
        let result = change(&mut self.parameters);
        let encoders = self.features.encoders_mut().iter_mut();
        let layers = (encoders.flat_map(|it| it.stack_mut().layers_mut()))
            .chain(self.recurrent.iter_mut().flat_map(Recurrent::layers_mut))
            .chain(self.dense.layers_mut());
        for layer in layers {
            layer.load(self.kernel, &self.parameters, &mut self.scratch);
        }
        result
    }

    /// Changes the last layer, so that each output `y` becomes `y * scale + offset`.
    pub fn rescale_outputs(&mut self, scale: f32, offset: f32) {
        let (all, bias_start) = (self.dense.last().parameters(), self.dense.last().bias_start());
        self.update(|parameters| {
            parameters[all.clone()].iter_mut().for_each(|value| *value *= scale);
            parameters[bias_start..all.end].iter_mut().for_each(|bias| *bias += offset);
        });
    }
}

/// Reading it.
impl Network {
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

    pub(super) fn parts(&self) -> (&Features, Option<&Recurrent>, &Stack) {
        (&self.features, self.recurrent.as_ref(), &self.dense)
    }
}

/// Passing rows through it.
impl Network {
    /// Makes a workspace for up to this many rows at a time.
    pub fn workspace(&self, max_rows: usize) -> Workspace {
        let feature_rows = if self.architecture.is_dense() { 0 } else { max_rows };
        Workspace {
            rows: 0,
            features: self.features.workspace(feature_rows),
            memory: vec![0.0; max_rows * self.architecture.memory],
            memory_gradient: vec![0.0; max_rows * self.architecture.memory],
            steps: vec![0; feature_rows],
            recurrent: self.recurrent.as_ref().map(|recurrent| recurrent.workspace(max_rows)),
            dense: self.dense.workspace(max_rows),
        }
    }

    /// Begins a pass of some rows, and returns the place for their inputs.
    pub fn inputs<'a>(&self, workspace: &'a mut Workspace, rows: usize) -> &'a mut [f32] {
        workspace.rows = rows;
        if self.architecture.is_dense() {
            return self.dense.inputs(&mut workspace.dense, rows);
        }
        workspace.steps.fill(0);
        &mut workspace.features.inputs[..rows * self.architecture.widths[0]]
    }

    /// The place for the memory that those rows come with.
    pub fn memory<'a>(&self, workspace: &'a mut Workspace) -> &'a mut [f32] {
        &mut workspace.memory[..workspace.rows * self.architecture.memory]
    }

    /// The memory that they have after a forward pass.
    pub fn new_memory<'a>(&self, workspace: &'a Workspace) -> &'a [f32] {
        match self.recurrent.as_ref().zip(workspace.recurrent.as_ref()) {
            Some((recurrent, own)) => recurrent.new_memory(own, workspace.rows),
            None => &workspace.memory[..workspace.rows * self.architecture.memory],
        }
    }

    /// Computes the outputs of the rows that were given to [`Self::inputs`].
    pub fn forward<'a>(&self, workspace: &'a mut Workspace) -> &'a [f32] {
        self.run(workspace, Pass::Act);
        self.outputs(workspace)
    }

    /// The outputs of the last forward pass.
    pub fn outputs<'a>(&self, workspace: &'a Workspace) -> &'a [f32] {
        self.dense.outputs(&workspace.dense)
    }

    /// [`Self::forward`], but ready for [`Self::backward`]. It also returns the place for the
    /// gradient of the loss with respect to each output.
    pub fn forward_to_learn<'a>(&self, workspace: &'a mut Workspace) -> (&'a [f32], &'a mut [f32]) {
        self.run(workspace, Pass::Learn);
        self.dense.outputs_and_gradient(&mut workspace.dense)
    }

    fn run(&self, workspace: &mut Workspace, pass: Pass) {
        if !self.architecture.is_dense() {
            self.prepare_dense_inputs(workspace, pass);
        }
        self.dense.forward(self.kernel, &mut workspace.dense, pass);
    }

    /// Writes each row's features, and then its new memory.
    fn prepare_dense_inputs(&self, workspace: &mut Workspace, pass: Pass) {
        let rows = workspace.rows;
        let (feature_width, memory_width) = (self.features.width(), self.architecture.memory);
        self.features.forward(self.kernel, rows, &mut workspace.features, pass);
        let features = &workspace.features.values[..rows * feature_width];
        let mut memory = &workspace.memory[..];
        if let Some((recurrent, own)) = self.recurrent.as_ref().zip(workspace.recurrent.as_mut()) {
            let sequences = Sequences { features, steps: &workspace.steps[..rows] };
            recurrent.forward(self.kernel, sequences, &mut workspace.memory, own);
            memory = recurrent.new_memory(own, rows);
        }
        let inputs = self.dense.inputs(&mut workspace.dense, rows);
        for (row, inputs) in inputs.chunks_exact_mut(feature_width + memory_width).enumerate() {
            let (for_features, for_memory) = inputs.split_at_mut(feature_width);
            for_features.copy_from_slice(&features[row * feature_width..][..feature_width]);
            for_memory.copy_from_slice(&memory[row * memory_width..][..memory_width]);
        }
    }

    /// Writes the gradient of each layer's parameters, summed over the rows. The places of the free
    /// parameters are left as they are.
    pub fn backward(&self, workspace: &mut Workspace, of_parameters: &mut [f32]) {
        self.dense.backward(self.kernel, &mut workspace.dense, of_parameters);
        self.back_through_memory(workspace, of_parameters);
        self.back_through_features(workspace, of_parameters);
    }

    /// The gradient of each row of the dense layers' inputs: of its features, and of its memory.
    fn dense_input_gradient<'a>(
        &self,
        dense: &'a StackWorkspace,
    ) -> impl Iterator<Item = (&'a [f32], &'a [f32])> + use<'a> {
        let feature_width = self.features.width();
        let rows =
            self.dense.input_gradient(dense).chunks_exact(feature_width + self.architecture.memory);
        rows.map(move |row| row.split_at(feature_width))
    }

    fn back_through_memory(&self, workspace: &mut Workspace, of_parameters: &mut [f32]) {
        let Some((recurrent, own)) = self.recurrent.as_ref().zip(workspace.recurrent.as_mut())
        else {
            return;
        };
        let rows = workspace.rows;
        let targets = workspace.memory_gradient.chunks_exact_mut(recurrent.width());
        for (target, (_, of_memory)) in targets.zip(self.dense_input_gradient(&workspace.dense)) {
            target.copy_from_slice(of_memory);
        }
        let features = &workspace.features.values[..rows * self.features.width()];
        let sequences = Sequences { features, steps: &workspace.steps[..rows] };
        let memory = &workspace.memory[..rows * recurrent.width()];
        let gradient = &mut workspace.memory_gradient[..];
        recurrent.backward(self.kernel, sequences, (memory, gradient), own, of_parameters);
    }

    fn back_through_features(&self, workspace: &mut Workspace, of_parameters: &mut [f32]) {
        if self.architecture.lists.is_empty() {
            return;
        }
        let width = self.features.width();
        let gradient = &mut workspace.features.gradient[..workspace.rows * width];
        match self.recurrent.as_ref().zip(workspace.recurrent.as_mut()) {
            Some((recurrent, own)) => recurrent.feature_gradient(self.kernel, own, gradient),
            None => gradient.fill(0.0),
        }
        let rows = gradient.chunks_exact_mut(width);
        for (sums, (of_features, _)) in rows.zip(self.dense_input_gradient(&workspace.dense)) {
            sums.iter_mut().zip(of_features).for_each(|(sum, slope)| *sum += slope);
        }
        self.features.backward(self.kernel, &mut workspace.features, of_parameters);
    }
}
