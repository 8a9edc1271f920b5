//! The graph of one agent's computation, between the ONNX importer and the planner.
//!
//! Every shape is known. An operation whose inputs are all constant is run as it is added, so
//! shape arithmetic never reaches the plan.

mod arithmetic;
mod borders;
mod budget;
mod constant;
mod convolution;
mod fuse;
mod images;
mod layout;
mod precision;
mod products;

pub(crate) use arithmetic::broadcast_shape;
pub(crate) use borders::AxisReach;
pub(crate) use constant::{Constant, Encoding};
pub(crate) use convolution::ConvLayer;
pub(crate) use fuse::fuse;
pub(crate) use images::{channels_first, channels_last, is_best_left_in_planes};
pub(crate) use layout::strides;
pub use precision::Precision;
pub(crate) use precision::choose_weight_forms;

use crate::error::{Result, ensure};
use crate::kernels::{binary::Binary, rowwise::LineFunction};
use crate::ops::{
    Compute, Concat, Conv, Dense, Frame, Lines, Map, Randomness, Rows, RowsMut, Transpose,
};
use crate::{Draws, Kernel, limits};
use budget::LoadBudget;

/// A node's position in the graph. Its inputs come before it.
pub(crate) type NodeId = usize;

/// What a tensor's floats stand for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Kind {
    Float,
    Integer,
    Bool,
}

/// A node's result, seen with a shape. Reshaping makes another `Value` of the same node.
#[derive(Clone, Debug)]
pub(crate) struct Value {
    pub(crate) node: NodeId,
    pub(crate) shape: Vec<usize>,
    pub(crate) kind: Kind,
}

impl Value {
    pub(crate) fn len(&self) -> usize {
        self.shape.iter().product()
    }

    pub(crate) fn rank(&self) -> usize {
        self.shape.len()
    }

    pub(crate) fn with_kind(self, kind: Kind) -> Self {
        Self { kind, ..self }
    }

    pub(crate) fn reshaped(&self, shape: impl Into<Vec<usize>>) -> Result<Self> {
        let shape = shape.into();
        let fits = limits::element_count(&shape, limits::WEIGHT_VALUES)? == self.len();
        ensure!(fits, Invalid, "cannot reshape {:?} to {shape:?}", self.shape);
        Ok(Self { shape, ..*self })
    }
}

/// The rows that a program is given.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Buffer {
    Observations,
    Masks,
    Memory,
}

/// An operation. Only those that a rewrite looks into have a variant of their own.
pub(crate) enum Op {
    Input(Buffer),
    Constant(Constant),
    /// A contiguous part of its input, which needs no copy.
    View {
        offset: usize,
    },
    Map(Map),
    Lines(Lines),
    Dense(Dense),
    Conv(Conv),
    Concat(Concat),
    Transpose(Transpose),
    /// Brings an image back to the layout of ONNX. Rewrites look through it.
    ChannelsFirst(Transpose),
    /// Something that gives an index among this many choices.
    Choice(Box<dyn Compute>, usize),
    Other(Box<dyn Compute>),
}

impl Op {
    pub(crate) fn other(compute: impl Compute + 'static) -> Self {
        Self::Other(Box::new(compute))
    }

    pub(crate) fn compute(&self) -> Option<&dyn Compute> {
        match self {
            Self::Input(_) | Self::Constant(_) | Self::View { .. } => None,
            Self::Map(op) => Some(op),
            Self::Lines(op) => Some(op),
            Self::Dense(op) => Some(op),
            Self::Conv(op) => Some(op),
            Self::Concat(op) => Some(op),
            Self::Transpose(op) | Self::ChannelsFirst(op) => Some(op),
            Self::Choice(op, _) | Self::Other(op) => Some(op.as_ref()),
        }
    }
}

pub(crate) struct Node {
    pub(crate) op: Op,
    pub(crate) inputs: Vec<NodeId>,
    /// The values that it gives for one agent.
    pub(crate) len: usize,
}

pub(crate) struct Graph {
    pub(crate) nodes: Vec<Node>,
    /// Whether rewrites that are not needed for correctness are made.
    pub(crate) optimize: bool,
    pub(crate) precision: Precision,
    pub(crate) budget: LoadBudget,
}

impl Graph {
    /// An empty graph, which may take memory in proportion to the model's `file_bytes`.
    pub(crate) fn new(file_bytes: usize, optimize: bool, precision: Precision) -> Self {
        Self { nodes: Vec::new(), optimize, precision, budget: LoadBudget::new(file_bytes) }
    }

    fn push(
        &mut self,
        op: Op,
        inputs: Vec<NodeId>,
        shape: Vec<usize>,
        kind: Kind,
    ) -> Result<Value> {
        // Transpositions do not count, since most are dropped.
        if !matches!(op, Op::Transpose(_) | Op::ChannelsFirst(_)) {
            self.budget.count_operation()?;
        }
        self.nodes.push(Node { op, inputs, len: shape.iter().product() });
        Ok(Value { node: self.nodes.len() - 1, shape, kind })
    }

    pub(crate) fn input(&mut self, buffer: Buffer, width: usize) -> Result<Value> {
        limits::element_count(&[width], limits::ACTIVATION_VALUES)?;
        self.push(Op::Input(buffer), Vec::new(), vec![width], Kind::Float)
    }

    pub(crate) fn constant(
        &mut self,
        constant: Constant,
        shape: Vec<usize>,
        kind: Kind,
    ) -> Result<Value> {
        let (expected, found) =
            (limits::element_count(&shape, limits::WEIGHT_VALUES)?, constant.len());
        ensure!(expected == found, Invalid, "a tensor of shape {shape:?} holds {found} values");
        self.push(Op::Constant(constant), Vec::new(), shape, kind)
    }

    pub(crate) fn scalar(&mut self, value: f32) -> Result<Value> {
        self.constant(vec![value].into(), Vec::new(), Kind::Float)
    }

    pub(crate) fn filled(&mut self, shape: Vec<usize>, value: f32, kind: Kind) -> Result<Value> {
        let len = limits::element_count(&shape, limits::ACTIVATION_VALUES)?;
        self.budget.charge(len)?;
        self.constant(vec![value; len].into(), shape, kind)
    }

    /// `count` multiples of `step` from zero, along an axis that has `later_axes` of size 1 after it.
    pub(crate) fn ramp(&mut self, count: usize, step: usize, later_axes: usize) -> Result<Value> {
        self.budget.charge(limits::element_count(&[count], limits::ACTIVATION_VALUES)?)?;
        let values = Vec::from_iter((0..count).map(|index| index as f32 * step as f32));
        self.constant(values.into(), [vec![count], vec![1; later_axes]].concat(), Kind::Integer)
    }

    /// A matrix in which each entry is its column minus its row.
    pub(crate) fn diagonals(&mut self, rows: usize, columns: usize) -> Result<Value> {
        let (rows, columns) = (self.ramp(rows, 1, 1)?, self.ramp(columns, 1, 0)?);
        self.binary(&columns, Binary::Sub, &rows)
    }

    pub(crate) fn as_constant(&self, node: NodeId) -> Option<&Constant> {
        match &self.nodes[node].op {
            Op::Constant(constant) => Some(constant),
            _ => None,
        }
    }

    /// The number in a constant of one element.
    pub(crate) fn as_scalar(&self, value: &Value) -> Option<f32> {
        self.as_constant(value.node).filter(|constant| constant.len() == 1)?.values().next()
    }

    /// The number in a constant whose elements are all the same.
    pub(crate) fn as_uniform(&self, value: &Value) -> Option<f32> {
        let mut values = self.as_constant(value.node)?.values();
        let first = values.next()?;
        values.all(|value| value == first).then_some(first)
    }

    /// The most values that a result may have. One that is computed once may be larger.
    fn value_limit(&self, inputs: &[&Value]) -> usize {
        let is_known = |input: &&Value| self.as_constant(input.node).is_some();
        let is_folded = !inputs.is_empty() && inputs.iter().all(is_known);
        if is_folded { limits::WEIGHT_VALUES } else { limits::ACTIVATION_VALUES }
    }

    /// Adds an operation, or its result if that is already known.
    pub(crate) fn add(
        &mut self,
        op: Op,
        inputs: &[&Value],
        shape: Vec<usize>,
        kind: Kind,
    ) -> Result<Value> {
        let constants: Option<Vec<Constant>> =
            inputs.iter().map(|input| self.as_constant(input.node).cloned()).collect();
        let constants = constants.filter(|constants| !constants.is_empty());
        let len = limits::element_count(&shape, self.value_limit(inputs))?;
        if len == 0 {
            return self.filled(shape, 0.0, kind);
        }
        ensure!(
            inputs.iter().all(|input| input.len() > 0),
            Unsupported,
            "an input is an empty tensor"
        );
        match (constants, op.compute()) {
            (Some(constants), Some(compute)) => {
                let result = self.evaluate(compute, &constants, len)?;
                self.constant(result.into(), shape, kind)
            }
            _ => self.add_unfolded(op, inputs, shape, kind),
        }
    }

    /// Adds an operation that differs between agents even if its inputs do not.
    pub(crate) fn add_unfolded(
        &mut self,
        op: Op,
        inputs: &[&Value],
        shape: Vec<usize>,
        kind: Kind,
    ) -> Result<Value> {
        if limits::element_count(&shape, limits::ACTIVATION_VALUES)? == 0 {
            return self.filled(shape, 0.0, kind);
        }
        self.push(op, inputs.iter().map(|input| input.node).collect(), shape, kind)
    }

    fn evaluate(
        &mut self,
        compute: &dyn Compute,
        constants: &[Constant],
        len: usize,
    ) -> Result<Vec<f32>> {
        self.budget.spend(compute.cost(len))?;
        self.budget.charge(len)?;
        self.budget.check_room_for(compute.workspace())?;
        constants.iter().try_for_each(|constant| self.budget.charge(constant.decoding_len()))?;
        let operands: Vec<_> = constants.iter().map(Constant::decoded).collect();
        let mut result = vec![0.0; len];
        let frame = Frame {
            // A model must compile to the same plan on every CPU.
            kernel: Kernel::best().lockstep(),
            draws: &[Draws::default()],
            greedy: true,
            temperature: 1.0,
            input: &|index| Rows::constant(&operands[index]),
            out: RowsMut { values: &mut result, width: len, stride: len },
            workspace: &mut vec![0.0; compute.workspace()],
        };
        compute.run(frame, 0..compute.parts());
        Ok(result)
    }

    /// How often each node is read on the way to `outputs`. Zero means that it is not needed.
    pub(crate) fn readers(&self, outputs: &[Value]) -> Vec<usize> {
        let mut readers = vec![0; self.nodes.len()];
        outputs.iter().for_each(|output| readers[output.node] += 1);
        for (id, node) in self.nodes.iter().enumerate().rev() {
            if readers[id] > 0 {
                node.inputs.iter().for_each(|&input| readers[input] += 1);
            }
        }
        readers
    }

    /// For each node, the random operations that it depends on.
    pub(crate) fn randomness(&self) -> Vec<Randomness> {
        let mut all: Vec<Randomness> = Vec::with_capacity(self.nodes.len());
        for node in &self.nodes {
            let own = node.op.compute().map(Compute::randomness).unwrap_or_default();
            all.push(node.inputs.iter().fold(own, |found, &input| found.union(all[input])));
        }
        all
    }

    /// The nodes whose results are laid end to end in `value`.
    fn parts(&self, value: &Value) -> impl Iterator<Item = &Node> {
        let parts = match &self.nodes[value.node] {
            Node { op: Op::Concat(Concat { outer: 1, .. }), inputs, .. } => inputs.clone(),
            _ => vec![value.node],
        };
        parts.into_iter().map(|part| &self.nodes[part])
    }

    /// If every value is an index that the graph chose, the number of choices behind each.
    pub(crate) fn choice_counts(&self, value: &Value) -> Option<Vec<usize>> {
        let mut counts = Vec::new();
        for part in self.parts(value) {
            let Op::Choice(_, choices) = part.op else { return None };
            counts.extend(std::iter::repeat_n(choices, part.len));
        }
        Some(counts)
    }

    /// For each index in `value`, the softmax that the graph chose it from, if there is one.
    pub(crate) fn choice_probabilities(&self, value: &Value) -> Vec<Option<Value>> {
        let behind = |part: &Node| {
            let Op::Choice(_, choices) = part.op else { return None };
            let input = Value { node: part.inputs[0], shape: vec![choices], kind: Kind::Float };
            let is_one_line = self.nodes[input.node].len == choices;
            let is_softmax = matches!(
                self.nodes[input.node].op,
                Op::Lines(Lines { function: LineFunction::Softmax, width }) if width == choices
            );
            (is_one_line && is_softmax).then_some(input)
        };
        self.parts(value).flat_map(|part| std::iter::repeat_n(behind(part), part.len)).collect()
    }

    /// Whether every value comes straight from a softmax.
    pub(crate) fn is_softmax(&self, value: &Value) -> bool {
        self.parts(value)
            .all(|part| matches!(part.op, Op::Lines(Lines { function: LineFunction::Softmax, .. })))
    }
}
