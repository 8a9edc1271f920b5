//! Which tensors' values reach which others, and through what.

use crate::onnx::{Document, Node};
use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet, BinaryHeap};
use std::ops::Range;

const RECURRENT_LAYERS: [&str; 4] = ["LSTM", "GRU", "RNN", "com.microsoft.DynamicQuantizeLSTM"];
const OTHER_LAYERS: [&str; 10] = [
    "Gemm",
    "MatMul",
    "Einsum",
    "Attention",
    "Conv",
    "MatMulInteger",
    "ConvInteger",
    "QLinearMatMul",
    "QLinearConv",
    "com.microsoft.QGemm",
];
/// Operators that hand on the values of their first input, or some of them.
const COPIES: [&str; 17] = [
    "Identity",
    "Dropout",
    "Cast",
    "CastLike",
    "Reshape",
    "Flatten",
    "Squeeze",
    "Unsqueeze",
    "Transpose",
    "Expand",
    "Slice",
    "Split",
    "Gather",
    "SplitToSequence",
    "SequenceAt",
    "QuantizeLinear",
    "DequantizeLinear",
];
pub(super) const SOFTMAXES: [&str; 3] = ["Softmax", "LogSoftmax", "com.microsoft.QLinearSoftmax"];
const SHAPE_READERS: [&str; 5] =
    ["Shape", "Size", "EyeLike", "RandomNormalLike", "RandomUniformLike"];

/// The input of a recurrent layer that holds the lengths of its sequences.
const LENGTHS: Range<usize> = 4..5;
/// Its inputs that hold its states. Its outputs 1 and 2 are their next values.
const STATES: Range<usize> = 5..7;
/// No exporter writes a longer run of copies.
const MAX_COPIES: usize = 32;

fn is_one_of(node: &Node, operators: &[&str]) -> bool {
    operators.contains(&node.operator.as_str())
}

fn is_layer(node: &Node) -> bool {
    is_one_of(node, &OTHER_LAYERS) || is_one_of(node, &RECURRENT_LAYERS)
}

/// The inputs of a node whose values it reads, with their positions.
fn read_inputs(node: &Node) -> impl Iterator<Item = (usize, &str)> {
    let count = match node.operator.as_str() {
        _ if is_one_of(node, &SHAPE_READERS) => 0,
        "CastLike" => 1,
        _ => node.inputs.len(),
    };
    node.inputs.iter().map(String::as_str).enumerate().take(count)
}

/// What lies on the shortest path between two tensors.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Distance {
    /// Matrix products and convolutions.
    pub(super) layers: usize,
    /// Other operators, apart from those that only copy.
    pub(super) steps: usize,
}

impl Distance {
    pub(super) const COPY: Self = Self { layers: 0, steps: 0 };

    /// Adds the way from a node's output `slot` to its input `position`.
    fn through(self, node: &Node, slot: usize, position: usize) -> Self {
        let Self { layers, steps } = self;
        let carries_state = is_one_of(node, &RECURRENT_LAYERS) && STATES.contains(&position);
        // A dynamic scale multiplies the result of the layer that follows.
        let is_scale = node.operator == "DynamicQuantizeLinear" && slot > 0;
        if carries_state && slot == position - STATES.start + 1 {
            Self { layers, steps: steps + 1 }
        } else if carries_state && slot == 0 && position == STATES.start {
            Self { layers, steps: steps + 2 }
        } else if is_layer(node) || is_scale {
            Self { layers: layers + 1, steps }
        } else if node.operator == "Concat" || (position == 0 && is_one_of(node, &COPIES)) {
            self
        } else {
            Self { layers, steps: steps + 1 }
        }
    }
}

/// The flow of values from a graph's inputs.
pub(super) struct Flow<'a> {
    document: &'a Document,
    /// The inputs, and the tensors whose values depend on them.
    varying: BTreeSet<&'a str>,
}

impl<'a> Flow<'a> {
    pub(super) fn of(document: &'a Document) -> Self {
        let mut readers = BTreeMap::<&str, Vec<usize>>::new();
        for (index, node) in document.nodes.iter().enumerate() {
            for (_, name) in read_inputs(node) {
                readers.entry(name).or_default().push(index);
            }
        }
        let mut varying = BTreeSet::new();
        let mut visited = BTreeSet::new();
        let mut pending = Vec::from_iter(document.inputs.iter().map(|input| input.name.as_str()));
        while let Some(name) = pending.pop() {
            if name.is_empty() || !varying.insert(name) {
                continue;
            }
            for &index in readers.get(name).into_iter().flatten() {
                if visited.insert(index) {
                    pending.extend(document.nodes[index].outputs.iter().map(String::as_str));
                }
            }
        }
        Self { document, varying }
    }

    pub(super) fn varies(&self, name: &str) -> bool {
        self.varying.contains(name)
    }

    /// The varying tensors that `name` depends on, itself included.
    pub(super) fn ancestry(&self, name: &str) -> Ancestry<'a> {
        self.joint_ancestry([name].into_iter())
    }

    /// The same for several tensors, with the distance from the nearest.
    pub(super) fn joint_ancestry<'n>(&self, names: impl Iterator<Item = &'n str>) -> Ancestry<'a> {
        let starts = names.filter_map(|name| self.varying.get(name));
        let mut nearest =
            BinaryHeap::from_iter(starts.map(|&name| Reverse((Distance::COPY, name))));
        let mut distances = BTreeMap::new();
        let mut followed = BTreeSet::new();
        while let Some(Reverse((distance, name))) = nearest.pop() {
            if distances.contains_key(name) {
                continue;
            }
            distances.insert(name, distance);
            let Some(&(index, slot)) = self.document.producers.get(name) else { continue };
            // No operator treats its outputs after the third differently.
            if !followed.insert((index, slot.min(3))) {
                continue;
            }
            let node = &self.document.nodes[index];
            for (position, input) in read_inputs(node).filter(|(_, input)| self.varies(input)) {
                nearest.push(Reverse((distance.through(node, slot, position), input)));
            }
        }
        Ancestry { document: self.document, distances }
    }

    /// What the recurrent layers start from.
    pub(super) fn initial_states(&self) -> Ancestry<'a> {
        self.recurrent_inputs(STATES)
    }

    /// What tells the recurrent layers how long their sequences are.
    pub(super) fn sequence_lengths(&self) -> Ancestry<'a> {
        self.recurrent_inputs(LENGTHS)
    }

    fn recurrent_inputs(&self, positions: Range<usize>) -> Ancestry<'a> {
        let layers = self.document.nodes.iter().filter(|node| is_one_of(node, &RECURRENT_LAYERS));
        let inputs = layers.flat_map(read_inputs);
        let wanted = inputs.filter(|(position, _)| positions.contains(position));
        self.joint_ancestry(wanted.map(|(_, name)| name))
    }

    /// The tensor that `name` is a copy of, or else itself.
    pub(super) fn original<'n>(&self, mut name: &'n str) -> &'n str
    where
        'a: 'n,
    {
        for _ in 0..MAX_COPIES {
            let copy = self.document.producer(name).filter(|node| is_one_of(node, &COPIES));
            let Some(source) = copy.and_then(|node| node.inputs.first()) else { break };
            name = source;
        }
        name
    }

    /// The inputs of the node that computes `name`, if that is an `operator`.
    pub(super) fn operands(&self, name: &str, operator: &str) -> Option<&'a [String]> {
        let node = self.document.producer(self.original(name))?;
        (node.operator == operator).then_some(&node.inputs)
    }

    /// The pairs of original tensors that a Concat joins, with the earlier one first.
    pub(super) fn joined_pairs(&self) -> BTreeSet<(&'a str, &'a str)> {
        let joins = self.document.nodes.iter().filter(|node| node.operator == "Concat");
        let pair = |node: &'a Node| match &node.inputs[..] {
            [first, second] => Some((self.original(first), self.original(second))),
            _ => None,
        };
        joins.filter_map(pair).collect()
    }
}

/// The varying tensors that one tensor depends on, with the distance to each.
pub(super) struct Ancestry<'a> {
    document: &'a Document,
    distances: BTreeMap<&'a str, Distance>,
}

impl<'a> Ancestry<'a> {
    pub(super) fn distance(&self, name: &str) -> Option<Distance> {
        self.distances.get(name).copied()
    }

    pub(super) fn contains(&self, name: &str) -> bool {
        self.distances.contains_key(name)
    }

    /// Whether `name` reaches the tensor with no layer between them.
    pub(super) fn is_direct(&self, name: &str) -> bool {
        self.distance(name).is_some_and(|distance| distance.layers == 0)
    }

    pub(super) fn is_empty(&self) -> bool {
        self.distances.is_empty()
    }

    /// Each computed tensor, with its distance and the node that gives it.
    pub(super) fn computed(&self) -> impl Iterator<Item = (&'a str, Distance, &'a Node)> {
        let with_node = |(&name, &distance)| Some((name, distance, self.document.producer(name)?));
        self.distances.iter().filter_map(with_node)
    }

    pub(super) fn has_layers(&self) -> bool {
        self.computed().any(|(.., node)| is_layer(node))
    }

    /// The results of the layers that no other layer follows.
    pub(super) fn last_layers(&self) -> impl Iterator<Item = &'a str> {
        let is_last = |distance: Distance, node| distance.layers == 0 && is_layer(node);
        self.computed().filter_map(move |(name, at, node)| is_last(at, node).then_some(name))
    }

    /// Whether the tensor has its own mean taken away, as the Q-values of a dueling DQN do.
    pub(super) fn is_dueling_head(&self) -> bool {
        let ends_with = |operator| self.ends_with_any(&[operator]);
        let is_scaled = self.ends_with_any(&["Div", "Sqrt", "Tanh", "Softmax", "LogSoftmax"]);
        ends_with("ReduceMean") && ends_with("Sub") && ends_with("Add") && !is_scaled
    }

    /// Whether one of `operators` comes after the last layers.
    pub(super) fn ends_with_any(&self, operators: &[&str]) -> bool {
        self.computed().any(|(_, at, node)| at.layers == 0 && is_one_of(node, operators))
    }
}
