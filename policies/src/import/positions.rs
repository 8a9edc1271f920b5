//! Operators that read or write single places of a tensor, given by indices that may be computed.

use super::call::{Call, size};
use crate::error::{Result, ensure, error};
use crate::graph::{Graph, Kind, Op, Value, strides};
use crate::kernels::{binary::Binary, unary::Unary};
use crate::limits;
use crate::ops::{Axis, Gather, Scatter, TopK};

/// Reads the flattened `data` at `positions`.
fn read(graph: &mut Graph, data: &Value, positions: &Value) -> Result<Value> {
    // Positions are floats, which count exactly only so far.
    let size = limits::element_count(&[data.len()], limits::ACTIVATION_VALUES)?;
    let gather = Op::other(Gather(Axis { size, inner: 1 }));
    graph.add(gather, &[data, positions], positions.shape.clone(), data.kind)
}

/// How far `indices` along one axis lead into the flattened `data`. One out of range gives NaN.
fn offsets(graph: &mut Graph, data: &Value, axis: usize, indices: &Value) -> Result<Value> {
    let table = graph.ramp(data.shape[axis], strides(&data.shape)[axis], 0)?;
    read(graph, &table, indices)
}

/// Adds each entry's own index along `axis`, times `stride`.
fn add_own_index(graph: &mut Graph, to: &Value, axis: usize, stride: usize) -> Result<Value> {
    let ramp = graph.ramp(to.shape[axis], stride, to.rank() - 1 - axis)?;
    graph.binary(to, Binary::Add, &ramp)
}

/// The positions that `indices` pick, each along `axis` from its own place.
fn element_positions(
    graph: &mut Graph,
    data: &Value,
    axis: usize,
    indices: &Value,
) -> Result<Value> {
    let others = (0..data.rank()).filter(|&other| other != axis);
    ensure!(
        indices.rank() == data.rank()
            && others.clone().all(|other| indices.shape[other] <= data.shape[other]),
        Invalid,
        "indices of {:?} do not fit {:?}",
        indices.shape,
        data.shape
    );
    let mut positions = offsets(graph, data, axis, indices)?;
    for other in others.filter(|&other| indices.shape[other] > 1) {
        positions = add_own_index(graph, &positions, other, strides(&data.shape)[other])?;
    }
    Ok(positions)
}

/// The positions of the slices that the tuples along the last axis of `indices` pick.
fn slice_positions(
    graph: &mut Graph,
    data: &Value,
    batch: usize,
    indices: &Value,
) -> Result<Value> {
    let misfit = || error!(Invalid, "indices of {:?} do not fit {:?}", indices.shape, data.shape);
    let (&depth, outer) = indices.shape.split_last().ok_or_else(misfit)?;
    let inner = data.shape.get(batch + depth..).ok_or_else(misfit)?;
    if outer.get(..batch) != Some(&data.shape[..batch]) {
        return Err(misfit());
    }
    let mut starts = graph.filled([outer, &[1]].concat(), 0.0, Kind::Integer)?;
    for axis in 0..batch {
        starts = add_own_index(graph, &starts, axis, strides(&data.shape)[axis])?;
    }
    for part in 0..depth {
        let along = graph.slice(indices, outer.len(), part..part + 1)?;
        let offsets = offsets(graph, data, batch + part, &along)?;
        starts = graph.binary(&starts, Binary::Add, &offsets)?;
    }
    let within = graph.ramp(inner.iter().product(), 1, 0)?;
    graph.binary(&starts, Binary::Add, &within)?.reshaped([outer, inner].concat())
}

/// Refuses positions that are already known to be out of range.
fn checked(graph: &Graph, positions: Value) -> Result<Value> {
    let known = graph.as_constant(positions.node);
    let is_outside = known.is_some_and(|known| known.values().any(f32::is_nan));
    ensure!(!is_outside, Invalid, "an index is out of range");
    Ok(positions)
}

pub(super) fn gather_elements(call: &mut Call) -> Result<Value> {
    let (data, indices) = (call.input(0)?, call.input(1)?);
    let axis = call.axis(0, data.rank())?;
    let positions = element_positions(call.graph, &data, axis, &indices)?;
    let positions = checked(call.graph, positions)?;
    read(call.graph, &data, &positions)
}

pub(super) fn gather_nd(call: &mut Call) -> Result<Value> {
    let (data, indices, batch) = (call.input(0)?, call.input(1)?, call.int("batch_dims", 0)?);
    let positions = slice_positions(call.graph, &data, size(batch)?, &indices)?;
    let positions = checked(call.graph, positions)?;
    read(call.graph, &data, &positions)
}

fn scatter(call: &mut Call, data: &Value, positions: Value) -> Result<Value> {
    let (positions, updates) = (checked(call.graph, positions)?, call.input(2)?);
    ensure!(
        positions.len() == updates.len(),
        Invalid,
        "updates of {:?} do not fit the places {:?}",
        updates.shape,
        positions.shape
    );
    let combine = match call.text("reduction", "none")?.as_str() {
        "none" => None,
        "add" => Some(Binary::Add),
        "mul" => Some(Binary::Mul),
        "max" => Some(Binary::Max),
        "min" => Some(Binary::Min),
        other => return Err(error!(Unsupported, "the reduction `{other}` is not supported")),
    };
    if updates.len() == 0 {
        return Ok(data.clone());
    }
    limits::element_count(&data.shape, limits::ACTIVATION_VALUES)?;
    let op = Op::other(Scatter { combine, updates: updates.len() });
    call.graph.add(op, &[data, &positions, &updates], data.shape.clone(), data.kind)
}

pub(super) fn scatter_elements(call: &mut Call) -> Result<Value> {
    let (data, indices) = (call.input(0)?, call.input(1)?);
    let axis = call.axis(0, data.rank())?;
    let positions = element_positions(call.graph, &data, axis, &indices)?;
    scatter(call, &data, positions)
}

pub(super) fn scatter_nd(call: &mut Call) -> Result<Value> {
    let (data, indices) = (call.input(0)?, call.input(1)?);
    let positions = slice_positions(call.graph, &data, 0, &indices)?;
    scatter(call, &data, positions)
}

pub(super) fn top_k(call: &mut Call) -> Result<Value> {
    let x = call.input(0)?;
    let count = call.known_scalar(1)?.map_or(call.int("k", 0), |count| Ok(count as i64))?;
    let (count, axis) = (size(count)?, call.axis(-1, x.rank())?);
    ensure!(count <= x.shape[axis], Invalid, "axis {axis} of {:?} has no {count} entries", x.shape);
    let scores = match call.flag("largest", true)? {
        true => x.clone(),
        false => call.graph.unary(&x, Unary::Neg)?,
    };
    let mut shape = x.shape.clone();
    shape[axis] = count;
    let op = Op::other(TopK { axis: Axis::of(&x.shape, axis..axis + 1), count });
    let indices = call.graph.add(op, &[&scores], shape, Kind::Integer)?;
    let positions = element_positions(call.graph, &x, axis, &indices)?;
    call.later_outputs.push(indices);
    read(call.graph, &x, &positions)
}
