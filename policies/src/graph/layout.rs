//! Adding operations that move values: views, transposes, padding and joins.

use super::{Graph, Kind, NodeId, Op, Value};
use crate::error::{Result, ensure};
use crate::limits;
use crate::ops::{Concat, Take};
use std::ops::Range;

/// The distance between neighbours along each axis.
pub(crate) fn strides(shape: &[usize]) -> Vec<usize> {
    (0..shape.len()).map(|axis| shape[axis + 1..].iter().product()).collect()
}

impl Graph {
    /// The node that really holds a node's values, and where they start in it.
    pub(crate) fn origin(&self, node: NodeId) -> (NodeId, usize) {
        match self.nodes[node].op {
            Op::View { offset } => (self.nodes[node].inputs[0], offset),
            _ => (node, 0),
        }
    }

    /// The contiguous values of `source` from `offset` on.
    pub(crate) fn view(
        &mut self,
        source: &Value,
        offset: usize,
        shape: Vec<usize>,
    ) -> Result<Value> {
        let len = shape.iter().product();
        if len == source.len() {
            return source.reshaped(shape);
        }
        if let Some(constant) = self.as_constant(source.node).cloned() {
            self.charge(len)?;
            return self.constant(constant.part(offset..offset + len), shape, source.kind);
        }
        let (root, start) = self.origin(source.node);
        self.view_of_root(root, start + offset, shape, source.kind)
    }

    fn view_of_root(
        &mut self,
        root: NodeId,
        offset: usize,
        shape: Vec<usize>,
        kind: Kind,
    ) -> Result<Value> {
        let root = Value { node: root, shape: vec![self.nodes[root].len], kind };
        self.add(Op::View { offset }, &[&root], shape, kind)
    }

    /// Builds a tensor of `shape`. `offset(axis, index)` is that index's share of the position
    /// to read in `source`, or `None` to read `fill`.
    fn take(
        &mut self,
        source: &Value,
        shape: Vec<usize>,
        fill: f32,
        offset: impl Fn(usize, usize) -> Option<usize>,
    ) -> Result<Value> {
        if limits::element_count(&shape, self.value_limit(&[source]))? == 0 {
            return self.filled(shape, 0.0, source.kind);
        }
        self.charge(shape.iter().sum())?;
        let entry = |axis, index| offset(axis, index).map_or(Take::OUTSIDE, |offset| offset as u32);
        let tables = shape
            .iter()
            .enumerate()
            .map(|(axis, &size)| (0..size).map(|index| entry(axis, index)).collect());
        let take = Take::new(tables.collect(), fill);
        if take.tables.is_empty() {
            return self.view(source, take.base, shape);
        }
        self.add(Op::other(take), &[source], shape, source.kind)
    }

    /// Builds a tensor of the same rank, reading index `pick(axis, index)` along each axis.
    pub(crate) fn select(
        &mut self,
        source: &Value,
        shape: Vec<usize>,
        fill: f32,
        pick: impl Fn(usize, usize) -> Option<usize>,
    ) -> Result<Value> {
        let strides = strides(&source.shape);
        self.take(source, shape, fill, |axis, index| Some(pick(axis, index)? * strides[axis]))
    }

    pub(crate) fn slice(
        &mut self,
        source: &Value,
        axis: usize,
        range: Range<usize>,
    ) -> Result<Value> {
        let fits = range.start <= range.end && range.end <= source.shape[axis];
        ensure!(fits, Invalid, "axis {axis} of {:?} has no entries {range:?}", source.shape);
        let mut shape = source.shape.clone();
        shape[axis] = range.len();
        self.select(source, shape, 0.0, |along, index| {
            Some(if along == axis { range.start + index } else { index })
        })
    }

    /// `order` must be a permutation of the axes.
    pub(crate) fn transpose(&mut self, source: &Value, order: &[usize]) -> Result<Value> {
        let strides = strides(&source.shape);
        let shape = order.iter().map(|&axis| source.shape[axis]).collect();
        self.take(source, shape, 0.0, |axis, index| Some(index * strides[order[axis]]))
    }

    pub(crate) fn swap_axes(
        &mut self,
        source: &Value,
        first: usize,
        second: usize,
    ) -> Result<Value> {
        let mut order: Vec<_> = (0..source.rank()).collect();
        order.swap(first, second);
        self.transpose(source, &order)
    }

    /// `source` must broadcast to `shape`.
    pub(crate) fn expand(&mut self, source: &Value, shape: &[usize]) -> Result<Value> {
        let source = source.reshaped(super::arithmetic::with_rank(&source.shape, shape.len()))?;
        self.select(&source, shape.to_vec(), 0.0, |axis, index| Some(index % source.shape[axis]))
    }

    /// Adds `(before, after)` copies of `fill` along each axis.
    pub(crate) fn pad(
        &mut self,
        source: &Value,
        pads: &[(usize, usize)],
        fill: f32,
    ) -> Result<Value> {
        let grown = |(&size, &(before, after)): (&usize, &(usize, usize))| {
            size.saturating_add(before).saturating_add(after)
        };
        let shape = source.shape.iter().zip(pads).map(grown).collect();
        self.select(source, shape, fill, |axis, index| {
            index.checked_sub(pads[axis].0).filter(|&index| index < source.shape[axis])
        })
    }

    /// Joins tensors of one shape along a new axis. There must be at least one.
    pub(crate) fn stack(&mut self, parts: &[Value], axis: usize) -> Result<Value> {
        let with_axis = |part: &Value| {
            let mut shape = part.shape.clone();
            shape.insert(axis.min(part.rank()), 1);
            part.reshaped(shape)
        };
        self.concat(&parts.iter().map(with_axis).collect::<Result<Vec<_>>>()?, axis)
    }

    /// `parts` must not be empty, and `axis` must be an axis of the first.
    pub(crate) fn concat(&mut self, parts: &[Value], axis: usize) -> Result<Value> {
        let (mut shape, kind) = (parts[0].shape.clone(), parts[0].kind);
        shape[axis] = 0;
        for part in parts {
            let agrees = part.rank() == shape.len()
                && (0..shape.len()).all(|at| at == axis || part.shape[at] == shape[at]);
            ensure!(
                agrees,
                Invalid,
                "cannot join {:?} and {:?} along axis {axis}",
                parts[0].shape,
                part.shape
            );
            shape[axis] = shape[axis].saturating_add(part.shape[axis]);
        }
        limits::element_count(&shape, limits::WEIGHT_VALUES)?;
        let parts: Vec<&Value> = parts.iter().filter(|part| part.len() > 0).collect();
        let outer = shape[..axis].iter().product();
        match parts[..] {
            [] => return self.filled(shape, 0.0, kind),
            [only] => return only.reshaped(shape),
            _ => {}
        }
        let adjacent = parts.windows(2).all(|pair| {
            let (root, start) = self.origin(pair[0].node);
            self.origin(pair[1].node) == (root, start + pair[0].len())
        });
        if self.optimize && outer == 1 && adjacent {
            let (root, offset) = self.origin(parts[0].node);
            return self.view_of_root(root, offset, shape, kind);
        }
        let runs = parts.iter().map(|part| part.len() / outer).collect();
        self.add(
            Op::Concat(Concat { outer, runs, in_place: vec![false; parts.len()] }),
            &parts,
            shape,
            kind,
        )
    }
}
