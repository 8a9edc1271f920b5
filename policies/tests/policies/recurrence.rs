//! Finding a graph's memory, windows of past outputs, and state that the export left behind.

use crate::builder::*;
use crate::fixtures::fixture;
use crate::harness::*;
use crate::proto::INT64;
use crate::roles::{roles, started};
use throng_policies::LoadErrorKind::Manifest;
use throng_policies::{Inspection, ModelSource, Policy};

/// An LSTM of 3 over `steps` steps of `x`, which starts from `states` and gives `t`, `u` and `y`.
fn lstm(steps: i64, lengths: &str, states: &str) -> Graph {
    let graph = Graph::new(18).input("x", &[steps, 1, 3]);
    let graph = graph.random_weights("w", &[1, 12, 3]).random_weights("r", &[1, 12, 3]);
    graph.node(&format!("all, t, u = LSTM(x, w, r, , {lengths}, {states})")).layer("y", "t", [3, 3])
}

fn pairs(graph: &Graph) -> Vec<String> {
    let manifest = graph.inspect().manifest;
    let is_pair = |line: &&str| line.starts_with("(input") && line.contains("output");
    let names = |line: &str| Vec::from_iter(line.split('"').skip(1).step_by(2)).join(" ");
    manifest.lines().map(str::trim).filter(is_pair).map(names).collect()
}

#[test]
fn the_states_of_a_recurrent_layer_are_paired_whatever_their_order() {
    let graph = lstm(1, "n", "b, a").input("a", &[1, 1, 3]).input("b", &[1, 1, 3]);
    let graph = graph.typed_input("n", INT64, &[1]).outputs("t, y, u");
    assert_eq!(pairs(&graph), ["a u", "b t"]);
    let expected =
        "x: observation, a: memory, b: memory, n: constant, t: memory, y: actions, u: memory";
    assert_eq!(roles(&graph.inspect()), expected);
    assert_eq!(graph.inspect().warnings, [""; 0]);
}

#[test]
fn structure_outweighs_names() {
    let graph = lstm(1, "", "c_in, h_in").input("h_in", &[1, 1, 3]).input("c_in", &[1, 1, 3]);
    let graph = graph.node("h_out = Identity(t)\n c_out = Identity(u)").outputs("y, h_out, c_out");
    assert_eq!(pairs(&graph), ["h_in c_out", "c_in h_out"]);
}

/// An LSTM cell as plain arithmetic, from the states `h` and `c` to `t` and `u`.
fn unrolled_cell(graph: Graph, h: &str, c: &str) -> Graph {
    let graph = graph.layer("seen", "x", [3, 12]).layer("recalled", h, [3, 12]);
    graph.node(&format!(
        r#"sums = Add(seen, recalled)
           i, f, g, o = Split(sums) {{"axis": 1, "num_outputs": 4}}
           input = Sigmoid(i)
           forget = Sigmoid(f)
           new = Tanh(g)
           show = Sigmoid(o)
           kept = Mul(forget, {c})
           written = Mul(input, new)
           u = Add(kept, written)
           squashed = Tanh(u)
           t = Mul(show, squashed)"#
    ))
}

#[test]
fn the_states_of_an_unrolled_cell_are_paired_and_marked_as_a_guess() {
    let graph = Graph::over(3).input("a", &[1, 3]).input("b", &[1, 3]);
    let graph = unrolled_cell(graph, "a", "b").layer("y", "t", [3, 3]).outputs("y, u, t");
    assert_eq!(pairs(&graph), ["a t", "b u"]);
    assert_mentions(&graph.inspect().doubts.join("\n"), &["`a` is taken for memory"]);
    assert_eq!(graph.inspect().warnings, [""; 0]);
}

#[test]
fn a_critics_own_state_is_not_carried() {
    let graph = lstm(1, "", "").input("a", &[1, 1, 3]).input("b", &[1, 1, 3]);
    let graph = graph.node("other, p, q = LSTM(x, w, r, , , a, b)").layer("value", "p", [3, 1]);
    assert_eq!(started(&graph.outputs("y, value, p, q")).memory_size(), 0);
}

#[test]
fn exported_policies_are_read_as_their_hand_written_manifests_say() {
    for (name, expected) in [
        (
            "recurrent",
            "obs: observation, h_in: memory, c_in: memory, actions: actions, h_out: memory, c_out: memory, value: value",
        ),
        ("history", "obs: observation, window_in: memory, actions: actions, window_out: memory"),
        ("attention", "state: observation, entities: observation, noise: noise, actions: actions"),
        ("visual", "image: observation, state: observation, logits: actions"),
    ] {
        let bytes = std::fs::read(fixture(&format!("{name}.onnx"))).unwrap();
        let inspection = Inspection::of(&ModelSource::from_bytes(name, bytes).unwrap()).unwrap();
        assert_eq!(roles(&inspection), expected);
    }
}

#[test]
fn a_window_starts_as_zeros_and_takes_each_output_at_its_end() {
    let graph =
        Graph::over(2).input("past", &[FREE, 3, 2]).node("y = Flatten(past)\n next = Neg(x)");
    let model = graph.outputs("y, next").described(r#"memory: [(input: "past", output: "next")]"#);
    let model = model.unwrap();
    let (mut game, mut memory, mut seen) = (Game::new(&model), Vec::new(), Vec::new());
    for step in [1.0, 2.0, 3.0, 4.0, 5.0] {
        let outcome = game.decide(&Row { memory, ..Row::of(&[-step, -10.0 * step]) });
        seen.push(outcome.continuous);
        memory = outcome.memory;
    }
    assert_eq!(seen[0], [0.0; 6]);
    assert_eq!(seen[1], [0.0, 0.0, 0.0, 0.0, 1.0, 10.0]);
    assert_eq!(seen[4], [2.0, 20.0, 3.0, 30.0, 4.0, 40.0]);
    assert_batch_invariant(&model, 20);
}

#[test]
fn each_window_pairs_with_the_output_that_is_joined_to_it() {
    let graph = Graph::new(18).input("x", &[1, 1, 2]).input("a", &[1, 3, 2]).input("b", &[1, 3, 2]);
    let graph = graph
        .layer("p", "x", [2, 2])
        .node("first = Concat(a, p) {\"axis\": 1}\n flat = Flatten(first)");
    let graph = graph.layer("mixed", "flat", [8, 2]).weights("axis", list(&[1]));
    let graph = graph.node(
        "q = Unsqueeze(mixed, axis)\n second = Concat(b, q) {\"axis\": 1}\n both = Flatten(second)",
    );
    assert_eq!(pairs(&graph.layer("y", "both", [8, 2]).outputs("y, q, p")), ["a p", "b q"]);
}

#[test]
fn the_state_of_several_layers_is_not_a_window() {
    let graph = Graph::identity(4).input("h", &[2, 1, 4]);
    let paired = graph.described(r#"memory: [(input: "h", output: "y")]"#);
    assert_refused(paired, Manifest, &["8 values", "`y` has 4"]);
}

#[test]
fn a_state_that_is_a_constant_is_warned_of() {
    let baked = lstm(1, "", "h0, h0").random_weights("h0", &[1, 1, 3]);
    let unrolled = unrolled_cell(Graph::over(3).random_weights("h0", &[1, 3]), "h0", "h0");
    for graph in [baked.outputs("y"), lstm(1, "", "").outputs("y"), unrolled.outputs("t")] {
        let model = graph.load().unwrap();
        let parts = ["recurrent state", "is a constant", "as an input and an output"];
        assert_mentions(&model.warnings(model.spec()).concat(), &parts);
    }
    let over_a_history = lstm(4, "", "").outputs("y").load().unwrap();
    assert_eq!(over_a_history.warnings(over_a_history.spec()), [""; 0]);
}

/// A gated cell of 3 that reads `seen`, carries `state` over into `next`, and gives `y`.
fn gated_cell(inputs: [&str; 2], seen: &str, state: &str, next: &str) -> Graph {
    let graph = Graph::new(18).input(inputs[0], &[1, 3]).input(inputs[1], &[1, 3]);
    let graph = graph.layer("gate", seen, [3, 3]).node(&format!("{next} = Mul(gate, {state})"));
    graph.layer("y", next, [3, 2]).outputs("y").outputs(next)
}

#[test]
fn the_input_that_is_carried_over_is_the_memory_whatever_its_place_and_name() {
    assert_eq!(pairs(&gated_cell(["a", "b"], "b", "a", "t")), ["a t"]);
    let misleading = gated_cell(["state", "hidden"], "state", "hidden", "next_state");
    assert_eq!(pairs(&misleading), ["hidden next_state"]);
    assert_eq!(pairs(&gated_cell(["x", "pi_in"], "x", "pi_in", "pi_h_out")), ["pi_in pi_h_out"]);
}

#[test]
fn an_echo_and_a_prediction_are_not_memory_but_a_counter_is() {
    let graph =
        Graph::over(2).input("state", &[1, 2]).number("one", 1.0).node("sum = Add(x, state)");
    let graph = graph.layer("y", "sum", [2, 3]).outputs("y");
    assert_eq!(
        pairs(&graph.clone().node("state_out = Identity(state)").outputs("state_out")),
        [""; 0]
    );
    assert_eq!(
        pairs(&graph.clone().layer("next_state", "sum", [2, 2]).outputs("next_state")),
        [""; 0]
    );
    let counter = graph.node("next_state = Add(state, one)").outputs("next_state");
    assert_eq!(pairs(&counter), ["state next_state"]);
}

#[test]
fn a_window_that_the_graph_reads_newest_first_is_warned_of() {
    let graph =
        Graph::new(18).input("x", &[1, 1, 2]).input("past", &[1, 3, 2]).node("new = Neg(x)");
    for (order, warnings) in [("new, past", 1), ("past, new", 0)] {
        let graph =
            graph.clone().node(&format!("y = Concat({order}) {{\"axis\": 1}}")).outputs("y");
        let model = graph.described(r#"memory: [(input: "past", output: "new")]"#).unwrap();
        let is_of_order = |warning: &&String| warning.contains("oldest first");
        assert_eq!(model.warnings(model.spec()).iter().filter(is_of_order).count(), warnings);
    }
}
