//! Policies over a plain vector of observations.

use super::ACTIONS;
use crate::network::{Attribute::Int, Network};

pub(super) fn policies() -> Vec<(&'static str, Vec<u8>)> {
    vec![
        ("dense 4-16-16 relu", stack(&[4, 16, 16], "Relu")),
        ("dense 17-64-64 tanh", stack(&[17, 64, 64], "Tanh")),
        ("dense 60-256-256 relu", stack(&[60, 256, 256], "Relu")),
        ("dense 24-400-300 relu", stack(&[24, 400, 300], "Relu")),
        ("dense 48-512-256-128 elu", stack(&[48, 512, 256, 128], "Elu")),
        ("dense 100-128-128 swish", stack(&[100, 128, 128], "Swish")),
        ("dense residual layer-norm 128", residual(128)),
        ("dense normalised softmax", normalised_with_softmax()),
    ]
}

fn stack(sizes: &[usize], function: &str) -> Vec<u8> {
    let (mut network, mut x) = Network::new(&sizes[..1], 0);
    for pair in sizes.windows(2) {
        let sums = network.dense(&x, pair[0], pair[1]);
        x = network.activate(&sums, function);
    }
    let actions = network.dense(&x, sizes[sizes.len() - 1], ACTIONS);
    network.finish(&actions, ACTIONS)
}

fn residual(width: usize) -> Vec<u8> {
    let (mut network, state) = Network::new(&[32], 0);
    let mut x = network.dense(&state, 32, width);
    for _ in 0..2 {
        let scale = network.weights(&[width], 0.5..1.5);
        let shift = network.weights(&[width], -0.1..0.1);
        let normal = network.apply("LayerNormalization", &[&x, &scale, &shift]);
        let sums = network.dense(&normal, width, 2 * width);
        let hidden = network.activate(&sums, "Relu");
        let change = network.dense(&hidden, 2 * width, width);
        x = network.apply("Add", &[&x, &change]);
    }
    let actions = network.dense(&x, width, ACTIONS);
    network.finish(&actions, ACTIONS)
}

/// Running statistics on the way in, and a softmax that is only a step on the way out.
fn normalised_with_softmax() -> Vec<u8> {
    let (mut network, state) = Network::new(&[40], 0);
    let mean = network.weights(&[40], -0.5..0.5);
    let deviation = network.weights(&[40], 0.5..1.5);
    let centred = network.apply("Sub", &[&state, &mean]);
    let normal = network.apply("Div", &[&centred, &deviation]);
    let sums = network.dense(&normal, 40, 32);
    let hidden = network.activate(&sums, "Tanh");
    let logits = network.dense(&hidden, 32, ACTIONS * 11);
    let bins = network.reshape(&logits, &[ACTIONS, 11]);
    let probabilities = network.node("Softmax", &[&bins], &[Int("axis", -1)]);
    let centres = network.weights(&[11], -1.0..1.0);
    let weighted = network.apply("Mul", &[&probabilities, &centres]);
    let last_axis = network.integers(&[-1]);
    let actions = network.node("ReduceSum", &[&weighted, &last_axis], &[Int("keepdims", 0)]);
    network.finish(&actions, ACTIONS)
}
