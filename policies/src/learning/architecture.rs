//! The sizes of a network, and what they cost.

use super::EntityList;
use crate::kernels::packed::packed_len;
use serde::{Deserialize, Serialize};

/// An entity is encoded as wide as the first hidden layer, up to this.
const MAX_ENCODING_WIDTH: usize = 64;
/// The reset gate, the update gate and the candidate of a recurrent layer.
pub(super) const GATES: usize = 3;

/// The function after each hidden layer.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Activation {
    /// `x * sigmoid(x)`.
    Swish,
    /// `max(x, 0)`.
    Relu,
}

/// The sizes of a [`Network`](super::Network). None of the layers is empty.
///
/// A row's *features* are its inputs, with each entity list replaced by its encoding. The dense
/// layers read the features, and then the memory.
#[derive(Clone, Debug)]
pub struct Architecture {
    /// The values in an input row, in each hidden layer, and in an output row.
    pub widths: Vec<usize>,
    /// What follows each hidden layer.
    pub activation: Activation,
    /// The parts of an input row that are entity lists, in order.
    pub lists: Vec<EntityList>,
    /// The floats of memory that come with each row.
    pub memory: usize,
    /// Whether a recurrent layer renews the memory. If not, the dense layers read it as it came.
    pub is_recurrent: bool,
    /// Parameters that belong to no layer, and come after those that do.
    pub free_parameters: usize,
}

/// One dense layer, wherever it is in the network.
#[derive(Clone, Copy)]
struct LayerSize {
    inputs: usize,
    outputs: usize,
    /// How often it runs for each row.
    uses: usize,
}

impl Architecture {
    /// Dense layers alone.
    pub fn dense(widths: Vec<usize>, activation: Activation) -> Self {
        Self {
            widths,
            activation,
            lists: Vec::new(),
            memory: 0,
            is_recurrent: false,
            free_parameters: 0,
        }
    }

    /// The widths of the hidden layers.
    pub fn hidden(&self) -> &[usize] {
        &self.widths[1..self.widths.len() - 1]
    }

    pub(super) fn is_dense(&self) -> bool {
        self.lists.is_empty() && self.memory == 0
    }

    pub(super) fn encoding_width(&self) -> usize {
        self.widths[1].min(MAX_ENCODING_WIDTH)
    }

    pub(super) fn encoder_widths(&self, list: &EntityList) -> [usize; 3] {
        [list.entity_width, self.encoding_width(), self.encoding_width()]
    }

    pub(super) fn feature_width(&self) -> usize {
        let in_lists: usize = self.lists.iter().map(|list| list.columns().len()).sum();
        self.widths[0] - in_lists + self.lists.len() * self.encoding_width()
    }

    pub(super) fn dense_widths(&self) -> Vec<usize> {
        [&[self.feature_width() + self.memory], &self.widths[1..]].concat()
    }

    fn layers(&self) -> Vec<LayerSize> {
        let mut layers = Vec::new();
        let mut add = |widths: &[usize], uses| {
            let pairs = widths.windows(2);
            layers.extend(pairs.map(|pair| LayerSize { inputs: pair[0], outputs: pair[1], uses }));
        };
        for list in &self.lists {
            add(&self.encoder_widths(list), list.entities);
        }
        if self.is_recurrent {
            add(&[self.feature_width(), GATES * self.memory], 1);
            add(&[self.memory, GATES * self.memory], 1);
        }
        add(&self.dense_widths(), 1);
        layers
    }

    fn sum_over_layers(&self, part: impl Fn(LayerSize) -> usize) -> usize {
        self.layers().into_iter().map(part).fold(0, usize::saturating_add)
    }

    /// How many parameters there are.
    pub fn parameters(&self) -> usize {
        let in_layers = self.sum_over_layers(|it| (it.inputs + 1).saturating_mul(it.outputs));
        in_layers.saturating_add(self.free_parameters)
    }

    /// The multiply-adds of one row.
    pub fn row_cost(&self) -> usize {
        self.sum_over_layers(|it| it.inputs.saturating_mul(it.outputs).saturating_mul(it.uses))
    }

    /// The most values that one row has on either side of a layer, with the kernels' padding.
    pub fn widest_row(&self) -> usize {
        let width = |it: LayerSize| packed_len(it.uses, it.inputs.max(it.outputs));
        self.layers().into_iter().map(width).max().unwrap_or(0)
    }

    /// At least the memory of a network.
    pub fn network_bytes(&self) -> usize {
        let packed = self.sum_over_layers(|LayerSize { inputs, outputs, .. }| {
            packed_len(inputs + 2, outputs).saturating_add(packed_len(outputs, inputs))
        });
        packed.saturating_add(self.parameters().saturating_mul(2)).saturating_mul(size_of::<f32>())
    }

    /// At least the memory of a workspace for this many rows.
    pub fn workspace_bytes(&self, rows: usize) -> usize {
        // A layer's outputs have their values, their slopes, two gradients and a packed copy.
        let of_outputs =
            self.sum_over_layers(|it| 5 * packed_len(it.uses, it.outputs) + 4 * it.uses);
        // Only a network with more than dense layers copies its inputs, and finds their gradient.
        let input_copies = if self.is_dense() { 1 } else { 5 };
        let row_floats = of_outputs + input_copies * (self.widths[0] + self.dense_widths()[0]);
        row_floats.saturating_mul(rows + 3).saturating_mul(size_of::<f32>())
    }
}
