//! Policies with memory, and policies over lists of entities.
//!
//! A recurrent cell's state is the end of its observations and of its actions, so that every
//! runtime reads and writes it in the same way.

use super::ACTIONS;
use crate::network::Attribute::{Int, Ints};
use crate::network::{Network, Tensor};

const OBSERVATIONS: usize = 24;

pub(super) fn policies() -> Vec<(&'static str, Vec<u8>)> {
    vec![
        ("lstm cell 16", lstm_cell(16)),
        ("lstm cell 128", lstm_cell(128)),
        ("gru cell 20", gru_cell(20)),
        ("gru cell 64", gru_cell(64)),
        ("liquid cell 12", liquid_cell(12)),
        ("lstm 64 over 8 steps", over_steps("LSTM", 4, 64)),
        ("gru 32 over 8 steps", over_steps("GRU", 3, 32)),
        ("entities 20x8 max", deep_set("ReduceMax")),
        ("entities 20x8 mean", deep_set("ReduceMean")),
        ("attention 8x32, 4 heads", attention(8, 32, 4)),
        ("attention 32x64, 2 heads", attention(32, 64, 2)),
    ]
}

fn split<const PARTS: usize>(
    network: &mut Network,
    x: &Tensor,
    widths: [usize; PARTS],
) -> [Tensor; PARTS] {
    let widths = network.integers(&widths.map(|width| width as i64));
    network.node_with_outputs("Split", &[x, &widths], &[Int("axis", 1)])
}

/// Ends a cell whose states each have `width` values. The actions come from the first.
fn finish_cell(mut network: Network, states: &[&Tensor], width: usize) -> Vec<u8> {
    let actions = network.dense(states[0], width, ACTIONS);
    let all = network.node("Concat", &[&[&actions], states].concat(), &[Int("axis", 1)]);
    network.finish(&all, ACTIONS + states.len() * width)
}

/// As PyTorch exports `LSTMCell`.
fn lstm_cell(width: usize) -> Vec<u8> {
    let (mut network, input) = Network::new(&[OBSERVATIONS + 2 * width], 0);
    let [x, hidden, cell] = split(&mut network, &input, [OBSERVATIONS, width, width]);
    let from_input = network.dense(&x, OBSERVATIONS, 4 * width);
    let from_state = network.dense(&hidden, width, 4 * width);
    let sums = network.apply("Add", &[&from_input, &from_state]);
    let [write, keep, candidate, read] = split(&mut network, &sums, [width; 4]);
    let [write, keep, read] = [write, keep, read].map(|gate| network.activate(&gate, "Sigmoid"));
    let candidate = network.activate(&candidate, "Tanh");
    let kept = network.apply("Mul", &[&keep, &cell]);
    let written = network.apply("Mul", &[&write, &candidate]);
    let cell = network.apply("Add", &[&kept, &written]);
    let squashed = network.activate(&cell, "Tanh");
    let hidden = network.apply("Mul", &[&read, &squashed]);
    finish_cell(network, &[&hidden, &cell], width)
}

/// As PyTorch exports `GRUCell`.
fn gru_cell(width: usize) -> Vec<u8> {
    let (mut network, input) = Network::new(&[OBSERVATIONS + width], 0);
    let [x, hidden] = split(&mut network, &input, [OBSERVATIONS, width]);
    let from_input = network.dense(&x, OBSERVATIONS, 3 * width);
    let from_state = network.dense(&hidden, width, 3 * width);
    let from_input = split(&mut network, &from_input, [width; 3]);
    let from_state = split(&mut network, &from_state, [width; 3]);
    let [reset, update] = [0, 1].map(|gate| {
        let sum = network.apply("Add", &[&from_input[gate], &from_state[gate]]);
        network.activate(&sum, "Sigmoid")
    });
    let recalled = network.apply("Mul", &[&reset, &from_state[2]]);
    let sum = network.apply("Add", &[&from_input[2], &recalled]);
    let candidate = network.activate(&sum, "Tanh");
    let difference = network.apply("Sub", &[&hidden, &candidate]);
    let kept = network.apply("Mul", &[&difference, &update]);
    let hidden = network.apply("Add", &[&kept, &candidate]);
    finish_cell(network, &[&hidden], width)
}

/// Six small steps of a differential equation, each of them element-wise.
fn liquid_cell(width: usize) -> Vec<u8> {
    let (mut network, input) = Network::new(&[OBSERVATIONS + width], 0);
    let [x, mut state] = split(&mut network, &input, [OBSERVATIONS, width]);
    let drive = network.dense(&x, OBSERVATIONS, width);
    let [gain, target, leak] = [(); 3].map(|()| network.weights(&[width], 1.0..2.0));
    for _ in 0..6 {
        let feedback = network.apply("Mul", &[&state, &gain]);
        let sum = network.apply("Add", &[&feedback, &drive]);
        let gate = network.activate(&sum, "Sigmoid");
        let pull = network.apply("Mul", &[&gate, &target]);
        let numerator = network.apply("Add", &[&state, &pull]);
        let denominator = network.apply("Add", &[&gate, &leak]);
        state = network.apply("Div", &[&numerator, &denominator]);
    }
    finish_cell(network, &[&state], width)
}

/// A recurrent operator over a window of past observations.
fn over_steps(operator: &str, gates: usize, width: usize) -> Vec<u8> {
    let (mut network, input) = Network::new(&[8, OBSERVATIONS], 0);
    let steps = network.transpose(&input, &[1, 0, 2]);
    let input_weights = network.scaled_weights(&[1, gates * width, OBSERVATIONS], OBSERVATIONS);
    let state_weights = network.scaled_weights(&[1, gates * width, width], width);
    let bias = network.weights(&[1, 2 * gates * width], -0.1..0.1);
    let [_, last] = network.node_with_outputs(
        operator,
        &[&steps, &input_weights, &state_weights, &bias],
        &[Int("hidden_size", width as i64)],
    );
    let hidden = network.reshape(&last, &[width]);
    let actions = network.dense(&hidden, width, ACTIONS);
    network.finish(&actions, ACTIONS)
}

/// Pools over the entities, and adds the actions.
fn finish_set(mut network: Network, entities: &Tensor, width: usize, pool: &str) -> Vec<u8> {
    let pooled = network.node(pool, &[entities], &[Ints("axes", &[1]), Int("keepdims", 0)]);
    let actions = network.dense(&pooled, width, ACTIONS);
    network.finish(&actions, ACTIONS)
}

fn deep_set(pool: &str) -> Vec<u8> {
    let (mut network, mut x) = Network::new(&[20, 8], 0);
    for inputs in [8, 32] {
        let sums = network.linear(&x, inputs, 32);
        x = network.activate(&sums, "Relu");
    }
    finish_set(network, &x, 32, pool)
}

fn attention(entities: usize, width: usize, heads: usize) -> Vec<u8> {
    let (mut network, input) = Network::new(&[entities, 10], 0);
    let x = network.linear(&input, 10, width);
    let [queries, keys, values] = [[0, 2, 1, 3], [0, 2, 3, 1], [0, 2, 1, 3]].map(|order| {
        let projected = network.linear(&x, width, width);
        let by_head = network.reshape(&projected, &[entities, heads, width / heads]);
        network.transpose(&by_head, &order)
    });
    let scores = network.apply("MatMul", &[&queries, &keys]);
    let temperature = network.weights(&[], 10.0..11.0);
    let scaled = network.apply("Div", &[&scores, &temperature]);
    let weights = network.node("Softmax", &[&scaled], &[Int("axis", -1)]);
    let mixed = network.apply("MatMul", &[&weights, &values]);
    let by_entity = network.transpose(&mixed, &[0, 2, 1, 3]);
    let joined = network.reshape(&by_entity, &[entities, width]);
    let change = network.linear(&joined, width, width);
    let sum = network.apply("Add", &[&x, &change]);
    let scale = network.weights(&[width], 0.5..1.5);
    let normal = network.apply("LayerNormalization", &[&sum, &scale]);
    finish_set(network, &normal, width, "ReduceMean")
}
