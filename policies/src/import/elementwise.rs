//! Arithmetic, logic, activations and casts.

use super::call::Call;
use super::linear::check_stored;
use super::operators::Lower;
use crate::error::{Result, ensure, error};
use crate::graph::{Graph, Kind, Value};
use crate::kernels::{binary::Binary, unary::Unary};
use crate::onnx::element_kind;

pub(super) const TRUNCATE: Unary = Unary::Scalar { name: "truncate", function: libm::truncf };

pub(super) fn unary(call: &mut Call, function: Unary) -> Result<Value> {
    call.graph.unary(&call.input(0)?, function)
}

pub(super) fn scalar(
    call: &mut Call,
    name: &'static str,
    function: fn(f32) -> f32,
) -> Result<Value> {
    unary(call, Unary::Scalar { name, function })
}

/// Combines all inputs, left to right.
pub(super) fn fold(call: &mut Call, function: Binary) -> Result<Value> {
    let inputs = call.all_inputs()?;
    inputs[1..]
        .iter()
        .try_fold(inputs[0].clone(), |total, next| call.graph.binary(&total, function, next))
}

/// Arithmetic whose stored operands may be a layer's weights.
pub(super) fn arithmetic(call: &mut Call, function: Binary) -> Result<Value> {
    // A mask adds minus infinity on purpose, and so may any single number.
    let is_broken: fn(f32) -> bool =
        if function == Binary::Add { |x| x == f32::INFINITY } else { f32::is_infinite };
    for position in 0..call.inputs.len() {
        if call.input(position)?.len() > 1 {
            check_stored(call, position, is_broken)?;
        }
    }
    let result = fold(call, function)?;
    let is_whole = result.kind != Kind::Float && matches!(function, Binary::Div | Binary::Pow);
    if is_whole { call.graph.unary(&result, TRUNCATE) } else { Ok(result) }
}

/// PyTorch writes `&`, `|`, `^` and `~` of booleans as bitwise operators.
pub(super) fn on_booleans(call: &mut Call, lower: Lower) -> Result<Value> {
    ensure!(call.input(0)?.kind == Kind::Bool, Unsupported, "it is only supported for booleans");
    lower(call)
}

pub(super) fn mean(call: &mut Call) -> Result<Value> {
    let total = fold(call, Binary::Add)?;
    call.graph.binary_scalar(&total, Binary::Div, call.inputs.len() as f32)
}

pub(super) fn compare(call: &mut Call, function: Binary) -> Result<Value> {
    Ok(fold(call, function)?.with_kind(Kind::Bool))
}

pub(super) fn xor(call: &mut Call) -> Result<Value> {
    let same = compare(call, Binary::Equal)?;
    call.graph.unary(&same, Unary::Not)
}

pub(super) fn is_nan(call: &mut Call) -> Result<Value> {
    Ok(scalar(call, "is-nan", |x| x.is_nan().into())?.with_kind(Kind::Bool))
}

pub(super) fn is_infinite(call: &mut Call) -> Result<Value> {
    let test: fn(f32) -> f32 =
        match (call.flag("detect_negative", true)?, call.flag("detect_positive", true)?) {
            (true, true) => |x| x.is_infinite().into(),
            (true, false) => |x| (x == f32::NEG_INFINITY).into(),
            (false, true) => |x| (x == f32::INFINITY).into(),
            (false, false) => |_| 0.0,
        };
    Ok(scalar(call, "is-infinite", test)?.with_kind(Kind::Bool))
}

pub(super) fn select(
    graph: &mut Graph,
    condition: &Value,
    if_true: &Value,
    if_false: &Value,
) -> Result<Value> {
    let kept = graph.binary(if_true, Binary::Keep, condition)?;
    let others = graph.binary(if_false, Binary::Drop, condition)?;
    graph.binary(&kept, Binary::Add, &others)
}

pub(super) fn choose_where(call: &mut Call) -> Result<Value> {
    let (condition, if_true, if_false) = (call.input(0)?, call.input(1)?, call.input(2)?);
    select(call.graph, &condition, &if_true, &if_false)
}

pub(super) fn clip(call: &mut Call) -> Result<Value> {
    let mut x = call.input(0)?;
    let bound = |name, position, default| match call.optional(position) {
        Some(value) => Ok(call.graph.as_scalar(&value)),
        None => call.float(name, default).map(Some),
    };
    if let (Some(low), Some(high)) =
        (bound("min", 1, f32::NEG_INFINITY)?, bound("max", 2, f32::INFINITY)?)
    {
        return call.graph.unary(&x, Unary::Clip { low, high });
    }
    for (position, function) in [(1, Binary::Max), (2, Binary::Min)] {
        if let Some(bound) = call.optional(position) {
            x = call.graph.binary(&x, function, &bound)?;
        }
    }
    Ok(x)
}

fn convert(graph: &mut Graph, x: Value, kind: Kind) -> Result<Value> {
    let converted = match (x.kind, kind) {
        (Kind::Float, Kind::Integer) => graph.unary(&x, TRUNCATE)?,
        (Kind::Float | Kind::Integer, Kind::Bool) => {
            let is_zero = graph.unary(&x, Unary::Not)?;
            graph.unary(&is_zero, Unary::Not)?
        }
        // Floats of every width are computed as f32.
        _ => x,
    };
    Ok(converted.with_kind(kind))
}

pub(super) fn cast(call: &mut Call) -> Result<Value> {
    let (x, kind) = (call.input(0)?, element_kind(call.int("to", 0)?)?);
    convert(call.graph, x, kind)
}

pub(super) fn cast_like(call: &mut Call) -> Result<Value> {
    let (x, kind) = (call.input(0)?, call.input(1)?.kind);
    convert(call.graph, x, kind)
}

pub(super) fn leaky_relu(call: &mut Call) -> Result<Value> {
    unary(call, Unary::LeakyRelu { alpha: call.float("alpha", 0.01)? })
}

pub(super) fn selu(call: &mut Call) -> Result<Value> {
    let (alpha, gain) = (call.float("alpha", 1.673_263_2)?, call.float("gamma", 1.050_701)?);
    unary(call, Unary::Elu { gain, alpha: alpha * gain, rate: 1.0 })
}

pub(super) fn celu(call: &mut Call) -> Result<Value> {
    let alpha = call.float("alpha", 1.0)?;
    unary(call, Unary::Elu { gain: 1.0, alpha, rate: 1.0 / alpha })
}

pub(super) fn gelu(call: &mut Call) -> Result<Value> {
    match call.text("approximate", "none")?.as_str() {
        "none" => unary(call, Unary::Gelu),
        "tanh" => unary(call, Unary::GeluTanh),
        other => Err(error!(Invalid, "unknown approximation `{other}`")),
    }
}

pub(super) fn swish(call: &mut Call) -> Result<Value> {
    let (x, alpha) = (call.input(0)?, call.float("alpha", 1.0)?);
    let scaled = call.graph.binary_scalar(&x, Binary::Mul, alpha)?;
    let gate = call.graph.unary(&scaled, Unary::Sigmoid)?;
    call.graph.binary(&x, Binary::Mul, &gate)
}

pub(super) fn hard_sigmoid(call: &mut Call) -> Result<Value> {
    unary(
        call,
        Unary::HardSigmoid { alpha: call.float("alpha", 0.2)?, beta: call.float("beta", 0.5)? },
    )
}

pub(super) fn thresholded_relu(call: &mut Call) -> Result<Value> {
    let (x, threshold) = (call.input(0)?, call.float("alpha", 1.0)?);
    let is_below = call.graph.binary_scalar(&x, Binary::LessOrEqual, threshold)?;
    call.graph.binary(&x, Binary::Drop, &is_below)
}

/// An activation of the first input, times the second.
pub(super) fn gated(call: &mut Call, activation: Lower) -> Result<Value> {
    let gate = activation(call)?;
    call.graph.binary(&gate, Binary::Mul, &call.input(1)?)
}
