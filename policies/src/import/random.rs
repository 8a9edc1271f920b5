//! Random operators. Each draws from the agent's own stream, and ignores its `seed` attribute.

use super::call::{Call, size, sizes};
use crate::error::{Result, ensure};
use crate::graph::{Graph, Kind, Op, Value};
use crate::kernels::{binary::Binary, rowwise::LineFunction};
use crate::ops::{Choose, Normal, Uniform};

fn unit_uniform(graph: &mut Graph, shape: Vec<usize>, stream: u64) -> Result<Value> {
    graph.add_unfolded(Op::other(Uniform { stream }), &[], shape, Kind::Float)
}

pub(crate) fn standard_normal(graph: &mut Graph, shape: Vec<usize>, stream: u64) -> Result<Value> {
    graph.add_unfolded(Op::other(Normal(Uniform { stream })), &[], shape, Kind::Float)
}

fn shape(call: &Call) -> Result<Vec<usize>> {
    match call.optional(0) {
        Some(like) => Ok(like.shape),
        None => sizes(&call.ints("shape")?.unwrap_or_default()),
    }
}

fn stretch(graph: &mut Graph, x: &Value, scale: f32, offset: f32) -> Result<Value> {
    let scaled = graph.binary_scalar(x, Binary::Mul, scale)?;
    if offset == 0.0 { Ok(scaled) } else { graph.binary_scalar(&scaled, Binary::Add, offset) }
}

pub(super) fn normal(call: &mut Call) -> Result<Value> {
    let (shape, mean, scale) = (shape(call)?, call.float("mean", 0.0)?, call.float("scale", 1.0)?);
    let noise = standard_normal(call.graph, shape, call.index as u64)?;
    stretch(call.graph, &noise, scale, mean)
}

pub(super) fn uniform(call: &mut Call) -> Result<Value> {
    let (shape, low, high) = (shape(call)?, call.float("low", 0.0)?, call.float("high", 1.0)?);
    let noise = unit_uniform(call.graph, shape, call.index as u64)?;
    stretch(call.graph, &noise, high - low, low)
}

pub(super) fn multinomial(call: &mut Call) -> Result<Value> {
    let (logits, samples) = (call.input(0)?, size(call.int("sample_size", 1)?)?);
    ensure!(
        logits.rank() == 2 && logits.len() > 0,
        Invalid,
        "{:?} is not a matrix of logits",
        logits.shape
    );
    let (lines, classes) = (logits.shape[0], logits.shape[1]);
    let probabilities = call.graph.lines(&logits, LineFunction::Softmax, classes)?;
    let choose =
        Op::Choice(Box::new(Choose { stream: call.index as u64, classes, samples }), classes);
    call.graph.add_unfolded(choose, &[&probabilities], vec![lines, samples], Kind::Integer)
}

pub(super) fn bernoulli(call: &mut Call) -> Result<Value> {
    let chance = call.input(0)?;
    let kind = call.dtype(chance.kind)?;
    let noise = unit_uniform(call.graph, chance.shape.clone(), call.index as u64)?;
    Ok(call.graph.binary(&noise, Binary::Less, &chance)?.with_kind(kind))
}
