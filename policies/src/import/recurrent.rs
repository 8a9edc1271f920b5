//! LSTM, GRU and RNN, unrolled into dense layers and element-wise passes.

use super::call::Call;
use super::linear::finite_input;
use crate::error::{Result, ensure, error};
use crate::graph::{Graph, Kind, Value};
use crate::kernels::binary::Binary::{Add, Mul, SubFrom};
use crate::kernels::{packed::Packed, unary::Unary};
use crate::onnx::Attribute;
use std::ops::Range;
use std::sync::Arc;

/// One direction of a recurrent layer.
struct Direction {
    hidden: usize,
    input_weights: Arc<Packed>,
    input_bias: Value,
    /// `[gates * hidden, hidden]`, not yet packed.
    state_weights: Value,
    state_bias: Value,
    peepholes: Option<Value>,
    activations: Vec<Unary>,
    clip: Option<f32>,
}

/// Computes the next states from one time step's input.
type Cell = Box<dyn Fn(&mut Graph, &Value, &[Value]) -> Result<Vec<Value>>>;

impl Direction {
    /// The columns of some gates.
    fn gates(&self, graph: &mut Graph, all: &Value, gates: Range<usize>) -> Result<Value> {
        graph.slice(all, all.rank() - 1, gates.start * self.hidden..gates.end * self.hidden)
    }

    fn pack_state_weights(&self, graph: &mut Graph, gates: Range<usize>) -> Result<Arc<Packed>> {
        let rows = graph.slice(
            &self.state_weights,
            0,
            gates.start * self.hidden..gates.end * self.hidden,
        )?;
        Ok(Arc::new(graph.pack(&rows, gates.len() * self.hidden, true)?))
    }

    /// What the input and the state give all gates together.
    fn sums(
        &self,
        graph: &mut Graph,
        x: &Value,
        state: &Value,
        state_weights: &Arc<Packed>,
    ) -> Result<Value> {
        let from_input = affine(graph, x, &self.input_weights, &self.input_bias)?;
        let from_state = affine(graph, state, state_weights, &self.state_bias)?;
        graph.binary(&from_input, Add, &from_state)
    }

    fn activate(&self, graph: &mut Graph, x: &Value, which: usize) -> Result<Value> {
        let clipped = self
            .clip
            .map(|limit| graph.unary(x, Unary::Clip { low: -limit, high: limit }))
            .transpose()?;
        graph.unary(clipped.as_ref().unwrap_or(x), self.activations[which])
    }
}

fn affine(graph: &mut Graph, x: &Value, weights: &Arc<Packed>, bias: &Value) -> Result<Value> {
    let product = graph.dense(x, weights.clone())?;
    graph.binary(&product, Add, bias)
}

/// `a * b + c`.
fn multiply_add(graph: &mut Graph, a: &Value, b: &Value, c: &Value) -> Result<Value> {
    let product = graph.binary(a, Mul, b)?;
    graph.binary(&product, Add, c)
}

pub(super) fn lstm(call: &mut Call) -> Result<Value> {
    lstm_reading_state(call, |_, state| Ok(state.clone()))
}

/// An LSTM whose gates see its hidden state through `read`.
pub(super) fn lstm_reading_state(
    call: &mut Call,
    read: fn(&mut Graph, &Value) -> Result<Value>,
) -> Result<Value> {
    ensure!(!call.flag("input_forget", false)?, Unsupported, "`input_forget` is not supported");
    unroll(call, 4, 2, &[Unary::Sigmoid, Unary::Tanh, Unary::Tanh], |graph, layer| {
        let state_weights = layer.pack_state_weights(graph, 0..4)?;
        Ok(Box::new(move |graph, x, states| {
            let hidden = read(graph, &states[0])?;
            let sums = layer.sums(graph, x, &hidden, &state_weights)?;
            // The gates are stored in the order input, output, forget, cell.
            let gate = |graph: &mut Graph, index: usize, cell: &Value| {
                let mut sum = layer.gates(graph, &sums, index..index + 1)?;
                if let Some(peepholes) = layer.peepholes.as_ref().filter(|_| index < 3) {
                    let peephole = layer.gates(graph, peepholes, index..index + 1)?;
                    sum = multiply_add(graph, cell, &peephole, &sum)?;
                }
                layer.activate(graph, &sum, index / 3)
            };
            let (input, forget) = (gate(graph, 0, &states[1])?, gate(graph, 2, &states[1])?);
            let candidate = gate(graph, 3, &states[1])?;
            let written = graph.binary(&input, Mul, &candidate)?;
            let cell = multiply_add(graph, &forget, &states[1], &written)?;
            let (output, squashed) =
                (gate(graph, 1, &cell)?, graph.unary(&cell, layer.activations[2])?);
            Ok(vec![graph.binary(&output, Mul, &squashed)?, cell])
        }))
    })
}

pub(super) fn gru(call: &mut Call) -> Result<Value> {
    let linear_first = call.flag("linear_before_reset", false)?;
    unroll(call, 3, 1, &[Unary::Sigmoid, Unary::Tanh], |graph, layer| {
        // The gates are stored in the order update, reset, candidate.
        let (gate_weights, own_weights) =
            (layer.pack_state_weights(graph, 0..2)?, layer.pack_state_weights(graph, 2..3)?);
        let (gate_bias, own_bias) = (
            layer.gates(graph, &layer.state_bias, 0..2)?,
            layer.gates(graph, &layer.state_bias, 2..3)?,
        );
        Ok(Box::new(move |graph, x, states| {
            let (state, from_input) =
                (&states[0], affine(graph, x, &layer.input_weights, &layer.input_bias)?);
            let (for_gates, for_candidate) =
                (layer.gates(graph, &from_input, 0..2)?, layer.gates(graph, &from_input, 2..3)?);
            let from_state = affine(graph, state, &gate_weights, &gate_bias)?;
            let sums = graph.binary(&from_state, Add, &for_gates)?;
            let gates = layer.activate(graph, &sums, 0)?;
            let (update, reset) =
                (layer.gates(graph, &gates, 0..1)?, layer.gates(graph, &gates, 1..2)?);
            let recalled = if linear_first {
                let projected = affine(graph, state, &own_weights, &own_bias)?;
                graph.binary(&projected, Mul, &reset)?
            } else {
                let kept = graph.binary(state, Mul, &reset)?;
                affine(graph, &kept, &own_weights, &own_bias)?
            };
            let sum = graph.binary(&recalled, Add, &for_candidate)?;
            let candidate = layer.activate(graph, &sum, 1)?;
            let difference = graph.binary(&candidate, SubFrom, state)?;
            Ok(vec![multiply_add(graph, &difference, &update, &candidate)?])
        }))
    })
}

pub(super) fn rnn(call: &mut Call) -> Result<Value> {
    unroll(call, 1, 1, &[Unary::Tanh], |graph, layer| {
        let state_weights = layer.pack_state_weights(graph, 0..1)?;
        Ok(Box::new(move |graph, x, states| {
            let sum = layer.sums(graph, x, &states[0], &state_weights)?;
            Ok(vec![layer.activate(graph, &sum, 0)?])
        }))
    })
}

fn activations(call: &Call, defaults: &[Unary], directions: usize) -> Result<Vec<Unary>> {
    let names =
        call.attribute("activations").map(Attribute::texts).transpose()?.unwrap_or_default();
    if names.is_empty() {
        return Ok(defaults.repeat(directions));
    }
    ensure!(
        names.len() == defaults.len() * directions,
        Invalid,
        "it lists {} activations",
        names.len()
    );
    let find = |name: &String| match name.to_lowercase().as_str() {
        "sigmoid" => Ok(Unary::Sigmoid),
        "tanh" => Ok(Unary::Tanh),
        "relu" => Ok(Unary::Relu),
        "softsign" => Ok(Unary::Softsign),
        "softplus" => Ok(Unary::Softplus),
        _ => Err(error!(Unsupported, "the gate activation `{name}` is not supported")),
    };
    names.iter().map(find).collect()
}

/// Entry `index` of the first axis of a tensor that must have this `shape`.
fn entry(graph: &mut Graph, tensor: &Value, shape: &[usize], index: usize) -> Result<Value> {
    ensure!(
        tensor.shape == shape,
        Invalid,
        "an input has shape {:?}, and should have {shape:?}",
        tensor.shape
    );
    graph.view(tensor, index * (tensor.len() / shape[0]), shape[1..].to_vec())
}

/// Runs a cell with `gates` gates and `state_count` states over the sequence, in each direction.
fn unroll(
    call: &mut Call,
    gates: usize,
    state_count: usize,
    default_activations: &[Unary],
    make_cell: impl Fn(&mut Graph, Direction) -> Result<Cell>,
) -> Result<Value> {
    let reversed: &[bool] = match call.text("direction", "forward")?.as_str() {
        "forward" => &[false],
        "reverse" => &[true],
        "bidirectional" => &[false, true],
        other => return Err(error!(Invalid, "unknown direction `{other}`")),
    };
    let (directions, batch_first) = (reversed.len(), call.flag("layout", false)?);
    let activations = activations(call, default_activations, directions)?;
    let clip = call.attribute("clip").map(Attribute::float).transpose()?;
    let (x, input_weights, state_weights) = (call.input(0)?, call.input(1)?, call.input(2)?);
    let (bias, lengths, peepholes) = (finite_input(call, 3)?, call.known(4)?, call.optional(7));
    let initial: Vec<_> = (0..state_count).map(|state| call.optional(5 + state)).collect();
    let graph = &mut *call.graph;
    let reorder = |graph: &mut Graph, tensor: &Value| {
        ensure!(
            tensor.rank() == 3 && tensor.len() > 0,
            Invalid,
            "{:?} should have three dimensions, none empty",
            tensor.shape
        );
        graph.swap_axes(tensor, 0, batch_first.into())
    };
    let x = reorder(graph, &x)?;
    let (steps, batch, width) = (x.shape[0], x.shape[1], x.shape[2]);
    let hidden = state_weights.shape.last().copied().unwrap_or(0);
    let full_length =
        lengths.is_none_or(|lengths| lengths.iter().all(|&length| length == steps as f32));
    ensure!(full_length, Unsupported, "sequences of unequal length are not supported");
    let is_constant = |state: &Value| graph.as_constant(state.node).is_some();
    call.forgets = steps == 1 && initial.iter().flatten().all(is_constant);

    let (mut histories, mut finals) = (Vec::new(), vec![Vec::new(); state_count]);
    for (direction, &reversed) in reversed.iter().enumerate() {
        let own = |graph: &mut Graph, tensor: &Value, shape: &[usize]| {
            entry(graph, tensor, &[&[directions], shape].concat(), direction)
        };
        let all = gates * hidden;
        let input_weights = own(graph, &input_weights, &[all, width])?;
        let bias = match &bias {
            Some(bias) => own(graph, bias, &[2 * all])?,
            None => graph.filled(vec![2 * all], 0.0, Kind::Float)?,
        };
        let layer = Direction {
            hidden,
            input_weights: Arc::new(graph.pack(&input_weights, all, true)?),
            input_bias: graph.slice(&bias, 0, 0..all)?,
            state_weights: own(graph, &state_weights, &[all, hidden])?,
            state_bias: graph.slice(&bias, 0, all..2 * all)?,
            peepholes: peepholes
                .as_ref()
                .map(|peepholes| own(graph, peepholes, &[3 * hidden]))
                .transpose()?,
            activations: activations[direction * default_activations.len()..].to_vec(),
            clip,
        };
        let cell = make_cell(graph, layer)?;
        let mut states = Vec::new();
        for state in &initial {
            states.push(match state {
                Some(state) => {
                    reorder(graph, state).and_then(|state| own(graph, &state, &[batch, hidden]))?
                }
                None => graph.filled(vec![batch, hidden], 0.0, Kind::Float)?,
            });
        }
        let mut history = Vec::new();
        for step in 0..steps {
            let input = entry(graph, &x, &x.shape, if reversed { steps - 1 - step } else { step })?;
            states = cell(graph, &input, &states)?;
            history.push(states[0].clone());
        }
        if reversed {
            history.reverse();
        }
        histories.push(graph.stack(&history, 0)?);
        finals.iter_mut().zip(states).for_each(|(all, state)| all.push(state));
    }
    for states in finals {
        call.later_outputs.push(graph.stack(&states, batch_first.into())?);
    }
    let history = graph.stack(&histories, 1)?;
    if batch_first { graph.transpose(&history, &[2, 0, 1, 3]) } else { Ok(history) }
}
