//! Layers over quantised integers, as ONNX Runtime's quantiser writes them.
//!
//! Each replaces its inputs by floats, and runs the lowering of the layer that it stands for.

use super::call::Call;
use super::operators::Lower;
use super::quantization::{along, centre, dequantize, result_range, round_into};
use super::quantization::{round_to_bytes, scale};
use super::{elementwise, indexing, linear, recurrent, reductions, windows};
use crate::error::{Result, ensure};
use crate::graph::{Kind, Value};
use crate::kernels::{binary::Binary, rowwise::LineFunction};

/// The axis of a matrix's rows. A left factor may have a scale and zero point for each row.
fn row_axis(matrix: &Value) -> usize {
    matrix.rank().saturating_sub(2)
}

/// The axis of a matrix's columns. A right factor may have a scale and zero point for each column.
fn column_axis(matrix: &Value) -> usize {
    matrix.rank().saturating_sub(1)
}

/// `x` less the zero point at an input position, which is one number or a list along `axis`.
fn centred(call: &mut Call, x: &Value, position: usize, axis: usize) -> Result<Value> {
    let zero_point = call.optional(position).map(|given| along(&given, x, axis)).transpose()?;
    centre(call.graph, x, zero_point.as_ref())
}

/// The floats of the input at `position`, which its scale and zero point follow.
fn dequantized(call: &mut Call, position: usize) -> Result<Value> {
    let x = call.input(position)?;
    let scale = scale(call, position + 1)?.reshaped([])?;
    let zero_point = call.optional(position + 2).map(|given| given.reshaped([])).transpose()?;
    dequantize(call.graph, &x, &scale, zero_point.as_ref())
}

/// Rounds `steps` to a result whose zero point is the input at `position`.
fn round_result(call: &mut Call, steps: &Value, position: usize) -> Result<Value> {
    let range = result_range(call, position)?;
    let zero_point = call.optional(position).map(|given| given.reshaped([])).transpose()?;
    round_into(call.graph, steps, zero_point.as_ref(), range)
}

/// Quantises integer `sums` whose unit is `unit`. The result's scale is the input at `position`.
fn requantize(call: &mut Call, sums: &Value, unit: &Value, position: usize) -> Result<Value> {
    let result_scale = scale(call, position)?.reshaped([])?;
    let factor = call.graph.binary(unit, Binary::Div, &result_scale)?;
    let steps = call.graph.binary(sums, Binary::Mul, &factor)?;
    round_result(call, &steps, position + 1)
}

/// Runs a float operator on other inputs than the node's own.
fn lower_with(call: &mut Call, inputs: Vec<Option<Value>>, lower: Lower) -> Result<Value> {
    let own = std::mem::replace(&mut call.inputs, inputs);
    let result = lower(call);
    call.inputs = own;
    result
}

/// Runs a float operator on `inputs`. The result's scale is the input at `position`.
fn quantized_result(
    call: &mut Call,
    inputs: Vec<Value>,
    position: usize,
    lower: Lower,
) -> Result<Value> {
    let result = lower_with(call, inputs.into_iter().map(Some).collect(), lower)?;
    let scale = scale(call, position)?.reshaped([])?;
    let steps = call.graph.binary(&result, Binary::Div, &scale)?;
    round_result(call, &steps, position + 1)
}

fn integer_product(call: &mut Call, right: &Value, zero_points: [usize; 2]) -> Result<Value> {
    let left = call.input(0)?;
    let left = centred(call, &left, zero_points[0], row_axis(&left))?;
    let right = centred(call, right, zero_points[1], column_axis(right))?;
    call.graph.matmul(&left, &right)
}

pub(super) fn matmul_integer(call: &mut Call) -> Result<Value> {
    let right = call.input(1)?;
    Ok(integer_product(call, &right, [2, 3])?.with_kind(Kind::Integer))
}

pub(super) fn matmul(call: &mut Call) -> Result<Value> {
    let left = call.input(0)?;
    let right = call.input(3)?;
    let sums = integer_product(call, &right, [2, 5])?;
    let left_scale = along(&scale(call, 1)?, &left, row_axis(&left))?;
    let right_scale = along(&scale(call, 4)?, &right, column_axis(&right))?;
    let unit = call.graph.binary(&left_scale, Binary::Mul, &right_scale)?;
    requantize(call, &sums, &unit, 6)
}

/// Its bias is in the unit of the sums. With no scale for its result, it gives floats.
pub(super) fn gemm(call: &mut Call) -> Result<Value> {
    let left = call.input(0)?;
    let right = call.input(3)?;
    let output_axis = usize::from(!call.flag("transB", false)?);
    let left = centred(call, &left, 2, 0)?;
    let right = centred(call, &right, 5, output_axis)?;
    let mut sums = linear::gemm_product(call, left, right)?;
    if let Some(bias) = call.optional(6) {
        sums = call.graph.binary(&sums, Binary::Add, &bias)?;
    }
    let alpha = call.float("alpha", 1.0)?;
    let left_scale = scale(call, 1)?.reshaped([])?;
    let left_scale = call.graph.binary_scalar(&left_scale, Binary::Mul, alpha)?;
    let right_scale = along(&scale(call, 4)?, &sums, column_axis(&sums))?;
    let unit = call.graph.binary(&left_scale, Binary::Mul, &right_scale)?;
    match call.optional(7) {
        Some(_) => requantize(call, &sums, &unit, 7),
        None => call.graph.binary(&sums, Binary::Mul, &unit),
    }
}

fn integer_convolution(
    call: &mut Call,
    weights: &Value,
    zero_points: [usize; 2],
    bias: Option<Value>,
) -> Result<Value> {
    let image = call.input(0)?;
    let image = centred(call, &image, zero_points[0], 1)?;
    let weights = centred(call, weights, zero_points[1], 0)?;
    lower_with(call, vec![Some(image), Some(weights), bias], windows::conv)
}

pub(super) fn conv_integer(call: &mut Call) -> Result<Value> {
    let weights = call.input(1)?;
    Ok(integer_convolution(call, &weights, [2, 3], None)?.with_kind(Kind::Integer))
}

pub(super) fn conv(call: &mut Call) -> Result<Value> {
    let weights = call.input(3)?;
    let bias = call.optional(8);
    let sums = integer_convolution(call, &weights, [2, 5], bias)?;
    let image_scale = scale(call, 1)?.reshaped([])?;
    let weight_scale = along(&scale(call, 4)?, &sums, 1)?;
    let unit = call.graph.binary(&image_scale, Binary::Mul, &weight_scale)?;
    requantize(call, &sums, &unit, 6)
}

/// An operator of one tensor.
pub(super) fn unary(call: &mut Call, lower: Lower) -> Result<Value> {
    ensure!(!call.flag("channels_last", false)?, Unsupported, "`channels_last` is not supported");
    let x = dequantized(call, 0)?;
    quantized_result(call, vec![x], 3, lower)
}

/// An operator of two tensors.
pub(super) fn binary(call: &mut Call, lower: Lower) -> Result<Value> {
    let inputs = vec![dequantized(call, 0)?, dequantized(call, 3)?];
    quantized_result(call, inputs, 6, lower)
}

/// It names the opset of the Softmax that it replaced.
pub(super) fn softmax(call: &mut Call) -> Result<Value> {
    call.opset = call.int("opset", call.opset)?;
    unary(call, |call| reductions::softmax(call, LineFunction::Softmax))
}

pub(super) fn choose_where(call: &mut Call) -> Result<Value> {
    let inputs = vec![call.input(0)?, dequantized(call, 1)?, dequantized(call, 4)?];
    quantized_result(call, inputs, 7, elementwise::choose_where)
}

pub(super) fn concat(call: &mut Call) -> Result<Value> {
    let positions = (2..call.inputs.len()).step_by(3);
    let parts = positions.map(|position| dequantized(call, position)).collect::<Result<_>>()?;
    quantized_result(call, parts, 0, indexing::concat)
}

/// The weights at `position`, as LSTM takes them. They are stored with their last two axes
/// swapped, and have a scale for each direction, or for each column of each direction.
fn lstm_weights(call: &mut Call, position: usize, scale_position: usize) -> Result<Value> {
    let weights = call.input(position)?;
    ensure!(weights.rank() == 3, Invalid, "{:?} should have three dimensions", weights.shape);
    let directions = weights.shape[0];
    let by_direction = |given: Value| {
        let columns = given.len().checked_div(directions).unwrap_or(0);
        given.reshaped([directions, 1, columns])
    };
    let scale = by_direction(scale(call, scale_position)?)?;
    let zero_point = by_direction(call.input(scale_position + 1)?)?;
    let floats = dequantize(call.graph, &weights, &scale, Some(&zero_point))?;
    call.graph.swap_axes(&floats, 1, 2)
}

/// The whole sequence is quantised with one scale, and the state anew at each step.
pub(super) fn dynamic_lstm(call: &mut Call) -> Result<Value> {
    let x = call.input(0)?;
    let x = round_to_bytes(call.graph, &x)?;
    let input_weights = lstm_weights(call, 1, 8)?;
    let state_weights = lstm_weights(call, 2, 10)?;
    let mut inputs = vec![Some(x), Some(input_weights), Some(state_weights)];
    inputs.extend((3..8).map(|position| call.optional(position)));
    lower_with(call, inputs, |call| recurrent::lstm_reading_state(call, round_to_bytes))
}
