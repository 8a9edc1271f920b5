//! Fusion, simplification and planning change no result, and large layers can pause.

use crate::builder::*;
use crate::harness::*;
use throng_policies::{Draws, Policy};

/// Nodes from two tensors of shape `[2, 4]`, `A` and `B`, to a third, `Y`. `T` is a fresh name.
const STEPS: [&str; 22] = [
    "Y = MatMul(A, square)",
    "T = MatMul(A, square)\nY = Add(T, bias)",
    "T = Gemm(A, square, column) {\"transB\": 1}\nY = Tanh(T)",
    "T = Gemm(A, square, bias)\nY = Add(bias, T)",
    "T = Sigmoid(A)\nY = Mul(A, T)",
    "T = Sigmoid(A)\nY = Mul(T, B)",
    "T = Softmax(A)\nT2 = Log(T)\nY = Softmax(T2)",
    "T = Softmax(A) {\"axis\": 0}\nT2 = Log(T)\nY = Softmax(T2)",
    "Y = Relu(A)",
    "Y = Sub(A, B)",
    "Y = Sub(column, A)",
    "T = Mul(A, zero)\nY = Add(T, bias)",
    "T = Tanh(A)\nY = Pow(T, two)",
    "T = ReduceMean(A) {\"axes\": [1]}\nY = Sub(T, B)",
    "T = ReduceMax(A) {\"axes\": [0]}\nY = Min(B, T)",
    "T = Less(A, bias)\nY = Where(T, B, column)",
    "T, T2 = Split(A)\nY = Concat(T, T2) {\"axis\": 0}",
    "T, T2 = Split(A)\nY = Concat(T2, T) {\"axis\": 0}",
    "T, T2 = Split(A)\nT3 = MatMul(T, square)\nT4 = Neg(T2)\nY = Concat(T3, T4) {\"axis\": 0}",
    "T = Concat(A, B) {\"axis\": 1}\nT2, Y = Split(T) {\"axis\": 1}",
    "T = Transpose(A)\nT2 = MatMul(T, B)\nT3 = Tanh(T2)\nY = MatMul(A, T3)",
    "T = Reshape(A, tall)\nT2 = Add(T, pair)\nY = Reshape(T2, wide)",
];

fn random_graph(seed: u64) -> Graph {
    let mut graph = Graph::new(13).input("t0", &[2, 4]).input("t1", &[2, 4]);
    for (name, dims) in [("square", [4, 4]), ("bias", [1, 4]), ("column", [2, 1]), ("pair", [1, 2])]
    {
        graph =
            graph.weights(name, floats(&dims, &random_floats(seed, (dims[0] * dims[1]) as usize)));
    }
    graph = graph.weights("zero", floats(&[], &[0.0])).weights("two", floats(&[], &[2.0]));
    graph = graph.weights("tall", list(&[4, 2])).weights("wide", list(&[2, 4]));
    let mut draws = Draws::new(seed);
    for index in 2..10 {
        graph = graph.random_step(STEPS[draws.index(STEPS.len())], index, &mut draws);
    }
    graph.outputs(&format!("t9, t{}", draws.index(9)))
}

#[test]
fn random_graphs_give_the_same_with_the_optimiser_on_and_off() {
    const ROWS: usize = 7;
    for seed in 0..1500 {
        let (source, inputs) = (random_graph(seed).source(), random_floats(!seed, ROWS * 16));
        let run = |optimize| {
            let source = source.clone().optimize(optimize);
            run_probe(&mut source.probe(source.output_names()).unwrap(), ROWS, &inputs)
        };
        assert_eq!(difference(&run(true), &run(false), 1e-4), None, "seed {seed}");
    }
}

#[test]
fn a_dense_layer_with_bias_and_swish_is_one_instruction() {
    let graph = Graph::over(3).weights("w", floats(&[3, 2], &[1.0; 6]));
    let graph = graph.weights("b", floats(&[2], &[1.0; 2])).outputs("y").node(
        "product = MatMul(x, w)
         sum = Add(product, b)
         gate = Sigmoid(sum)
         y = Mul(sum, gate)",
    );
    let model = |optimize| graph.source().optimize(optimize).compile().unwrap();
    assert_mentions(&model(true).report(), &["dense 3 -> 2, bias, swish"]);
    assert_eq!([true, false].map(|optimize| model(optimize).step_costs().len()), [2, 5]);
}

#[test]
fn large_layers_are_split_into_steps_and_match_plain_loops() {
    let (depth, columns) = (300, 333);
    let (weights, x) = (random_floats(1, depth * columns), random_floats(2, depth));
    let product = |column| (0..depth).map(|at| x[at] * weights[at * columns + column]).sum::<f32>();
    let expected = Vec::from_iter((0..columns).map(|column| product(column).max(0.0)));
    let dense = Graph::over(300).weights("w", floats(&[300, 333], &weights));
    let dense = dense.node("sum = MatMul(x, w)\ny = Relu(sum)");

    let (image, filters) = (random_floats(3, 4 * 200), random_floats(4, 20 * 4 * 9));
    let window = |at: usize| {
        let tap =
            |tap: usize| image[tap / 9 * 200 + at % 192 + tap % 9] * filters[at / 192 * 36 + tap];
        (0..36).map(tap).sum::<f32>()
    };
    let conv = Graph::new(18).input("x", &[1, 4, 200]).weights("w", floats(&[20, 4, 9], &filters));

    let matrices = random_floats(5, 5 * 900);
    let square = |at: usize| {
        let (matrix, line, column) = (&matrices[at / 900 * 900..], at % 900 / 30, at % 30);
        (0..30).map(|inner| matrix[line * 30 + inner] * matrix[inner * 30 + column]).sum::<f32>()
    };
    let squaring = Graph::new(18).input("x", &[5, 30, 30]).node("y = MatMul(x, x)");

    for (graph, input, expected) in [
        (dense, &x, expected),
        (conv.node("y = Conv(x, w)"), &image, (0..20 * 192).map(window).collect()),
        (squaring, &matrices, (0..5 * 900).map(square).collect()),
    ] {
        for (way, source) in every_way(&graph.outputs("y").source()) {
            let model = source.compile().unwrap();
            assert_mentions(&model.report(), &[" steps)"]);
            let found = Game::new(&model).decide(&Row::of(input)).continuous;
            assert_eq!(difference(&found, &expected, 1e-4), None, "{way}");
            assert_pausable(&model);
        }
    }
}
