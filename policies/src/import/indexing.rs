//! Operators that join tensors, or pick or pad parts of one.

use super::call::{Call, resolve_axes, size, sizes};
use super::elementwise::{TRUNCATE, select};
use crate::error::{Result, ensure, error};
use crate::graph::{Graph, Op, Value};
use crate::kernels::binary::Binary;
use crate::ops::{Axis, Gather};
use std::ops::Range;

pub(super) fn concat(call: &mut Call) -> Result<Value> {
    let parts = call.all_inputs()?;
    let axis = call.axis(0, parts[0].rank())?;
    call.graph.concat(&parts, axis)
}

pub(super) fn split(call: &mut Call) -> Result<Value> {
    let x = call.input(0)?;
    let (axis, count) = (call.axis(0, x.rank())?, call.node.outputs.len());
    let total = x.shape[axis];
    let lengths = match call.list("split", 1)?.filter(|lengths| !lengths.is_empty()) {
        Some(lengths) => sizes(&lengths)?,
        None => {
            let each = total.div_ceil(count);
            (0..count).map(|part| each.min(total.saturating_sub(part * each))).collect()
        }
    };
    ensure!(
        lengths.len() == count,
        Invalid,
        "it has {} lengths for {count} outputs",
        lengths.len()
    );
    call.later_outputs = split_into(call.graph, &x, axis, &lengths)?;
    Ok(call.later_outputs.remove(0))
}

pub(super) fn split_into(
    graph: &mut Graph,
    x: &Value,
    axis: usize,
    lengths: &[usize],
) -> Result<Vec<Value>> {
    let (sum, mut end) = (lengths.iter().map(|&length| length as u64).sum::<u64>(), 0);
    let total = x.shape[axis];
    ensure!(sum == total as u64, Invalid, "its lengths add up to {sum}, and not to {total}");
    let part = |length: &usize| {
        end += length;
        graph.slice(x, axis, end - length..end)
    };
    lengths.iter().map(part).collect()
}

/// The axes that a list of `count` entries is for.
fn listed_axes(call: &mut Call, position: usize, count: usize, rank: usize) -> Result<Vec<usize>> {
    let axes = call.list("axes", position)?.unwrap_or_else(|| (0..count as i64).collect());
    ensure!(axes.len() == count, Invalid, "it lists {} axes for {count} entries", axes.len());
    resolve_axes(&axes, rank)
}

pub(super) fn slice(call: &mut Call) -> Result<Value> {
    let (x, starts, ends) =
        (call.input(0)?, call.required_list("starts", 1)?, call.required_list("ends", 2)?);
    let axes = listed_axes(call, 3, starts.len(), x.rank())?;
    let steps = call.list("steps", 4)?.unwrap_or_else(|| vec![1; axes.len()]);
    ensure!(
        ends.len() == axes.len() && steps.len() == axes.len(),
        Invalid,
        "its starts, ends and steps differ in length"
    );
    let (mut shape, mut walks) = (x.shape.clone(), vec![(0, 1); x.rank()]);
    for (entry, &axis) in axes.iter().enumerate().filter(|&(_, &axis)| x.shape[axis] > 0) {
        let size = x.shape[axis] as i64;
        let step = steps[entry].clamp(-size, size);
        ensure!(step != 0, Invalid, "a step is zero");
        let resolve = |index: i64, low: i64, high: i64| {
            (if index < 0 { index + size } else { index }).clamp(low, high)
        };
        let (start, end) = match step > 0 {
            true => (resolve(starts[entry], 0, size), resolve(ends[entry], 0, size)),
            false => (resolve(starts[entry], 0, size - 1), resolve(ends[entry], -1, size - 1)),
        };
        shape[axis] = (((end - start) * step.signum()).max(0) as usize)
            .div_ceil(step.unsigned_abs() as usize);
        walks[axis] = (start, step);
    }
    call.graph.select(&x, shape, 0.0, |axis, index| {
        Some((walks[axis].0 + index as i64 * walks[axis].1) as usize)
    })
}

pub(super) fn gather(call: &mut Call) -> Result<Value> {
    let (table, indices) = (call.input(0)?, call.input(1)?);
    let axis = call.axis(0, table.rank())?;
    let shape = [&table.shape[..axis], &indices.shape, &table.shape[axis + 1..]].concat();
    if call.graph.as_constant(indices.node).is_none() {
        let gather = Gather(Axis::of(&table.shape, axis..axis + 1));
        return call.graph.add(Op::other(gather), &[&table, &indices], shape, table.kind);
    }
    let (picks, size) = (call.required_list("indices", 1)?, table.shape[axis] as i64);
    if let Some(index) = picks.iter().find(|index| !(-size..size).contains(index)) {
        return Err(error!(Invalid, "index {index} is out of range for {size} entries"));
    }
    let mut flat = table.shape.clone();
    flat[axis] = picks.len();
    let pick = |along, index: usize| {
        Some(if along == axis { picks[index].rem_euclid(size) as usize } else { index })
    };
    call.graph.select(&table, flat, 0.0, pick)?.reshaped(shape)
}

pub(super) fn one_hot(call: &mut Call) -> Result<Value> {
    let (indices, values) = (call.input(0)?, call.input(2)?.reshaped([2])?);
    let depth = size(call.required_scalar(1)? as i64)?;
    let axis = call.axis(-1, indices.rank() + 1)?;
    let mut spread = indices.shape.clone();
    spread.insert(axis, 1);
    let graph = &mut *call.graph;
    let classes = graph.ramp(depth, 1, indices.rank() - axis)?;
    let from_the_end = graph.binary_scalar(&classes, Binary::Sub, depth as f32)?;
    let indices = graph.unary(&indices.reshaped(spread)?, TRUNCATE)?;
    let forwards = graph.binary(&indices, Binary::Equal, &classes)?;
    let backwards = graph.binary(&indices, Binary::Equal, &from_the_end)?;
    let hot = graph.binary(&forwards, Binary::Max, &backwards)?;
    let (off, on) = (graph.slice(&values, 0, 0..1)?, graph.slice(&values, 0, 1..2)?);
    select(graph, &hot, &on, &off)
}

pub(super) fn triangle(call: &mut Call) -> Result<Value> {
    let (x, diagonal) = (call.input(0)?, call.known_scalar(1)?.unwrap_or(0.0));
    let [.., rows, columns] = x.shape[..] else {
        return Err(error!(Invalid, "{:?} is not a matrix", x.shape));
    };
    let side = if call.flag("upper", true)? { Binary::GreaterOrEqual } else { Binary::LessOrEqual };
    let diagonals = call.graph.diagonals(rows, columns)?;
    let kept = call.graph.binary_scalar(&diagonals, side, diagonal)?;
    call.graph.binary(&x, Binary::Keep, &kept)
}

pub(super) fn pad(call: &mut Call) -> Result<Value> {
    let (x, pads) = (call.input(0)?, call.required_list("pads", 1)?);
    let fill = call.known_scalar(2)?.unwrap_or(call.float("value", 0.0)?);
    let axes = listed_axes(call, 3, pads.len() / 2, x.rank())?;
    let is_whole = pads.len() == 2 * call.optional(3).map_or(x.rank(), |_| axes.len());
    ensure!(is_whole, Invalid, "{} pads do not fit {:?}", pads.len(), x.shape);
    let (mut shape, mut before) = (x.shape.clone(), vec![0; x.rank()]);
    // A negative pad crops, and only what is left is repeated or reflected.
    let mut kept = Vec::from_iter(x.shape.iter().map(|&size| 0..size as i64));
    for (entry, &axis) in axes.iter().enumerate() {
        before[axis] = size(pads[entry].saturating_abs()).map(|_| pads[entry])?;
        shape[axis] =
            size((x.shape[axis] as i64 + before[axis]).saturating_add(pads[axes.len() + entry]))?;
        kept[axis] = (-before[axis]).max(0)..kept[axis].end + pads[axes.len() + entry].min(0);
    }
    let source: fn(i64, i64) -> Option<i64> = match call.text("mode", "constant")?.as_str() {
        "constant" => |index, size| (0..size).contains(&index).then_some(index),
        "edge" => |index, size| Some(index.clamp(0, size - 1)),
        "wrap" => |index, size| Some(index.rem_euclid(size)),
        "reflect" => |index, size| {
            Some(size - 1 - (index.rem_euclid((2 * size - 2).max(1)) - (size - 1)).abs())
        },
        other => return Err(error!(Invalid, "unknown padding mode `{other}`")),
    };
    if kept.iter().any(Range::is_empty) {
        return call.graph.filled(shape, fill, x.kind);
    }
    call.graph.select(&x, shape, fill, |axis, index| {
        let Range { start, end } = kept[axis];
        Some((start + source(index as i64 - before[axis] - start, end - start)?) as usize)
    })
}
