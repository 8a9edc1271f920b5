//! Operators that change a tensor's shape, or repeat or reorder all of it.

use super::call::{Call, resolve_axes, size, sizes};
use crate::error::{Result, ensure, error};
use crate::graph::{Kind, Value, broadcast_shape};
use crate::limits;

pub(super) fn dropout(call: &mut Call) -> Result<Value> {
    let x = call.input(0)?;
    let is_training =
        call.known_scalar(2)?.is_some_and(|flag| flag != 0.0) && call.known_scalar(1)? != Some(0.0);
    ensure!(
        !is_training,
        Unsupported,
        "it is in training mode; call `model.eval()` before exporting"
    );
    if call.node.outputs.len() > 1 {
        call.later_outputs.push(call.graph.filled(x.shape.clone(), 1.0, Kind::Bool)?);
    }
    Ok(x)
}

pub(super) fn reshape(call: &mut Call) -> Result<Value> {
    let (x, wanted, zero_is_literal) =
        (call.input(0)?, call.required_list("shape", 1)?, call.flag("allowzero", false)?);
    ensure!(
        wanted.len() <= limits::RANK,
        TooLarge,
        "{} dimensions are past the limit of {}",
        wanted.len(),
        limits::RANK
    );
    let misfit = || error!(Invalid, "cannot reshape {:?} to {wanted:?}", x.shape);
    let resolve = |(axis, &dim): (usize, &i64)| match dim {
        -1 => Ok(1),
        0 if !zero_is_literal => x.shape.get(axis).copied().ok_or_else(misfit),
        _ => size(dim),
    };
    let mut shape = wanted.iter().enumerate().map(resolve).collect::<Result<Vec<_>>>()?;
    if let Some(axis) = wanted.iter().position(|&dim| dim == -1) {
        let known = limits::element_count(&shape, limits::WEIGHT_VALUES)?;
        shape[axis] = x.len().checked_div(known).ok_or_else(misfit)?;
    }
    x.reshaped(shape).map_err(|_| misfit())
}

pub(super) fn flatten(call: &mut Call) -> Result<Value> {
    let x = call.input(0)?;
    let axis =
        if call.int("axis", 1)? == x.rank() as i64 { x.rank() } else { call.axis(1, x.rank())? };
    let (outer, inner) = x.shape.split_at(axis);
    x.reshaped([outer.iter().product(), inner.iter().product()])
}

pub(super) fn squeeze(call: &mut Call) -> Result<Value> {
    let x = call.input(0)?;
    let axes = match call.list("axes", 1)?.filter(|axes| !axes.is_empty()) {
        Some(axes) => resolve_axes(&axes, x.rank())?,
        None => (0..x.rank()).filter(|&axis| x.shape[axis] == 1).collect(),
    };
    x.reshaped(Vec::from_iter(
        (0..x.rank()).filter(|axis| !axes.contains(axis)).map(|axis| x.shape[axis]),
    ))
}

pub(super) fn unsqueeze(call: &mut Call) -> Result<Value> {
    let (x, axes) = (call.input(0)?, call.required_list("axes", 1)?);
    let rank = x.rank() + axes.len();
    ensure!(
        rank <= limits::RANK,
        TooLarge,
        "{rank} dimensions are past the limit of {}",
        limits::RANK
    );
    let mut axes = resolve_axes(&axes, rank)?;
    axes.sort_unstable();
    let mut shape = x.shape.clone();
    axes.into_iter().for_each(|axis| shape.insert(axis, 1));
    x.reshaped(shape)
}

pub(super) fn transpose(call: &mut Call) -> Result<Value> {
    let x = call.input(0)?;
    let order = match call.ints("perm")? {
        Some(order) => resolve_axes(&order, x.rank())?,
        None => (0..x.rank()).rev().collect(),
    };
    ensure!(order.len() == x.rank(), Invalid, "{order:?} does not order the axes of {:?}", x.shape);
    call.graph.transpose(&x, &order)
}

pub(super) fn expand(call: &mut Call) -> Result<Value> {
    let (x, wanted) = (call.input(0)?, sizes(&call.required_list("shape", 1)?)?);
    limits::element_count(&wanted, limits::WEIGHT_VALUES)?;
    call.graph.expand(&x, &broadcast_shape(&x.shape, &wanted)?)
}

pub(super) fn tile(call: &mut Call) -> Result<Value> {
    let (x, repeats) = (call.input(0)?, sizes(&call.required_list("repeats", 1)?)?);
    ensure!(
        repeats.len() == x.rank(),
        Invalid,
        "{} repeat counts do not fit {:?}",
        repeats.len(),
        x.shape
    );
    let shape =
        x.shape.iter().zip(repeats).map(|(size, count)| size.saturating_mul(count)).collect();
    call.graph.select(&x, shape, 0.0, |axis, index| Some(index % x.shape[axis]))
}
