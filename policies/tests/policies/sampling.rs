//! Random choices and noise follow their distributions, obey masks, and stop in greedy mode.

use crate::builder::*;
use crate::contracts::hybrid;
use crate::harness::*;
use throng_policies::{Draws, Model, Policy, Spec};

/// Gives `visit` the outcomes of one row under `count` random streams.
fn sample(game: &mut Game, row: &Row, count: u64, mut visit: impl FnMut(Outcome)) {
    let mut rows = vec![row.clone(); 1000];
    for decision in 0..count / 1000 {
        for (agent, row) in (0..).zip(&mut rows) {
            row.draws = Draws::new(7).fork(agent).fork(decision);
        }
        game.decide_all(&Vec::from_iter(&rows)).into_iter().for_each(&mut visit);
    }
}

/// Asserts by a chi-squared test that `classify` gives each class with the chance in `expected`.
#[track_caller]
fn assert_fits(game: &mut Game, row: &Row, expected: &[f64], classify: impl Fn(&Outcome) -> usize) {
    const DRAWS: u64 = 100_000;
    let mut counts = vec![0.0; expected.len()];
    sample(game, row, DRAWS, |outcome| counts[classify(&outcome)] += 1.0);
    let term = |(count, chance): (&f64, &f64)| match chance * DRAWS as f64 {
        0.0 if *count == 0.0 => 0.0,
        mean => (count - mean).powi(2) / mean,
    };
    // With up to 8 classes, a sound sampler passes this 9,999 times in 10,000.
    let statistic: f64 = counts.iter().zip(expected).map(term).sum();
    assert!(statistic < 30.0, "{counts:?} do not fit {expected:?}");
}

/// A model, and how to give it the logits of a branch of 3 and one of 2.
fn choosers() -> [(Model, fn([f32; 5]) -> Row); 2] {
    let keys = r#"actions: [(output: "y", kind: Logits, branches: [3, 2])]"#;
    [
        (hybrid().load().unwrap(), |logits| Row::of(&[&[0.0; 2], &logits[..]].concat())),
        (Graph::identity(5).described(keys).unwrap(), |logits| Row::of(&logits)),
    ]
}

#[test]
fn a_blocked_action_is_never_chosen_in_a_million_draws() {
    for (model, row) in choosers() {
        let row = row([0.0, 1e4, 0.5, 1e4, -1e4]).masked(&[1, 0, 1, 0, 1]);
        let mut counts = [0; 3];
        sample(&mut Game::new(&model), &row, 1_000_000, |outcome| {
            counts[outcome.discrete[0] as usize] += 1;
            assert_eq!(outcome.discrete[1], 1);
        });
        assert!(counts[0] > 0 && counts[1] == 0 && counts[2] > 0, "{counts:?}");
        assert_eq!(Game::new(&model).greedy().decide(&row).discrete, [2, 1]);
    }
}

#[test]
fn branches_follow_their_softmax_independently() {
    let both = |outcome: &Outcome| (2 * outcome.discrete[0] + outcome.discrete[1]) as usize;
    for (model, row) in choosers() {
        let row = row([1.0, 3.0, 6.0, 1.0, 4.0].map(|weight: f32| weight.ln() + 20.0));
        let mut game = Game::new(&model);
        assert_fits(&mut game, &row, &[0.02, 0.08, 0.06, 0.24, 0.12, 0.48], both);
        assert_fits(
            &mut game,
            &row.masked(&[1, 1, 0, 1, 1]),
            &[0.05, 0.2, 0.15, 0.6, 0., 0.],
            both,
        );
    }
}

#[test]
fn a_decision_is_explained_by_the_chances_that_it_was_drawn_with() {
    for (model, row) in choosers() {
        let row = row([1.0, 3.0, 6.0, 1.0, 4.0].map(|weight: f32| weight.ln() + 20.0));
        let masked = row.clone().masked(&[1, 1, 0, 1, 1]);
        for mut game in [Game::new(&model), Game::new(&model).greedy()] {
            let outcomes = game.decide_all(&[&row, &masked]);
            let chances = |row: usize| {
                Vec::from_iter(outcomes[row].probabilities.iter().flatten().flatten().copied())
            };
            assert_close(&chances(0), &[0.1, 0.3, 0.6, 0.2, 0.8]);
            assert_close(&chances(1), &[0.25, 0.75, 0.0, 0.2, 0.8]);
        }
    }
}

#[test]
fn only_a_choice_from_a_softmax_is_explained() {
    let nodes = r#"chances = Softmax(x)
                   a = ArgMax(x) {"axis": 1}
                   b = ArgMax(chances) {"axis": 1}
                   y = Concat(a, b) {"axis": 1}
                   worth = ReduceSum(x)"#;
    let graph = Graph::over(2).node(nodes).outputs("y");
    let model = graph.described(r#"extras: [(name: "value", output: "worth")]"#).unwrap();
    let undeclared = Spec::new().field("x", 2).discrete_actions([2, 2]);
    let outcome = Game::with_spec(&model, &undeclared).decide(&Row::of(&[1.5, 1.5]));
    assert_eq!((outcome.probabilities, outcome.value), (vec![None, Some(vec![0.5; 2])], Some(3.0)));
}

#[test]
fn probabilities_are_not_mistaken_for_logits() {
    let spec = Spec::new().field("x", 3).discrete_actions([3]);
    let ending_in_softmax = Graph::over(3).node("logs = Log(x)\ny = Softmax(logs)").outputs("y");
    let declared = Graph::identity(3).described(r#"actions: [(output: "y", kind: Probabilities)]"#);
    for model in [ending_in_softmax.load(), declared] {
        let (mut game, row) = (Game::with_spec(&model.unwrap(), &spec), Row::of(&[0.9, 0.0, 0.1]));
        assert_fits(&mut game, &row, &[0.9, 0.0, 0.1], |outcome| outcome.discrete[0] as usize);
        assert_eq!(game.decide(&row.masked(&[0, 1, 0])).discrete, [1]);
    }
}

#[test]
fn a_choice_that_cannot_be_made_is_reported() {
    let model = Graph::identity(2).described(r#"actions: [(output: "y", kind: Logits)]"#).unwrap();
    for mut game in [Game::new(&model), Game::new(&model).greedy()] {
        assert_eq!(game.decide(&Row::of(&[1.0, 2.0]).masked(&[0, 0])).discrete, [u32::MAX]);
        assert_eq!(game.decide(&Row::of(&[f32::NAN, 2.0])).discrete, [u32::MAX]);
    }
    let model = Graph::identity(3).described(r#"actions: [(output: "y", kind: Indices)]"#).unwrap();
    let outcome = Game::new(&model).decide(&Row::of(&[-1.0, 0.5, 1.0]));
    assert_eq!(outcome.discrete, [u32::MAX, u32::MAX, 1]);
}

fn noise(nodes: &str) -> Game {
    Game::new(&Graph::over(2).node(nodes).outputs("y").load().unwrap())
}

#[test]
fn normal_noise_is_normal_and_is_its_mean_in_greedy_mode() {
    let host_noise = Graph::over(2).input("eps", &[1, 2]).node("y = Identity(eps)").outputs("y");
    let games = [
        (noise("y = RandomNormalLike(x)"), 0.0, 1.0),
        (noise(r#"y = RandomNormal() {"shape": [2], "mean": 5.0, "scale": 0.5}"#), 5.0, 0.5),
        (Game::new(&host_noise.described(r#"noise: ["eps"]"#).unwrap()), 0.0, 1.0),
    ];
    // The mass of a standard normal between whole numbers, from a table.
    let bands = [0.00135, 0.0214, 0.13591, 0.34134, 0.34134, 0.13591, 0.0214, 0.00135];
    for (mut game, mean, deviation) in games {
        let row = Row::of(&[0.0; 2]);
        let band = |value: f32| ((value - mean) / deviation + 4.0).clamp(0.0, 7.5) as usize;
        assert_fits(&mut game, &row, &bands, |outcome| band(outcome.continuous[1]));
        assert_eq!(game.greedy().decide(&row).continuous, [mean; 2]);
    }
}

#[test]
fn noise_is_independent_between_values_and_between_nodes() {
    let mut game =
        noise("a = RandomNormalLike(x)\nb = RandomNormalLike(x)\ny = Concat(a, b) {\"axis\": 1}");
    let signs = |outcome: &Outcome| {
        outcome.continuous[..3].iter().fold(0, |bits, &value| 2 * bits + usize::from(value > 0.0))
    };
    assert_fits(&mut game, &Row::of(&[0.0; 2]), &[0.125; 8], signs);
}

#[test]
fn uniform_noise_and_coin_flips_fit() {
    let row = Row::of(&[0.2, 0.9]);
    for (mut game, low, high) in [
        (noise("y = RandomUniformLike(x)"), 0.0, 1.0),
        (noise(r#"y = RandomUniform() {"shape": [2], "low": -1.0, "high": 3.0}"#), -1.0, 3.0),
    ] {
        let eighth =
            |outcome: &Outcome| ((outcome.continuous[0] - low) / (high - low) * 8.0) as usize;
        assert_fits(&mut game, &row, &[0.125; 8], eighth);
        assert_eq!(game.greedy().decide(&row).continuous, [(low + high) / 2.0; 2]);
    }
    let mut coins = noise("y = Bernoulli(x)");
    let both = |outcome: &Outcome| (2.0 * outcome.continuous[0] + outcome.continuous[1]) as usize;
    assert_fits(&mut coins, &row, &[0.08, 0.72, 0.02, 0.18], both);
    assert_eq!(coins.greedy().decide(&row).continuous, [0.0, 1.0]);
}

#[test]
fn a_draw_from_constant_logits_still_differs_between_agents() {
    let graph = Graph::over(1).weights("logits", floats(&[1, 2], &[0.0; 2]));
    let model = graph.node("y = Multinomial(logits) {\"sample_size\": 2}").outputs("y").load();
    let both = |outcome: &Outcome| (2 * outcome.discrete[0] + outcome.discrete[1]) as usize;
    assert_fits(&mut Game::new(&model.unwrap()), &Row::of(&[0.0]), &[0.25; 4], both);
}

#[test]
fn samples_depend_on_the_stream_alone() {
    let model = hybrid().load().unwrap();
    assert_batch_invariant(&model, 3 * model.tile_rows() + 1);
    assert_pausable(&model);
    let row = Row::random(&model, 1);
    let other = Row { draws: Draws::new(2), ..row.clone() };
    let (mut sampling, mut greedy) = (Game::new(&model), Game::new(&model).greedy());
    assert_ne!(sampling.decide(&row), sampling.decide(&other));
    assert_eq!(greedy.decide(&row), greedy.decide(&other));
}

#[test]
fn a_temperature_raises_each_chance_to_its_inverse_and_keeps_the_mask() {
    for (model, row) in choosers() {
        model.check_temperature(model.spec()).unwrap_or_else(|cause| panic!("{cause}"));
        let row = row([1.0, 9.0, 36.0, 1.0, 1.0].map(f32::ln)).masked(&[1, 1, 1, 0, 1]);
        let mut game = Game::new(&model);
        game.temperature = 2.0;
        assert_fits(&mut game, &row, &[0.1, 0.3, 0.6], |outcome| outcome.discrete[0] as usize);
        assert_close(game.decide(&row).probabilities[0].as_ref().unwrap(), &[0.1, 0.3, 0.6]);
        game.temperature = 100.0;
        sample(&mut game, &row, 1000, |outcome| assert_eq!(outcome.discrete[1], 1));
        game.temperature = 1e-30;
        sample(&mut game, &row, 1000, |outcome| assert_eq!(outcome.discrete, [2, 1]));
    }
}

#[test]
fn a_temperature_multiplies_the_variance_of_normal_noise() {
    let mut game = noise("eps = RandomNormalLike(x)\ny = Add(x, eps)");
    let row = Row::of(&[5.0, -5.0]);
    let usual = game.decide(&row).continuous;
    game.temperature = 9.0;
    let expected = [5.0 + 3.0 * (usual[0] - 5.0), -5.0 + 3.0 * (usual[1] + 5.0)];
    assert_close(&game.decide(&row).continuous, &expected);
}

#[test]
fn a_model_that_we_do_not_sample_says_why_it_takes_no_temperature() {
    let graph = |nodes| Graph::over(2).node(nodes).outputs("y").load().unwrap();
    let of_kind = |kind| {
        let keys = format!(r#"actions: [(output: "y", kind: {kind})]"#);
        Graph::identity(2).described_in_2(&keys).unwrap()
    };
    let cases = [
        (of_kind("Values"), "no noise"),
        (of_kind("QValues"), "Q-values"),
        (of_kind("Signs"), "sign"),
        (graph(r#"y = ArgMax(x) {"axis": 1}"#), "does not draw"),
        (graph("u = RandomUniformLike(x)\ny = Add(x, u)"), "uniform noise"),
    ];
    for (model, reason) in cases {
        let refusal = model.check_temperature(model.spec()).unwrap_err();
        assert_mentions(&refusal.to_string(), &["`y`", reason]);
    }
}
