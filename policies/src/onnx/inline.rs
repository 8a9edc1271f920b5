//! Flattens a model's own functions and the branches of its `If` nodes into one list of nodes.

use super::{Attribute, Body, Document, Node, Tensor, ensure_room};
use crate::error::{Result, ensure, error};
use crate::limits;
use std::collections::BTreeMap;

/// An operator that the file defines in terms of others.
pub(super) struct Function {
    pub(super) body: Body,
    pub(super) defaults: BTreeMap<String, Attribute>,
}

/// What the names in one body stand for.
#[derive(Default)]
struct Scope<'a> {
    names: BTreeMap<&'a str, String>,
    /// A branch also sees the names around it.
    parent: Option<&'a Scope<'a>>,
    /// Inside a function, the attributes of the call.
    arguments: Option<&'a BTreeMap<String, Attribute>>,
    depth: usize,
}

impl Scope<'_> {
    fn resolve<'a>(&'a self, name: &'a str) -> &'a str {
        match (self.names.get(name), self.parent) {
            (Some(unique), _) => unique,
            (None, Some(parent)) => parent.resolve(name),
            (None, None) => name,
        }
    }
}

struct Inliner<'a> {
    document: &'a mut Document,
    functions: &'a BTreeMap<String, Function>,
    /// Calls can multiply a small file many times over, so everything that is copied is counted.
    items: usize,
    bytes: usize,
}

/// Fills in the nodes and weights of `document`.
pub(super) fn flatten(
    document: &mut Document,
    main: &Body,
    functions: &BTreeMap<String, Function>,
) -> Result<()> {
    Inliner { document, functions, items: 0, bytes: 0 }.add(main, &Scope::default())
}

impl Inliner<'_> {
    fn charge(&mut self, bytes: usize) -> Result<()> {
        (self.items, self.bytes) = (self.items + 1, self.bytes.saturating_add(bytes));
        ensure_room("names and attributes", self.items, limits::GRAPH_NAMES)?;
        ensure_room("bytes of names and inlined attributes", self.bytes, limits::GRAPH_BYTES)
    }

    fn copy(&mut self, name: &str) -> Result<String> {
        self.charge(name.len())?;
        Ok(name.to_owned())
    }

    fn resolve(&mut self, names: &[String], scope: &Scope) -> Result<Vec<String>> {
        names.iter().map(|name| self.copy(scope.resolve(name))).collect()
    }

    fn push(&mut self, node: Node) -> Result<()> {
        ensure_room("nodes", self.document.nodes.len(), limits::GRAPH_ITEMS)?;
        self.document.nodes.push(node);
        Ok(())
    }

    fn add(&mut self, body: &Body, scope: &Scope) -> Result<()> {
        for tensor in &body.weights {
            ensure_room("weight tensors", self.document.weights.len(), limits::GRAPH_ITEMS)?;
            let name = self.copy(scope.resolve(&tensor.name))?;
            self.document.weights.insert(name, Tensor::clone(tensor));
        }
        for node in &body.nodes {
            let node = Node {
                name: self.copy(&node.name)?,
                operator: self.copy(&node.operator)?,
                inputs: self.resolve(&node.inputs, scope)?,
                outputs: self.resolve(&node.outputs, scope)?,
                attributes: self.attributes(node, scope)?,
            };
            match self.functions.get(&node.operator) {
                Some(function) => self.call(function, node, scope.depth)?,
                None if node.operator == "If" => self.branch(&node, scope)?,
                None => self.push(node)?,
            }
        }
        Ok(())
    }

    /// A node's attributes, with those that refer to a function's arguments filled in.
    fn attributes(&mut self, node: &Node, scope: &Scope) -> Result<BTreeMap<String, Attribute>> {
        let mut attributes = BTreeMap::new();
        for (name, mut attribute) in &node.attributes {
            if let Some(arguments) = scope.arguments {
                self.charge(attribute.bytes())?;
                if let Some(argument) = attribute.reference()? {
                    let Some(given) = arguments.get(&argument) else { continue };
                    self.charge(given.bytes())?;
                    attribute = given;
                }
            }
            attributes.insert(self.copy(name)?, attribute.clone());
        }
        Ok(attributes)
    }

    /// Adds a body under names of its own, and returns those of its outputs.
    fn add_nested<'a>(&mut self, body: &'a Body, mut scope: Scope<'a>) -> Result<Vec<String>> {
        ensure_room("nested functions and branches", scope.depth - 1, limits::NESTING)?;
        let produced = body.nodes.iter().flat_map(|node| &node.outputs);
        for name in produced.chain(body.weights.iter().map(|tensor| &tensor.name)) {
            self.charge(name.len())?;
            if !name.is_empty() {
                scope.names.insert(name, format!("{name} (inlined {})", self.items));
            }
        }
        self.add(body, &scope)?;
        self.resolve(&body.outputs, &scope)
    }

    fn call(&mut self, function: &Function, mut node: Node, depth: usize) -> Result<()> {
        for (name, default) in &function.defaults {
            node.attributes.entry(self.copy(name)?).or_insert_with(|| default.clone());
        }
        let (mut names, mut given) = (BTreeMap::new(), node.inputs.into_iter());
        for input in &function.body.inputs {
            self.charge(input.name.len())?;
            names.insert(input.name.as_str(), given.next().unwrap_or_default());
        }
        let arguments = Some(&node.attributes);
        let scope = Scope { names, parent: None, arguments, depth: depth + 1 };
        let results = self.add_nested(&function.body, scope)?;
        for (result, output) in results.into_iter().zip(node.outputs) {
            self.push(Node::new("Identity", vec![result], output))?;
        }
        Ok(())
    }

    /// Each output becomes `If(condition, then, else)`, over tensors of the flat graph.
    fn branch(&mut self, node: &Node, outer: &Scope) -> Result<()> {
        let mut add_branch = |name: &str| {
            let missing = || error!(Invalid, "an If node lacks its `{name}`");
            let body = Body::of_graph(&node.attributes.get(name).ok_or_else(missing)?.graph()?)?;
            let (arguments, depth) = (outer.arguments, outer.depth + 1);
            let scope = Scope { names: BTreeMap::new(), parent: Some(outer), arguments, depth };
            let results = self.add_nested(&body, scope)?;
            ensure!(
                results.len() == node.outputs.len() && node.inputs.len() == 1,
                Invalid,
                "an If node does not match its `{name}`"
            );
            Ok(results)
        };
        let pairs = add_branch("then_branch")?.into_iter().zip(add_branch("else_branch")?);
        for ((if_true, if_false), output) in pairs.zip(&node.outputs) {
            let inputs = vec![self.copy(&node.inputs[0])?, if_true, if_false];
            self.push(Node::new("If", inputs, output.clone()))?;
        }
        Ok(())
    }
}
