//! Gemm and the normalisation layers.

use super::call::{Call, size};
use super::reductions::Reduction;
use crate::error::{Result, ensure, error};
use crate::graph::{Constant, Graph, Value};
use crate::kernels::{binary::Binary, rowwise::LineFunction, unary::Unary};
use std::sync::Arc;

/// Refuses an input that is stored in the file and holds a value that `is_broken`.
pub(super) fn check_stored(
    call: &mut Call,
    position: usize,
    is_broken: fn(f32) -> bool,
) -> Result<()> {
    let stored = call.optional(position).and_then(|value| call.graph.as_constant(value.node));
    if let Some(constant @ Constant::Stored(..)) = stored.cloned() {
        call.graph.budget.spend(8 * constant.len() as u64)?;
        ensure!(
            !constant.values().any(is_broken),
            Invalid,
            "the weights `{}` hold an infinity; training may have diverged",
            call.node.inputs[position]
        );
    }
    Ok(())
}

/// A bias, scale or statistic of a layer, which unlike a mask has no reason to be infinite.
pub(super) fn finite_input(call: &mut Call, position: usize) -> Result<Option<Value>> {
    check_stored(call, position, f32::is_infinite)?;
    Ok(call.optional(position))
}

/// The product of two matrices, transposed as the node's attributes say.
pub(super) fn gemm_product(call: &mut Call, mut left: Value, mut right: Value) -> Result<Value> {
    let (transpose_left, transpose_right) =
        (call.flag("transA", false)?, call.flag("transB", false)?);
    ensure!(
        right.rank() == 2 && (left.rank() == 2 || (call.opset >= 29 && left.rank() > 0)),
        Invalid,
        "{:?} and {:?} are not both matrices",
        left.shape,
        right.shape
    );
    let graph = &mut *call.graph;
    if transpose_left && left.rank() > 1 {
        left = graph.swap_axes(&left, left.rank() - 2, left.rank() - 1)?;
    }
    if transpose_right && graph.as_constant(right.node).is_some() {
        let weights = Arc::new(graph.pack(&right, right.shape[0], true)?);
        return graph.dense(&left, weights);
    }
    if transpose_right {
        right = graph.swap_axes(&right, 0, 1)?;
    }
    graph.matmul(&left, &right)
}

pub(super) fn gemm(call: &mut Call) -> Result<Value> {
    let (left, right, bias) = (call.input(0)?, call.input(1)?, finite_input(call, 2)?);
    let (alpha, beta) = (call.float("alpha", 1.0)?, call.float("beta", 1.0)?);
    let product = gemm_product(call, left, right)?;
    let graph = &mut *call.graph;
    let product = graph.binary_scalar(&product, Binary::Mul, alpha)?;
    let Some(bias) = bias else { return Ok(product) };
    let bias = graph.binary_scalar(&bias, Binary::Mul, beta)?;
    graph.binary(&product, Binary::Add, &bias)
}

/// An input with one value for each channel of `x`, shaped to broadcast against it.
fn per_channel(call: &mut Call, position: usize, x: &Value) -> Result<Value> {
    ensure!(x.rank() >= 2, Invalid, "{:?} has no channel axis", x.shape);
    finite_input(call, position)?;
    let mut shape = vec![1; x.rank() - 1];
    shape[0] = x.shape[1];
    call.input(position)?.reshaped(shape)
}

fn scale_and_shift(
    graph: &mut Graph,
    x: &Value,
    scale: &Value,
    shift: Option<Value>,
) -> Result<Value> {
    let scaled = graph.binary(x, Binary::Mul, scale)?;
    shift.map_or(Ok(scaled.clone()), |shift| graph.binary(&scaled, Binary::Add, &shift))
}

fn deviation(graph: &mut Graph, variance: &Value, epsilon: f32) -> Result<Value> {
    let padded = graph.binary_scalar(variance, Binary::Add, epsilon)?;
    graph.unary(&padded, Unary::Sqrt)
}

/// Over the axes from `first` on.
fn root_mean_square(graph: &mut Graph, x: &Value, first: usize, epsilon: f32) -> Result<Value> {
    let axes = Vec::from_iter((0..x.rank()).map(|axis| axis >= first));
    let squares = graph.unary(x, Unary::Square)?;
    let mean = Reduction::Mean.apply(graph, &squares, &axes)?;
    deviation(graph, &mean, epsilon)
}

pub(super) fn batch_normalization(call: &mut Call) -> Result<Value> {
    let is_training = call.flag("training_mode", false)?
        || call.node.outputs.iter().skip(1).any(|name| !name.is_empty());
    ensure!(
        !is_training,
        Unsupported,
        "it is in training mode; call `model.eval()` before exporting"
    );
    let (x, epsilon) = (call.input(0)?, call.float("epsilon", 1e-5)?);
    let [scale, shift, mean, variance] =
        [1, 2, 3, 4].map(|position| per_channel(call, position, &x));
    let deviation = deviation(call.graph, &variance?, epsilon)?;
    let gain = call.graph.binary(&scale?, Binary::Div, &deviation)?;
    let centred = call.graph.binary(&x, Binary::Sub, &mean?)?;
    scale_and_shift(call.graph, &centred, &gain, Some(shift?))
}

pub(super) fn instance_normalization(call: &mut Call) -> Result<Value> {
    let (x, epsilon) = (call.input(0)?, call.float("epsilon", 1e-5)?);
    let (scale, shift) = (per_channel(call, 1, &x)?, per_channel(call, 2, &x)?);
    let standard = call.graph.lines(
        &x,
        LineFunction::Standardize { epsilon },
        x.shape[2..].iter().product(),
    )?;
    scale_and_shift(call.graph, &standard, &scale, Some(shift))
}

pub(super) fn layer_normalization(call: &mut Call) -> Result<Value> {
    let (x, epsilon) = (call.input(0)?, call.float("epsilon", 1e-5)?);
    finite_input(call, 1)?;
    let (axis, scale, shift) = (call.axis(-1, x.rank())?, call.input(1)?, finite_input(call, 2)?);
    let graph = &mut *call.graph;
    if call.node.outputs.len() > 1 {
        let axes: Vec<bool> = (0..x.rank()).map(|other| other >= axis).collect();
        let mean = Reduction::Mean.apply(graph, &x, &axes)?;
        let centred = graph.binary(&x, Binary::Sub, &mean)?;
        let deviation = root_mean_square(graph, &centred, axis, epsilon)?;
        call.later_outputs = vec![mean, graph.unary(&deviation, Unary::Reciprocal)?];
    }
    let standard =
        graph.lines(&x, LineFunction::Standardize { epsilon }, x.shape[axis..].iter().product())?;
    scale_and_shift(graph, &standard, &scale, shift)
}

pub(super) fn group_normalization(call: &mut Call) -> Result<Value> {
    let (x, epsilon) = (call.input(0)?, call.float("epsilon", 1e-5)?);
    let groups = size(call.int("num_groups", 0)?)?;
    let fits = x.rank() >= 2 && groups > 0 && x.shape[1].is_multiple_of(groups);
    ensure!(fits, Invalid, "{groups} groups do not fit {:?}", x.shape);
    let width = x.shape[1..].iter().product::<usize>() / groups;
    let mut standard = call.graph.lines(&x, LineFunction::Standardize { epsilon }, width)?;
    // Before opset 21, the scale and shift have one value for each group.
    if call.input(1)?.len() == groups {
        standard = standard.reshaped([x.shape[0], groups, width])?;
    }
    let (scale, shift) = (per_channel(call, 1, &standard)?, per_channel(call, 2, &standard)?);
    scale_and_shift(call.graph, &standard, &scale, Some(shift))?.reshaped(x.shape)
}

pub(super) fn rms_normalization(call: &mut Call) -> Result<Value> {
    finite_input(call, 1)?;
    let (x, scale, epsilon) = (call.input(0)?, call.input(1)?, call.float("epsilon", 1e-5)?);
    let axis = call.axis(-1, x.rank())?;
    let deviation = root_mean_square(call.graph, &x, axis, epsilon)?;
    let standard = call.graph.binary(&x, Binary::Div, &deviation)?;
    scale_and_shift(call.graph, &standard, &scale, None)
}

pub(super) fn lp_normalization(call: &mut Call) -> Result<Value> {
    let x = call.input(0)?;
    let norm = match call.int("p", 2)? {
        1 => Reduction::L1,
        2 => Reduction::L2,
        other => return Err(error!(Invalid, "`p` is {other}, and must be 1 or 2")),
    };
    let axis = call.axis(-1, x.rank())?;
    let axes = Vec::from_iter((0..x.rank()).map(|other| other == axis));
    let length = norm.apply(call.graph, &x, &axes)?;
    let unit = call.graph.binary(&x, Binary::Div, &length)?;
    // A vector of length zero stays zero.
    call.graph.binary(&unit, Binary::Keep, &length)
}
