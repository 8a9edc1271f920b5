//! Adding operations that move values: views, transposes, padding and joins.

use super::images::{
    axis_with_channels_first, channels_first, channels_last, is_hidden_image, with_channels_last,
};
use super::{Graph, Kind, NodeId, Op, Value};
use crate::error::{Result, ensure};
use crate::limits;
use crate::ops::{Concat, Take, Transpose};
use std::ops::Range;

/// The distance between neighbours along each axis.
pub(crate) fn strides(shape: &[usize]) -> Vec<usize> {
    (0..shape.len()).map(|axis| shape[axis + 1..].iter().product()).collect()
}

/// What a reordering of axes comes to, if it only swaps two runs of them at the end.
fn as_matrices(shape: &[usize], order: &[usize]) -> Option<Transpose> {
    let order = Vec::from_iter(order.iter().copied().filter(|&axis| shape[axis] != 1));
    let mut sorted = order.clone();
    sorted.sort_unstable();
    let kept = order.iter().zip(&sorted).take_while(|(new, old)| new == old).count();
    let (moved, before) = (&order[kept..], &sorted[kept..]);
    let (rows, columns) = before.split_at(before.iter().position(|axis| *axis == moved[0])?);
    let size = |axes: &[usize]| axes.iter().map(|&axis| shape[axis]).product();
    (moved == [columns, rows].concat())
        .then(|| Transpose { rows: size(rows), columns: size(columns) })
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
            self.budget.charge(len)?;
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
        self.budget.charge(shape.iter().sum())?;
        let entry = |axis, index| offset(axis, index).map_or(Take::OUTSIDE, |offset| offset as u32);
        let tables = shape
            .iter()
            .enumerate()
            .map(|(axis, &size)| (0..size).map(|index| entry(axis, index)).collect());
        let take = Take::new(tables.collect(), fill);
        if let Some(offset) = take.as_view() {
            return self.view(source, offset, shape);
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
        if !is_hidden_image(self, source) {
            let strides = strides(&source.shape);
            return self
                .take(source, shape, fill, |axis, index| Some(pick(axis, index)? * strides[axis]));
        }
        let image = channels_last(self, source)?;
        let strides = strides(&image.shape);
        let offset = |axis, index| {
            Some(pick(axis_with_channels_first(axis, shape.len()), index)? * strides[axis])
        };
        let selected = self.take(&image, with_channels_last(&shape), fill, offset)?;
        if selected.node == image.node {
            return source.reshaped(shape);
        }
        channels_first(self, &selected)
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
        if let Some(transpose) = as_matrices(&source.shape, order) {
            let node = &self.nodes[source.node];
            return match node.op {
                Op::ChannelsFirst(done) if self.optimize && done == transpose.inverse() => {
                    Ok(Value { node: node.inputs[0], shape, kind: source.kind })
                }
                _ => self.add(Op::Transpose(transpose), &[source], shape, source.kind),
            };
        }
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
        match parts[..] {
            [] => return self.filled(shape, 0.0, kind),
            [only] => return only.reshaped(shape),
            _ => {}
        }
        if axis == 1 && parts.iter().any(|part| is_hidden_image(self, part)) {
            let images = parts.iter().map(|part| channels_last(self, part));
            let images = images.collect::<Result<Vec<_>>>()?;
            let joined =
                self.join(&Vec::from_iter(&images), with_channels_last(&shape), shape.len() - 1)?;
            return channels_first(self, &joined.with_kind(kind));
        }
        Ok(self.join(&parts, shape, axis)?.with_kind(kind))
    }

    /// Joins two or more tensors, none of them empty, into one of this shape.
    fn join(&mut self, parts: &[&Value], shape: Vec<usize>, axis: usize) -> Result<Value> {
        let (outer, kind) = (shape[..axis].iter().product(), parts[0].kind);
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
            parts,
            shape,
            kind,
        )
    }
}
