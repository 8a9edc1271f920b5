//! Conversions between floats and quantised integers.
//!
//! The integers are held as floats, like every other value. The graph is for one agent, so a scale
//! that is computed from a tensor comes from that agent's row alone.

use super::call::{Call, size};
use crate::error::{Result, ensure, error};
use crate::graph::{Graph, Kind, Value};
use crate::kernels::{binary::Binary, unary::Unary};
use crate::onnx::{UINT8, quantized_range, zero_point_type};
use std::ops::RangeInclusive;

const BYTE_RANGE: RangeInclusive<f32> = 0.0..=255.0;

/// The scale at an input position. A stored one must be a usable number.
pub(super) fn scale(call: &Call, position: usize) -> Result<Value> {
    let scale = call.input(position)?;
    let is_usable = |value: f32| value.is_finite() && value != 0.0;
    let stored = call.graph.as_constant(scale.node);
    ensure!(
        stored.is_none_or(|stored| stored.values().all(is_usable)),
        Invalid,
        "the scale in input {position} is zero or infinite; if the quantiser met a mask of infinities, leave that part of the graph in floats"
    );
    Ok(scale)
}

/// Shapes a scale or zero point to broadcast against `x`. A list has one value along `axis`.
pub(super) fn along(parameter: &Value, x: &Value, axis: usize) -> Result<Value> {
    if parameter.len() == 1 {
        return parameter.reshaped([]);
    }
    if parameter.rank() != 1 {
        return Ok(parameter.clone());
    }
    ensure!(
        x.shape.get(axis) == Some(&parameter.len()),
        Invalid,
        "{} scales or zero points do not fit axis {axis} of {:?}",
        parameter.len(),
        x.shape
    );
    let mut shape = vec![1; x.rank() - axis];
    shape[0] = parameter.len();
    parameter.reshaped(shape)
}

/// `x - zero_point`, as floats.
pub(super) fn centre(graph: &mut Graph, x: &Value, zero_point: Option<&Value>) -> Result<Value> {
    let x = x.clone().with_kind(Kind::Float);
    match zero_point {
        Some(zero_point) if graph.as_uniform(zero_point) != Some(0.0) => {
            graph.binary(&x, Binary::Sub, zero_point)
        }
        _ => Ok(x),
    }
}

pub(super) fn dequantize(
    graph: &mut Graph,
    x: &Value,
    scale: &Value,
    zero_point: Option<&Value>,
) -> Result<Value> {
    let centred = centre(graph, x, zero_point)?;
    graph.binary(&centred, Binary::Mul, scale)
}

/// Rounds a count of quantisation steps, and moves it to the zero point and into `range`.
pub(super) fn round_into(
    graph: &mut Graph,
    steps: &Value,
    zero_point: Option<&Value>,
    range: RangeInclusive<f32>,
) -> Result<Value> {
    let mut rounded = graph.unary(steps, Unary::RoundSmall)?;
    if let Some(zero_point) = zero_point {
        rounded = graph.binary(&rounded, Binary::Add, zero_point)?;
    }
    let (low, high) = range.into_inner();
    Ok(graph.unary(&rounded, Unary::Clip { low, high })?.with_kind(Kind::Integer))
}

/// The values that a result may have, given the position of its zero point.
pub(super) fn result_range(call: &Call, position: usize) -> Result<RangeInclusive<f32>> {
    let element_type = match call.node.inputs.get(position).filter(|name| !name.is_empty()) {
        Some(name) => zero_point_type(call.document, name)
            .ok_or_else(|| error!(Unsupported, "the type of the zero point `{name}` is unknown"))?,
        None => match call.int("output_dtype", 0)? {
            0 => UINT8,
            given => given,
        },
    };
    quantized_range(element_type).ok_or_else(|| {
        error!(
            Unsupported,
            "quantised tensors of element type {element_type} are not supported; use integers of 4, 8 or 16 bits"
        )
    })
}

/// Shapes a scale or zero point of QuantizeLinear or DequantizeLinear to broadcast against `x`.
fn spread(call: &mut Call, parameter: &Value, x: &Value) -> Result<Value> {
    if parameter.len() == 1 {
        return parameter.reshaped([]);
    }
    let axis = call.axis(1, x.rank())?;
    let block = size(call.int("block_size", 0)?)?;
    if block == 0 {
        ensure!(parameter.rank() == 1, Invalid, "{:?} is not a list of scales", parameter.shape);
        return along(parameter, x, axis);
    }
    let mut blocks = x.shape.clone();
    blocks[axis] = x.shape[axis].div_ceil(block);
    ensure!(
        parameter.shape == blocks,
        Invalid,
        "{:?} does not hold one value for each block of {block} in {:?}",
        parameter.shape,
        x.shape
    );
    let pick = |along: usize, index: usize| Some(if along == axis { index / block } else { index });
    call.graph.select(parameter, x.shape.clone(), 0.0, pick)
}

fn scale_and_zero_point(call: &mut Call, x: &Value) -> Result<(Value, Option<Value>)> {
    let scale = scale(call, 1)?;
    let scale = spread(call, &scale, x)?;
    let zero_point = call.optional(2).map(|zero_point| spread(call, &zero_point, x)).transpose()?;
    Ok((scale, zero_point))
}

pub(super) fn quantize_linear(call: &mut Call) -> Result<Value> {
    let x = call.input(0)?.with_kind(Kind::Float);
    let range = result_range(call, 2)?;
    let (scale, zero_point) = scale_and_zero_point(call, &x)?;
    let steps = call.graph.binary(&x, Binary::Div, &scale)?;
    round_into(call.graph, &steps, zero_point.as_ref(), range)
}

pub(super) fn dequantize_linear(call: &mut Call) -> Result<Value> {
    let x = call.input(0)?;
    let (scale, zero_point) = scale_and_zero_point(call, &x)?;
    dequantize(call.graph, &x, &scale, zero_point.as_ref())
}

/// A tensor in bytes that span its own values and zero.
struct Bytes {
    values: Value,
    scale: Value,
    zero_point: Value,
}

/// The largest value of `x`, or zero if that is larger.
fn peak(graph: &mut Graph, x: &Value) -> Result<Value> {
    let largest = graph.reduce(x, Binary::Max, &vec![true; x.rank()])?;
    graph.unary(&largest, Unary::Relu)?.reshaped([])
}

fn to_bytes(graph: &mut Graph, x: &Value) -> Result<Bytes> {
    let above = peak(graph, x)?;
    let negated = graph.unary(x, Unary::Neg)?;
    let below = peak(graph, &negated)?;
    let span = graph.binary(&above, Binary::Add, &below)?;
    let step = graph.binary_scalar(&span, Binary::Div, *BYTE_RANGE.end())?;
    // A tensor of zeros has a scale of 1.
    let is_zero = graph.unary(&step, Unary::Not)?;
    let scale = graph.binary(&step, Binary::Add, &is_zero)?;
    let steps_below = graph.binary(&below, Binary::Div, &scale)?;
    let zero_point = round_into(graph, &steps_below, None, BYTE_RANGE)?;
    let steps = graph.binary(x, Binary::Div, &scale)?;
    let values = round_into(graph, &steps, Some(&zero_point), BYTE_RANGE)?;
    Ok(Bytes { values, scale, zero_point })
}

pub(super) fn dynamic_quantize_linear(call: &mut Call) -> Result<Value> {
    let x = call.input(0)?.with_kind(Kind::Float);
    let Bytes { values, scale, zero_point } = to_bytes(call.graph, &x)?;
    call.later_outputs = vec![scale, zero_point];
    Ok(values)
}

/// The floats that `x` stands for once it has been quantised to bytes.
pub(super) fn round_to_bytes(graph: &mut Graph, x: &Value) -> Result<Value> {
    let Bytes { values, scale, zero_point } = to_bytes(graph, x)?;
    dequantize(graph, &values, &scale, Some(&zero_point))
}
