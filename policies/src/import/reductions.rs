//! Operators that summarise along axes.

use super::call::{Call, resolve_axes, resolve_axis};
use super::elementwise::TRUNCATE;
use crate::error::Result;
use crate::graph::{Graph, Kind, Op, Value};
use crate::kernels::{binary::Binary, rowwise::LineFunction, unary::Unary};
use crate::ops::{ArgMax, Axis};

#[derive(Clone, Copy)]
pub(super) enum Reduction {
    L1,
    L2,
    LogSum,
    LogSumExp,
    Max,
    Mean,
    Min,
    Product,
    Sum,
    SumSquare,
}

impl Reduction {
    /// Reduces the marked axes to size 1.
    pub(super) fn apply(self, graph: &mut Graph, x: &Value, axes: &[bool]) -> Result<Value> {
        let (before, combine, after) = match self {
            Self::L1 => (Some(Unary::Abs), Binary::Add, None),
            Self::L2 => (Some(Unary::Square), Binary::Add, Some(Unary::Sqrt)),
            Self::LogSum => (None, Binary::Add, Some(Unary::Log)),
            Self::Max => (None, Binary::Max, None),
            Self::Min => (Some(Unary::Neg), Binary::Max, Some(Unary::Neg)),
            Self::Product => (None, Binary::Mul, None),
            Self::Sum => (None, Binary::Add, None),
            Self::SumSquare => (Some(Unary::Square), Binary::Add, None),
            Self::Mean => {
                let total = graph.reduce(x, Binary::Add, axes)?;
                return graph.binary_scalar(
                    &total,
                    Binary::Div,
                    (x.len() / total.len().max(1)) as f32,
                );
            }
            Self::LogSumExp => {
                let peak = graph.reduce(x, Binary::Max, axes)?;
                let peak = graph.unary(&peak, Unary::Clip { low: f32::MIN, high: f32::MAX })?;
                let shifted = graph.binary(x, Binary::Sub, &peak)?;
                let weights = graph.unary(&shifted, Unary::Exp)?;
                let logarithm = Self::LogSum.apply(graph, &weights, axes)?;
                return graph.binary(&logarithm, Binary::Add, &peak);
            }
        };
        let x = before.map_or(Ok(x.clone()), |function| graph.unary(x, function))?;
        let reduced = graph.reduce(&x, combine, axes)?;
        after.map_or(Ok(reduced.clone()), |function| graph.unary(&reduced, function))
    }
}

fn without_axes(x: &Value, dropped: impl Fn(usize) -> bool) -> Result<Value> {
    x.reshaped(Vec::from_iter(
        (0..x.rank()).filter(|&axis| !dropped(axis)).map(|axis| x.shape[axis]),
    ))
}

pub(super) fn reduce(call: &mut Call, reduction: Reduction) -> Result<Value> {
    let x = call.input(0)?;
    let listed = resolve_axes(&call.list("axes", 1)?.unwrap_or_default(), x.rank())?;
    let all = listed.is_empty() && !call.flag("noop_with_empty_axes", false)?;
    let axes: Vec<bool> = (0..x.rank()).map(|axis| all || listed.contains(&axis)).collect();
    let mut result = reduction.apply(call.graph, &x, &axes)?;
    if result.kind == Kind::Integer {
        result = call.graph.unary(&result, TRUNCATE)?;
    } else if result.kind == Kind::Bool && x.len() == 0 {
        result = call.graph.unary(&result, Unary::Clip { low: 0.0, high: 1.0 })?;
    }
    if call.flag("keepdims", true)? { Ok(result) } else { without_axes(&result, |axis| axes[axis]) }
}

pub(super) fn global_pool(call: &mut Call, reduction: Reduction) -> Result<Value> {
    let x = call.input(0)?;
    reduction.apply(call.graph, &x, &Vec::from_iter((0..x.rank()).map(|axis| axis >= 2)))
}

pub(super) fn arg_extreme(call: &mut Call, smallest: bool) -> Result<Value> {
    let mut x = call.input(0)?;
    if smallest {
        x = call.graph.unary(&x, Unary::Neg)?;
    }
    let (axis, prefer_last) = (call.axis(0, x.rank())?, call.flag("select_last_index", false)?);
    let op = Op::Choice(
        Box::new(ArgMax { axis: Axis::of(&x.shape, axis..axis + 1), prefer_last }),
        x.shape[axis],
    );
    let mut shape = x.shape.clone();
    shape[axis] = 1;
    let result = call.graph.add(op, &[&x], shape, Kind::Integer)?;
    if call.flag("keepdims", true)? {
        Ok(result)
    } else {
        without_axes(&result, |other| other == axis)
    }
}

pub(super) fn softmax(call: &mut Call, function: LineFunction) -> Result<Value> {
    let x = call.input(0)?;
    if call.opset < 13 {
        // Before opset 13, everything from the axis on counts as one line.
        let axis = if x.rank() == 1 { 0 } else { call.axis(1, x.rank())? };
        return call.graph.lines(&x, function, x.shape[axis..].iter().product());
    }
    let (axis, last) = (call.axis(-1, x.rank())?, x.rank().saturating_sub(1));
    let lines = call.graph.swap_axes(&x, axis, last)?;
    let result = call.graph.lines(&lines, function, x.shape[axis])?;
    call.graph.swap_axes(&result, axis, last)
}

/// Running totals along an axis.
pub(super) fn cumulative(call: &mut Call, combine: Binary, identity: f32) -> Result<Value> {
    let mut x = call.input(0)?;
    let axis = resolve_axis(call.required_scalar(1)? as i64, x.rank())?;
    let (is_reversed, size) = (call.flag("reverse", false)?, x.shape[axis]);
    let shifted = |graph: &mut Graph, x: &Value, distance: usize| {
        graph.select(x, x.shape.clone(), identity, |along, index| match along == axis {
            true if is_reversed => Some(index + distance).filter(|&source| source < size),
            true => index.checked_sub(distance),
            false => Some(index),
        })
    };
    if call.flag("exclusive", false)? {
        x = shifted(call.graph, &x, 1)?;
    }
    // Each pass doubles the run of values that every entry covers.
    for pass in 0..size.next_power_of_two().ilog2() {
        let earlier = shifted(call.graph, &x, 1 << pass)?;
        x = call.graph.binary(&x, combine, &earlier)?;
    }
    Ok(x)
}
