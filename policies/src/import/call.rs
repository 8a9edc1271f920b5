//! One node as its operator sees it: inputs, attributes and the graph to add to.

use crate::error::{Result, ensure, error};
use crate::graph::{Graph, Kind, NodeId, Value};
use crate::limits;
use crate::onnx::{Attribute, Document, ExternalFiles, Node, element_kind};
use std::collections::BTreeMap;

pub(super) struct Call<'a> {
    pub(super) graph: &'a mut Graph,
    pub(super) sequences: &'a mut BTreeMap<NodeId, Vec<Value>>,
    pub(super) document: &'a Document,
    pub(super) node: &'a Node,
    pub(super) inputs: Vec<Option<Value>>,
    pub(super) opset: i64,
    pub(super) external: &'a ExternalFiles,
    /// The node's position in the file, which names its random stream.
    pub(super) index: usize,
    /// An operator returns its first output, and leaves any others here.
    pub(super) later_outputs: Vec<Value>,
    /// Set by a recurrent layer that takes one step from a constant state.
    pub(super) forgets: bool,
}

impl Call<'_> {
    pub(super) fn optional(&self, position: usize) -> Option<Value> {
        self.inputs.get(position)?.clone()
    }

    pub(super) fn input(&self, position: usize) -> Result<Value> {
        self.optional(position).ok_or_else(|| error!(Invalid, "input {position} is missing"))
    }

    /// All inputs, of which there is at least one.
    pub(super) fn all_inputs(&self) -> Result<Vec<Value>> {
        (0..self.inputs.len().max(1)).map(|position| self.input(position)).collect()
    }

    pub(super) fn attribute(&self, name: &str) -> Option<&Attribute> {
        self.node.attributes.get(name)
    }

    pub(super) fn int(&self, name: &str, default: i64) -> Result<i64> {
        self.attribute(name).map_or(Ok(default), Attribute::int)
    }

    pub(super) fn flag(&self, name: &str, default: bool) -> Result<bool> {
        Ok(self.int(name, default.into())? != 0)
    }

    pub(super) fn float(&self, name: &str, default: f32) -> Result<f32> {
        self.attribute(name).map_or(Ok(default), Attribute::float)
    }

    pub(super) fn text(&self, name: &str, default: &str) -> Result<String> {
        self.attribute(name).map_or(Ok(default.to_owned()), Attribute::text)
    }

    pub(super) fn ints(&self, name: &str) -> Result<Option<Vec<i64>>> {
        self.attribute(name).map(Attribute::ints).transpose()
    }

    /// The values of an input that must be known at load.
    pub(super) fn known(&mut self, position: usize) -> Result<Option<Vec<f32>>> {
        let Some(value) = self.optional(position) else { return Ok(None) };
        self.graph.budget.charge(3 * value.len())?;
        let varies = || {
            error!(
                Unsupported,
                "input {position} depends on the observations, but must be known at load"
            )
        };
        Ok(Some(self.graph.as_constant(value.node).ok_or_else(varies)?.values().collect()))
    }

    pub(super) fn known_scalar(&mut self, position: usize) -> Result<Option<f32>> {
        Ok(self.known(position)?.and_then(|values| values.first().copied()))
    }

    pub(super) fn required_scalar(&mut self, position: usize) -> Result<f32> {
        self.known_scalar(position)?.ok_or_else(|| error!(Invalid, "input {position} is missing"))
    }

    /// A list that older opsets give as the attribute `name`, and newer ones as an input.
    pub(super) fn list(&mut self, name: &str, position: usize) -> Result<Option<Vec<i64>>> {
        match self.known(position)? {
            Some(values) => Ok(Some(values.into_iter().map(|value| value as i64).collect())),
            None => self.ints(name),
        }
    }

    pub(super) fn required_list(&mut self, name: &str, position: usize) -> Result<Vec<i64>> {
        self.list(name, position)?.ok_or_else(|| error!(Invalid, "`{name}` is missing"))
    }

    /// The kind that the `dtype` attribute names.
    pub(super) fn dtype(&self, default: Kind) -> Result<Kind> {
        self.attribute("dtype").map_or(Ok(default), |dtype| element_kind(dtype.int()?))
    }

    /// The `axis` attribute, for a tensor of this rank.
    pub(super) fn axis(&self, default: i64, rank: usize) -> Result<usize> {
        resolve_axis(self.int("axis", default)?, rank)
    }
}

/// Counts a negative axis from the end.
pub(super) fn resolve_axis(axis: i64, rank: usize) -> Result<usize> {
    let resolved = if axis < 0 { axis + rank as i64 } else { axis };
    ensure!(
        (0..rank as i64).contains(&resolved),
        Invalid,
        "axis {axis} is out of range for {rank} dimensions"
    );
    Ok(resolved as usize)
}

/// Resolves a list of distinct axes.
pub(super) fn resolve_axes(axes: &[i64], rank: usize) -> Result<Vec<usize>> {
    let mut resolved = Vec::new();
    for &axis in axes {
        let axis = resolve_axis(axis, rank)?;
        ensure!(!resolved.contains(&axis), Invalid, "axis {axis} is listed twice");
        resolved.push(axis);
    }
    Ok(resolved)
}

/// A count, which is neither negative nor absurd.
pub(super) fn size(value: i64) -> Result<usize> {
    let limit = limits::WEIGHT_VALUES;
    ensure!(value >= 0, Invalid, "the size {value} is negative");
    ensure!(value <= limit as i64, TooLarge, "the size {value} is past the limit of {limit}");
    Ok(value as usize)
}

pub(super) fn sizes(values: &[i64]) -> Result<Vec<usize>> {
    values.iter().copied().map(size).collect()
}
