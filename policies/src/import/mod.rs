//! Lowers ONNX operators to graph operations, for one agent, as tensors are asked for.
#![forbid(unsafe_code)]

mod attention;
mod call;
mod constants;
mod control;
mod einsum;
mod elementwise;
mod images;
mod indexing;
mod linear;
mod operators;
mod positions;
mod quantization;
mod quantized_layers;
mod random;
mod recurrent;
mod reductions;
mod shapes;
mod windows;

pub(crate) use random::standard_normal;

use crate::error::{LoadError, Result, ensure, error};
use crate::graph::{Graph, Kind, NodeId, Value};
use crate::onnx::{Document, ExternalFiles, Node, Tensor};
use crate::text;
use call::Call;
use std::collections::{BTreeMap, BTreeSet};

pub(crate) struct Importer<'a> {
    pub(crate) graph: Graph,
    pub(crate) document: &'a Document,
    external: &'a ExternalFiles,
    values: BTreeMap<&'a str, Value>,
    sequences: BTreeMap<NodeId, Vec<Value>>,
    forgetful_layers: Vec<String>,
    failed_node: Option<&'a Node>,
}

impl<'a> Importer<'a> {
    pub(crate) fn new(document: &'a Document, external: &'a ExternalFiles, graph: Graph) -> Self {
        Self {
            graph,
            document,
            external,
            values: BTreeMap::new(),
            sequences: BTreeMap::new(),
            forgetful_layers: Vec::new(),
            failed_node: None,
        }
    }

    /// The recurrent layers imported so far that take one step from a constant state.
    pub(crate) fn forgetful_layers(&self) -> &[String] {
        &self.forgetful_layers
    }

    /// The inputs of the last node that could not be lowered.
    pub(crate) fn inputs_of_failed_node(&self) -> impl Iterator<Item = &Value> {
        let names = self.failed_node.iter().flat_map(|node| &node.inputs);
        names.filter_map(|name| self.values.get(name.as_str()))
    }

    /// Says what a graph input stands for.
    pub(crate) fn bind(&mut self, name: &'a str, value: Value) {
        self.values.insert(name, value);
    }

    /// Imports a tensor, and whatever it needs that has not been imported yet.
    pub(crate) fn tensor(&mut self, name: &str) -> Result<Value> {
        let document = self.document;
        let mut finished = BTreeMap::new();
        let mut stack = Vec::from_iter(self.missing_producer(name).map(|index| (index, 0)));
        while let Some((index, position)) = stack.pop() {
            let node = &document.nodes[index];
            let lower =
                operators::find(&node.operator).ok_or_else(|| unsupported_operators(document))?;
            finished.insert(index, position == node.inputs.len());
            let Some(input) = self.needed_input(node, position) else {
                if let Err(error) = self.lower(index, lower) {
                    self.failed_node = Some(node);
                    return Err(error.at(describe(node)));
                }
                continue;
            };
            stack.push((index, position + 1));
            match self.missing_producer(input).map(|source| (source, finished.get(&source))) {
                Some((source, None)) => stack.push((source, 0)),
                Some((_, Some(false))) => {
                    return Err(error!(
                        Invalid,
                        "the graph has a cycle through the tensor `{input}`"
                    ));
                }
                _ => {}
            }
        }
        let value = self.available(name)?;
        ensure!(
            !self.sequences.contains_key(&value.node),
            Unsupported,
            "`{name}` is a sequence, and not a tensor"
        );
        Ok(value)
    }

    /// The node that gives a tensor, unless that is already imported.
    fn missing_producer(&self, name: &str) -> Option<usize> {
        Some(self.document.producers.get(name).filter(|_| !self.values.contains_key(name))?.0)
    }

    /// The name of a node's input. A branch that is known not to be taken counts as left out.
    fn needed_input(&mut self, node: &'a Node, position: usize) -> Option<&'a str> {
        let name = node.inputs.get(position)?;
        if node.operator == "If"
            && position > 0
            && let Ok(condition) = self.available(&node.inputs[0])
            && let Some(truth) = self.graph.as_scalar(&condition)
            && (truth != 0.0) != (position == 1)
        {
            return Some("");
        }
        Some(name)
    }

    /// A tensor that is already imported, or is stored in the file.
    fn available(&mut self, name: &str) -> Result<Value> {
        if let Some(value) = self.values.get(name) {
            return Ok(value.clone());
        }
        let document = self.document;
        if let Some((name, tensor)) = document.weights.get_key_value(name) {
            let value = load_tensor(&mut self.graph, tensor, self.external)?;
            self.values.insert(name, value.clone());
            return Ok(value);
        }
        ensure!(
            document.input(name).is_none(),
            Manifest,
            "the input `{name}` has no role; list it in the manifest under `observations`, `memory`, `constants` or `noise`"
        );
        if let Some(&(index, slot)) = document.producers.get(name) {
            return Err(error!(
                Unsupported,
                "output {slot} of {} is not supported",
                describe(&document.nodes[index])
            ));
        }
        let outputs = document.outputs.iter().map(String::as_str);
        Err(error!(Invalid, "{}", text::unknown("tensor", name, outputs)))
    }

    fn lower(&mut self, index: usize, lower: operators::Lower) -> Result<()> {
        let (node, mut inputs) = (&self.document.nodes[index], Vec::new());
        while let Some(name) = self.needed_input(node, inputs.len()) {
            inputs.push((!name.is_empty()).then(|| self.available(name)).transpose()?);
        }
        let (opset, external) = (self.document.opset, self.external);
        let mut call = Call {
            graph: &mut self.graph,
            sequences: &mut self.sequences,
            document: self.document,
            node,
            inputs,
            opset,
            external,
            index,
            later_outputs: Vec::new(),
            forgets: false,
        };
        let first = lower(&mut call)?;
        if call.forgets {
            self.forgetful_layers.push(describe(node));
        }
        for (name, value) in node.outputs.iter().zip([first].into_iter().chain(call.later_outputs))
        {
            self.values.insert(name, value);
        }
        Ok(())
    }
}

fn load_tensor(graph: &mut Graph, tensor: &Tensor, external: &ExternalFiles) -> Result<Value> {
    let (constant, kind) = tensor.load(external)?;
    // External tensors may overlap, so their total is not bounded by the size of the file.
    graph.budget.charge(constant.len() / 4)?;
    if kind == Kind::Float {
        // An infinity can be meant, as a bound or the logit of a masked action. Not so in a product.
        let name = &tensor.name;
        ensure!(
            !constant.values().any(f32::is_nan),
            Invalid,
            "the weights `{name}` hold NaN; training may have diverged"
        );
    }
    graph.constant(constant, tensor.shape.clone(), kind)
}

fn describe(node: &Node) -> String {
    let mut names = [&node.name].into_iter().chain(&node.outputs);
    let name = names.find(|name| !name.is_empty()).unwrap_or(&node.name);
    format!("the {} node `{name}`", node.operator)
}

/// The operators in a file that Throng lacks, each once.
pub(crate) fn unknown_operators(document: &Document) -> Vec<&str> {
    let operators = document.nodes.iter().map(|node| node.operator.as_str());
    let unknown: BTreeSet<_> =
        operators.filter(|operator| operators::find(operator).is_none()).collect();
    Vec::from_iter(unknown)
}

fn unsupported_operators(document: &Document) -> LoadError {
    let names = unknown_operators(document).join(", ");
    error!(
        Unsupported,
        "unsupported operators: {names}. Export the model without them, or implement `Policy` over another runtime"
    )
}
