//! Adding element-wise operations and reductions, with broadcasting and local simplifications.

use super::images::{channels_first, channels_last, hidden_image};
use super::{Graph, Node, NodeId, Op, Value};
use crate::error::{Result, ensure};
use crate::kernels::{binary::Binary, channelwise::Fold, rowwise::LineFunction, unary::Unary};
use crate::limits;
use crate::ops::{Axis, Lines, Map, Pool, Reduce, Stage};

/// `shape` with leading ones, up to `rank`.
pub(super) fn with_rank(shape: &[usize], rank: usize) -> Vec<usize> {
    std::iter::repeat_n(1, rank.saturating_sub(shape.len())).chain(shape.iter().copied()).collect()
}

/// The shape that two shapes broadcast to.
pub(crate) fn broadcast_shape(first: &[usize], second: &[usize]) -> Result<Vec<usize>> {
    let mut shape = with_rank(first, second.len());
    for (size, other) in shape.iter_mut().zip(with_rank(second, first.len())) {
        ensure!(
            *size == other || *size == 1 || other == 1,
            Invalid,
            "shapes {first:?} and {second:?} do not broadcast"
        );
        *size = if *size == 1 { other } else { *size };
    }
    limits::element_count(&shape, limits::WEIGHT_VALUES)?;
    Ok(shape)
}

/// If an operand matches one unbroken run of `shape`'s axes, how many outputs each value serves.
fn repeat_count(operand: &[usize], shape: &[usize]) -> Option<usize> {
    let operand = with_rank(operand, shape.len());
    let first = operand.iter().position(|&size| size != 1).unwrap_or(0);
    let end = operand.iter().rposition(|&size| size != 1).map_or(0, |last| last + 1);
    (operand[first..end] == shape[first..end]).then(|| shape[end..].iter().product())
}

impl Graph {
    pub(crate) fn unary(&mut self, x: &Value, function: Unary) -> Result<Value> {
        let map = Op::Map(Map::new(Stage::Unary(function)));
        let Some(sizes) = hidden_image(self, x) else {
            return self.add(map, &[x], x.shape.clone(), x.kind);
        };
        let image = sizes.channels_last(self, x)?;
        let result = self.add(map, &[&image], image.shape.clone(), x.kind)?;
        channels_first(self, &result)?.reshaped(x.shape.clone())
    }

    /// `function(x, y)`, with broadcasting. The result has the kind of `x`.
    pub(crate) fn binary(&mut self, x: &Value, function: Binary, y: &Value) -> Result<Value> {
        let (shape, kind) = (broadcast_shape(&x.shape, &y.shape)?, x.kind);
        // The running value should be the one that is computed, and of full size.
        let preference = |value: &Value| (value.len(), self.as_constant(value.node).is_none());
        let (x, function, y) = match function.swapped() {
            Some(swapped) if preference(y) > preference(x) => (y, swapped, x),
            _ => (x, function, y),
        };
        let x = self.expand(x, &shape)?.with_kind(kind);
        match self.binary_on_images(&x, function, y)? {
            Some(result) => Ok(result),
            None => self.combine(&x, function, y),
        }
    }

    /// `function(x, y)` with the channels last, if either of them is at hand in that layout.
    fn binary_on_images(
        &mut self,
        x: &Value,
        function: Binary,
        y: &Value,
    ) -> Result<Option<Value>> {
        let whole_operand = if y.len() == x.len() { hidden_image(self, y) } else { None };
        let Some(sizes) = hidden_image(self, x).or(whole_operand) else { return Ok(None) };
        let repeat = repeat_count(&y.shape, &x.shape);
        let Some(operand_shape) = repeat.and_then(|repeat| sizes.of_operand(y.len(), repeat))
        else {
            return Ok(None);
        };
        let image = sizes.channels_last(self, x)?;
        let operand = channels_last(self, &y.reshaped(operand_shape)?)?;
        let result = self.combine(&image, function, &operand)?;
        channels_first(self, &result)?.reshaped(x.shape.clone()).map(Some)
    }

    /// `function(x, y)`, where `y` broadcasts to `x`.
    fn combine(&mut self, x: &Value, function: Binary, y: &Value) -> Result<Value> {
        if self.optimize
            && let Some(simpler) = self.simplify(x, function, y)?
        {
            return Ok(simpler);
        }
        let (y, repeat) = match repeat_count(&y.shape, &x.shape) {
            Some(repeat) => (y.clone(), repeat),
            None => (self.expand(y, &x.shape)?, 1),
        };
        let map = Map::new(Stage::Binary { function, repeat });
        self.add(Op::Map(map), &[x, &y], x.shape.clone(), x.kind)
    }

    pub(crate) fn binary_scalar(&mut self, x: &Value, function: Binary, y: f32) -> Result<Value> {
        let y = self.scalar(y)?;
        self.binary(x, function, &y)
    }

    fn simplify(&mut self, x: &Value, function: Binary, y: &Value) -> Result<Option<Value>> {
        let sigmoid_of = |value: &Value| {
            self.argument_of(value.node, |function| matches!(function, Unary::Sigmoid))
        };
        let simpler = match (function, self.as_scalar(y)) {
            // ML-Agents broadcasts its deviations as `mean * 0 + log_sigma`.
            (Binary::Mul, Some(0.0)) if self.as_constant(x.node).is_none() => {
                self.filled(x.shape.clone(), 0.0, x.kind)?
            }
            (Binary::Mul | Binary::Div | Binary::Pow, Some(1.0)) => x.clone(),
            (Binary::Pow, Some(2.0)) => self.unary(x, Unary::Square)?,
            (Binary::Pow, Some(0.5)) => self.unary(x, Unary::Sqrt)?,
            (Binary::Mul, _) if sigmoid_of(y) == Some(x.node) => self.unary(x, Unary::Swish)?,
            (Binary::Mul, _) if sigmoid_of(x) == Some(y.node) => {
                self.unary(&y.reshaped(x.shape.clone())?, Unary::Swish)?
            }
            _ => return Ok(None),
        };
        Ok(Some(simpler))
    }

    /// If `node` only applies a function that `is_wanted`, the node it is applied to.
    fn argument_of(&self, node: NodeId, is_wanted: fn(Unary) -> bool) -> Option<NodeId> {
        let Node { op: Op::Map(Map { stages, .. }), inputs, .. } = &self.nodes[node] else {
            return None;
        };
        matches!(stages[..], [Stage::Unary(function)] if is_wanted(function)).then(|| inputs[0])
    }

    /// Applies `function` to each line of `width` consecutive values.
    pub(crate) fn lines(
        &mut self,
        x: &Value,
        function: LineFunction,
        width: usize,
    ) -> Result<Value> {
        // Sampling takes the softmax of `log(softmax(x))`, which is `softmax(x)` again.
        if self.optimize
            && function == LineFunction::Softmax
            && let Some(node) = self.argument_of(x.node, |function| matches!(function, Unary::Log))
            && matches!(&self.nodes[node].op, Op::Lines(inner) if (inner.function, inner.width) == (function, width))
        {
            return Ok(Value { node, ..x.clone() });
        }
        self.add(Op::Lines(Lines { function, width }), &[x], x.shape.clone(), x.kind)
    }

    /// Folds the axes marked in `reduced` down to size 1, with `Add`, `Mul` or `Max`.
    pub(crate) fn reduce(&mut self, x: &Value, combine: Binary, reduced: &[bool]) -> Result<Value> {
        let (mut x, mut start) = (x.clone(), 0);
        for run in reduced.chunk_by(|first, second| first == second) {
            let axes = start..start + run.len();
            start = axes.end;
            let axis = Axis::of(&x.shape, axes.clone());
            if run[0] && axis.size != 1 {
                let mut shape = x.shape.clone();
                shape[axes].fill(1);
                x = match (axis.size, combine) {
                    (0, Binary::Add) => self.filled(shape, 0.0, x.kind)?,
                    (0, Binary::Mul) => self.filled(shape, 1.0, x.kind)?,
                    (0, _) => self.filled(shape, f32::NEG_INFINITY, x.kind)?,
                    _ => self.reduce_axis(&x, combine, axis, shape)?,
                };
            }
        }
        Ok(x)
    }

    /// The order of a sum goes by the layout that the file has, whichever the values are in.
    fn reduce_axis(
        &mut self,
        x: &Value,
        combine: Binary,
        Axis { size, inner }: Axis,
        shape: Vec<usize>,
    ) -> Result<Value> {
        let fold = match (combine, inner) {
            (Binary::Add, 1) => Fold::SumByEights,
            (Binary::Add, _) => Fold::Sum,
            (Binary::Mul, _) => Fold::Product,
            (_, 1) => Fold::FirstLargest,
            _ => Fold::LastLargest,
        };
        let image = hidden_image(self, x).filter(|sizes| (sizes.pixels, 1) == (size, inner));
        let (input, channels) = match image {
            Some(sizes) => (sizes.channels_last(self, x)?, sizes.channels),
            None if inner == 1 && fold != Fold::Product => {
                let reduce = Reduce { width: size, is_sum: combine == Binary::Add };
                return self.add(Op::other(reduce), &[x], shape, x.kind);
            }
            None => (x.clone(), inner),
        };
        self.budget.charge(size)?;
        let pool = Pool::whole(x.len() / (size * channels).max(1), size, channels, fold);
        self.add(Op::other(pool), &[&input], shape, x.kind)
    }
}
