//! Writes an actor as a standard ONNX file, with a manifest.
//!
//! The input `observations` is the game's whole row. The output `actions` holds the continuous
//! actions, sampled and clipped, and then each branch's logits. That is how a model with no
//! manifest is read, too. With continuous actions, `greedy_actions` is the same without the noise.

use super::normalizer::CLIP;
use super::{Activation, Actor, Normalizer, proto};
use crate::model::trained_manifest;
use crate::{LoadError, Model, ModelSource, Spec};
use prost::Message;

const INPUT: &str = "observations";
const OUTPUT: &str = "actions";
const GREEDY_OUTPUT: &str = "greedy_actions";
const IR_VERSION: i64 = 8;
const OPSET: i64 = 17;
/// A random node draws from the stream of its place in the graph, and [`GraphWriter::noise`] puts
/// it here.
pub(super) const NOISE_STREAM: u64 = 2;

/// The contents of a model's two files.
pub struct Export {
    /// The ONNX file.
    pub onnx: Vec<u8>,
    /// Its manifest, as RON.
    pub manifest: String,
}

impl Export {
    /// Writes a model for a game with this spec, which decides at this period and latency.
    pub fn new(
        actor: &Actor,
        normalizer: &Normalizer,
        spec: &Spec,
        period: Option<u32>,
        latency: Option<u32>,
    ) -> Self {
        let model = proto::Model {
            ir_version: IR_VERSION,
            producer: "throng".into(),
            graph: Some(write_graph(actor, normalizer)),
            opsets: vec![proto::Opset { version: OPSET }],
        };
        let manifest = trained_manifest(INPUT, OUTPUT, spec, period, latency);
        Self { onnx: model.encode_to_vec(), manifest }
    }

    /// Loads the files as a game would.
    ///
    /// # Errors
    /// If a weight is not finite.
    pub fn load(&self, name: &str) -> Result<Model, LoadError> {
        ModelSource::from_bytes(name, self.onnx.clone())?.manifest(&self.manifest)?.compile()
    }
}

fn write_graph(actor: &Actor, normalizer: &Normalizer) -> proto::Graph {
    let actions = actor.distribution().actions();
    let (count, width) = (actions.continuous(), actions.continuous() + actions.choices());
    let mut writer = GraphWriter::new(normalizer.means().len());
    let noise = (count > 0).then(|| writer.noise(count));
    let normalized = writer.normalize(normalizer);
    let outputs = writer.layers(actor, normalized);
    let Some(noise) = noise else {
        writer.output(OUTPUT, width, &outputs);
        return writer.graph;
    };

    let means = writer.columns(&outputs, 0, count);
    let logits = (width > count).then(|| writer.columns(&outputs, count, width));
    let deviations = writer.floats(&[count], actor.distribution().deviations());
    let scaled_noise = writer.node("Mul", &[&noise, &deviations]);
    let samples = writer.node("Add", &[&means, &scaled_noise]);
    for (name, values) in [(OUTPUT, samples), (GREEDY_OUTPUT, means)] {
        let mut actions = writer.clip(&values, Actor::ACTION_LIMIT);
        if let Some(logits) = &logits {
            actions = writer.join(&actions, logits);
        }
        writer.output(name, width, &actions);
    }
    writer.graph
}

/// Adds to a graph. Each method returns the name of the tensor that it made.
struct GraphWriter {
    graph: proto::Graph,
}

impl GraphWriter {
    fn new(input_width: usize) -> Self {
        let inputs = vec![proto::ValueInfo::batch_of(INPUT, input_width)];
        Self { graph: proto::Graph { name: "policy".into(), inputs, ..proto::Graph::default() } }
    }

    fn constant(&mut self, element_type: i32, dims: &[usize], data: Vec<u8>) -> String {
        let name = format!("constant_{}", self.graph.constants.len());
        let dims = dims.iter().map(|&size| size as i64).collect();
        self.graph.constants.push(proto::Tensor { dims, element_type, name: name.clone(), data });
        name
    }

    fn floats(&mut self, dims: &[usize], values: &[f32]) -> String {
        let data = values.iter().flat_map(|value| value.to_le_bytes()).collect();
        self.constant(proto::FLOAT, dims, data)
    }

    fn integers(&mut self, values: &[usize]) -> String {
        let data = values.iter().flat_map(|&value| (value as i64).to_le_bytes()).collect();
        self.constant(proto::INT64, &[values.len()], data)
    }

    fn next_name(&self) -> String {
        format!("value_{}", self.graph.nodes.len())
    }

    fn node(&mut self, operator: &str, inputs: &[&str]) -> String {
        let output = self.next_name();
        self.graph.nodes.push(proto::Node::new(operator, inputs, &output));
        output
    }

    fn output(&mut self, name: &str, width: usize, value: &str) {
        self.graph.nodes.push(proto::Node::new("Identity", &[value], name));
        self.graph.outputs.push(proto::ValueInfo::batch_of(name, width));
    }

    fn columns(&mut self, value: &str, start: usize, end: usize) -> String {
        let [start, end, axis] = [start, end, 1].map(|number| self.integers(&[number]));
        self.node("Slice", &[value, &start, &end, &axis])
    }

    fn join(&mut self, left: &str, right: &str) -> String {
        let output = self.next_name();
        let axis = proto::Attribute { name: "axis".into(), integer: 1, kind: proto::INTEGER };
        let node = proto::Node::new("Concat", &[left, right], &output);
        self.graph.nodes.push(proto::Node { attributes: vec![axis], ..node });
        output
    }

    fn clip(&mut self, value: &str, limit: f32) -> String {
        let [low, high] = [-limit, limit].map(|bound| self.floats(&[], &[bound]));
        self.node("Clip", &[value, &low, &high])
    }

    /// `count` normal numbers for each row. These must be the graph's first nodes.
    fn noise(&mut self, count: usize) -> String {
        let first_column = self.columns(INPUT, 0, 1);
        let shape = self.integers(&[1, count]);
        let template = self.node("Expand", &[&first_column, &shape]);
        self.node("RandomNormalLike", &[&template])
    }

    fn normalize(&mut self, normalizer: &Normalizer) -> String {
        let width = normalizer.means().len();
        let means = self.floats(&[width], normalizer.means());
        let scales = self.floats(&[width], normalizer.scales());
        let centered = self.node("Sub", &[INPUT, &means]);
        let scaled = self.node("Mul", &[&centered, &scales]);
        self.clip(&scaled, CLIP)
    }

    fn layers(&mut self, actor: &Actor, mut value: String) -> String {
        let network = actor.network();
        for (index, layer) in network.layers().iter().enumerate() {
            if index > 0 {
                value = self.activate(network.architecture().activation, &value);
            }
            let (inputs, outputs) = (layer.inputs(), layer.outputs());
            let parameters = &network.parameters()[layer.parameters()];
            let (weights, bias) = parameters.split_at(inputs * outputs);
            let weights = self.floats(&[inputs, outputs], weights);
            let bias = self.floats(&[outputs], bias);
            value = self.node("Gemm", &[&value, &weights, &bias]);
        }
        value
    }

    fn activate(&mut self, activation: Activation, value: &str) -> String {
        match activation {
            Activation::Relu => self.node("Relu", &[value]),
            Activation::Swish => {
                let sigmoid = self.node("Sigmoid", &[value]);
                self.node("Mul", &[value, &sigmoid])
            }
        }
    }
}
