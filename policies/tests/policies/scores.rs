//! Scores of choices: logits are sampled, probabilities are told from them, and Q-values are not sampled.

use crate::builder::*;
use crate::harness::*;
use throng_policies::{Draws, Model, Policy, Spec};

const LOGITS: [f32; 3] = [0.0, 2.0, 1.0];
/// The softmax of [`LOGITS`].
const CHANCES: [f32; 3] = [0.090_030_57, 0.665_240_94, 0.244_728_48];

fn spec() -> Spec {
    Spec::new().field("x", 3).discrete_actions([3])
}

fn ending_with(nodes: &str) -> Graph {
    let graph = Graph::over(3).number("low", 1e-6).number("high", 0.999).number("one", 1.0);
    graph.random_weights("square", &[3, 3]).number("step", 1.0 / 255.0).node(nodes).outputs("y")
}

fn chances(model: &Model) -> Vec<f32> {
    let outcome = Game::with_spec(model, &spec()).decide(&Row::of(&LOGITS));
    outcome.probabilities[0].clone().unwrap()
}

/// The choices that 200 agents make from one row, each once.
fn choices(model: &Model, row: &Row) -> Vec<u32> {
    let rows = Vec::from_iter((0..200).map(|seed| Row { draws: Draws::new(seed), ..row.clone() }));
    let outcomes = Game::with_spec(model, &spec()).decide_all(&Vec::from_iter(&rows));
    let mut choices = Vec::from_iter(outcomes.iter().map(|outcome| outcome.discrete[0]));
    choices.sort_unstable();
    choices.dedup();
    choices
}

#[test]
fn probabilities_are_recognised_however_the_graph_computes_them() {
    for nodes in [
        "y = Softmax(x)",
        "p = Softmax(x)\n y = Clip(p, low, high)",
        "p = Softmax(x)\n y = Add(p, low)",
        "logs = LogSoftmax(x)\n y = Exp(logs)",
        "e = Exp(x)\n sum = ReduceSum(e)\n y = Div(e, sum)",
        "p = Softmax(x)\n eye = EyeLike(square)\n y = MatMul(p, eye)",
        "total = ReduceLogSumExp(x)\n logs = Sub(x, total)\n y = Exp(logs)",
        "p = Softmax(x)\n q = QuantizeLinear(p, step)\n y = DequantizeLinear(q, step)",
    ] {
        let graph = ending_with(nodes);
        assert_eq!(difference(&chances(&graph.load().unwrap()), &CHANCES, 3e-3), None, "{nodes}");
        assert_eq!(graph.inspect().outputs[0].role, "probabilities", "{nodes}");
    }
}

#[test]
fn logits_are_not_taken_for_probabilities() {
    for nodes in
        ["y = Identity(x)", "y = LogSoftmax(x)", "p = Softmax(x)\n y = Log(p)", "y = Div(x, one)"]
    {
        assert_close(&chances(&ending_with(nodes).load().unwrap()), &CHANCES);
    }
    // These lie between 0 and 1 too, but add up to anything.
    let sigmoids = ending_with("y = Sigmoid(x)");
    assert_close(&chances(&sigmoids.load().unwrap()), &[0.268_573, 0.393_043, 0.338_384]);
}

#[test]
fn probabilities_are_recognised_after_continuous_actions_and_from_one_sigmoid() {
    let graph = ending_with(
        r#"p = Softmax(x)
           fire = ReduceMean(x)
           yes = Sigmoid(fire)
           no = Sub(one, yes)
           y = Concat(x, p, no, yes) {"axis": 1}"#,
    );
    let spec = Spec::new().field("x", 3).continuous_actions(3).discrete_actions([3, 2]);
    let outcome = Game::with_spec(&graph.load().unwrap(), &spec).decide(&Row::of(&LOGITS));
    assert_close(&outcome.continuous, &LOGITS);
    assert_close(outcome.probabilities[0].as_ref().unwrap(), &CHANCES);
    assert_close(outcome.probabilities[1].as_ref().unwrap(), &[0.268_941, 0.731_059]);
}

#[test]
fn q_values_give_the_largest_allowed_choice_outside_greedy_mode() {
    let described = Graph::identity(3).described_in_2(r#"actions: [(output: "y", kind: QValues)]"#);
    let named = Graph::over(3).node("q_values = Identity(x)").outputs("q_values").load();
    let row = Row::of(&[0.91, 0.93, 0.92]);
    for model in [described.unwrap(), named.unwrap()] {
        assert_eq!(choices(&model, &row), [1]);
        assert_eq!(choices(&model, &row.clone().masked(&[1, 0, 1])), [2]);
        assert_eq!(model.warnings(&spec()), [""; 0]);
    }
    assert_eq!(choices(&Graph::identity(3).load().unwrap(), &row), [0, 1, 2]);
}

#[test]
fn a_kind_that_the_output_contradicts_is_obeyed_with_a_warning() {
    let as_logits = |name| format!("actions: [(output: {name:?}, kind: Logits)]");
    let softmax = ending_with("y = Softmax(x)").described(&as_logits("y")).unwrap();
    assert_mentions(&softmax.warnings(&spec())[0], &["`y` holds probabilities", "Probabilities"]);
    let q = Graph::over(3).node("q = Identity(x)").outputs("q").described(&as_logits("q")).unwrap();
    assert_mentions(&q.warnings(&spec())[0], &["`q`", "QValues"]);
    assert_eq!(choices(&q, &Row::of(&[0.91, 0.93, 0.92])), [0, 1, 2]);
}

#[test]
fn a_dueling_head_is_warned_of_and_starts_as_q_values() {
    let graph = Graph::over(3).layer("v", "x", [3, 1]).layer("a", "x", [3, 3]);
    let graph =
        graph.node("mean = ReduceMean(a)\n lead = Sub(a, mean)\n y = Add(v, lead)").outputs("y");
    assert_mentions(&graph.load().unwrap().warnings(&spec())[0], &["dueling", "QValues"]);
    let inspection = graph.inspect();
    assert!(inspection.needs_manifest);
    assert_eq!(choices(&inspection.model, &Row::of(&LOGITS)).len(), 1);
}

#[test]
fn scores_whose_largest_the_graph_takes_start_as_q_values() {
    let graph =
        Graph::over(3).layer("scores", "x", [3, 3]).node("best = ArgMax(scores) {\"axis\": 1}");
    let model = graph.outputs("scores, best").inspect().model;
    assert_eq!(choices(&model, &Row::of(&[0.01, 0.02, 0.03])).len(), 1);
}

#[test]
fn expected_values_under_a_softmax_are_not_probabilities() {
    // Each Q-value lies between 0.3 and 0.4, so the three add up to about 1.
    let graph = Graph::over(3).layer("flat", "x", [3, 6]).weights("shape", list(&[3, 2]));
    let graph = graph.weights("atoms", floats(&[2], &[0.3, 0.4])).weights("last", list(&[1])).node(
        "each = Reshape(flat, shape)
         p = Softmax(each)
         weighted = Mul(p, atoms)
         y = ReduceSum(weighted, last)",
    );
    assert_eq!(graph.outputs("y").inspect().outputs[0].role, "actions");
}
