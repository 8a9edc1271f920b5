//! Operators whose result is known at load.

use super::call::{Call, size, sizes};
use super::load_tensor;
use crate::error::{Result, ensure, error};
use crate::graph::{Kind, Value, strides};
use crate::kernels::binary::Binary;
use crate::limits;

fn vector(call: &mut Call, values: Vec<f32>, kind: Kind) -> Result<Value> {
    let shape = vec![values.len()];
    call.graph.constant(values.into(), shape, kind)
}

pub(super) fn constant(call: &mut Call) -> Result<Value> {
    let no_value = || error!(Invalid, "it has no value");
    let (name, attribute) = call.node.attributes.first_key_value().ok_or_else(no_value)?;
    match name.as_str() {
        "value" => load_tensor(call.graph, &attribute.tensor()?, call.external),
        "value_float" => call.graph.scalar(attribute.float()?),
        "value_int" => Ok(call.graph.scalar(attribute.int()? as f32)?.with_kind(Kind::Integer)),
        "value_floats" => vector(call, attribute.floats()?, Kind::Float),
        "value_ints" => vector(
            call,
            attribute.ints()?.into_iter().map(|value| value as f32).collect(),
            Kind::Integer,
        ),
        other => Err(error!(Unsupported, "a constant given as `{other}` is not supported")),
    }
}

pub(super) fn constant_of_shape(call: &mut Call) -> Result<Value> {
    let shape = sizes(&call.required_list("shape", 0)?)?;
    let Some(attribute) = call.node.attributes.get("value") else {
        return call.graph.filled(shape, 0.0, Kind::Float);
    };
    let value = load_tensor(call.graph, &attribute.tensor()?, call.external)?;
    let fill = call
        .graph
        .as_scalar(&value)
        .ok_or_else(|| error!(Invalid, "its value must be one number"))?;
    call.graph.filled(shape, fill, value.kind)
}

pub(super) fn eye_like(call: &mut Call) -> Result<Value> {
    let (like, diagonal) = (call.input(0)?, call.int("k", 0)?);
    ensure!(like.rank() == 2, Invalid, "{:?} is not a matrix", like.shape);
    let diagonals = call.graph.diagonals(like.shape[0], like.shape[1])?;
    let ones = call.graph.binary_scalar(&diagonals, Binary::Equal, diagonal as f32)?;
    Ok(ones.with_kind(call.dtype(like.kind)?))
}

/// Before opset 11, PyTorch writes `arange` as the places of a tensor of ones.
pub(super) fn non_zero(call: &mut Call) -> Result<Value> {
    let (shape, values) = (call.input(0)?.shape, call.known(0)?.unwrap_or_default());
    let places = (0..values.len()).filter(|&place| values[place] != 0.0);
    let result_shape = vec![shape.len(), places.clone().count()];
    call.graph.budget.charge(limits::element_count(&result_shape, limits::WEIGHT_VALUES)?)?;
    let along = |(stride, size): (usize, usize)| {
        places.clone().map(move |place| (place / stride % size) as f32)
    };
    let indices = Vec::from_iter(strides(&shape).into_iter().zip(shape).flat_map(along));
    call.graph.constant(indices.into(), result_shape, Kind::Integer)
}

pub(super) fn range(call: &mut Call) -> Result<Value> {
    let [start, limit, step] = [0, 1, 2].map(|position| call.required_scalar(position));
    let (start, limit, step) = (start?, limit?, step?);
    ensure!(step != 0.0, Invalid, "its step is zero");
    let count = size(libm::ceilf((limit - start) / step).max(0.0) as i64)?;
    call.graph.budget.charge(count)?;
    vector(call, (0..count).map(|index| start + index as f32 * step).collect(), call.input(0)?.kind)
}

pub(super) fn shape(call: &mut Call) -> Result<Value> {
    let shape = call.input(0)?.shape;
    let rank = shape.len() as i64;
    let clamp = |axis: i64| (if axis < 0 { axis + rank } else { axis }).clamp(0, rank) as usize;
    let (start, end) = (clamp(call.int("start", 0)?), clamp(call.int("end", rank)?));
    vector(
        call,
        shape[start..end.max(start)].iter().map(|&size| size as f32).collect(),
        Kind::Integer,
    )
}

pub(super) fn element_count(call: &mut Call) -> Result<Value> {
    Ok(call.graph.scalar(call.input(0)?.len() as f32)?.with_kind(Kind::Integer))
}
