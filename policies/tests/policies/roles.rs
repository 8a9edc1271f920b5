//! The roles that a graph's structure gives its inputs and outputs. Most names here say nothing.

use crate::builder::*;
use crate::harness::*;
use crate::proto::{BOOL, FLOAT};
use throng_policies::{Inspection, Model, Policy, RunnerSetup, Spec, TensorRole};

/// `name: role` for each input and then each output.
pub(crate) fn roles(inspection: &Inspection) -> String {
    let show = |tensor: &TensorRole| format!("{}: {}", tensor.name, tensor.role);
    Vec::from_iter(inspection.inputs.iter().chain(&inspection.outputs).map(show)).join(", ")
}

/// The model that the starting manifest gives, as a user gets it.
pub(crate) fn started(graph: &Graph) -> Model {
    graph.source().manifest(graph.inspect().manifest).unwrap().compile().unwrap()
}

fn actor(width: i64) -> Graph {
    Graph::over(4).layer("hidden", "x", [4, 5]).layer("head", "hidden", [5, width])
}

#[test]
fn an_output_that_is_plainly_something_else_is_passed_over_with_no_manifest() {
    let graph = actor(3).layer("critic", "hidden", [5, 1]).random_weights("fixed", &[1, 3]);
    let graph =
        graph.layer("sigma", "hidden", [5, 3]).node("echo = Tanh(x)\n log_prob = ReduceSum(head)");
    for (first, role) in [
        ("critic", "value"),
        ("echo", "unused"),
        ("fixed", "unused"),
        ("sigma", "unused"),
        ("log_prob", "unused"),
    ] {
        let graph = graph.clone().outputs(first).outputs("head");
        let inspection = graph.inspect();
        assert_eq!(roles(&inspection), format!("x: observation, {first}: {role}, head: actions"));
        assert!(!inspection.needs_manifest);
        assert_mentions(&graph.load().unwrap().report(), &["logits (`head`)"]);
    }
}

#[test]
fn a_doubtful_first_output_is_still_loaded_with_a_warning_and_the_manifest_picks_the_other() {
    for (first, role) in [("one", "value"), ("hidden", "unused")] {
        let graph = actor(3).layer("one", "hidden", [5, 1]).outputs(first).outputs("head");
        let loaded = graph.load().unwrap();
        assert_mentions(&loaded.warnings(loaded.spec())[0], &[first, "`head` is likelier"]);
        let spec = Spec::new().field("x", 4).discrete_actions([3]);
        let mismatch = loaded.runner(&RunnerSetup::new(&spec)).err().unwrap();
        assert_mentions(&mismatch.to_string(), &["`head` is likelier"]);
        let inspection = graph.inspect();
        assert_eq!(roles(&inspection), format!("x: observation, {first}: {role}, head: actions"));
        assert!(inspection.needs_manifest);
        assert!(started(&graph).runner(&RunnerSetup::new(&spec)).is_ok());
    }
}

#[test]
fn one_bounded_action_is_not_taken_for_a_value() {
    let graph = actor(1).node("y = Tanh(head)").layer("one", "hidden", [5, 1]);
    assert_eq!(roles(&graph.outputs("one, y").inspect()), "x: observation, one: value, y: actions");
}

#[test]
fn separate_heads_are_all_actions_and_two_forms_of_one_head_are_not() {
    let graph = actor(3).layer("other", "hidden", [5, 2]);
    let graph =
        graph.node("a = Tanh(other)\n b = Softmax(head)\n c = LogSoftmax(head)").outputs("a, b, c");
    let actions = Spec::new().continuous_actions(2).discrete_actions([3]);
    assert_eq!(started(&graph).spec().actions(), actions.actions());
    assert_eq!(roles(&graph.inspect()), "x: observation, a: actions, b: probabilities, c: unused");
}

fn masked(element: i32, nodes: &str) -> Graph {
    let graph =
        actor(3).typed_input("m", element, &[FREE, 3]).number("low", -1e8).number("one", 1.0);
    graph.node(nodes).outputs("y")
}

#[test]
fn a_mask_is_found_however_it_is_applied() {
    for (element, nodes) in [
        (BOOL, "kept = Where(m, head, low)\n y = LogSoftmax(kept)"),
        (BOOL, "kept = Where(m, head, low)\n y = ArgMax(kept) {\"axis\": 1}"),
        (FLOAT, "logs = Log(m)\n penalty = Max(logs, low)\n y = Add(head, penalty)"),
        (
            FLOAT,
            "off = Sub(one, m)\n penalty = Mul(off, low)\n z = Add(head, penalty)\n y = Softmax(z)",
        ),
        (
            FLOAT,
            "p = Softmax(head)\n kept = Mul(p, m)\n sum = ReduceSum(kept)\n y = Div(kept, sum)",
        ),
    ] {
        let graph = masked(element, nodes);
        assert_eq!(graph.inspect().inputs[1].role, "mask", "{nodes}");
        let spec = Spec::new().field("x", 4).discrete_actions([3]);
        let mut game = Game::with_spec(&started(&graph), &spec);
        for (choice, mask) in [[1, 0, 0], [0, 1, 0], [0, 0, 1]].iter().enumerate() {
            assert_eq!(game.decide(&Row::of(&[0.5; 4]).masked(mask)).discrete, [choice as u32]);
        }
    }
}

#[test]
fn a_mask_in_another_form_than_the_games_blocks_nothing_and_throng_masks_the_scores() {
    let added = actor(3).input("action_mask", &[FREE, 3]).node("y = Add(head, action_mask)");
    let plain = Game::new(&actor(3).outputs("head").load().unwrap()).decide(&Row::of(&[0.5; 4]));
    for graph in [masked(BOOL, "y = Where(m, low, head)"), added.outputs("y")] {
        assert_eq!(graph.inspect().inputs[1].role, "constant");
        assert_eq!(Game::new(&started(&graph)).decide(&Row::of(&[0.5; 4])), plain);
    }
}

fn noisy(name: &str) -> Graph {
    let graph = actor(2).input(name, &[FREE, 2]).layer("log_std", "hidden", [5, 2]);
    graph.node(&format!(
        "std = Exp(log_std)\n jitter = Mul(std, {name})\n sum = Add(head, jitter)
         y = Tanh(sum)\n score = ReduceSum(sum)"
    ))
}

#[test]
fn noise_is_found_and_is_off_in_greedy_mode() {
    let graph = noisy("e").outputs("y, score");
    assert_eq!(roles(&graph.inspect()), "x: observation, e: noise, y: actions, score: value");
    let (model, row) = (started(&graph), Row::of(&[0.5; 4]));
    let mean =
        Game::new(&actor(2).node("y = Tanh(head)").outputs("y").load().unwrap()).decide(&row);
    assert_eq!(Game::new(&model).greedy().decide(&row), mean);
    assert_ne!(Game::new(&model).decide(&row), mean);
    assert_eq!(noisy("epsilon").outputs("y").inspect().inputs[1].role, "noise");
    assert_eq!(noisy("default_pose").outputs("y").inspect().inputs[1].role, "observation");
}

#[test]
fn a_second_reading_is_a_comment_that_works_once_it_is_swapped_in() {
    let graph = noisy("e").outputs("y");
    let Inspection { manifest, doubts, .. } = graph.inspect();
    assert_eq!(doubts[0], "`e` is taken for noise, but may be an observation.");
    let swapped =
        manifest.replacen("// (input: \"e\"", "(input: \"e\"", 1).replace("        \"e\",\n", "");
    let model = graph.source().manifest(swapped).unwrap().compile().unwrap();
    assert_eq!(model.spec().observations().to_string(), "`x` [4], `e` [2]");
}

#[test]
fn a_name_cannot_break_out_of_a_comment() {
    let mut graph = noisy("e").outputs("y");
    let name = "e\n], period: 9, //";
    graph.proto.inputs[1].name = name.into();
    graph.proto.nodes[4].inputs[1] = name.into();
    assert_eq!(started(&graph).trained_period(), None);
    assert_eq!(graph.inspect().inputs[1].role, "noise");
}

#[test]
fn inputs_that_no_action_depends_on_are_not_asked_of_the_game() {
    let graph = actor(2).input("privileged", &[FREE, 6]).input("count", &[FREE]);
    let graph = graph.layer("one", "privileged", [6, 1]).weights("rest", list(&[-1])).node(
        r#"batch = Shape(count)
           shape = Concat(batch, rest) {"axis": 0}
           y = Reshape(head, shape)"#,
    );
    let graph = graph.outputs("y, one");
    let expected = "x: observation, privileged: constant, count: constant, y: actions, one: value";
    assert_eq!(roles(&graph.inspect()), expected);
    assert_eq!(*started(&graph).spec(), Spec::new().field("x", 4).continuous_actions(2));
    let all_observed = graph.source().observe_all_inputs().compile().unwrap();
    let mismatch = all_observed.runner(&RunnerSetup::new(started(&graph).spec())).err().unwrap();
    assert_mentions(&mismatch.to_string(), &["`privileged`, `count`", "`constants`"]);
    assert!(!graph.inspect().manifest.contains("name: \"value\""));
}

#[test]
fn a_second_observation_is_not_memory_for_having_the_size_of_the_actions() {
    let graph = Graph::over(4).input("g", &[FREE, 3]).node(r#"both = Concat(x, g) {"axis": 1}"#);
    let graph = graph.layer("a", "both", [7, 3]).layer("b", "both", [7, 1]).outputs("a, b");
    assert_eq!(roles(&graph.inspect()), "x: observation, g: observation, a: actions, b: value");
}

#[test]
fn an_empty_input_is_ignored_with_no_manifest() {
    for (dims, node) in [
        (&[FREE, 0][..], "y = Neg(x)"),
        (&[0], "y = Neg(x)"),
        (&[1, 0], "both = Concat(none, x) {\"axis\": 1}\n y = Neg(both)"),
    ] {
        let graph = Graph::over(2).input("none", dims).node(node).outputs("y");
        let model = graph.load().unwrap();
        assert_eq!(*model.spec(), Spec::new().field("x", 2).continuous_actions(2));
        assert_close(&Game::new(&model).decide(&Row::of(&[1.0, 2.0])).continuous, &[-1.0, -2.0]);
        assert_eq!(roles(&graph.inspect()), "x: observation, none: unused, y: actions");
        assert_gives(&graph, &[1.0, 2.0], &[-1.0, -2.0]);
    }
}

#[test]
fn a_size_of_zero_that_stands_for_a_free_axis_is_not_empty() {
    let batch_of_zero = Graph::new(18).input("x", &[0, 2]).node("y = Neg(x)").outputs("y");
    assert_eq!(batch_of_zero.load().unwrap().spec().observations().width(), 2);
    let listed = Graph::identity(2).input("z", &[1, 0]);
    let listed = listed.described(r#"observations: [(input: "x"), (input: "z")]"#);
    assert_eq!(listed.unwrap().spec().observations().width(), 3);
}

/// A plain recurrent cell with a mask, and a flag that wipes its state.
pub(crate) fn masked_cell() -> Graph {
    let graph = Graph::over(4).input("s", &[FREE, 4]).input("f", &[FREE, 1]);
    let graph = graph.typed_input("m", BOOL, &[FREE, 3]).number("one", 1.0).number("low", -1e8);
    let graph = graph.node("keep = Sub(one, f)\n old = Mul(s, keep)");
    let graph = graph.layer("seen", "x", [4, 4]).layer("recalled", "old", [4, 4]);
    let graph = graph.node("sum = Add(seen, recalled)\n t = Tanh(sum)").layer("head", "t", [4, 3]);
    graph.node("y = Where(m, head, low)").outputs("t, y")
}

#[test]
fn several_roles_are_found_in_one_graph() {
    let inspection = masked_cell().inspect();
    let expected = "x: observation, s: memory, f: constant, m: mask, t: memory, y: actions";
    assert_eq!(roles(&inspection), expected);
    assert_mentions(&inspection.manifest, &[r#"(input: "f", value: 0.0)"#]);
}

#[test]
fn a_first_output_with_no_layer_or_a_made_up_name_is_still_the_actions() {
    let graph = actor(2).weights("first", list(&[0, 1]));
    let graph = graph.node("control = Gather(x, first) {\"axis\": 1}").layer("var_12", "x", [4, 2]);
    for first in ["control", "var_12"] {
        let model = graph.clone().outputs(first).outputs("head").load().unwrap();
        assert_mentions(&model.report(), &[&format!("logits (`{first}`)")]);
        assert_eq!(model.warnings(model.spec()), [""; 0]);
    }
}

#[test]
fn a_critics_heads_are_not_listed_as_actions() {
    let graph = actor(3).layer("one", "hidden", [5, 1]).layer("q_values", "hidden", [5, 3]);
    let graph =
        graph.node("policy = Softmax(head)\n winner = Tanh(one)\n log_pi = ReduceSum(head)");
    for (outputs, actions) in [
        ("winner, policy", "policy"),
        ("q_values, policy", "policy"),
        ("head, q_values", "head"),
        ("head, log_pi", "head"),
    ] {
        let inspection = graph.clone().outputs(outputs).inspect();
        let is_read = |output: &&TensorRole| !["value", "unused"].contains(&output.role);
        let read = inspection.outputs.iter().filter(is_read).map(|output| &output.name);
        assert_eq!(Vec::from_iter(read), [actions], "{outputs}");
    }
}

#[test]
fn heads_with_names_of_their_own_are_joined_and_others_are_offered() {
    let graph = |first: &str, second: &str, width| {
        let graph = actor(1).layer(first, "hidden", [5, 1]).layer(second, "hidden", [5, width]);
        graph.outputs(first).outputs(second)
    };
    assert_eq!(started(&graph("steer", "throttle", 1)).spec().actions().continuous(), 2);
    assert_mentions(&graph("7", "9", 1).inspect().doubts[0], &["spread over `7` and `9`"]);
    let mixed = actor(2).layer("jump_logits", "hidden", [5, 2]).outputs("head, jump_logits");
    assert_eq!(
        started(&mixed).spec().actions().to_string(),
        "2 continuous and discrete branches [2]"
    );
}

#[test]
fn a_mask_that_lowers_a_score_by_only_a_little_is_still_the_mask() {
    let graph = masked(
        BOOL,
        "least = ReduceMin(head)\n below = Sub(least, one)\n y = Where(m, head, below)",
    );
    assert_eq!(graph.inspect().inputs[1].role, "mask");
    let inverse = masked(BOOL, "y = Where(m, one, head)");
    assert_eq!(inverse.inspect().inputs[1].role, "constant");
}

#[test]
fn throng_chooses_for_a_graph_that_cannot_take_the_games_masks() {
    for (element, node) in [(BOOL, "z = Where(m, low, head)"), (FLOAT, "z = Add(head, m)")] {
        let graph = masked(element, &format!("{node}\n y = ArgMax(z) {{\"axis\": 1}}"));
        let mut game = Game::new(&started(&graph));
        for (choice, mask) in [[1, 0, 0], [0, 1, 0], [0, 0, 1]].iter().enumerate() {
            assert_eq!(game.decide(&Row::of(&[0.5; 4]).masked(mask)).discrete, [choice as u32]);
        }
    }
}

#[test]
fn inputs_that_only_resemble_noise_or_a_mask_are_told_from_them() {
    for (name, width, nodes, role) in [
        ("epsilon", 1, "y = Mul(head, epsilon)", "constant"),
        ("noise", 2, "logs = Log(noise)\n y = Add(head, logs)", "constant"),
        ("prev_u", 2, "y = Add(head, prev_u)", "memory"),
        ("prev_action", 2, "z = Add(head, prev_action)\n y = Softmax(z)", "observation"),
        ("top_speed", 2, "z = Tanh(head)\n y = Mul(z, top_speed)", "observation"),
    ] {
        let graph = actor(2).input(name, &[FREE, width]).node(nodes).outputs("y");
        assert_eq!(graph.inspect().inputs[1].role, role, "{name}");
    }
}
