//! Writes ONNX files with random weights, layer by layer.

use prost::encoding::{bytes, int64, string};
use throng::policies::Draws;

/// A protocol buffer message. The numbers given to it are the field numbers of `onnx.proto`.
#[derive(Default)]
struct Message(Vec<u8>);

impl Message {
    fn number(mut self, field: u32, value: i64) -> Self {
        int64::encode(field, &value, &mut self.0);
        self
    }

    fn numbers(self, field: u32, values: impl IntoIterator<Item = i64>) -> Self {
        values.into_iter().fold(self, |message, value| message.number(field, value))
    }

    fn text(mut self, field: u32, value: &str) -> Self {
        string::encode(field, &value.to_owned(), &mut self.0);
        self
    }

    fn nested(mut self, field: u32, value: Self) -> Self {
        bytes::encode(field, &value.0, &mut self.0);
        self
    }
}

fn message() -> Message {
    Message::default()
}

/// A setting of one node.
#[derive(Clone, Copy)]
pub enum Attribute<'a> {
    /// A name and a number.
    Int(&'a str, i64),
    /// A name and a list.
    Ints(&'a str, &'a [i64]),
}

impl Attribute<'_> {
    fn encode(self) -> Message {
        match self {
            Self::Int(name, value) => message().text(1, name).number(3, value).number(20, 2),
            Self::Ints(name, values) => {
                message().text(1, name).numbers(8, values.iter().copied()).number(20, 7)
            }
        }
    }
}

/// The name of a tensor in a [`Network`].
#[derive(Clone)]
pub struct Tensor(String);

/// A graph that is being written. It has one input, `state`, and one output, `actions`.
pub struct Network {
    graph: Message,
    draws: Draws,
    tensor_count: usize,
}

impl Network {
    /// An empty graph, and its input, which has this shape for each agent.
    pub fn new(shape: &[usize], seed: u64) -> (Self, Tensor) {
        let graph = message().text(2, "policy").nested(11, batch_of("state", shape));
        (Self { graph, draws: Draws::new(seed), tensor_count: 0 }, Tensor("state".to_owned()))
    }

    fn add(&mut self, field: u32, item: Message) {
        bytes::encode(field, &item.0, &mut self.graph.0);
    }

    fn new_tensor(&mut self) -> Tensor {
        self.tensor_count += 1;
        Tensor(format!("t{}", self.tensor_count))
    }

    fn constant(&mut self, element_type: i64, shape: &[usize], data: Vec<u8>) -> Tensor {
        let tensor = self.new_tensor();
        let header = message().numbers(1, shape.iter().map(|&size| size as i64));
        self.add(5, header.number(2, element_type).text(8, &tensor.0).nested(9, Message(data)));
        tensor
    }

    /// Floats that are drawn evenly from `range`.
    pub fn weights(&mut self, shape: &[usize], range: std::ops::Range<f32>) -> Tensor {
        let values = (0..shape.iter().product()).map(|_: usize| self.draws.range(range.clone()));
        let data = values.flat_map(f32::to_le_bytes).collect();
        self.constant(1, shape, data)
    }

    /// Weights that keep the size of a sum over this many inputs near that of each.
    pub fn scaled_weights(&mut self, shape: &[usize], inputs: usize) -> Tensor {
        let bound = (6.0 / inputs as f32).sqrt();
        self.weights(shape, -bound..bound)
    }

    /// A list of integers, such as a shape.
    pub fn integers(&mut self, values: &[i64]) -> Tensor {
        let data = values.iter().flat_map(|value| value.to_le_bytes()).collect();
        self.constant(7, &[values.len()], data)
    }

    /// A node with several outputs.
    pub fn node_with_outputs<const OUTPUTS: usize>(
        &mut self,
        operator: &str,
        inputs: &[&Tensor],
        attributes: &[Attribute],
    ) -> [Tensor; OUTPUTS] {
        let outputs = std::array::from_fn(|_| self.new_tensor());
        let mut node = message().text(4, operator);
        for input in inputs {
            node = node.text(1, &input.0);
        }
        for output in &outputs {
            node = node.text(2, &output.0);
        }
        for attribute in attributes {
            node = node.nested(5, attribute.encode());
        }
        self.add(1, node);
        outputs
    }

    /// A node with attributes.
    pub fn node(&mut self, operator: &str, inputs: &[&Tensor], attributes: &[Attribute]) -> Tensor {
        let [output] = self.node_with_outputs(operator, inputs, attributes);
        output
    }

    /// A node with none.
    pub fn apply(&mut self, operator: &str, inputs: &[&Tensor]) -> Tensor {
        self.node(operator, inputs, &[])
    }

    /// The file, in which `actions` has `width` values for each agent.
    pub fn finish(mut self, actions: &Tensor, width: usize) -> Vec<u8> {
        self.add(1, message().text(1, &actions.0).text(2, "actions").text(4, "Identity"));
        self.add(12, batch_of("actions", &[width]));
        message().number(1, 8).nested(7, self.graph).nested(8, message().number(2, 17)).0
    }
}

/// Declares floats of this shape for each agent.
fn batch_of(name: &str, shape: &[usize]) -> Message {
    let mut dimensions = message().nested(1, message().text(2, "batch"));
    for &size in shape {
        dimensions = dimensions.nested(1, message().number(1, size as i64));
    }
    let kind = message().nested(1, message().number(1, 1).nested(2, dimensions));
    message().text(1, name).nested(2, kind)
}

/// The usual layers.
impl Network {
    /// A dense layer with a bias, over rows.
    pub fn dense(&mut self, x: &Tensor, inputs: usize, outputs: usize) -> Tensor {
        let weights = self.scaled_weights(&[inputs, outputs], inputs);
        let bias = self.weights(&[outputs], -0.1..0.1);
        self.apply("Gemm", &[x, &weights, &bias])
    }

    /// The same over the last axis of any tensor.
    pub fn linear(&mut self, x: &Tensor, inputs: usize, outputs: usize) -> Tensor {
        let weights = self.scaled_weights(&[inputs, outputs], inputs);
        let bias = self.weights(&[outputs], -0.1..0.1);
        let product = self.apply("MatMul", &[x, &weights]);
        self.apply("Add", &[&product, &bias])
    }

    /// An operator of one input, or `Swish`, which exporters write as two nodes.
    pub fn activate(&mut self, x: &Tensor, function: &str) -> Tensor {
        if function != "Swish" {
            return self.apply(function, &[x]);
        }
        let gate = self.apply("Sigmoid", &[x]);
        self.apply("Mul", &[x, &gate])
    }

    /// Gives each agent's values this shape.
    pub fn reshape(&mut self, x: &Tensor, shape: &[usize]) -> Tensor {
        let sizes = shape.iter().map(|&size| size as i64);
        let target = self.integers(&Vec::from_iter([-1].into_iter().chain(sizes)));
        self.apply("Reshape", &[x, &target])
    }

    /// Reorders the axes, of which the batch is number 0.
    pub fn transpose(&mut self, x: &Tensor, order: &[i64]) -> Tensor {
        self.node("Transpose", &[x], &[Attribute::Ints("perm", order)])
    }
}
