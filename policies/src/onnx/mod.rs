//! Reads the ONNX file format. It knows nothing about what operators mean.
#![forbid(unsafe_code)]

mod attribute;
mod body;
mod element_types;
mod external;
mod inline;
mod other_formats;
mod tensor;
mod wire;

pub(crate) use attribute::Attribute;
pub(crate) use element_types::{UINT8, quantized_range, zero_point_type};
pub(crate) use external::ExternalFiles;
pub(crate) use other_formats::{explain_other_format, explain_stand_in};
pub(crate) use tensor::{Tensor, element_kind};

use crate::error::{Result, ensure, error};
use crate::limits;
use body::Body;
use bytes::Bytes;
use std::collections::{BTreeMap, BTreeSet};
use wire::{Payload, each_field, field};

/// The operator set in which broadcasting took its present form.
const OLDEST_OPSET: i64 = 7;

#[derive(Clone, Default)]
pub(crate) struct Node {
    pub(crate) name: String,
    /// The operator's name, prefixed with its domain unless that is the standard one.
    pub(crate) operator: String,
    /// An optional input that is left out is an empty string.
    pub(crate) inputs: Vec<String>,
    pub(crate) outputs: Vec<String>,
    pub(crate) attributes: BTreeMap<String, Attribute>,
}

impl Node {
    fn new(operator: &str, inputs: Vec<String>, output: String) -> Self {
        Self { operator: operator.to_owned(), inputs, outputs: vec![output], ..Self::default() }
    }
}

/// A declared input.
#[derive(Clone, Default)]
pub(crate) struct Input {
    pub(crate) name: String,
    pub(crate) element_type: i64,
    /// For one agent: a dimension that is not fixed counts as 1. `None` if it is not declared.
    pub(crate) shape: Option<Vec<usize>>,
    /// The dimensions that are not fixed.
    pub(crate) free_axes: Vec<usize>,
    /// The shape for one agent, if it is declared to hold no values.
    pub(crate) empty_shape: Option<Vec<usize>>,
}

#[derive(Clone, Default)]
pub(crate) struct Document {
    pub(crate) opset: i64,
    pub(crate) nodes: Vec<Node>,
    pub(crate) weights: BTreeMap<String, Tensor>,
    pub(crate) inputs: Vec<Input>,
    /// The declared outputs that exist, each once. Their declared shapes are often wrong.
    pub(crate) outputs: Vec<String>,
    /// Which node, and which of its outputs, gives each tensor.
    pub(crate) producers: BTreeMap<String, (usize, usize)>,
}

fn ensure_room(what: &str, count: usize, limit: usize) -> Result<()> {
    ensure!(count < limit, TooLarge, "it has more than the limit of {limit} {what}");
    Ok(())
}

fn is_standard(domain: &str) -> bool {
    matches!(domain, "" | "ai.onnx")
}

impl Document {
    pub(crate) fn parse(file: &Bytes) -> Result<Self> {
        ensure!(!file.is_empty(), Format, "the file is empty");
        let (mut graph, mut opset) = (None, None);
        let (mut functions, mut function_names) = (BTreeMap::new(), 0);
        each_field(file, |number, payload| {
            match number {
                7 => graph = Some(payload.bytes()?),
                8 => {
                    let import = payload.bytes()?;
                    if is_standard(&body::text(&import, 1)?) {
                        opset = field(&import, 2)?.map(Payload::int).transpose()?;
                    }
                }
                25 => {
                    let (name, function) = body::parse_function(&payload.bytes()?)?;
                    function_names += 1 + function.body.names;
                    ensure_room("names and attributes", function_names, limits::GRAPH_NAMES)?;
                    functions.insert(name, function);
                }
                _ => {}
            }
            Ok(())
        })?;
        let incomplete = || {
            error!(
                Format,
                "the file is truncated, or is not an ONNX model: it lacks a graph or an operator set"
            )
        };
        let (graph, opset) = graph.zip(opset).ok_or_else(incomplete)?;
        ensure!(
            opset >= OLDEST_OPSET,
            Unsupported,
            "it uses opset {opset}; export it with opset {OLDEST_OPSET} or later"
        );
        let (main, mut document) = (Body::of_graph(&graph)?, Self { opset, ..Self::default() });
        inline::flatten(&mut document, &main, &functions)?;
        (document.inputs, document.outputs) = (main.inputs, main.outputs);
        document.link()?;
        Ok(document)
    }

    fn link(&mut self) -> Result<()> {
        for (index, node) in self.nodes.iter().enumerate() {
            for (slot, name) in node.outputs.iter().enumerate().filter(|(_, name)| !name.is_empty())
            {
                let earlier = self.producers.insert(name.clone(), (index, slot));
                ensure!(earlier.is_none(), Invalid, "two nodes produce the tensor `{name}`");
            }
        }
        // Older exporters list the weights among the inputs.
        let mut inputs = BTreeSet::new();
        self.inputs.retain(|input| {
            !self.weights.contains_key(&input.name) && inputs.insert(input.name.clone())
        });
        ensure_room("inputs", self.inputs.len().saturating_sub(1), limits::ROLES)?;
        let mut seen = BTreeSet::new();
        self.outputs.retain(|name| {
            let exists = self.producers.contains_key(name)
                || self.weights.contains_key(name)
                || inputs.contains(name);
            exists && seen.insert(name.clone())
        });
        Ok(())
    }

    pub(crate) fn has_tensor(&self, name: &str) -> bool {
        self.producers.contains_key(name)
            || self.weights.contains_key(name)
            || self.input(name).is_some()
    }

    /// The node that gives a tensor.
    pub(crate) fn producer(&self, name: &str) -> Option<&Node> {
        Some(&self.nodes[self.producers.get(name)?.0])
    }

    pub(crate) fn input(&self, name: &str) -> Option<&Input> {
        self.inputs.iter().find(|input| input.name == name)
    }
}
