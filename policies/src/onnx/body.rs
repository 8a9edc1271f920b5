//! The contents of one graph or function, as the file has them.

use super::inline::Function;
use super::wire::{Payload, each_field, field};
use super::{Attribute, Input, Node, Tensor, ensure_room, is_standard};
use crate::error::{Result, error};
use crate::limits;
use bytes::Bytes;
use std::collections::BTreeMap;

#[derive(Default)]
pub(super) struct Body {
    pub(super) nodes: Vec<Node>,
    pub(super) weights: Vec<Tensor>,
    pub(super) inputs: Vec<Input>,
    pub(super) outputs: Vec<String>,
    /// The inputs, outputs and attributes of all nodes.
    pub(super) names: usize,
}

fn push<T>(what: &str, list: &mut Vec<T>, item: T) -> Result<()> {
    ensure_room(what, list.len(), limits::GRAPH_ITEMS)?;
    list.push(item);
    Ok(())
}

impl Body {
    pub(super) fn of_graph(graph: &Bytes) -> Result<Self> {
        let mut body = Self::default();
        each_field(graph, |number, payload| match number {
            1 => body.read_node(&payload.bytes()?),
            5 => push("weight tensors", &mut body.weights, Tensor::parse(payload.bytes()?)?),
            11 => push("inputs", &mut body.inputs, parse_input(&payload.bytes()?)?),
            12 => push("outputs", &mut body.outputs, text(&payload.bytes()?, 1)?),
            15 => Err(error!(Unsupported, "it has sparse weights; export them as dense tensors")),
            _ => Ok(()),
        })?;
        Ok(body)
    }

    fn read_node(&mut self, message: &Bytes) -> Result<()> {
        let node = parse_node(message)?;
        self.names += 1 + node.inputs.len() + node.outputs.len() + node.attributes.len();
        ensure_room("names and attributes", self.names, limits::GRAPH_NAMES)?;
        push("nodes", &mut self.nodes, node)
    }
}

/// A function, and the operator name by which nodes call it.
pub(super) fn parse_function(message: &Bytes) -> Result<(String, Function)> {
    let (mut body, mut defaults) = (Body::default(), BTreeMap::new());
    each_field(message, |number, payload| {
        body.names += 1;
        match number {
            4 => {
                let input = Input { name: payload.text()?, ..Input::default() };
                push("inputs", &mut body.inputs, input)
            }
            5 => push("outputs", &mut body.outputs, payload.text()?),
            7 => body.read_node(&payload.bytes()?),
            11 => {
                defaults.extend([Attribute::parse(payload.bytes()?)?]);
                ensure_room("attributes on one function", defaults.len(), limits::NODE_ITEMS)
            }
            _ => Ok(()),
        }
    })?;
    let name = qualified(&text(message, 10)?, text(message, 1)?, &text(message, 13)?);
    Ok((name, Function { body, defaults }))
}

/// A string field, which is empty if it is absent.
pub(super) fn text(message: &Bytes, number: u64) -> Result<String> {
    field(message, number)?.map_or(Ok(String::new()), Payload::text)
}

fn qualified(domain: &str, operator: String, overload: &str) -> String {
    let name = if is_standard(domain) { operator } else { format!("{domain}.{operator}") };
    if overload.is_empty() { name } else { format!("{name}:{overload}") }
}

fn parse_node(message: &Bytes) -> Result<Node> {
    let (mut node, mut domain, mut overload) = (Node::default(), String::new(), String::new());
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
            8 => overload = payload.text()?,
            _ => {}
        }
        Ok(())
    })?;
    Ok(Node { operator: qualified(&domain, node.operator, &overload), ..node })
}

fn parse_input(message: &Bytes) -> Result<Input> {
    let nested = |message: &Bytes, number| field(message, number)?.map(Payload::bytes).transpose();
    let tensor_type = nested(&nested(message, 2)?.unwrap_or_default(), 1)?.unwrap_or_default();
    let element_type = field(&tensor_type, 1)?.map(Payload::int).transpose()?.unwrap_or(0);
    let mut input = Input { name: text(message, 1)?, element_type, ..Input::default() };
    let Some(dims) = nested(&tensor_type, 2)? else { return Ok(input) };
    let mut sizes = Vec::new();
    each_field(&dims, |_, dim| {
        ensure_room("dimensions on an input", sizes.len(), limits::RANK)?;
        sizes.push(field(&dim.bytes()?, 1)?.map(Payload::int).transpose()?);
        Ok(())
    })?;
    let mut shape = Vec::new();
    let mut empty_axis = None;
    for (axis, &size) in sizes.iter().enumerate() {
        match size {
            Some(size @ 1..) => shape.push(usize::try_from(size).unwrap_or(usize::MAX)),
            _ => {
                input.free_axes.push(axis);
                shape.push(1);
            }
        }
        // Some converters write a free batch axis as 0.
        if size == Some(0) && (axis > 0 || sizes.len() == 1) {
            empty_axis = Some(axis);
        }
    }
    if let Some(axis) = empty_axis {
        input.empty_shape.insert(shape.clone())[axis] = 0;
    }
    input.shape = Some(shape);
    Ok(input)
}
