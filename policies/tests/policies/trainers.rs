//! What Godot RL Agents, RLlib and rl_games do to a graph's outputs outside the graph.

use crate::builder::*;
use crate::contracts::godot;
use crate::harness::*;
use throng_policies::LoadErrorKind::Manifest;
use throng_policies::{Model, Policy, RunnerSetup, Spec};

fn echo(width: i64) -> Graph {
    godot(width, "output = Identity(obs)")
}

fn act(model: &Model, row: &[f32]) -> Vec<f32> {
    Game::new(model).decide(&Row::of(row)).continuous
}

#[test]
fn a_godot_file_keeps_its_contract_and_clip_whatever_its_input_is_called() {
    let graph = Graph::new(17).input("sensors", &[FREE, 2]).input("state_ins", &[FREE]);
    let graph = graph.node("output = Neg(sensors)\n state_outs = Identity(state_ins)");
    let model = graph.outputs("output, state_outs").load().unwrap();
    assert_mentions(&model.report(), &["Godot RL"]);
    assert_close(&act(&model, &[3.0, -0.5]), &[-1.0, 0.5]);
}

#[test]
fn columns_of_a_godot_file_keep_its_clip_unless_they_have_their_own() {
    for (keys, expected) in [
        ("", [1.0, -1.0]),
        ("kind: Values", [1.0, -1.0]),
        ("scale: 2", [2.0, -2.0]),
        ("clip: (-2, 2)", [2.0, -2.0]),
        ("clip: (-inf, inf)", [3.0, -3.0]),
    ] {
        let actions = format!(r#"actions: [(output: "output", columns: (0, 2), {keys})]"#);
        assert_close(&act(&echo(4).described(&actions).unwrap(), &[3., -3., -2., -2.]), &expected);
    }
}

#[test]
fn the_error_for_log_deviations_gives_the_entries_that_pick_the_means() {
    let spec = Spec::new().field("obs", 4).continuous_actions(2);
    let error = echo(4).load().unwrap().runner(&RunnerSetup::new(&spec)).err().unwrap().to_string();
    assert_mentions(&error, &["log deviations"]);
    let starts = error.match_indices("(output:").map(|(start, _)| &error[start..]);
    let entries = Vec::from_iter(starts.map(|rest| &rest[..rest.find("))").unwrap() + 2]));
    let row = [5.0, -0.9, 0.25, -0.8];
    let follow = |entries: &[&str]| echo(4).described(&format!("actions: [{}]", entries.join(",")));
    assert_close(&act(&follow(&entries[..1]).unwrap(), &row), &[1.0, -0.9]);
    assert_close(&act(&follow(&entries[1..]).unwrap(), &row), &[1.0, 0.25]);
    let commented = Vec::from_iter(entries.iter().map(|entry| format!("// {entry},")));
    assert_mentions(
        &echo(4).inspect().manifest,
        &Vec::from_iter(commented.iter().map(String::as_str)),
    );
}

#[test]
fn log_deviations_that_the_graph_gives_away_are_left_out_of_the_starting_manifest() {
    let graph = || Graph::over(2).weights("log_std", floats(&[1, 1], &[-0.5])).number("most", 20.0);
    let constant = graph().node(
        r#"a, b = Split(x) {"axis": 1, "num_outputs": 2}
           y = Concat(a, log_std, b, log_std) {"axis": 1}"#,
    );
    let clipped = graph().node(
        r#"spread = Clip(x, , most)
           action_dist_inputs = Concat(x, spread) {"axis": 1}"#,
    );
    for graph in [constant.outputs("y"), clipped.outputs("action_dist_inputs")] {
        assert_close(&act(&graph.inspect().model, &[0.5, 0.25]), &[0.5, 0.25]);
    }
}

#[test]
fn a_choice_before_the_continuous_actions_is_read_by_its_sign() {
    let spec = Spec::new().field("obs", 3).continuous_actions(2).discrete_actions([2]);
    assert_mentions(&echo(3).load().unwrap().warnings(&spec)[0], &["order", "Signs"]);
    let actions = r#"actions: [
        (output: "output", kind: Signs, columns: (0, 1)),
        (output: "output", kind: Values, columns: (1, 3)),
    ]"#;
    let model = echo(3).described_in_2(actions).unwrap();
    assert_eq!((model.spec(), model.warnings(&spec)), (&spec, vec![]));
    let mut game = Game::new(&model);
    let outcome = game.decide(&Row::of(&[-0.9, 0.5, 4.0]));
    assert_eq!((outcome.discrete, outcome.continuous), (vec![0], vec![0.5, 1.0]));
    assert_eq!(game.decide(&Row::of(&[0.1, 0.0, 0.0])).discrete, [1]);
    assert_eq!(game.decide(&Row::of(&[0.1, 0.0, 0.0]).masked(&[1, 0])).discrete, [0]);
}

fn counter() -> Graph {
    let graph = Graph::new(17).input("obs", &[FREE, 1]).input("state_ins", &[FREE, 1]);
    graph
        .number("step", 0.1)
        .node("state_outs = Add(state_ins, step)\n output = Add(obs, state_outs)")
}

#[test]
fn a_godot_state_that_is_real_is_memory() {
    let model = counter().outputs("output, state_outs").load().unwrap();
    let (mut game, mut row) = (Game::new(&model), Row::of(&[0.0]));
    for expected in [0.1, 0.2, 0.3] {
        let outcome = game.decide(&row);
        assert_close(&outcome.continuous, &[expected]);
        row.memory = outcome.memory;
    }
    assert_eq!(model.warnings(model.spec()), [""; 0]);
}

#[test]
fn a_godot_state_that_cannot_be_carried_over_is_named() {
    let whole = counter().outputs("output, state_outs");
    let held = whole.described(r#"constants: [(input: "state_ins", value: 0)]"#);
    for model in [counter().outputs("output").load().unwrap(), held.unwrap()] {
        assert_mentions(&model.warnings(model.spec())[0], &["`state_ins`", "constant"]);
    }
    let with_more = whole.input("seq_lens", &[FREE]);
    assert_refused(with_more.load(), Manifest, &["`state_ins`", "`seq_lens`", "--write-manifest"]);
}

#[test]
fn an_rl_games_file_is_clipped_unless_its_manifest_says_otherwise() {
    let graph = Graph::over(2).layer("value", "x", [2, 1]).node("mu = Neg(x)\n log_std = Abs(x)");
    let graph = graph.outputs("mu, log_std, value");
    let decide = |model: Model| (act(&model, &[3.0, 0.5]), model.warnings(model.spec()).join("\n"));
    let (actions, warning) = decide(graph.load().unwrap());
    assert_eq!(actions, [-1.0, -0.5]);
    assert_mentions(&warning, &["clipped to ±1", "clip_actions"]);
    let started = graph.source().manifest(graph.inspect().manifest).unwrap();
    assert_eq!(decide(started.compile().unwrap()), (vec![-1.0, -0.5], String::new()));
    let (actions, warning) = decide(graph.described(r#"actions: [(output: "mu")]"#).unwrap());
    assert_eq!(actions, [-3.0, -0.5]);
    assert_mentions(&warning, &["no `clip`"]);
    let unclipped = graph.described(r#"actions: [(output: "mu", clip: (-inf, inf))]"#);
    assert_eq!(decide(unclipped.unwrap()), (vec![-3.0, -0.5], String::new()));
}
