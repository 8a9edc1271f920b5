//! Models that need no manifest: ML-Agents, Godot RL Agents and plain networks.

use crate::builder::*;
use crate::harness::*;
use crate::proto::Attribute;
use throng_policies::LoadErrorKind::{Invalid, Manifest, Unsupported};
use throng_policies::{Policy, Spec};

fn metadata(graph: Graph, name: &str, values: &[f32]) -> Graph {
    graph.weights(name, floats(&[values.len() as i64], values)).outputs(name)
}

fn ml_agents(api: f32) -> Graph {
    metadata(Graph::new(9), "version_number", &[api])
}

/// `obs_2` is the mean of two continuous actions, and `obs_10` the logits of branches of 3 and 2.
/// The memory adds up `obs_2`.
pub(crate) fn hybrid() -> Graph {
    let graph = metadata(ml_agents(3.0), "discrete_action_output_shape", &[3.0, 2.0]);
    // As in one of Unity's own files, this is wrong.
    metadata(graph, "memory_size", &[0.0])
        .input("action_masks", &[FREE, 5])
        .input("obs_10", &[FREE, 5])
        .input("recurrent_in", &[FREE, 1, 2])
        .input("obs_2", &[FREE, 2])
        .weights("one", floats(&[], &[1.0]))
        .weights("large", floats(&[], &[1e8]))
        .node(
            r#"noise = RandomNormalLike(obs_2)
               continuous_actions = Add(obs_2, noise)
               deterministic_continuous_actions = Neg(obs_2)
               kept = Mul(obs_10, action_masks)
               blocked = Sub(one, action_masks)
               penalty = Mul(blocked, large)
               logits = Sub(kept, penalty)
               first, second = Split(logits) {"axis": 1, "split": [3, 2]}
               chances = Softmax(first)
               logs = Log(chances)
               a = Multinomial(logs) {"dtype": 7}
               b = Multinomial(second) {"dtype": 7}
               discrete_actions = Concat(a, b) {"axis": 1}
               recurrent_out = Add(recurrent_in, obs_2)"#,
        )
        .outputs("deterministic_continuous_actions, discrete_actions, continuous_actions")
        .outputs("recurrent_out, never_produced, discrete_actions")
}

#[test]
fn ml_agents_3_orders_sensors_by_number_and_wires_masks_and_memory() {
    let model = hybrid().load().unwrap();
    let spec = Spec::new().field("obs_2", 2).field("obs_10", 5);
    assert_eq!(*model.spec(), spec.continuous_actions(2).discrete_actions([3, 2]));
    assert_mentions(&model.report(), &["ML-Agents, API 3"]);
    let row = Row { memory: vec![10., 20.], ..Row::of(&[0.5, -0.5, 1., 9., 2., 3., 4.]) };
    let outcome = Game::new(&model).greedy().decide(&row.masked(&[1, 0, 1, 1, 1]));
    assert_eq!(outcome.discrete, [2, 1]);
    assert_close(&outcome.floats(), &[0.5, -0.5, 10.5, 19.5]);
}

#[test]
fn ml_agents_metadata_may_be_a_weight_an_alias_or_a_constant() {
    let base = Graph::new(9).input("obs_1", &[1, 1]).input("obs_0", &[1, 1]);
    let base = base.node("continuous_actions = Sub(obs_0, obs_1)").outputs("continuous_actions");
    let three = floats(&[1], &[3.0]);
    let constant = Attribute { tensor: Some(three.clone()), ..named("value") };
    for graph in [
        base.clone().weights("version_number", three.clone()),
        base.clone().weights("stored", three).node("version_number = Identity(stored)"),
        base.node("version_number = Constant()").with(constant),
    ] {
        let model = graph.outputs("version_number").load().unwrap();
        assert_close(&Game::new(&model).decide(&Row::of(&[5.0, 2.0])).continuous, &[3.0]);
    }
}

#[test]
fn ml_agents_2_takes_its_branch_sizes_from_the_game() {
    let graph = ml_agents(2.0)
        .input("visual_observation_0", &[FREE, 1, 2, 2])
        .input("vector_observation", &[FREE, 5])
        .input("action_masks", &[FREE, 5])
        .node("discrete_actions = LogSoftmax(vector_observation)");
    let model = graph.outputs("discrete_actions").load().unwrap();
    let fields = model.spec().observations().to_string();
    assert_eq!(fields, "`vector_observation` [5], `visual_observation_0` [1, 2, 2]");
    let row = Row::of(&[1., 2., 5., 4., 3., 0., 0., 0., 0.]);
    for (branches, choices) in [([2, 3], [1, 0]), ([3, 2], [2, 0])] {
        let mut game = Game::with_spec(&model, &model.spec().clone().discrete_actions(branches));
        game.greedy = true;
        assert_eq!(game.decide(&row).discrete, choices);
        assert_eq!(game.decide(&row.clone().masked(&[1, 1, 0, 0, 1])).discrete[0], 1);
    }
}

#[test]
fn ml_agents_legacy_outputs_and_tensorflow_inputs() {
    let graph = |is_continuous| {
        metadata(ml_agents(2.0), "is_continuous_control:0", &[is_continuous])
            .input("vector_observation:0", &[FREE, 2])
            .input("epsilon:0", &[FREE, 2])
            .input("batch_size:0", &[])
            .node("action:0 = Sum(vector_observation:0, epsilon:0, batch_size:0)")
            .outputs("action:0")
    };
    let (continuous, row) = (graph(1.0).load().unwrap(), Row::of(&[1.0, 2.0]));
    assert_close(&Game::new(&continuous).greedy().decide(&row).continuous, &[2.0, 3.0]);
    assert_ne!(Game::new(&continuous).decide(&row).continuous, [2.0, 3.0]);
    assert_eq!(Game::new(&graph(0.0).load().unwrap()).greedy().decide(&row).discrete, [1]);
}

#[test]
fn ml_agents_files_that_break_the_contract_are_explained() {
    let acting = |api, input| {
        let graph = ml_agents(api).input(input, &[1, 1]);
        graph.node(&format!("continuous_actions = Neg({input})")).outputs("continuous_actions")
    };
    assert_refused(acting(4.0, "obs_0").load(), Unsupported, &["API 4", "manifest"]);
    assert!(acting(4.0, "obs_0").described(r#"actions: [(output: "continuous_actions")]"#).is_ok());
    assert_refused(acting(3.0, "prev_action").load(), Manifest, &["`prev_action` has no role"]);
    assert_refused(ml_agents(3.0).load(), Invalid, &["no action output"]);
}

pub(crate) fn godot(width: i64, node: &str) -> Graph {
    let graph = Graph::new(17).input("obs", &[FREE, width]).input("state_ins", &[FREE]).node(node);
    graph.node("state_outs = Identity(state_ins)").outputs("state_outs, output")
}

#[test]
fn godot_outputs_mean_what_the_game_declares() {
    let model = godot(4, "output = Identity(obs)").load().unwrap();
    assert_mentions(&model.report(), &["Godot RL"]);
    assert_eq!(model.memory_size(), 0);
    let decide = |continuous, branches: &[usize]| {
        let spec = Spec::new().field("state", 4).continuous_actions(continuous);
        let mut game = Game::with_spec(&model, &spec.discrete_actions(branches)).greedy();
        let outcome = game.decide(&Row::of(&[3.0, -0.5, -0.2, 0.7]));
        (outcome.continuous, outcome.discrete)
    };
    assert_eq!(decide(4, &[]), (vec![1.0, -0.5, -0.2, 0.7], vec![]));
    assert_eq!(decide(0, &[2, 2]), (vec![], vec![0, 1]));
    assert_eq!(decide(1, &[3]), (vec![1.0], vec![2]));
    // Mixed actions are trained as continuous ones, and a two-way branch is then a sign.
    assert_eq!(decide(2, &[2, 2]), (vec![1.0, -0.5], vec![0, 1]));
}

#[test]
fn godot_indices_are_not_clipped() {
    let model = godot(4, "output = ArgMax(obs) {\"axis\": 1}").load().unwrap();
    assert_eq!(model.spec().actions().branches(), [4]);
    assert_eq!(Game::new(&model).decide(&Row::of(&[0., 1., 2., 3.])).discrete, [3]);
}

#[test]
fn a_plain_network_needs_no_description_whatever_its_batch_axis() {
    for dims in [&[FREE, 3][..], &[1, 3], &[3]] {
        let graph = Graph::new(18).input("input.1", dims).node("31 = Neg(input.1)");
        let model = graph.outputs("31").load().unwrap();
        assert_eq!(*model.spec(), Spec::new().field("input.1", 3).continuous_actions(3));
        let outcomes = Game::new(&model).decide_all(&[&Row::of(&[1.; 3]), &Row::of(&[4., 5., 6.])]);
        assert_close(&outcomes[1].continuous, &[-4., -5., -6.]);
    }
}

#[test]
fn a_plain_network_prefers_an_output_named_for_actions() {
    for name in ["actions", "action", "continuous_actions", "logits"] {
        let graph = Graph::identity(2).node(&format!("{name} = Neg(x)")).outputs(name);
        let model = graph.load().unwrap();
        assert_mentions(&model.report(), &["plain network"]);
        assert_close(&Game::new(&model).decide(&Row::of(&[1., 7.])).continuous, &[-1., -7.]);
    }
}

#[test]
fn several_plain_inputs_need_a_manifest() {
    let graph = Graph::over(2).input("state", &[1, 2]).node("y = Sub(x, state)").outputs("y");
    assert_refused(graph.load(), Manifest, &["`x`, `state`", "--write-manifest"]);
    let guess = graph.source().observe_all_inputs().compile().unwrap();
    assert_eq!(guess.spec().observations().to_string(), "`x` [2], `state` [2]");
}
