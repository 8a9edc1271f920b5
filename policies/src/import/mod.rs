//! Lowers ONNX operators to graph operations, for one agent, as tensors are asked for.
#![forbid(unsafe_code)]

mod call;
mod constants;
mod elementwise;
mod indexing;
mod linear;
mod operators;
mod random;
mod recurrent;
mod reductions;
mod shapes;
mod windows;

pub(crate) use random::standard_normal;

use crate::error::{LoadError, Result, ensure, error};
use crate::graph::{Graph, Kind, Value};
use crate::onnx::{Document, ExternalFiles, Node, Tensor};
use crate::text;
use call::Call;
use std::collections::{BTreeMap, BTreeSet};

pub(crate) struct Importer<'a> {
    pub(crate) graph: Graph,
    pub(crate) document: &'a Document,
    external: &'a ExternalFiles,
    values: BTreeMap<&'a str, Value>,
}

impl<'a> Importer<'a> {
    pub(crate) fn new(document: &'a Document, external: &'a ExternalFiles, graph: Graph) -> Self {
        Self { graph, document, external, values: BTreeMap::new() }
    }

    /// Says what a graph input stands for.
    pub(crate) fn bind(&mut self, name: &'a str, value: Value) {
        self.values.insert(name, value);
    }

    /// Imports a tensor, and whatever it needs that has not been imported yet.
    pub(crate) fn tensor(&mut self, name: &str) -> Result<Value> {
        let order = self.missing_nodes(name)?;
        let document = self.document;
        if order.iter().any(|&index| operators::find(&document.nodes[index].operator).is_none()) {
            return Err(unsupported_operators(document));
        }
        for index in order {
            self.lower(index).map_err(|error| error.at(describe(&document.nodes[index])))?;
        }
        self.available(name)
    }

    /// The nodes still to be lowered for `name`, each after those it reads.
    fn missing_nodes(&self, name: &str) -> Result<Vec<usize>> {
        let producer = |name: &str| {
            Some(self.document.producers.get(name).filter(|_| !self.values.contains_key(name))?.0)
        };
        let (mut order, mut finished) = (Vec::new(), BTreeMap::new());
        let mut stack: Vec<_> = producer(name).map(|index| (index, 0)).into_iter().collect();
        while let Some((index, next_input)) = stack.pop() {
            let input = self.document.nodes[index].inputs.get(next_input);
            finished.insert(index, input.is_none());
            let Some(input) = input else {
                order.push(index);
                continue;
            };
            stack.push((index, next_input + 1));
            match producer(input).map(|source| (source, finished.get(&source))) {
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
        Ok(order)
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
        Err(error!(
            Invalid,
            "{}",
            text::unknown("tensor", name, document.outputs.iter().map(String::as_str))
        ))
    }

    fn lower(&mut self, index: usize) -> Result<()> {
        let node = &self.document.nodes[index];
        let lower =
            operators::find(&node.operator).ok_or_else(|| unsupported_operators(self.document))?;
        let inputs = node
            .inputs
            .iter()
            .map(|name| (!name.is_empty()).then(|| self.available(name)).transpose());
        let inputs = inputs.collect::<Result<_>>()?;
        let (opset, external) = (self.document.opset, self.external);
        let mut call = Call {
            graph: &mut self.graph,
            node,
            inputs,
            opset,
            external,
            index,
            later_outputs: Vec::new(),
        };
        let first = lower(&mut call)?;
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
    graph.charge(constant.len() / 4)?;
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
    let name =
        if node.name.is_empty() { node.outputs.first().unwrap_or(&node.name) } else { &node.name };
    format!("the {} node `{name}`", node.operator)
}

fn unsupported_operators(document: &Document) -> LoadError {
    let operators = document.nodes.iter().map(|node| node.operator.as_str());
    let unknown: BTreeSet<_> =
        operators.filter(|operator| operators::find(operator).is_none()).collect();
    let names = Vec::from_iter(unknown).join(", ");
    error!(
        Unsupported,
        "unsupported operators: {names}. Export the model without them, or implement `Policy` over another runtime"
    )
}
