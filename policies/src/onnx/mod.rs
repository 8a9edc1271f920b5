//! Reads the ONNX file format. It knows nothing about what operators mean.
#![forbid(unsafe_code)]

mod attribute;
mod external;
mod other_formats;
mod tensor;
mod wire;

pub(crate) use attribute::Attribute;
pub(crate) use external::ExternalFiles;
pub(crate) use other_formats::explain_other_format;
pub(crate) use tensor::{Tensor, element_kind};

use crate::error::{Result, ensure, error};
use crate::limits;
use bytes::Bytes;
use std::collections::BTreeMap;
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

/// A declared input.
#[derive(Clone, Default)]
pub(crate) struct Input {
    pub(crate) name: String,
    pub(crate) element_type: i64,
    /// For one agent: a dimension that is not fixed counts as 1. `None` if it is not declared.
    pub(crate) shape: Option<Vec<usize>>,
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
        each_field(file, |number, payload| {
            match number {
                7 => graph = Some(payload.bytes()?),
                8 => {
                    let import = payload.bytes()?;
                    if is_standard(
                        &field(&import, 1)?.map(Payload::text).transpose()?.unwrap_or_default(),
                    ) {
                        opset = field(&import, 2)?.map(Payload::int).transpose()?;
                    }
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
            "it uses opset {opset}; export it with opset 9 or later"
        );
        let mut document = Self { opset, ..Self::default() };
        document.read_graph(&graph)?;
        document.link()?;
        Ok(document)
    }

    fn read_graph(&mut self, graph: &Bytes) -> Result<()> {
        let mut connections = 0;
        each_field(graph, |number, payload| {
            match number {
                1 => {
                    ensure_room("nodes", self.nodes.len(), limits::GRAPH_ITEMS)?;
                    let node = parse_node(&payload.bytes()?)?;
                    connections += node.inputs.len() + node.outputs.len() + node.attributes.len();
                    ensure_room(
                        "node inputs, outputs and attributes",
                        connections,
                        20 * limits::GRAPH_ITEMS,
                    )?;
                    self.nodes.push(node);
                }
                5 => {
                    ensure_room("weight tensors", self.weights.len(), limits::GRAPH_ITEMS)?;
                    let tensor = Tensor::parse(payload.bytes()?)?;
                    self.weights.insert(tensor.name.clone(), tensor);
                }
                11 => {
                    ensure_room("inputs", self.inputs.len(), limits::GRAPH_ITEMS)?;
                    self.inputs.push(parse_input(&payload.bytes()?)?);
                }
                12 => {
                    ensure_room("outputs", self.outputs.len(), limits::GRAPH_ITEMS)?;
                    self.outputs
                        .extend(field(&payload.bytes()?, 1)?.map(Payload::text).transpose()?);
                }
                15 => {
                    return Err(error!(
                        Unsupported,
                        "it has sparse weights; export them as dense tensors"
                    ));
                }
                _ => {}
            }
            Ok(())
        })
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
        let mut inputs = std::collections::BTreeSet::new();
        self.inputs.retain(|input| {
            !self.weights.contains_key(&input.name) && inputs.insert(input.name.clone())
        });
        let mut seen = std::collections::BTreeSet::new();
        self.outputs.retain(|name| {
            let exists = self.producers.contains_key(name)
                || self.weights.contains_key(name)
                || inputs.contains(name);
            exists && seen.insert(name.clone())
        });
        Ok(())
    }

    pub(crate) fn input(&self, name: &str) -> Option<&Input> {
        self.inputs.iter().find(|input| input.name == name)
    }
}

fn parse_node(message: &Bytes) -> Result<Node> {
    let (mut node, mut domain) = (Node::default(), String::new());
    each_field(message, |number, payload| {
        let most = node.inputs.len().max(node.outputs.len()).max(node.attributes.len());
        ensure_room("inputs, outputs or attributes on one node", most, limits::NODE_ITEMS)?;
        match number {
            1 => node.inputs.push(payload.text()?),
            2 => node.outputs.push(payload.text()?),
            3 => node.name = payload.text()?,
            4 => node.operator = payload.text()?,
            5 => node.attributes.extend([Attribute::parse(payload.bytes()?)?]),
            7 => domain = payload.text()?,
            _ => {}
        }
        Ok(())
    })?;
    if !is_standard(&domain) {
        node.operator = format!("{domain}.{}", node.operator);
    }
    Ok(node)
}

fn parse_input(message: &Bytes) -> Result<Input> {
    let nested = |message: &Bytes, number| field(message, number)?.map(Payload::bytes).transpose();
    let name = field(message, 1)?.map(Payload::text).transpose()?.unwrap_or_default();
    let tensor_type = nested(&nested(message, 2)?.unwrap_or_default(), 1)?.unwrap_or_default();
    let element_type = field(&tensor_type, 1)?.map(Payload::int).transpose()?.unwrap_or(0);
    let mut input = Input { name, element_type, shape: None };
    if let Some(dims) = nested(&tensor_type, 2)? {
        let shape = input.shape.insert(Vec::new());
        each_field(&dims, |_, dim| {
            ensure_room("dimensions on an input", shape.len(), limits::RANK)?;
            let size = field(&dim.bytes()?, 1)?.map(Payload::int).transpose()?;
            shape.push(
                size.filter(|&size| size > 0)
                    .map_or(1, |size| usize::try_from(size).unwrap_or(usize::MAX)),
            );
            Ok(())
        })?;
    }
    Ok(input)
}
