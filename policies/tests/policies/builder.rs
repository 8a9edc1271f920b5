//! Builds small ONNX graphs in code.

use crate::harness::random_floats;
use crate::proto::*;
use prost::Message;
use serde_json::Value;
use throng_policies::{Draws, Inspection, LoadError, Model, ModelSource};

/// A dimension of no fixed size.
pub(crate) const FREE: i64 = -1;

pub(crate) fn floats(dims: &[i64], values: &[f32]) -> Tensor {
    let raw = values.iter().flat_map(|value| value.to_le_bytes()).collect();
    Tensor { dims: dims.to_vec(), element: FLOAT, raw, ..Tensor::default() }
}

pub(crate) fn ints(dims: &[i64], values: &[i64]) -> Tensor {
    Tensor { dims: dims.to_vec(), element: INT64, ints: values.to_vec(), ..Tensor::default() }
}

pub(crate) fn list(values: &[i64]) -> Tensor {
    ints(&[values.len() as i64], values)
}

pub(crate) fn named(name: &str) -> Attribute {
    Attribute { name: name.to_owned(), ..Attribute::default() }
}

fn attribute(name: &str, value: &Value) -> Attribute {
    let mut attribute = named(name);
    for item in value.as_array().map_or(std::slice::from_ref(value), Vec::as_slice) {
        match (item.as_i64(), item.as_f64(), value.is_array()) {
            (Some(int), _, false) => attribute.int = int,
            (Some(int), _, true) => attribute.ints.push(int),
            (_, Some(float), false) => attribute.float = float as f32,
            (_, Some(float), true) => attribute.floats.push(float as f32),
            (.., false) => attribute.text = item.as_str().unwrap().to_owned(),
            (.., true) => attribute.texts.push(item.as_str().unwrap().to_owned()),
        }
    }
    attribute
}

fn names(text: &str) -> Vec<String> {
    text.split_terminator(',').map(|name| name.trim().to_owned()).collect()
}

/// Reads `outputs = domain.Operator(inputs) {"attribute": value}`.
fn parse_node(line: &str) -> Node {
    let (outputs, call) = line.split_once(" = ").unwrap();
    let (operator, rest) = call.split_once('(').unwrap();
    let (domain, operator) = operator.rsplit_once('.').unwrap_or(("", operator));
    let (inputs, attributes) = rest.split_once(')').unwrap();
    let attributes: serde_json::Map<_, _> =
        serde_json::from_str(if attributes.is_empty() { "{}" } else { attributes }).unwrap();
    Node {
        inputs: names(inputs),
        outputs: names(outputs),
        operator: operator.to_owned(),
        attributes: attributes.iter().map(|(name, value)| attribute(name, value)).collect(),
        domain: domain.to_owned(),
    }
}

#[derive(Clone)]
pub(crate) struct Graph {
    pub(crate) proto: GraphProto,
    pub(crate) opsets: Vec<Opset>,
    functions: Vec<Function>,
}

impl Graph {
    pub(crate) fn new(version: i64) -> Self {
        let opsets = vec![Opset { domain: String::new(), version }];
        Self { proto: GraphProto::default(), opsets, functions: Vec::new() }
    }

    /// A graph of opset 18 with the input `x`, of `width` floats for each agent.
    pub(crate) fn over(width: i64) -> Self {
        Self::new(18).input("x", &[FREE, width])
    }

    /// A network whose output `y` is its input `x`.
    pub(crate) fn identity(width: i64) -> Self {
        Self::over(width).node("y = Identity(x)").outputs("y")
    }

    pub(crate) fn input(self, name: &str, dims: &[i64]) -> Self {
        self.typed_input(name, FLOAT, dims)
    }

    pub(crate) fn typed_input(mut self, name: &str, element: i32, dims: &[i64]) -> Self {
        let dim = |&size: &i64| match size {
            FREE => Dim { size: None, name: "free".into() },
            _ => Dim { size: Some(size), name: String::new() },
        };
        let shape = Some(Dims { dims: dims.iter().map(dim).collect() });
        let kind = Some(Type { tensor: Some(TensorType { element, shape }) });
        self.proto.inputs.push(ValueInfo { name: name.to_owned(), kind });
        self
    }

    pub(crate) fn weights(mut self, name: &str, tensor: Tensor) -> Self {
        self.proto.weights.push(Tensor { name: name.to_owned(), ..tensor });
        self
    }

    /// Adds a node for each line.
    pub(crate) fn node(mut self, lines: &str) -> Self {
        self.proto.nodes.extend(lines.lines().map(|line| parse_node(line.trim())));
        self
    }

    /// Adds `name = MatMul(input, weights)`, with seeded weights of this shape.
    pub(crate) fn layer(self, name: &str, input: &str, shape: [i64; 2]) -> Self {
        let weights = format!("{name}_weights");
        self.random_weights(&weights, &shape).node(&format!("{name} = MatMul({input}, {weights})"))
    }

    pub(crate) fn random_weights(self, name: &str, dims: &[i64]) -> Self {
        let seed = self.proto.weights.len() as u64;
        let values = random_floats(seed, dims.iter().product::<i64>() as usize);
        self.weights(name, floats(dims, &values))
    }

    pub(crate) fn number(self, name: &str, value: f32) -> Self {
        self.weights(name, floats(&[], &[value]))
    }

    /// Adds nodes from two earlier tensors, `A` and `B`, to `Y`, which becomes `t{index}`.
    pub(crate) fn random_step(self, step: &str, index: usize, draws: &mut Draws) -> Self {
        // Chains fuse, and second readers must stop that.
        let first = if draws.uniform() < 0.7 { index - 1 } else { draws.index(index) };
        let second = draws.index(index);
        let rename = |word: &str| match word.trim_end_matches([',', ')', '(', ' ', '\n']) {
            "A" => word.replace('A', &format!("t{first}")),
            "B" => word.replace('B', &format!("t{second}")),
            "Y" => word.replace('Y', &format!("t{index}")),
            "T" | "T2" | "T3" | "T4" => format!("t{index}{word}"),
            _ => word.to_owned(),
        };
        self.node(&String::from_iter(step.split_inclusive([' ', '(', '\n']).map(rename)))
    }

    /// Gives the last node another attribute.
    pub(crate) fn with(mut self, attribute: Attribute) -> Self {
        self.proto.nodes.last_mut().unwrap().attributes.push(attribute);
        self
    }

    /// Declares outputs, separated by commas.
    pub(crate) fn outputs(mut self, outputs: &str) -> Self {
        let declare = |name| ValueInfo { name, kind: None };
        self.proto.outputs.extend(names(outputs).into_iter().map(declare));
        self
    }

    /// Defines the operator `local.NAME`.
    pub(crate) fn function(mut self, name: &str, body: Self, defaults: Vec<Attribute>) -> Self {
        let names = |values: Vec<ValueInfo>| values.into_iter().map(|value| value.name).collect();
        self.functions.push(Function {
            name: name.to_owned(),
            domain: "local".into(),
            inputs: names(body.proto.inputs),
            outputs: names(body.proto.outputs),
            nodes: body.proto.nodes,
            defaults,
        });
        self
    }

    pub(crate) fn bytes(&self) -> Vec<u8> {
        let Self { proto, opsets, functions } = self.clone();
        ModelProto { ir_version: 10, graph: Some(proto), opsets, functions }.encode_to_vec()
    }

    pub(crate) fn source(&self) -> ModelSource {
        ModelSource::from_bytes("test.onnx", self.bytes()).unwrap()
    }

    pub(crate) fn load(&self) -> Result<Model, LoadError> {
        Model::from_bytes("test.onnx", self.bytes())
    }

    /// Compiles with a manifest of version 1 that has these keys.
    pub(crate) fn described(&self, keys: &str) -> Result<Model, LoadError> {
        self.source().manifest(format!("(version: 1, {keys})"))?.compile()
    }

    /// Compiles with a manifest of version 2 that has these keys.
    pub(crate) fn described_in_2(&self, keys: &str) -> Result<Model, LoadError> {
        self.source().manifest(format!("(version: 2, {keys})"))?.compile()
    }

    pub(crate) fn inspect(&self) -> Inspection {
        Inspection::of(&self.source()).unwrap()
    }
}
