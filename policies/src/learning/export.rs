//! Writes an actor as a standard ONNX file, with a manifest.
//!
//! The input `observations` is the game's whole row. The output `actions` holds the continuous
//! actions, sampled and clipped, and then each branch's logits. That is how a model with no
//! manifest is read, too. With continuous actions, `greedy_actions` is the same without the noise.
//! A recurrent layer adds `memory_in` and `memory_out`. The graph's note gives any entity lists.

use super::encoder::Encoder;
use super::features::{Features, Part};
use super::graph_writer::GraphWriter;
use super::layer::Layer;
use super::normalizer::CLIP;
use super::recurrent::Recurrent;
use super::stack::Stack;
use super::{Activation, Actor, Network, Normalizer, proto};
use crate::model::trained_manifest;
use crate::{LoadError, Model, ModelSource, Spec};
use prost::Message;

pub(super) const INPUT: &str = "observations";
const OUTPUT: &str = "actions";
const GREEDY_OUTPUT: &str = "greedy_actions";
pub(super) const MEMORY_INPUT: &str = "memory_in";
const MEMORY_OUTPUT: &str = "memory_out";
const IR_VERSION: i64 = 8;
const OPSET: i64 = 17;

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
        let is_recurrent = actor.network().architecture().is_recurrent;
        let memory = is_recurrent.then_some([MEMORY_INPUT, MEMORY_OUTPUT]);
        let manifest = trained_manifest([INPUT, OUTPUT], memory, spec, period, latency);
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

pub(super) fn write_graph(actor: &Actor, normalizer: &Normalizer) -> proto::Graph {
    let actions = actor.distribution().actions();
    let (count, width) = (actions.continuous(), actions.continuous() + actions.choices());
    let lists = &actor.network().architecture().lists;
    let note =
        if lists.is_empty() { String::new() } else { ron::to_string(lists).unwrap_or_default() };
    let mut writer = GraphWriter::new(note);
    writer.input(INPUT, normalizer.means().len());
    let noise = (count > 0).then(|| writer.noise(INPUT, count));
    let mut layers = LayerWriter { writer: &mut writer, network: actor.network() };
    let (outputs, new_memory) = layers.network(normalizer);

    if let Some(noise) = noise {
        let means = writer.columns(&outputs, 0, count);
        let logits = (width > count).then(|| writer.columns(&outputs, count, width));
        let deviations = writer.floats(&[count], actor.distribution().deviations());
        let scaled_noise = writer.node("Mul", &[&noise, &deviations]);
        let samples = writer.node("Add", &[&means, &scaled_noise]);
        for (name, values) in [(OUTPUT, samples), (GREEDY_OUTPUT, means)] {
            let mut actions = writer.clip(&values, Actor::ACTION_LIMIT);
            if let Some(logits) = &logits {
                actions = writer.join(&[&actions, logits]);
            }
            writer.output(name, width, &actions);
        }
    } else {
        writer.output(OUTPUT, width, &outputs);
    }
    if let Some(new_memory) = new_memory {
        writer.output(MEMORY_OUTPUT, actor.network().architecture().memory, &new_memory);
    }
    writer.finish()
}

/// Writes the parts of a network. Every layer is a `Gemm`, in the order of the parameters.
struct LayerWriter<'a> {
    writer: &'a mut GraphWriter,
    network: &'a Network,
}

impl LayerWriter<'_> {
    /// Returns its outputs, and any new memory.
    fn network(&mut self, normalizer: &Normalizer) -> (String, Option<String>) {
        let (features, recurrent, dense) = self.network.parts();
        let normalized = self.normalize(normalizer);
        let mut inputs = self.features(features, normalized);
        let new_memory = recurrent.map(|recurrent| self.recurrent(recurrent, &inputs));
        if let Some(new_memory) = &new_memory {
            inputs = self.writer.join(&[&inputs, new_memory]);
        }
        (self.stack(dense, inputs), new_memory)
    }

    fn normalize(&mut self, normalizer: &Normalizer) -> String {
        let width = normalizer.means().len();
        let means = self.writer.floats(&[width], normalizer.means());
        let scales = self.writer.floats(&[width], normalizer.scales());
        let centered = self.writer.node("Sub", &[INPUT, &means]);
        let scaled = self.writer.node("Mul", &[&centered, &scales]);
        self.writer.clip(&scaled, CLIP)
    }

    fn features(&mut self, features: &Features, inputs: String) -> String {
        if features.encoders().is_empty() {
            return inputs;
        }
        let mut parts = Vec::new();
        features.for_each_part(|part, _| {
            parts.push(match part {
                Part::Plain(columns) => self.writer.columns(&inputs, columns.start, columns.end),
                Part::Encoded(index) => self.encoder(&features.encoders()[index], &inputs),
            });
        });
        self.writer.join(&Vec::from_iter(parts.iter().map(String::as_str)))
    }

    fn encoder(&mut self, encoder: &Encoder, inputs: &str) -> String {
        let list = encoder.list();
        let columns = self.writer.columns(inputs, list.start, list.columns().end);
        let entities = self.writer.reshape(&columns, &[list.entity_width]);
        let outputs = self.stack(encoder.stack(), entities.clone());
        let writer = &mut *self.writer;
        let positive = writer.node("Relu", &[&outputs]);
        let sizes = writer.node("Abs", &[&entities]);
        let size = writer.largest(&sizes);
        let is_present = writer.node("Sign", &[&size]);
        let kept = writer.node("Mul", &[&positive, &is_present]);
        let by_row = writer.reshape(&kept, &[list.entities, encoder.width()]);
        let encoding = writer.largest(&by_row);
        writer.reshape(&encoding, &[encoder.width()])
    }

    fn recurrent(&mut self, recurrent: &Recurrent, features: &str) -> String {
        let ([on_features, on_memory], width) = (recurrent.layers(), recurrent.width());
        self.writer.input(MEMORY_INPUT, width);
        let sums = [self.layer(on_features, features), self.layer(on_memory, MEMORY_INPUT)];
        let writer = &mut *self.writer;
        let [to_gates, to_candidate] = [(0, 2 * width), (2 * width, 3 * width)]
            .map(|(start, end)| sums.each_ref().map(|sum| writer.columns(sum, start, end)));
        let gates = writer.node("Add", &[&to_gates[0], &to_gates[1]]);
        let gates = writer.node("Sigmoid", &[&gates]);
        let reset = writer.columns(&gates, 0, width);
        let update = writer.columns(&gates, width, 2 * width);
        let recalled = writer.node("Mul", &[&reset, &to_candidate[1]]);
        let candidate = writer.node("Add", &[&to_candidate[0], &recalled]);
        let candidate = writer.node("Tanh", &[&candidate]);
        let difference = writer.node("Sub", &[MEMORY_INPUT, &candidate]);
        let kept = writer.node("Mul", &[&update, &difference]);
        writer.node("Add", &[&candidate, &kept])
    }

    fn stack(&mut self, stack: &Stack, mut value: String) -> String {
        for (index, layer) in stack.layers().iter().enumerate() {
            if index > 0 {
                value = self.activate(&value);
            }
            value = self.layer(layer, &value);
        }
        value
    }

    fn layer(&mut self, layer: &Layer, value: &str) -> String {
        let (inputs, outputs) = (layer.inputs(), layer.outputs());
        let (weights, bias) =
            self.network.parameters()[layer.parameters()].split_at(inputs * outputs);
        let weights = self.writer.floats(&[inputs, outputs], weights);
        let bias = self.writer.floats(&[outputs], bias);
        self.writer.node("Gemm", &[value, &weights, &bias])
    }

    fn activate(&mut self, value: &str) -> String {
        match self.network.architecture().activation {
            Activation::Relu => self.writer.node("Relu", &[value]),
            Activation::Swish => {
                let sigmoid = self.writer.node("Sigmoid", &[value]);
                self.writer.node("Mul", &[value, &sigmoid])
            }
        }
    }
}
