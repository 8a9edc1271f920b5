//! Adds constants and nodes to an ONNX graph.

use super::proto::{self, Attribute, Node, ValueInfo};

/// A random node draws from the stream of its place in the graph, and [`GraphWriter::noise`] puts
/// it here.
pub(super) const NOISE_STREAM: u64 = 2;

/// Each method returns the name of the tensor that it made. The first axis of a value is the batch.
pub(super) struct GraphWriter {
    graph: proto::Graph,
}

impl GraphWriter {
    pub(super) fn new(note: String) -> Self {
        Self { graph: proto::Graph { name: "policy".into(), note, ..proto::Graph::default() } }
    }

    pub(super) fn finish(self) -> proto::Graph {
        self.graph
    }

    pub(super) fn input(&mut self, name: &str, width: usize) {
        self.graph.inputs.push(ValueInfo::batch_of(name, width));
    }

    pub(super) fn output(&mut self, name: &str, width: usize, value: &str) {
        self.graph.nodes.push(Node::new("Identity", &[value], name));
        self.graph.outputs.push(ValueInfo::batch_of(name, width));
    }

    fn constant(&mut self, element_type: i32, dims: &[usize], data: Vec<u8>) -> String {
        let name = format!("constant_{}", self.graph.constants.len());
        let dims = dims.iter().map(|&size| size as i64).collect();
        self.graph.constants.push(proto::Tensor { dims, element_type, name: name.clone(), data });
        name
    }

    pub(super) fn floats(&mut self, dims: &[usize], values: &[f32]) -> String {
        let data = values.iter().flat_map(|value| value.to_le_bytes()).collect();
        self.constant(proto::FLOAT, dims, data)
    }

    fn integers(&mut self, values: &[i64]) -> String {
        let data = values.iter().flat_map(|value| value.to_le_bytes()).collect();
        self.constant(proto::INT64, &[values.len()], data)
    }

    pub(super) fn node(&mut self, operator: &str, inputs: &[&str]) -> String {
        self.node_with(operator, inputs, Vec::new())
    }

    fn node_with(&mut self, operator: &str, inputs: &[&str], attributes: Vec<Attribute>) -> String {
        let output = format!("value_{}", self.graph.nodes.len());
        self.graph.nodes.push(Node { attributes, ..Node::new(operator, inputs, &output) });
        output
    }

    pub(super) fn columns(&mut self, value: &str, start: usize, end: usize) -> String {
        let [start, end, axis] = [start, end, 1].map(|number| self.integers(&[number as i64]));
        self.node("Slice", &[value, &start, &end, &axis])
    }

    /// Lays the columns of some values end to end.
    pub(super) fn join(&mut self, parts: &[&str]) -> String {
        match parts {
            [only] => (*only).to_owned(),
            _ => self.node_with("Concat", parts, vec![Attribute::of_integer("axis", 1)]),
        }
    }

    /// Gives a value these inner dimensions, and as many rows as that takes.
    pub(super) fn reshape(&mut self, value: &str, inner: &[usize]) -> String {
        let dims = Vec::from_iter([-1].into_iter().chain(inner.iter().map(|&size| size as i64)));
        let shape = self.integers(&dims);
        self.node("Reshape", &[value, &shape])
    }

    /// The largest values along axis 1, which is left with a size of 1.
    pub(super) fn largest(&mut self, value: &str) -> String {
        self.node_with("ReduceMax", &[value], vec![Attribute::of_integers("axes", &[1])])
    }

    pub(super) fn clip(&mut self, value: &str, limit: f32) -> String {
        let [low, high] = [-limit, limit].map(|bound| self.floats(&[], &[bound]));
        self.node("Clip", &[value, &low, &high])
    }

    /// `count` normal numbers for each row of `input`. These must be the graph's first nodes.
    pub(super) fn noise(&mut self, input: &str, count: usize) -> String {
        let first_column = self.columns(input, 0, 1);
        let shape = self.integers(&[1, count as i64]);
        let template = self.node("Expand", &[&first_column, &shape]);
        self.node("RandomNormalLike", &[&template])
    }
}
